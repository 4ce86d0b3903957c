//! How `apply` refuses an event.

/// An event that cannot follow from the state: the log is damaged.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Inconsistent(pub String);

pub type ApplyResult = Result<(), Inconsistent>;

pub fn missing(kind: &str, id: impl std::fmt::Display) -> Inconsistent {
    Inconsistent(format!("there is no {kind} {id}"))
}

pub fn ensure(holds: bool, otherwise: &str) -> ApplyResult {
    if holds { Ok(()) } else { Err(Inconsistent(otherwise.into())) }
}

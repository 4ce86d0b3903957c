//! Why a command was not carried out.

use super::seq::Seq;

/// A refused command has changed nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// The command is wrong whatever the state, or is past a limit.
    #[error("{field}: {why}")]
    Invalid { field: String, why: String },
    /// The command contradicts what is already there.
    #[error("{field}: {why}")]
    Conflict { kind: ConflictKind, field: String, why: String },
    /// The command is not this caller's to give.
    #[error("{field}: {why}")]
    Forbidden { field: String, why: String },
    #[error("there is no {kind} {id:?}")]
    Unknown { kind: &'static str, id: String },
    #[error("the configuration is at version {current}, not the one given in If-Match")]
    Outdated { current: Seq },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ConflictKind {
    Differs,
    IdTaken,
    AppFinished,
    LimitReached,
    LeafInUse,
    NodeNameInUse,
    Overtaken,
}

impl Refusal {
    pub fn invalid(field: impl Into<String>, why: impl Into<String>) -> Self {
        Self::Invalid { field: field.into(), why: why.into() }
    }

    pub fn conflict(kind: ConflictKind, field: impl Into<String>, why: impl Into<String>) -> Self {
        Self::Conflict { kind, field: field.into(), why: why.into() }
    }

    pub fn forbidden(field: impl Into<String>, why: impl Into<String>) -> Self {
        Self::Forbidden { field: field.into(), why: why.into() }
    }

    /// Prefixes the refused field with `outer`, the field that it is nested in.
    pub fn within(mut self, outer: &str) -> Self {
        if let Self::Invalid { field, .. }
        | Self::Conflict { field, .. }
        | Self::Forbidden { field, .. } = &mut self
        {
            *field = format!("{outer}.{field}");
        }
        self
    }

    pub fn unknown(kind: &'static str, id: impl ToString) -> Self {
        Self::Unknown { kind, id: id.to_string() }
    }
}

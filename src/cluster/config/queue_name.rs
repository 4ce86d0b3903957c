//! Queue names, which are dotted paths from `root`.

use crate::cluster::types::{Refusal, limits};

pub const ROOT: &str = "root";
pub const DEFAULT_LEAF: &str = "root.default";

pub fn parent_of(queue: &str) -> Option<&str> {
    queue.rsplit_once('.').map(|(parent, _)| parent)
}

/// `queue` and everything above it, from the bottom up.
pub fn lineage(queue: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(queue), |queue| parent_of(queue))
}

/// Whether `queue` is `top` or below it.
pub fn is_within(queue: &str, top: &str) -> bool {
    lineage(queue).any(|above| above == top)
}

/// A queue's name with `root.` before it, if that was left out.
pub fn full_name(queue: &str) -> String {
    match queue.split('.').next() {
        Some(ROOT) => queue.into(),
        _ => format!("{ROOT}.{queue}"),
    }
}

pub fn check_queue_name(field: &str, name: &str) -> Result<(), Refusal> {
    if name.split('.').next() != Some(ROOT) {
        let why = format!("a queue's name starts at root, as in \"root.{name}\"");
        return Err(Refusal::invalid(field, why));
    }
    if name.split('.').any(|part| part.is_empty() || part.trim() != part) {
        let why = "a part of the name is empty, or begins or ends with a space";
        return Err(Refusal::invalid(field, why));
    }
    if name.matches('.').count() > limits::QUEUE_DEPTH {
        let why = format!("is more than {} levels deep", limits::QUEUE_DEPTH);
        return Err(Refusal::invalid(field, why));
    }
    Ok(())
}

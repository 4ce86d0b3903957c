//! The event that blocks or unblocks a whole class of requests, without naming them.
//!
//! It says where to look, and the state says who is there. Those requests are the candidates. They
//! follow from logged facts alone, so that a later planner cannot change what an old event means.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::words::WaitReason;
use crate::cluster::types::{Name, Seq};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BlockingChanged {
    pub among: Among,
    /// A request is a candidate only if it was blocked for one of these. `None` is not blocked.
    pub was: BTreeSet<Option<WaitReason>>,
    /// Why the members are blocked now. With `None` they are blocked no longer.
    pub reason: Option<WaitReason>,
    /// How many members there are.
    pub count: u32,
    /// How many candidates in a row are members, then how many are not, and so on. It is empty if
    /// all are members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<u32>,
}

/// Where the candidates of a class are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Among {
    /// The pending requests of the apps in a leaf that the events `first` to `last` registered.
    Leaf {
        queue: Name,
        #[schema(value_type = u64)]
        first: Seq,
        #[schema(value_type = u64)]
        last: Seq,
    },
    /// The pending requests of an app that the events `first` to `last` made.
    App {
        app: Name,
        #[schema(value_type = u64)]
        first: Seq,
        #[schema(value_type = u64)]
        last: Seq,
    },
    /// The blocked requests of an app, which may be gone.
    Blocked { app: Name },
}

impl Among {
    pub fn app(&self) -> Option<&Name> {
        match self {
            Self::Leaf { .. } => None,
            Self::App { app, .. } | Self::Blocked { app } => Some(app),
        }
    }
}

impl BlockingChanged {
    /// A class of at most this many has an audit row for each member. Stored rows follow from the
    /// number, so it cannot change.
    pub const SMALL: u32 = 100;

    /// `is_member` has an entry for each candidate, in their order.
    pub fn new(
        among: Among,
        was: BTreeSet<Option<WaitReason>>,
        reason: Option<WaitReason>,
        is_member: &[bool],
    ) -> Self {
        let mut runs = Vec::new();
        if is_member.contains(&false) {
            runs.extend((!is_member[0]).then_some(0));
            runs.extend(is_member.chunk_by(bool::eq).map(|run| run.len() as u32));
        }
        let count = is_member.iter().filter(|&&is| is).count() as u32;
        Self { among, was, reason, count, runs }
    }

    /// Picks the members, unless these cannot be the candidates that the event was written for.
    pub fn members<T>(&self, mut candidates: Vec<T>) -> Option<Vec<T>> {
        if !self.runs.is_empty() {
            if self.runs.iter().map(|&run| run as usize).sum::<usize>() != candidates.len() {
                return None;
            }
            let runs = [true, false].into_iter().cycle().zip(&self.runs);
            let mut is_member = runs.flat_map(|(is, &run)| std::iter::repeat_n(is, run as usize));
            candidates.retain(|_| is_member.next() == Some(true));
        }
        (candidates.len() == self.count as usize).then_some(candidates)
    }
}

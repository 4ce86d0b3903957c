//! An app's request for containers, and which of its units have been handed out.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use super::keys::{AppKey, NeedKey};
use crate::cluster::log::RequestSpec;
use crate::cluster::types::{Name, Seq, Size, Span, Time};

/// A request for `spec.count` containers of one size. Each of them is a unit, with an index.
#[derive(Clone, Debug)]
pub struct Request {
    pub id: Name,
    /// The event that made it.
    pub seq: Seq,
    pub made_at: Time,
    pub app: AppKey,
    pub spec: Arc<RequestSpec>,
    /// The size of one unit.
    pub ask: Arc<Size>,
    /// Every index below this has been handed out.
    pub issued: u32,
    /// The indices that came back, to be handed out again first.
    pub returned: OrdSet<u32>,
    /// By index, the time that was at stake when a unit was last preempted.
    pub lost: OrdMap<u32, Span>,
    pub withdrawn: bool,
    /// Whether it has a pending unit that some live node it may run on could hold when empty.
    pub waiting: bool,
    /// It has a need while it has a pending unit and its app is not held.
    pub need: Option<NeedKey>,
    pub claims: u32,
    pub waited: WaitHistory,
}

/// What has happened since a request was first blocked. It is reset when the request is unblocked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WaitHistory {
    /// When the request was blocked, or last had a unit placed or claimed for while blocked.
    pub since: Option<Time>,
    /// The nodes on which its reservations lapsed without progress, with one entry for each lapse.
    pub lapsed_on: Vec<Name>,
    /// Whether `observe_only` has already logged what the request would preempt.
    pub advised: bool,
}

impl Request {
    pub fn granted(&self) -> u32 {
        self.issued - self.returned.len() as u32
    }

    pub fn pending(&self) -> u32 {
        if self.withdrawn { 0 } else { self.spec.count.saturating_sub(self.granted()) }
    }

    pub fn unclaimed(&self) -> u32 {
        self.pending().saturating_sub(self.claims)
    }

    /// Whether a cycle has to decide about it: it waits, and some unit of it has no claim.
    pub fn is_open(&self) -> bool {
        self.waiting && self.unclaimed() > 0
    }

    pub fn is_pending(&self, index: u32) -> bool {
        let is_fresh = (self.issued..self.spec.count).contains(&index);
        self.pending() > 0 && (is_fresh || self.returned.contains(&index))
    }

    /// Hands out a pending index. Any that it skips stay pending.
    pub(in crate::cluster) fn issue(&mut self, index: u32) {
        self.returned.extend(self.issued..index);
        self.returned.remove(&index);
        self.issued = self.issued.max(index + 1);
    }

    pub fn next_index(&self) -> u32 {
        self.returned.get_min().copied().unwrap_or(self.issued)
    }
}

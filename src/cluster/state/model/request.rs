//! The things that a cluster is made of.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use super::keys::AppKey;
use crate::cluster::log::RequestSpec;
use crate::cluster::types::{Name, Seq, Size, Span, Time};

#[derive(Clone, Debug)]
pub struct Request {
    pub id: Name,
    /// The event that made it.
    pub seq: Seq,
    pub made_at: Time,
    pub app: AppKey,
    pub spec: Arc<RequestSpec>,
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
    pub claims: u32,
    pub waited: WaitHistory,
}

/// What has happened since a request was first blocked. It is forgotten when it no longer is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WaitHistory {
    /// When it was blocked, or was last served while blocked.
    pub since: Option<Time>,
    /// The nodes on which its reservations have made no progress, once for each.
    pub lapsed_on: Vec<Name>,
    /// Whether what it would preempt has been recorded.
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

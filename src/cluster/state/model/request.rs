//! An app's request for containers, and which of its units have been handed out.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use super::gang::Role;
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
    /// The request as its app sent it.
    pub sent: Arc<RequestSpec>,
    /// The same, but confined to the rack or the label's value in which its gang runs.
    pub spec: Arc<RequestSpec>,
    /// Its own time limit, or else the one that its queue gave it when it was made.
    pub time_limit: Option<Span>,
    pub role: Role,
    /// How many of the indices below `min_count` are not handed out.
    pub unissued_members: u32,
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
    /// While a gang is pending only its lead waits, and only if the nodes could hold all of it.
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
    /// How many of its reservations have lapsed without progress.
    pub lapses: u32,
    /// How many of those lacked room on each node.
    pub lapsed_on: BTreeMap<Name, u32>,
    /// Whether `observe_only` has already logged what the request would preempt.
    pub advised: bool,
}

impl Request {
    /// It has a need and a role only once it is in a cluster.
    pub(in crate::cluster) fn new(
        id: Name,
        (seq, made_at): (Seq, Time),
        app: AppKey,
        spec: Arc<RequestSpec>,
        ask: Arc<Size>,
    ) -> Self {
        Self {
            id,
            seq,
            made_at,
            app,
            time_limit: spec.time_limit,
            role: Role::Single,
            unissued_members: spec.min_count,
            sent: spec.clone(),
            spec,
            ask,
            issued: 0,
            returned: OrdSet::new(),
            lost: OrdMap::new(),
            withdrawn: false,
            waiting: false,
            need: None,
            claims: 0,
            waited: WaitHistory::default(),
        }
    }

    pub fn granted(&self) -> u32 {
        self.issued - self.returned.len() as u32
    }

    pub fn pending(&self) -> u32 {
        let wanted = self.spec.count.saturating_sub(self.granted());
        if self.withdrawn { 0 } else { wanted.max(self.unissued_members) }
    }

    pub fn pending_members(&self) -> u32 {
        if self.withdrawn { 0 } else { self.unissued_members }
    }

    pub fn unclaimed(&self) -> u32 {
        let is_claimed_whole = self.role == Role::Lead && self.claims > 0;
        if is_claimed_whole { 0 } else { self.pending().saturating_sub(self.claims) }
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
        self.unissued_members -= u32::from(index < self.spec.min_count);
    }

    /// Takes back the index of every member, also of those that had finished their work.
    pub(in crate::cluster) fn return_members(&mut self) {
        self.returned.extend(0..self.spec.min_count.min(self.issued));
        self.unissued_members = self.spec.min_count;
    }

    pub fn next_index(&self) -> u32 {
        self.returned.get_min().copied().unwrap_or(self.issued)
    }
}

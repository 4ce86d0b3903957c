//! The summary of some requests of one cohort.

use smallvec::SmallVec;

use super::key::Position;
use crate::cluster::{Cluster, Name, RequestKey, Role, Seq, Span, Time, WaitReason};
use crate::planner::policy::reservation::may_reserve;

#[derive(Clone, Copy)]
pub struct Extremes<T> {
    pub least: T,
    pub most: T,
}

impl<T: Copy + Ord> Extremes<T> {
    pub fn only(value: T) -> Self {
        Self { least: value, most: value }
    }

    fn with(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }
}

#[derive(Clone)]
pub struct Group {
    /// The members that are first and last in line.
    pub line: Extremes<(Position, RequestKey)>,
    /// The amounts of each resource that the members want, if they all want the same resources.
    pub ask: SmallVec<[Extremes<u64>; 3]>,
    /// These names are sorted.
    pub avoided_by_all: Vec<Name>,
    /// The most nodes that any one member avoids.
    pub most_avoided: usize,
    len: usize,
    pub classes: usize,
    pub made_at: Extremes<Time>,
    pub shortest_limit: Option<Span>,
    pub has_gang: bool,
    /// When the clocks of the members' apps started, in a shared cohort whose clocks run.
    pub clock: Option<Extremes<Time>>,
    /// The reasons for which the members are logged as blocked, where none is the least.
    pub blocked_as: Extremes<Option<WaitReason>>,
    /// Of the members that may reserve a node, the one that has been blocked longest.
    pub longest_blocked: Option<(Time, Seq)>,
}

/// Tells a group from all others of its tree, and from what it is once it has gained a member.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupId(Position, usize);

impl Group {
    /// The group of one request.
    pub fn of(cluster: &Cluster, key: RequestKey, clock: Option<Time>) -> Self {
        let request = &cluster.requests[key];
        let (ask, avoid) = (&request.ask, &request.spec.locality.avoid);
        let blocked_as = cluster.blocked_as(request);
        let since = request.waited.since.filter(|_| blocked_as.is_some_and(may_reserve));
        Self {
            line: Extremes::only((Position::of(cluster, request), key)),
            ask: ask.kinds.into_iter().map(|kind| Extremes::only(ask[kind])).collect(),
            avoided_by_all: avoid.iter().cloned().collect(),
            most_avoided: avoid.len(),
            len: 1,
            classes: 1,
            made_at: Extremes::only(request.made_at),
            shortest_limit: request.time_limit,
            has_gang: request.role == Role::Lead,
            clock: clock.map(Extremes::only),
            blocked_as: Extremes::only(blocked_as),
            longest_blocked: since.map(|since| (since, request.seq)),
        }
    }

    pub(super) fn with(&self, other: &Self, is_one_class: bool) -> Self {
        let is_common = |node: &&Name| other.avoided_by_all.binary_search(node).is_ok();
        Self {
            line: self.line.with(other.line),
            ask: self.ask.iter().zip(&other.ask).map(|(own, other)| own.with(*other)).collect(),
            avoided_by_all: self.avoided_by_all.iter().filter(is_common).cloned().collect(),
            most_avoided: self.most_avoided.max(other.most_avoided),
            len: self.len + other.len,
            classes: if is_one_class { 1 } else { self.classes + other.classes },
            made_at: self.made_at.with(other.made_at),
            shortest_limit: self.shortest_limit.into_iter().chain(other.shortest_limit).min(),
            has_gang: self.has_gang || other.has_gang,
            clock: self.clock.zip(other.clock).map(|(own, other)| own.with(other)),
            blocked_as: self.blocked_as.with(other.blocked_as),
            longest_blocked: self.longest_blocked.into_iter().chain(other.longest_blocked).min(),
        }
    }

    pub fn id(&self) -> GroupId {
        GroupId(self.last(), self.len)
    }

    pub fn first(&self) -> Position {
        self.line.least.0
    }

    pub fn last(&self) -> Position {
        self.line.most.0
    }
}

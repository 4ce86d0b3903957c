//! The requests of one cohort that have yet to have their turn in a cycle.
//!
//! They stand in line as groups, each at the place of its first member. A group that is passed over
//! has members further back too. Those count as passed only if nobody is served before their turn.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::cluster::{AppKey, Cluster, RequestKey, WaitReason};
use crate::planner::backlog::{Cohort, Group, GroupId, Position, Subtree};
use crate::planner::round::Bookmark;

/// A request whose logged reason no longer holds.
pub struct Change {
    pub position: Position,
    pub request: RequestKey,
    /// There is none if the request is no longer blocked.
    pub reason: Option<WaitReason>,
}

#[derive(Clone, Copy)]
pub struct Turn<'b> {
    /// A member that is still in line. It is the first such, unless the group has come back.
    pub request: RequestKey,
    /// There are none for the requests of an app that has left its cohort in this cycle.
    pub members: Option<&'b Subtree>,
}

impl Turn<'_> {
    pub fn is_for_several(&self) -> bool {
        self.members.is_some_and(|members| members.halves().is_some())
    }
}

/// Finding the next member of a group that has come back would take a look at all before it. So it
/// stands at the head of the line, and the second position only tells such groups apart.
type Place = (Position, Option<Position>);

pub struct Line<'b> {
    pub cohort: Cohort,
    turns: BTreeMap<Place, Turn<'b>>,
    /// The requests before this position have had their turn.
    from: Position,
    /// The groups that were passed over since the last unit was served.
    passed: Vec<(&'b Subtree, Option<WaitReason>)>,
    /// The groups that were passed over for the rest of the round.
    done: BTreeSet<GroupId>,
    changes: Vec<Change>,
}

impl<'b> Line<'b> {
    pub fn new(cohort: Cohort, members: &'b Subtree, bookmark: Bookmark) -> Self {
        let mut line = Self::empty(cohort, bookmark);
        line.add(members);
        line
    }

    /// The line of an app that has just been served, and so is like no other.
    pub fn of_app(cluster: &Cluster, app: AppKey, from: Position) -> Self {
        let turn = |&key: &RequestKey| {
            let other = &cluster.requests[key];
            let position = Position::of(cluster, other);
            let turn = Turn { request: key, members: None };
            (other.is_open() && position >= from).then_some(((position, None), turn))
        };
        let turns = cluster.apps[app].pending.values().filter_map(turn).collect();
        let bookmark = Bookmark { from, ..Bookmark::default() };
        Self { turns, ..Self::empty(Cohort::Alone(app), bookmark) }
    }

    fn empty(cohort: Cohort, Bookmark { from, passed: done }: Bookmark) -> Self {
        Self { cohort, turns: BTreeMap::new(), from, passed: Vec::new(), done, changes: Vec::new() }
    }

    pub fn head(&self) -> Option<(Position, Turn<'b>)> {
        self.turns.first_key_value().map(|(&(position, _), &turn)| (position, turn))
    }

    /// Takes the head out of the line.
    pub fn pop(&mut self) -> Turn<'b> {
        self.turns.pop_first().expect("the line has the turn").1
    }

    /// Puts the halves of the head in its place.
    pub fn split(&mut self) {
        let halves = self.pop().members.and_then(Subtree::halves);
        halves.expect("one request always has a ruling").iter().for_each(|half| self.add(half));
    }

    /// Takes the head out of the line, as blocked for `reason` or not blocked.
    pub fn pass_over(&mut self, cluster: &Cluster, reason: Option<WaitReason>) {
        let ((position, _), turn) = self.turns.pop_first().expect("the line has the turn");
        if turn.is_for_several() {
            self.passed.extend(turn.members.map(|members| (members, reason)));
        } else if cluster.blocked_as(&cluster.requests[turn.request]) != reason {
            self.changes.push(Change { position, request: turn.request, reason });
        }
    }

    pub fn has_passed_groups(&self) -> bool {
        !self.passed.is_empty()
    }

    /// Notes that all before `position` have had their turn. The later members of the groups that
    /// were passed over come back into line, since the state has changed.
    pub fn advance_to(&mut self, position: Position) {
        let had_their_turn = self.from..position;
        self.from = self.from.max(position);
        while let Some(overtaken) = self.turns.first_entry().filter(|it| it.key().0 < position) {
            overtaken.remove().members.into_iter().for_each(|members| self.bring_back(members));
        }
        for (members, reason) in std::mem::take(&mut self.passed) {
            self.note_reason(members, &had_their_turn, reason);
            self.bring_back(members);
        }
    }

    /// Counts every member of the groups that were passed over as passed.
    pub fn confirm_passed(&mut self) {
        for (members, reason) in std::mem::take(&mut self.passed) {
            if !self.turns.is_empty() {
                self.done.insert(members.group.id());
            }
            self.note_reason(members, &(self.from..Position::END), reason);
        }
    }

    pub fn finish(mut self) -> (Bookmark, Vec<Change>) {
        self.confirm_passed();
        let from = self.head().map_or(Position::END, |(position, _)| position);
        (Bookmark { from, passed: self.done }, self.changes)
    }

    fn note_reason(&mut self, members: &Subtree, at: &Range<Position>, reason: Option<WaitReason>) {
        let mut note =
            |(position, request)| self.changes.push(Change { position, request, reason });
        members.for_each_not_blocked_as(reason, at, &mut note);
    }

    fn add(&mut self, members: &'b Subtree) {
        let is_done = |group: &Group| self.done.contains(&group.id());
        if let Some((position, request)) = members.first_from(self.from, &is_done) {
            self.turns.insert((position, None), Turn { request, members: Some(members) });
        }
    }

    fn bring_back(&mut self, members: &'b Subtree) {
        let (last, request) = members.group.line.most;
        if last >= self.from {
            self.turns.insert((self.from, Some(last)), Turn { request, members: Some(members) });
        }
    }
}

//! Whose turn it is: the queues, and in each leaf the lines of its cohorts, in fair order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::line::{Change, Line, Turn};
use crate::cluster::{AppKey, Cluster, Entity, QueueKey, Time, WaitReason};
use crate::planner::backlog::{Backlog, Cohort};
use crate::planner::policy::order::{Rank, Standing, rank};
use crate::planner::round::{LeafProgress, Round};

const ROOT: usize = 0;

struct Entry {
    parent: usize,
    /// The rank is `None` while the entry has nobody left in line.
    rank: Option<Rank>,
    subject: Subject,
}

enum Subject {
    Queue {
        /// The entries of its children. A child that changes rank is pushed again.
        children: BinaryHeap<Reverse<(Rank, usize)>>,
    },
    Line(usize),
}

struct RankedLine<'b> {
    line: Line<'b>,
    leaf: QueueKey,
    entry: usize,
    standing: Standing,
}

pub struct FairOrder<'b> {
    now: Time,
    entries: Vec<Entry>,
    lines: Vec<RankedLine<'b>>,
    /// The entry of each queue.
    queues: HashMap<QueueKey, usize>,
    /// The line of each app that has one to itself.
    apps: HashMap<AppKey, usize>,
    /// The line whose turn it is.
    turn: usize,
    /// The lines that have passed over a group since the last unit was served.
    passing: Vec<usize>,
}

impl<'b> FairOrder<'b> {
    pub fn new(cluster: &Cluster, backlog: &'b Backlog, round: &Round, now: Time) -> Self {
        let (entries, lines, queues, apps, passing) = Default::default();
        let mut order = Self { now, entries, lines, queues, apps, turn: 0, passing };
        for (cohort, members) in backlog.cohorts() {
            let app = cluster.requests[members.group.line.least.1].app;
            let bookmark = round.bookmark(cluster.apps[app].queue, cohort);
            order.add_line(cluster, app, Line::new(cohort, members, bookmark));
        }
        order
    }

    pub fn next(&mut self) -> Option<Turn<'b>> {
        let mut at = ROOT;
        loop {
            let children = match &self.entries.get(at)?.subject {
                Subject::Queue { children } => children,
                &Subject::Line(line) => {
                    self.turn = line;
                    return self.lines[line].line.head().map(|(_, turn)| turn);
                }
            };
            match children.peek() {
                Some(&Reverse((rank, child))) if self.entries[child].rank == Some(rank) => {
                    at = child
                }
                Some(_) => _ = self.children(at).pop(),
                None if at == ROOT => return None,
                None => {
                    self.entries[at].rank = None;
                    at = self.entries[at].parent;
                }
            }
        }
    }

    /// Gives each half of the group whose turn it is a turn of its own.
    pub fn split(&mut self) {
        self.lines[self.turn].line.split();
        self.rank_line(self.turn);
    }

    pub fn pass_over(&mut self, cluster: &Cluster, reason: Option<WaitReason>) {
        let line = &mut self.lines[self.turn].line;
        if !line.has_passed_groups() && self.passing.last() != Some(&self.turn) {
            self.passing.push(self.turn);
        }
        line.pass_over(cluster, reason);
        self.rank_line(self.turn);
    }

    /// Passes over those whose turn it is, and leaves what is logged about them as it is.
    pub fn skip(&mut self) {
        self.lines[self.turn].line.pop();
        self.rank_line(self.turn);
    }

    /// Gives the leaf whose turn it is no further turn.
    pub fn suspend_leaf(&mut self) {
        self.set_rank(self.queues[&self.lines[self.turn].leaf], None);
    }

    /// The caller must report that the request whose turn it is has been served one unit, or
    /// that its gang has started, which puts all other requests of its app in line.
    pub fn note_served(&mut self, cluster: &Cluster, has_started_gang: bool) {
        let RankedLine { ref mut line, leaf, standing, .. } = self.lines[self.turn];
        let (position, Turn { request: key, .. }) = line.head().expect("the line has the turn");
        let request = &cluster.requests[key];
        let was_alone = line.cohort == Cohort::Alone(request.app);
        line.advance_to(position);
        if !request.is_open() {
            line.pass_over(cluster, None);
        }
        if !was_alone || has_started_gang {
            let from = if has_started_gang { position.start_of_app() } else { position };
            line.advance_to(position.after_app());
            self.add_line(cluster, request.app, Line::of_app(cluster, request.app, from));
        }
        self.rank_line(self.turn);

        for index in std::mem::take(&mut self.passing) {
            let other = &mut self.lines[index];
            if index == self.turn {
                continue;
            } else if (other.leaf, other.standing) == (leaf, standing) {
                other.line.advance_to(position.after_app());
                self.rank_line(index);
            } else {
                // All of that line came before the request that was served.
                other.line.confirm_passed();
            }
        }
    }

    /// The caller must report every change in what an app has settled.
    pub fn note_change(&mut self, cluster: &Cluster, app: AppKey) {
        if let Some(&line) = self.apps.get(&app) {
            self.lines[line].standing = rank(cluster, Entity::App(app), self.now).standing;
            self.rank_line(line);
        }
        for &queue in &cluster.leaf(app).path[1..] {
            if let Some(&entry) =
                self.queues.get(&queue).filter(|&&it| self.entries[it].rank.is_some())
            {
                self.set_rank(entry, Some(rank(cluster, Entity::Queue(queue), self.now)));
            }
        }
    }

    /// Returns the changes of each line, and how far each leaf has got.
    pub fn finish(self) -> (Vec<Vec<Change>>, HashMap<QueueKey, LeafProgress>) {
        let mut leaves = HashMap::<_, LeafProgress>::default();
        let finish = |RankedLine { line, leaf, .. }| {
            let (cohort, (bookmark, changes)) = (line.cohort, line.finish());
            leaves.entry(leaf).or_default().insert(cohort, bookmark);
            changes
        };
        (self.lines.into_iter().map(finish).collect(), leaves)
    }

    /// `app` is any app of the line.
    fn add_line(&mut self, cluster: &Cluster, app: AppKey, line: Line<'b>) {
        let (leaf, index) = (cluster.apps[app].queue, self.lines.len());
        let parent = self.queue_entry(cluster, leaf);
        if line.cohort == Cohort::Alone(app) {
            self.apps.insert(app, index);
        }
        let standing = rank(cluster, Entity::App(app), self.now).standing;
        self.lines.push(RankedLine { line, leaf, entry: self.entries.len(), standing });
        self.entries.push(Entry { parent, rank: None, subject: Subject::Line(index) });
        self.rank_line(index);
    }

    fn queue_entry(&mut self, cluster: &Cluster, queue: QueueKey) -> usize {
        if let Some(&entry) = self.queues.get(&queue) {
            return entry;
        }
        let parent = cluster.queues[queue].parent().map(|parent| self.queue_entry(cluster, parent));
        let entry = self.entries.len();
        let subject = Subject::Queue { children: BinaryHeap::new() };
        self.entries.push(Entry { parent: parent.unwrap_or(ROOT), rank: None, subject });
        self.queues.insert(queue, entry);
        if entry != ROOT {
            self.set_rank(entry, Some(rank(cluster, Entity::Queue(queue), self.now)));
        }
        entry
    }

    /// A line ranks as the app at its head does.
    fn rank_line(&mut self, index: usize) {
        let RankedLine { ref line, entry, standing, .. } = self.lines[index];
        self.set_rank(entry, line.head().map(|(head, _)| Rank { standing, arrival: head.app() }));
    }

    fn set_rank(&mut self, entry: usize, new: Option<Rank>) {
        let old = std::mem::replace(&mut self.entries[entry].rank, new);
        let Some(new) = new.filter(|&new| Some(new) != old) else { return };
        let siblings = self.children(self.entries[entry].parent);
        if let Some(mut first) = siblings.peek_mut().filter(|first| first.0.1 == entry) {
            *first = Reverse((new, entry));
            return;
        }
        siblings.push(Reverse((new, entry)));
    }

    fn children(&mut self, queue: usize) -> &mut BinaryHeap<Reverse<(Rank, usize)>> {
        match &mut self.entries[queue].subject {
            Subject::Queue { children } => children,
            Subject::Line(_) => unreachable!("only a queue is a parent"),
        }
    }
}

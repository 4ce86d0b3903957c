//! An index of the waiting requests, so that a cycle need not visit them one by one.
//! `docs/internals/backlog.md` explains it.
//!
//! Apps that the rules cannot tell apart form a *cohort*. Its open requests are the leaves of a
//! tree that keeps alike requests together, and each subtree is summed up as a *group*.

mod cohort;
mod group;
mod key;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

pub use self::cohort::Cohort;
use self::cohort::Membership;
pub use self::group::{Extremes, Group, GroupId};
use self::key::Key;
pub use self::key::{Likeness, Position};
pub use self::tree::Subtree;
use self::tree::Tree;
use crate::cluster::{AppKey, Cluster, Entity, Name, Policy, Request, RequestKey, Time};
use crate::planner::policy::starvation::{self, clocked_queues};

/// It follows one cluster by the rows that were written, so any state may come after any other.
#[derive(Default)]
pub struct Backlog {
    /// The state that the index describes, and as of when.
    seen: Cluster,
    as_of: Option<Time>,
    cohorts: BTreeMap<Cohort, Members>,
    memberships: HashMap<AppKey, Membership>,
    /// When each running clock runs out, which moves its app to another cohort.
    deadlines: BTreeSet<(Time, AppKey)>,
    /// The requests that are logged as blocked but are no longer open, by app and request id.
    closed: BTreeSet<(Name, Name)>,
}

#[derive(Default)]
struct Members {
    apps: BTreeSet<AppKey>,
    requests: Tree,
}

impl Backlog {
    /// Takes in the rows that were written and the clocks that ran out since the last call.
    pub fn catch_up(&mut self, cluster: &Cluster, now: Time) {
        // Cohorts depend on the timeouts and the policies, and no clock runs backwards.
        let is_configured_alike = self.seen.config_version == cluster.config_version;
        if !is_configured_alike || self.as_of.is_none_or(|then| then > now) {
            *self = Self { closed: cluster.blocked.keys().cloned().collect(), ..Self::default() };
        }
        self.as_of = Some(now);
        let seen = std::mem::replace(&mut self.seen, cluster.clone());
        let moves = self.moves(&seen, cluster, now);
        let mut requests = written_requests(&seen, cluster);
        for (app, _) in &moves {
            let rows = [&seen, cluster].into_iter().filter_map(|state| state.apps.get(*app));
            requests.extend(rows.flat_map(|row| row.pending.values()));
        }
        requests.sort_unstable();
        requests.dedup();

        requests.iter().for_each(|&request| self.remove_request(&seen, request));
        moves.into_iter().for_each(|(app, membership)| self.move_app(app, membership));
        requests.iter().for_each(|&request| self.add_request(cluster, request));
        self.cohorts.values_mut().for_each(|members| members.requests.sum_up());
        self.closed.retain(|key| {
            let request = cluster.request_key(&key.0, &key.1).map(|it| &cluster.requests[it]);
            cluster.blocked.contains_key(key) && !request.is_some_and(Request::is_open)
        });
    }

    /// Each cohort that has an open request, with the tree of those requests.
    pub fn cohorts(&self) -> impl Iterator<Item = (Cohort, &Subtree)> {
        self.cohorts.iter().filter_map(|(&cohort, it)| Some((cohort, it.requests.root()?)))
    }

    pub fn closed(&self) -> impl Iterator<Item = &(Name, Name)> {
        self.closed.iter()
    }

    /// When the next clock of an app in a shared cohort runs out.
    pub fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|&(at, _)| at)
    }

    /// The entities whose clocks may have to start or stop. One app answers for its cohort.
    pub fn clocks_to_read(&self) -> Vec<Entity> {
        let cluster = &self.seen;
        let may_change = |(cohort, members): &(&Cohort, &Members)| {
            let is_outdated = |&app: &AppKey| starvation::is_outdated(cluster, app);
            matches!(cohort, Cohort::Alone(_)) || members.apps.first().is_some_and(is_outdated)
        };
        let apps = self.cohorts.iter().filter(may_change).flat_map(|(_, members)| &members.apps);
        clocked_queues(cluster).chain(apps.copied().map(Entity::App)).collect()
    }

    /// The apps whose membership has changed, each with its new one.
    fn moves(
        &self,
        seen: &Cluster,
        cluster: &Cluster,
        now: Time,
    ) -> Vec<(AppKey, Option<Membership>)> {
        let timed_out = self.deadlines.iter().take_while(|(at, _)| *at <= now).map(|&(_, app)| app);
        // An app becomes the first of a `fifo` leaf without a write to its own row.
        let leaves = cluster.queues.written_since(&seen.queues);
        let leaves = leaves.filter_map(|queue| cluster.queues.get(queue));
        let fifos = leaves.filter(|queue| queue.settings.policy == Policy::Fifo);
        let firsts = fifos.filter_map(|leaf| Some(leaf.active.get_min()?.1));
        let mut apps: Vec<_> =
            cluster.apps.written_since(&seen.apps).chain(timed_out).chain(firsts).collect();
        apps.sort_unstable();
        apps.dedup();
        let memberships = apps.into_iter().map(|app| (app, Membership::of(cluster, app, now)));
        memberships.filter(|(app, new)| self.memberships.get(app) != new.as_ref()).collect()
    }

    fn move_app(&mut self, app: AppKey, to: Option<Membership>) {
        if let Some(Membership { cohort, deadline, .. }) = self.memberships.remove(&app) {
            if let Some(at) = deadline {
                self.deadlines.remove(&(at, app));
            }
            let members = self.members(cohort);
            members.apps.remove(&app);
            if members.apps.is_empty() {
                self.cohorts.remove(&cohort);
            }
        }
        if let Some(membership) = to {
            self.deadlines.extend(membership.deadline.map(|at| (at, app)));
            self.members(membership.cohort).apps.insert(app);
            self.memberships.insert(app, membership);
        }
    }

    fn remove_request(&mut self, seen: &Cluster, key: RequestKey) {
        let Some(request) = seen.requests.get(key).filter(|it| it.is_open()) else { return };
        let cohort = self.memberships[&request.app].cohort;
        let was_blocked = self.members(cohort).requests.remove(&Key::of(seen, request));
        let is_still_open = |it: &Request| it.seq == request.seq && it.is_open();
        if was_blocked && !self.seen.requests.get(key).is_some_and(is_still_open) {
            self.closed.insert((seen.apps[request.app].id.clone(), request.id.clone()));
        }
    }

    fn add_request(&mut self, cluster: &Cluster, key: RequestKey) {
        let Some(request) = cluster.requests.get(key).filter(|it| it.is_open()) else { return };
        let Membership { cohort, clock, .. } = self.memberships[&request.app];
        let group = Group::of(cluster, key, clock);
        self.members(cohort).requests.insert(Key::of(cluster, request), group);
    }

    fn members(&mut self, cohort: Cohort) -> &mut Members {
        self.cohorts.entry(cohort).or_default()
    }
}

/// A reservation is written to its node's row, but it also sets its request apart.
fn written_requests(seen: &Cluster, cluster: &Cluster) -> Vec<RequestKey> {
    let holders = |node| [seen, cluster].map(|state| state.nodes.get(node)?.reserved_for);
    let holders = cluster.nodes.written_since(&seen.nodes).flat_map(holders).flatten();
    cluster.requests.written_since(&seen.requests).chain(holders).collect()
}

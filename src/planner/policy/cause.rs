//! Whether a request is owed room, and by whom: the first rule of preemption.
//!
//! A claimant and a victim have a lowest common ancestor (LCA) in the queue tree, and `root` has
//! depth 0. The *branch* of each is its path below that queue. Only those two branches matter.

use super::floors::{Allowance, Allowances};
use super::priority::{self, Precedence};
use super::starvation::StarvationTimers;
use crate::cluster::{AppKey, Clocks, Cluster, Entity, Reason, ReasonKind, Request, Time};
use crate::planner::quantize::quantize;

/// A set of LCA depths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Depths(u64);

impl Depths {
    pub fn contains(self, lca_depth: usize) -> bool {
        self.0 >> lca_depth & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..(u64::BITS - self.0.leading_zeros()) as usize)
            .filter(move |&lca_depth| self.contains(lca_depth))
    }

    /// The depths of the set that are at most `depth`.
    pub fn down_to(self, depth: usize) -> Self {
        Self(self.0 & ((2 << depth) - 1))
    }
}

impl FromIterator<usize> for Depths {
    fn from_iter<I: IntoIterator<Item = usize>>(depths: I) -> Self {
        Self(depths.into_iter().fold(0, |bits, lca_depth| bits | 1 << lca_depth))
    }
}

/// How one entity on a claimant's path compares with its share and its guarantee.
struct PathEntry {
    entity: Entity,
    below_share: bool,
    /// The entity is below its min target, and the ask wants some resource of that target.
    below_min: bool,
    /// With the ask added, the entity is not above its fair share in any counted resource.
    ask_is_within_share: bool,
    /// With the ask added, it is not above its fair share in any resource that the ask wants.
    wanted_is_within_share: bool,
    /// The ask wants some resource of its min target, and takes it above that in none.
    wanted_is_within_min: bool,
    fullness: f64,
}

/// A claimant's path below `root`, from the top down. A branch starts at its LCA depth.
pub struct ClaimantPath {
    app: AppKey,
    made_at: Time,
    /// From when it has the cause `priority`, if it will.
    precedes_from: Option<Time>,
    entries: Vec<PathEntry>,
    /// The claimant can have a cause only at an LCA depth that is less than this.
    depth_limit: usize,
}

/// The starved entity on whose behalf a claim takes a victim.
pub struct Cause {
    pub entity: Entity,
    pub kind: ReasonKind,
    pub since: Time,
}

impl ClaimantPath {
    pub fn of(cluster: &Cluster, request: &Request) -> Self {
        let ask = cluster.ask_of(request);
        let entry = |entity| {
            let (settled, fair) = (&cluster.load(entity).settled, cluster.fair_share(entity));
            let target = cluster.min_target(entity).filter(|min| min.concerns(&ask));
            let (with_ask, wanted) = (*settled + &ask, ask.kinds);
            PathEntry {
                entity,
                below_share: fair.is_below(settled),
                below_min: target.is_some_and(|min| min.is_below(settled)),
                ask_is_within_share: !fair.is_above(&with_ask),
                wanted_is_within_share: !fair.is_above_in(&with_ask, wanted),
                wanted_is_within_min: target.is_some_and(|min| !min.is_above_in(&with_ask, wanted)),
                fullness: fair.fullness(settled),
            }
        };
        let entries: Vec<_> = cluster.branch(request.app, 0).map(entry).collect();
        let spares_siblings = !cluster.leaf(request.app).settings.preempt_within_leaf;
        Self {
            app: request.app,
            made_at: request.made_at,
            precedes_from: priority::cause_from(cluster, request),
            depth_limit: entries.len() - usize::from(spares_siblings),
            entries,
        }
    }

    /// Whether the entity at `index` is owed room from beside its branch. Clocks are not looked at.
    fn is_owed(&self, lca_depth: usize, index: usize, kind: ReasonKind) -> bool {
        let (above, entry) = (&self.entries[lca_depth..index], &self.entries[index]);
        match kind {
            _ if lca_depth >= self.depth_limit => false,
            ReasonKind::Priority => true,
            ReasonKind::FairShare => entry.below_share && above.iter().all(|up| up.below_share),
            ReasonKind::MinShare => {
                entry.below_min && above.iter().all(|up| up.below_min || up.below_share)
            }
            ReasonKind::Unrecognized(_) => false,
        }
    }

    /// The cause for which a container of another app may be taken.
    pub fn cause_against(
        &self,
        cluster: &Cluster,
        timers: &StarvationTimers,
        victim: AppKey,
    ) -> Option<Cause> {
        let lca_depth = cluster.lca_depth(self.app, victim);
        let by_priority = self.cause_by_priority(timers, lca_depth);
        let by_priority = by_priority.filter(|_| self.precedes(cluster, victim));
        by_priority.or_else(|| self.cause_by_share(cluster, timers, lca_depth))
    }

    /// The cause against some app at `lca_depth`, if there is any.
    pub fn cause(
        &self,
        cluster: &Cluster,
        timers: &StarvationTimers,
        lca_depth: usize,
    ) -> Option<Cause> {
        let by_share = self.cause_by_share(cluster, timers, lca_depth);
        by_share.or_else(|| self.cause_by_priority(timers, lca_depth))
    }

    fn precedes(&self, cluster: &Cluster, other: AppKey) -> bool {
        cluster.apps[other].spec.priority < cluster.apps[self.app].spec.priority
    }

    fn cause_by_priority(&self, timers: &StarvationTimers, lca_depth: usize) -> Option<Cause> {
        let is_due = self.precedes_from.is_some_and(|from| from <= timers.now);
        let (entity, kind) = (Entity::App(self.app), ReasonKind::Priority);
        (is_due && lca_depth == self.entries.len() - 1).then_some(Cause {
            entity,
            kind,
            since: self.made_at,
        })
    }

    /// The highest starved entity that is owed room on the branch below `lca_depth`.
    fn cause_by_share(
        &self,
        cluster: &Cluster,
        timers: &StarvationTimers,
        lca_depth: usize,
    ) -> Option<Cause> {
        self.entries.iter().enumerate().skip(lca_depth).find_map(
            |(index, &PathEntry { entity, .. })| {
                let Clocks { fair_share, min_share } = timers.starved(cluster, entity);
                let clocks =
                    [(ReasonKind::MinShare, min_share), (ReasonKind::FairShare, fair_share)];
                clocks.into_iter().find_map(|(kind, since)| {
                    let since = since.filter(|_| self.is_owed(lca_depth, index, kind))?;
                    Some(Cause { entity, kind, since })
                })
            },
        )
    }

    /// The LCA depths at which there is a cause. The request is starved if there is one.
    pub fn causes(&self, cluster: &Cluster, timers: &StarvationTimers) -> Depths {
        (0..self.entries.len())
            .filter(|&lca_depth| self.cause(cluster, timers, lca_depth).is_some())
            .collect()
    }

    /// Whether a recorded reason still holds against an app. Clocks are not looked at.
    pub fn upholds(&self, cluster: &Cluster, reason: &Reason, victim: AppKey) -> bool {
        let depth = reason.queue.matches('.').count() + usize::from(reason.app.is_some());
        self.is_owed(cluster.lca_depth(self.app, victim), depth - 1, reason.kind)
            && (reason.kind != ReasonKind::Priority || self.precedes(cluster, victim))
    }

    /// Whether a queue on the branch below `lca_depth` has a guarantee that covers the whole ask.
    fn is_covered(&self, lca_depth: usize, is_starved: impl Fn(Entity) -> bool) -> bool {
        let has_room = |up: &PathEntry| up.wanted_is_within_min || up.wanted_is_within_share;
        self.entries.iter().enumerate().skip(lca_depth).any(|(index, entry)| {
            entry.wanted_is_within_min
                && self.is_owed(lca_depth, index, ReasonKind::MinShare)
                && self.entries[lca_depth..index].iter().all(has_room)
                && is_starved(entry.entity)
        })
    }

    pub fn allowances(&self, cluster: &Cluster, timers: &StarvationTimers) -> Allowances {
        let in_leaf = self.entries.len() - 1;
        let precedence = self.cause_by_priority(timers, in_leaf).map(|_| Precedence {
            priority: cluster.apps[self.app].spec.priority,
            is_sole_cause: self.cause_by_share(cluster, timers, in_leaf).is_none(),
        });
        self.allowances_if(precedence, |queue| timers.starved(cluster, queue).min_share.is_some())
    }

    /// The allowances that it would have if every clock had run out.
    pub fn allowances_clocks_aside(&self, cluster: &Cluster) -> Allowances {
        let priority = cluster.apps[self.app].spec.priority;
        self.allowances_if(Some(Precedence { priority, is_sole_cause: false }), |_| true)
    }

    /// `is_starved` tells whether a queue's min-share clock has run out.
    fn allowances_if(
        &self,
        precedence: Option<Precedence>,
        is_starved: impl Fn(Entity) -> bool,
    ) -> Allowances {
        let allowance = |(lca_depth, top): (usize, &PathEntry)| Allowance {
            within_share: self.entries[lca_depth..].iter().all(|entry| entry.ask_is_within_share),
            covered: self.is_covered(lca_depth, &is_starved),
            top_fullness: top.ask_is_within_share.then(|| quantize(top.fullness)),
            precedence: precedence.filter(|_| top.entity == Entity::App(self.app)),
        };
        self.entries.iter().enumerate().map(allowance).collect()
    }
}

impl Cause {
    pub fn reason(&self, cluster: &Cluster) -> Reason {
        let target = cluster.target(self.entity, self.kind);
        let ((queue, app), load) = (cluster.names(self.entity), cluster.load(self.entity));
        Reason {
            kind: self.kind,
            queue,
            app,
            since: self.since,
            usage: cluster.dimensions.totals(&load.usage, target.counted),
            settled: cluster.dimensions.totals(&load.settled, target.counted),
            target: cluster.dimensions.portion(&target.share, target.counted),
            text: String::new(),
        }
    }
}

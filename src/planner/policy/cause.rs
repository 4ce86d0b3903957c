//! Whether a request is owed room, and by whom: the first rule of preemption.
//!
//! A claimant and a victim have a lowest common ancestor (LCA) in the queue tree, and `root` has
//! depth 0. The *branch* of each is its path below that queue. Only those two branches matter.

use super::floors::{Allowance, Allowances};
use super::quantize::quantize;
use super::starvation::StarvationTimers;
use crate::cluster::{Clocks, Cluster, Entity, Reason, ReasonKind, Request, Time};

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
        let entry = |entity| {
            let (settled, fair) = (&cluster.load(entity).settled, cluster.fair_share(entity));
            let target = cluster.min_target(entity).filter(|min| min.concerns(&request.ask));
            let (with_ask, wanted) = (*settled + &request.ask, request.ask.kinds);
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
        Self { depth_limit: entries.len() - usize::from(spares_siblings), entries }
    }

    /// Whether the entity at `index` is owed room from beside its branch. Clocks are not looked at.
    fn is_owed(&self, lca_depth: usize, index: usize, kind: ReasonKind) -> bool {
        let (above, entry) = (&self.entries[lca_depth..index], &self.entries[index]);
        match kind {
            _ if lca_depth >= self.depth_limit => false,
            ReasonKind::Priority => false,
            ReasonKind::FairShare => entry.below_share && above.iter().all(|up| up.below_share),
            ReasonKind::MinShare => {
                entry.below_min && above.iter().all(|up| up.below_min || up.below_share)
            }
        }
    }

    /// The highest cause on the branch below `lca_depth`.
    pub fn cause(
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

    /// Whether a recorded reason still holds at `lca_depth`. Clocks are not looked at.
    pub fn upholds(&self, reason: &Reason, lca_depth: usize) -> bool {
        let depth = reason.queue.matches('.').count() + usize::from(reason.app.is_some());
        self.is_owed(lca_depth, depth - 1, reason.kind)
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

    /// `is_starved` tells whether a queue's min-share clock has run out.
    pub fn allowances(&self, is_starved: impl Fn(Entity) -> bool) -> Allowances {
        let allowance = |(lca_depth, top): (usize, &PathEntry)| Allowance {
            within_share: self.entries[lca_depth..].iter().all(|entry| entry.ask_is_within_share),
            covered: self.is_covered(lca_depth, &is_starved),
            top_fullness: top.ask_is_within_share.then(|| quantize(top.fullness)),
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

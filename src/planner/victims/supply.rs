//! Who has anything to give, worked out once in a cycle for all claimants.
//!
//! Everything here may promise too much, which costs time, and never too little.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::cover::Cost;
use super::shields::{Shields, is_over_share};
use super::{Candidate, Protection, Want};
use crate::cluster::{Amounts, AppKey, Cluster, Entity, NodeKey, QueueKey, Seq, Size, Time};
use crate::planner::advisor::Served;
use crate::planner::cause::Forks;
use crate::planner::floors::{available, is_protected};

/// A container that some claimant might take.
pub struct Offer {
    /// Its position among the node's containers.
    pub position: usize,
    pub app: AppKey,
    pub leaf: QueueKey,
    pub size: Arc<Size>,
    /// Its largest fraction of any resource of the cluster.
    pub fraction: f64,
    pub seconds: f64,
    pub cost: Cost,
    /// A floor keeps it from any claimant that forks off nearer to the root than this.
    pub least_fork: usize,
}

#[derive(Default)]
pub struct Offers {
    /// Youngest first.
    pub list: Vec<Offer>,
    /// The most that any one holds of each resource.
    pub largest: Amounts,
    pub least_work: f64,
    /// Whether the floors must be asked about each again.
    is_stale: bool,
}

/// The nodes that offer something to a claimant forking off at one queue, each at the cost of its
/// cheapest such offer. That bound holds for any ask, so all rankings for the queue draw on it.
#[derive(Default)]
struct Pool {
    /// Each in order of cost. A node that may have become cheaper comes again in a later run.
    runs: Vec<Vec<Listing>>,
    /// The next run.
    arrivals: Vec<Listing>,
}

#[derive(Clone, Copy)]
pub struct Listing {
    pub candidate: Candidate,
    /// The sum of `fraction` over the node's offers in this pool.
    pub fraction: f64,
    /// Counts the times that the node was listed.
    edition: u32,
}

pub struct Supply {
    protection: Protection,
    now: Time,
    last_before_cycle: Seq,
    pub spared: Option<Seq>,
    /// Until a claimant asks, there is nothing to keep up to date.
    consulted: bool,
    /// The children of a queue that are over their share all the way down to an app.
    givers: HashMap<QueueKey, Vec<Entity>>,
    /// Entities that have grown over their share, with their depth. Only a claimant from outside
    /// one can gain by that, so the news waits for such a claimant.
    grown: BTreeSet<(usize, Entity)>,
    pub shields: Shields,
    /// By the slot of the node.
    offers: Vec<Option<Box<Offers>>>,
    /// By the slot of the queue. Empty until a claimant may run anywhere.
    pools: Vec<Pool>,
    /// By the slot of the node.
    editions: Vec<u32>,
}

impl Supply {
    pub fn new(protection: Protection, now: Time, last_before_cycle: Seq) -> Self {
        let (spared, consulted, givers, grown, shields, offers, pools, editions) =
            Default::default();
        Self {
            protection,
            now,
            last_before_cycle,
            spared,
            consulted,
            givers,
            grown,
            shields,
            offers,
            pools,
            editions,
        }
    }

    /// Those of a claimant's causes that are against somebody with something to give.
    pub fn fruitful(&mut self, cluster: &Cluster, want: &Want) -> Forks {
        self.consulted = true;
        let app = want.request.app;
        let is_fruitful = |&fork: &usize| {
            let own = cluster.branch(app, fork).next();
            let givers = self.givers(cluster, cluster.leaf(app).path[fork]);
            givers.iter().any(|&giver| Some(giver) != own && is_over_share(cluster, giver))
        };
        want.causes.iter().filter(is_fruitful).collect()
    }

    fn givers(&mut self, cluster: &Cluster, key: QueueKey) -> &[Entity] {
        if !self.givers.contains_key(&key) {
            let queue = &cluster.queues[key];
            let exposed = queue.settings.preemptable || self.protection == Protection::Ignored;
            let apps = queue.active.values().filter(|_| exposed).copied().map(Entity::App);
            let children = queue.children.iter().copied().map(Entity::Queue).chain(apps);
            let gives = |&child: &Entity| {
                is_over_share(cluster, child)
                    && !matches!(child, Entity::Queue(child) if self.givers(cluster, child).is_empty())
            };
            let givers = children.filter(gives).collect();
            self.givers.insert(key, givers);
        }
        &self.givers[&key]
    }

    /// Brings the pool of a queue up to date, and returns how many runs it has.
    pub fn runs(&mut self, cluster: &Cluster, queue: QueueKey) -> usize {
        if self.pools.is_empty() {
            self.pools.resize_with(cluster.queues.slots(), Pool::default);
            self.editions.resize(cluster.nodes.slots(), 0);
            cluster.nodes.iter().for_each(|(node, _)| self.add_to_pools(cluster, node));
        }
        let pool = &mut self.pools[queue.slot()];
        if !pool.arrivals.is_empty() {
            pool.arrivals.sort_unstable_by_key(|listing| listing.candidate);
            pool.runs.push(std::mem::take(&mut pool.arrivals));
        }
        pool.runs.len()
    }

    /// The first listing from `position` on in a run that is not out of date and is `of_use`.
    pub fn next_listing(
        &self,
        queue: QueueKey,
        run: usize,
        position: usize,
        of_use: impl Fn(&Listing) -> bool,
    ) -> Option<(usize, Candidate)> {
        let is_current =
            |listing: &Listing| listing.edition == self.editions[listing.candidate.node.slot()];
        let mut rest = self.pools[queue.slot()].runs[run].iter().enumerate().skip(position);
        rest.find(|(_, listing)| is_current(listing) && of_use(listing))
            .map(|(position, listing)| (position, listing.candidate))
    }

    fn add_to_pools(&mut self, cluster: &Cluster, node: NodeKey) {
        let (mut pools, joined) = (std::mem::take(&mut self.pools), cluster.nodes[node].seq);
        self.editions[node.slot()] += 1;
        let edition = self.editions[node.slot()];
        for &Offer { leaf, fraction, cost, least_fork, .. } in &self.offers(cluster, node).list {
            for queue in &cluster.queues[leaf].path[least_fork..] {
                let arrivals = &mut pools[queue.slot()].arrivals;
                match arrivals
                    .last_mut()
                    .filter(|last| (last.candidate.node, last.edition) == (node, edition))
                {
                    Some(last) => {
                        last.candidate.cost = last.candidate.cost.min(cost);
                        last.fraction += fraction;
                    }
                    None => arrivals.push(Listing {
                        candidate: Candidate { cost, joined, node },
                        fraction,
                        edition,
                    }),
                }
            }
        }
        self.pools = pools;
    }

    pub fn offers(&mut self, cluster: &Cluster, node: NodeKey) -> &Offers {
        self.offers.resize_with(cluster.nodes.slots(), || None);
        let mut offers =
            self.offers[node.slot()].take().unwrap_or_else(|| self.gather(cluster, node));
        if std::mem::take(&mut offers.is_stale) {
            offers.list.retain_mut(|offer| {
                let least_fork = self.shields.least_fork(cluster, offer.app, &offer.size);
                least_fork.map(|(_, least_fork)| offer.least_fork = least_fork).is_some()
            });
        }
        self.offers[node.slot()].insert(offers)
    }

    /// The offers of a node, less those that the floors have closed over since they were gathered.
    pub fn current_offers(&mut self, cluster: &Cluster, node: NodeKey) -> &Offers {
        if let Some(Some(offers)) = self.offers.get_mut(node.slot()) {
            offers.is_stale |= self.shields.have_tightened();
        }
        self.offers(cluster, node)
    }

    fn gather(&mut self, cluster: &Cluster, node: NodeKey) -> Box<Offers> {
        let containers = &cluster.nodes[node].containers;
        let mut offers = Offers { least_work: f64::INFINITY, ..Offers::default() };
        for (position, container) in containers.iter().enumerate().rev() {
            let app = available(container, self.last_before_cycle);
            let Some(app) = app.filter(|_| Some(container.seq) != self.spared) else { continue };
            let size = &container.size;
            let Some((leaf, least_fork)) = self.shields.least_fork(cluster, app, size) else {
                continue;
            };
            if self.protection == Protection::Honoured
                && is_protected(cluster, &cluster.queues[leaf], container, self.now)
            {
                continue;
            }
            let seconds = (self.now - container.started_at).as_seconds();
            let fraction = size.dominant_fraction(&cluster.capacity);
            let work = seconds * fraction;
            offers.least_work = offers.least_work.min(work);
            for kind in size.kinds {
                offers.largest[kind] = offers.largest[kind].max(size[kind]);
            }
            let cost = Cost { masters: container.master.into(), work, victims: 1 };
            let size = size.clone();
            offers.list.reserve_exact(position + 1);
            offers.list.push(Offer {
                position,
                app,
                leaf,
                size,
                fraction,
                seconds,
                cost,
                least_fork,
            });
        }
        Box::new(offers)
    }

    /// Offers the unit's node anew, and notes who has grown over their share.
    pub fn note_change(&mut self, cluster: &Cluster, &Served { node, app, before }: &Served) {
        if !self.consulted {
            return;
        }
        self.offer_anew(cluster, node);
        for ((entity, before), depth) in cluster.branch(app, 0).zip(before).zip(1..) {
            let (fair, settled) = (cluster.fair_share(entity), &cluster.load(entity).settled);
            if fair.is_above(settled) && fair.over.any(|kind| settled[kind] > before[kind]) {
                self.grown.insert((depth, entity));
                if !fair.is_above(before) {
                    cluster.leaf(app).path.iter().for_each(|queue| _ = self.givers.remove(queue));
                }
            }
        }
    }

    /// Catches up with the growth that a claimant forking off at `fork` or below could gain by.
    /// True if a queue has opened up, which only the pools above it are told of.
    pub fn heed_growth(&mut self, cluster: &Cluster, claimant: AppKey, fork: usize) -> bool {
        let queue = cluster.leaf(claimant).path[fork];
        let matters = |&(depth, entity): &(usize, Entity)| {
            depth > fork && cluster.queue_of(entity).path[fork] == queue
        };
        let grown: Vec<_> = self.grown.extract_if(.., matters).collect();
        let mut opened = false;
        // From the bottom up, since a queue passes on what those below it offer.
        for (_, entity) in grown.into_iter().rev() {
            match entity {
                _ if !self.shields.relents(cluster, entity) => {}
                Entity::App(app) => {
                    let nodes: BTreeSet<_> =
                        cluster.apps[app].containers.values().copied().collect();
                    nodes.into_iter().for_each(|node| self.offer_anew(cluster, node));
                }
                Entity::Queue(queue) => {
                    self.open_up(cluster, queue);
                    opened = true;
                }
            }
        }
        opened
    }

    /// A queue can be on most nodes, too many to gather again. But what it may now give to
    /// outsiders is what its own pool lists, so that is passed up.
    fn open_up(&mut self, cluster: &Cluster, queue: QueueKey) {
        self.runs(cluster, queue);
        let listings = self.pools[queue.slot()].runs.iter().flatten();
        let listings: Vec<_> =
            listings.map(|listing| Listing { fraction: f64::INFINITY, ..*listing }).collect();
        for listing in &listings {
            if let Some(offers) = &mut self.offers[listing.candidate.node.slot()] {
                offers.is_stale = true;
            }
        }
        for above in cluster.queues[queue].path.iter().rev().skip(1) {
            self.pools[above.slot()].arrivals.extend(&listings);
        }
    }

    fn offer_anew(&mut self, cluster: &Cluster, node: NodeKey) {
        if let Some(offers) = self.offers.get_mut(node.slot()) {
            *offers = None;
        }
        if !self.pools.is_empty() {
            self.add_to_pools(cluster, node);
        }
    }
}

//! Who has anything to give, worked out once in a cycle for all claimants.
//!
//! Everything here may promise too much, which costs time, and never too little.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::candidates::{Appraiser, Offer};
use crate::cluster::{Amounts, AppKey, Cluster, Entity, Floor, NodeKey, Queue, QueueKey};
use crate::planner::policy::cause::Depths;
use crate::planner::policy::floors::{is_over_share, is_waived};
use crate::planner::search::allocator::Allocated;
use crate::planner::search::victims::{PreemptionRequest, Protection, RankedNode};

/// The nodes that offer something to a claimant forking off at one queue, each at the cost of its
/// cheapest such offer. That bound holds for any ask, so all rankings for the queue draw on it.
///
/// Filling the pools takes a look at every container, so `root` does without: its rankings glance
/// at all nodes, and its pool holds only what queues that have opened up pass on.
#[derive(Default)]
struct Pool {
    /// Each in order of cost. A node that may have become cheaper comes again in a later run.
    runs: Vec<Vec<Listing>>,
    /// The next run.
    arrivals: Vec<Listing>,
}

#[derive(Clone, Copy)]
pub struct Listing {
    pub candidate: RankedNode,
    /// The sum of `fraction` over the node's offers in this pool.
    pub fraction: f64,
    edition: u32,
}

pub struct Supply {
    pub appraiser: Appraiser,
    /// Until a claimant asks, there is nothing to keep up to date.
    consulted: bool,
    /// The children of a queue that are over their share all the way down to an app.
    givers: HashMap<QueueKey, Vec<Entity>>,
    /// Entities that have grown over their share, with their depth. Only a claimant from outside
    /// one can gain by that, so the news waits for such a claimant.
    grown: BTreeSet<(usize, Entity)>,
    /// By the slot of the queue. Empty until a queue below `root` is asked about.
    pools: Vec<Pool>,
    /// The nodes that were offered anew, in order.
    pub renewed: Vec<NodeKey>,
    /// How often each was, by its slot.
    editions: Vec<u32>,
}

impl Supply {
    pub fn new(appraiser: Appraiser) -> Self {
        let (consulted, givers, grown, pools, renewed, editions) = Default::default();
        Self { appraiser, consulted, givers, grown, pools, renewed, editions }
    }

    /// What was worked out about another edition of a node no longer holds.
    pub fn edition(&self, node: NodeKey) -> u32 {
        self.editions.get(node.slot()).copied().unwrap_or(0)
    }

    /// Those of a claimant's causes that are against somebody with something to give.
    pub fn fruitful(&mut self, cluster: &Cluster, preemption: &PreemptionRequest) -> Depths {
        self.consulted = true;
        let app = preemption.request.app;
        let is_fruitful = |&lca_depth: &usize| {
            let own = cluster.branch(app, lca_depth).next();
            let givers = self.givers(cluster, cluster.leaf(app).path[lca_depth]);
            givers.iter().any(|&giver| Some(giver) != own && is_over_share(cluster, giver))
        };
        preemption.causes.iter().filter(is_fruitful).collect()
    }

    fn givers(&mut self, cluster: &Cluster, key: QueueKey) -> &[Entity] {
        if !self.givers.contains_key(&key) {
            let queue = &cluster.queues[key];
            let children = queue.children.iter().copied();
            let children = children.filter(|&child| self.gives_to_outsiders(cluster, child));
            let mut givers: Vec<_> = children.map(Entity::Queue).collect();
            let apps = self.exposed_apps(queue).filter(|&app| gives_to_siblings(cluster, app));
            givers.extend(apps.map(Entity::App));
            self.givers.insert(key, givers);
        }
        &self.givers[&key]
    }

    fn gives_to_outsiders(&mut self, cluster: &Cluster, key: QueueKey) -> bool {
        let pass = self.appraiser.shields.pass;
        let gives = |app| {
            is_waived(cluster, Entity::App(app), pass) || is_over_share(cluster, Entity::App(app))
        };
        is_over_share(cluster, Entity::Queue(key))
            && match &cluster.queues[key] {
                leaf if leaf.is_leaf() => self.exposed_apps(leaf).any(gives),
                _ => !self.givers(cluster, key).is_empty(),
            }
    }

    fn exposed_apps<'a>(&self, leaf: &'a Queue) -> impl Iterator<Item = AppKey> + use<'a> {
        let exposed = leaf.settings.preemptable || self.appraiser.protection == Protection::Ignored;
        leaf.active.values().copied().take_while(move |_| exposed)
    }

    /// Brings the pool of a queue up to date, and returns how many runs it has.
    pub fn runs(&mut self, cluster: &Cluster, queue: QueueKey) -> usize {
        if self.pools.is_empty() {
            if cluster.queues[queue].depth() == 0 {
                return 0;
            }
            self.pools.resize_with(cluster.queues.slots(), Pool::default);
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
    ) -> Option<(usize, RankedNode)> {
        let is_current =
            |listing: &Listing| listing.edition == self.edition(listing.candidate.node);
        let mut rest = self.pools[queue.slot()].runs[run].iter().enumerate().skip(position);
        rest.find(|(_, listing)| is_current(listing) && of_use(listing))
            .map(|(position, listing)| (position, listing.candidate))
    }

    fn add_to_pools(&mut self, cluster: &Cluster, node: NodeKey) {
        let (edition, joined) = (self.edition(node), cluster.nodes[node].seq);
        for (position, container) in cluster.nodes[node].containers.iter().enumerate() {
            let Some(offer) = self.appraiser.appraise(cluster, position, container) else {
                continue;
            };
            let (cost, Offer { home, fraction, least_depth, .. }) = (offer.cost(), offer);
            for queue in &cluster.queues[home.leaf].path[least_depth.max(1)..] {
                let arrivals = &mut self.pools[queue.slot()].arrivals;
                let is_own =
                    |last: &&mut Listing| (last.candidate.node, last.edition) == (node, edition);
                if let Some(last) = arrivals.last_mut().filter(is_own) {
                    last.candidate.cost = last.candidate.cost.min(cost);
                    last.fraction += fraction;
                } else {
                    let candidate = RankedNode { cost, joined, node };
                    arrivals.push(Listing { candidate, fraction, edition });
                }
            }
        }
    }

    /// Offers the unit's node anew, and notes who has grown over their share.
    pub fn note_change(&mut self, cluster: &Cluster, &Allocated { node, app, before }: &Allocated) {
        if !self.consulted {
            return;
        }
        self.offer_anew(cluster, node);
        for ((entity, before), depth) in cluster.branch(app, 0).zip(before).zip(1..) {
            let (fair, settled) = (cluster.fair_share(entity), &cluster.load(entity).settled);
            if fair.is_above(settled) && fair.over.any(|kind| settled[kind] > before[kind]) {
                self.grown.insert((depth, entity));
                if !fair.is_above(before) || holdings(cluster, app) == 2 {
                    cluster.leaf(app).path.iter().for_each(|queue| _ = self.givers.remove(queue));
                }
            }
        }
    }

    /// Catches up with the growth that a claimant forking off at `fork` or below could gain by.
    /// True if a queue has opened up, which only the pools above it are told of.
    pub fn heed_growth(&mut self, cluster: &Cluster, claimant: AppKey, lca_depth: usize) -> bool {
        let queue = cluster.leaf(claimant).path[lca_depth];
        let matters = |&(depth, entity): &(usize, Entity)| {
            depth > lca_depth && cluster.queue_of(entity).path[lca_depth] == queue
        };
        let grown: Vec<_> = self.grown.extract_if(.., matters).collect();
        let mut opened = false;
        // From the bottom up, since a queue passes on what those below it offer.
        for (_, entity) in grown.into_iter().rev() {
            match entity {
                _ if !self.appraiser.shields.relents(cluster, entity) => {}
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
            self.appraiser.ask_floors_again(listing.candidate.node);
        }
        for above in cluster.queues[queue].path.iter().rev().skip(1) {
            self.pools[above.slot()].arrivals.extend(&listings);
        }
    }

    fn offer_anew(&mut self, cluster: &Cluster, node: NodeKey) {
        self.appraiser.forget(node);
        self.editions.resize(cluster.nodes.slots(), 0);
        self.editions[node.slot()] += 1;
        self.renewed.push(node);
        if !self.pools.is_empty() {
            self.add_to_pools(cluster, node);
        }
    }
}

fn holdings(cluster: &Cluster, app: AppKey) -> usize {
    cluster.apps[app].containers.len() + cluster.apps[app].claims as usize
}

/// An app that would be left with nothing gives only across its floor, or what it has no share of.
fn gives_to_siblings(cluster: &Cluster, app: AppKey) -> bool {
    let entity = Entity::App(app);
    match holdings(cluster, app) {
        0 => false,
        1 if cluster.leaf(app).settings.floor != Floor::None => {
            let held = cluster.load(entity).settled.positive();
            cluster.fair_share(entity).is_reached_in(&Amounts::default(), held)
        }
        _ => is_over_share(cluster, entity),
    }
}

//! Who has anything to give, worked out once in a cycle for all claimants.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Protection, Want};
use crate::cluster::{Amounts, AppKey, Cluster, Entity, NodeKey, Phase, QueueKey, Seq, Size, Time};
use crate::planner::cause::Forks;
use crate::planner::floors::{Guard, is_protected};

/// A container that some claimant might take.
pub struct Offer {
    /// Its position among the node's containers.
    pub position: usize,
    pub app: AppKey,
    pub size: Arc<Size>,
    pub master: bool,
    pub seconds: f64,
    pub work: f64,
    /// A floor keeps it from any claimant that forks off nearer to the root than this.
    pub least_fork: usize,
}

pub struct Offers {
    /// Youngest first.
    pub list: Vec<Offer>,
    /// The most that any one holds of each resource.
    pub largest: Amounts,
    pub least_work: f64,
}

/// No floor lets an entity give anything unless this holds.
pub fn is_over_share(cluster: &Cluster, entity: Entity) -> bool {
    cluster.fair_share(entity).is_above(&cluster.load(entity).settled)
}

/// Everything here may promise too much, which costs time, and never too little.
pub struct Supply {
    protection: Protection,
    now: Time,
    last_before_cycle: Seq,
    /// Until a claimant asks, there is nothing to keep up to date.
    consulted: bool,
    /// By the slot of the node.
    offers: Vec<Option<Box<Offers>>>,
    /// The children of a queue that are over their share all the way down to an app.
    givers: HashMap<QueueKey, Vec<Entity>>,
    floors: Floors,
}

/// The floors' verdicts on single containers, and which of them growth could overturn.
#[derive(Default)]
struct Floors {
    /// By app and the address of a size. Good until the next change.
    least_forks: HashMap<(AppKey, usize), Option<usize>>,
    /// The sizes that an entity over its share could not give.
    refused: HashMap<Entity, Vec<Arc<Size>>>,
    /// The entities that have ruled out a set of victims.
    binding: HashSet<Entity>,
}

/// An entity's floors as they are for the claimant that they yield to most.
fn most_yielding(cluster: &Cluster, entity: Entity) -> Guard {
    Guard::new(cluster, entity, 0, true)
}

impl Floors {
    /// `None` if the app itself cannot give a container of this size.
    fn least_fork(&mut self, cluster: &Cluster, app: AppKey, size: &Arc<Size>) -> Option<usize> {
        *self.least_forks.entry((app, Arc::as_ptr(size).addr())).or_insert_with(|| {
            let refuses = |&entity: &Entity| {
                if !is_over_share(cluster, entity) {
                    return true;
                }
                let refuses = !most_yielding(cluster, entity).allows([&**size].into_iter());
                if refuses {
                    let refused = self.refused.entry(entity).or_default();
                    if !refused.iter().any(|known| Arc::ptr_eq(known, size)) {
                        refused.push(size.clone());
                    }
                }
                refuses
            };
            match cluster.branch(app, 0).rev().find(refuses) {
                Some(Entity::App(_)) => None,
                Some(Entity::Queue(queue)) => Some(cluster.queues[queue].depth()),
                None => Some(0),
            }
        })
    }

    /// Whether an entity that has grown over its share now allows what it did not.
    fn has_loosened(&self, cluster: &Cluster, entity: Entity) -> bool {
        self.binding.contains(&entity)
            || self.refused.get(&entity).is_some_and(|sizes| {
                let guard = most_yielding(cluster, entity);
                sizes.iter().any(|size| guard.allows([&**size].into_iter()))
            })
    }
}

impl Supply {
    pub fn new(protection: Protection, now: Time, last_before_cycle: Seq) -> Self {
        let (offers, givers, floors) = Default::default();
        Self { protection, now, last_before_cycle, consulted: false, offers, givers, floors }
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

    /// The nodes with a container that a claimant forking off at `queue` might take.
    pub fn nodes_below(&mut self, cluster: &Cluster, queue: QueueKey) -> Vec<NodeKey> {
        self.nodes_of(cluster, Entity::Queue(queue))
    }

    fn nodes_of(&mut self, cluster: &Cluster, entity: Entity) -> Vec<NodeKey> {
        let (mut nodes, mut below) = (Vec::new(), vec![entity]);
        while let Some(entity) = below.pop() {
            match entity {
                Entity::Queue(queue) => below.extend(self.givers(cluster, queue)),
                Entity::App(app) => nodes.extend(cluster.apps[app].containers.values()),
            }
            if nodes.len() > 2 * cluster.nodes.len() {
                return cluster.nodes.iter().map(|(node, _)| node).collect();
            }
        }
        nodes
    }

    pub fn offers(&mut self, cluster: &Cluster, node: NodeKey) -> &Offers {
        self.offers.resize_with(cluster.nodes.slots(), || None);
        let offers = self.offers[node.slot()].take().unwrap_or_else(|| self.gather(cluster, node));
        self.offers[node.slot()].insert(offers)
    }

    /// The offers of a node, less those that the floors have closed over since they were gathered.
    pub fn current_offers(&mut self, cluster: &Cluster, node: NodeKey) -> &Offers {
        if let Some(Some(offers)) = self.offers.get_mut(node.slot()) {
            offers.list.retain_mut(|offer| {
                let least_fork = self.floors.least_fork(cluster, offer.app, &offer.size);
                least_fork.map(|least_fork| offer.least_fork = least_fork).is_some()
            });
        }
        self.offers(cluster, node)
    }

    fn gather(&mut self, cluster: &Cluster, node: NodeKey) -> Box<Offers> {
        let mut offers =
            Offers { list: Vec::new(), largest: Amounts::default(), least_work: f64::INFINITY };
        for (position, container) in cluster.nodes[node].containers.iter().enumerate().rev() {
            let is_settled =
                container.phase == Phase::Running && container.seq <= self.last_before_cycle;
            let Some(app) = container.app().filter(|_| is_settled) else { continue };
            let size = &container.size;
            let Some(least_fork) = self.floors.least_fork(cluster, app, size) else { continue };
            if self.protection == Protection::Honoured
                && is_protected(cluster, app, container, self.now)
            {
                continue;
            }
            let seconds = (self.now - container.started_at).as_seconds();
            let work = seconds * size.dominant_fraction(&cluster.capacity);
            offers.least_work = offers.least_work.min(work);
            for kind in size.kinds {
                offers.largest[kind] = offers.largest[kind].max(size[kind]);
            }
            let (size, master) = (size.clone(), container.master);
            offers.list.push(Offer { position, app, size, master, seconds, work, least_fork });
        }
        Box::new(offers)
    }

    pub fn note_binding(&mut self, entities: Vec<Entity>) {
        self.floors.binding.extend(entities);
    }

    /// Forgets what a unit of `app` on `node` has made untrue, and returns the nodes that may
    /// have become cheaper.
    pub fn note_change(
        &mut self,
        cluster: &Cluster,
        node: NodeKey,
        app: AppKey,
        before: &[Amounts],
    ) -> Vec<NodeKey> {
        if !self.consulted {
            return Vec::new();
        }
        self.floors.least_forks = HashMap::default();
        let mut changed = vec![node];
        for (entity, before) in cluster.branch(app, 0).zip(before) {
            let (fair, settled) = (cluster.fair_share(entity), &cluster.load(entity).settled);
            if !fair.is_above(settled) || fair.over.all(|kind| settled[kind] <= before[kind]) {
                continue;
            }
            if !fair.is_above(before) {
                cluster.leaf(app).path.iter().for_each(|queue| _ = self.givers.remove(queue));
            } else if !self.floors.has_loosened(cluster, entity) {
                continue;
            }
            self.floors.binding.remove(&entity);
            self.floors.refused.remove(&entity);
            changed.extend(self.nodes_of(cluster, entity));
        }
        changed.sort_unstable();
        changed.dedup();
        for node in &changed {
            if let Some(offers) = self.offers.get_mut(node.slot()) {
                *offers = None;
            }
        }
        changed
    }
}

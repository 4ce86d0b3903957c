//! Finding the node that an ask fits best.
//!
//! An ask takes the same from whichever node it goes to, so the order of the nodes by what they
//! have free serves every ask: the best node is the first that has room.

mod free_list;

use std::collections::BTreeMap;

use foldhash::HashMap;

use self::free_list::{FreeList, Room};
use super::changed_nodes::ChangedNodes;
use super::scope::{LabelSet, Scopes};
use crate::cluster::{
    Amounts, Cluster, Level, Node, NodeKey, Request, ResourceMask, Seq, Size, WantedLabels,
};
use crate::planner::policy::room::UsageBasis;
use crate::planner::quantize::quantize;

/// Sorting the nodes costs about as much as this many looks at each, so it waits until then.
const LOOKS_PER_SORT: usize = 4;
/// How many nodes the indexes of one cycle may hold together before they are dropped and rebuilt.
const INDEXED_NODES: usize = 500_000;

/// How well an ask fits a node. Least is best, which keeps GPU nodes for the asks that want GPUs
/// and fills the nodes in use before it breaks into a whole one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    unwanted_special_kinds: u8,
    special_left: u64,
    all_left: u64,
    joined: Seq,
    pub node: NodeKey,
}

/// The special resources that a node has, and the resources of which it has some free.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Kinds {
    special: ResourceMask,
    free: ResourceMask,
}

/// The open nodes that have one set of labels.
#[derive(Default)]
struct Index {
    lists: BTreeMap<Kinds, FreeList>,
    rooms: HashMap<NodeKey, (Kinds, Room)>,
    /// How many changes the index has caught up with.
    seen: usize,
}

impl Index {
    fn update(&mut self, cluster: &Cluster, key: NodeKey, basis: UsageBasis) {
        let node = &cluster.nodes[key];
        if let Some((kinds, room)) = self.rooms.remove(&key) {
            self.lists.entry(kinds).or_default().remove(&room);
        }
        if is_open(node) {
            let free = node.capacity.kinds.into_iter().filter(|&kind| basis.free(node, kind) > 0);
            let kinds = Kinds { special: special_kinds(node), free: free.collect() };
            let room = Room::new(cluster, key, basis);
            self.rooms.insert(key, (kinds, room.clone()));
            self.lists.entry(kinds).or_default().insert(room);
        }
    }
}

/// Finds nodes for the units of one cycle.
pub struct NodeFinder {
    basis: UsageBasis,
    scopes: Scopes,
    indexes: HashMap<LabelSet, Index>,
    /// How many nodes were looked at for want of an index of just these labels.
    looks: HashMap<LabelSet, usize>,
    changed: ChangedNodes,
    /// No node has more than this free, which turns most asks away from a full cluster at once.
    most_free: Option<Amounts>,
    steps: u64,
}

impl NodeFinder {
    pub fn new(basis: UsageBasis) -> Self {
        Self {
            basis,
            scopes: Scopes::default(),
            indexes: HashMap::default(),
            looks: HashMap::default(),
            changed: ChangedNodes::default(),
            most_free: None,
            steps: 0,
        }
    }

    /// A count of all the work done so far, in which one step takes very roughly 50 ns.
    pub fn steps(&self) -> u64 {
        self.steps + self.scopes.steps
    }

    /// The caller must report every change in a node's load.
    pub fn note_change(&mut self, cluster: &Cluster, node: NodeKey) {
        if let Some(most_free) = &mut self.most_free {
            include_free(most_free, &cluster.nodes[node], self.basis);
            self.changed.push(node);
        }
    }

    /// The best node at the tightest locality level that has room. The caller checks each `max`.
    pub fn find(&mut self, cluster: &Cluster, request: &Request) -> Option<(Level, NodeKey)> {
        let mut levels = request.spec.locality.levels().iter();
        levels.find_map(|&level| Some((level, self.find_at(cluster, request, level, None)?)))
    }

    pub fn find_at(
        &mut self,
        cluster: &Cluster,
        request: &Request,
        level: Level,
        except: Option<NodeKey>,
    ) -> Option<NodeKey> {
        self.steps += 2;
        let own = cluster.reservation(request).map(|it| it.node());
        if own.is_none() && !self.may_have_room(cluster, &request.ask) {
            return None;
        }
        let (basis, scope) = (self.basis, self.scopes.of(cluster, request, level));
        let fit = |key: NodeKey| {
            let node = &cluster.nodes[key];
            let is_usable = Some(key) != except
                && basis.fits(&node.load, &request.ask, &node.capacity)
                && (node.reserved_for.is_none() || Some(key) == own)
                && node.is_schedulable()
                && node.has_slot_for(&request.ask)
                && node.has_labels(&request.spec.locality.labels)
                && scope.includes(node);
            is_usable.then(|| Fit::new(cluster, key, &request.ask, basis))
        };
        let best = own.and_then(fit).or_else(|| match scope.few_nodes(cluster) {
            Some(nodes) => {
                self.steps += nodes.len() as u64;
                nodes.into_iter().filter_map(fit).min()
            }
            None => self.best_of_all(cluster, request, fit),
        });
        best.map(|best| best.node)
    }

    /// This is false if no open node has room for the ask.
    pub fn may_have_room(&mut self, cluster: &Cluster, ask: &Size) -> bool {
        let most_free = self.most_free.get_or_insert_with(|| {
            self.steps += cluster.nodes.len() as u64;
            let mut most_free = Amounts::default();
            for (_, node) in cluster.nodes.iter() {
                include_free(&mut most_free, node, self.basis);
            }
            most_free
        });
        ask.kinds.all(|kind| ask[kind] <= most_free[kind])
    }

    /// Uses the narrowest index that has become worth its making, if any has.
    fn best_of_all(
        &mut self,
        cluster: &Cluster,
        request: &Request,
        fit: impl Fn(NodeKey) -> Option<Fit>,
    ) -> Option<Fit> {
        if !self.may_have_room(cluster, &request.ask) {
            return None;
        }
        let (no_labels, labels) = (LabelSet::default(), self.scopes.label_set(request));
        let is_worth = |labels| {
            let looks = self.looks.get(&labels);
            looks.is_some_and(|&looks| looks >= LOOKS_PER_SORT * cluster.nodes.len())
        };
        let index = if is_worth(labels) {
            self.index(cluster, labels, &request.spec.locality.labels)
        } else if is_worth(no_labels) {
            self.index(cluster, no_labels, &WantedLabels::new())
        } else {
            *self.looks.entry(no_labels).or_default() += cluster.nodes.len();
            self.steps += cluster.nodes.len() as u64;
            return cluster.nodes.iter().filter_map(|(node, _)| fit(node)).min();
        };

        let (mut looks, mut steps) = (0, 0);
        let mut fit = |node| {
            looks += 1;
            fit(node)
        };
        let wanted = request.ask.kinds;
        let lists = index.lists.iter().filter(|(kinds, _)| kinds.free & wanted == wanted);
        let best =
            lists.filter_map(|(_, list)| list.best(&request.ask, &mut fit, &mut steps)).min();
        *self.looks.entry(labels).or_default() += looks;
        self.steps += steps + 2 * looks as u64;
        best
    }

    fn index(&mut self, cluster: &Cluster, set: LabelSet, labels: &WantedLabels) -> &Index {
        let nodes: Vec<_> = match self.indexes.get(&set) {
            Some(index) => self.changed.since(index.seen).collect(),
            None => {
                if self.indexes.len() * cluster.nodes.len() > INDEXED_NODES {
                    self.indexes.clear();
                    self.looks.retain(|&other, _| other == set);
                }
                cluster.nodes.iter().map(|(node, _)| node).collect()
            }
        };
        self.steps += 6 * nodes.len() as u64;
        let index = self.indexes.entry(set).or_default();
        index.seen = self.changed.count();
        for node in nodes.into_iter().filter(|&node| cluster.nodes[node].has_labels(labels)) {
            index.update(cluster, node, self.basis);
        }
        index
    }
}

impl Fit {
    pub fn new(cluster: &Cluster, key: NodeKey, ask: &Size, basis: UsageBasis) -> Self {
        Self::given(cluster, key, ask, |kind| basis.free(&cluster.nodes[key], kind))
    }

    /// The fit on a node that has so much `free` of each resource.
    pub fn given(cluster: &Cluster, key: NodeKey, ask: &Size, free: impl Fn(usize) -> u64) -> Self {
        let node = &cluster.nodes[key];
        let left = |kinds| quantize(fraction(cluster, kinds, |it| free(it) - ask[it]));
        let special = special_kinds(node);
        Self {
            unwanted_special_kinds: special.without(ask.kinds).into_iter().count() as u8,
            special_left: left(special),
            all_left: left(node.capacity.kinds),
            joined: node.seq,
            node: key,
        }
    }
}

/// The sum of some amounts, each as a fraction of the cluster.
fn fraction(cluster: &Cluster, kinds: ResourceMask, amount: impl Fn(usize) -> u64) -> f64 {
    kinds.into_iter().map(|kind| amount(kind) as f64 / cluster.capacity[kind] as f64).sum()
}

fn special_kinds(node: &Node) -> ResourceMask {
    node.capacity.kinds & ResourceMask::SPECIAL
}

fn is_open(node: &Node) -> bool {
    node.is_schedulable() && node.reserved_for.is_none() && !node.is_at_container_limit()
}

fn include_free(most_free: &mut Amounts, node: &Node, basis: UsageBasis) {
    if is_open(node) {
        for kind in node.capacity.kinds {
            most_free[kind] = most_free[kind].max(basis.free(node, kind));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::event::ContainerPlaced;
    use crate::cluster::{Event, Name};
    use crate::planner::tests::support::generator::{Generator, for_each_seed};
    use crate::planner::tests::support::harness::Harness;

    fn by_looking_at_all(cluster: &Cluster, request: &Request) -> Option<(Level, NodeKey)> {
        let usable = cluster.nodes.iter().filter(|(_, node)| {
            UsageBasis::Now.fits(&node.load, &request.ask, &node.capacity)
                && cluster.may_run_on(request, node)
        });
        let ranked = usable.map(|(key, node)| {
            let fit = Fit::new(cluster, key, &request.ask, UsageBasis::Now);
            (cluster.level_of(&request.spec.locality, node), fit)
        });
        ranked.min().map(|(level, fit)| (level, fit.node))
    }

    /// Places a unit of each request where one finder says, and returns the finder's steps.
    fn place_each(capacities: Vec<Value>, specs: Vec<Value>, random: &mut Generator) -> u64 {
        let mut harness = Harness::new(json!({"queues": {"root.a": {}}}));
        for (node, capacity) in capacities.into_iter().enumerate() {
            let (rack, labels) = (random.rack(), random.labels());
            let report =
                json!({"rack": rack, "labels": labels, "capacity": capacity, "containers": []});
            harness.heartbeat(&format!("n{node}"), report);
        }
        harness.app("app", "root.a");
        let mut finder = NodeFinder::new(UsageBasis::Now);
        for (number, spec) in specs.into_iter().enumerate() {
            let id = Name::known(&format!("r{number}"));
            harness.request("app", &id, spec);
            let cluster = &harness.cluster;
            let request = &cluster.requests[cluster.request_key("app", &id).unwrap()];
            if !request.waiting {
                continue;
            }
            let found = finder.find(cluster, request);
            assert_eq!(found, by_looking_at_all(cluster, request));
            let Some((_, node)) = found else { continue };
            let placed = ContainerPlaced {
                container: id.clone(),
                node: cluster.nodes[node].id.clone(),
                app: Name::known("app"),
                request: id,
                index: 0,
                claim: None,
            };
            harness.edit(|tx| tx.record(Event::ContainerPlaced(placed)));
            finder.note_change(&harness.cluster, node);
        }
        finder.steps()
    }

    #[test]
    fn the_indexes_find_the_node_that_a_look_at_all_finds() {
        for_each_seed(4, |mut random| {
            let capacities = (0..120).map(|_| random.capacity()).collect();
            let specs = (0..600).map(|_| random.request()).collect();
            place_each(capacities, specs, &mut random);
        });
    }

    #[test]
    fn rooms_that_round_alike_are_told_apart_by_what_is_left() {
        let bytes = |less: u64| json!({"disk_bytes": 1_000_000_000_000 - less});
        let capacities = (0..20).map(|node| bytes(node * 7 % 20)).collect();
        let specs = (0..20).map(|_| json!({"resources": bytes(20), "count": 1})).collect();
        place_each(capacities, specs, &mut Generator::new(0));
    }

    #[test]
    fn a_new_ask_does_not_cost_a_look_at_every_node() {
        let (nodes, asks) = (400, 200);
        let capacities = vec![json!({"memory_mb": 4_000}); nodes];
        let ask = |more| json!({"resources": {"memory_mb": 1_000 + more}, "count": 1});
        let steps = place_each(capacities, (0..asks).map(ask).collect(), &mut Generator::new(0));
        assert!(steps < (nodes * asks / 4) as u64, "{steps}");
    }
}

//! Finding the node that an ask fits best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use crate::cluster::{
    Amounts, Cluster, Level, Node, NodeConstraints, NodeKey, Request, ResourceMask, Seq,
};
use crate::planner::policy::quantize::quantize;
use crate::planner::policy::room::UsageBasis;

/// How many entries the rankings of one cycle may hold before they are dropped and rebuilt.
pub const RANKED_NODES: usize = 2_000_000;

/// How well an ask fits a node. Least is best, which keeps GPU nodes for the asks that want GPUs
/// and fills the nodes in use before it breaks into a whole one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    unwanted_special_kinds: u8,
    special_left: u64,
    all_left: u64,
    joined: Seq,
    node: NodeKey,
}

/// The nodes that fit one size. An entry that is out of date is dropped when it surfaces.
struct Ranking {
    nodes: BinaryHeap<Reverse<Fit>>,
    /// How many entries of `NodeFinder::changed` the ranking has caught up with.
    seen: usize,
}

/// Ranks the nodes once for each size that a cycle asks about.
pub struct NodeFinder {
    basis: UsageBasis,
    rankings: HashMap<(Amounts, NodeConstraints), Ranking>,
    ranked: usize,
    changed: Vec<NodeKey>,
    /// No node has more than this free, which turns most asks away from a full cluster at once.
    most_free: Option<Amounts>,
    steps: u64,
}

impl NodeFinder {
    pub fn new(basis: UsageBasis) -> Self {
        Self {
            basis,
            rankings: HashMap::default(),
            ranked: 0,
            changed: Vec::new(),
            most_free: None,
            steps: 0,
        }
    }

    /// A count of all the work done so far, in which one step takes very roughly 50 ns.
    pub fn steps(&self) -> u64 {
        self.steps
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
        let basis = self.basis;
        self.steps += 2;
        let is_usable = |&node: &NodeKey| {
            Some(node) != except
                && cluster.level_of(&request.spec.locality, &cluster.nodes[node]) <= level
                && fit(cluster, node, request, basis).is_some()
        };
        if let Some(own) = cluster.reservation(request).map(|it| it.node).filter(is_usable) {
            return Some(own);
        }
        let fit = |node: NodeKey| unreserved_fit(cluster, node, request, basis);
        if let Some(nodes) = cluster.nodes_within(&request.spec.locality, level) {
            self.steps += 2 * (request.spec.locality.nodes.len() + nodes.len()) as u64;
            let others = nodes.into_iter().filter(|&node| Some(node) != except);
            return others.filter_map(fit).min().map(|best| best.node);
        }

        let nodes = self.ranking(cluster, request)?;
        let mut passed = None;
        while let Some(&Reverse(top)) = nodes.peek() {
            if fit(top.node) != Some(top) {
                nodes.pop();
            } else if Some(top.node) == except {
                passed = nodes.pop();
            } else {
                break;
            }
        }
        let best = nodes.peek().map(|best| best.0.node);
        nodes.extend(passed);
        best
    }

    fn ranking(
        &mut self,
        cluster: &Cluster,
        request: &Request,
    ) -> Option<&mut BinaryHeap<Reverse<Fit>>> {
        let (ask, basis) = (&*request.ask, self.basis);
        let most_free = self.most_free.get_or_insert_with(|| {
            self.steps += cluster.nodes.len() as u64;
            let mut most_free = Amounts::default();
            cluster.nodes.iter().for_each(|(_, node)| include_free(&mut most_free, node, basis));
            most_free
        });
        if ask.kinds.any(|kind| ask[kind] > most_free[kind]) {
            return None;
        }
        if self.ranked > RANKED_NODES {
            self.rankings.clear();
            self.ranked = 0;
        }

        let fit = |node| unreserved_fit(cluster, node, request, basis).map(Reverse);
        let ranking = self
            .rankings
            .entry((ask.amounts, request.spec.locality.node_constraints()))
            .or_insert_with(|| {
                let nodes: BinaryHeap<_> =
                    cluster.nodes.iter().filter_map(|(node, _)| fit(node)).collect();
                self.ranked += nodes.len();
                self.steps += cluster.nodes.len() as u64;
                Ranking { nodes, seen: self.changed.len() }
            });
        let mut changed = self.changed[ranking.seen..].to_vec();
        changed.sort_unstable();
        changed.dedup();
        self.ranked += changed.len();
        self.steps += 2 * changed.len() as u64;
        ranking.nodes.extend(changed.into_iter().filter_map(fit));
        ranking.seen = self.changed.len();
        Some(&mut ranking.nodes)
    }
}

fn include_free(most_free: &mut Amounts, node: &Node, basis: UsageBasis) {
    if !node.is_schedulable() || node.reserved_for.is_some() {
        return;
    }
    for kind in node.capacity.kinds {
        let free = node.capacity[kind].saturating_sub(basis.taken(&node.load, kind));
        most_free[kind] = most_free[kind].max(free);
    }
}

fn unreserved_fit(
    cluster: &Cluster,
    key: NodeKey,
    request: &Request,
    basis: UsageBasis,
) -> Option<Fit> {
    fit(cluster, key, request, basis).filter(|_| cluster.nodes[key].reserved_for.is_none())
}

fn fit(cluster: &Cluster, key: NodeKey, request: &Request, basis: UsageBasis) -> Option<Fit> {
    let (node, ask) = (&cluster.nodes[key], &*request.ask);
    let has_room = basis.fits(&node.load, ask, &node.capacity) && !node.is_at_container_limit();
    if !has_room || !node.suits(&request.spec.locality) {
        return None;
    }
    let left = |kinds: ResourceMask| {
        let fraction = |kind| {
            let left =
                node.capacity[kind].saturating_sub(basis.taken(&node.load, kind) + ask[kind]);
            left as f64 / cluster.capacity[kind] as f64
        };
        quantize(kinds.into_iter().map(fraction).sum())
    };
    let special = node.capacity.kinds & ResourceMask::SPECIAL;
    Some(Fit {
        unwanted_special_kinds: special.without(ask.kinds).into_iter().count() as u8,
        special_left: left(special),
        all_left: left(node.capacity.kinds),
        joined: node.seq,
        node: key,
    })
}

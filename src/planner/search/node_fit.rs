//! Finding the node that an ask fits best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use crate::cluster::{
    Amounts, AppKey, Cluster, Demands, Level, Load, Node, NodeKey, QueueKey, Request, ResourceMask,
    Seq, Size,
};
use crate::planner::quantize;

/// How many entries the rankings of one cycle may hold before they are dropped and rebuilt.
pub const RANKED_NODES: usize = 2_000_000;

/// Which part of a load is taken to be in the way.
#[derive(Clone, Copy)]
pub enum UsageBasis {
    /// What is there, and what will be: the room for a container to start now.
    Now,
    /// What will be there once all that is leaving has left.
    Settled,
    /// What is there, whatever is held: the room for a claim to become a container.
    Usage,
}

impl UsageBasis {
    fn taken(self, load: &Load, kind: usize) -> u64 {
        match self {
            Self::Now => load.committed(kind),
            Self::Settled => load.settled[kind],
            Self::Usage => load.usage[kind],
        }
    }

    pub fn fits(self, load: &Load, ask: &Size, capacity: &Size) -> bool {
        ask.kinds.all(|kind| self.taken(load, kind) + ask[kind] <= capacity[kind])
    }

    /// Where, and by how much, an ask would pass a `max` on an app's path, from the top down.
    pub fn over_max<'a>(
        self,
        cluster: &'a Cluster,
        app: AppKey,
        ask: &'a Size,
    ) -> impl Iterator<Item = Overflow> + 'a {
        cluster.leaf(app).path.iter().flat_map(move |&queue| {
            let shares = &cluster.shares()[queue];
            (shares.capped & ask.kinds).into_iter().filter_map(move |kind| {
                let taken = self.taken(&cluster.queues[queue].load, kind);
                let amount = shares.over_max(taken, ask, kind);
                (amount > 0).then_some(Overflow { queue, kind, amount })
            })
        })
    }

    pub fn fits_every_max(self, cluster: &Cluster, app: AppKey, ask: &Size) -> bool {
        self.over_max(cluster, app, ask).next().is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Overflow {
    pub queue: QueueKey,
    pub kind: usize,
    pub amount: u64,
}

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
    /// How many of the changed nodes it has caught up with.
    seen: usize,
}

/// Ranks the nodes once for each size that a cycle asks about.
pub struct NodeFinder {
    basis: UsageBasis,
    rankings: HashMap<(Amounts, Demands), Ranking>,
    ranked: usize,
    changed: Vec<NodeKey>,
    /// No node has more than this free, which turns most asks away from a full cluster at once.
    most_free: Option<Amounts>,
}

impl NodeFinder {
    pub fn new(basis: UsageBasis) -> Self {
        Self {
            basis,
            rankings: HashMap::default(),
            ranked: 0,
            changed: Vec::new(),
            most_free: None,
        }
    }

    /// To be called after every change in a node's load.
    pub fn note_change(&mut self, cluster: &Cluster, node: NodeKey) {
        if let Some(most_free) = &mut self.most_free {
            raise(most_free, &cluster.nodes[node], self.basis);
            self.changed.push(node);
        }
    }

    /// The best node at the tightest level that has room, `max` aside.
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
        let is_usable = |&node: &NodeKey| {
            Some(node) != except
                && cluster.level_of(&request.spec.locality, &cluster.nodes[node]) <= level
                && fit(cluster, node, request, basis).is_some()
        };
        if let Some(own) = cluster.reservation(request).map(|it| it.node).filter(is_usable) {
            return Some(own);
        }
        let fit = |node: NodeKey| open_fit(cluster, node, request, basis);
        if let Some(nodes) = cluster.nodes_within(&request.spec.locality, level) {
            let others = nodes.into_iter().filter(|&node| Some(node) != except);
            return others.filter_map(fit).min().map(|best| best.node);
        }

        let nodes = self.ranking(cluster, request)?;
        let mut passed = None;
        while let Some(&Reverse(top)) = nodes.peek() {
            match fit(top.node) == Some(top) {
                true if Some(top.node) != except => break,
                true => passed = nodes.pop(),
                false => _ = nodes.pop(),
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
            let mut most_free = Amounts::default();
            cluster.nodes.iter().for_each(|(_, node)| raise(&mut most_free, node, basis));
            most_free
        });
        if ask.kinds.any(|kind| ask[kind] > most_free[kind]) {
            return None;
        }
        if self.ranked > RANKED_NODES {
            self.rankings.clear();
            self.ranked = 0;
        }

        let fit = |node| open_fit(cluster, node, request, basis).map(Reverse);
        let ranking = self
            .rankings
            .entry((ask.amounts, request.spec.locality.demands()))
            .or_insert_with(|| {
                let nodes: BinaryHeap<_> =
                    cluster.nodes.iter().filter_map(|(node, _)| fit(node)).collect();
                self.ranked += nodes.len();
                Ranking { nodes, seen: self.changed.len() }
            });
        let mut changed = self.changed[ranking.seen..].to_vec();
        changed.sort_unstable();
        changed.dedup();
        self.ranked += changed.len();
        ranking.nodes.extend(changed.into_iter().filter_map(fit));
        ranking.seen = self.changed.len();
        Some(&mut ranking.nodes)
    }
}

fn raise(most_free: &mut Amounts, node: &Node, basis: UsageBasis) {
    if !node.is_schedulable() || node.reserved_for.is_some() {
        return;
    }
    for kind in node.capacity.kinds {
        let free = node.capacity[kind].saturating_sub(basis.taken(&node.load, kind));
        most_free[kind] = most_free[kind].max(free);
    }
}

fn open_fit(cluster: &Cluster, key: NodeKey, request: &Request, basis: UsageBasis) -> Option<Fit> {
    fit(cluster, key, request, basis).filter(|_| cluster.nodes[key].reserved_for.is_none())
}

fn fit(cluster: &Cluster, key: NodeKey, request: &Request, basis: UsageBasis) -> Option<Fit> {
    let (node, ask) = (&cluster.nodes[key], &*request.ask);
    let has_room = basis.fits(&node.load, ask, &node.capacity) && !node.is_crowded();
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

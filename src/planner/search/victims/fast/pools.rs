//! For each queue, the nodes that hold a container which could be taken when that queue is the LCA.
//!
//! A node is listed at the cost of its cheapest such candidate. That bound holds for any ask, so
//! every ranking for the queue draws on the one pool, and none has to look at all nodes.
//!
//! Filling the pools takes a look at every container, and most claims only need `root`. So the
//! rankings of `root` start from all nodes, and its pool holds only what is copied up to it.

use super::candidate_cache::{CandidateCache, Extent};
use crate::cluster::{Cluster, NodeKey, QueueKey};
use crate::planner::policy::cost::Cost;
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::search::changed_nodes::ChangedNodes;
use crate::planner::search::victims::best::RankedNode;
use crate::planner::search::victims::node_problem::{NodeProblem, Solved, StepBudget};
use crate::planner::search::victims::set_cover::Aim;

/// A pool only grows, so that each ranking can keep its place in it. A node that may have become
/// cheaper comes again in a later run.
#[derive(Default)]
struct Pool {
    /// Each run is sorted by cost.
    runs: Vec<Vec<PoolEntry>>,
    next_run: Vec<PoolEntry>,
}

#[derive(Clone, Copy)]
pub struct PoolEntry {
    pub rank: RankedNode,
    /// The node's candidates in this pool hold at most this fraction of any of the resources.
    pub fraction: f64,
    generation: u32,
}

/// A place in a pool.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    run: u32,
    position: u32,
}

impl Cursor {
    pub fn start_of(run: usize) -> Self {
        Self { run: run as u32, position: 0 }
    }

    pub fn next(self) -> Self {
        Self { position: self.position + 1, ..self }
    }
}

pub struct Pools {
    pub candidates: CandidateCache,
    /// This is empty until a pool is first needed.
    by_queue_slot: Vec<Pool>,
    /// The nodes that may have become cheaper, or that are known to have become dearer.
    pub changed: ChangedNodes,
    /// How many of their changes the pools have caught up with.
    relisted: usize,
}

impl Pools {
    pub fn new(eligibility: Eligibility) -> Self {
        Self {
            candidates: CandidateCache::new(eligibility),
            by_queue_slot: Vec::new(),
            changed: ChangedNodes::default(),
            relisted: 0,
        }
    }

    pub fn invalidate_node(&mut self, node: NodeKey) {
        self.candidates.forget(node);
        self.changed.push(node);
    }

    /// Solves a node, and remembers which floors were in the way. A set that costs more than
    /// `limit` is not wanted.
    pub fn solve(
        &mut self,
        problem: &NodeProblem,
        node: NodeKey,
        limit: Option<Cost>,
        budget: &mut StepBudget,
    ) -> Solved {
        let Self { candidates, changed, .. } = self;
        // A search that ignores protection only has to show that some set exists.
        let cheapest = limit.map_or(Aim::Cheapest, Aim::Within);
        let aim =
            if candidates.appraiser.eligibility.ignores_protection { Aim::Any } else { cheapest };
        // Tightening is cheaper than letting the solver find each closed floor by itself.
        let had_tightened = candidates.tighten(problem.cluster, node);
        let list = &candidates.of(problem.cluster, node, Extent::Full).list;
        let solved = problem.solve(node, list, aim, budget);
        solved.binding.iter().for_each(|&entity| candidates.floors.note_binding(entity));
        // The node's old bounds would keep it at the head of every ranking, to no purpose.
        if candidates.tighten(problem.cluster, node) || had_tightened {
            changed.push(node);
        }
        solved
    }

    /// The nodes that are new to a reader who has `seen` so many changes, or nothing yet.
    pub fn new_to(&self, cluster: &Cluster, seen: Option<usize>) -> Vec<NodeKey> {
        match seen {
            Some(seen) => self.changed.since(seen).collect(),
            None => cluster.nodes.iter().map(|(node, _)| node).collect(),
        }
    }

    /// Brings the pool of a queue up to date, and returns how many runs it has.
    pub fn update(&mut self, cluster: &Cluster, queue: QueueKey) -> usize {
        if self.by_queue_slot.is_empty() && queue == cluster.root() {
            return 0;
        }
        let seen = (!self.by_queue_slot.is_empty()).then_some(self.relisted);
        self.by_queue_slot.resize_with(cluster.queues.slots(), Pool::default);
        for node in self.new_to(cluster, seen) {
            self.list(cluster, node);
        }
        self.relisted = self.changed.count();
        let pool = &mut self.by_queue_slot[queue.slot()];
        if !pool.next_run.is_empty() {
            pool.next_run.sort_unstable_by_key(|entry| entry.rank);
            pool.runs.push(std::mem::take(&mut pool.next_run));
        }
        pool.runs.len()
    }

    /// The entries that still hold, from a cursor to the end of its run.
    pub fn entries(
        &self,
        queue: QueueKey,
        from: Cursor,
    ) -> impl Iterator<Item = (Cursor, &PoolEntry)> {
        let run = &self.by_queue_slot[queue.slot()].runs[from.run as usize];
        let cursors = (from.position..).map(move |position| Cursor { position, ..from });
        let rest = cursors.zip(&run[from.position as usize..]);
        rest.filter(|(_, entry)| entry.generation == self.changed.generation(entry.rank.node))
    }

    /// Tells the pools above a queue that the queue has grown and may now give more.
    ///
    /// A queue can be on most nodes, too many to gather again. But what it may now give to
    /// outsiders is at most what its own pool lists, so those entries are copied upwards.
    pub fn copy_up(&mut self, cluster: &Cluster, queue: QueueKey) {
        self.update(cluster, queue);
        let entries = self.by_queue_slot[queue.slot()].runs.iter().flatten();
        let entries: Vec<_> =
            entries.map(|entry| PoolEntry { fraction: f64::INFINITY, ..*entry }).collect();
        for entry in &entries {
            self.candidates.forget(entry.rank.node);
        }
        for above in cluster.queues[queue].path.iter().rev().skip(1) {
            self.by_queue_slot[above.slot()].next_run.extend(&entries);
        }
    }

    fn list(&mut self, cluster: &Cluster, node: NodeKey) {
        let generation = self.changed.generation(node);
        let rank = RankedNode::new(cluster, node, Cost::default());
        for position in 0..cluster.nodes[node].containers.len() {
            let Some(candidate) = self.candidates.judge(cluster, node, position) else { continue };
            let fraction = candidate.lost_size().dominant_fraction(&cluster.capacity);
            for queue in
                &cluster.queues[candidate.ancestry.leaf].path[candidate.min_lca_depth.max(1)..]
            {
                let next_run = &mut self.by_queue_slot[queue.slot()].next_run;
                match next_run.last_mut() {
                    Some(last) if (last.rank.node, last.generation) == (node, generation) => {
                        last.rank.cost = last.rank.cost.min(candidate.cost);
                        last.fraction += fraction;
                    }
                    _ => next_run.push(PoolEntry {
                        rank: rank.at(candidate.cost),
                        fraction,
                        generation,
                    }),
                }
            }
        }
    }
}

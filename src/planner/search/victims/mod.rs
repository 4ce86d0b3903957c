//! The cheapest legal victims for a claim, over all nodes.
//!
//! Solving every node for every claim would take minutes on a large cluster. So a node goes through
//! ever dearer estimates, and on to the next only while it could beat the best set found: a bound
//! from its youngest containers, a bound from all of them, and the exact answer.
//! A solved node goes back
//! into the ranking at its true cost, and claims that want the same thing share one ranking.
//!
//! A cost in a ranking stays a lower bound as the cycle goes on, because taking victims only
//! tightens floors. Two things can lower it: a change on the node itself, and growth that lifts
//! an entity further above its share. [`Search::note_change`] offers those nodes anew.

pub mod fast;
mod node_problem;
#[cfg(test)]
mod plain;
mod selection;
mod set_cover;
mod youngest;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use self::fast::candidates::{Appraiser, Depth};
use self::fast::index::Supply;
use self::node_problem::{Problem, Solved};
pub use self::selection::{PreemptionRequest, Selection};
use self::set_cover::{Aim, Cost};
use super::allocator::Allocated;
use super::node_fit::{Overflow, RANKED_NODES};
use crate::cluster::{Amounts, Cluster, Demands, Entity, NodeKey, Pass, QueueKey, Seq, Time};
use crate::planner::policy::cause::Depths;
use crate::planner::policy::floors::Leeway;

/// The steps that the search may take on one node, and in one cycle. Once a cycle's steps are
/// spent, each node still gets enough for a greedy set.
const STEPS_PER_NODE: u64 = 250_000;
const STEPS_PER_CYCLE: u64 = 20_000_000;
const STEPS_WHEN_SPENT: u64 = 200;

/// Which of the legal victims are taken. The service always takes the cheapest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Victims {
    #[default]
    Cheapest,
    Youngest,
    #[cfg(test)]
    CheapestByPlainSearch,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protection {
    Honoured,
    Ignored,
}

/// A node at a cost, or at a bound on it. Equal costs go to the node that joined first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RankedNode {
    cost: Cost,
    joined: Seq,
    node: NodeKey,
}

/// A node, and the positions of the victims among its containers.
type Best = (RankedNode, Vec<usize>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Estimate {
    /// Good for any ask. From a pool, it stands for the rest of its run too.
    Rough {
        run: u32,
        position: u32,
    },
    /// From the youngest containers of this edition of the node.
    Glance {
        edition: u32,
    },
    Close {
        edition: u32,
    },
}

#[derive(Default)]
struct Ranking {
    nodes: BinaryHeap<Reverse<(RankedNode, Estimate)>>,
    /// The queue whose pool it draws on, and how many runs of that pool it has begun.
    queue: Option<QueueKey>,
    runs: usize,
    /// For `root`: how many of the renewed nodes it has glanced at, once it has at all others.
    renewed: Option<usize>,
    /// Whether a claim has used it before, so that exact costs are likely to be of use again.
    is_shared: bool,
    /// The least bound of any node whose search ran out of steps.
    unproven: Option<Cost>,
}

/// All that a node's cost depends on, for victims that fork off at `queue` or above it.
#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    ask: Amounts,
    demands: Demands,
    queue: QueueKey,
    depths: Depths,
    leeway: Leeway,
    over_max: Vec<Overflow>,
    /// The claimant's own side of `queue`, if others could take from it.
    own: Option<Entity>,
}

/// The best set so far, and the least that a set missed for want of steps could cost.
#[derive(Default)]
struct Found {
    best: Option<Best>,
    unproven: Option<Cost>,
}

impl Found {
    fn yields_to(&self, candidate: &RankedNode) -> bool {
        self.best.as_ref().is_none_or(|(best, _)| candidate < best)
    }
}

/// One pass of the search, for all the claims of a cycle.
pub struct Search {
    pass: Pass,
    supply: Supply,
    rankings: HashMap<CacheKey, Ranking>,
    ranked: usize,
    steps_left: u64,
}

impl Search {
    pub fn new(pass: Pass, protection: Protection, now: Time, last_before_cycle: Seq) -> Self {
        let supply = Supply::new(Appraiser::new(pass, protection, now, last_before_cycle));
        Self { pass, supply, rankings: HashMap::default(), ranked: 0, steps_left: STEPS_PER_CYCLE }
    }

    pub fn note_change(&mut self, cluster: &Cluster, served: &Allocated) {
        self.supply.note_change(cluster, served);
    }

    /// Leaves one container out of the search, which must not have begun.
    pub fn spare(&mut self, container: Seq) {
        self.supply.appraiser.spared = Some(container);
    }

    pub fn is_possible_on(
        &mut self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
        node: NodeKey,
    ) -> bool {
        self.among(
            cluster,
            &Problem::new(cluster, preemption, preemption.causes, self.pass),
            vec![node],
        )
        .best
        .is_some()
    }

    /// Widens the locality only for want of victims, or to kill fewer masters (YARN-7655).
    pub fn cheapest(
        &mut self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
    ) -> Option<Selection> {
        let depths = self.supply.fruitful(cluster, preemption);
        if self.supply.heed_growth(cluster, preemption.request.app, depths.iter().next()?) {
            self.rankings.retain(|question, _| question.queue == cluster.root());
        }
        let mut selection: Option<Selection> = None;
        for &level in preemption.request.spec.locality.levels() {
            let masters = selection.as_ref().map_or(u32::MAX, |tighter| tighter.choice.masters);
            if masters == 0 {
                break;
            }
            let found = match cluster.nodes_within(&preemption.request.spec.locality, level) {
                Some(nodes) => self.among(
                    cluster,
                    &Problem::new(cluster, preemption, depths, self.pass),
                    nodes,
                ),
                None => self.anywhere(cluster, preemption, depths),
            };
            if let Some(best) = found.best.filter(|(best, _)| best.cost.masters < masters) {
                let optimal = found.unproven.is_none_or(|bound| best.0.cost <= bound);
                selection = Some(Selection::new(
                    cluster,
                    preemption.request,
                    level,
                    best,
                    Some(self.pass),
                    optimal,
                ));
            }
        }
        selection
    }

    fn among(&mut self, cluster: &Cluster, problem: &Problem, nodes: Vec<NodeKey>) -> Found {
        let (mut ranking, mut found) = (Ranking::default(), Found::default());
        self.glance(cluster, problem, &mut ranking, nodes);
        self.descend(cluster, problem, &mut ranking, &mut found);
        found
    }

    /// Asks one question for each fork, about the sets whose deepest victim forks off there. The
    /// deeper the fork, the fewer claims share its ranking, but the smaller its pool.
    fn anywhere(
        &mut self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
        depths: Depths,
    ) -> Found {
        let app = preemption.request.app;
        let deepest_max =
            preemption.over_max.iter().map(|over| cluster.queues[over.queue].depth()).max();
        let mut found = Found::default();
        for lca_depth in depths.iter().filter(|&lca_depth| lca_depth >= deepest_max.unwrap_or(0)) {
            let (queue, depths) = (cluster.leaf(app).path[lca_depth], depths.down_to(lca_depth));
            let shields = &mut self.supply.appraiser.shields;
            let own = cluster.branch(app, lca_depth).next();
            let own = own.filter(|&own| shields.is_open_to_others(cluster, own));
            let question = CacheKey {
                ask: preemption.request.ask.amounts,
                demands: preemption.request.spec.locality.demands(),
                queue,
                depths,
                leeway: preemption.leeway[..=lca_depth]
                    .iter()
                    .map(|it| it.in_pass(self.pass))
                    .collect(),
                over_max: preemption.over_max.clone(),
                own,
            };
            let fresh = || Ranking { queue: Some(queue), ..Ranking::default() };
            let mut ranking = self.rankings.remove(&question).unwrap_or_else(fresh);
            let problem = Problem::new(cluster, preemption, depths, self.pass);
            if lca_depth == 0 {
                let news = match ranking.renewed.replace(self.supply.renewed.len()) {
                    Some(seen) => self.supply.renewed[seen..].to_vec(),
                    None => cluster.nodes.iter().map(|(node, _)| node).collect(),
                };
                self.ranked += news.len();
                self.glance(cluster, &problem, &mut ranking, news);
            }
            self.descend(cluster, &problem, &mut ranking, &mut found);
            ranking.is_shared = true;
            if self.ranked > RANKED_NODES {
                self.rankings.clear();
                self.ranked = 0;
            }
            self.rankings.insert(question, ranking);
        }
        found
    }

    fn glance(
        &mut self,
        cluster: &Cluster,
        problem: &Problem,
        ranking: &mut Ranking,
        nodes: Vec<NodeKey>,
    ) {
        ranking.nodes.extend(nodes.into_iter().filter_map(|node| {
            let unknown =
                RankedNode { cost: Cost::default(), joined: cluster.nodes[node].seq, node };
            self.bound(cluster, problem, unknown, Depth::Glance)
        }));
    }

    fn bound(
        &mut self,
        cluster: &Cluster,
        problem: &Problem,
        known: RankedNode,
        depth: Depth,
    ) -> Option<Reverse<(RankedNode, Estimate)>> {
        let edition = self.supply.edition(known.node);
        let offers = self.supply.appraiser.offers(cluster, known.node, depth);
        let cost = problem.bound(known.node, offers)?.max(known.cost);
        let estimate = match offers.unseen {
            0 => Estimate::Close { edition },
            _ => Estimate::Glance { edition },
        };
        Some(Reverse((RankedNode { cost, ..known }, estimate)))
    }

    /// Refines the least estimate, until none is left that could beat `found`.
    fn descend(
        &mut self,
        cluster: &Cluster,
        problem: &Problem,
        ranking: &mut Ranking,
        found: &mut Found,
    ) {
        let mut solved: HashMap<NodeKey, Option<RankedNode>> = HashMap::default();
        while let Some((candidate, estimate)) = self.least(cluster, problem, ranking, found) {
            let node = candidate.node;
            let closer = match estimate {
                _ if solved.contains_key(&node) => continue,
                // Whatever a renewed node offers now has come into the ranking separately.
                Estimate::Glance { edition } | Estimate::Close { edition }
                    if edition != self.supply.edition(node) =>
                {
                    continue;
                }
                Estimate::Rough { .. } => Some(Depth::Glance),
                Estimate::Glance { .. } => Some(Depth::All),
                Estimate::Close { .. } => None,
            };
            if let Some(depth) = closer {
                ranking.nodes.extend(self.bound(cluster, problem, candidate, depth));
                continue;
            }
            let limit =
                found.best.as_ref().map(|(best, _)| best.cost).filter(|_| !ranking.is_shared);
            let Solved { set, proven } = self.solve(cluster, problem, node, limit);
            if !proven {
                ranking.unproven = ranking.unproven.into_iter().chain([candidate.cost]).min();
            }
            let at = |cost| RankedNode { cost, ..candidate };
            let set = set.map(|(cost, victims)| (at(cost), victims));
            solved.insert(node, set.as_ref().map(|(exact, _)| *exact).or(limit.map(at)));
            if let Some(set) = set.filter(|(exact, _)| found.yields_to(exact)) {
                found.best = Some(set);
            }
        }
        // Candidates are totally ordered, so the order in which they go back cannot matter.
        let close =
            |exact: RankedNode| Estimate::Close { edition: self.supply.edition(exact.node) };
        let exact = solved.into_values().flatten().map(|exact| Reverse((exact, close(exact))));
        ranking.nodes.extend(exact);
        found.unproven = found.unproven.into_iter().chain(ranking.unproven).min();
    }

    /// Takes the least estimate, if that could beat `found`.
    fn least(
        &mut self,
        cluster: &Cluster,
        problem: &Problem,
        ranking: &mut Ranking,
        found: &Found,
    ) -> Option<(RankedNode, Estimate)> {
        if let Some(queue) = ranking.queue {
            let runs = self.supply.runs(cluster, queue);
            for run in std::mem::replace(&mut ranking.runs, runs)..runs {
                self.draw(problem, ranking, run, 0);
            }
        }
        let is_content = self.any_set_will_do() && found.best.is_some();
        ranking.nodes.peek().filter(|Reverse((least, _))| !is_content && found.yields_to(least))?;
        let Reverse(least) = ranking.nodes.pop()?;
        if let Estimate::Rough { run, position } = least.1 {
            self.draw(problem, ranking, run as usize, position as usize + 1);
        }
        Some(least)
    }

    fn draw(&mut self, problem: &Problem, ranking: &mut Ranking, run: usize, from: usize) {
        let next = |queue| {
            self.supply.next_listing(queue, run, from, |listing| problem.may_suffice(listing))
        };
        if let Some((position, candidate)) = ranking.queue.and_then(next) {
            let estimate = Estimate::Rough { run: run as u32, position: position as u32 };
            ranking.nodes.push(Reverse((candidate, estimate)));
            self.ranked += 1;
        }
    }

    /// What ignores protection is never carried out, and only shows that protection is in the way.
    fn any_set_will_do(&self) -> bool {
        self.supply.appraiser.protection == Protection::Ignored
    }

    fn solve(
        &mut self,
        cluster: &Cluster,
        problem: &Problem,
        node: NodeKey,
        limit: Option<Cost>,
    ) -> Solved {
        let aim = if self.any_set_will_do() {
            Aim::Any
        } else {
            limit.map_or(Aim::Cheapest, Aim::Within)
        };
        let budget = self.steps_left.clamp(STEPS_WHEN_SPENT, STEPS_PER_NODE);
        let (mut steps, mut binding) = (budget, Vec::new());
        let offers = self.supply.appraiser.current_offers(cluster, node);
        let solved = problem.solve(node, offers, aim, &mut steps, &mut binding);
        binding
            .into_iter()
            .for_each(|entity| self.supply.appraiser.shields.note_binding(cluster, entity));
        self.steps_left = self.steps_left.saturating_sub(budget - steps);
        solved
    }
}

//! The cheapest legal victims for a claim, over all nodes.
//!
//! Solving every node for every claim would take minutes on a large cluster. Instead, nodes are
//! ranked by a cheap lower bound on their cost, and solved in that order until no bound can beat
//! the best set found. A solved node goes back into the ranking at its true cost, and claims that
//! want the same thing share one ranking, so most claims solve a node or two.
//!
//! A cost in a ranking stays a lower bound as the cycle goes on, because taking victims only
//! tightens floors. Two things can lower it: a change on the node itself, and growth that lifts
//! an entity further above its share. [`Search::note_change`] ranks those nodes anew.

mod cover;
mod node;
mod supply;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use self::cover::Cost;
use self::node::{Problem, Solved};
use self::supply::Supply;
use super::cause::Forks;
use super::room::{Overflow, RANKED_NODES};
use crate::cluster::{
    Amounts, AppKey, Choice, Cluster, Container, Entity, Level, NodeKey, QueueKey, Request, Seq,
    Time,
};

/// The steps that the search may take on one node, and in one cycle. Once a cycle's steps are
/// spent, each node still gets enough for a greedy set.
const STEPS_PER_NODE: u64 = 50_000;
const STEPS_PER_CYCLE: u64 = 20_000_000;
const STEPS_WHEN_SPENT: u64 = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Protection {
    Honoured,
    Ignored,
}

/// One unit of a starved request.
pub struct Want<'a> {
    pub request: &'a Request,
    /// The forks against which it has a cause.
    pub causes: Forks,
    /// The forks below which it stays within its share, so that a `floor` of `none` gives way.
    pub within_share: Forks,
    /// What must also be freed inside its own queues.
    pub over_max: Vec<Overflow>,
}

pub struct Selection {
    pub node: NodeKey,
    /// Positions among the node's containers.
    victims: Vec<usize>,
    pub choice: Choice,
}

impl Selection {
    /// For room that containers already leaving will make.
    pub fn of_nobody(cluster: &Cluster, request: &Request, level: Level, node: NodeKey) -> Self {
        let best = Best { node, joined: 0, victims: Vec::new(), cost: Cost::default() };
        Self::new(cluster, request, level, best, true)
    }

    fn new(cluster: &Cluster, request: &Request, level: Level, best: Best, optimal: bool) -> Self {
        let nodes = cluster.nodes_within(&request.spec.locality, level);
        let choice = Choice {
            locality: level,
            optimal,
            victims: best.cost.victims,
            masters: best.cost.masters,
            lost_work: best.cost.work,
            nodes_considered: nodes.map_or(cluster.nodes.len(), |nodes| nodes.len()) as u32,
        };
        Self { node: best.node, victims: best.victims, choice }
    }

    pub fn victims<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> impl Iterator<Item = (AppKey, &'a Container)> {
        let containers = self.victims.iter().map(|&at| &cluster.nodes[self.node].containers[at]);
        containers.map(|victim| (victim.app().expect("a victim has an app"), victim))
    }
}

/// Equal costs go to the node that joined first.
type Entry = Reverse<(Cost, Seq, NodeKey)>;

#[derive(Default)]
struct Ranking {
    nodes: BinaryHeap<Entry>,
    /// How many of the changed nodes it has caught up with.
    seen: usize,
    /// The least bound of any node whose search ran out of steps.
    unproven: Option<Cost>,
}

/// All that a node's cost depends on, for victims that fork off at `queue` or above it.
#[derive(PartialEq, Eq, Hash)]
struct Question {
    ask: Amounts,
    queue: QueueKey,
    forks: Forks,
    within_share: Forks,
    over_max: Vec<Overflow>,
    /// The claimant's own side of `queue`, if others could take from it.
    own: Option<Entity>,
}

struct Best {
    cost: Cost,
    joined: Seq,
    node: NodeKey,
    victims: Vec<usize>,
}

/// The best set so far, and the least that a set missed for want of steps could cost.
#[derive(Default)]
struct Found {
    best: Option<Best>,
    unproven: Option<Cost>,
}

pub struct Search {
    supply: Supply,
    rankings: HashMap<Question, Ranking>,
    ranked: usize,
    changed: Vec<NodeKey>,
    steps_left: u64,
}

impl Search {
    pub fn new(protection: Protection, now: Time, last_before_cycle: Seq) -> Self {
        Self {
            supply: Supply::new(protection, now, last_before_cycle),
            rankings: HashMap::default(),
            ranked: 0,
            changed: Vec::new(),
            steps_left: STEPS_PER_CYCLE,
        }
    }

    pub fn note_change(
        &mut self,
        cluster: &Cluster,
        node: NodeKey,
        app: AppKey,
        before: &[Amounts],
    ) {
        let changed = self.supply.note_change(cluster, node, app, before);
        if changed.len() > 1 + cluster.nodes.len() / 2 {
            self.rankings.clear();
        } else if !self.rankings.is_empty() {
            self.changed.extend(changed);
        }
    }

    /// Widens the locality only for want of victims, or to kill fewer masters (YARN-7655).
    pub fn cheapest(&mut self, cluster: &Cluster, want: &Want) -> Option<Selection> {
        let forks = self.supply.fruitful(cluster, want);
        let mut selection: Option<Selection> = None;
        for &level in want.request.spec.locality.levels() {
            let masters = selection.as_ref().map_or(u32::MAX, |tighter| tighter.choice.masters);
            if masters == 0 || forks.is_empty() {
                break;
            }
            let found = match cluster.nodes_within(&want.request.spec.locality, level) {
                Some(nodes) => self.among(cluster, &Problem::new(cluster, want, forks), nodes),
                None => self.anywhere(cluster, want, forks),
            };
            if let Some(best) = found.best.filter(|best| best.cost.masters < masters) {
                let optimal = found.unproven.is_none_or(|bound| best.cost <= bound);
                selection = Some(Selection::new(cluster, want.request, level, best, optimal));
            }
        }
        selection
    }

    fn among(&mut self, cluster: &Cluster, problem: &Problem, nodes: Vec<NodeKey>) -> Found {
        let (mut ranking, mut found) = (Ranking::default(), Found::default());
        self.rank(cluster, problem, nodes, &mut ranking);
        self.descend(cluster, problem, &mut ranking, &mut found);
        found
    }

    /// Asks one question for each fork. The deeper the fork, the fewer claims share its ranking,
    /// but the fewer nodes it holds: only those with something to give below that queue.
    fn anywhere(&mut self, cluster: &Cluster, want: &Want, forks: Forks) -> Found {
        let app = want.request.app;
        let deepest_max = want.over_max.iter().map(|over| cluster.queues[over.queue].depth()).max();
        let mut found = Found::default();
        for fork in forks.iter().filter(|&fork| fork >= deepest_max.unwrap_or(0)) {
            let queue = cluster.leaf(app).path[fork];
            let problem = Problem::new(cluster, want, forks.down_to(fork));
            let question = Question {
                ask: want.request.ask.amounts,
                queue,
                forks: forks.down_to(fork),
                within_share: want.within_share.down_to(fork),
                over_max: want.over_max.clone(),
                own: cluster
                    .branch(app, fork)
                    .next()
                    .filter(|&own| supply::is_over_share(cluster, own)),
            };
            let (mut ranking, nodes) = match self.rankings.remove(&question) {
                Some(ranking) => {
                    let changed = self.changed[ranking.seen..].to_vec();
                    (ranking, changed)
                }
                None => (Ranking::default(), self.supply.nodes_below(cluster, queue)),
            };
            self.rank(cluster, &problem, nodes, &mut ranking);
            self.descend(cluster, &problem, &mut ranking, &mut found);
            if self.ranked > RANKED_NODES {
                self.rankings.clear();
                self.ranked = 0;
            }
            self.rankings.insert(question, ranking);
        }
        found
    }

    fn rank(
        &mut self,
        cluster: &Cluster,
        problem: &Problem,
        mut nodes: Vec<NodeKey>,
        ranking: &mut Ranking,
    ) {
        nodes.sort_unstable();
        nodes.dedup();
        self.ranked += nodes.len();
        ranking.seen = self.changed.len();
        ranking.nodes.extend(nodes.into_iter().filter_map(|node| {
            let bound = problem.bound(node, self.supply.offers(cluster, node))?;
            Some(Reverse((bound, cluster.nodes[node].seq, node)))
        }));
    }

    /// Solves nodes from the least bound up, until none is left that could beat `found`.
    fn descend(
        &mut self,
        cluster: &Cluster,
        problem: &Problem,
        ranking: &mut Ranking,
        found: &mut Found,
    ) {
        let mut solved: HashMap<NodeKey, Option<Entry>> = HashMap::default();
        while let Some(&Reverse((bound, joined, node))) = ranking.nodes.peek()
            && found.best.as_ref().is_none_or(|best| (bound, joined) < (best.cost, best.joined))
        {
            ranking.nodes.pop();
            if solved.contains_key(&node) {
                continue;
            }
            let Solved { set, proven } = self.solve(cluster, problem, node);
            if !proven {
                ranking.unproven = ranking.unproven.into_iter().chain([bound]).min();
            }
            solved.insert(node, set.as_ref().map(|(cost, _)| Reverse((*cost, joined, node))));
            if let Some((cost, victims)) = set
                && found.best.as_ref().is_none_or(|best| (cost, joined) < (best.cost, best.joined))
            {
                found.best = Some(Best { cost, joined, node, victims });
            }
        }
        // Entries are totally ordered, so the order in which they go back cannot matter.
        ranking.nodes.extend(solved.into_values().flatten());
        found.unproven = found.unproven.into_iter().chain(ranking.unproven).min();
    }

    fn solve(&mut self, cluster: &Cluster, problem: &Problem, node: NodeKey) -> Solved {
        let budget = self.steps_left.clamp(STEPS_WHEN_SPENT, STEPS_PER_NODE);
        let (mut steps, mut binding) = (budget, Vec::new());
        let offers = self.supply.current_offers(cluster, node);
        let solved = problem.solve(node, offers, &mut steps, &mut binding);
        self.supply.note_binding(binding);
        self.steps_left = self.steps_left.saturating_sub(budget - steps);
        solved
    }
}

//! The nodes and the victims that a gang has been given so far, in one domain.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use crate::cluster::{
    Amounts, AppKey, Cluster, Container, Hold, Holds, Level, NodeKey, Pass, Request, RequestKey,
    Size,
};
use crate::planner::policy::cost::Cost;
use crate::planner::policy::floors::Loss;
use crate::planner::policy::preemption::{PreemptionRequest, Selection, Spot, VictimSet};
use crate::planner::policy::reservation::yields;
use crate::planner::policy::room::{Overflow, UsageBasis};
use crate::planner::search::victims::earlier::Earlier;

/// One container, or one gang, that is taken or spared as a whole.
#[derive(Clone)]
struct Victim {
    app: AppKey,
    lca_depth: usize,
    parts: Vec<(Spot, Cost)>,
    is_gang: bool,
}

pub struct Trial<'a> {
    pub cluster: &'a Cluster,
    lead: &'a Request,
    pub holds: Holds,
    /// The widest level of locality of any member.
    pub level: Level,
    pub earlier: Earlier,
    victims: Vec<Victim>,
    /// The sum of the holds.
    held: Amounts,
    /// What the victims free under the claimant's queue at each depth.
    freed: Vec<Amounts>,
    /// Whether no other choice could have been cheaper, or have got further.
    pub is_proven: bool,
}

impl<'a> Trial<'a> {
    pub fn new(cluster: &'a Cluster, lead: &'a Request) -> Self {
        Self {
            cluster,
            lead,
            holds: Holds::new(),
            level: Level::Node,
            earlier: Earlier::default(),
            victims: Vec::new(),
            held: Amounts::default(),
            freed: vec![Amounts::default(); cluster.leaf(lead.app).path.len()],
            is_proven: true,
        }
    }

    /// A new trial that begins with those of this one's victim gangs which free a node that no member
    /// uses. The members that took victims before them may not need to then.
    pub fn again_from_roomy_gangs(&self) -> Option<Self> {
        let is_unused = |&((node, _), _): &(Spot, Cost)| self.earlier.nodes[&node].members == 0;
        let roomy = self.victims.iter().filter(|it| it.is_gang && it.parts.iter().any(is_unused));
        let apps: HashSet<_> = roomy.map(|gang| gang.app).collect();
        let mut again = Self::new(self.cluster, self.lead);
        let of_gangs =
            self.victims.iter().filter(|it| apps.contains(&it.app) && self.is_of_gang(it));
        of_gangs.for_each(|victim| again.add(victim.clone()));
        (1..self.victims.len()).contains(&again.victims.len()).then_some(again)
    }

    /// Whether a node is in the domain of the members so far.
    pub fn is_in_domain(&self, node: NodeKey) -> bool {
        let same = self.cluster.demand_of(self.lead).and_then(|demand| demand.shape.same.as_ref());
        let domain = |node: NodeKey| same.map(|same| self.cluster.nodes[node].domain(same));
        self.holds.first().is_some_and(|first| domain(first.node) == domain(node))
    }

    pub fn hold(&mut self, request: RequestKey, level: Level, node: NodeKey) {
        let ask = self.cluster.requests[request].ask.clone();
        let booking = self.earlier.nodes.entry(node).or_default();
        booking.held += &ask;
        booking.members += 1;
        self.held += &ask;
        self.level = self.level.max(level);
        self.holds.push(Hold { request, node, ask });
    }

    /// By how much one more member would pass each `max` that the whole gang passes.
    pub fn over_max(&self, whole: &PreemptionRequest, ask: &Size) -> Vec<Overflow> {
        let cluster = self.cluster;
        let with_ask = |over: &Overflow| {
            let (queue, kind) = (&cluster.queues[over.queue], over.kind);
            let taken =
                queue.load.settled[kind] + self.held[kind] - self.freed[queue.depth()][kind];
            let amount = cluster.shares()[over.queue].over_max(taken, ask, kind);
            (amount > 0 && ask[kind] > 0).then_some(Overflow { amount, ..*over })
        };
        whole.over_max.iter().filter_map(with_ask).collect()
    }

    /// Takes a set of victims, and returns their nodes.
    pub fn take(&mut self, set: &VictimSet) -> Vec<NodeKey> {
        let cluster = self.cluster;
        let app_of = |spot| self.container(spot).app().expect("a victim has an app");
        let members =
            set.victims.iter().filter(|&&(spot, _)| cluster.is_member(self.container(spot)));
        let mut gangs: HashMap<_, _> = members.map(|&(spot, _)| (app_of(spot), None)).collect();
        let mut taken = Vec::<Victim>::new();
        for &part @ (spot, _) in &set.victims {
            let app = app_of(spot);
            let gang =
                gangs.get_mut(&app).filter(|_| cluster.gang_of(self.container(spot)).is_some());
            let is_gang = gang.is_some();
            let index = gang.map_or(taken.len(), |index| *index.get_or_insert(taken.len()));
            if index == taken.len() {
                let lca_depth = cluster.lca_depth(self.lead.app, app);
                taken.push(Victim { app, lca_depth, parts: Vec::new(), is_gang });
            }
            taken[index].parts.push(part);
        }
        taken.into_iter().for_each(|victim| self.add(victim));
        set.victims.iter().map(|&((node, _), _)| node).collect()
    }

    fn add(&mut self, victim: Victim) {
        self.count(&victim, true);
        let (cluster, &Victim { app, lca_depth, .. }) = (self.cluster, &victim);
        let first = self.container(victim.parts[0].0);
        if victim.is_gang {
            let sizes = victim.parts.iter().map(|&(spot, _)| &self.container(spot).size);
            let size =
                &cluster.dimensions.size_of(&sizes.fold(Amounts::default(), |sum, it| sum + it));
            self.earlier.ledger.add(cluster, &Loss { app, lca_depth, size });
        } else {
            self.earlier.ledger.add(cluster, &Loss { app, lca_depth, size: &first.size });
            self.earlier.shrunk.extend(cluster.gang_of(first).and(Some(app)));
        }
        self.victims.push(victim);
    }

    /// Whether a victim is a gang, or an elastic unit of one.
    fn is_of_gang(&self, victim: &Victim) -> bool {
        self.cluster.gang_of(self.container(victim.parts[0].0)).is_some()
    }

    /// Counts the room of a victim as freed, or no longer.
    fn count(&mut self, victim: &Victim, is_taken: bool) {
        for &(spot, _) in &victim.parts {
            let size = &self.container(spot).size;
            let booking = self.earlier.nodes.entry(spot.0).or_default();
            booking.freed.shift(size, is_taken);
            self.freed[..=victim.lca_depth].iter_mut().for_each(|it| it.shift(size, is_taken));
            if is_taken {
                booking.victims += 1;
                self.earlier.victims.insert(spot);
            } else {
                booking.victims -= 1;
            }
        }
    }

    /// Spares each victim that no member needs, from the costliest down. Gangs go first, since an
    /// elastic unit cannot stay while its gang is taken.
    pub fn spare_needless(&mut self, whole: &PreemptionRequest) {
        let mut victims = std::mem::take(&mut self.victims);
        victims.sort_by_cached_key(|it| (!it.is_gang, Reverse(it.cost())));
        let mut gangs = HashSet::default();
        for victim in victims {
            let goes_with_gang = self.is_of_gang(&victim) && gangs.contains(&victim.app);
            self.count(&victim, false);
            if goes_with_gang || !self.is_enough(whole, &victim) {
                self.count(&victim, true);
                gangs.extend(victim.is_gang.then_some(victim.app));
                self.victims.push(victim);
            }
        }
    }

    /// Whether every `max`, and the nodes of a victim that was just spared, still have the room.
    fn is_enough(&self, whole: &PreemptionRequest, spared: &Victim) -> bool {
        let cluster = self.cluster;
        let has_room = |key: NodeKey| {
            let (node, booking) = (&cluster.nodes[key], &self.earlier.nodes[&key]);
            let fits = |kind| {
                self.earlier.taken(cluster, key, UsageBasis::Settled, kind) <= node.capacity[kind]
            };
            let is_open = |holder: RequestKey| {
                booking.victims > 0
                    || cluster.requests[holder].app == self.lead.app
                    || yields(cluster, holder, whole)
            };
            booking.members == 0
                || (booking.held.positive().all(fits) && node.reserved_for.is_none_or(is_open))
        };
        let is_met =
            |it: &Overflow| self.freed[cluster.queues[it.queue].depth()][it.kind] >= it.amount;
        spared.parts.iter().all(|&((node, _), _)| has_room(node))
            && whole.over_max.iter().all(is_met)
    }

    pub fn cost(&self) -> Cost {
        self.victims.iter().map(Victim::cost).sum()
    }

    pub fn into_selection(self, pass: Pass, is_proven: bool) -> Selection {
        let cluster = self.cluster;
        let mut victims: Vec<_> =
            self.victims.iter().flat_map(|it| it.parts.iter().copied()).collect();
        victims.sort_by_cached_key(|&((node, position), _)| (cluster.nodes[node].seq, position));
        let pass = Some(pass).filter(|_| !victims.is_empty());
        let set = VictimSet { node: self.holds[0].node, victims, cost: self.cost() };
        let selection =
            Selection::new(cluster, self.lead, self.level, set, pass, is_proven || pass.is_none());
        selection.for_members(self.holds)
    }

    fn container(&self, (node, position): Spot) -> &'a Container {
        &self.cluster.nodes[node].containers[position]
    }
}

impl Victim {
    fn cost(&self) -> Cost {
        self.parts.iter().map(|&(_, cost)| cost).sum()
    }
}

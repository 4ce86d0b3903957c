//! A container that might be taken, with what the solver needs to know about it.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use crate::cluster::{Amounts, AppKey, Cluster, Container, NodeKey, QueueKey, Size};
use crate::planner::policy::cost::Cost;
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::policy::preemption::Spot;

/// Where an app is in the queue tree.
#[derive(Clone, Copy)]
pub struct Ancestry {
    pub leaf: QueueKey,
    /// The child of `root` on the app's path. Two apps that differ here have `root` as their LCA.
    pub top: QueueKey,
}

impl Ancestry {
    pub fn of(cluster: &Cluster, app: AppKey) -> Self {
        Self { leaf: cluster.apps[app].queue, top: cluster.leaf(app).path[1] }
    }
}

pub struct Candidate {
    pub spot: Spot,
    pub app: AppKey,
    pub ancestry: Ancestry,
    pub size: Arc<Size>,
    pub seconds_at_stake: f64,
    /// The cost of this container alone. That of a member only bounds what taking it costs.
    pub cost: Cost,
    /// What must be taken with it, if it is a member of a gang.
    pub gang: Option<Rc<WholeGang>>,
    pub is_elastic: bool,
    /// A queue's floor is known to refuse the container to any claimant at a lesser LCA depth.
    pub min_lca_depth: usize,
}

impl Candidate {
    /// What its app loses if it is taken.
    pub fn lost_size(&self) -> &Size {
        self.gang.as_ref().map_or(&self.size, |gang| &gang.size)
    }
}

/// The containers of a gang that are not leaving, which go together.
pub struct WholeGang {
    pub parts: Vec<(Spot, Arc<Size>, Cost)>,
    pub size: Size,
    pub cost: Cost,
    by_node: HashMap<NodeKey, Amounts>,
}

impl WholeGang {
    pub fn new(cluster: &Cluster, parts: Vec<(Spot, Arc<Size>, Cost)>) -> Self {
        let (mut total, mut by_node) = (Amounts::default(), HashMap::<_, Amounts>::default());
        for ((node, _), size, _) in &parts {
            total += size;
            *by_node.entry(*node).or_default() += size;
        }
        let cost = parts.iter().map(|&(.., cost)| cost).sum();
        Self { parts, size: cluster.dimensions.size_of(&total), cost, by_node }
    }

    pub fn on_node(&self, node: NodeKey) -> &Amounts {
        &self.by_node[&node]
    }

    pub fn spots(&self) -> impl Iterator<Item = Spot> {
        self.parts.iter().map(|&(spot, ..)| spot)
    }
}

/// Makes the candidates of one search, and looks at each gang and each leaf only once for that.
pub struct Appraiser {
    pub eligibility: Eligibility,
    /// A gang that may not be taken is here as `None`.
    gangs: HashMap<AppKey, Option<Rc<WholeGang>>>,
    held_priorities: HashMap<QueueKey, Vec<i32>>,
}

impl Appraiser {
    pub fn new(eligibility: Eligibility) -> Self {
        Self { eligibility, gangs: HashMap::default(), held_priorities: HashMap::default() }
    }

    /// The container must be available and unprotected. There is no candidate if it is a member of
    /// a gang in which another is not.
    pub fn candidate(
        &mut self,
        cluster: &Cluster,
        spot @ (node, position): Spot,
        app: AppKey,
        ancestry: Ancestry,
    ) -> Option<Candidate> {
        let container = &cluster.nodes[node].containers[position];
        let is_of_gang = cluster.index.gang_members > 0 && cluster.gang_of(container).is_some();
        let is_member = is_of_gang && cluster.is_member(container);
        Some(Candidate {
            spot,
            app,
            ancestry,
            size: container.size.clone(),
            seconds_at_stake: container.time_at_stake(self.eligibility.now).as_seconds(),
            cost: self.cost(cluster, app, ancestry.leaf, container),
            gang: if is_member { Some(self.gang(cluster, app)?) } else { None },
            is_elastic: is_of_gang && !is_member,
            min_lca_depth: 0,
        })
    }

    /// Drops what is known of a gang that has gained or lost a container, and returns that.
    pub fn forget_gang(&mut self, app: AppKey) -> Option<Rc<WholeGang>> {
        self.gangs.remove(&app).flatten()
    }

    fn cost(&mut self, cluster: &Cluster, app: AppKey, leaf: QueueKey, victim: &Container) -> Cost {
        let queue = &cluster.queues[leaf];
        let outranking = if queue.active_weights.len() > 1 {
            let held = self
                .held_priorities
                .entry(leaf)
                .or_insert_with(|| queue.held_priorities().collect());
            held.partition_point(|&other| other < cluster.apps[app].spec.priority) as u32
        } else {
            0
        };
        let work = victim.work_at_stake(self.eligibility.now, &cluster.capacity);
        Cost { masters: victim.master.into(), outranking, work, victims: 1 }
    }

    fn gang(&mut self, cluster: &Cluster, app: AppKey) -> Option<Rc<WholeGang>> {
        if let Some(known) = self.gangs.get(&app) {
            return known.clone();
        }
        let (eligibility, leaf) = (self.eligibility, cluster.apps[app].queue);
        let part = |(node, container): (NodeKey, &Container)| {
            eligibility.app_if_available(container)?;
            let is_exposed = !eligibility.protects(cluster, &cluster.queues[leaf], container);
            let position =
                cluster.nodes[node].containers.iter().rposition(|it| it.seq == container.seq)?;
            let cost = self.cost(cluster, app, leaf, container);
            is_exposed.then(|| ((node, position), container.size.clone(), cost))
        };
        let staying = cluster.gang_containers(app).filter(|(_, it)| !it.is_leaving());
        let parts: Option<Vec<_>> = staying.map(part).collect();
        let gang = parts.map(|parts| Rc::new(WholeGang::new(cluster, parts)));
        self.gangs.entry(app).or_insert(gang).clone()
    }
}

//! Which children of each queue have anything to give, so that a claim with no hope of victims is
//! turned away before any node is looked at.

use foldhash::HashMap;

use crate::cluster::{Amounts, AppKey, Cluster, Entity, Floor, Queue, QueueKey};
use crate::planner::policy::cause::Depths;
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::policy::floors::{is_over_share, is_waived};
use crate::planner::policy::preemption::PreemptionRequest;
use crate::planner::policy::priority::is_outranked;

pub struct OverShareIndex {
    eligibility: Eligibility,
    /// The children of a queue that are over their share all the way down to an app.
    children: HashMap<QueueKey, Vec<Entity>>,
    pub steps: u64,
}

impl OverShareIndex {
    pub fn new(eligibility: Eligibility) -> Self {
        Self { eligibility, children: HashMap::default(), steps: 0 }
    }

    /// The depths at which a claimant has both a cause and a sibling branch with something to give.
    pub fn depths_with_candidates(
        &mut self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
    ) -> Depths {
        self.steps += 4;
        let app = preemption.request.app;
        let has_candidates = |&lca_depth: &usize| {
            let own = cluster.branch(app, lca_depth).next();
            let children = self.children(cluster, cluster.leaf(app).path[lca_depth]);
            children.iter().any(|&child| {
                Some(child) != own
                    && (is_over_share(cluster, child) || is_outranked(cluster, child))
            })
        };
        preemption.causes.iter().filter(has_candidates).collect()
    }

    /// Notes that an entity on the app's path has grown, and is now over its share. That adds to
    /// the index only if it was not over before, or if the app has just got its second container.
    pub fn note_growth(&mut self, cluster: &Cluster, app: AppKey, was_over_share: bool) {
        if !was_over_share || holdings(cluster, app) == 2 {
            for queue in cluster.leaf(app).path.iter() {
                self.children.remove(queue);
            }
        }
    }

    fn children(&mut self, cluster: &Cluster, key: QueueKey) -> &[Entity] {
        if !self.children.contains_key(&key) {
            let queue = &cluster.queues[key];
            self.steps += (queue.children.len() + queue.holders.len()) as u64;
            let queues = queue.children.iter().copied();
            let queues = queues.filter(|&child| self.gives_to_outsiders(cluster, child));
            let mut children: Vec<_> = queues.map(Entity::Queue).collect();
            let apps = self.preemptable_apps(queue).filter(|&app| gives_to_siblings(cluster, app));
            children.extend(apps.map(Entity::App));
            self.children.insert(key, children);
        }
        &self.children[&key]
    }

    fn gives_to_outsiders(&mut self, cluster: &Cluster, key: QueueKey) -> bool {
        let pass = self.eligibility.pass;
        let gives = |app| {
            is_waived(cluster, Entity::App(app), pass) || is_over_share(cluster, Entity::App(app))
        };
        is_over_share(cluster, Entity::Queue(key))
            && match &cluster.queues[key] {
                leaf if leaf.is_leaf() => self.preemptable_apps(leaf).any(gives),
                _ => !self.children(cluster, key).is_empty(),
            }
    }

    fn preemptable_apps<'a>(&self, leaf: &'a Queue) -> impl Iterator<Item = AppKey> + use<'a> {
        let is_preemptable = leaf.settings.preemptable || self.eligibility.ignores_protection;
        leaf.holders.values().copied().take_while(move |_| is_preemptable)
    }
}

fn holdings(cluster: &Cluster, app: AppKey) -> usize {
    cluster.apps[app].containers.len() + cluster.apps[app].claims as usize
}

/// An app gives its only container to a sibling only if it has no floor, or no share of that size.
fn gives_to_siblings(cluster: &Cluster, app: AppKey) -> bool {
    let entity = Entity::App(app);
    match holdings(cluster, app) {
        0 => false,
        _ if is_outranked(cluster, entity) => true,
        1 if cluster.leaf(app).settings.floor != Floor::None => {
            let held = cluster.load(entity).settled.positive();
            cluster.fair_share(entity).is_reached_in(&Amounts::default(), held)
        }
        _ => is_over_share(cluster, entity),
    }
}

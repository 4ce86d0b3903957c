//! Finds nodes, queues, apps, containers and claims, and follows the keys between them.

use std::sync::Arc;

use uuid::Uuid;

use crate::cluster::config::ROOT;
use crate::cluster::log::{Victim, WaitReason};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{
    App, AppKey, Claim, Clocks, Container, Entity, Footprint, History, Load, NodeKey, Owner, Queue,
    QueueKey, Request, RequestKey, Reservation,
};
use crate::cluster::types::{Name, Seq, Time};

impl Cluster {
    pub fn root(&self) -> QueueKey {
        self.index.queues[ROOT]
    }

    pub fn queue_key(&self, name: &str) -> Option<QueueKey> {
        self.index.queues.get(name).copied()
    }

    pub fn leaf_key(&self, name: &str) -> Option<QueueKey> {
        self.queue_key(name).filter(|&key| self.queues[key].is_leaf())
    }

    pub fn node_key(&self, id: &str) -> Option<NodeKey> {
        self.index.node_ids.get(id).copied()
    }

    /// The rack of a node that has left.
    pub fn departed_rack(&self, node: &str) -> Option<&Name> {
        self.departed_racks.by_name.get(node).map(|(_, rack)| rack)
    }

    pub fn app_key(&self, id: &str) -> Option<AppKey> {
        self.index.app_ids.get(id).copied()
    }

    pub fn request_key(&self, app: &str, request: &str) -> Option<RequestKey> {
        self.apps[self.app_key(app)?].requests.get(request).copied()
    }

    pub fn claim(&self, id: Uuid) -> Option<&Arc<Claim>> {
        self.claims.get(self.index.claim_ids.get(&id)?)
    }

    /// The live container of that id, unless it was rejected.
    pub fn container(&self, id: &str) -> Option<(NodeKey, &Container)> {
        let &(node, seq) = self.index.container_ids.get(id)?;
        Some((node, self.container_at(node, seq)))
    }

    /// The container that an index points to.
    pub fn container_at(&self, node: NodeKey, seq: Seq) -> &Container {
        let found = self.nodes[node].containers.iter().rfind(|container| container.seq == seq);
        found.expect("an index outlived its container")
    }

    pub fn containers_of(&self, app: AppKey) -> impl Iterator<Item = (NodeKey, &Container)> {
        self.apps[app].containers.iter().map(|(&seq, &node)| (node, self.container_at(node, seq)))
    }

    /// The containers that were adopted for an app that is not registered.
    pub fn adopted_for(&self, app: &Name) -> impl Iterator<Item = (Seq, NodeKey)> {
        let adopted = self.index.unregistered.range((app.clone(), 0)..=(app.clone(), Seq::MAX));
        adopted.map(|((_, seq), node)| (*seq, *node))
    }

    /// The apps that await this one, oldest first.
    pub(in crate::cluster) fn dependents(&self, app: &Name) -> Vec<AppKey> {
        let awaiting = self.index.dependents.range((app.clone(), 0)..=(app.clone(), Seq::MAX));
        awaiting.map(|(_, dependent)| *dependent).collect()
    }

    /// What an app takes up in memory, with its requests.
    pub(in crate::cluster) fn footprint_of(&self, app: &App) -> Footprint {
        let specs = app.requests.values().map(|&request| &*self.requests[request].sent);
        let mut footprint = Footprint::of_requests(specs);
        footprint += Footprint::of_app(&app.spec);
        footprint
    }

    /// The app that a container belongs to, or that its node named.
    pub fn app_id<'a>(&'a self, container: &'a Container) -> Option<&'a Name> {
        match &container.owner {
            Owner::App { app, .. } => Some(&self.apps[*app].id),
            Owner::Unregistered(app) | Owner::Rejected(app) => app.as_ref(),
        }
    }

    /// A claim's victims that are still there, with their nodes.
    pub fn victims<'a>(
        &'a self,
        claim: &'a Claim,
    ) -> impl Iterator<Item = (NodeKey, &'a Container)> {
        let records = claim.preemptions.iter().map(|id| &self.preemptions[id]);
        let open = records.filter(|record| record.outcome.is_open());
        open.filter_map(|record| self.container(&record.victim.container))
    }

    /// The app's reservation, if it is for this request.
    pub fn reservation(&self, request: &Request) -> Option<&Reservation> {
        let of_app = self.reservations.get(&self.apps[request.app].seq);
        of_app.filter(|it| self.requests[it.request].seq == request.seq)
    }

    /// The reason for which the log has the request as blocked, if it does.
    pub fn blocked_as(&self, request: &Request) -> Option<WaitReason> {
        let id = (self.apps[request.app].id.clone(), request.id.clone());
        self.blocked.get(&id).map(|&(_, reason)| reason)
    }

    /// When a container reaches its time limit, if it has one.
    pub fn limit_of(&self, container: &Container) -> Option<Time> {
        Some(container.started_at + self.requests[container.unit()?.request].time_limit?)
    }

    pub fn leaf(&self, app: AppKey) -> &Queue {
        &self.queues[self.apps[app].queue]
    }

    /// The queue itself, or an app's leaf.
    pub fn queue_of(&self, entity: Entity) -> &Queue {
        match entity {
            Entity::Queue(queue) => &self.queues[queue],
            Entity::App(app) => self.leaf(app),
        }
    }

    /// The names by which records and events refer to an entity: its queue, and its id if an app.
    pub fn names(&self, entity: Entity) -> (Name, Option<Name>) {
        let app = match entity {
            Entity::Queue(_) => None,
            Entity::App(app) => Some(self.apps[app].id.clone()),
        };
        (self.queue_of(entity).name.clone(), app)
    }

    pub fn load(&self, entity: Entity) -> &Load {
        match entity {
            Entity::Queue(queue) => &self.queues[queue].load,
            Entity::App(app) => &self.apps[app].load,
        }
    }

    pub fn clocks(&self, entity: Entity) -> Clocks {
        match entity {
            Entity::Queue(queue) => self.queues[queue].clocks,
            Entity::App(app) => self.apps[app].clocks,
        }
    }

    /// The entities on an app's path below the queue at `depth`, from the top down to the app.
    pub fn branch(&self, app: AppKey, depth: usize) -> impl DoubleEndedIterator<Item = Entity> {
        let queues = self.leaf(app).path[depth + 1..].iter().copied().map(Entity::Queue);
        queues.chain([Entity::App(app)])
    }

    /// The depth of the lowest common ancestor of the two apps' leaves.
    pub fn lca_depth(&self, one: AppKey, other: AppKey) -> usize {
        self.leaf(one).lca_depth(self.leaf(other))
    }

    pub fn history(&self, queue: QueueKey, now: Time) -> History {
        let queue = &self.queues[queue];
        queue.history.at(now, &queue.load.usage, self.config.usage_half_life)
    }
}

impl Victim {
    pub fn new(cluster: &Cluster, app: AppKey, container: &Container) -> Self {
        let app = &cluster.apps[app];
        Self {
            container: container.id.clone(),
            app: app.id.clone(),
            queue: app.spec.queue.clone(),
            user: app.spec.user.clone(),
            resources: container.size.named.clone(),
            master: container.master,
            started_at: container.started_at,
            checkpointed_at: container.checkpointed_at(),
            lost_before: container.lost_before(),
            priority: app.spec.priority,
            gang: cluster.is_member(container),
        }
    }
}

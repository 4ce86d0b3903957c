//! The state of a cluster, the events that change it and the commands that yield them.
//!
//! Everything here is pure: time and ids come in as values. A [`Cluster`] is built of
//! structures that share what they have in common, so a clone costs a few reference counts.
//! That one property gives dry runs, readers that never wait for the writer, and a state to
//! fall back on when a commit fails.

pub mod command;
pub mod config;
mod log;
mod plan;
mod state;
mod types;

use std::sync::{Arc, OnceLock};

use imbl::{OrdMap, OrdSet};
use uuid::Uuid;

pub use self::command::cordon::{Cordon, Cordoned};
pub use self::command::transaction::{Ids, Position, Transaction};
pub use self::config::{Config, Defaults, Floor, Policy, RankBy, Settings};
pub use self::log::cycle::expiry_len;
pub use self::log::event::{self, Event, Rules};
pub use self::log::record::*;
pub use self::log::spec::{
    AppForm, AppSpec, Demands, Labels, Level, Locality, Payload, RequestSpec,
};
pub use self::plan::Plan;
pub use self::state::admission::{AppLimitReached, Limited};
pub use self::state::history::History;
pub use self::state::model::*;
pub use self::state::shares::{ShareThreshold, Shares};
use self::state::slab::Slab;
pub use self::state::snapshot;
pub use self::types::limits;
pub use self::types::name::{Name, each_once, excerpt};
pub use self::types::refusal::Refusal;
pub use self::types::resources::{
    Bound, Bounds, MEMORY, Portion, Resources, Totals, VCORES, check_resource_name,
};
pub use self::types::time::{Span, Time, Timeout};
pub use self::types::vector::{Amounts, Dimensions, ResourceMask, Share, Size};

/// The position of an event in the log, from 1. It also orders the things that events create.
pub type Seq = u64;

/// For looking things up only. Nothing iterates over one, so its order cannot reach a decision.
type Lookup<K, V> =
    imbl::GenericHashMap<K, V, foldhash::fast::RandomState, imbl::shared_ptr::DefaultSharedPtr>;

/// Read the fields freely. Only [`Cluster::apply`] writes them.
#[derive(Clone, Default)]
pub struct Cluster {
    /// The last event applied, and its time.
    pub seq: Seq,
    pub now: Time,

    pub config: Arc<Config>,
    pub config_version: Seq,
    /// What the last `configured` event recorded, which may be an earlier release's.
    pub defaults: Arc<Defaults>,
    pub rules: Rules,
    /// The configuration last applied from `--config`.
    pub config_file: Option<Arc<Config>>,
    /// The queues that were made on demand, and whether each is a parent.
    pub on_demand: OrdMap<Name, bool>,

    pub dimensions: Arc<Dimensions>,
    /// The sums over all live nodes.
    pub capacity: Amounts,
    pub usage: Amounts,

    pub nodes: Slab<Node>,
    pub queues: Slab<Queue>,
    pub apps: Slab<App>,
    pub requests: Slab<Request>,
    /// Oldest first.
    pub claims: OrdMap<Seq, Arc<Claim>>,
    /// The preemptions whose victim or claim is still there.
    pub preemptions: OrdMap<Uuid, Arc<Preemption>>,
    /// By app and request, with the event that blocked each.
    pub blocked: OrdMap<(Name, Name), (Seq, WaitReason)>,
    pub protected: Arc<[ProtectedQueue]>,
    /// By the `seq` of the app.
    pub reservations: OrdMap<Seq, Reservation>,
    /// By node, live or not.
    pub cordons: OrdMap<Name, Cordoned>,
    /// How many victims were warned at each moment of the last minute, while there was a limit.
    pub recent_victims: OrdMap<Time, u32>,

    /// Containers given up in the last day, which a returning node must kill.
    given_up: Recent<Resources>,
    /// The racks of nodes that have left, which requests that name them still imply.
    departed: Recent<Name>,
    /// The histories of removed queues, which they get back if they return.
    retired: Recent<History>,

    pub index: Indexes,
    shares: Arc<OnceLock<Shares>>,
}

/// What follows from the rest of the state, kept up to date so that nothing needs a scan.
#[derive(Clone, Default)]
pub struct Indexes {
    /// Parents before children.
    pub queues: OrdMap<Name, QueueKey>,
    /// Oldest first.
    pub nodes: OrdMap<Seq, NodeKey>,
    pub apps: OrdMap<Seq, AppKey>,
    /// Apps with a waiting unit, in the order of their ids.
    pub waiting_apps: OrdMap<Name, AppKey>,
    /// Unfinished apps that a `max_running_apps` holds back.
    pub held_apps: OrdMap<Seq, AppKey>,
    /// Apps whose clock runs.
    pub clocked_apps: OrdMap<Seq, AppKey>,
    /// Containers that no heartbeat has listed, by when they were placed.
    pub unreported: OrdMap<(Time, Seq), NodeKey>,
    /// Containers ordered killed and not stuck, by when that was decided.
    pub dying: OrdMap<(Time, Seq), NodeKey>,
    /// How many containers there are on all nodes.
    pub containers: usize,

    node_ids: Lookup<Name, NodeKey>,
    app_ids: Lookup<Name, AppKey>,
    claim_ids: Lookup<Uuid, Seq>,
    /// Rejected containers are left out, since their ids are not unique.
    container_ids: Lookup<Name, (NodeKey, Seq)>,
    /// Containers adopted for apps that are not registered, by app and `seq`.
    unregistered: OrdMap<(Name, Seq), NodeKey>,
    running_by_user: OrdMap<Name, u32>,
    /// Queues made on demand that have no app and no child.
    vacant_queues: OrdSet<Name>,
    racks: OrdMap<Name, OrdMap<Seq, NodeKey>>,
    /// The nodes that are cordoned or unresponsive.
    pub unschedulable: OrdMap<Seq, NodeKey>,
    /// How many schedulable nodes there are of each capacity.
    shapes: OrdMap<Arc<Size>, u32>,
    /// The pending requests that any one node can turn from waiting to not, or back.
    node_sensitive: OrdSet<RequestKey>,
    /// One copy of each recent size, for containers to share.
    sizes: Lookup<Resources, Arc<Size>>,
}

/// Values by name that can be forgotten oldest first.
#[derive(Clone)]
struct Recent<T> {
    by_name: OrdMap<Name, (Time, T)>,
    by_age: OrdSet<(Time, Name)>,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { by_name: OrdMap::new(), by_age: OrdSet::new() }
    }
}

impl<T: Clone> Recent<T> {
    fn insert(&mut self, name: &Name, at: Time, value: T) {
        self.remove(name);
        self.by_name.insert(name.clone(), (at, value));
        self.by_age.insert((at, name.clone()));
    }

    fn remove(&mut self, name: &Name) {
        if let Some((at, _)) = self.by_name.remove(name) {
            self.by_age.remove(&(at, name.clone()));
        }
    }

    /// Forgets the oldest entry for as long as `stale` holds of its time and of how many are left.
    fn forget_while(&mut self, stale: impl Fn(Time, usize) -> bool) {
        while let Some((at, name)) = self.by_age.get_min().cloned()
            && stale(at, self.by_age.len())
        {
            self.remove(&name);
        }
    }
}

impl Cluster {
    /// The state before the first event: no nodes, and the one leaf `root.default`.
    pub fn new() -> Self {
        let mut cluster = Self::default();
        let tree = cluster.config.tree_under(&cluster.defaults);
        cluster.set_tree(tree.expect("the default configuration is valid"));
        cluster
    }

    /// Whether the log is empty, or was last configured under other defaults or rules than ours.
    pub fn has_outdated_defaults(&self) -> bool {
        *self.defaults != Defaults::CURRENT || self.rules != Rules::CURRENT
    }

    pub fn root(&self) -> QueueKey {
        self.index.queues[config::ROOT]
    }

    pub fn queue_key(&self, name: &str) -> Option<QueueKey> {
        self.index.queues.get(name).copied()
    }

    pub fn node_key(&self, id: &str) -> Option<NodeKey> {
        self.index.node_ids.get(id).copied()
    }

    /// The rack of a node that has left.
    pub fn departed_rack(&self, node: &str) -> Option<&Name> {
        self.departed.by_name.get(node).map(|(_, rack)| rack)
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
    fn adopted_for(&self, app: &Name) -> impl Iterator<Item = (Seq, NodeKey)> {
        let adopted = self.index.unregistered.range((app.clone(), 0)..=(app.clone(), Seq::MAX));
        adopted.map(|((_, seq), node)| (*seq, *node))
    }

    /// The app that a container belongs to, or that its node named.
    pub fn app_id<'a>(&'a self, container: &'a Container) -> Option<&'a Name> {
        match &container.owner {
            Owner::App { app, .. } => Some(&self.apps[*app].id),
            Owner::Unregistered(app) | Owner::Rejected(app) => app.as_ref(),
        }
    }

    /// A claim's victims that are still there.
    pub fn victims<'a>(&'a self, claim: &'a Claim) -> impl Iterator<Item = &'a Container> {
        let records = claim.preemptions.iter().map(|id| &self.preemptions[id]);
        let open = records.filter(|record| record.outcome.is_open());
        open.filter_map(|record| Some(self.container(&record.victim.container)?.1))
    }

    /// The reservation of this request, not of another of its app.
    pub fn reservation(&self, request: &Request) -> Option<&Reservation> {
        let of_app = self.reservations.get(&self.apps[request.app].seq);
        of_app.filter(|it| self.requests[it.request].seq == request.seq)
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

    /// The depth of the lowest queue above both apps.
    pub fn lca_depth(&self, one: AppKey, other: AppKey) -> usize {
        self.leaf(one).lca_depth(self.leaf(other))
    }

    /// Computed on first use after a change in nodes, configuration or which queues are active.
    pub fn shares(&self) -> &Shares {
        self.shares.get_or_init(|| Shares::divide(self))
    }
}

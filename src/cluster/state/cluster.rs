//! The whole state of a cluster.

use std::sync::{Arc, OnceLock};

use imbl::OrdMap;
use uuid::Uuid;

use super::collections::{ExpiringMap, Slab};
use super::indexes::Indexes;
use super::model::{
    App, AppKey, Blocking, Claim, Cordoned, History, Node, NodeKey, Queue, QueueKey, Request,
    RequestKey, Reservation, Shares,
};
use crate::cluster::config::{Config, Defaults};
use crate::cluster::log::event::Rules;
use crate::cluster::log::{Account, Meter, Preemption, ProtectedQueue, WaitReason};
use crate::cluster::types::{Amounts, Dimensions, Name, Resources, Seq, Time};

/// Anything may read the fields, but only [`Cluster::apply`] writes them.
#[derive(Clone, Default)]
pub struct Cluster {
    /// The last event applied, and its time.
    pub seq: Seq,
    pub now: Time,

    pub config: Arc<Config>,
    /// The event that set the configuration.
    pub config_version: Seq,
    /// The defaults in the last `configured` event, which may be those of an earlier release.
    pub defaults: Arc<Defaults>,
    pub rules: Rules,
    /// The configuration last applied from `--config`.
    pub config_file: Option<Arc<Config>>,
    /// The queues that were made on demand, and whether each is a parent.
    pub on_demand: OrdMap<Name, bool>,

    pub dimensions: Arc<Dimensions>,
    /// `capacity` and `usage` are sums over all live nodes.
    pub capacity: Amounts,
    pub usage: Amounts,

    pub nodes: Slab<NodeKey, Node>,
    pub queues: Slab<QueueKey, Queue>,
    pub apps: Slab<AppKey, App>,
    pub requests: Slab<RequestKey, Request>,
    /// The key is the `seq` of the creating event, so the oldest comes first.
    pub claims: OrdMap<Seq, Arc<Claim>>,
    /// The preemptions whose victim or claim is still there.
    pub preemptions: OrdMap<Uuid, Arc<Preemption>>,
    /// The blocked requests by app and request id, each with the event that blocked it.
    pub blocked: OrdMap<(Name, Name), (Seq, WaitReason)>,
    /// The events that `blocked` names, so the oldest comes first.
    pub(in crate::cluster) blockings: OrdMap<Seq, Blocking>,
    pub protected: Arc<[ProtectedQueue]>,
    /// The key is the app's `seq`, since an app has at most one reservation.
    pub reservations: OrdMap<Seq, Reservation>,
    /// The key is the node's id. A cordon stays when its node leaves.
    pub cordons: OrdMap<Name, Cordoned>,
    /// How many victims were warned at each moment of the last minute, while there was a limit.
    pub recent_victims: OrdMap<Time, u32>,

    /// The meters of the day of the last event.
    pub(in crate::cluster) meters: OrdMap<Account, Arc<Meter>>,
    /// Containers given up in the last day, which a returning node must kill.
    pub(in crate::cluster) given_up: ExpiringMap<Resources>,
    /// The racks of nodes that have left, which requests that name them still imply.
    pub(in crate::cluster) departed_racks: ExpiringMap<Name>,
    /// The histories of removed queues, which they get back if they return.
    pub(in crate::cluster) retired_histories: ExpiringMap<History>,

    pub index: Indexes,
    pub(in crate::cluster) shares: Arc<OnceLock<Shares>>,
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
}

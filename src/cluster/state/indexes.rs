//! The indexes over the state.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use uuid::Uuid;

use super::collections::{Lookup, Multimap, Slab};
use super::model::{
    AlikeGangs, AppKey, GangShape, Need, NeedKey, NeedTerms, NodeKey, Peers, PeersKey, Pool,
    PoolNodes, QueueKey, RequestKey, ShareTerms, Watch,
};
use crate::cluster::log::CountedUser;
use crate::cluster::types::{Name, Resources, Seq, Size, Time};

/// Data derived from the rest of the state. `apply` keeps it up to date, so that nothing needs a
/// scan.
#[derive(Clone, Default)]
pub struct Indexes {
    /// The queues by name, which sorts parents before their children.
    pub queues: OrdMap<Name, QueueKey>,
    /// The key is the `seq` of the creating event, so the oldest comes first.
    pub nodes: OrdMap<Seq, NodeKey>,
    pub apps: OrdMap<Seq, AppKey>,
    /// Apps with a waiting unit, in the order of their ids.
    pub waiting_apps: OrdMap<Name, AppKey>,
    /// Unfinished apps that only a `max_running_apps` holds back.
    pub held_apps: OrdMap<Seq, AppKey>,
    /// Apps with a running starvation clock.
    pub clocked_apps: OrdMap<Seq, AppKey>,
    /// Containers that no heartbeat has listed, by when they were placed.
    pub unreported: OrdMap<(Time, Seq), NodeKey>,
    /// Containers ordered killed and not stuck, by when their `kill_timeout` begins.
    pub dying: OrdMap<(Time, Seq), NodeKey>,
    /// Running containers that have a time limit, by when they reach it.
    pub limited: OrdMap<(Time, Seq), NodeKey>,
    /// Containers that are warned and are no victims, by when their grace ends.
    pub stopping: OrdMap<(Time, Seq), NodeKey>,
    /// The apps whose gang is stopping, or was adopted with members missing.
    pub broken_gangs: OrdMap<Seq, AppKey>,
    /// How many containers there are on all nodes.
    pub containers: usize,
    /// How many of those their nodes protect.
    pub protected_containers: usize,
    /// For how many units all claims hold room.
    pub held_units: usize,
    /// How many members of gangs have a container.
    pub gang_members: usize,

    pub(in crate::cluster) node_ids: Lookup<Name, NodeKey>,
    pub(in crate::cluster) app_ids: Lookup<Name, AppKey>,
    pub(in crate::cluster) claim_ids: Lookup<Uuid, Seq>,
    /// Rejected containers are left out, since their ids are not unique.
    pub(in crate::cluster) container_ids: Lookup<Name, (NodeKey, Seq)>,
    /// Containers adopted for apps that are not registered, by app and `seq`.
    pub(in crate::cluster) unregistered: OrdMap<(Name, Seq), NodeKey>,
    /// The apps that await each app, by its id and their `seq`.
    pub(in crate::cluster) dependents: OrdMap<(Name, Seq), AppKey>,
    pub(in crate::cluster) running_by_user: OrdMap<CountedUser, u32>,
    /// Queues made on demand that have no app and no child.
    pub(in crate::cluster) vacant_queues: OrdSet<Name>,
    pub(in crate::cluster) racks: OrdMap<Name, OrdMap<Seq, NodeKey>>,
    /// The nodes that are cordoned or unresponsive.
    pub unschedulable: OrdMap<Seq, NodeKey>,
    /// One copy of each recent size, for containers to share.
    pub(in crate::cluster) sizes: Lookup<Resources, Arc<Size>>,
    /// The requests that ask for each special resource.
    pub(in crate::cluster) askers: Multimap<Name, RequestKey>,
    /// The nodes that have each special resource, by how much they have.
    pub(in crate::cluster) providers: Multimap<Name, (u64, NodeKey)>,

    pub(in crate::cluster) pools: Lookup<Pool, PoolNodes>,
    pub(in crate::cluster) needs: Slab<NeedKey, Need>,
    pub(in crate::cluster) needs_by_terms: Lookup<Arc<NeedTerms>, NeedKey>,
    pub(in crate::cluster) watchers: Multimap<Watch, NeedKey>,
    pub(in crate::cluster) pending_gangs: OrdMap<Arc<GangShape>, AlikeGangs>,

    /// The held apps of one leaf and one user form a line, since the same limits hold them back.
    pub(in crate::cluster) held_lines: OrdMap<(QueueKey, Option<CountedUser>, Seq), AppKey>,
    /// The first app of each line, under every queue on its path and under its user.
    pub(in crate::cluster) first_held: Multimap<AppCount, (Seq, AppKey)>,

    pub(in crate::cluster) peers: Slab<PeersKey, Peers>,
    pub(in crate::cluster) peers_by_terms: OrdMap<ShareTerms, PeersKey>,
    /// By the slot of a queue, its peers and whether it is active.
    pub(in crate::cluster) peers_of_queues: Arc<Vec<(PeersKey, bool)>>,
}

/// The running apps that one `max_running_apps` counts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum AppCount {
    Below(QueueKey),
    OfUser(CountedUser),
}

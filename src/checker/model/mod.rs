//! The checker's own model of a cluster.
//!
//! This file has the types. `read` fills them from a [`Cluster`], `bookkeeping` changes them as
//! events are checked, and the other files state the scheduling rules as questions about them.
//! Numbered rules are the manual's rules for a legal preemption.

pub mod backfill;
mod bookkeeping;
pub mod equivalence;
pub mod floors;
mod gangs;
mod limits;
mod patience;
pub mod quantities;
mod read;
mod records;
mod reservations;
mod rules;
pub mod sets;
mod shares;
pub mod starvation;
pub mod victims;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

use foldhash::HashMap;
use imbl::OrdSet;
use uuid::Uuid;

use self::gangs::{Domain, Gang};
use self::quantities::{Quantities, ShortVec, Threshold, zeros};
pub use self::reservations::Reservation;
use crate::cluster::config::QueueConfig;
use crate::cluster::{
    Clocks, Cluster, Config, CountedUser, Floor, KillCause, Labels, Name, Policy, RankBy,
    RequestSpec, Role, Seq, Span, Time, Timeout,
};

/// A position in one of the lists of a [`Model`].
pub type Id = usize;

pub const ROOT: Id = 0;

#[derive(Clone)]
pub struct Model<'a> {
    pub now: Time,
    pub config: &'a Config,
    /// The resources that some node, container or claim has.
    pub resources: Vec<&'a str>,
    /// The sums over the live nodes, as they stand once Expire is over.
    pub capacity: Quantities,
    pub slots: i64,
    pub shapes: BTreeSet<Quantities>,
    /// The queues with parents before children, then the apps from the earliest.
    pub entities: Vec<Entity<'a>>,
    pub nodes: Vec<Node<'a>>,
    pub requests: Vec<Request<'a>>,
    pub claims: BTreeMap<Uuid, Claim>,
    /// The reservation of each app that has one.
    pub reservations: BTreeMap<Id, Reservation>,
    /// How many victims were warned in the last minute.
    pub recent_victims: u32,
    /// How many containers and claims there are.
    pub slots_taken: i64,
    /// The steady shares, which few cycles need. Nothing may ask for them before Expire is over.
    steady: OnceCell<Vec<ShortVec<f64>>>,
    pub lookup: Lookup<'a>,
}

/// Finds the model's items by name or by key. Nothing iterates over these maps.
#[derive(Clone)]
pub struct Lookup<'a> {
    pub queues: HashMap<&'a str, Id>,
    pub nodes: HashMap<&'a str, Id>,
    /// The cluster's index of apps is only a hint: what it leads to is compared by name.
    pub cluster: &'a Cluster,
    /// The position in the model of each of the cluster's apps and requests, by slot.
    pub apps: Vec<Id>,
    pub requests: Vec<Id>,
}

/// What a queue inherits. An app has its leaf's.
#[derive(Clone, Copy)]
pub struct Settings {
    pub policy: Policy,
    pub preemptable: bool,
    pub floor: Floor,
    pub patience: f64,
    pub rank_by: RankBy,
    pub preempt_within_leaf: bool,
    pub fair_share_threshold: f64,
    pub fair_share_timeout: Timeout,
    pub min_share_timeout: Timeout,
    pub grace: Span,
    pub min_runtime: Span,
    pub max_master_share: f64,
}

/// A queue or an app.
#[derive(Clone)]
pub struct Entity<'a> {
    /// The queue's own name, or that of an app's leaf.
    pub queue: &'a str,
    pub app: Option<&'a str>,
    /// The path leads from `root` down to this entity, and includes both.
    pub path: ShortVec<Id>,
    pub children: Vec<Id>,
    pub requests: ShortVec<Id>,
    pub settings: Rc<Settings>,
    pub weight: f64,
    /// A queue's is 0.
    pub priority: i32,
    /// How many containers the unfinished apps of a leaf have, at each priority that has any.
    pub containers_by_priority: BTreeMap<i32, i64>,
    pub gang: Option<Gang>,
    /// How many equivalent apps this one represents. If there are several, they all hold nothing.
    pub multiplicity: usize,
    /// What the configuration says of a queue, or of those made on demand.
    pub written: Option<Rc<QueueConfig>>,
    pub user: Option<CountedUser>,
    /// Whether an app is held back by a `max_running_apps`.
    pub held: bool,
    /// The apps that it has yet to wait for.
    pub awaits: OrdSet<Name>,
    /// An app makes no claim with victims before this.
    pub backs_off_until: Time,
    /// Whether the app has finished, or the queue has been removed.
    pub finished: bool,
    pub load: Load,
    /// How many containers and claims are under it.
    pub slots_taken: i64,
    /// A queue's `max`, rounded down.
    pub max: Option<Quantities>,
    /// Its fair share of every resource, counted or not.
    pub share: ShortVec<f64>,
    pub fair: Threshold,
    pub min_target: Threshold,
    /// The starvation clocks that the rules call for.
    pub clocks: Clocks,
    /// The starvation clocks that the log records.
    pub logged: Clocks,
}

impl fmt::Display for Entity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.app.unwrap_or(self.queue))
    }
}

#[derive(Clone)]
pub struct Load {
    pub usage: Quantities,
    pub settled: Quantities,
}

impl Load {
    pub fn none(resources: usize) -> Self {
        Self { usage: zeros(resources), settled: zeros(resources) }
    }
}

#[derive(Clone)]
pub struct Node<'a> {
    pub id: &'a Name,
    pub live: bool,
    pub rack: Option<&'a Name>,
    pub labels: &'a Labels,
    pub address: Option<&'a Name>,
    /// Whether it is cordoned or unresponsive.
    pub unschedulable: bool,
    pub draining: bool,
    /// The app that has reserved it.
    pub reserved_by: Option<Id>,
    /// For how many units claims hold room on it.
    pub held_slots: i64,
    pub capacity: Quantities,
    pub load: Load,
    pub containers: Vec<Container<'a>>,
}

#[derive(Clone)]
pub struct Container<'a> {
    pub id: &'a Name,
    pub node: Id,
    pub app: Option<Id>,
    pub request: Option<Id>,
    /// Whether it is a member or an elastic unit of its app's gang.
    pub is_of_gang: bool,
    pub is_member: bool,
    pub size: Quantities,
    pub master: bool,
    pub started_at: Time,
    pub at_stake_since: Time,
    /// When it reaches its time limit.
    pub limit_at: Option<Time>,
    pub reported: bool,
    pub protected: bool,
    pub placed_this_cycle: bool,
    pub state: ContainerState,
    /// The claim that took it, which may have been dropped since the kill was ordered.
    pub claim: Option<Uuid>,
}

impl Container<'_> {
    /// The app of the gang that it belongs to.
    pub fn gang_app(&self) -> Option<Id> {
        self.app.filter(|_| self.is_of_gang)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ContainerState {
    Running,
    Warned,
    /// It is warned for a drain, its time limit or its gang.
    Stopping {
        cause: KillCause,
        kill_at: Time,
    },
    Killing {
        since: Time,
    },
    Stuck,
}

impl ContainerState {
    /// How many times a container in this state counts towards `settled`.
    pub fn settled_count(self) -> i64 {
        matches!(self, Self::Running | Self::Stuck).into()
    }
}

#[derive(Clone)]
pub struct Request<'a> {
    pub id: &'a Name,
    /// Its own position in the model.
    pub position: Id,
    pub seq: Seq,
    pub app: Id,
    pub made_at: Time,
    /// The request as its app sent it.
    pub spec: &'a RequestSpec,
    pub role: Role,
    /// The size of one unit.
    pub unit: Quantities,
    /// What its next turn asks for: one unit, or all the members of the gang that it leads.
    pub ask: Quantities,
    pub time_limit: Option<Span>,
    /// Where its gang runs, if that must keep together.
    pub within: Option<Domain<'a>>,
    /// Whether it wants a resource that is not among `Model::kinds`.
    pub has_unknown_resource: bool,
    /// The racks that the request names, and those of the nodes that it names.
    pub racks: BTreeSet<&'a Name>,
    pub withdrawn: bool,
    pub granted: i64,
    pub unplaced_members: i64,
    /// For how many of its units claims hold room.
    pub claims: i64,
    pub blocked_since: Option<Time>,
    pub lapses: u32,
    pub lapsed_on: BTreeMap<&'a Name, u32>,
    /// Whether a unit was placed or claimed for in this cycle.
    pub was_served: bool,
}

impl Request<'_> {
    pub fn mark_served(&mut self, now: Time) {
        self.blocked_since = self.blocked_since.and(Some(now));
        self.lapses = 0;
        self.lapsed_on.clear();
        self.was_served = true;
    }

    pub fn pending(&self) -> i64 {
        let wanted = i64::from(self.spec.count) - self.granted;
        if self.withdrawn { 0 } else { wanted.max(self.unplaced_members) }
    }

    /// Whether it takes a turn, for a unit or a gang that has no claim.
    pub fn is_open(&self) -> bool {
        match self.role {
            Role::Single => self.pending() > self.claims,
            Role::Lead => self.claims == 0,
            Role::Follower => false,
        }
    }
}

/// One unit of a request on one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hold {
    pub request: Id,
    pub node: Id,
}

#[derive(Clone)]
pub struct Claim {
    /// The request of its unit, or the lead of its gang.
    pub request: Id,
    pub is_for_gang: bool,
    pub holds: Vec<Hold>,
    /// The nodes on which it has or had a victim.
    pub victim_nodes: BTreeSet<Id>,
    pub kill_at: Time,
    pub due: bool,
    /// Whether one of its victims has been spared, after which it must end.
    pub spared: bool,
}

impl<'a> Model<'a> {
    pub fn app_named(&self, id: &str) -> Option<Id> {
        let app = self.lookup.apps[self.lookup.cluster.app_key(id)?.slot()];
        (self.entities[app].app == Some(id)).then_some(app)
    }

    pub fn request_named(&self, app: &str, id: &str) -> Option<Id> {
        let found = self.lookup.requests[self.lookup.cluster.request_key(app, id)?.slot()];
        let request = self.requests.get(found)?;
        (**request.id == *id && self.entities[request.app].app == Some(app)).then_some(found)
    }

    pub fn live_nodes(&self) -> impl Iterator<Item = &Node<'a>> {
        self.nodes.iter().filter(|node| node.live)
    }

    pub fn path(&self, entity: Id) -> impl Iterator<Item = &Entity<'a>> {
        self.entities[entity].path.iter().map(|&above| &self.entities[above])
    }

    /// A request as people name it.
    pub fn request_label(&self, request: &Request) -> String {
        format!("{}/{}", self.entities[request.app], request.id)
    }

    /// The victims of a claim that are still on their nodes.
    pub fn victims(&self, id: Uuid) -> impl Iterator<Item = &Container<'a>> {
        let nodes = self.claims[&id].victim_nodes.iter();
        let containers = nodes.flat_map(|&node| &self.nodes[node].containers);
        containers.filter(move |container| container.claim == Some(id))
    }

    pub fn leaf(&self, app: Id) -> Id {
        let path = &self.entities[app].path;
        path[path.len() - 2]
    }
}

//! The configuration as written, and the settings that each queue inherits from it.

pub mod queue_mapping;

use std::collections::{BTreeMap, BTreeSet};

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::queue_mapping::Rule;
use super::types::limits;
use super::types::name::each_once;
use super::{Bounds, Name, Refusal, Span, Timeout};

pub const ROOT: &str = "root";
pub const DEFAULT_LEAF: &str = "root.default";

/// The whole configuration. Every field may be left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How long a node may be silent before it is given up with its containers.
    pub node_timeout: Timeout,
    /// How long a placed container may go unreported before its unit is pending again.
    pub start_timeout: Timeout,
    /// How long a killed container may linger before it is stuck.
    pub kill_timeout: Timeout,
    /// How long a request waits at each level of locality before it takes the next.
    pub locality_wait: Span,
    /// How long a starved request finds no victims before it reserves a node.
    pub reserve_after: Timeout,
    /// How long a reservation lasts while nothing ends on its node. Each lapse doubles it.
    pub reservation_timeout: Timeout,
    /// How long it takes for a queue's past usage to count half as much in the fair order.
    pub usage_half_life: Span,
    /// How many apps of one user may run at once, unless `users` says otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_running_apps_per_user: Option<u32>,
    pub preemption: PreemptionConfig,
    /// How an app's queue is chosen: the first answer wins. With no rules, it names a declared leaf.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub placement: Vec<Rule>,
    #[serde(deserialize_with = "each_once", skip_serializing_if = "BTreeMap::is_empty")]
    pub users: BTreeMap<Name, UserConfig>,
    /// By full name, such as `root.prod.etl`. Ancestors are implied.
    #[serde(deserialize_with = "each_once")]
    pub queues: BTreeMap<Name, QueueConfig>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            node_timeout: Timeout::after(Span::minutes(10)),
            start_timeout: Timeout::after(Span::minutes(10)),
            kill_timeout: Timeout::after(Span::minutes(5)),
            locality_wait: Span::ZERO,
            reserve_after: Timeout::after(Span::minutes(5)),
            reservation_timeout: Timeout::after(Span::minutes(30)),
            usage_half_life: Span::days(7),
            max_running_apps_per_user: None,
            preemption: PreemptionConfig::default(),
            placement: Vec::new(),
            users: BTreeMap::new(),
            queues: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreemptionConfig {
    pub enabled: bool,
    /// Nothing is claimed while the cluster's usage is under this fraction in every resource.
    #[schema(minimum = 0, maximum = 1)]
    pub utilization_threshold: f64,
    /// Whether masters are never victims. Otherwise they go last.
    pub protect_masters: bool,
    /// No more victims than this are warned in any one minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_victims_per_minute: Option<u32>,
    /// Records what would be preempted, and preempts nothing.
    pub observe_only: bool,
}

impl Default for PreemptionConfig {
    fn default() -> Self {
        Self {
            enabled: true,
            utilization_threshold: 0.0,
            protect_masters: false,
            max_victims_per_minute: None,
            observe_only: false,
        }
    }
}

impl PreemptionConfig {
    pub fn kills(&self) -> bool {
        self.enabled && !self.observe_only
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UserConfig {
    /// How many of the user's apps may run at once. The rest wait, and earn no share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_running_apps: Option<u32>,
}

/// What each queue that is made on demand has, as if it were written for that queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OnDemand {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 0, maximum = 1_000_000)]
    pub weight: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Bounds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Bounds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_running_apps: Option<u32>,
    /// `fifo` applies to the leaves among them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<Policy>,
}

/// How a queue divides its share, and which resources count for its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    /// By weight. Every resource counts.
    Drf,
    /// By weight. Memory alone counts.
    Fair,
    /// All of it to the earliest active app. Leaves only.
    Fifo,
}

/// Whether preemption may take an entity from above its share to below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Floor {
    /// Only when no other victims will do: first an app, for a claim from outside its leaf, and
    /// then a queue, by one victim, for a guarantee or to even things out.
    Auto,
    /// Never.
    App,
    /// An app, for a claim from outside its leaf.
    Queue,
    /// The same, and any app or queue for a claimant that stays within its own share.
    None,
}

/// Which of a parent's child queues goes first, among those of one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RankBy {
    /// The one that holds least now. Past usage breaks ties.
    Usage,
    /// The one that has used least of late. Present usage breaks ties.
    History,
}

/// Declares each inherited setting once: as written, as in effect, and as a default.
macro_rules! inherited_settings {
    ($($(#[$doc:meta])* $field:ident: $type:ty = $default:expr,)*) => {
        /// One queue as written. All but the first five fields are inherited.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub struct QueueConfig {
            /// Its part of the parent's share, relative to its siblings. The default is 1.
            #[serde(skip_serializing_if = "Option::is_none")]
            #[schema(minimum = 0, maximum = 1_000_000)]
            pub weight: Option<f64>,
            /// What it is guaranteed while it is active.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub min: Option<Bounds>,
            /// What it may never exceed. A missing resource is unlimited.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub max: Option<Bounds>,
            /// How many apps may run in and below it at once. The rest wait, and earn no share.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub max_running_apps: Option<u32>,
            /// Makes it a parent even with no children, for queues to be made below it on demand.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub parent: Option<bool>,
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $field: Option<$type>,
            )*
            /// For the queues made on demand below it. The nearest such table applies, whole.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub on_demand: Option<OnDemand>,
        }

        /// The settings in effect for one queue, after inheritance.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
        pub struct Settings {
            pub weight: f64,
            pub min: Bounds,
            pub max: Bounds,
            pub max_running_apps: Option<u32>,
            /// Whether it takes children in place of apps.
            #[serde(skip)]
            pub is_parent: bool,
            $($(#[$doc])* pub $field: $type,)*
        }

        /// What a queue has where neither it nor a queue above it says otherwise. The log records
        /// these with each configuration, so that a later release cannot change the past.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Defaults {
            pub weight: f64,
            $(pub $field: $type,)*
        }

        impl Defaults {
            pub const CURRENT: Self = Self { weight: 1.0, $($field: $default,)* };
        }

        impl QueueConfig {
            /// `parent` is `None` for `root`.
            fn inherit(
                &self,
                defaults: &Defaults,
                parent: Option<&Settings>,
                is_parent: bool,
            ) -> Settings {
                Settings {
                    weight: self.weight.unwrap_or(defaults.weight),
                    min: self.min.clone().unwrap_or_default(),
                    max: self.max.clone().unwrap_or_default(),
                    max_running_apps: self.max_running_apps,
                    is_parent,
                    $($field: self.$field.or(parent.map(|it| it.$field)).unwrap_or(defaults.$field),)*
                }
            }
        }
    };
}

inherited_settings! {
    policy: Policy = Policy::Drf,
    /// Whether its containers may be victims.
    preemptable: bool = true,
    floor: Floor = Floor::Auto,
    /// How long its requests wait before they take a victim below its share, as a fraction of the
    /// time that the victim would lose.
    patience: f64 = 0.1,
    rank_by: RankBy = RankBy::Usage,
    /// Whether the apps of one leaf preempt each other.
    preempt_within_leaf: bool = true,
    /// The fraction of its fair share under which its fair-share clock runs, from 0 to 1.
    fair_share_threshold: f64 = 1.0,
    /// How long that clock runs before it is starved.
    fair_share_timeout: Timeout = Timeout::after(Span::seconds(60)),
    /// How long it stays under its min before it is starved.
    min_share_timeout: Timeout = Timeout::after(Span::seconds(30)),
    /// How long its victims are warned before they are killed.
    grace: Span = Span::seconds(15),
    /// How long its containers are safe after they start.
    min_runtime: Span = Span::ZERO,
    /// The part of a leaf's fair share that its masters may take, from 0 to 1. 1 is no cap.
    max_master_share: f64 = 0.5,
}

impl Default for Defaults {
    /// The defaults of a log that records none. Stored logs depend on every value here.
    fn default() -> Self {
        Self {
            weight: 1.0,
            policy: Policy::Drf,
            preemptable: true,
            floor: Floor::App,
            patience: 0.1,
            rank_by: RankBy::Usage,
            preempt_within_leaf: true,
            fair_share_threshold: 0.5,
            fair_share_timeout: Timeout::after(Span::seconds(60)),
            min_share_timeout: Timeout::after(Span::seconds(30)),
            grace: Span::seconds(15),
            min_runtime: Span::ZERO,
            max_master_share: 1.0,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        QueueConfig::default().inherit(&Defaults::CURRENT, None, false)
    }
}

/// The queues of a configuration by name, implied ones included. Parents sort before children.
pub type Tree = BTreeMap<Name, Settings>;

pub fn parent_of(queue: &str) -> Option<&str> {
    queue.rsplit_once('.').map(|(parent, _)| parent)
}

/// `queue` and everything above it, from the bottom up.
pub fn lineage(queue: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(queue), |queue| parent_of(queue))
}

/// Whether `queue` is `top` or below it.
pub fn is_within(queue: &str, top: &str) -> bool {
    lineage(queue).any(|above| above == top)
}

/// A queue's name with `root.` before it, if that was left out.
pub fn full_name(queue: &str) -> String {
    match queue.split('.').next() {
        Some(ROOT) => queue.into(),
        _ => format!("{ROOT}.{queue}"),
    }
}

impl Config {
    /// Checks the configuration and works out what each queue inherits.
    pub fn tree(&self) -> Result<Tree, Refusal> {
        self.tree_under(&Defaults::CURRENT)
    }

    pub(super) fn tree_under(&self, defaults: &Defaults) -> Result<Tree, Refusal> {
        let threshold = self.preemption.utilization_threshold;
        check_fraction("preemption.utilization_threshold", threshold)?;
        queue_mapping::check(&self.placement)?;
        let mut names = BTreeSet::from([ROOT]);
        for (name, queue) in &self.queues {
            check_queue(name, queue)?;
            names.extend(lineage(name));
            if names.len() > limits::QUEUES {
                let why = format!("has more than {} queues, ancestors included", limits::QUEUES);
                return Err(Refusal::invalid("queues", why));
            }
        }
        if names.len() == 1 {
            names.insert(DEFAULT_LEAF);
        }

        let parents: BTreeSet<_> = names.iter().filter_map(|name| parent_of(name)).collect();
        let mut tree = Tree::new();
        let unwritten = QueueConfig::default();
        for name in names {
            let own = self.queues.get(name).unwrap_or(&unwritten);
            let is_parent = parents.contains(name) || own.parent == Some(true);
            let above = parent_of(name).map(|parent| &tree[parent]);
            let settings = own.inherit(defaults, above, is_parent);
            if is_parent && settings.policy == Policy::Fifo {
                let why = format!("fifo is for leaves only, and {name} is a parent");
                return Err(Refusal::invalid(format!("queues.{name}.policy"), why));
            }
            tree.insert(Name::known(name), settings);
        }
        Ok(tree)
    }

    /// The same with the queues made on demand, less those that no longer have a parent.
    pub(super) fn tree_with(
        &self,
        defaults: &Defaults,
        on_demand: &OrdMap<Name, bool>,
    ) -> Result<Tree, Refusal> {
        let mut tree = self.tree_under(defaults)?;
        for (name, &is_parent) in on_demand {
            let above = parent_of(name).and_then(|parent| tree.get(parent));
            if let Some(above) = above.filter(|it| it.is_parent && !tree.contains_key(name)) {
                tree.insert(name.clone(), self.on_demand(defaults, name, above, is_parent));
            }
        }
        Ok(tree)
    }

    /// The settings of a queue that is made on demand below one that has `above`.
    pub(super) fn on_demand(
        &self,
        defaults: &Defaults,
        name: &str,
        above: &Settings,
        is_parent: bool,
    ) -> Settings {
        let table = lineage(name).find_map(|queue| self.queues.get(queue)?.on_demand.clone());
        let OnDemand { weight, min, max, max_running_apps, policy } = table.unwrap_or_default();
        let policy = policy.filter(|&policy| !is_parent || policy != Policy::Fifo);
        let own = QueueConfig { weight, min, max, max_running_apps, policy, ..Default::default() };
        own.inherit(defaults, Some(above), is_parent)
    }
}

pub fn check_queue_name(field: &str, name: &str) -> Result<(), Refusal> {
    if name.split('.').next() != Some(ROOT) {
        let why = format!("a queue's name starts at root, as in \"root.{name}\"");
        return Err(Refusal::invalid(field, why));
    }
    if name.split('.').any(|part| part.is_empty() || part.trim() != part) {
        let why = "a part of the name is empty, or begins or ends with a space";
        return Err(Refusal::invalid(field, why));
    }
    if name.matches('.').count() > limits::QUEUE_DEPTH {
        let why = format!("is more than {} levels deep", limits::QUEUE_DEPTH);
        return Err(Refusal::invalid(field, why));
    }
    Ok(())
}

fn check_queue(name: &str, queue: &QueueConfig) -> Result<(), Refusal> {
    let field = format!("queues.{name}");
    check_queue_name(&field, name)?;
    check_weight(&format!("{field}.weight"), queue.weight.unwrap_or(1.0))?;
    let on_demand = queue.on_demand.as_ref().and_then(|table| table.weight);
    check_weight(&format!("{field}.on_demand.weight"), on_demand.unwrap_or(1.0))?;
    check_fraction(&format!("{field}.max_master_share"), queue.max_master_share.unwrap_or(1.0))?;
    if let Some(patience) = queue.patience.filter(|it| !(0.0..=limits::PATIENCE).contains(it)) {
        let why = format!("must be from 0 to {}, not {patience:?}", limits::PATIENCE);
        return Err(Refusal::invalid(format!("{field}.patience"), why));
    }
    let threshold = queue.fair_share_threshold.unwrap_or_default();
    check_fraction(&format!("{field}.fair_share_threshold"), threshold)
}

pub fn check_weight(field: &str, weight: f64) -> Result<(), Refusal> {
    let (least, most) = (limits::LEAST_WEIGHT, limits::WEIGHT);
    if weight == 0.0 || (least..=most).contains(&weight) {
        return Ok(());
    }
    Err(Refusal::invalid(field, format!("must be 0, or from {least} to {most}, not {weight:?}")))
}

fn check_fraction(field: &str, fraction: f64) -> Result<(), Refusal> {
    if (0.0..=1.0).contains(&fraction) {
        return Ok(());
    }
    Err(Refusal::invalid(field, format!("must be from 0 to 1, not {fraction:?}")))
}

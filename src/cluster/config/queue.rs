//! The settings of one queue: as written, as in effect after inheritance, and their defaults.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::types::{Bounds, Span, Timeout, words};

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

words! {
    /// How a queue divides its share, and which resources count for its children.
    Policy {
        /// By weight. Every resource counts.
        Drf = "drf",
        /// By weight. Memory alone counts.
        Fair = "fair",
        /// All of it to the earliest active app. Leaves only.
        Fifo = "fifo",
    }

    /// Whether preemption may take an entity from above its share to below it.
    Floor {
        /// Floors give way only when no other victims will do: first an app's, for a claim from outside
        /// its leaf, and then a queue's, by one victim, for a guarantee or to even things out.
        Auto = "auto",
        /// Apps and queues keep their floors.
        App = "app",
        /// Queues keep their floors. An app may cross its own for a claim from outside its leaf.
        Queue = "queue",
        /// As `queue`, and any app or queue may cross its floor for a claimant that stays within its
        /// own share.
        None = "none",
    }

    /// Which of a parent's child queues goes first, among those of one class.
    RankBy {
        /// The one that holds least now. Past usage breaks ties.
        Usage = "usage",
        /// The one that has used least of late. Present usage breaks ties.
        History = "history",
    }
}

/// Declares each inherited setting once, as a field of `QueueConfig`, `Settings` and `Defaults`.
macro_rules! inherited_settings {
    ($($(#[$doc:meta])* $field:ident: $type:ty = $default:expr,)*) => {
        /// One queue as written. All but the first six fields are inherited.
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
            /// Makes it and the queues below it refuse new apps. Those that are there go on.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub stopped: Option<bool>,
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
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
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
            pub(super) fn inherit(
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
    /// The time limit of a request that names none. With `never`, that is `max_time_limit`.
    default_time_limit: Timeout = Timeout::NEVER,
    /// The longest time limit that a request may have.
    max_time_limit: Timeout = Timeout::NEVER,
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
            default_time_limit: Timeout::NEVER,
            max_time_limit: Timeout::NEVER,
        }
    }
}

impl Settings {
    /// The time limit of a request that names none.
    pub fn implied_time_limit(&self) -> Option<Span> {
        self.default_time_limit.0.into_iter().chain(self.max_time_limit.0).min()
    }
}

impl Default for Settings {
    fn default() -> Self {
        QueueConfig::default().inherit(&Defaults::CURRENT, None, false)
    }
}

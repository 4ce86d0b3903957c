//! The configuration document, with the settings that apply to the whole cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::queue::QueueConfig;
use super::queue_mapping::Rule;
use crate::cluster::types::{Name, Resources, Span, Timeout, each_once};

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
    /// Resources that are left out of each new request, so that they limit nothing.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ignored_resources: BTreeSet<Name>,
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
            ignored_resources: BTreeSet::new(),
            preemption: PreemptionConfig::default(),
            placement: Vec::new(),
            users: BTreeMap::new(),
            queues: BTreeMap::new(),
        }
    }
}

impl Config {
    /// Whether the queue itself is stopped, which also stops those below it.
    pub fn is_stopped(&self, queue: &str) -> bool {
        self.queues.get(queue).is_some_and(|it| it.stopped == Some(true))
    }

    /// Returns a size without the ignored resources. A size that has no others stays whole, since
    /// a container must take some room.
    pub fn counted(&self, size: &Resources) -> Resources {
        let is_ignored = |name: &Name| self.ignored_resources.contains(name);
        if size.names().any(is_ignored) && !size.names().all(is_ignored) {
            size.without(is_ignored)
        } else {
            size.clone()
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

//! The bodies that submit an app and change its priority, and the reply that says why it waits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::List;
use crate::cluster::{AppForm, AppKey, Cluster, Name, RequestSpec, Time};
use crate::explain::{Explanation, explain};
use crate::store::Window;

/// An app together with its requests.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    /// Left out, the service makes a UUID; given, the call is safe to repeat.
    pub id: Option<Name>,
    pub app: AppForm,
    /// By id.
    #[serde(default, deserialize_with = "crate::cluster::each_once")]
    pub requests: BTreeMap<Name, RequestSpec>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PriorityChange {
    /// Higher goes first in its leaf, and may preempt lower there.
    pub priority: i32,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Explanations {
    /// One for each request with a pending unit, oldest first.
    pub requests: Vec<Explanation>,
    /// How many requests have a pending unit. It is there only if this page is not all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
    /// The `cursor` for the next page, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

impl Explanations {
    pub fn page(cluster: &Cluster, now: Time, app: AppKey, window: Window) -> Self {
        let pending = &cluster.apps[app].pending;
        let List { items, next } = window.of(pending).into();
        let total = Some(pending.len()).filter(|&total| total > items.len());
        Self { requests: explain(cluster, now, app, items), total, next }
    }

    pub fn total(&self) -> usize {
        self.total.unwrap_or(self.requests.len())
    }
}

//! The usage report.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::{Name, Portion, Span, Time};

/// A `queue` is a leaf, and a `day` is in UTC.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum UsageGroupBy {
    #[default]
    User,
    Queue,
    Day,
}

impl fmt::Display for UsageGroupBy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UsageReport {
    /// Null if the period begins with the log.
    #[schema(required = true)]
    pub from: Option<Time>,
    /// The end of the period, or the time of the report if that is earlier.
    pub to: Time,
    pub group_by: UsageGroupBy,
    pub totals: Usage,
    /// In the order of their keys. A group with nothing in the period is left out.
    pub groups: Vec<UsageGroup>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UsageGroup {
    /// Null for the apps that have no user.
    #[schema(required = true)]
    pub key: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// For each resource, the amount that containers held times the hours within the period.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub used_resource_hours: Portion,
    /// The unsaved work of the containers that were stopped or lost within the period.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub lost_resource_hours: Portion,
    /// The apps that got their first container within the period.
    pub jobs_started: u64,
    /// The apps that finished within the period, by result.
    pub jobs_succeeded: u64,
    pub jobs_failed: u64,
    pub jobs_cancelled: u64,
    /// From registration to the first container, over `jobs_started`. Null if that is 0.
    #[schema(required = true)]
    pub mean_wait_seconds: Option<f64>,
}

impl Usage {
    /// The resources of which anything was used or lost.
    pub fn resources(&self) -> BTreeSet<&Name> {
        self.used_resource_hours.keys().chain(self.lost_resource_hours.keys()).collect()
    }

    /// The jobs that started, succeeded, failed and were cancelled.
    pub fn jobs(&self) -> [u64; 4] {
        [self.jobs_started, self.jobs_succeeded, self.jobs_failed, self.jobs_cancelled]
    }

    pub fn mean_wait(&self) -> Option<Span> {
        self.mean_wait_seconds.map(|seconds| Span::from_millis((seconds * 1_000.0) as i64))
    }

    /// The hours of a resource that were used, and those that were lost.
    pub fn hours_of(&self, resource: &str) -> [f64; 2] {
        [&self.used_resource_hours, &self.lost_resource_hours]
            .map(|hours| hours.get(resource).copied().unwrap_or_default())
    }
}

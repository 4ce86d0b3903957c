//! A PodDisruptionBudget.

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::core::{Selector, SelectorExt};

use super::pod::Pod;
use super::selector;

#[derive(PartialEq)]
pub struct Budget {
    selector: Option<Selector>,
    /// It is `None` until the disruption controller has judged the budget as it now is.
    status: Option<Status>,
    always_allows_unready: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Status {
    allowed: usize,
    desired_healthy: usize,
}

impl From<PodDisruptionBudget> for Budget {
    fn from(budget: PodDisruptionBudget) -> Self {
        let spec = budget.spec.unwrap_or_default();
        let status =
            budget.status.filter(|it| it.observed_generation == budget.metadata.generation);
        let count = |count: Option<i32>| count.unwrap_or(0).max(0) as usize;
        Self {
            selector: selector::parse(spec.selector),
            status: status.map(|it| Status {
                allowed: count(it.disruptions_allowed.into()),
                desired_healthy: count(it.desired_healthy.into()),
            }),
            always_allows_unready: spec.unhealthy_pod_eviction_policy.as_deref()
                == Some("AlwaysAllow"),
        }
    }
}

impl Budget {
    pub fn covers(&self, pod: &Pod) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
    }

    /// How many of its `healthy` pods may go. The status alone lags behind our own deletions.
    pub fn allowed(&self, healthy: usize) -> usize {
        self.status.map_or(0, |it| it.allowed.min(healthy.saturating_sub(it.desired_healthy)))
    }

    pub fn allows_unready(&self, healthy: usize) -> bool {
        self.always_allows_unready || self.status.is_some_and(|it| healthy >= it.desired_healthy)
    }
}

//! A node.

use k8s_openapi::api::core::v1::{self as api, Taint, Toleration};

use super::resources;
use super::selector::Labels;
use crate::cluster::Totals;

#[derive(PartialEq)]
pub struct Node {
    pub labels: Labels,
    pub allocatable: Totals,
    /// Why it takes no pod at all, if that is so.
    pub closed_by: Option<&'static str>,
    taints: Vec<Taint>,
}

impl From<api::Node> for Node {
    fn from(node: api::Node) -> Self {
        let (spec, status) = (node.spec.unwrap_or_default(), node.status.unwrap_or_default());
        let mut conditions = status.conditions.iter().flatten();
        let closed_by = if spec.unschedulable == Some(true) {
            Some("the node's spec.unschedulable")
        } else if !conditions.any(|it| it.type_ == "Ready" && it.status == "True") {
            Some("the node's Ready condition")
        } else {
            None
        };
        let mut taints = spec.taints.unwrap_or_default();
        taints.retain(|taint| taint.effect != "PreferNoSchedule");
        Self {
            labels: node.metadata.labels.unwrap_or_default(),
            allocatable: resources::allocatable(status.allocatable.as_ref()),
            closed_by,
            taints,
        }
    }
}

impl Node {
    pub fn is_tolerated(&self, tolerations: &[Toleration]) -> bool {
        self.taints.iter().all(|taint| tolerations.iter().any(|it| tolerates(it, taint)))
    }
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    fn text(field: &Option<String>) -> &str {
        field.as_deref().unwrap_or_default()
    }
    let covers = |own, of_taint: &str| ["", of_taint].contains(&text(own));
    covers(&toleration.key, &taint.key)
        && covers(&toleration.effect, &taint.effect)
        && match text(&toleration.operator) {
            "Exists" => true,
            "Equal" | "" => text(&toleration.value) == text(&taint.value),
            _ => false,
        }
}

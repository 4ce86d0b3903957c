//! Persistent volumes, and the claims by which pods use them.

use k8s_openapi::api::core::v1::{
    NodeSelectorRequirement, NodeSelectorTerm, PersistentVolume, PersistentVolumeClaim,
};

use super::selector::NodeTerms;

/// An older volume says where it is by these labels, with `__` between several values.
const TOPOLOGY_LABELS: [&str; 4] = [
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];

#[derive(PartialEq)]
pub struct Claim {
    /// The name of its volume, or why we cannot place a pod that uses it.
    pub volume: Result<String, &'static str>,
}

impl From<PersistentVolumeClaim> for Claim {
    fn from(claim: PersistentVolumeClaim) -> Self {
        let spec = claim.spec.unwrap_or_default();
        let is_bound = claim.status.and_then(|it| it.phase).is_some_and(|phase| phase == "Bound");
        let volume = if claim.metadata.deletion_timestamp.is_some() {
            Err("is being deleted")
        } else if spec.access_modes.iter().flatten().any(|mode| mode == "ReadWriteOncePod") {
            Err("is ReadWriteOncePod, which Evenhand cannot honour")
        } else {
            let unbound = "is not bound, and Evenhand cannot bind a WaitForFirstConsumer volume";
            spec.volume_name.filter(|_| is_bound).ok_or(unbound)
        };
        Self { volume }
    }
}

#[derive(PartialEq)]
pub struct Volume {
    /// A node must meet all of these.
    pub reach: Vec<NodeTerms>,
}

impl From<PersistentVolume> for Volume {
    fn from(volume: PersistentVolume) -> Self {
        let labels = volume.metadata.labels.unwrap_or_default();
        let by_labels = TOPOLOGY_LABELS.into_iter().filter_map(|key| {
            let values = Some(labels.get(key)?.split("__").map(String::from).collect());
            let within = NodeSelectorRequirement { key: key.into(), operator: "In".into(), values };
            Some(vec![NodeSelectorTerm {
                match_expressions: Some(vec![within]),
                match_fields: None,
            }])
        });
        let affinity = volume.spec.and_then(|it| it.node_affinity?.required);
        let terms = affinity.map(|it| it.node_selector_terms).into_iter().chain(by_labels);
        Self { reach: terms.map(NodeTerms).collect() }
    }
}

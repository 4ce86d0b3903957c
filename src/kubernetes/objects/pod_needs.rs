//! What an unbound pod needs besides room, and what it asks for that we cannot honour.

use k8s_openapi::api::core::v1::{PodSpec, Toleration};

use super::selector::{Labels, NodeTerms};

#[derive(Clone, PartialEq)]
pub struct PodNeeds {
    /// The first field that we cannot honour.
    pub unsupported: Option<&'static str>,
    pub tolerations: Vec<Toleration>,
    pub node_selector: Labels,
    pub node_affinity: Option<NodeTerms>,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<String>,
    pub deadline_seconds: Option<i64>,
    pub never_preempts: bool,
}

impl PodNeeds {
    pub(super) fn of(name: &str, spec: PodSpec) -> Self {
        let unsupported = unsupported(&spec);
        let affinity = spec.affinity.and_then(|it| it.node_affinity);
        let required =
            affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution);
        let claims = spec.volumes.into_iter().flatten().filter_map(|volume| {
            let ephemeral = volume.ephemeral.map(|_| format!("{name}-{}", volume.name));
            volume.persistent_volume_claim.map(|it| it.claim_name).or(ephemeral)
        });
        Self {
            unsupported,
            tolerations: spec.tolerations.unwrap_or_default(),
            node_selector: spec.node_selector.unwrap_or_default(),
            node_affinity: required.map(|it| NodeTerms(it.node_selector_terms)),
            claims: claims.collect(),
            deadline_seconds: spec.active_deadline_seconds,
            never_preempts: spec.preemption_policy.as_deref() == Some("Never"),
        }
    }
}

fn unsupported(spec: &PodSpec) -> Option<&'static str> {
    fn has_any<T>(list: Option<&Vec<T>>) -> bool {
        list.is_some_and(|list| !list.is_empty())
    }
    let affinity = spec.affinity.as_ref();
    let attracted = affinity.and_then(|it| it.pod_affinity.as_ref());
    let repelled = affinity.and_then(|it| it.pod_anti_affinity.as_ref());
    let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let mut ports = containers.flat_map(|it| it.ports.iter().flatten());
    let mut spread = spec.topology_spread_constraints.iter().flatten();
    let mut volumes = spec.volumes.iter().flatten();
    let fields =
        [
            (
                "spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution",
                has_any(attracted.and_then(|it| {
                    it.required_during_scheduling_ignored_during_execution.as_ref()
                })),
            ),
            (
                "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution",
                has_any(repelled.and_then(|it| {
                    it.required_during_scheduling_ignored_during_execution.as_ref()
                })),
            ),
            (
                "spec.topologySpreadConstraints with DoNotSchedule",
                spread.any(|it| it.when_unsatisfiable == "DoNotSchedule"),
            ),
            ("spec.containers[].ports[].hostPort", ports.any(|it| it.host_port.unwrap_or(0) > 0)),
            ("spec.resourceClaims", has_any(spec.resource_claims.as_ref())),
            (
                "spec.volumes with an inline gcePersistentDisk, awsElasticBlockStore, rbd or iscsi",
                volumes.any(|it| {
                    it.gce_persistent_disk.is_some()
                        || it.aws_elastic_block_store.is_some()
                        || it.rbd.is_some()
                        || it.iscsi.is_some()
                }),
            ),
        ];
    fields.into_iter().find_map(|(field, is_set)| is_set.then_some(field))
}

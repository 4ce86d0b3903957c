//! A pod.

use k8s_openapi::api::core::v1::{self as api, PodStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;

use super::job::GangMarker;
use super::pod_needs::PodNeeds;
use super::selector::{AntiAffinity, Labels};
use super::{id, resources};
use crate::cluster::{Name, Span, Time, Totals};

/// The annotation that says until when a pod is warned.
pub const WARNED_UNTIL: &str = "evenhand/warned-until";
/// The priority of `system-cluster-critical`, which no user's class can reach.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// A claim waits no longer for a victim's own grace, or a tenant could keep its room for ever.
const LONGEST_GRACE_SECONDS: i64 = 3_600;

/// Which pods belong to queues. The others only take room.
#[derive(Clone)]
pub enum Whose {
    OfScheduler(String),
    /// All but those of DaemonSets and those that nodes start by themselves.
    Workloads,
}

#[derive(Clone, PartialEq)]
pub struct Pod {
    /// The id of its container, which no other pod has or will have.
    pub id: Name,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub version: String,
    pub created_at: Time,
    pub labels: Labels,
    pub owner: Option<Owner>,
    pub is_ours: bool,
    pub priority: i32,
    pub gang: Option<GangMarker>,
    pub size: Totals,
    pub anti_affinities: Vec<AntiAffinity>,
    /// Only a pod that waits for us has these.
    pub needs: Option<Box<PodNeeds>>,
    /// The message of its condition `PodScheduled`.
    pub waits_because: Option<String>,
    pub node: Option<Name>,
    pub bound_at: Option<Time>,
    pub warned_until: Option<String>,
    pub is_ready: bool,
    /// When its own grace ends, once it has been deleted.
    pub gone_by: Option<Time>,
    pub has_ended: bool,
    pub exit_code: Option<i64>,
}

#[derive(Clone, PartialEq)]
pub struct Owner {
    pub name: String,
    pub uid: String,
    pub is_job: bool,
}

impl Pod {
    pub fn new(pod: api::Pod, whose: &Whose) -> Self {
        let (size, gang) = (resources::of_pod(&pod), GangMarker::of(&pod.metadata));
        let (metadata, spec) = (pod.metadata, pod.spec.unwrap_or_default());
        let status = pod.status.unwrap_or_default();
        let [namespace, name, uid, version] =
            [metadata.namespace, metadata.name, metadata.uid, metadata.resource_version]
                .map(Option::unwrap_or_default);
        let owner =
            metadata.owner_references.into_iter().flatten().find(|it| it.controller == Some(true));
        let is_ours = match whose {
            Whose::OfScheduler(scheduler) => spec.scheduler_name.as_ref() == Some(scheduler),
            Whose::Workloads => {
                owner.as_ref().is_none_or(|it| it.kind != "DaemonSet" && it.kind != "Node")
            }
        };
        let condition = |kind| status.conditions.iter().flatten().find(|it| it.type_ == kind);
        let repelled = spec.affinity.as_ref().and_then(|it| it.pod_anti_affinity.as_ref());
        let terms =
            repelled.and_then(|it| it.required_during_scheduling_ignored_during_execution.clone());
        let node: Option<Name> = spec.node_name.as_ref().and_then(|it| it.parse().ok());
        let excess =
            (metadata.deletion_grace_period_seconds.unwrap_or(0) - LONGEST_GRACE_SECONDS).max(0);
        let gone_by = metadata
            .deletion_timestamp
            .as_ref()
            .map(|at| time(at) - Span::seconds(excess.min(i32::MAX.into())));
        let has_ended = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
        let is_gated = spec.scheduling_gates.iter().flatten().next().is_some();
        let waits = is_ours && node.is_none() && !is_gated && gone_by.is_none() && !has_ended;
        let scheduled_at =
            condition("PodScheduled").and_then(|it| it.last_transition_time.as_ref());
        Self {
            id: id(&namespace, &name, &uid.chars().take(8).collect::<String>()),
            created_at: metadata.creation_timestamp.as_ref().map_or(Time::from_millis(0), time),
            labels: metadata.labels.unwrap_or_default(),
            owner: owner.map(|it| Owner {
                is_job: it.kind == "Job" && it.api_version == "batch/v1",
                name: it.name,
                uid: it.uid,
            }),
            priority: spec.priority.unwrap_or(0),
            anti_affinities: terms
                .into_iter()
                .flatten()
                .map(|it| AntiAffinity::new(it, &namespace))
                .collect(),
            needs: waits.then(|| Box::new(PodNeeds::of(&name, spec))),
            waits_because: condition("PodScheduled").and_then(|it| it.message.clone()),
            bound_at: status
                .start_time
                .as_ref()
                .or(scheduled_at)
                .filter(|_| node.is_some())
                .map(time),
            warned_until: metadata.annotations.and_then(|mut it| it.remove(WARNED_UNTIL)),
            is_ready: condition("Ready").is_some_and(|it| it.status == "True"),
            exit_code: exit_code(&status),
            namespace,
            name,
            uid,
            version,
            is_ours,
            gang,
            size,
            node,
            gone_by,
            has_ended,
        }
    }

    /// The node whose room it takes.
    pub fn occupies(&self) -> Option<&Name> {
        self.node.as_ref().filter(|_| !self.has_ended)
    }

    pub fn is_terminating(&self) -> bool {
        self.gone_by.is_some()
    }

    pub fn is_critical(&self) -> bool {
        self.priority >= CRITICAL_PRIORITY
    }

    pub fn job_uid(&self) -> Option<&String> {
        self.owner.as_ref().filter(|it| it.is_job).map(|it| &it.uid)
    }
}

fn time(time: &meta::Time) -> Time {
    Time::from_millis(time.0.as_millisecond())
}

/// A pod that failed with no code of its own, as when its kubelet refused it, counts as 1.
fn exit_code(status: &PodStatus) -> Option<i64> {
    let containers = [&status.container_statuses, &status.init_container_statuses];
    let containers = containers.into_iter().flatten().flatten();
    let mut codes =
        containers.filter_map(|it| Some(it.state.as_ref()?.terminated.as_ref()?.exit_code));
    match status.phase.as_deref()? {
        "Succeeded" => Some(0),
        "Failed" => Some(codes.find(|&code| code != 0).unwrap_or(1).into()),
        _ => None,
    }
}

//! A node as the service sees it.
//!
//! What other schedulers' pods take is left out of its capacity. They are then never victims, and the
//! queues divide only the room that they can really have.

use super::demand::{Demand, YES};
use super::protection::Protection;
use crate::cluster::command::{Heartbeat, Reported};
use crate::cluster::{Cordon, Name, Resources};
use crate::kubernetes::objects::resources::PODS;
use crate::kubernetes::objects::{Node, Pod};
use crate::kubernetes::view::View;

/// Every node of ours has this label.
pub const ADAPTER_LABEL: &str = "evenhand/kubernetes";
const CORDON_PREFIX: &str = "Kubernetes: ";

/// `listed` gives the container of a pod that belongs to an app.
pub fn heartbeat(
    name: &str,
    node: &Node,
    (view, demand): (&View, &Demand),
    mut listed: impl FnMut(&Pod) -> Option<Reported>,
) -> Heartbeat {
    let mut capacity = node.allocatable.clone();
    capacity.retain(|resource, _| demand.is_offered(resource));
    let mut containers = Vec::new();
    for pod in view.pods.on(name) {
        let container = listed(pod);
        // A container cannot change its size, so what a pod has grown by is left out too.
        let counted = container.as_ref().and_then(|it| it.resources.clone()).unwrap_or_default();
        for (resource, amount) in &mut capacity {
            let taken =
                pod.size.get(resource).map_or(0, |it| it.saturating_sub(counted.get(resource)));
            *amount = amount.saturating_sub(taken);
        }
        containers.extend(container);
    }
    let labels = demand.fits.labels_of(name).cloned().chain([Name::known(ADAPTER_LABEL)]);
    Heartbeat {
        capacity: capacity.into_iter().collect(),
        labels: labels.map(|label| (label, Name::known(YES))).collect(),
        containers,
        authoritative: true,
        ..Heartbeat::default()
    }
}

/// All that the service needs to adopt a pod.
pub fn container(
    pod: &Pod,
    app: &Name,
    node: &Node,
    demand: &Demand,
    protection: &Protection,
) -> Reported {
    let size: Resources = pod.size.clone().into_iter().collect();
    Reported {
        app: Some(app.clone()),
        resources: Some(size.without(|it| {
            !demand.is_offered(it) || (!node.allocatable.contains_key(it) && **it != *PODS)
        })),
        started_at: pod.bound_at,
        gone_by: pod.gone_by,
        protected: protection.covers(pod),
        ..Reported::by_id(pod.id.clone())
    }
}

/// Whether a pod fits beside these, in every resource that it asks for.
pub fn has_room<'a>(node: &Node, pod: &Pod, others: impl Iterator<Item = &'a Pod>) -> bool {
    let mut free = node.allocatable.clone();
    for (resource, taken) in others.flat_map(|other| &other.size) {
        free.entry(resource.clone()).and_modify(|free| *free = free.saturating_sub(*taken));
    }
    pod.size.iter().all(|(resource, amount)| free.get(resource).is_some_and(|free| free >= amount))
}

/// A cordon also takes the node's unused room out of the shares.
pub fn cordon(node: &Node) -> Option<Cordon> {
    let reason = Name::known(&format!("{CORDON_PREFIX}{}", node.closed_by?));
    Some(Cordon { drain: false, reason: Some(reason) })
}

pub fn is_our_cordon(reason: Option<&str>) -> bool {
    reason.is_some_and(|reason| reason.starts_with(CORDON_PREFIX))
}

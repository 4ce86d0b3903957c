//! What holds a request back before any search: its locality's wait, limits and bars to claiming.

use crate::cluster::{Cluster, Level, Request, Role, Span, Time, WaitReason};

/// When a request has waited long enough to be placed at `level`.
pub fn widens_at(cluster: &Cluster, request: &Request, level: Level) -> Time {
    let tighter = request.spec.locality.levels().iter().filter(|&&other| other < level).count();
    request.made_at + Span::from_millis(cluster.config.locality_wait.millis() * tighter as i64)
}

/// The cluster's usage as a fraction of its capacity, in the resource where that is highest.
pub fn utilization(cluster: &Cluster) -> f64 {
    let kinds = cluster.capacity.positive().into_iter();
    kinds.map(|kind| cluster.usage[kind] as f64 / cluster.capacity[kind] as f64).fold(0.0, f64::max)
}

/// A limit that keeps a unit from being placed and from claiming alike.
pub fn limit_reached(cluster: &Cluster, request: &Request) -> Option<WaitReason> {
    if cluster.slot_limit_reached(cluster.apps[request.app].queue).is_some() {
        Some(WaitReason::SlotShare)
    } else {
        cluster.master_cap_passed(request).map(|_| WaitReason::MasterShare)
    }
}

pub fn bar_to_claiming(cluster: &Cluster, request: &Request) -> Option<WaitReason> {
    let preemption = &cluster.config.preemption;
    if !preemption.kills()
        || request.spec.never_preempts
        || utilization(cluster) < preemption.utilization_threshold
    {
        Some(WaitReason::PreemptionOff)
    } else if request.role == Role::Single
        && !request.spec.master
        && cluster.apps[request.app].pending_masters > 0
    {
        Some(WaitReason::NeedsMaster)
    } else {
        None
    }
}

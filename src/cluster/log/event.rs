//! The events of the log.
//!
//! Add event types and optional fields freely. To change the meaning of a field, raise `VERSION`
//! and keep reading the old one.

use std::sync::Arc;

use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::blocked::{Advice, Blocked};
use super::class::BlockingChanged;
pub use super::payloads::*;
use crate::cluster::types::Name;

/// The version of every payload.
pub const VERSION: u32 = 1;

macro_rules! events {
    ($($(#[$doc:meta])* $variant:ident($payload:ty) = $kind:literal,)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Event {
            $($(#[$doc])* $variant($payload),)*
        }

        impl Event {
            pub const KINDS: &[&str] = &[$($kind,)*];

            /// The schema of each kind's payload. Those that they refer to are added to `named`.
            pub fn schemas(named: &mut Vec<(String, RefOr<Schema>)>) -> Vec<(&'static str, RefOr<Schema>)> {
                $(<$payload as ToSchema>::schemas(named);)*
                vec![$(($kind, <$payload as PartialSchema>::schema()),)*]
            }

            pub fn kind(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $kind,)*
                }
            }

            pub fn data(&self) -> String {
                match self {
                    $(Self::$variant(payload) => serde_json::to_string(payload),)*
                }
                .expect("a payload is plain data")
            }

            pub fn decode(kind: &str, version: u32, data: &str) -> Result<Self, Undecodable> {
                match kind {
                    _ if version != VERSION => Err(Undecodable::Version(version)),
                    $($kind => Ok(Self::$variant(serde_json::from_str(data)?)),)*
                    _ => Err(Undecodable::Kind(kind.into())),
                }
            }
        }
    };
}

#[derive(Debug, thiserror::Error)]
pub enum Undecodable {
    #[error("it has version {0} and this release reads {VERSION}; it needs a newer release")]
    Version(u32),
    #[error("its type {0:?} is unknown to this release; it needs a newer release")]
    Kind(String),
    #[error("its data cannot be read: {0}")]
    Data(#[from] serde_json::Error),
}

events! {
    Configured(Arc<Configured>) = "configured",
    /// The manual clock moved to the event's own time.
    ClockAdvanced(Nothing) = "clock_advanced",

    /// A queue was made on demand, for the app that is registered next.
    QueueMade(QueueMade) = "queue_made",
    /// An on-demand queue was removed because it is empty.
    QueueRemoved(QueueRef) = "queue_removed",

    NodeJoined(NodeDescribed) = "node_joined",
    NodeChanged(NodeDescribed) = "node_changed",
    /// This follows the changes of a numbered heartbeat, so that an earlier one cannot undo them.
    NodeHeard(NodeHeard) = "node_heard",
    /// The node missed ten heartbeats. The end of each container that it never reported follows.
    NodeUnresponsive(NodeRef) = "node_unresponsive",
    NodeResponded(NodeRef) = "node_responded",
    /// This follows the end of each container and claim on the node.
    NodeRemoved(NodeRemoved) = "node_removed",
    /// A cordon without a drain lifts the warnings of an earlier drain, as `node_uncordoned` does.
    NodeCordoned(NodeCordoned) = "node_cordoned",
    NodeUncordoned(NodeRef) = "node_uncordoned",

    AppRegistered(AppRegistered) = "app_registered",
    /// An app that this one awaited has ended as it had to.
    DependencyMet(DependencyMet) = "dependency_met",
    /// Nothing holds the app back any longer.
    AppAdmitted(AppRef) = "app_admitted",
    AppReweighted(AppReweighted) = "app_reweighted",
    AppReprioritized(AppReprioritized) = "app_reprioritized",
    /// This follows the warning of, or the order to kill, each of the app's containers.
    AppFinished(AppFinished) = "app_finished",
    RequestMade(Box<RequestMade>) = "request_made",
    RequestChanged(RequestChanged) = "request_changed",
    RequestWithdrawn(RequestRef) = "request_withdrawn",

    /// A `container_placed` for each member follows at once.
    GangStarted(Arc<GangStarted>) = "gang_started",
    /// If the event names a `claim`, it takes the room that the claim held for it. The claim ends
    /// with its last unit.
    ContainerPlaced(ContainerPlaced) = "container_placed",
    ContainerAdopted(ContainerAdopted) = "container_adopted",
    /// A node reported an id that cannot be adopted, and is told to kill it.
    ContainerRejected(ContainerRejected) = "container_rejected",
    /// A heartbeat listed the container for the first time.
    ContainerStarted(ContainerRef) = "container_started",
    ContainerCheckpointed(ContainerCheckpointed) = "container_checkpointed",
    /// Its node says that the container may be no victim, or that it may be one again.
    ContainerProtected(ContainerProtected) = "container_protected",
    DrainWarned(DrainWarned) = "drain_warned",
    /// The container has reached its time limit, its gang is stopping, or its app is cancelled.
    StopWarned(StopWarned) = "stop_warned",
    /// The service could not tell the node for a while, so a warning's deadline moves.
    GraceExtended(GraceExtended) = "grace_extended",
    KillOrdered(KillOrdered) = "kill_ordered",
    /// The node has begun the kill, and gives the container a grace of its own.
    KillProlonged(KillProlonged) = "kill_prolonged",
    ContainerStuck(ContainerRef) = "container_stuck",
    ContainerEnded(ContainerEnded) = "container_ended",

    /// A `victim_warned` for each of the claim's victims follows at once.
    ClaimMade(Box<ClaimMade>) = "claim_made",
    VictimWarned(Box<VictimWarned>) = "victim_warned",
    VictimSpared(VictimSpared) = "victim_spared",
    /// The claim's deadline came. A `kill_ordered` follows for each victim that is still warned.
    ClaimDue(ClaimRef) = "claim_due",
    /// This follows a `victim_spared` for each victim that was still warned.
    ClaimDropped(ClaimDropped) = "claim_dropped",
    PreemptionAdvised(Box<Advice>) = "preemption_advised",

    ReservationMade(ReservationMade) = "reservation_made",
    ReservationEnded(ReservationEnded) = "reservation_ended",

    StarvationChanged(StarvationChanged) = "starvation_changed",
    RequestBlocked(Blocked) = "request_blocked",
    RequestUnblocked(RequestRef) = "request_unblocked",
    /// It does what one of the two above would do for each of many requests.
    BlockingChanged(Box<BlockingChanged>) = "blocking_changed",
    /// The last event of a cycle that decided something.
    PlanMade(PlanMade) = "plan_made",
}

impl Event {
    /// The app and the node that the event is about, by which the log can be searched.
    pub fn subjects(&self) -> (Option<&Name>, Option<&Name>) {
        match self {
            Self::Configured(_)
            | Self::ClockAdvanced(_)
            | Self::QueueMade(_)
            | Self::QueueRemoved(_)
            | Self::PlanMade(_) => (None, None),
            Self::NodeJoined(NodeDescribed { node, .. })
            | Self::NodeChanged(NodeDescribed { node, .. })
            | Self::NodeCordoned(NodeCordoned { node, .. })
            | Self::NodeUncordoned(NodeRef { node })
            | Self::NodeUnresponsive(NodeRef { node })
            | Self::NodeResponded(NodeRef { node })
            | Self::NodeHeard(NodeHeard { node, .. })
            | Self::NodeRemoved(NodeRemoved { node, .. }) => (None, Some(node)),
            Self::AppRegistered(AppRegistered { app, .. })
            | Self::DependencyMet(DependencyMet { app, .. })
            | Self::AppAdmitted(AppRef { app })
            | Self::AppReweighted(AppReweighted { app, .. })
            | Self::AppReprioritized(AppReprioritized { app, .. })
            | Self::AppFinished(AppFinished { app, .. })
            | Self::RequestChanged(RequestChanged { app, .. })
            | Self::RequestWithdrawn(RequestRef { app, .. })
            | Self::RequestBlocked(Blocked { app, .. })
            | Self::RequestUnblocked(RequestRef { app, .. }) => (Some(app), None),
            Self::BlockingChanged(changed) => (changed.among.app(), None),
            Self::RequestMade(made) => (Some(&made.app), None),
            Self::GangStarted(started) => (Some(&started.app), None),
            Self::StarvationChanged(changed) => (changed.app.as_ref(), None),
            Self::ContainerAdopted(ContainerAdopted { app, node, .. })
            | Self::ContainerRejected(ContainerRejected { app, node, .. })
            | Self::ContainerStarted(ContainerRef { app, node, .. })
            | Self::DrainWarned(DrainWarned { app, node, .. })
            | Self::GraceExtended(GraceExtended { app, node, .. })
            | Self::ContainerCheckpointed(ContainerCheckpointed { app, node, .. })
            | Self::ContainerProtected(ContainerProtected { app, node, .. })
            | Self::KillProlonged(KillProlonged { app, node, .. })
            | Self::KillOrdered(KillOrdered { app, node, .. })
            | Self::ContainerStuck(ContainerRef { app, node, .. })
            | Self::ContainerEnded(ContainerEnded { app, node, .. }) => (app.as_ref(), Some(node)),
            Self::ContainerPlaced(ContainerPlaced { app, node, .. })
            | Self::StopWarned(StopWarned { app, node, .. })
            | Self::VictimSpared(VictimSpared { app, node, .. })
            | Self::ReservationMade(ReservationMade { app, node, .. })
            | Self::ReservationEnded(ReservationEnded { app, node, .. })
            | Self::ClaimDue(ClaimRef { app, node, .. })
            | Self::ClaimDropped(ClaimDropped { app, node, .. }) => (Some(app), Some(node)),
            Self::PreemptionAdvised(advice) => (Some(&advice.app), Some(&advice.node)),
            Self::ClaimMade(made) => (Some(&made.app), Some(&made.node)),
            Self::VictimWarned(warned) => (Some(&warned.app), Some(&warned.node)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A new kind of event comes with a new stored log.
    #[test]
    fn the_stored_logs_hold_every_kind_of_event() {
        let logs = [
            include_str!("../../../tests/fixtures/log-1.sql"),
            include_str!("../../../tests/fixtures/log-2.sql"),
            include_str!("../../../tests/fixtures/log-3.sql"),
            include_str!("../../../tests/fixtures/log-4.sql"),
            include_str!("../../../tests/fixtures/log-5.sql"),
            include_str!("../../../tests/fixtures/log-6.sql"),
            include_str!("../../../tests/fixtures/log-7.sql"),
        ]
        .concat();
        for kind in Event::KINDS {
            assert!(logs.contains(&format!(",'{kind}',")), "no stored log has {kind}");
        }
    }
}

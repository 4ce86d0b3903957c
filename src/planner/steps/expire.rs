//! The first step of a cycle: giving up on silent nodes and on containers that do not start or do
//! not die, and draining.

use imbl::OrdMap;

use super::drain::drain;
use crate::cluster::{
    DropCause, EndCause, Event, Journal, KillCause, Name, NodeKey, RemovalCause, Seq, Time, Timeout,
};

pub fn expire(journal: &mut Journal, silent: &[Name]) {
    let mut nodes: Vec<_> = silent.iter().filter_map(|id| journal.node_key(id)).collect();
    nodes.sort_by_key(|&node| journal.nodes[node].seq);
    nodes.dedup();
    for node in nodes {
        journal.remove_node(node, RemovalCause::Timeout);
    }

    let (config, now) = (journal.config.clone(), journal.now);
    while let Some((node, seq)) = overdue(&journal.index.unreported, config.start_timeout, now) {
        journal.end_container(node, seq, EndCause::StartTimeout, None);
    }
    while let Some((node, seq)) = overdue(&journal.index.dying, config.kill_timeout, now) {
        mark_stuck(journal, node, seq);
    }
    drain(journal);
    journal.remove_vacant_queues();
}

fn overdue(
    waits: &OrdMap<(Time, Seq), NodeKey>,
    timeout: Timeout,
    now: Time,
) -> Option<(NodeKey, Seq)> {
    let &((since, seq), node) = waits.get_min()?;
    timeout.has_passed(since, now).then_some((node, seq))
}

fn mark_stuck(journal: &mut Journal, node: NodeKey, seq: Seq) {
    let container = journal.container_at(node, seq);
    let record = container.preemption().map(|id| &journal.preemptions[&id]);
    let claim = record.and_then(|record| journal.claim(record.claim)).cloned();
    journal.record(Event::ContainerStuck(journal.reference(node, seq)));
    if let Some(claim) = claim {
        journal.drop_claim(&claim, DropCause::VictimStuck);
    }
}

/// How many of a cycle's events are from this step.
pub fn length_of_expiry(events: &[Event]) -> usize {
    events.iter().rposition(is_expiry).map_or(0, |last| last + 1)
}

/// Whether it can only be from this step. Every kind is named, so that none is forgotten.
fn is_expiry(event: &Event) -> bool {
    use Event::*;
    let by_expiry = |cause| matches!(cause, DropCause::NodeLost | DropCause::VictimStuck);
    match event {
        ContainerEnded(_) | ContainerStuck(_) | NodeRemoved(_) | AppFinished(_) => true,
        AppAdmitted(_) | QueueRemoved(_) | DrainWarned(_) => true,
        VictimSpared(spared) => by_expiry(spared.cause),
        ClaimDropped(dropped) => by_expiry(dropped.cause),
        KillOrdered(kill) => kill.cause == KillCause::Drained,

        ContainerPlaced(_) | ClaimMade(_) | VictimWarned(_) | ClaimDue(_) => false,
        ReservationMade(_) | ReservationEnded(_) | PreemptionAdvised(_) => false,
        StarvationChanged(_) | RequestBlocked(_) | RequestUnblocked(_) | PlanMade(_) => false,
        // These come from commands.
        Configured(_) | ClockAdvanced(_) | QueueMade(_) => false,
        NodeJoined(_) | NodeChanged(_) | NodeHeard(_) => false,
        NodeUnresponsive(_) | NodeResponded(_) => false,
        GraceExtended(_) | ContainerCheckpointed(_) => false,
        NodeCordoned(_) | NodeUncordoned(_) | AppRegistered(_) | AppReweighted(_) => false,
        RequestMade(_) | RequestChanged(_) | RequestWithdrawn(_) => false,
        ContainerAdopted(_) | ContainerRejected(_) | ContainerStarted(_) => false,
    }
}

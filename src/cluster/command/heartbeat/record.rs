//! Logs the events that a heartbeat calls for.

use super::diff::HeartbeatDiff;
use super::names::Counted;
use super::protocol::{Exit, Heartbeat};
use crate::cluster::command::Finished;
use crate::cluster::command::transaction::Transaction;
use crate::cluster::log::event::{
    ContainerCheckpointed, ContainerProtected, ContainerRef, Event, KillProlonged, NodeDescribed,
    NodeHeard, NodeRef,
};
use crate::cluster::log::{EndCause, KillCause, Labels, RemovalCause};
use crate::cluster::state::Cluster;
use crate::cluster::state::model::NodeKey;
use crate::cluster::types::{ConflictKind, Name, Refusal, Seq, Time, limits};

impl Cluster {
    fn check_limits(
        &self,
        node: Option<NodeKey>,
        report: &Heartbeat,
        counted: &Counted,
        diff: &HeartbeatDiff,
    ) -> Result<(), Refusal> {
        if report.labels.len() > limits::LABELS {
            let why = format!("has more than {} labels", limits::LABELS);
            return Err(Refusal::invalid("labels", why));
        }
        if node.is_none() && self.nodes.len() >= limits::NODES {
            let why = format!("the cluster is at its limit of {} nodes", limits::NODES);
            return Err(Refusal::conflict(ConflictKind::LimitReached, "node", why));
        }
        if !diff.unknown.is_empty()
            && self.index.containers + diff.unknown.len() > limits::CONTAINERS
        {
            let why = format!("the cluster is at its limit of {} containers", limits::CONTAINERS);
            return Err(Refusal::conflict(ConflictKind::LimitReached, "containers", why));
        }
        self.check_amounts("capacity", node, &counted.capacity)?;
        for size in diff.unknown.iter().filter_map(|container| container.resources.as_ref()) {
            self.check_amounts("containers", node, size)?;
        }
        self.check_names(counted, &diff.unknown)
    }
}

impl Transaction<'_> {
    pub(in crate::cluster) fn heartbeat(
        &mut self,
        id: &Name,
        report: &Heartbeat,
        finished: &Finished,
    ) -> Result<(), Refusal> {
        let known = self.node_key(id);
        let counted = self.count_capacity(known, report);
        let diff = report.diff(known.map(|node| &self.nodes[node]), &counted.capacity)?;
        if diff.is_empty() {
            return Ok(());
        }
        self.check_limits(known, report, &counted, &diff)?;

        if let Some((other, names)) = &counted.given_up {
            self.give_up_names(*other, names);
        }
        if diff.described {
            let described = NodeDescribed {
                node: id.clone(),
                rack: report.rack.clone(),
                capacity: counted.capacity,
                labels: report.labels.clone(),
                interval: report.interval,
                instance: report.instance.clone(),
                address: report.address.clone(),
            };
            let event = if known.is_some() { Event::NodeChanged } else { Event::NodeJoined };
            self.record(event(described));
        }
        let node = self.node_key(id).expect("the node has joined");
        if diff.returned {
            self.record(Event::NodeResponded(NodeRef { node: id.clone() }));
        }
        for seq in diff.started {
            self.container_started(node, seq);
        }
        for (seq, at) in diff.checkpointed {
            self.container_checkpointed(node, seq, at);
        }
        for (seq, protected) in diff.protected {
            self.container_protected(node, seq, protected);
        }
        for (seq, gone_by) in diff.prolonged {
            let ContainerRef { container, node, app } = self.container_ref(node, seq);
            self.record(Event::KillProlonged(KillProlonged { container, node, app, gone_by }));
        }
        // Adoptions come before ends, or an app whose one container was replaced would be done.
        let has_adopted = !diff.unknown.is_empty();
        for container in diff.unknown {
            self.adopt_or_reject(node, container, report.authoritative, finished);
            let seq = self.seq;
            if let Some(at) = container.checkpointed_at {
                self.container_checkpointed(node, seq, at);
            }
            if container.protected {
                self.container_protected(node, seq, true);
            }
        }
        for (seq, exit) in diff.left {
            // An adoption may have ended a container that was placed for the same unit.
            if has_adopted && !self.nodes[node].containers.iter().any(|it| it.seq == seq) {
                continue;
            } else if diff.taken_over && exit.is_none() {
                self.end_container(node, seq, EndCause::NodeLost, None);
            } else {
                self.container_exited(node, seq, exit, diff.leaving);
            }
        }
        if diff.leaving {
            self.remove_node(node, RemovalCause::Deleted);
        } else if let Some(beat) = report.beat() {
            self.record(Event::NodeHeard(NodeHeard { node: id.clone(), beat }));
        }
        Ok(())
    }

    fn give_up_names(&mut self, node: NodeKey, names: &[Name]) {
        let node = &self.nodes[node];
        self.record(Event::NodeChanged(NodeDescribed {
            node: node.id.clone(),
            rack: node.rack.clone(),
            capacity: node.capacity.named.without(|name| names.contains(name)),
            labels: Labels::clone(&node.labels),
            interval: node.interval,
            instance: node.instance.clone(),
            address: node.address.clone(),
        }));
    }

    fn container_checkpointed(&mut self, node: NodeKey, seq: Seq, checkpointed_at: Time) {
        let ContainerRef { container, node, app } = self.container_ref(node, seq);
        let checkpointed = ContainerCheckpointed { container, node, app, checkpointed_at };
        self.record(Event::ContainerCheckpointed(checkpointed));
    }

    fn container_protected(&mut self, node: NodeKey, seq: Seq, protected: bool) {
        let ContainerRef { container, node, app } = self.container_ref(node, seq);
        self.record(Event::ContainerProtected(ContainerProtected {
            container,
            node,
            app,
            protected,
        }));
    }

    /// The node's flags count for a running container. For any other the service knows the cause,
    /// and a node may set `interrupted` merely for having passed the warning on. But a gang may
    /// have failed because this node went down, which then requeues it.
    fn container_exited(&mut self, node: NodeKey, seq: Seq, exit: Option<&Exit>, leaving: bool) {
        let code = exit.and_then(|exit| exit.exit_code);
        let failure = exit.filter(|_| code != Some(0));
        let container = self.container_at(node, seq);
        let known_cause = container.stop_cause();
        let is_refused = !container.reported && exit.is_some_and(|exit| exit.refused);
        let went_down = leaving || code.is_none();
        let cause = if is_refused && known_cause.is_none() {
            EndCause::Refused
        } else if failure.is_some_and(|exit| exit.over_memory) && known_cause.is_none() {
            EndCause::MemoryLimit
        } else if failure.is_some_and(|exit| exit.interrupted)
            && known_cause.is_none_or(|cause| cause == KillCause::Gang && went_down)
        {
            EndCause::Interrupted
        } else {
            self.cause_of_leaving(node, seq, code)
        };
        self.end_measured(node, seq, cause, code, exit.and_then(|exit| exit.peak_memory_mb));
    }
}

//! Validates a heartbeat, and compares it with what is known of its node.

use foldhash::{HashMap, HashMapExt};

use super::address::check_address;
use super::protocol::{Exit, Heartbeat, Reported};
use crate::cluster::state::Cluster;
use crate::cluster::state::model::{Node, Phase};
use crate::cluster::types::{ConflictKind, Refusal, Resources, Seq, Span, Time, limits};

/// How a heartbeat differs from what is known of its node.
#[derive(Default)]
pub(super) struct HeartbeatDiff<'a> {
    /// The node is new, or its description has changed.
    pub described: bool,
    /// The node was unresponsive.
    pub returned: bool,
    /// Another agent now reports for the node, so containers that it does not list are lost.
    pub taken_over: bool,
    pub started: Vec<Seq>,
    pub checkpointed: Vec<(Seq, Time)>,
    /// The containers whose protection begins or ends.
    pub protected: Vec<(Seq, bool)>,
    pub prolonged: Vec<(Seq, Time)>,
    pub left: Vec<(Seq, Option<&'a Exit>)>,
    pub unknown: Vec<&'a Reported>,
    pub leaving: bool,
}

enum Listed<'a> {
    Present(&'a Reported),
    Exited(&'a Exit),
}

impl Listed<'_> {
    fn checkpointed_at(&self) -> Option<Time> {
        match self {
            Self::Present(reported) => reported.checkpointed_at,
            Self::Exited(exit) => exit.checkpointed_at,
        }
    }
}

impl HeartbeatDiff<'_> {
    pub(super) fn is_empty(&self) -> bool {
        !self.described
            && !self.returned
            && !self.leaving
            && self.started.is_empty()
            && self.checkpointed.is_empty()
            && self.protected.is_empty()
            && self.prolonged.is_empty()
            && self.left.is_empty()
            && self.unknown.is_empty()
    }
}

impl Heartbeat {
    fn entries_by_id(&self) -> Result<HashMap<&str, Listed<'_>>, Refusal> {
        let lengths = [("containers", self.containers.len()), ("exited", self.exited.len())];
        if let Some((field, count)) = lengths.iter().find(|(_, n)| *n > limits::CONTAINERS_PER_NODE)
        {
            let why = format!("has {count} entries; the limit is {}", limits::CONTAINERS_PER_NODE);
            return Err(Refusal::invalid(*field, why));
        }
        let mut entries = HashMap::with_capacity(self.containers.len() + self.exited.len());
        for (index, reported @ Reported { id, .. }) in self.containers.iter().enumerate() {
            if entries.insert(&**id, Listed::Present(reported)).is_some() {
                let why = format!("{id} is listed twice");
                return Err(Refusal::invalid(format!("containers[{index}].id"), why));
            }
        }
        for (index, exit @ Exit { id, .. }) in self.exited.iter().enumerate() {
            if let Some(Listed::Present(_)) = entries.insert(id, Listed::Exited(exit)) {
                let why = format!("{id} is also listed in containers");
                return Err(Refusal::invalid(format!("exited[{index}].id"), why));
            }
        }
        Ok(entries)
    }

    /// Whether the heartbeat comes from a new agent. That is refused unless the node is
    /// unresponsive.
    fn takes_over(&self, node: &Node) -> Result<bool, Refusal> {
        let is_another = node.instance.is_some() && node.instance != self.instance;
        if is_another && !node.unresponsive {
            let why = format!(
                "another agent is reporting as {}; give this one another name, or stop that one and \
                 wait until the node is unresponsive",
                node.id
            );
            return Err(Refusal::conflict(ConflictKind::NodeNameInUse, "instance", why));
        }
        Ok(is_another)
    }

    /// `capacity` is the part of the reported one that counts.
    pub(super) fn diff(
        &self,
        node: Option<&Node>,
        capacity: &Resources,
    ) -> Result<HeartbeatDiff<'_>, Refusal> {
        if self.interval == Some(Span::ZERO) {
            return Err(Refusal::invalid("interval", "must be longer than 0s"));
        }
        if let Some(address) = &self.address {
            check_address(address).map_err(|why| Refusal::invalid("address", why))?;
        }
        let taken_over = node.map_or(Ok(false), |node| self.takes_over(node))?;
        self.check_not_before(node.and_then(|node| node.beat.as_ref()))?;
        let mut entries = self.entries_by_id()?;
        if self.leaving && node.is_none() {
            return Ok(HeartbeatDiff::default());
        }
        let same = |node: &Node| {
            (&node.rack, &node.address) == (&self.rack, &self.address)
                && *node.labels == self.labels
                && node.capacity.named == *capacity
                && (node.interval, &node.instance) == (self.interval, &self.instance)
        };
        let mut diff = HeartbeatDiff {
            described: !node.is_some_and(same),
            returned: node.is_some_and(|node| node.unresponsive),
            taken_over,
            leaving: self.leaving,
            ..HeartbeatDiff::default()
        };
        for container in node.iter().flat_map(|node| &node.containers) {
            let entry = entries.remove(&*container.id);
            let is_refused = matches!(entry, Some(Listed::Exited(exit)) if exit.refused);
            if entry.is_some() && !container.reported && !is_refused {
                diff.started.push(container.seq);
            }
            let checkpoint = entry.as_ref().and_then(Listed::checkpointed_at);
            let new = checkpoint.filter(|_| checkpoint != container.reported_checkpoint);
            diff.checkpointed.extend(new.map(|at| (container.seq, at)));
            match entry {
                Some(Listed::Present(&Reported { protected, gone_by, .. })) => {
                    let seq = container.seq;
                    diff.protected
                        .extend((protected != container.protected).then_some((seq, protected)));
                    let is_later = |at: &Time| matches!(&container.phase, Phase::Killing(kill) if !kill.stuck && *at > kill.since);
                    diff.prolonged.extend(gone_by.filter(is_later).map(|at| (seq, at)));
                }
                Some(Listed::Exited(exit)) => diff.left.push((container.seq, Some(exit))),
                None if container.reported || container.phase != Phase::Running => {
                    diff.left.push((container.seq, None));
                }
                None => {}
            }
        }
        if !entries.is_empty() {
            diff.unknown.extend(self.containers.iter().filter(|c| entries.contains_key(&*c.id)));
        }
        Ok(diff)
    }
}

impl Cluster {
    /// Whether a heartbeat would log nothing, so that it can be answered without the writer.
    pub fn is_heartbeat_redundant(&self, node: &str, report: &Heartbeat) -> Result<bool, Refusal> {
        let node = self.node_key(node);
        let capacity = self.count_capacity(node, report).capacity;
        Ok(report.diff(node.map(|node| &self.nodes[node]), &capacity)?.is_empty())
    }
}

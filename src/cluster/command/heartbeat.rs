//! The node protocol: what a heartbeat changes, and the orders that answer it.

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Finished;
use crate::cluster::log::event::{
    ContainerCheckpointed, ContainerRef, NodeDescribed, NodeHeard, NodeRef,
};
use crate::cluster::types::limits;
use crate::cluster::{
    Beat, Cluster, EndCause, Event, KillCause, Labels, Name, Node, NodeKey, Payload, Phase,
    Refusal, RemovalCause, Resources, Seq, Span, Time, Transaction,
};

/// Everything on a node now. Unknown fields are ignored, so that a newer agent can talk to an
/// older service.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Heartbeat {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rack: Option<Name>,
    pub capacity: Resources,
    /// What requests may require of it, such as `{"gpu_model": "a100"}`.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    /// How often the node reports. If it misses ten heartbeats it is unresponsive, and is given
    /// nothing new until the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<Span>,
    /// Names the agent, and outlasts its restarts. Another is refused until this one is unresponsive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<Name>,
    /// Changes when the agent restarts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boot: Option<Name>,
    /// Rises with each heartbeat under one `boot`, so that a late one is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(format = "uint64")]
    pub seq: Option<u64>,
    /// Every container on the node, from the moment that its `start` arrived.
    pub containers: Vec<Reported>,
    /// Exit codes, and containers that came and went since the last heartbeat. Repeat an entry
    /// until a heartbeat is answered with 200.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exited: Vec<Exit>,
    /// The node is shutting down. Once `exited` is recorded it is given up, as by `DELETE`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leaving: bool,
}

/// Only `id` is needed for a container that the service placed. Any other is adopted from the rest.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Reported {
    pub id: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<Name>,
    /// With `index`, the unit that it was started for, which is then not started a second time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub master: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When it last saved its work. Only the time since then is at stake if it is preempted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpointed_at: Option<Time>,
}

impl Reported {
    pub fn by_id(id: Name) -> Self {
        Self {
            id,
            app: None,
            request: None,
            index: None,
            resources: None,
            master: false,
            started_at: None,
            checkpointed_at: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Exit {
    pub id: Name,
    #[serde(default)]
    pub exit_code: Option<i64>,
    /// The node cut it short, so that a code other than 0 is no failure of its own: it passed on a
    /// warning that has been lifted since, or it was shut down.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
}

impl Exit {
    pub fn with_code(id: Name, code: i64) -> Self {
        Self { id, exit_code: Some(code), interrupted: false }
    }
}

/// What a node must do. Each order is repeated until a heartbeat shows it carried out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Orders {
    pub start: Vec<StartOrder>,
    /// A warning that is no longer listed has been lifted.
    pub warn: Vec<WarnOrder>,
    pub kill: Vec<KillOrder>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StartOrder {
    pub id: Name,
    pub app: Name,
    pub request: Name,
    /// Which of the request's units this is. A requeued unit keeps its index.
    pub index: u32,
    pub resources: Resources,
    #[schema(value_type = Option<Value>)]
    pub payload: Option<Payload>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WarnOrder {
    pub id: Name,
    pub kill_at: Time,
    /// Null if the node is being drained.
    pub preemption: Option<Uuid>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct KillOrder {
    pub id: Name,
    #[serde(deserialize_with = "any_cause")]
    pub cause: KillCause,
    pub preemption: Option<Uuid>,
}

/// An agent must still obey a later service, which may have causes that it does not know.
fn any_cause<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<KillCause, D::Error> {
    let word = serde_json::Value::deserialize(deserializer)?;
    Ok(KillCause::deserialize(word).unwrap_or(KillCause::Unknown))
}

/// How a heartbeat differs from what is known of its node.
#[derive(Default)]
struct News<'a> {
    described: bool,
    /// The node was unresponsive.
    returned: bool,
    /// Another agent now speaks for the node, so what it does not list was lost with the last.
    taken_over: bool,
    started: Vec<Seq>,
    checkpointed: Vec<(Seq, Time)>,
    left: Vec<(Seq, Option<&'a Exit>)>,
    unknown: Vec<&'a Reported>,
    leaving: bool,
}

enum Sighting<'a> {
    Present(&'a Reported),
    Exited(&'a Exit),
}

impl News<'_> {
    fn is_empty(&self) -> bool {
        !self.described
            && !self.returned
            && !self.leaving
            && self.started.is_empty()
            && self.checkpointed.is_empty()
            && self.left.is_empty()
            && self.unknown.is_empty()
    }
}

impl Heartbeat {
    pub fn beat(&self) -> Option<Beat> {
        self.seq.map(|seq| Beat { boot: self.boot.clone(), seq })
    }

    /// Refuses a heartbeat that the one numbered `seen` has overtaken.
    pub fn check_not_before(&self, seen: Option<&Beat>) -> Result<(), Refusal> {
        match (self.seq, seen.filter(|seen| seen.boot == self.boot)) {
            (Some(seq), Some(seen)) if seq < seen.seq => Err(Refusal::conflict(
                "seq",
                format!("{seq} is late: {} was seen under this boot", seen.seq),
            )),
            _ => Ok(()),
        }
    }

    fn sightings(&self) -> Result<HashMap<&str, Sighting<'_>>, Refusal> {
        let lengths = [("containers", self.containers.len()), ("exited", self.exited.len())];
        if let Some((field, count)) = lengths.iter().find(|(_, n)| *n > limits::CONTAINERS_PER_NODE)
        {
            let why = format!("has {count} entries; the limit is {}", limits::CONTAINERS_PER_NODE);
            return Err(Refusal::invalid(*field, why));
        }
        let mut sightings = HashMap::with_capacity(self.containers.len() + self.exited.len());
        for (index, reported @ Reported { id, .. }) in self.containers.iter().enumerate() {
            if sightings.insert(&**id, Sighting::Present(reported)).is_some() {
                let why = format!("{id} is listed twice");
                return Err(Refusal::invalid(format!("containers[{index}].id"), why));
            }
        }
        for (index, exit @ Exit { id, .. }) in self.exited.iter().enumerate() {
            if let Some(Sighting::Present(_)) = sightings.insert(id, Sighting::Exited(exit)) {
                let why = format!("{id} is also listed in containers");
                return Err(Refusal::invalid(format!("exited[{index}].id"), why));
            }
        }
        Ok(sightings)
    }

    /// Whether this is another agent than the node's own, which is allowed only once that is silent.
    fn takes_over(&self, node: &Node) -> Result<bool, Refusal> {
        let is_another = node.instance.is_some() && node.instance != self.instance;
        if is_another && !node.unresponsive {
            let why = format!(
                "another agent is reporting as {}; give this one another name, or stop that one and \
                 wait until the node is unresponsive",
                node.id
            );
            return Err(Refusal::conflict("instance", why));
        }
        Ok(is_another)
    }

    fn news(&self, node: Option<&Node>) -> Result<News<'_>, Refusal> {
        if self.interval == Some(Span::ZERO) {
            return Err(Refusal::invalid("interval", "must be longer than 0s"));
        }
        let taken_over = node.map_or(Ok(false), |node| self.takes_over(node))?;
        self.check_not_before(node.and_then(|node| node.beat.as_ref()))?;
        let mut sightings = self.sightings()?;
        if self.leaving && node.is_none() {
            return Ok(News::default());
        }
        let same = |node: &Node| {
            node.rack == self.rack
                && *node.labels == self.labels
                && node.capacity.named == self.capacity
                && (node.interval, &node.instance) == (self.interval, &self.instance)
        };
        let mut news = News {
            described: !node.is_some_and(same),
            returned: node.is_some_and(|node| node.unresponsive),
            taken_over,
            leaving: self.leaving,
            ..News::default()
        };
        for container in node.iter().flat_map(|node| &node.containers) {
            let sighting = sightings.remove(&*container.id);
            if sighting.is_some() && !container.reported {
                news.started.push(container.seq);
            }
            match sighting {
                Some(Sighting::Present(reported)) => {
                    let new = reported.checkpointed_at;
                    let new = new.filter(|_| new != container.reported_checkpoint);
                    news.checkpointed.extend(new.map(|at| (container.seq, at)));
                }
                Some(Sighting::Exited(exit)) => news.left.push((container.seq, Some(exit))),
                None if container.reported || container.phase != Phase::Running => {
                    news.left.push((container.seq, None));
                }
                None => {}
            }
        }
        if !sightings.is_empty() {
            news.unknown.extend(self.containers.iter().filter(|c| sightings.contains_key(&*c.id)));
        }
        Ok(news)
    }
}

impl Cluster {
    /// Whether a heartbeat would log nothing, so that it can be answered without the writer.
    pub fn already_knows(&self, node: &str, report: &Heartbeat) -> Result<bool, Refusal> {
        Ok(report.news(self.node_key(node).map(|node| &self.nodes[node]))?.is_empty())
    }

    /// The starts stop once their payloads fill a body. The rest follow as those are reported.
    pub fn orders(&self, node: &str) -> Orders {
        let (mut orders, mut payload_bytes) = (Orders::default(), 0);
        for container in self.node_key(node).iter().flat_map(|&node| &self.nodes[node].containers) {
            let id = || container.id.clone();
            match (&container.phase, container.unit()) {
                (Phase::Killing(kill), _) => orders.kill.push(KillOrder {
                    id: id(),
                    cause: kill.cause,
                    preemption: kill.preemption,
                }),
                (&Phase::Warned(preemption), _) => {
                    let kill_at = self.preemptions[&preemption].kill_at;
                    orders.warn.push(WarnOrder { id: id(), kill_at, preemption: Some(preemption) });
                }
                (&Phase::Draining { kill_at, .. }, _) => {
                    orders.warn.push(WarnOrder { id: id(), kill_at, preemption: None });
                }
                (Phase::Running, Some(unit))
                    if !container.reported && payload_bytes < limits::BODY_BYTES =>
                {
                    let request = &self.requests[unit.request];
                    payload_bytes += request.spec.payload_bytes();
                    orders.start.push(StartOrder {
                        id: id(),
                        app: self.apps[request.app].id.clone(),
                        request: request.id.clone(),
                        index: unit.index,
                        resources: container.size.named.clone(),
                        payload: request.spec.payload.clone(),
                    });
                }
                (Phase::Running, _) => {}
            }
        }
        orders
    }

    fn check_room_for(&self, node: &str, report: &Heartbeat, news: &News) -> Result<(), Refusal> {
        if report.labels.len() > limits::LABELS {
            let why = format!("has more than {} labels", limits::LABELS);
            return Err(Refusal::invalid("labels", why));
        }
        if self.node_key(node).is_none() && self.nodes.len() >= limits::NODES {
            let why = format!("the cluster is at its limit of {} nodes", limits::NODES);
            return Err(Refusal::conflict("node", why));
        }
        if !news.unknown.is_empty()
            && self.index.containers + news.unknown.len() > limits::CONTAINERS
        {
            let why = format!("the cluster is at its limit of {} containers", limits::CONTAINERS);
            return Err(Refusal::conflict("containers", why));
        }
        let sizes = news.unknown.iter().filter_map(|container| container.resources.as_ref());
        let names = sizes.flat_map(Resources::names).chain(report.capacity.names());
        let field = match self.dimensions_with(names) {
            Some(_) => return Ok(()),
            None if self.dimensions_with(report.capacity.names()).is_none() => "capacity",
            None => "containers",
        };
        let limit = limits::RESOURCE_NAMES;
        let why = format!("would take the cluster past its limit of {limit} resource names");
        Err(Refusal::invalid(field, why))
    }
}

impl Transaction<'_> {
    pub(super) fn heartbeat(
        &mut self,
        id: &Name,
        report: &Heartbeat,
        finished: &Finished,
    ) -> Result<(), Refusal> {
        let known = self.node_key(id);
        let news = report.news(known.map(|node| &self.nodes[node]))?;
        if news.is_empty() {
            return Ok(());
        }
        self.check_room_for(id, report, &news)?;

        if news.described {
            let described = NodeDescribed {
                node: id.clone(),
                rack: report.rack.clone(),
                capacity: report.capacity.clone(),
                labels: report.labels.clone(),
                interval: report.interval,
                instance: report.instance.clone(),
            };
            self.record(if known.is_some() { Event::NodeChanged } else { Event::NodeJoined }(
                described,
            ));
        }
        let node = self.node_key(id).expect("the node has joined");
        if news.returned {
            self.record(Event::NodeResponded(NodeRef { node: id.clone() }));
        }
        for seq in news.started {
            self.container_started(node, seq);
        }
        for (seq, at) in news.checkpointed {
            self.container_checkpointed(node, seq, at);
        }
        // Adoptions come before ends, or an app whose one container was replaced would be done.
        for container in news.unknown {
            self.adopt_or_reject(node, container, finished);
            if let Some(at) = container.checkpointed_at {
                self.container_checkpointed(node, self.seq, at);
            }
        }
        for (seq, exit) in news.left {
            if news.taken_over && exit.is_none() {
                self.end_container(node, seq, EndCause::NodeLost, None);
            } else {
                self.container_exited(node, seq, exit);
            }
        }
        if news.leaving {
            self.remove_node(node, RemovalCause::Deleted);
        } else if let Some(beat) = report.beat() {
            self.record(Event::NodeHeard(NodeHeard { node: id.clone(), beat }));
        }
        Ok(())
    }

    fn container_checkpointed(&mut self, node: NodeKey, seq: Seq, checkpointed_at: Time) {
        let ContainerRef { container, node, app } = self.reference(node, seq);
        let checkpointed = ContainerCheckpointed { container, node, app, checkpointed_at };
        self.record(Event::ContainerCheckpointed(checkpointed));
    }

    /// Of a container that is warned or being killed, the service knows the cause better.
    fn container_exited(&mut self, node: NodeKey, seq: Seq, exit: Option<&Exit>) {
        let code = exit.and_then(|exit| exit.exit_code);
        let was_cut_short = exit.is_some_and(|exit| exit.interrupted) && code != Some(0);
        if was_cut_short && self.container_at(node, seq).phase == Phase::Running {
            self.end_container(node, seq, EndCause::Interrupted, code);
        } else {
            self.container_left(node, seq, code);
        }
    }
}

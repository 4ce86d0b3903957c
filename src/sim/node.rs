//! A simulated node, which follows its orders and runs no real process.

use serde::{Deserialize, Serialize};

use crate::cluster::command::{Exit, Heartbeat, Orders, Reported, StartOrder};
use crate::cluster::{Labels, Name, Payload, Resources, Span, Time};

/// The exit code that a shell reports for a process that got SIGKILL.
const KILLED: i64 = 137;

/// The payload that tells a simulated container how long to run. With any other payload, or none,
/// it runs until it is killed.
#[derive(Serialize, Deserialize)]
pub(super) struct SimulatedWork {
    pub run_for: Span,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elastic_run_for: Option<Span>,
    /// The container saves its work this often, counted from its start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint_every: Option<Span>,
}

impl SimulatedWork {
    pub fn payload(&self) -> Payload {
        via_json(self).expect("any JSON is a payload")
    }

    fn length(&self, order: &StartOrder) -> Span {
        let is_elastic = order.gang.as_ref().is_some_and(|gang| gang.rank >= gang.world_size);
        self.elastic_run_for.filter(|_| is_elastic).unwrap_or(self.run_for)
    }
}

fn via_json<T: serde::de::DeserializeOwned>(value: &impl Serialize) -> Option<T> {
    serde_json::from_str(&serde_json::to_string(value).ok()?).ok()
}

/// One running container.
pub struct Process {
    /// What heartbeats say about it.
    pub report: Reported,
    started: Time,
    /// When it ends by itself.
    end: Option<Time>,
    checkpoint_every: Option<Span>,
}

pub struct Node {
    pub id: Name,
    pub capacity: Resources,
    pub labels: Labels,
    pub(super) rack: Option<Name>,
    /// The containers, in the order in which they started.
    pub running: Vec<Process>,
    /// The exits that every heartbeat repeats until one is answered.
    exited: Vec<Exit>,
    /// The earliest deadline among the warnings in the last orders.
    next_kill: Option<Time>,
    /// Whether anything has happened that the service has not acknowledged.
    changed: bool,
}

impl Node {
    pub fn new(id: Name, capacity: Resources) -> Self {
        Self {
            id,
            capacity,
            labels: Labels::new(),
            rack: None,
            running: Vec::new(),
            exited: Vec::new(),
            next_kill: None,
            changed: true,
        }
    }

    pub fn numbered(number: usize, capacity: Resources) -> Self {
        Self::new(Name::known(&format!("node-{number}")), capacity)
    }

    /// When one of its containers next ends by itself or saves its work.
    pub fn next_event_at(&self) -> Option<Time> {
        let checkpoint = |it: &Process| {
            Some(it.report.checkpointed_at.unwrap_or(it.started) + it.checkpoint_every?)
        };
        self.running.iter().flat_map(|it| [it.end, checkpoint(it)]).flatten().min()
    }

    /// Whether a heartbeat would tell the service anything.
    pub fn needs_heartbeat(&self, now: Time) -> bool {
        self.changed || self.next_event_at().is_some_and(|at| at <= now)
    }

    /// Whether the grace of a warning has run out, so that a heartbeat may bring a kill.
    pub fn expects_kill(&self, now: Time) -> bool {
        self.next_kill.is_some_and(|kill| kill <= now)
    }

    pub fn heartbeat(&mut self, now: Time) -> Heartbeat {
        let done = self.running.extract_if(.., |it| it.end.is_some_and(|end| end <= now));
        self.exited.extend(done.map(|it| Exit::with_code(it.report.id, 0)));
        self.changed |= !self.exited.is_empty();
        for Process { report, started, checkpoint_every, .. } in &mut self.running {
            if let Some(every) = *checkpoint_every {
                let count = (now - *started).millis() / every.millis();
                report.checkpointed_at = (count > 0).then(|| *started + every * count);
            }
        }
        Heartbeat {
            capacity: self.capacity.clone(),
            labels: self.labels.clone(),
            rack: self.rack.clone(),
            containers: self.running.iter().map(|it| it.report.clone()).collect(),
            exited: self.exited.clone(),
            ..Heartbeat::default()
        }
    }

    /// Starts a container that was never ordered. Without an `end` it runs until stopped.
    #[cfg(test)]
    pub fn start(&mut self, report: Reported, now: Time, end: Option<Time>) {
        self.run(Process { report, started: now, end, checkpoint_every: None });
    }

    /// Starts a container, unless it is running already.
    fn run(&mut self, process: Process) {
        let id = &process.report.id;
        if self.running.iter().all(|it| it.report.id != *id) {
            // The service refuses a heartbeat that lists an id as both running and exited.
            self.exited.retain(|exit| exit.id != *id);
            self.running.push(process);
            self.changed = true;
        }
    }

    /// Ends a container with this exit code, if it is running.
    pub fn stop(&mut self, id: &Name, code: i64) {
        if let Some(position) = self.running.iter().position(|it| it.report.id == *id) {
            self.running.remove(position);
            self.exited.push(Exit::with_code(id.clone(), code));
            self.changed = true;
        }
    }

    /// Takes the answer to its last heartbeat.
    pub fn obey(&mut self, orders: &Orders, now: Time) {
        self.obey_resuming(orders, now, |_| Span::ZERO);
    }

    /// `saved` says how much of a new container's work its earlier attempts have saved.
    pub(super) fn obey_resuming(
        &mut self,
        orders: &Orders,
        now: Time,
        saved: impl Fn(&Name) -> Span,
    ) {
        self.exited.clear();
        for order in &orders.start {
            let work: Option<SimulatedWork> = via_json(&order.payload);
            self.run(Process {
                report: Reported::by_id(order.id.clone()),
                started: now,
                end: work.as_ref().map(|work| now + work.length(order) - saved(&order.id)),
                checkpoint_every: work.and_then(|work| work.checkpoint_every),
            });
        }
        for order in &orders.kill {
            self.stop(&order.id, KILLED);
        }
        self.next_kill = orders.warn.iter().map(|order| order.kill_at).min();
        self.changed = !orders.start.is_empty() || !orders.kill.is_empty();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::sim::gpus;

    fn at(seconds: i64) -> Time {
        Time::default() + Span::seconds(seconds)
    }

    fn orders(verb: &str, order: Value) -> Orders {
        let mut orders = json!({"start": [], "warn": [], "kill": []});
        orders[verb] = json!([order]);
        via_json(&orders).unwrap()
    }

    /// A node that started `c` at second 10, and has reported it.
    fn running(payload: Value) -> Node {
        let mut node = Node::numbered(1, gpus(8));
        let start = json!({
            "id": "c", "app": "a", "request": "r", "index": 0, "resources": {}, "payload": payload,
        });
        node.obey(&orders("start", start), at(10));
        assert!(node.needs_heartbeat(at(10)));
        assert_eq!(json!(node.heartbeat(at(10)).containers), json!([{"id": "c"}]));
        node.obey(&Orders::default(), at(10));
        node
    }

    #[test]
    fn an_exit_is_repeated_until_a_heartbeat_is_answered() {
        let mut node = running(json!({"run_for": "60s"}));
        assert_eq!(node.next_event_at(), Some(at(70)));
        assert!(!node.needs_heartbeat(at(69)));
        for second in [70, 71] {
            assert!(node.needs_heartbeat(at(second)));
            let report = node.heartbeat(at(second));
            assert!(report.containers.is_empty());
            assert_eq!(json!(report.exited), json!([{"id": "c", "exit_code": 0}]));
        }
        node.obey(&Orders::default(), at(71));
        assert!(!node.needs_heartbeat(at(71)) && node.heartbeat(at(71)).exited.is_empty());
    }

    #[test]
    fn work_of_no_stated_length_runs_until_it_is_killed() {
        let mut node = running(json!({"command": "train"}));
        assert_eq!(node.next_event_at(), None);
        let warning = json!({"id": "c", "kill_at": at(40), "preemption": uuid::Uuid::nil()});
        node.obey(&orders("warn", warning), at(25));
        assert!(!node.expects_kill(at(39)) && node.expects_kill(at(40)));
        node.obey(&orders("kill", json!({"id": "c", "cause": "preempted"})), at(40));
        assert_eq!(json!(node.heartbeat(at(40)).exited), json!([{"id": "c", "exit_code": 137}]));
    }
}

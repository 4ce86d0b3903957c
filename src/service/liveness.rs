//! When each node was last heard. It is not logged, or every heartbeat would be a write.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::cluster::command::Heartbeat;
use crate::cluster::{Beat, Cluster, Name, Refusal, Span, Time};

#[derive(Default)]
struct Heard {
    at: Time,
    beat: Option<Beat>,
}

#[derive(Default)]
struct Ledger {
    nodes: HashMap<Name, Heard>,
    /// For how long in all the service could not listen.
    deaf: Duration,
}

pub struct Liveness {
    /// Silence is timed from here, so that a step in the system clock expires nobody. The manual
    /// clock times it by itself.
    start: Option<Instant>,
    ledger: Mutex<Ledger>,
}

impl Liveness {
    pub fn new(manual: bool) -> Self {
        Self { start: (!manual).then(Instant::now), ledger: Mutex::default() }
    }

    fn open(&self, now: Time) -> (MutexGuard<'_, Ledger>, Time) {
        let ledger = self.ledger.lock().expect("the ledger is never left half written");
        let listened = self.start.map(|start| start.elapsed().saturating_sub(ledger.deaf));
        let elapsed =
            |listened: Duration| Time::default() + Span::from_millis(listened.as_millis() as i64);
        (ledger, listened.map_or(now, elapsed))
    }

    /// Gives every node a full `node_timeout` to report.
    pub fn restart(&self, cluster: &Cluster, now: Time) {
        let (mut ledger, at) = self.open(now);
        for (_, node) in cluster.nodes.iter() {
            ledger.nodes.entry(node.id.clone()).or_default().at = at;
        }
    }

    /// Holds a stall of the service against no node.
    pub fn excuse(&self, stall: Duration) {
        self.open(Time::default()).0.deaf += stall;
    }

    /// Refuses a heartbeat that a later one has overtaken, even one that changed nothing.
    pub fn check(&self, node: &Name, report: &Heartbeat) -> Result<(), Refusal> {
        let (ledger, _) = self.open(Time::default());
        report.check_not_before(ledger.nodes.get(node).and_then(|heard| heard.beat.as_ref()))
    }

    pub fn heard(&self, node: &Name, beat: Option<Beat>, now: Time) {
        let (mut ledger, at) = self.open(now);
        let heard = ledger.nodes.entry(node.clone()).or_default();
        heard.at = at.max(heard.at);
        let is_later = |beat: &Beat| {
            heard.beat.as_ref().is_none_or(|seen| seen.boot != beat.boot || seen.seq < beat.seq)
        };
        if let Some(beat) = beat.filter(is_later) {
            heard.beat = Some(beat);
        }
    }

    pub fn silent_for(&self, node: &Name, now: Time) -> Option<Span> {
        let (ledger, at) = self.open(now);
        ledger.nodes.get(node).map(|heard| at - heard.at)
    }

    /// The nodes whose `node_timeout` has run out.
    pub fn silent(&self, cluster: &Cluster, now: Time) -> Vec<Name> {
        let (ledger, at) = self.open(now);
        let overdue = ledger
            .nodes
            .iter()
            .filter(|(_, heard)| cluster.config.node_timeout.has_passed(heard.at, at));
        overdue
            .map(|(node, _)| node)
            .filter(|node| cluster.node_key(node).is_some())
            .cloned()
            .collect()
    }

    /// Forgets the nodes that have left.
    pub fn tidy(&self, cluster: &Cluster) {
        let (mut ledger, _) = self.open(Time::default());
        if ledger.nodes.len() > cluster.nodes.len() {
            ledger.nodes.retain(|node, _| cluster.node_key(node).is_some());
        }
    }
}

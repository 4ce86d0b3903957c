//! When each node was last heard. It is not logged, or every heartbeat would be a write.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::cluster::command::Heartbeat;
use crate::cluster::{Beat, Cluster, Name, Node, NodeKey, Refusal, Span, Time};

/// How often the writer shows that the service is listening.
pub const PULSE: Duration = Duration::from_millis(100);
/// Time counts against nodes for only this long after a pulse. The rest is a stall of the service.
const LISTENING: Duration = Duration::from_millis(250);

#[derive(Default)]
struct LastHeartbeat {
    at: Time,
    beat: Option<Beat>,
}

#[derive(Default)]
struct LastSeen {
    nodes: HashMap<Name, LastHeartbeat>,
    /// The total time for which the service had been listening, as of the last pulse.
    listened: Duration,
    /// When the last pulse was. Under the manual clock there is none, and that clock times silence.
    pulse: Option<Instant>,
}

impl LastSeen {
    /// The time spent listening so far. Silence is measured in it, so that neither a stall nor a
    /// step of the system clock counts against a node.
    fn listened(&self) -> Option<Duration> {
        self.pulse.map(|pulse| self.listened + pulse.elapsed().min(LISTENING))
    }

    fn is_overdue(&self, node: &Node, at: Time) -> bool {
        node.unresponsive_after().is_some_and(|timeout| {
            !node.unresponsive && self.nodes.get(&node.id).is_some_and(|it| at - it.at >= timeout)
        })
    }
}

pub struct Liveness {
    last_seen: Mutex<LastSeen>,
}

impl Liveness {
    pub fn new(manual: bool) -> Self {
        Self {
            last_seen: Mutex::new(LastSeen {
                pulse: (!manual).then(Instant::now),
                ..LastSeen::default()
            }),
        }
    }

    /// Also returns the present on the scale that times silence, which is `now` only under the
    /// manual clock.
    fn lock(&self, now: Time) -> (MutexGuard<'_, LastSeen>, Time) {
        let last_seen = self.last_seen.lock().expect("the ledger is never left half written");
        let listened = last_seen.listened();
        let elapsed =
            |listened: Duration| Time::default() + Span::from_millis(listened.as_millis() as i64);
        (last_seen, listened.map_or(now, elapsed))
    }

    /// Restarts every node's timeout.
    pub fn restart(&self, cluster: &Cluster, now: Time) {
        let (mut last_seen, at) = self.lock(now);
        for (_, node) in cluster.nodes.iter() {
            last_seen.nodes.entry(node.id.clone()).or_default().at = at;
        }
    }

    pub fn pulse(&self) {
        let (mut last_seen, _) = self.lock(Time::default());
        if let Some(listened) = last_seen.listened() {
            last_seen.listened = listened;
            last_seen.pulse = Some(Instant::now());
        }
    }

    /// Refuses a heartbeat that a later one has overtaken, even one that changed nothing.
    pub fn check(&self, node: &Name, report: &Heartbeat) -> Result<(), Refusal> {
        let (last_seen, _) = self.lock(Time::default());
        report.check_not_before(last_seen.nodes.get(node).and_then(|heard| heard.beat.as_ref()))
    }

    pub fn heard(&self, node: &Name, beat: Option<Beat>, now: Time) {
        let (mut last_seen, at) = self.lock(now);
        let heard = last_seen.nodes.entry(node.clone()).or_default();
        heard.at = at.max(heard.at);
        let is_later = |beat: &Beat| {
            heard.beat.as_ref().is_none_or(|seen| seen.boot != beat.boot || seen.seq < beat.seq)
        };
        if let Some(beat) = beat.filter(is_later) {
            heard.beat = Some(beat);
        }
    }

    pub fn silent_for(&self, node: &Name, now: Time) -> Option<Span> {
        let (last_seen, at) = self.lock(now);
        last_seen.nodes.get(node).map(|heard| at - heard.at)
    }

    /// The nodes whose `node_timeout` has run out.
    pub fn silent(&self, cluster: &Cluster, now: Time) -> Vec<Name> {
        let (last_seen, at) = self.lock(now);
        let overdue = last_seen
            .nodes
            .iter()
            .filter(|(_, heard)| cluster.config.node_timeout.has_passed(heard.at, at));
        overdue
            .map(|(node, _)| node)
            .filter(|node| cluster.node_key(node).is_some())
            .cloned()
            .collect()
    }

    /// The nodes that have missed too many heartbeats and are not yet marked, oldest first.
    pub fn overdue(&self, cluster: &Cluster, now: Time) -> Vec<NodeKey> {
        let (last_seen, at) = self.lock(now);
        let nodes = cluster.index.nodes.values().copied();
        nodes.filter(|&node| last_seen.is_overdue(&cluster.nodes[node], at)).collect()
    }

    pub fn is_overdue(&self, cluster: &Cluster, node: &Name, now: Time) -> bool {
        let (last_seen, at) = self.lock(now);
        cluster.node_key(node).is_some_and(|node| last_seen.is_overdue(&cluster.nodes[node], at))
    }

    /// Forgets the nodes that have left.
    pub fn forget_departed(&self, cluster: &Cluster) {
        let (mut last_seen, _) = self.lock(Time::default());
        if last_seen.nodes.len() > cluster.nodes.len() {
            last_seen.nodes.retain(|node, _| cluster.node_key(node).is_some());
        }
    }
}

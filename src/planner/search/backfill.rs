//! Finding the free room on reserved nodes that a unit with a time limit may use.

use foldhash::HashMap;

use super::node_fit::Fit;
use crate::cluster::{Cluster, Level, NodeKey, Request, RequestKey, Time};
use crate::planner::policy::backfill::{gone_by, starts_at};
use crate::planner::policy::room::UsageBasis;

/// Keeps the start times of the reservations for one cycle.
pub struct Backfill {
    now: Time,
    start_times: HashMap<RequestKey, Option<Time>>,
    pub steps: u64,
}

impl Backfill {
    pub fn new(now: Time) -> Self {
        Self { now, start_times: HashMap::default(), steps: 0 }
    }

    /// The caller must report every change in a node's load.
    pub fn note_change(&mut self, cluster: &Cluster, node: NodeKey) {
        if let Some(holder) = cluster.nodes[node].reserved_for {
            self.start_times.remove(&holder);
        }
    }

    /// The best reserved node for one unit, at the tightest level that has one.
    pub fn find(&mut self, cluster: &Cluster, request: &Request) -> Option<(Level, NodeKey)> {
        let gone =
            gone_by(cluster, request, self.now).filter(|_| !cluster.reservations.is_empty())?;
        let reach = cluster.reach(request);
        let offers = cluster.reservations.values().flat_map(|it| &it.holds).filter_map(|hold| {
            self.steps += 1;
            let node = &cluster.nodes[hold.node];
            let is_usable = UsageBasis::Now.fits(&node.load, &request.ask, &node.capacity)
                && node.has_slot_for(&request.ask)
                && reach.may_run_on(node)
                && self.takes(cluster, hold.node, gone);
            is_usable.then(|| {
                (reach.level_of(node), Fit::new(cluster, hold.node, &request.ask, UsageBasis::Now))
            })
        });
        offers.min().map(|(level, fit)| (level, fit.node))
    }

    /// Whether a reserved node takes work that will be `gone` by then.
    pub fn takes(&mut self, cluster: &Cluster, node: NodeKey, gone: Time) -> bool {
        let Some(holder) = cluster.nodes[node].reserved_for else { return false };
        let start = self.start_times.entry(holder).or_insert_with(|| {
            let reservation = cluster.reservation(&cluster.requests[holder])?;
            self.steps += 20 * reservation.holds.len() as u64;
            starts_at(cluster, reservation, self.now)
        });
        start.is_some_and(|start| gone <= start)
    }
}

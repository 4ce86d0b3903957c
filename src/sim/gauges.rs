//! Measures each leaf's fair share over a run, the time that it spent starved or below it, and the
//! room that its reservations kept idle.

use std::collections::BTreeMap;

use super::Scenario;
use crate::cluster::{Cluster, Name, Portion, Queue, Span, Time};

pub struct Gauges {
    /// The resource for which fair shares are recorded.
    resource: Name,
    /// There is a gauge for every leaf that has a job.
    pub queues: BTreeMap<Name, Gauge>,
}

#[derive(Default)]
pub struct Gauge {
    pub starved_millis: i64,
    pub below_share_millis: i64,
    /// For each resource, the free amount on the nodes that it had reserved, times the seconds.
    pub idle_reserved: Portion,
    /// Each change in the leaf's fair share, with its time.
    pub shares: Vec<(Time, f64)>,
}

impl Gauges {
    pub fn new(scenario: &Scenario) -> Self {
        let queues = scenario.apps.iter().map(|app| (app.queue.clone(), Gauge::default()));
        Self { resource: scenario.setup.scarcest.clone(), queues: queues.collect() }
    }

    /// Accounts for the time from `now` until `next`, during which the cluster does not change.
    pub fn measure(&mut self, cluster: &Cluster, now: Time, next: Time) {
        let kind = cluster.dimensions.position(&self.resource).expect("the nodes have it");
        for (name, gauge) in &mut self.queues {
            // A queue that is made on demand comes and goes.
            let found = cluster
                .queue_key(name)
                .map(|key| (&cluster.queues[key], &cluster.shares()[key].fair));
            let share = found.map_or(0.0, |(_, fair)| fair.share[kind]);
            if gauge.shares.last().is_none_or(|&(_, last)| last != share) {
                gauge.shares.push((now, share));
            }
            let Some((queue, fair)) = found else { continue };
            if queue.waiting_below > 0 && fair.is_below(&queue.load.usage) {
                gauge.below_share_millis += (next - now).millis();
            }
            gauge.starved_millis += starves_at(queue).map_or(0, |at| (next - at.max(now)).millis());
        }
        self.measure_reservations(cluster, next - now);
    }

    fn measure_reservations(&mut self, cluster: &Cluster, span: Span) {
        for reservation in cluster.reservations.values() {
            let leaf = cluster.leaf(cluster.requests[reservation.request].app);
            let idle = &mut self.queues.get_mut(&leaf.name).expect("it has a job").idle_reserved;
            for (node, _) in reservation.rooms() {
                let node = &cluster.nodes[node];
                for (name, capacity) in node.capacity.named.iter() {
                    let kind = cluster.dimensions.position(name).expect("the node has it");
                    let free = capacity.saturating_sub(node.load.usage[kind]);
                    *idle.entry(name.clone()).or_default() += free as f64 * span.as_seconds();
                }
            }
        }
    }
}

fn starves_at(Queue { clocks, settings, .. }: &Queue) -> Option<Time> {
    let clocks = [
        (clocks.fair_share, settings.fair_share_timeout),
        (clocks.min_share, settings.min_share_timeout),
    ];
    clocks.into_iter().filter_map(|(since, timeout)| timeout.deadline(since?)).min()
}

//! A queue, with its usage against its shares.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::amounts::{portion, totals};
use crate::cluster::{Amounts, Clocks, Cluster, Name, Portion, QueueKey, Settings, Time, Totals};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Queue)]
pub struct QueueView {
    pub name: Name,
    pub parent: Option<Name>,
    pub leaf: bool,
    /// Whether it was made on demand, and goes when it is empty.
    pub on_demand: bool,
    pub active_apps: u32,
    /// The unfinished apps below it that count against `max_running_apps`.
    pub running_apps: u32,
    #[schema(value_type = BTreeMap<String, u64>)]
    pub usage: Totals,
    /// Its past usage in amount-seconds, halved with every `usage_half_life`.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub history: Portion,
    /// The sum of the asks of all pending units below it.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub pending: Totals,
    /// Divided among active queues. Decisions use it.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub fair_share: Portion,
    /// Divided among all queues.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub steady_share: Portion,
    /// `min` with its percentages worked out.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub min_share: Portion,
    /// `max` with its percentages worked out.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub max_share: Portion,
    /// The settings in effect, after inheritance.
    #[serde(flatten)]
    pub settings: Settings,
    /// When its starvation clocks started, as of the last cycle.
    pub clocks: Clocks,
    /// Whether one of those clocks has reached its timeout.
    pub starved: bool,
}

impl QueueView {
    pub fn list(
        cluster: &Cluster,
        queues: impl IntoIterator<Item = QueueKey>,
        now: Time,
    ) -> Vec<Self> {
        let mut pending = pending_by_queue(cluster);
        let view = |key| {
            let queue = &cluster.queues[key];
            let shares = &cluster.shares()[key];
            let guaranteed =
                cluster.dimensions.all().into_iter().filter(|&kind| shares.min[kind] > 0.0);
            let mut asked = totals(cluster, &Amounts::default());
            asked.extend(pending.remove(&key).unwrap_or_default());
            Self {
                name: queue.name.clone(),
                parent: queue.parent().map(|parent| cluster.queues[parent].name.clone()),
                leaf: queue.is_leaf(),
                on_demand: cluster.is_on_demand(&queue.name),
                active_apps: queue.active_below,
                running_apps: queue.running_below,
                usage: totals(cluster, &queue.load.usage),
                history: portion(cluster, &cluster.history(key, now).used),
                pending: asked,
                fair_share: portion(cluster, &shares.fair.share),
                steady_share: portion(cluster, &shares.steady),
                min_share: cluster.dimensions.portion(&shares.min, guaranteed.collect()),
                max_share: cluster.dimensions.portion(&shares.max, shares.capped),
                settings: Settings::clone(&queue.settings),
                clocks: queue.clocks,
                starved: queue.clocks.expired(&queue.settings, now) != Clocks::default(),
            }
        };
        queues.into_iter().map(view).collect()
    }
}

/// Sums the pending demand below each queue.
fn pending_by_queue(cluster: &Cluster) -> BTreeMap<QueueKey, Totals> {
    let mut in_leaves = BTreeMap::<_, Totals>::new();
    for (_, app) in cluster.apps.iter().filter(|(_, app)| !app.pending.is_empty()) {
        let sums = in_leaves.entry(app.queue).or_default();
        for request in app.pending.values().map(|&request| &cluster.requests[request]) {
            for (name, amount) in request.spec.resources.iter() {
                add(sums, name, amount * u64::from(request.pending()));
            }
        }
    }
    let mut pending = BTreeMap::<_, Totals>::new();
    for (leaf, sums) in in_leaves {
        for &queue in cluster.queues[leaf].path.iter() {
            let above = pending.entry(queue).or_default();
            sums.iter().for_each(|(name, &amount)| add(above, name, amount));
        }
    }
    pending
}

/// Demand has no bound, so a sum stops at the largest number that a client is sure to parse.
fn add(sums: &mut Totals, name: &Name, amount: u64) {
    let sum = sums.entry(name.clone()).or_default();
    *sum = (*sum + amount).min(i64::MAX as u64);
}

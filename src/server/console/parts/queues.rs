//! The figures of a queue that both the tree and its own page show.

use indicatif::HumanCount;
use maud::{Markup, html};

use crate::api::QueueView;
use crate::cluster::{Cluster, Name};
use crate::server::console::parts;
use crate::support::quantity;

/// A queue's min, max and pending demand of one resource, as text.
pub fn usage_notes(queue: &QueueView, resource: &Name) -> String {
    let pending = Some(queue.pending[resource] as f64).filter(|amount| *amount > 0.0);
    let min = queue.min_share.get(resource);
    let max = queue.max_share.get(resource);
    let notes = [("min", min.copied()), ("max", max.copied()), ("waits for", pending)];
    let all = [queue.usage[resource] as f64, queue.fair_share[resource]];
    let note = |(label, amount): (_, Option<f64>)| {
        let among = [&all[..], &[amount?]].concat();
        Some(format!("{label} {}", quantity::amount_among(resource, amount?, &among)))
    };
    notes.into_iter().filter_map(note).collect::<Vec<_>>().join(" · ")
}

/// The apps below a queue that have a pending unit, whether or not anything could place it.
pub fn apps_waiting(cluster: &Cluster, queue: &str) -> Markup {
    let Some(queue) = cluster.queue_key(queue).map(|key| &cluster.queues[key]) else {
        return Markup::default();
    };
    let all = queue.pending_apps.len();
    let stuck = all.saturating_sub(queue.waiting_below as usize);
    parts::figure(
        "Apps waiting",
        html! {
            (parts::count(all))
            @if stuck > 0 { small { (HumanCount(stuck as u64)) " held, or with no node that fits" } }
        },
    )
}

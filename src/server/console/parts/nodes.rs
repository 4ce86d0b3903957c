//! The figures of a node, and of all the nodes together.

use maud::{Markup, html};

use super::bars::Bar;
use crate::cluster::{Cluster, Name, Node};
use crate::server::console::parts;
use crate::service::{Moment, Service};
use crate::support::chart::resource_title;
use crate::support::quantity;

/// The cluster's usage of each resource of `capacity`.
pub fn in_use(cluster: &Cluster, capacity: &[(Name, u64)]) -> Markup {
    let usage = cluster.dimensions.totals(&cluster.usage, cluster.dimensions.all());
    html! {
        @for (resource, total) in capacity {
            (parts::figure(
                &format!("{} in use", resource_title(resource)),
                parts::against(resource, usage[resource] as f64, *total as f64),
            ))
        }
    }
}

/// A node's usage of one resource against its capacity.
pub fn meter(cluster: &Cluster, node: &Node, resource: &str) -> Markup {
    let capacity = node.capacity.named.get(resource) as f64;
    let used = cluster.dimensions.position(resource).map_or(0, |it| node.load.usage[it]) as f64;
    let bar = Bar { segments: vec![("used", used)], marks: Vec::new() };
    html! {
        @if capacity > 0.0 { (parts::against(resource, used, capacity)) (bar.draw(capacity)) }
        @else { "–" }
    }
}

/// Only the leader knows when a node was heard, and only of the present.
pub fn last_heard(service: &Service, moment: &Moment, node: &Node) -> String {
    let silence = service.silent_for(&node.id, moment.now).filter(|_| !moment.is_past);
    silence.map_or("–".into(), |silence| format!("{} ago", quantity::duration(silence)))
}

//! The nodes that are not open to all: cordoned, draining, unresponsive or reserved.

use maud::{Markup, html};

use crate::api::{At, CordonView, ReservationView, Scope};
use crate::cluster::{Cluster, Name, Node, Time};
use crate::server::console::parts;
use crate::support::quantity;

const LISTED: usize = 50;

pub fn nodes(cluster: &Cluster, now: Time, scope: &Scope, at: Option<At>) -> Markup {
    let unschedulable = cluster.index.unschedulable.values().map(|&node| &cluster.nodes[node]);
    let silent: Vec<_> = unschedulable.filter(|node| node.unresponsive).collect();
    let reserved_nodes = cluster.reservations.values().map(|it| it.rooms().len());
    let all = silent.len() + reserved_nodes.sum::<usize>() + cluster.cordons.len();
    if all == 0 {
        return Markup::default();
    }
    let reservations = cluster.reservations.values();
    let reservations =
        reservations.map(|it| ReservationView::new(cluster, it, now).seen_from(scope));
    let cordons = cluster.cordons.keys().filter_map(|node| CordonView::of(cluster, node));
    let rows = silent.into_iter().map(|node| unresponsive(cluster, node));
    let rows = rows.chain(reservations.flat_map(|it| reserved(cluster, &it, at)));
    let rows = rows.chain(cordons.map(|it| cordoned(cluster, &it))).take(LISTED);
    let columns = ["Node", "State", "Why", "Since", "Containers", "Labels"];
    html! {
        h2 { "Nodes set aside" }
        (parts::table("Nodes set aside", &columns, html! { @for row in rows { (row) } }))
        (parts::shortened(LISTED, all))
    }
}

fn unresponsive(cluster: &Cluster, node: &Node) -> Markup {
    let state = html! { span.badge.warn { "unresponsive" } };
    row(cluster, &node.id, state, html! { "It has missed ten heartbeats" }, None)
}

fn reserved(cluster: &Cluster, reservation: &ReservationView, at: Option<At>) -> Vec<Markup> {
    let ReservationView { nodes, app, queue, resources, members, since, starts_at, .. } =
        reservation;
    let why = html! {
        (quantity::resources(resources))
        @if nodes.len() > 1 { " on " (nodes.len()) " nodes" }
        " for " (parts::app(app, at)) " " bdi.quiet { (queue) }
        @if let Some(members) = members { span.badge.plain { "gang of " (members) } }
        small { @if let Some(at) = starts_at { "starts by " (parts::time(*at)) } @else { "no start time is known" } }
    };
    let state = html! { span.badge.good { "reserved" } };
    let on = |node| row(cluster, node, state.clone(), why.clone(), Some(*since));
    nodes.iter().take(LISTED).map(on).collect()
}

fn cordoned(cluster: &Cluster, cordon: &CordonView) -> Markup {
    let state = html! {
        @if !cordon.drain { span.badge.plain { "cordoned" } }
        @else if cordon.containers > 0 { span.badge.warn { "draining" } }
        @else { span.badge.plain { "drained" } }
        @if !cordon.live { span.badge.plain { "not live" } }
    };
    let why = html! { bdi { (cordon.reason.as_deref().unwrap_or("–")) } };
    row(cluster, &cordon.node, state, why, Some(cordon.since))
}

fn row(cluster: &Cluster, id: &Name, state: Markup, why: Markup, since: Option<Time>) -> Markup {
    let node = cluster.node_key(id).map(|node| &cluster.nodes[node]);
    html! {
        tr {
            td { bdi { (id) } }
            td { (state) }
            td { (why) }
            td { @if let Some(since) = since { (parts::time(since)) } @else { "–" } }
            td { (node.map_or(0, |node| node.containers.len())) }
            td {
                @for (label, value) in node.iter().flat_map(|node| node.labels.iter()) {
                    bdi.badge.plain { (label) "=" (value) }
                }
            }
        }
    }
}

//! The nodes that are not open to all: cordoned, draining, unresponsive or reserved.

use std::slice::from_ref;

use maud::{Markup, html};

use crate::api::{At, CordonView, ReservationView, Scope};
use crate::cluster::{Cluster, Name, Node, Time};
use crate::explain::sentence::some_of;
use crate::server::console::parts::{self, status};
use crate::support::quantity;

const LISTED: usize = 50;

pub fn nodes(cluster: &Cluster, now: Time, scope: &Scope, at: Option<At>) -> Markup {
    let unschedulable = cluster.index.unschedulable.values().map(|&node| &cluster.nodes[node]);
    let silent: Vec<_> = unschedulable.filter(|node| node.unresponsive).collect();
    let all = silent.len() + cluster.reservations.len() + cluster.cordons.len();
    if all == 0 {
        return Markup::default();
    }
    let reservations = cluster.reservations.values();
    let reservations =
        reservations.map(|it| ReservationView::new(cluster, it, now).seen_from(scope));
    let cordons = cluster.cordons.keys().filter_map(|node| CordonView::of(cluster, node));
    let rows = silent.into_iter().map(|node| unresponsive(cluster, node, at));
    let rows = rows.chain(reservations.map(|it| reserved(cluster, &it, at)));
    let rows = rows.chain(cordons.map(|it| cordoned(cluster, &it, at))).take(LISTED);
    let columns = ["Node", "State", "Why", "Since", "Containers", "Labels"];
    html! {
        h2 { "Nodes set aside" }
        (parts::table("Nodes set aside", &columns, html! { @for row in rows { (row) } }))
        (parts::shortened(LISTED, all))
    }
}

fn unresponsive(cluster: &Cluster, node: &Node, at: Option<At>) -> Markup {
    let state = html! { span.badge.warn { "unresponsive" } };
    row(cluster, from_ref(&node.id), state, html! { "It has missed ten heartbeats" }, None, at)
}

fn reserved(cluster: &Cluster, reservation: &ReservationView, at: Option<At>) -> Markup {
    let state = html! { span.badge.good { "reserved" } };
    row(cluster, &reservation.nodes, state, purpose(reservation, at), Some(reservation.since), at)
}

/// What the nodes are reserved for.
pub fn purpose(reservation: &ReservationView, at: Option<At>) -> Markup {
    let ReservationView { nodes, app, queue, resources, members, starts_at, .. } = reservation;
    html! {
        (quantity::resources(resources))
        @if nodes.len() > 1 { " on " (nodes.len()) " nodes" }
        " for " (parts::app(app, at)) " " bdi.quiet { (queue) }
        @if let Some(members) = members { span.badge.plain { "gang of " (members) } }
        small { @if let Some(at) = starts_at { "starts by " (parts::time(*at)) } @else { "no start time is known" } }
    }
}

fn cordoned(cluster: &Cluster, cordon: &CordonView, at: Option<At>) -> Markup {
    let state = html! {
        (status::cordon(cordon))
        @if !cordon.live { span.badge.plain { "not live" } }
    };
    let why = html! { bdi { (cordon.reason.as_deref().unwrap_or("–")) } };
    row(cluster, from_ref(&cordon.node), state, why, Some(cordon.since), at)
}

/// The nodes of a gang share one row, which shows the labels that all of them have.
fn row(
    cluster: &Cluster,
    ids: &[Name],
    state: Markup,
    why: Markup,
    since: Option<Time>,
    at: Option<At>,
) -> Markup {
    let live = ids.iter().filter_map(|id| cluster.node_key(id));
    let nodes: Vec<_> = live.map(|node| &cluster.nodes[node]).collect();
    let labels = nodes.first().into_iter().flat_map(|first| first.labels.iter());
    let shared =
        labels.filter(|&(label, value)| nodes.iter().all(|it| it.labels.get(label) == Some(value)));
    html! {
        tr {
            td { @if let [id] = ids { (parts::node(id, at)) } @else { bdi { (some_of(ids.iter())) } } }
            td { (state) }
            td { (why) }
            td { @if let Some(since) = since { (parts::time(since)) } @else { "–" } }
            td { (nodes.iter().map(|node| node.containers.len()).sum::<usize>()) }
            td { (parts::labels(shared)) }
        }
    }
}

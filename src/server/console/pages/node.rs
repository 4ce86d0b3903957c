//! A node's page: how it stands, what runs on it, and the preemptions there.

use std::collections::BTreeMap;

use axum::response::Response;
use maud::{Markup, html};

use crate::api::{At, ContainerView, CordonView, ReservationView, Scope};
use crate::cluster::config::ROOT;
use crate::cluster::{Cluster, Name, Node, NodeKey, Refusal};
use crate::server::auth::Caller;
use crate::server::console::known;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::links;
use crate::server::console::lookup::Lookup;
use crate::server::console::pager::OldestFirst;
use crate::server::console::parts::containers::{self, Across};
use crate::server::console::parts::nodes::{last_heard, meter};
use crate::server::console::parts::{self, preemptions, status, unschedulable};
use crate::server::http::error::Reply;
use crate::server::http::reads::Reads;
use crate::service::{Moment, Service};
use crate::store::PreemptionFilter;
use crate::support::chart::resource_title;
use crate::support::quantity;

const LATEST: usize = 10;

/// A node that is not live has a page too, since records go on naming it.
pub async fn page(
    reads: Reads,
    Caller { scope, .. }: Caller,
    pager: OldestFirst,
    Lookup { id, at }: Lookup,
) -> Reply<Response> {
    let page = reads.console(at, async move |service, moment| {
        let (cluster, key) = (&moment.cluster, moment.cluster.node_key(&id));
        if key.is_none() && !known::node(&service, &id).await? {
            return Err(Refusal::unknown("node", &id).into());
        }
        let here = PreemptionFilter { node: Some(id.clone()), ..Default::default() };
        let latest = preemptions::latest(&service, &scope, &moment, &here, LATEST).await?.items;
        let main = html! {
            (parts::rewound(&moment, &links::node(&id, None)))
            p.eyebrow { a href=(links::nodes(None, at)) { "Nodes" } }
            .title {
                h1 {
                    bdi { (id) }
                    @match key {
                        Some(key) => (status::node(cluster, &cluster.nodes[key])),
                        None => span.badge.plain { "not live" },
                    }
                }
            }
            (cordon(cluster, &id))
            @if let Some(key) = key {
                (reservation(&moment, &scope, &cluster.nodes[key], at))
                (facts(&service, &moment, &cluster.nodes[key]))
                h2 { "Containers" }
                (running(cluster, &scope, key, &pager, at))
            }
            .title { h2 { "Latest preemptions here" } a href=(links::trail("node", &id)) { "See all" } }
            (preemptions::table(&latest, &moment, at, "There is none to show."))
            (preemptions::scope_note(&scope, ROOT))
        };
        Ok(HtmlPage { title: id.to_string(), section: Section::Nodes, main })
    });
    page.await
}

fn cordon(cluster: &Cluster, id: &Name) -> Markup {
    html! {
        @if let Some(CordonView { since, reason, .. }) = CordonView::of(cluster, id) {
            p.notice {
                "Cordoned since " (parts::time(since))
                @if let Some(reason) = reason { ": " bdi { (reason) } }
            }
        }
    }
}

fn reservation(moment: &Moment, scope: &Scope, node: &Node, at: Option<At>) -> Markup {
    let Moment { cluster, now, .. } = moment;
    html! {
        @if let Some(held) = node.reserved_for.and_then(|it| cluster.reservation(&cluster.requests[it])) {
            @let view = ReservationView::new(cluster, held, *now).seen_from(scope);
            p.notice { "Reserved: " (unschedulable::purpose(&view, at)) }
        }
    }
}

fn facts(service: &Service, moment: &Moment, node: &Node) -> Markup {
    html! {
        dl.card.figures {
            @for resource in node.capacity.named.names() {
                (parts::figure(&format!("{} in use", resource_title(resource)), meter(&moment.cluster, node, resource)))
            }
        }
        dl.card.facts {
            (parts::figure("Joined", parts::time(node.joined_at)))
            (parts::figure("Last heard", html! { (last_heard(service, moment, node)) }))
            @if node.claims > 0 { (parts::figure("Room held for", html! { (quantity::counted(node.claims, "unit")) })) }
            @if let Some(rack) = &node.rack { (parts::figure("Rack", html! { bdi { (rack) } })) }
            @if let Some(address) = &node.address { (parts::figure("Address", html! { bdi { (address) } })) }
            @if !node.labels.is_empty() { (parts::figure("Labels", parts::labels(node.labels.iter()))) }
        }
    }
}

fn running(
    cluster: &Cluster,
    scope: &Scope,
    key: NodeKey,
    pager: &OldestFirst,
    at: Option<At>,
) -> Markup {
    let all = &cluster.nodes[key].containers;
    let visible = all.iter().filter(|it| scope.covers_live(cluster, it));
    let mut visible: BTreeMap<_, _> = visible.map(|it| (it.seq, it)).collect();
    let others = (all.len() - visible.len()) as u32;
    visible.retain(|&seq, _| pager.window.is_beyond(seq));
    let (shown, pages) = pager.arrange(pager.window.page_of_merged(visible), |it| it.seq);
    let views: Vec<_> = shown.into_iter().map(|it| ContainerView::live(cluster, key, it)).collect();
    html! {
        @if all.is_empty() { (parts::empty("Nothing runs here.")) }
        @if !views.is_empty() { (containers::table("Containers", &views, Across::Apps, at)) }
        @if others > 0 { p.note { "Not shown: " (quantity::counted(others, "container")) " of other tenants." } }
        (pages)
    }
}

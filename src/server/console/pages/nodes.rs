//! The live nodes, in the order in which they joined.

use std::collections::BTreeSet;

use axum::response::Response;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::api::At;
use crate::cluster::{Cluster, Name, Node, Totals};
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::links;
use crate::server::console::pager::OldestFirst;
use crate::server::console::parts::nodes::{in_use, last_heard, meter};
use crate::server::console::parts::{self, form, status};
use crate::server::http::error::Reply;
use crate::server::http::extract::Query;
use crate::server::http::reads::Reads;
use crate::service::{Moment, Service};
use crate::support::chart::resource_title;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    state: Option<State>,
    id_contains: Option<Name>,
    at: Option<At>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Unresponsive,
    Cordoned,
    Reserved,
}

impl State {
    const ALL: &[Self] = &[Self::Unresponsive, Self::Cordoned, Self::Reserved];

    fn holds_for(self, node: &Node) -> bool {
        match self {
            Self::Unresponsive => node.unresponsive,
            Self::Cordoned => node.cordoned,
            Self::Reserved => node.reserved_for.is_some(),
        }
    }
}

impl Filter {
    fn matches(&self, node: &Node) -> bool {
        self.state.is_none_or(|state| state.holds_for(node))
            && self.id_contains.as_ref().is_none_or(|part| node.id.contains(&**part))
    }

    fn form(&self) -> Markup {
        let fields = html! {
            (form::text("Part of the id", "id_contains", self.id_contains.as_deref()))
            (form::choice(("State", "state"), form::any_or(State::ALL), self.state, parts::spelled))
            @if let Some((name, at)) = links::rewound(self.at) { input type="hidden" name=(name) value=(at); }
        };
        form::filters("/nodes", fields, None)
    }
}

pub async fn page(
    reads: Reads,
    pager: OldestFirst,
    Query(filter): Query<Filter>,
) -> Reply<Response> {
    let page = reads.console(filter.at, async move |service, moment| {
        let cluster = &moment.cluster;
        let all = pager.window.beyond(&cluster.index.nodes);
        let all = all.map(|(seq, &key)| (seq, &cluster.nodes[key]));
        let found = pager.window.page(all.filter(|(_, node)| filter.matches(node)));
        let (nodes, pages) = pager.arrange(found, |node| node.seq);
        let main = html! {
            (parts::rewound(&moment, "/nodes"))
            .title { h1 { "Nodes" } }
            (summary(cluster, filter.at))
            (filter.form())
            @if nodes.is_empty() { (parts::empty("No live node matches.")) }
            @else { (table(&service, &moment, &nodes, filter.at)) }
            (pages)
        };
        Ok(HtmlPage { title: "Nodes".into(), section: Section::Nodes, main })
    });
    page.await
}

fn summary(cluster: &Cluster, at: Option<At>) -> Markup {
    let holds = cluster.reservations.values().flat_map(|it| it.holds.iter());
    let set_aside: BTreeSet<_> =
        holds.map(|hold| hold.node).chain(cluster.index.unschedulable.values().copied()).collect();
    html! {
        dl.card.figures {
            (parts::figure("Live", parts::count(cluster.nodes.len())))
            @for (label, &state) in ["Unresponsive", "Cordoned", "Reserved"].into_iter().zip(State::ALL) {
                @let count = set_aside.iter().filter(|&&key| state.holds_for(&cluster.nodes[key])).count();
                (parts::figure(label, html! { a href=(links::nodes(Some(&parts::spelled(state)), at)) { (parts::count(count)) } }))
            }
            (in_use(cluster, &parts::capacity(cluster, &Totals::new())))
        }
    }
}

fn table(service: &Service, moment: &Moment, nodes: &[&Node], at: Option<At>) -> Markup {
    let cluster = &moment.cluster;
    let resources: BTreeSet<_> = nodes.iter().flat_map(|it| it.capacity.named.names()).collect();
    let mut columns = vec!["Node"];
    columns.extend(resources.iter().map(|resource| resource_title(resource)));
    columns.extend(["Containers", "Last heard", "Labels"]);
    let rows = html! {
        @for node in nodes {
            tr {
                td { (parts::node(&node.id, at)) (status::node(cluster, node)) }
                @for resource in &resources { td.meter { (meter(cluster, node, resource)) } }
                td { (node.containers.len()) }
                td { (last_heard(service, moment, node)) }
                td { (parts::labels(node.labels.iter())) }
            }
        }
    };
    parts::table("Nodes", &columns, rows)
}

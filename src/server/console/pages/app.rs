//! An app's page: why it waits, what it runs, and the preemptions that it suffered and caused.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::trail;
use crate::api::{
    AppView, At, ContainerState, ContainerView, Explanations, RequestView, ReservationView, Scope,
};
use crate::cluster::{EndCause, Name};
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::{links, parts};
use crate::server::http::error::Reply;
use crate::server::http::extract::{Id, Query, Rewind};
use crate::server::http::ownership::require_visible;
use crate::server::http::reads::Reads;
use crate::server::routes::workload::apps;
use crate::service::{Moment, Service};
use crate::store::{PreemptionFilter, Window};
use crate::support::quantity;

const LISTED: usize = 50;
/// How many ended containers, and how many preemptions of each side, are shown.
const LATEST: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    id: Name,
    at: Option<At>,
}

pub async fn page(
    reads: Reads,
    caller: Caller,
    Id(id): Id,
    Query(Rewind { at }): Query<Rewind>,
) -> Reply<Response> {
    show(reads, caller.scope, id, at).await
}

/// The same page at `/apps?id=`, for the search box and for an id that cannot be in a path.
pub async fn page_by_query(
    reads: Reads,
    caller: Caller,
    Query(Lookup { id, at }): Query<Lookup>,
) -> Reply<Response> {
    show(reads, caller.scope, id, at).await
}

async fn show(reads: Reads, scope: Scope, id: Name, at: Option<At>) -> Reply<Response> {
    require_visible(&reads.service, &scope, &id).await?;
    reads
        .console(at, async move |service, moment| draw(&service, &scope, moment, id, at).await)
        .await
}

async fn draw(
    service: &Service,
    scope: &Scope,
    moment: Moment,
    id: Name,
    at: Option<At>,
) -> Reply<HtmlPage> {
    let (cluster, now) = (&moment.cluster, moment.now);
    let app = apps::find(service, cluster, &id).await?;
    let explain = |key| Explanations::page(cluster, now, key, Window::first(LISTED));
    let waits = cluster.app_key(&id).map(explain).unwrap_or_default();
    let reservation =
        cluster.app_key(&id).and_then(|it| cluster.reservations.get(&cluster.apps[it].seq));
    let reserved = reservation.map(|it| ReservationView::new(cluster, it, now).nodes);
    let reserved = match &reserved.unwrap_or_default()[..] {
        [node] => node.to_string(),
        nodes => format!("{} nodes", nodes.len()),
    };
    let window = Window { cursor: None, descending: true, limit: LATEST };
    let ended = service.store.ended_containers(&id, window).await?.items.into_iter();
    let ended: Vec<_> = ended.filter(|it| it.ended_at <= now).map(ContainerView::from).collect();

    let suffered = PreemptionFilter { app: Some(id.clone()), ..Default::default() };
    let caused = PreemptionFilter { claimant_app: Some(id.clone()), ..Default::default() };
    let suffered = trail::latest(service, scope, &moment, suffered, LATEST).await?.items;
    let caused = trail::latest(service, scope, &moment, caused, LATEST).await?.items;
    let main = html! {
        (parts::rewound(&moment, &links::app(&id, None)))
        (heading(&app, at))
        @if waits.total() > 0 { h2 { "Why it waits" } (explanations(&waits, &reserved)) }
        @if !app.requests.is_empty() { h2 { "Requests" } (requests(&app.requests, app.request_count())) }
        @if !app.containers.is_empty() { h2 { "Containers" } (containers(&app.containers, app.container_count())) }
        @if !ended.is_empty() { h2 { "Latest ended containers" } (containers(&ended, ended.len())) }
        .title { h2 { "Preemptions it suffered" } a href=(links::trail("app", &id)) { "See all" } }
        (parts::preemptions(&suffered, "None of its containers was preempted."))
        .title { h2 { "Preemptions it caused" } a href=(links::trail("claimant_app", &id)) { "See all" } }
        (parts::preemptions(&caused, "Nothing was preempted for it."))
    };
    Ok(HtmlPage { title: id.to_string(), section: Section::Other, main })
}

fn heading(app: &AppView, at: Option<At>) -> Markup {
    html! {
        p.eyebrow { "App in " (parts::queue(&app.queue, at)) }
        .title { h1 { bdi { (app.id) } span.badge.plain { (parts::spelled(app.state)) } } }
        dl.card.facts {
            (parts::figure("Runs", html! { (quantity::totals(&app.usage)) }))
            (parts::figure("Fair share", html! { (quantity::portion(&app.fair_share)) }))
            (parts::figure("Weight", html! { (app.weight) }))
            (parts::figure("Priority", html! { (app.priority) }))
            @if let Some(gang) = &app.gang {
                (parts::figure("Gang", html! {
                    (quantity::counted(gang.members, "member")) ", " (parts::spelled(gang.state))
                    @if let Some(domain) = &gang.domain { " in " bdi { (domain) } }
                    @if let (Some(address), Some(port)) = (&gang.master_addr, gang.master_port) {
                        small { "rank 0 at " bdi { (address) } ", port " (port) }
                    }
                }))
            }
            @if let Some(user) = &app.user { (parts::figure("User", html! { (user) })) }
            (parts::figure("Registered", parts::time(app.registered_at)))
            @if let Some(at) = app.finished_at { (parts::figure("Finished", parts::time(at))) }
        }
    }
}

/// `reserved` names the node of the app's reservation, or counts a gang's.
fn explanations(waits: &Explanations, reserved: &str) -> Markup {
    html! {
        @for wait in &waits.requests {
            .card.wait {
                p.inline {
                    b { (wait.request) }
                    span.badge.warn { (parts::words(wait.reason)) }
                    @if wait.reserved.is_some() { span.badge.good { "reserved " bdi { (reserved) } } }
                    @if let Some(at) = wait.starts_at { span.badge.good { "starts by " (parts::time(at)) } }
                    @if let Some(place) = wait.place_in_line { span.badge.plain { "place " (place) " in line" } }
                    span.quiet { (wait.pending) " pending" }
                }
                p.sentence { (wait.text) }
            }
        }
        (parts::shortened(LISTED, waits.total()))
    }
}

fn requests(requests: &[RequestView], all: usize) -> Markup {
    let columns =
        ["Request", "Each", "Wanted", "Granted", "Pending", "Priority", "Time limit", "Made"];
    let rows = html! {
        @for request in requests.iter().take(LISTED) {
            tr {
                td {
                    bdi { (request.id) }
                    @if request.master { span.badge.plain { "master" } }
                    @if request.min_count > 0 { span.badge.plain { (request.min_count) " in the gang" } }
                    @if let Some(same) = &request.locality.same { span.badge.plain { "same " bdi { (same) } } }
                    @if request.withdrawn { span.badge.plain { "withdrawn" } }
                }
                td { (quantity::resources(&request.resources)) }
                td { (request.count) } td { (request.granted) } td { (request.pending) }
                td { (request.priority) }
                td { (request.effective_time_limit.map_or("–".into(), quantity::duration)) }
                td { (parts::time(request.made_at)) }
            }
        }
    };
    html! { (parts::table("Requests", &columns, rows)) (parts::shortened(requests.len().min(LISTED), all)) }
}

fn state_of(container: &ContainerView) -> String {
    match (container.state, container.cause) {
        (ContainerState::Ended, Some(EndCause::Gang)) => "stopped with its gang".into(),
        (ContainerState::Ended, Some(cause)) => parts::words(cause),
        (state, Some(EndCause::Drained)) => format!("{} (drain)", parts::spelled(state)),
        (state, Some(cause @ (EndCause::TimeLimit | EndCause::Gang | EndCause::AppFinished))) => {
            format!("{} ({})", parts::spelled(state), parts::words(cause))
        }
        (state, _) => parts::spelled(state),
    }
}

fn containers(containers: &[ContainerView], all: usize) -> Markup {
    let columns = ["Container", "State", "Node", "Size", "Started", "Ended"];
    let rows = html! {
        @for container in containers.iter().take(LISTED) {
            @let state = state_of(container);
            tr {
                td {
                    code { (container.id) }
                    @if let Some(rank) = container.rank { " " span.badge.plain { "rank " (rank) } }
                }
                td {
                    @match container.preemption {
                        Some(id) => a href=(links::preemption(id)) { (state) },
                        None => (state),
                    }
                }
                td { (container.node) }
                td { (quantity::resources(&container.resources)) }
                td { (parts::time(container.started_at)) }
                td {
                    @if let Some(at) = container.ended_at { (parts::time(at)) }
                    @else if let Some(at) = container.limit_at { span.quiet { "limit at " (parts::time(at)) } }
                    @else { "–" }
                }
            }
        }
    };
    let table = parts::table("Containers", &columns, rows);
    html! { (table) (parts::shortened(LISTED, all)) }
}

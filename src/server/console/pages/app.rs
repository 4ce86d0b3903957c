//! An app's page: why it waits, what it runs, and the preemptions that it suffered and caused.

use axum::response::Response;
use maud::{Markup, html};

use crate::api::{AppView, At, ContainerView, Explanations, RequestView, ReservationView, Scope};
use crate::cluster::{EndedContainer, Name};
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::links;
use crate::server::console::lookup::Lookup;
use crate::server::console::pager::NewestFirst;
use crate::server::console::parts::containers::{self, Across};
use crate::server::console::parts::{self, preemptions, status};
use crate::server::http::error::Reply;
use crate::server::http::ownership::require_visible;
use crate::server::http::reads::Reads;
use crate::server::routes::workload::apps;
use crate::service::{Moment, Service};
use crate::store::{Page, PreemptionFilter, Window};
use crate::support::quantity;

const LISTED: usize = 50;
/// How many preemptions of each side are shown.
const LATEST: usize = 10;

pub async fn page(
    reads: Reads,
    Caller { scope, .. }: Caller,
    pager: NewestFirst,
    Lookup { id, at }: Lookup,
) -> Reply<Response> {
    require_visible(&reads.service, &scope, &id).await?;
    reads
        .console(at, async move |service, moment| {
            draw(&service, &scope, moment, id, pager, at).await
        })
        .await
}

async fn draw(
    service: &Service,
    scope: &Scope,
    moment: Moment,
    id: Name,
    pager: NewestFirst,
    at: Option<At>,
) -> Reply<HtmlPage> {
    let (cluster, now) = (&moment.cluster, moment.now);
    let app = apps::find(service, cluster, &id).await?;
    let key = cluster.app_key(&id);
    let explain = |key| Explanations::page(cluster, now, key, Window::first(LISTED));
    let waits = key.map(explain).unwrap_or_default();
    let reservation = key.and_then(|it| cluster.reservations.get(&cluster.apps[it].seq));
    let reserved = reservation.map(|it| ReservationView::new(cluster, it, now).nodes);
    let reserved = match &reserved.unwrap_or_default()[..] {
        [node] => node.to_string(),
        nodes => format!("{} nodes", nodes.len()),
    };
    let state = key.map(|it| status::app(&cluster.apps[it])).or(app.result.map(status::result));
    let live = &app.containers[..app.containers.len().min(LISTED)];
    let (ended, pages) =
        pager.arrange(ended_by(service, &moment, &id, pager.window).await?, |it| it.seq);
    let ended: Vec<_> = ended.into_iter().map(ContainerView::from).collect();

    let against = PreemptionFilter { app: Some(id.clone()), ..Default::default() };
    let caused = PreemptionFilter { claimant_app: Some(id.clone()), ..Default::default() };
    let against = preemptions::latest(service, scope, &moment, &against, LATEST).await?.items;
    let caused = preemptions::latest(service, scope, &moment, &caused, LATEST).await?.items;
    let main = html! {
        (parts::rewound(&moment, &links::app(&id, None)))
        (heading(&app, state.unwrap_or_default(), at))
        @if waits.total() > 0 { h2 { "Why it waits" } (explanations(&waits, &reserved)) }
        @if !app.requests.is_empty() { h2 { "Requests" } (requests(&app.requests, app.request_count())) }
        @if !live.is_empty() {
            h2 { "Containers" }
            (containers::table("Containers", live, Across::Nodes, at))
            (parts::shortened(LISTED, app.container_count()))
        }
        @if !ended.is_empty() {
            h2 { "Ended containers" }
            (containers::table("Ended containers", &ended, Across::Nodes, at))
            (pages)
        }
        .title { h2 { "Preemptions against it" } a href=(links::trail("app", &id)) { "See all" } }
        (preemptions::table(&against, &moment, at, "None of its containers was preempted."))
        .title { h2 { "Preemptions for it" } a href=(links::trail("claimant_app", &id)) { "See all" } }
        (preemptions::table(&caused, &moment, at, "Nothing was preempted for it."))
    };
    Ok(HtmlPage { title: id.to_string(), section: Section::Jobs, main })
}

/// A container had ended by a moment if it had been placed by then, and was no longer live.
async fn ended_by(
    service: &Service,
    Moment { cluster, .. }: &Moment,
    id: &Name,
    mut window: Window,
) -> Reply<Page<EndedContainer>> {
    window.cursor.get_or_insert(cluster.seq + 1);
    let live = cluster.app_key(id).map(|key| &cluster.apps[key].containers);
    let had_ended =
        |seq: &_| *seq <= cluster.seq && live.is_none_or(|live| !live.contains_key(seq));
    let read = async |window| service.store.ended_containers(id, window).await;
    Ok(window.page_of_kept(read, |it| Some(it.seq).filter(had_ended)).await?)
}

fn heading(app: &AppView, state: Markup, at: Option<At>) -> Markup {
    html! {
        p.eyebrow { "App in " (parts::queue(&app.queue, at)) }
        .title { h1 { bdi { (app.id) } (state) } }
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
            @if let Some(actor) = &app.cancelled_by { (parts::figure("Cancelled by", html! { bdi { (actor) } })) }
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

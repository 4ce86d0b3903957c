//! A queue's page: its usage and share over time, its preemptions, apps and settings.

use std::cmp::Reverse;

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use crate::api::{At, GangView, QueueView, ReservationView, Scope};
use crate::audit::series::Series;
use crate::cluster::config::{is_within, parent_of};
use crate::cluster::{App, Cluster, Entity, Name, Refusal, Settings, Span, Totals};
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::parts::queue_history::QueueHistory;
use crate::server::console::parts::{self, queues, status};
use crate::server::console::{known, links};
use crate::server::http::error::Reply;
use crate::server::http::extract::{Id, Query};
use crate::server::http::reads::Reads;
use crate::service::Moment;
use crate::support::chart::resource_title;
use crate::support::quantity;

const APPS: usize = 50;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Period {
    period: Option<Span>,
    /// The end of the period.
    at: Option<At>,
}

/// A queue that has been removed, or is yet to be made, has a page with its history alone.
pub async fn page(
    reads: Reads,
    Caller { scope, .. }: Caller,
    Id(name): Id,
    Query(Period { period, at }): Query<Period>,
) -> Reply<Response> {
    if scope.hides_queue(&name) {
        return Err(Refusal::unknown("queue", &name).into());
    }
    let period = period.unwrap_or(Span::DAY);
    let is_known = known::queue(&reads.service, &scope, &name).await?;
    let queue = name.clone();
    let series = reads.console_history(async move |service| {
        let Moment { cluster, now, .. } = service.moment(at).await?;
        if !is_known && cluster.queue_key(&queue).is_none() {
            return Err(Refusal::unknown("queue", &queue).into());
        }
        Ok(Series::read(service.store.clone(), queue, period, (now, cluster.seq)).await?)
    });
    let series = series.await;
    let page = reads.console(at, async move |service, moment| {
        let Moment { cluster, now, .. } = &moment;
        let key = cluster.queue_key(&name);
        if !is_known && key.is_none() {
            return Err(Refusal::unknown("queue", &name).into());
        }
        let history = QueueHistory::read(&service, &scope, &moment, &name, period, series).await?;
        let view = QueueView::list(cluster, key, *now).pop();
        let pending = view.as_ref().map(|it| it.pending.clone()).unwrap_or_default();
        let present = view.map(|queue| Present { queue, moment: &moment, at });
        let main = html! {
            (parts::rewound(&moment, &if is_known { links::queue(&name, None) } else { links::overview(None) }))
            p.eyebrow {
                a href=(links::overview(at)) { "Queues" }
                @if let Some(parent) = parent_of(&name) { " / " (parts::queue(parent, at)) }
            }
            .title {
                h1 {
                    bdi { (name) }
                    @match &present {
                        Some(present) => (status::queue(&present.queue)),
                        None => span.badge.plain { @if moment.is_past { "not there then" } @else { "removed" } },
                    }
                }
            }
            dl.card.figures {
                @if let Some(present) = &present { (present.figures()) }
                (history.figures())
            }
            (parts::preemptions::scope_note(&scope, &name))
            .title { h2 { "Usage and fair share" } (history.periods(at, is_known)) }
            (history.charts(&parts::capacity(cluster, &pending)))
            (history.tables(&moment, at))
            @if let Some(present) = &present {
                .title { h2 { "Apps" } a href=(links::jobs("queue", &name)) { "See all" } }
                (present.apps(&scope))
                @if !scope.covers(&name) { p.note { "Only the apps under your queues are listed." } }
                h2 { "Settings in effect" }
                (settings(&present.queue.settings))
            }
        };
        Ok(HtmlPage { title: name.to_string(), section: Section::Queues, main })
    });
    page.await
}

/// The queue as it is at the page's moment.
struct Present<'a> {
    queue: QueueView,
    moment: &'a Moment,
    at: Option<At>,
}

impl Present<'_> {
    fn figures(&self) -> Markup {
        let (queue, Moment { cluster, now, .. }) = (&self.queue, self.moment);
        html! {
            @for (resource, _) in &parts::capacity(cluster, &queue.pending) {
                (parts::figure(&format!("{}: usage / fair share", resource_title(resource)), html! {
                    (parts::against(resource, queue.usage[resource] as f64, queue.fair_share[resource]))
                    small { (queues::usage_notes(queue, resource)) }
                }))
            }
            (parts::figure("Recent use", html! {
                b { (quantity::nonzero(100.0 * self.recent_use())) "%" } " of the cluster"
                small { "halved every " (cluster.config.usage_half_life) }
            }))
            (parts::figure("Active apps", parts::count(queue.active_apps as usize)))
            (queues::apps_waiting(cluster, &queue.name))
            @for (label, since) in [("fair share", queue.clocks.fair_share), ("min", queue.clocks.min_share)] {
                @if let Some(since) = since {
                    (parts::figure(&format!("Short of its {label} for"), html! {
                        b { (quantity::duration(*now - since)) }
                    }))
                }
            }
        }
    }

    /// The queue's decayed usage, as the fraction of the cluster that would give the same figure if
    /// it were held for ever.
    fn recent_use(&self) -> f64 {
        let cluster = &self.moment.cluster;
        let mean_life = cluster.config.usage_half_life.as_seconds() / std::f64::consts::LN_2;
        let part =
            |(resource, all): (Name, u64)| self.queue.history[&resource] / mean_life / all as f64;
        parts::capacity(cluster, &Totals::new()).into_iter().map(part).fold(0.0, f64::max)
    }

    fn apps(&self, scope: &Scope) -> Markup {
        let cluster: &Cluster = &self.moment.cluster;
        let is_listed = |App { finished, spec, .. }: &App| {
            finished.is_none()
                && is_within(&spec.queue, &self.queue.name)
                && scope.covers(&spec.queue)
        };
        let mut apps: Vec<_> = cluster.apps.iter().filter(|(_, app)| is_listed(app)).collect();
        if apps.is_empty() {
            return parts::empty("There is no unfinished app to show.");
        }
        apps.sort_by_key(|(_, app)| {
            (app.pending.is_empty(), !app.is_active(), Reverse(app.spec.priority), app.seq)
        });
        let names = &cluster.dimensions;
        let all = cluster.dimensions.all();
        let rows = html! {
            @for &(key, app) in apps.iter().take(APPS) {
                tr {
                    td {
                        (parts::app(&app.id, self.at))
                        @if app.held || !app.pending.is_empty() { (status::app(app)) }
                        (self.gang_and_reservation(app))
                    }
                    td { bdi { (app.spec.queue) } }
                    td { (app.spec.priority) }
                    td { (parts::optional(app.spec.user.as_ref())) }
                    td { (quantity::totals(&names.totals(&app.load.usage, all))) }
                    td { (quantity::portion(&names.portion(&cluster.fair_share(Entity::App(key)).share, all))) }
                    td { (parts::time(app.registered_at)) }
                }
            }
        };
        let columns = ["App", "Queue", "Priority", "User", "Runs", "Fair share", "Registered"];
        html! { (parts::table("Apps", &columns, rows)) (parts::shortened(APPS, apps.len())) }
    }

    fn gang_and_reservation(&self, app: &App) -> Markup {
        let Moment { cluster, now, .. } = self.moment;
        let reservation = cluster.reservations.get(&app.seq);
        html! {
            @if let Some(gang) = &app.gang {
                span.badge.plain { "gang of " (GangView::new(cluster, gang).members) }
            }
            @if let Some(reservation) = reservation.map(|it| ReservationView::new(cluster, it, *now)) {
                span.badge.good { "reserved " (quantity::counted(reservation.nodes.len() as u32, "node")) }
                @if let Some(at) = reservation.starts_at { small { "starts by " (parts::time(at)) } }
            }
        }
    }
}

/// Lists the settings from their JSON, so that they have their names in the configuration and new
/// ones appear by themselves.
fn settings(settings: &Settings) -> Markup {
    let text = |value: &serde_json::Value| value.as_str().map_or(value.to_string(), Into::into);
    let settings = serde_json::json!(settings);
    html! {
        dl.card.facts {
            @for (name, value) in settings.as_object().into_iter().flatten() {
                (parts::figure(name, html! {
                    @match value.as_object() {
                        Some(bounds) if bounds.is_empty() => "none",
                        Some(bounds) => @for (resource, bound) in bounds { div { (resource) " = " (text(bound)) } },
                        None if value.is_null() => "none",
                        None => (text(value)),
                    }
                }))
            }
        }
    }
}

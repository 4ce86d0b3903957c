//! A queue's page: its usage and share over time, its preemptions, apps and settings.

use std::cmp::Reverse;

use axum::response::Response;
use indicatif::HumanCount;
use maud::{Markup, html};
use serde::Deserialize;

use super::{overview, trail};
use crate::api::{At, GangView, QueueView, ReservationView, Scope};
use crate::audit::series::{self, Series};
use crate::cluster::config::is_within;
use crate::cluster::{App, Cluster, Entity, Name, Preemption, Refusal, Settings, Span, Time};
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::links;
use crate::server::console::parts::{self, chart};
use crate::server::http::error::Reply;
use crate::server::http::extract::{Id, Query};
use crate::server::http::reads::Reads;
use crate::service::{Moment, ServiceError};
use crate::store::{self, PreemptionFilter};
use crate::support::chart::{STEPS, resource_title};
use crate::support::quantity;

const PERIODS: [&str; 6] = ["5m", "1h", "6h", "1d", "7d", "30d"];
const MARKED: usize = 1_000;
const LISTED: usize = 5;
const APPS: usize = 50;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Period {
    period: Option<Span>,
    /// The end of the period.
    at: Option<At>,
}

struct QueuePage {
    queue: QueueView,
    moment: Moment,
    at: Option<At>,
    period: Span,
    series: Result<Series, ServiceError>,
    suffered: store::Page<Preemption>,
    caused: store::Page<Preemption>,
}

pub async fn page(
    reads: Reads,
    Caller { scope, .. }: Caller,
    Id(name): Id,
    Query(Period { period, at }): Query<Period>,
) -> Reply<Response> {
    let period = period.unwrap_or(Span::DAY);
    let queue = name.clone();
    let series = reads.console_history(async move |service| {
        let Moment { cluster, now, .. } = service.moment(at).await?;
        cluster.queue_key(&queue).ok_or_else(|| Refusal::unknown("queue", &queue))?;
        Ok(Series::read(service.store.clone(), queue, period, (now, cluster.seq)).await?)
    });
    let series = series.await;
    reads
        .console(at, async move |service, moment| {
            let key =
                moment.cluster.queue_key(&name).ok_or_else(|| Refusal::unknown("queue", &name))?;
            let asked = Time::from_millis(moment.now.millis() - period.millis());
            let during = PreemptionFilter {
                from: Some(series.as_ref().map_or(asked, |series| series.from)),
                ..Default::default()
            };
            let suffered = PreemptionFilter { queue: Some(name.clone()), ..during.clone() };
            let caused = PreemptionFilter { claimant_queue: Some(name.clone()), ..during };
            let suffered = trail::latest(&service, &scope, &moment, suffered, MARKED).await?;
            let caused = trail::latest(&service, &scope, &moment, caused, MARKED).await?;
            let queue = QueueView::list(&moment.cluster, [key], moment.now).remove(0);
            let main =
                QueuePage { queue, moment, at, period, series, suffered, caused }.draw(&scope);
            Ok(HtmlPage { title: name.to_string(), section: Section::Queues, main })
        })
        .await
}

impl QueuePage {
    fn draw(&self, scope: &Scope) -> Markup {
        let Self { queue, moment, at, .. } = self;
        let listed = |title: &str, filter: &str, records: &[Preemption]| {
            html! {
                .title { h2 { (title) } a href=(links::trail(filter, &queue.name)) { "See all" } }
                (parts::preemptions(&records[..records.len().min(LISTED)], "None in this period."))
            }
        };
        html! {
            (parts::rewound(moment, &links::queue(&queue.name, None)))
            p.eyebrow {
                a href=(links::overview(*at)) { "Queues" }
                @if let Some(parent) = &queue.parent { " / " (parts::queue(parent, *at)) }
            }
            .title { h1 { bdi { (queue.name) } (overview::badges(queue)) } }
            (self.summary())
            .title { h2 { "Usage and fair share" } (self.periods()) }
            @match &self.series {
                Ok(series) => (self.charts(series)),
                Err(failure) => (parts::unavailable(Some(failure))),
            }
            (listed("Preemptions it suffered", "queue", &self.suffered.items))
            (listed("Preemptions it caused", "claimant_queue", &self.caused.items))
            h2 { "Apps" }
            (self.apps(scope))
            h2 { "Settings in effect" }
            (settings(&queue.settings))
        }
    }

    fn summary(&self) -> Markup {
        let queue = &self.queue;
        let count = |found: &store::Page<Preemption>| {
            html! { b { (found.items.len()) @if found.next.is_some() { "+" } } " in the period" }
        };
        html! {
            dl.card.figures {
                @for (resource, _) in &parts::capacity(&self.moment.cluster) {
                    (parts::figure(&format!("{}: usage / fair share", resource_title(resource)), html! {
                        (parts::against(resource, queue.usage[resource] as f64, queue.fair_share[resource]))
                        small { (overview::usage_notes(queue, resource)) }
                    }))
                }
                (parts::figure("Recent use", html! {
                    b { (quantity::number(100.0 * self.recent_use())) "%" } " of the cluster"
                    small { "halved every " (self.moment.cluster.config.usage_half_life) }
                }))
                (parts::figure("Active apps", html! { b { (queue.active_apps) } }))
                (parts::figure("Preemptions suffered", count(&self.suffered)))
                (parts::figure("Preemptions caused", count(&self.caused)))
                @for (label, since) in [("fair share", queue.clocks.fair_share), ("min", queue.clocks.min_share)] {
                    @if let Some(since) = since {
                        (parts::figure(&format!("Short of its {label} for"), html! {
                            b { (quantity::duration(self.moment.now - since)) }
                        }))
                    }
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
        parts::capacity(cluster).into_iter().map(part).fold(0.0, f64::max)
    }

    fn periods(&self) -> Markup {
        let link = |period: &str, at| links::queue_over(&self.queue.name, period, at);
        let earlier = self.series.as_ref().ok().filter(|series| series.has_earlier);
        html! {
            nav.periods aria-label="Period" {
                @if let Some(series) = earlier {
                    a href=(link(&self.period.to_string(), Some(At::Time(series.from)))) { "← Earlier" }
                }
                @for period in PERIODS {
                    @let is_current = period.parse() == Ok(self.period);
                    a href=(link(period, self.at)) aria-current=[is_current.then_some("true")] { (period) }
                }
            }
        }
    }

    fn charts(&self, series: &Series) -> Markup {
        html! {
            @for (resource, _) in &parts::capacity(&self.moment.cluster) {
                (chart::draw(series, resource, &self.suffered.items, &self.caused.items))
            }
            ul.legend {
                li { svg aria-hidden="true" { path.usage d="M0 10h16" {} } "Usage" }
                li { svg aria-hidden="true" { path.fair d="M0 10h16" {} } "Fair share" }
                li { svg aria-hidden="true" { path.lost d="M10 15l5 -9h-10z" {} } "Preemption suffered" }
                li { svg aria-hidden="true" { path.won d="M10 6l5 9h-10z" {} } "Preemption caused" }
            }
            p.note {
                "From " (parts::time(series.from)) " to " (parts::time(series.to)) ", in "
                (STEPS) " steps."
                @if series.is_shortened {
                    " The period is shortened to its last " (HumanCount(series::BUDGET)) " events."
                }
                @if self.suffered.next.or(self.caused.next).is_some() {
                    " Only the latest " (MARKED) " preemptions on each side are marked."
                }
            }
        }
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
            return html! { p.card.empty { "There is no unfinished app to show." } };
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
                        @if !app.pending.is_empty() { span.badge.warn { "waiting" } }
                        (self.gang_and_reservation(app))
                    }
                    td { (app.spec.queue) }
                    td { (app.spec.priority) }
                    td { (app.spec.user.as_ref().map_or("–", |user: &Name| user)) }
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
        let Moment { cluster, now, .. } = &self.moment;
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
                        None => (text(value)),
                    }
                }))
            }
        }
    }
}

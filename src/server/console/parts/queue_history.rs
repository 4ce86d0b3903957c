//! What a queue's page shows of a period: its charts, and the preemptions against it and for it.

use std::collections::BTreeSet;

use indicatif::HumanCount;
use maud::{Markup, html};

use super::preemptions::{self, Counts};
use crate::api::{At, Scope};
use crate::audit::series::{self, Series};
use crate::cluster::{Name, Preemption, Span, Time};
use crate::server::console::links;
use crate::server::console::parts::{self, chart};
use crate::server::http::error::Reply;
use crate::service::{Moment, Service, ServiceError};
use crate::store::{Page, PreemptionFilter};
use crate::support::chart::STEPS;

const PERIODS: [&str; 6] = ["5m", "1h", "6h", "1d", "7d", "30d"];
const MARKED: usize = 1_000;
const LISTED: usize = 5;

pub struct QueueHistory {
    queue: Name,
    period: Span,
    series: Result<Series, ServiceError>,
    suffered: Side,
    caused: Side,
}

/// The preemptions of the whole period, even where the chart is shortened.
struct Side {
    latest: Page<Preemption>,
    counts: Counts,
}

impl QueueHistory {
    pub async fn read(
        service: &Service,
        scope: &Scope,
        moment: &Moment,
        queue: &Name,
        period: Span,
        series: Result<Series, ServiceError>,
    ) -> Reply<Self> {
        let side = async |filter| -> Reply<Side> {
            let latest = preemptions::latest(service, scope, moment, &filter, MARKED).await?;
            Ok(Side { latest, counts: Counts::read(service, scope, moment, &filter).await? })
        };
        let from = Some(Time::from_millis(moment.now.millis() - period.millis()));
        let during = PreemptionFilter { from, ..Default::default() };
        let suffered =
            side(PreemptionFilter { queue: Some(queue.clone()), ..during.clone() }).await?;
        let caused =
            side(PreemptionFilter { claimant_queue: Some(queue.clone()), ..during }).await?;
        Ok(Self { queue: queue.clone(), period, series, suffered, caused })
    }

    pub fn figures(&self) -> Markup {
        html! {
            (parts::figure("Preemptions suffered", self.suffered.counts.figure()))
            (parts::figure("Preemptions caused", self.caused.counts.figure()))
        }
    }

    /// Only a queue that `is_known` has a page at every earlier moment.
    pub fn periods(&self, at: Option<At>, is_known: bool) -> Markup {
        let link = |period: &str, at| links::queue_over(&self.queue, period, at);
        let earlier = self.series.as_ref().ok().filter(|series| series.has_earlier && is_known);
        html! {
            nav.periods aria-label="Period" {
                @if let Some(series) = earlier {
                    a href=(link(&self.period.to_string(), Some(At::Time(series.from)))) { "← Earlier" }
                }
                @for period in PERIODS {
                    @let is_current = period.parse() == Ok(self.period);
                    a href=(link(period, at)) aria-current=[is_current.then_some("true")] { (period) }
                }
            }
        }
    }

    /// Draws each resource of `capacity`, and each that the queue had before its nodes went.
    pub fn charts(&self, capacity: &[(Name, u64)]) -> Markup {
        let series = match &self.series {
            Ok(series) => series,
            Err(failure) => return parts::unavailable(Some(failure)),
        };
        let resources: BTreeSet<_> =
            capacity.iter().map(|(resource, _)| resource).chain(series.resources()).collect();
        let (suffered, caused) = (&self.suffered.latest, &self.caused.latest);
        html! {
            @if series.is_shortened {
                p.notice {
                    "The charts show only the last " (HumanCount(series::BUDGET)) " events of the period. "
                    "The preemptions are counted and listed for all of it."
                }
            }
            @for resource in resources { (chart::draw(series, resource, &suffered.items, &caused.items)) }
            ul.legend {
                li { svg aria-hidden="true" { path.usage d="M0 10h16" {} } "Usage" }
                li { svg aria-hidden="true" { path.fair d="M0 10h16" {} } "Fair share" }
                li { svg aria-hidden="true" { path.lost d="M10 15l5 -9h-10z" {} } "Preemption suffered" }
                li { svg aria-hidden="true" { path.won d="M10 6l5 9h-10z" {} } "Preemption caused" }
            }
            p.note {
                "From " (parts::time(series.from)) " to " (parts::time(series.to)) ", in "
                (STEPS) " steps."
                @if suffered.next.or(caused.next).is_some() {
                    " Only the latest " (MARKED) " preemptions on each side are marked."
                }
            }
        }
    }

    pub fn tables(&self, moment: &Moment, at: Option<At>) -> Markup {
        let table = |title: &str, filter: &str, Side { latest, .. }: &Side| {
            let records = &latest.items[..latest.items.len().min(LISTED)];
            html! {
                .title { h2 { (title) } a href=(links::trail(filter, &self.queue)) { "See all" } }
                (preemptions::table(records, moment, at, "There is none to show in this period."))
            }
        };
        html! {
            (table("Preemptions against it", "queue", &self.suffered))
            (table("Preemptions for it", "claimant_queue", &self.caused))
        }
    }
}

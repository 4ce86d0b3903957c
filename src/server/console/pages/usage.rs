//! The usage report: what was used and lost over a period, by user, queue or day.

use axum::response::Response;
use clap::ValueEnum;
use indicatif::HumanCount;
use maud::{Markup, html};

use super::downloads;
use crate::api::{Usage, UsageGroup, UsageGroupBy, UsageReport};
use crate::cluster::{MEMORY, Name, Span, Time, VCORES};
use crate::server::auth::Caller;
use crate::server::console::known::{self, Kind};
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::links;
use crate::server::console::parts::{self, form};
use crate::server::http::error::Reply;
use crate::server::http::reads::Reads;
use crate::server::routes::audit::usage::{UsageQuery, visible_usage};
use crate::store::UsageFilter;
use crate::support::quantity;

/// A period with no start given begins at midnight, this long before its end.
const PERIOD: Span = Span::days(30);
const ROWS: usize = 1_000;

pub async fn page(
    reads: Reads,
    caller: Caller,
    UsageQuery(mut filter, layout): UsageQuery,
) -> Reply<Response> {
    let group_by = layout.group_by.unwrap_or_default();
    let place = reads.service.lanes.console_history.admit(&reads.reader)?;
    let page = reads.answer(place, async move |service| {
        let end = filter.to.unwrap_or(service.now(&*service.cluster()?));
        let start = Time::from_millis((end.millis() - PERIOD.millis()).max(0)).midnight();
        let from = *filter.from.get_or_insert(start);
        let report = visible_usage(&service, &caller, filter.clone(), group_by).await?;
        let list = if report.groups.is_empty() {
            let names = [(Kind::Queue, &filter.queue), (Kind::User, &filter.user)];
            let if_none = "Nothing ran, and no job finished.";
            parts::empty(&known::why_none(&service, &caller.scope, if_none, &names).await?)
        } else {
            table(&report)
        };
        let main = html! {
            .title { h1 { "Usage" } }
            (filters(&filter, group_by))
            p.count role="status" {
                "From " (parts::time(from)) " to " (parts::time(report.to)) "."
                @if let Some(user) = &caller.user { " Only the work of " bdi { (user) } " is counted." }
                @else if caller.scope.queues().is_some() { " Only the work under your queues is counted." }
            }
            (list)
        };
        Ok(HtmlPage { title: "Usage".into(), section: Section::Usage, main })
    });
    page.await
}

fn filters(filter: &UsageFilter, group_by: UsageGroupBy) -> Markup {
    let groupings = UsageGroupBy::value_variants().iter().copied().map(Some);
    let fields = html! {
        (form::choice(("Group by", "group_by"), groupings, Some(group_by), parts::words))
        (form::text("Queue", "queue", filter.queue.as_deref()))
        (form::text("User", "user", filter.user.as_deref()))
        (form::time("From", "from", filter.from))
        (form::time("Before", "to", filter.to))
    };
    form::filters("/usage", fields, Some((downloads::USAGE, &["csv"])))
}

fn table(UsageReport { group_by, totals, groups, .. }: &UsageReport) -> Markup {
    let resources = Vec::from_iter(totals.resources());
    let headings: Vec<_> = resources.iter().map(|resource| heading(resource)).collect();
    let mut columns = vec![match group_by {
        UsageGroupBy::User => "User",
        UsageGroupBy::Queue => "Queue",
        UsageGroupBy::Day => "Day",
    }];
    columns.extend(headings.iter().flat_map(|used| [used, "Lost"]));
    columns.extend(["Jobs started", "Succeeded", "Failed", "Cancelled", "Mean wait"]);
    let rows = html! {
        tr.total { th scope="row" { "Total" } (cells(totals, &resources)) }
        @for UsageGroup { key, usage } in groups.iter().take(ROWS) {
            tr {
                td {
                    @match (group_by, key) {
                        (UsageGroupBy::User, Some(user)) => a href=(links::jobs("user", user)) { bdi { (user) } },
                        (UsageGroupBy::Queue, Some(queue)) => a href=(links::jobs("queue", queue)) { bdi { (queue) } },
                        (UsageGroupBy::Day, Some(day)) => (day),
                        (_, None) => span.quiet { "no user" },
                    }
                }
                (cells(usage, &resources))
            }
        }
    };
    html! {
        .numbers { (parts::table("Usage", &columns, rows)) }
        (parts::shortened(ROWS, groups.len()))
        p.note { "Lost hours are the unsaved work of containers that were stopped or lost." }
    }
}

fn heading(resource: &str) -> String {
    let unit = match resource {
        MEMORY => "GiB",
        VCORES => "Core",
        "gpu" => "GPU",
        other => other,
    };
    format!("{unit}-hours")
}

fn cells(usage: &Usage, resources: &[&Name]) -> Markup {
    html! {
        @for resource in resources {
            @for hours in usage.hours_of(resource) { td { (quantity::hours(resource, hours)) } }
        }
        @for count in usage.jobs() { td { (HumanCount(count)) } }
        td { (usage.mean_wait().map_or("–".into(), quantity::duration)) }
    }
}

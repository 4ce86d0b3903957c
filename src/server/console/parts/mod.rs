//! Pieces that several pages show.

pub mod bars;
pub mod chart;
pub mod floors;
pub mod node;
pub mod restrictions;
pub mod unschedulable;

use maud::{Markup, html};

use super::links;
use crate::api::At;
use crate::cluster::{Cluster, MEMORY, Name, Outcome, Preemption, Time};
use crate::explain::sentence::WITHHELD;
use crate::service::{Moment, ServiceError};
use crate::support::chart::format_time;
use crate::support::quantity;

/// The resources of which the cluster has any, with their totals.
pub fn capacity(cluster: &Cluster) -> Vec<(Name, u64)> {
    let all = cluster.dimensions.totals(&cluster.capacity, cluster.capacity.positive());
    all.into_iter().collect()
}

/// Formats usage against a total, as in `3 / 8 GPUs`. A unit that both share is written once.
pub fn against(resource: &str, used: f64, whole: f64) -> Markup {
    let used = quantity::amount(resource, used);
    let whole = quantity::amount(resource, whole);
    let shown = match used.split_once(' ') {
        Some((number, unit)) if number == "0" || resource != MEMORY || whole.ends_with(unit) => {
            number
        }
        _ => &used,
    };
    html! { b { (shown) } " / " (whole) }
}

pub fn time(time: Time) -> Markup {
    html! { time datetime=(time) { (format_time(time, "%Y-%m-%d %H:%M:%S")) } }
}

/// Turns a `snake_case` value of the API into prose.
pub fn words(word: impl ToString) -> String {
    word.to_string().replace('_', " ")
}

/// Does what [`words`] does, for a value that has a JSON form but no `Display`.
pub fn spelled(value: impl serde::Serialize) -> String {
    words(serde_json::json!(value).as_str().unwrap_or_default())
}

pub fn queue(name: &str, at: Option<At>) -> Markup {
    html! { a href=(links::queue(name, at)) { bdi { (name) } } }
}

pub fn app(id: &str, at: Option<At>) -> Markup {
    html! {
        @if id == WITHHELD { span.quiet { (id) } }
        @else { a href=(links::app(id, at)) { bdi { (id) } } }
    }
}

/// The victim or the claimant of a record.
pub fn party(id: &str, leaf: &str, user: &Option<Name>, priority: i32) -> Markup {
    html! {
        (app(id, None)) " in " (queue(leaf, None))
        @if let Some(user) = user { ", for " bdi { (user) } }
        @if priority != 0 { ", at priority " (priority) }
    }
}

pub fn outcome(outcome: Outcome) -> Markup {
    let tone = match outcome {
        Outcome::Warned | Outcome::Killing => "warn",
        Outcome::Killed | Outcome::Stuck | Outcome::Lost => "bad",
        Outcome::Spared => "good",
        Outcome::Released => "plain",
    };
    html! { span.badge.(tone) { (outcome) } }
}

/// Says that a page shows the past, with the way back.
pub fn rewound(moment: &Moment, present: &str) -> Markup {
    html! {
        @if moment.is_past {
            p.notice {
                "This is the past: " (time(moment.now)) ", after event " (moment.cluster.seq) ". "
                a href=(present) { "Back to now" }
            }
        }
    }
}

pub fn figure(label: &str, value: Markup) -> Markup {
    html! { div { dt { (label) } dd { (value) } } }
}

/// A table scrolls sideways on a narrow screen, so it can take the keyboard's focus.
pub fn table(label: &str, columns: &[&str], rows: Markup) -> Markup {
    html! {
        .card.scroll role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr { @for column in columns { th scope="col" { (column) } } } }
                tbody { (rows) }
            }
        }
    }
}

/// Says how much of a list was left out.
pub fn shortened(shown: usize, all: usize) -> Markup {
    html! { @if all > shown { p.note { "The first " (shown) " of " (all) " are shown." } } }
}

pub fn preemptions(records: &[Preemption], if_none: &str) -> Markup {
    if records.is_empty() {
        return html! { p.card.empty { (if_none) } };
    }
    let gang = |claim| html! { a.badge.plain href=(links::claim(claim)) title="The whole claim" { "gang" } };
    let columns = ["Decided", "Outcome", "Victim", "Size", "Claimant", "Owed", "Node"];
    let rows = html! {
        @for Preemption { id, claim, decided_at, victim, claimant, reason, node, outcome: end, .. } in records {
            tr {
                td { a href=(links::preemption(*id)) { (time(*decided_at)) } }
                td { (outcome(*end)) }
                td { (app(&victim.app, None)) " " bdi.quiet { (victim.queue) } @if victim.gang { (gang(*claim)) } }
                td { (quantity::resources(&victim.resources)) }
                td { (app(&claimant.app, None)) " " bdi.quiet { (claimant.queue) } @if claimant.members.is_some() { (gang(*claim)) } }
                td { (words(reason.kind)) }
                td { (node) }
            }
        }
    };
    table("Preemptions", &columns, rows)
}

/// Stands in for a part that is read from the log, when that fails.
pub fn unavailable(failure: Option<&ServiceError>) -> Markup {
    html! {
        p.card.empty {
            @match failure {
                Some(ServiceError::Overloaded | ServiceError::TooManyReads(_)) => "The service is too busy to work this out. Reload to try again.",
                _ => "This cannot be worked out from the log.",
            }
        }
    }
}

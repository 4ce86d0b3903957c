//! Pieces that several pages show.

pub mod bars;
pub mod chart;
pub mod containers;
pub mod floors;
pub mod form;
pub mod nodes;
pub mod occupancy;
pub mod preemptions;
pub mod queue_history;
pub mod queues;
pub mod restrictions;
pub mod status;
pub mod unschedulable;

use indicatif::HumanCount;
use maud::{Markup, html};

use super::links;
use crate::api::At;
use crate::cluster::{Cluster, Name, Outcome, Time, Totals};
use crate::explain::sentence::WITHHELD;
use crate::service::{Moment, ServiceError};
use crate::support::chart::format_time;
use crate::support::quantity;

/// The resources of which the cluster has any, with their totals. One that is `pending` is among them
/// even while no live node has it.
pub fn capacity(cluster: &Cluster, pending: &Totals) -> Vec<(Name, u64)> {
    let all = cluster.dimensions.totals(&cluster.capacity, cluster.dimensions.all());
    let is_wanted = |resource: &Name| pending.get(resource).is_some_and(|amount| *amount > 0);
    all.into_iter().filter(|(resource, total)| *total > 0 || is_wanted(resource)).collect()
}

/// Formats usage against a total, as in `3 / 8 GPUs`.
pub fn against(resource: &str, used: f64, whole: f64) -> Markup {
    let [used, whole] =
        [used, whole].map(|it| quantity::amount_among(resource, it, &[used, whole]));
    html! { b { (used.split(' ').next().unwrap_or_default()) } " / " (whole) }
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
    html! {
        @if name.ends_with(WITHHELD) { bdi { (name) } }
        @else { a href=(links::queue(name, at)) { bdi { (name) } } }
    }
}

pub fn app(id: &str, at: Option<At>) -> Markup {
    html! {
        @if id == WITHHELD { span.quiet { (id) } }
        @else { a href=(links::app(id, at)) { bdi { (id) } } }
    }
}

pub fn node(id: &str, at: Option<At>) -> Markup {
    html! { a href=(links::node(id, at)) { bdi { (id) } } }
}

/// A name that may be missing.
pub fn optional(name: Option<&Name>) -> Markup {
    html! { bdi { (name.map_or("–", |name| name)) } }
}

pub fn labels<'a>(labels: impl Iterator<Item = (&'a Name, &'a Name)>) -> Markup {
    html! { span.labels { @for (label, value) in labels { bdi.badge.plain { (label) "=" (value) } } } }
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
        Outcome::Warned | Outcome::Killing | Outcome::Released => "warn",
        Outcome::Killed | Outcome::Stuck | Outcome::Lost => "bad",
        Outcome::Spared => "good",
        Outcome::Unrecognized(_) => "plain",
    };
    html! { span.badge.(tone) { (outcome_in_words(outcome)) } }
}

/// The API's `released` would read as the victim's own choice.
pub fn outcome_in_words(outcome: Outcome) -> String {
    if outcome == Outcome::Released { "stopped in grace".into() } else { outcome.to_string() }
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

/// The value of a [`figure`] that counts something.
pub fn count(count: usize) -> Markup {
    html! { b { (HumanCount(count as u64)) } }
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

pub fn empty(text: &str) -> Markup {
    html! { p.card.empty { (text) } }
}

/// Says how much of a list was left out.
pub fn shortened(shown: usize, all: usize) -> Markup {
    let note =
        format!("The first {} of {} are shown.", HumanCount(shown as u64), HumanCount(all as u64));
    html! { @if all > shown { p.note { (note) } } }
}

/// Stands in for a part that is read from the log, when that fails.
pub fn unavailable(failure: Option<&ServiceError>) -> Markup {
    empty(match failure {
        Some(ServiceError::Overloaded | ServiceError::TooManyReads(_)) => {
            "The service is too busy to work this out. Reload to try again."
        }
        _ => "This cannot be worked out from the log.",
    })
}

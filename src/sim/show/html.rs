//! Renders the figures and plots as one HTML page that needs no other file.

use std::collections::BTreeMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::plots::Axis;
use super::{METRICS, by_queue, describe_setup, titles, totals};
use crate::cluster::{Name, Span};
use crate::sim::{RunResult, START, Setup, Summary};
use crate::support::STYLE;

const QUEUES_PLOTTED: usize = 16;
/// These rules are added to the console's style sheet.
const OWN_STYLE: &str = "
.beside { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(28rem, 100%), 1fr)); gap: 0.75rem; margin-bottom: 0.75rem; }
.beside .card + .card { margin-top: 0; }
td, .number { text-align: right; font-variant-numeric: tabular-nums; }
.totals { width: fit-content; max-width: 100%; min-width: min(28rem, 100%); }
.note { margin: 0 0 0.625rem; }
";

pub fn page(setup: &Setup, runs: &[RunResult], summaries: &[Summary]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Simulation · Evenhand" }
                style { (PreEscaped(STYLE)) (PreEscaped(OWN_STYLE)) }
            }
            body {
                main {
                    p.eyebrow { "Evenhand" }
                    h1 { "Simulation" }
                    p.sentence { (describe_setup(setup)) "." }
                    (totals_table(setup, summaries))
                    (plots(setup, runs, summaries))
                }
                footer { "A preempted container starts again from its last checkpoint, or from zero. Dates are in UTC." }
            }
        }
    };
    page.into_string()
}

fn totals_table(setup: &Setup, runs: &[Summary]) -> Markup {
    html! {
        h2 { "In all" }
        div.card.scroll.totals { table {
            thead { tr { td {} @for title in titles(runs) { th.number { bdi { (title) } } } } }
            tbody { @for (title, cells) in totals(setup, runs) {
                tr { th { (title) } @for cell in cells { td { (cell) } } }
            } }
        } }
    }
}

fn queues(setup: &Setup, runs: &[Summary]) -> Markup {
    html! {
        div.card.scroll { table {
            thead { tr { th { "Queue" } @for it in METRICS { th.number title=(it.title) { (it.short) } } } }
            tbody { @for (queue, config, cells) in by_queue(setup, runs) {
                tr {
                    th { bdi { (queue) } @if titles(runs).len() > 1 { small { bdi { (config) } } } }
                    @for cell in cells { td { (cell) } }
                }
            } }
        } }
    }
}

fn plots(setup: &Setup, runs: &[RunResult], summaries: &[Summary]) -> Markup {
    let length = runs.iter().map(|run| run.end - START).fold(Span::seconds(1), Span::max);
    let axis = Axis { length, date: setup.date };
    let scarcest = &setup.scarcest;
    let busiest = busiest(summaries, scarcest);
    html! {
        h2 { "The cluster" }
        p.note { "Means over time. The dashed line is the capacity, and red ticks are kills." }
        @for resource in setup.capacity.keys() {
            (axis.draw(runs, ("Running", resource), |run| axis.usage(run, resource)))
        }
        (axis.draw(runs, ("Waiting", scarcest), |run| axis.backlog(run)))
        h2 { "Queues" }
        (queues(setup, summaries))
        h2 { "Usage against fair share" }
        p.note {
            @if busiest.len() > QUEUES_PLOTTED { "The " (QUEUES_PLOTTED) " busiest queues. " }
            "The dashed line is the fair share, and red ticks are containers that the queue lost."
        }
        @for queue in busiest.into_iter().take(QUEUES_PLOTTED) {
            (axis.draw(runs, (queue, scarcest), |run| axis.queue(run, queue)))
        }
    }
}

fn busiest<'a>(runs: &'a [Summary], resource: &Name) -> Vec<&'a Name> {
    let mut used = BTreeMap::<_, f64>::new();
    for (queue, figures) in runs.iter().flat_map(|run| &run.queues) {
        *used.entry(queue).or_default() += figures.utilization[resource];
    }
    let mut queues: Vec<_> = used.keys().copied().collect();
    queues.sort_by(|one, other| used[other].total_cmp(&used[one]));
    queues
}

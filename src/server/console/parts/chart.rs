//! One resource of a queue over time, with a mark for each preemption.

use maud::{Markup, html};

use crate::audit::series::Series;
use crate::cluster::{Name, Outcome, Preemption};
use crate::server::console::links;
use crate::support::chart::{Plot, STEPS, date_label, percent, resource_title};
use crate::support::quantity;

pub fn draw(
    series: &Series,
    resource: &Name,
    suffered: &[Preemption],
    caused: &[Preemption],
) -> Markup {
    let samples = || series.samples.iter();
    let usage: Vec<_> = samples().map(|it| *it.usage.get(resource).unwrap_or(&0) as f64).collect();
    let share: Vec<_> = samples().map(|it| *it.share.get(resource).unwrap_or(&0.0)).collect();
    let peak = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
    let plot =
        Plot { resource, usage: &usage, share: &share, peak: peak(&usage).max(peak(&share)) };
    let title = resource_title(resource);
    let most = quantity::amount(resource, peak(&usage));
    let label = |step| date_label(series.time_at(step), series.length());
    let marks = html! {
        (marks(series, suffered, "lost", "M0 -6l5 -9h-10z"))
        (marks(series, caused, "won", "M0 204l5 9h-10z"))
    };
    html! {
        figure.card.chart {
            figcaption { b { (title) } span.quiet { "highest sample " (most) } }
            (plot.draw(&format!("{title}: usage and fair share over time"), label, marks))
        }
    }
}

/// Draws one mark for each step in which a victim was not spared. The marks take no keyboard focus,
/// since the tables below have the same links.
fn marks(series: &Series, records: &[Preemption], class: &str, shape: &str) -> Markup {
    let step = |record: &Preemption| {
        (record.decided_at - series.from).millis() * STEPS as i64 / series.length().millis().max(1)
    };
    let is_marked =
        |it: &&Preemption| it.outcome != Outcome::Spared && it.decided_at >= series.from;
    let records: Vec<_> = records.iter().filter(is_marked).collect();
    html! {
        @for group in records.chunk_by(|one, other| step(one) == step(other)) {
            svg x=(percent(step(group[0]) as f64, STEPS as f64)) {
                a href=(links::preemption(group[0].id)) tabindex="-1" {
                    title { (quantity::counted(group.len() as u32, "preemption")) ", " (group[0].decided_at) }
                    path class=(class) d=(shape) {}
                }
            }
        }
    }
}

//! A step chart in SVG. Positions are percentages, so that the picture stretches to any width and
//! its text does not.

use maud::{Markup, html};

use super::quantity::amount;
use crate::cluster::{MEMORY, Span, Time, VCORES};

/// How many equal steps a chart's period is cut into.
pub const STEPS: usize = 360;
const HEIGHT: f64 = 200.0;
const ROWS: u32 = 4;
const COLUMNS: usize = 4;

/// The series to draw, each with a value for every one of the [`STEPS`] steps.
pub struct Plot<'a> {
    pub resource: &'a str,
    pub usage: &'a [f64],
    /// The fair share, which is drawn as a dashed line unless it is empty.
    pub share: &'a [f64],
    /// The highest value that the vertical axis must reach.
    pub peak: f64,
}

impl Plot<'_> {
    /// `label` names the time at a step.
    pub fn draw(&self, title: &str, label: impl Fn(usize) -> String, marks: Markup) -> Markup {
        let top = axis_maximum(self.resource, self.peak);
        html! {
            svg role="img" aria-label=(title) {
                (axes(self.resource, top, label))
                svg viewBox={ "0 0 " (STEPS) " " (HEIGHT) } height=(HEIGHT) preserveAspectRatio="none" {
                    path.area d={ (step_path(self.usage, top)) "V" (HEIGHT) "H0z" } {}
                    path.usage d=(step_path(self.usage, top)) {}
                    @if !self.share.is_empty() { path.fair d=(step_path(self.share, top)) {} }
                }
                (marks)
            }
        }
    }
}

/// The least round number at or above `peak` that the rows divide evenly.
fn axis_maximum(resource: &str, peak: f64) -> f64 {
    let row = (peak / f64::from(ROWS)).max(1.0);
    let unit = match resource {
        MEMORY => (row.log2().floor() - 1.0).exp2(),
        _ => 10_f64.powf(row.log10().floor()) / 2.0,
    };
    (row / unit.max(1.0)).ceil() * unit.max(1.0) * f64::from(ROWS)
}

/// Formats a time as precisely as suits an axis that covers `length`.
pub fn date_label(time: Time, length: Span) -> String {
    let format = match length {
        length if length < Span::minutes(20) => "%H:%M:%S",
        length if length < Span::DAY => "%H:%M",
        _ => "%b %-d %H:%M",
    };
    format_time(time, format)
}

fn axes(resource: &str, top: f64, label: impl Fn(usize) -> String) -> Markup {
    html! {
        @for row in 0..=ROWS {
            @let part = f64::from(row) / f64::from(ROWS);
            @let y = HEIGHT * (1.0 - part);
            line x2="100%" y1=(y) y2=(y) {}
            text.amount x="-8" y=(y + 4.0) { (amount(resource, top * part)) }
        }
        @for column in 0..=COLUMNS {
            text.when.odd[column % 2 == 1].first[column == 0].last[column == COLUMNS]
                x=(percent(column as f64, COLUMNS as f64)) y=(HEIGHT + 30.0) {
                (label(STEPS * column / COLUMNS))
            }
        }
    }
}

/// The SVG path of a series, in which a value holds until the next one that differs.
fn step_path(values: &[f64], top: f64) -> String {
    let y = |value: f64| HEIGHT * (1.0 - value / top);
    let changes = values.windows(2).zip(1..).filter(|(pair, _)| pair[0] != pair[1]);
    let moves: String = changes.map(|(pair, x)| format!("H{x}V{:.1}", y(pair[1]))).collect();
    format!("M0 {:.1}{moves}H{STEPS}", y(values[0]))
}

pub fn resource_title(resource: &str) -> &str {
    match resource {
        MEMORY => "Memory",
        VCORES => "Cores",
        "gpu" => "GPUs",
        other => other,
    }
}

pub fn format_time(time: Time, format: &str) -> String {
    jiff::Timestamp::from_millisecond(time.millis())
        .map_or_else(|_| time.to_string(), |time| time.strftime(format).to_string())
}

pub fn percent(amount: f64, scale: f64) -> String {
    let fraction = if scale > 0.0 { (amount / scale).clamp(0.0, 1.0) } else { 0.0 };
    format!("{:.2}%", fraction * 100.0)
}

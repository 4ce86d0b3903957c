//! Plots usage, fair shares and kills over the time of a run.

use maud::{Markup, html};

use super::time;
use crate::cluster::{Name, Span, Time};
use crate::sim::attempts::Attempt;
use crate::sim::{RunResult, START};
use crate::support::chart::{Plot, STEPS, date_label, resource_title};
use crate::support::quantity;

/// The time range that all the plots of a page cover.
#[derive(Clone, Copy)]
pub struct Axis {
    pub length: Span,
    pub date: Option<Time>,
}

/// The data of one plot of one run, with a value for each step of the axis.
pub struct PlotData {
    amounts: Vec<f64>,
    line: Vec<f64>,
    kills: Vec<u32>,
}

impl Axis {
    /// Returns how many steps lie before `time`.
    fn position(self, time: Time) -> f64 {
        (time - START).as_seconds() / self.length.as_seconds() * STEPS as f64
    }

    /// Returns the mean in each step of amounts that are each held from one time to another.
    fn means(self, held: impl Iterator<Item = (Time, Time, f64)>) -> Vec<f64> {
        let mut means = vec![0.0; STEPS];
        for (from, to, amount) in held {
            let from = self.position(from);
            let to = self.position(to);
            for (step, mean) in
                means.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize)
            {
                *mean += amount * (to.min(step as f64 + 1.0) - from.max(step as f64));
            }
        }
        // Without rounding, floating-point error would lift a full cluster over its capacity.
        means.into_iter().map(|mean| (mean * 100.0).round() / 100.0).collect()
    }

    fn label(self, step: usize) -> String {
        let passed = Span::from_millis(self.length.millis() * step as i64 / STEPS as i64);
        match self.date {
            Some(date) => date_label(date + passed, self.length),
            None => time(passed.as_seconds()),
        }
    }

    /// Returns the cluster's usage against its capacity.
    pub fn usage(self, run: &RunResult, resource: &Name) -> PlotData {
        let line = vec![run.scenario.setup.capacity[resource] as f64; STEPS];
        PlotData { line, ..self.running(run, &Vec::from_iter(&run.attempts), resource) }
    }

    /// Returns what the pending units ask for.
    pub fn backlog(self, run: &RunResult) -> PlotData {
        let setup = run.scenario.setup;
        let pending = run.attempts.iter().map(|attempt| {
            let amount = attempt.group(&setup.jobs).size.get(&setup.scarcest);
            let (from, to) = attempt.waited(run.end);
            (from, to, amount as f64)
        });
        PlotData { amounts: self.means(pending), line: Vec::new(), kills: Vec::new() }
    }

    /// Returns a queue's usage against its fair share.
    pub fn queue(self, run: &RunResult, queue: &Name) -> PlotData {
        let attempts = run.attempts.iter().filter(|it| run.scenario.apps[it.job].queue == *queue);
        let shares = run.gauges.queues.get(queue).map_or(&[][..], |gauge| &gauge.shares);
        let ends = shares.iter().skip(1).map(|&(at, _)| at).chain([run.end]);
        let line =
            self.means(shares.iter().zip(ends).map(|(&(from, share), to)| (from, to, share)));
        PlotData {
            line,
            ..self.running(run, &Vec::from_iter(attempts), &run.scenario.setup.scarcest)
        }
    }

    fn running(self, run: &RunResult, attempts: &[&Attempt], resource: &Name) -> PlotData {
        let jobs = &run.scenario.setup.jobs;
        let held = attempts.iter().filter_map(|attempt| {
            let (from, to) = attempt.worked(jobs, run.end)?;
            Some((from, to, attempt.group(jobs).size.get(resource) as f64))
        });
        let mut kills = vec![0; STEPS];
        for end in attempts.iter().filter_map(|attempt| attempt.kill.and(attempt.end)) {
            kills[(self.position(end) as usize).min(STEPS - 1)] += 1;
        }
        PlotData { amounts: self.means(held), line: Vec::new(), kills }
    }

    /// Draws a plot for each run, all to one scale.
    pub fn draw(
        self,
        runs: &[RunResult],
        (title, resource): (&str, &Name),
        data: impl Fn(&RunResult) -> PlotData,
    ) -> Markup {
        let all_data: Vec<_> = runs.iter().map(data).collect();
        let values = all_data.iter().flat_map(|data| data.amounts.iter().chain(&data.line));
        let peak = values.copied().fold(0.0, f64::max);
        let title = format!("{title}: {}", resource_title(resource));
        html! {
            div.beside {
                @for (run, data) in runs.iter().zip(&all_data) {
                    @let plot = Plot { resource, usage: &data.amounts, share: &data.line, peak };
                    figure.card.chart {
                        figcaption { b { bdi { (title) } } span.quiet { bdi { (run.scenario.name) } } }
                        (plot.draw(&title, |step| self.label(step), kill_ticks(&data.kills)))
                    }
                }
            }
        }
    }
}

/// Draws a tick for each step with kills, which grows with their number.
fn kill_ticks(kills: &[u32]) -> Markup {
    html! {
        @for (step, &count) in kills.iter().enumerate().filter(|(_, count)| **count > 0) {
            @let height = (7 + 2 * count.ilog2()).min(19);
            rect.lost x={ (format!("{:.2}", 100.0 * step as f64 / STEPS as f64)) "%" }
                y={ "-" (height + 3) } width="2" height=(height) {
                title { (quantity::counted(count, "kill")) }
            }
        }
    }
}

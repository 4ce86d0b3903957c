//! The course of a run, drawn.

use maud::{Markup, html};

use super::time;
use crate::cluster::{Name, Span, Time};
use crate::sim::attempts::Attempt;
use crate::sim::{Outcome, START};
use crate::support::chart::{Plot, STEPS, date_label, resource_title};
use crate::support::quantity;

/// The stretch of time that all plots of a page cover.
#[derive(Clone, Copy)]
pub struct Axis {
    pub length: Span,
    pub date: Option<Time>,
}

/// One plot's worth of one run: a mean for each step, and the kills in each.
pub struct Course {
    amounts: Vec<f64>,
    line: Vec<f64>,
    kills: Vec<u32>,
}

impl Axis {
    /// How many steps lie before `time`.
    fn place(self, time: Time) -> f64 {
        (time - START).as_seconds() / self.length.as_seconds() * STEPS as f64
    }

    /// The mean in each step of amounts that are each held from one time to another.
    fn means(self, held: impl Iterator<Item = (Time, Time, f64)>) -> Vec<f64> {
        let mut means = vec![0.0; STEPS];
        for (from, to, amount) in held {
            let (from, to) = (self.place(from), self.place(to));
            for (step, mean) in
                means.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize)
            {
                *mean += amount * (to.min(step as f64 + 1.0) - from.max(step as f64));
            }
        }
        // Or noise would lift a full cluster over its capacity.
        means.into_iter().map(|mean| (mean * 100.0).round() / 100.0).collect()
    }

    fn label(self, step: usize) -> String {
        let passed = Span::from_millis(self.length.millis() * step as i64 / STEPS as i64);
        match self.date {
            Some(date) => date_label(date + passed, self.length),
            None => time(passed.as_seconds()),
        }
    }

    /// The cluster's usage against its capacity.
    pub fn usage(self, run: &Outcome, resource: &Name) -> Course {
        let line = vec![run.scenario.stage.capacity[resource] as f64; STEPS];
        Course { line, ..self.running(run, &Vec::from_iter(&run.attempts), resource) }
    }

    /// What the pending units ask for.
    pub fn backlog(self, run: &Outcome) -> Course {
        let stage = run.scenario.stage;
        let pending = run.attempts.iter().map(|attempt| {
            let amount = attempt.part(&stage.jobs).size.get(&stage.scarcest);
            (attempt.ready, attempt.start.unwrap_or(run.end), amount as f64)
        });
        Course { amounts: self.means(pending), line: Vec::new(), kills: Vec::new() }
    }

    /// A queue's usage against its fair share.
    pub fn queue(self, run: &Outcome, queue: &Name) -> Course {
        let attempts = run.attempts.iter().filter(|it| run.scenario.apps[it.job].queue == *queue);
        let shares = run.gauges.queues.get(queue).map_or(&[][..], |gauge| &gauge.shares);
        let ends = shares.iter().skip(1).map(|&(at, _)| at).chain([run.end]);
        let line =
            self.means(shares.iter().zip(ends).map(|(&(from, share), to)| (from, to, share)));
        Course {
            line,
            ..self.running(run, &Vec::from_iter(attempts), &run.scenario.stage.scarcest)
        }
    }

    fn running(self, run: &Outcome, attempts: &[&Attempt], resource: &Name) -> Course {
        let jobs = &run.scenario.stage.jobs;
        let held = attempts.iter().filter_map(|attempt| {
            let (from, to) = attempt.worked(jobs, run.end)?;
            Some((from, to, attempt.part(jobs).size.get(resource) as f64))
        });
        let mut kills = vec![0; STEPS];
        for end in attempts.iter().filter_map(|attempt| attempt.kill.and(attempt.end)) {
            kills[(self.place(end) as usize).min(STEPS - 1)] += 1;
        }
        Course { amounts: self.means(held), line: Vec::new(), kills }
    }

    /// A plot for each run, all to one scale.
    pub fn draw(
        self,
        runs: &[Outcome],
        (title, resource): (&str, &Name),
        course: impl Fn(&Outcome) -> Course,
    ) -> Markup {
        let courses: Vec<_> = runs.iter().map(course).collect();
        let values = courses.iter().flat_map(|course| course.amounts.iter().chain(&course.line));
        let peak = values.copied().fold(0.0, f64::max);
        let title = format!("{title}: {}", resource_title(resource));
        html! {
            div.beside {
                @for (run, course) in runs.iter().zip(&courses) {
                    @let plot = Plot { resource, usage: &course.amounts, share: &course.line, peak };
                    figure.card.chart {
                        figcaption { b { bdi { (title) } } span.quiet { bdi { (run.scenario.name) } } }
                        (plot.draw(&title, |step| self.label(step), marks(&course.kills)))
                    }
                }
            }
        }
    }
}

/// A tick for each step with kills, which grows with their number.
fn marks(kills: &[u32]) -> Markup {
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

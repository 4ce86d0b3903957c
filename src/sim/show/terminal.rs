//! Prints the figures as text tables.

use super::{METRICS, by_queue, describe_setup, titles, totals};
use crate::sim::{Setup, Summary};
use crate::support::terminal;

pub fn print(setup: &Setup, runs: &[Summary]) -> anyhow::Result<()> {
    terminal::title(&describe_setup(setup))?;
    terminal::blank_line()?;
    let header = [""].into_iter().chain(titles(runs)).map(String::from);
    let rows = totals(setup, runs).into_iter();
    terminal::columns(
        header.collect(),
        rows.map(|(title, cells)| [vec![title.into()], cells].concat()),
    )?;

    terminal::blank_line()?;
    let labels = if titles(runs).len() > 1 { 2 } else { 1 };
    let header = ["Queue", "Config"][..labels].iter().copied().chain(METRICS.map(|it| it.short));
    let rows = by_queue(setup, runs).into_iter().map(|(queue, config, cells)| {
        [&[queue.to_string(), config.into()][..labels], &cells].concat()
    });
    terminal::columns(header.map(str::to_uppercase).collect(), rows)
}

//! The figures as tables of text.

use super::{MEASURES, by_queue, setting, totals};
use crate::sim::{Stage, Summary};
use crate::support::terminal;

pub fn print(stage: &Stage, runs: &[Summary]) -> anyhow::Result<()> {
    terminal::title(&setting(stage))?;
    terminal::gap()?;
    let header = ["".into()].into_iter().chain(runs.iter().map(|run| run.config.clone()));
    let rows = totals(stage, runs).into_iter();
    terminal::columns(
        header.collect(),
        rows.map(|(title, cells)| [vec![title.into()], cells].concat()),
    )?;

    terminal::gap()?;
    let labels = if runs.len() > 1 { 2 } else { 1 };
    let header = ["Queue", "Config"][..labels].iter().copied().chain(MEASURES.map(|it| it.short));
    let rows = by_queue(stage, runs).into_iter().map(|(queue, config, cells)| {
        [&[queue.to_string(), config.into()][..labels], &cells].concat()
    });
    terminal::columns(header.map(str::to_uppercase).collect(), rows)
}

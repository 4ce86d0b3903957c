//! How the program's output looks in a terminal. Anywhere else it has no colour, and no wrapping.

use std::io::Write;

use console::{Alignment, Term, measure_text_width, pad_str, style};
use serde::Serialize;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

const MAX_WIDTH: usize = 100;
const LABEL_WIDTH: usize = 13;

pub fn heading(text: &str) -> anyhow::Result<()> {
    blank_line()?;
    title(text)
}

/// Prints a heading with no blank line above it.
pub fn title(text: &str) -> anyhow::Result<()> {
    line(&style(text).bold().to_string())
}

/// Prints an indented, wrapped paragraph.
pub fn paragraph(text: &str) -> anyhow::Result<()> {
    line(&format!("{}\n", wrap(text, "  ")))
}

/// Prints a label, with wrapped text beside it.
pub fn entry(label: &str, text: &str) -> anyhow::Result<()> {
    let margin = " ".repeat(2 + LABEL_WIDTH);
    line(&format!("  {:LABEL_WIDTH$}{}", style(label).cyan(), wrap(text, &margin).trim_start()))
}

/// A usage bar, with lengths in cells: green within the share, yellow beyond it, and dots for the
/// unused share.
pub fn bar(used: usize, share: usize, width: usize) -> String {
    let within = style("█".repeat(used.min(share))).green();
    let beyond = style("▒".repeat(used.saturating_sub(share))).yellow();
    let owed = style("·".repeat(share.saturating_sub(used))).dim();
    let padding = " ".repeat(width.saturating_sub(used.max(share)));
    format!("{within}{beyond}{owed}{padding}")
}

/// Each column is as wide as its widest cell.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> anyhow::Result<()> {
    columns(header.map(String::from).into(), rows.into_iter().map(Vec::from))
}

/// A table whose number of columns is not known beforehand.
pub fn columns(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> anyhow::Result<()> {
    let header = header.into_iter().map(|name| style(name).dim().to_string()).collect();
    let rows: Vec<Vec<_>> = std::iter::once(header).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max();
    let widths: Vec<_> = (0..rows[0].len()).filter_map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths.iter().copied());
        let cells = cells.map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        line(format!("  {}", cells.collect::<Vec<_>>().join("  ")).trim_end())
    })
}

/// Prints a value as one line of JSON.
pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    line(&serde_json::to_string(value)?)
}

pub fn blank_line() -> anyhow::Result<()> {
    line("")
}

/// Unlike `println!`, it does not panic at a closed pipe.
pub fn line(text: &str) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// Ends when the reader of a pipe has gone, even if nothing is being written.
#[allow(
    deprecated,
    reason = "it is unsound only if the descriptor is closed, and this one never is"
)]
pub async fn closed() {
    // A file cannot be watched, and has no reader to lose.
    match AsyncFd::with_interest(std::io::stdout(), Interest::ERROR) {
        Ok(output) => drop(output.ready(Interest::ERROR).await),
        Err(_) => std::future::pending().await,
    }
}

/// Prints a remark on standard error, so that it stays out of what a script reads.
pub fn eprint_line(text: &str) {
    _ = writeln!(std::io::stderr(), "{text}");
}

fn wrap(text: &str, margin: &str) -> String {
    let Some((_, columns)) = Term::stdout().size_checked() else {
        return format!("{margin}{text}");
    };
    let options = textwrap::Options::new(MAX_WIDTH.min(columns.into()))
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options.initial_indent(margin).subsequent_indent(margin))
}

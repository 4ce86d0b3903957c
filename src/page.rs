//! How the demo looks in a terminal. Colour is left out when the output is not one.

use std::io::Write;

use console::{Term, style};

const WIDEST: usize = 100;
const LABEL: usize = 13;

pub fn heading(text: &str) -> anyhow::Result<()> {
    print(&format!("\n{}", style(text).bold()))
}

/// The demo's own words.
pub fn say(text: &str) -> anyhow::Result<()> {
    print(&format!("{}\n", wrap(text, "  ")))
}

/// A labelled answer from the service.
pub fn entry(label: &str, text: &str) -> anyhow::Result<()> {
    let margin = " ".repeat(2 + LABEL);
    print(&format!("  {:LABEL$}{}", style(label).cyan(), wrap(text, &margin).trim_start()))
}

/// One cell for each unit: green within the share, yellow beyond it, and dots for what is owed.
pub fn bar(label: &str, used: usize, share: usize, width: usize, note: &str) -> anyhow::Result<()> {
    let within = style("█".repeat(used.min(share))).green();
    let beyond = style("▒".repeat(used.saturating_sub(share))).yellow();
    let owed = style("·".repeat(share.saturating_sub(used))).dim();
    let padding = " ".repeat(width.saturating_sub(used.max(share)));
    print(&format!("  {label:LABEL$}  {within}{beyond}{owed}{padding}  {note}"))
}

pub fn gap() -> anyhow::Result<()> {
    print("")
}

fn wrap(text: &str, margin: &str) -> String {
    let width = Term::stdout().size_checked().map_or(WIDEST, |(_, columns)| columns.into());
    let options = textwrap::Options::new(width.min(WIDEST))
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options.initial_indent(margin).subsequent_indent(margin))
}

fn print(line: &str) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

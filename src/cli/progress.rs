//! The progress bar of the commands that may take long.

use indicatif::{ProgressBar, ProgressStyle};

/// The bar is drawn on standard error, and only if that is a terminal.
pub fn progress_bar(events: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} {msg}, {eta}");
    let style = style.expect("the template is well formed");
    ProgressBar::new(events).with_style(style).with_message("events")
}

//! How an app and its units ended, in words that lead with the failures.

use std::collections::BTreeMap;

use crate::api::{AppView, ContainerView};
use crate::cluster::{EndCause, UnitCounts, UnitOutcome};

/// How many indices, or ranges of them, a line names.
const RANGES: usize = 20;

/// Reads "4 failed, 196 succeeded". It is empty if no unit has an outcome.
pub fn counts(units: UnitCounts) -> String {
    let counts = [
        (units.failed, "failed"),
        (units.cancelled, "cancelled"),
        (units.never_started, "never started"),
        (units.unknown, "unknown"),
        (units.succeeded, "succeeded"),
    ];
    let some = counts.into_iter().filter(|&(count, _)| count > 0);
    some.map(|(count, outcome)| format!("{count} {outcome}")).collect::<Vec<_>>().join(", ")
}

/// Reads "cancelled by ana", or "failed (200 units: 4 failed, 196 succeeded)", for a finished app.
pub fn verdict(app: &AppView) -> Option<String> {
    let mut text = app.result?.to_string();
    text.extend(app.cancelled_by.iter().map(|actor| format!(" by {actor}")));
    text.extend(app.failed_dependency.iter().map(|other| format!(", as {other} did not succeed")));
    if app.units.total() > 1 {
        text += &format!(" ({} units: {})", app.units.total(), counts(app.units));
    }
    Some(text)
}

/// Whether an ended container needs more words than the line that sums its array up.
pub fn is_setback(container: &ContainerView) -> bool {
    container.exit_code != Some(0) && container.cause != Some(EndCause::AppFinished)
}

/// The last container of each unit that failed, the first to end first. `ended` are an app's
/// containers, oldest first.
pub fn failures(ended: &[ContainerView]) -> Vec<&ContainerView> {
    // A container that was adopted is a unit of its own.
    let unit = |it: &ContainerView| it.request.clone().zip(it.index).ok_or_else(|| it.id.clone());
    let last: BTreeMap<_, _> = ended.iter().map(|it| (unit(it), it)).collect();
    let has_failed = |it: &&ContainerView| {
        let outcome = it.cause.map(|cause| UnitOutcome::of(cause, it.exit_code));
        !it.requeued && matches!(outcome, Some(UnitOutcome::Failed | UnitOutcome::Unknown))
    };
    let mut failures: Vec<_> = last.into_values().filter(has_failed).collect();
    failures.sort_by_key(|it| it.ended_at);
    failures
}

/// The indices of some containers, as in "3, 17-19, 40".
pub fn indices<'a>(containers: impl IntoIterator<Item = &'a ContainerView>) -> String {
    let mut indices: Vec<_> = containers.into_iter().filter_map(|it| it.index).collect();
    indices.sort_unstable();
    indices.dedup();
    let range = |(position, run): (usize, &[u32])| match run {
        _ if position == RANGES => "and more".into(),
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs = indices.chunk_by(|one, next| one + 1 == *next).take(RANGES + 1);
    runs.enumerate().map(range).collect::<Vec<_>>().join(", ")
}

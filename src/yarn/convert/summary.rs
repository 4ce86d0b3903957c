//! Sums up the warnings that a file gives for queue after queue.

use std::collections::BTreeMap;

use super::diagnostics::{Source, Warning};
use super::setting::NO_ACLS;

/// Up to this many warnings of one kind are each given. More become one.
const REPEATS_SHOWN: usize = 3;
/// How many further lines such a summary names.
const LINES_NAMED: usize = 5;

impl Warning {
    /// Warnings are of one kind if they say the same of one property, for whichever queue.
    fn kind(&self) -> (Source, String) {
        let kind = match self.text.split_once(": ") {
            Some((_, NO_ACLS)) => NO_ACLS,
            Some((name, _)) => &self.text[name.rfind('.').map_or(0, |dot| dot + 1)..],
            None => &self.text,
        };
        (self.source, kind.into())
    }
}

/// Sorts the warnings, and makes one of each kind that is repeated, so that it hides no other.
pub fn summarize(mut warnings: Vec<Warning>) -> Vec<Warning> {
    warnings.sort();
    warnings.dedup();
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    warnings.into_iter().for_each(|it| kinds.entry(it.kind()).or_default().push(it));
    for alike in kinds.values_mut().filter(|alike| alike.len() > REPEATS_SHOWN) {
        let rest = alike.split_off(1);
        let lines: Vec<_> = rest.iter().take(LINES_NAMED).map(|it| it.line.to_string()).collect();
        let more = if rest.len() > LINES_NAMED { " and later" } else { "" };
        let summary =
            format!(" ({} more like it, on lines {}{more})", rest.len(), lines.join(", "));
        alike[0].text.push_str(&summary);
    }
    let mut warnings: Vec<_> = kinds.into_values().flatten().collect();
    warnings.sort();
    warnings
}

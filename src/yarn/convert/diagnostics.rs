//! The warnings and the error of a conversion, each with the file that it is about.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::setting::NO_ACLS;
use crate::support::input::BadInput;

/// Up to this many warnings of one kind are each given. More become one.
const REPEATS_SHOWN: usize = 3;
/// How many further lines such a summary names.
const LINES_NAMED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Scheduler,
    Site,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[schema(as = ConversionWarning)]
pub struct Warning {
    #[serde(skip)]
    pub source: Source,
    pub line: usize,
    pub text: String,
}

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

#[derive(Debug)]
pub struct Unconvertible {
    pub source: Source,
    pub why: BadInput,
}

pub type Result<T> = std::result::Result<T, Unconvertible>;

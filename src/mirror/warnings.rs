//! Collects what the mirror could not show, as one warning for each cause. The API calls them
//! `gaps`.

use std::collections::BTreeMap;
use std::fmt::Display;

/// How many causes are reported, and how many nodes, apps or containers are named for each.
const MAX_CAUSES: usize = 50;
const MAX_SUBJECTS: usize = 5;

#[derive(Default)]
pub struct Warnings(BTreeMap<String, Vec<String>>);

impl Warnings {
    pub fn add(&mut self, subject: impl Display, cause: impl Into<String>) {
        self.0.entry(cause.into()).or_default().push(subject.to_string());
    }

    pub fn merge(&mut self, other: &Self) {
        for (cause, subjects) in &other.0 {
            self.0.entry(cause.clone()).or_default().extend_from_slice(subjects);
        }
    }

    pub fn sentences(self) -> Vec<String> {
        let omitted = self.0.len().saturating_sub(MAX_CAUSES);
        let sentence = |(cause, mut subjects): (String, Vec<String>)| {
            subjects.sort();
            subjects.dedup();
            let rest = subjects.split_off(subjects.len().min(MAX_SUBJECTS)).len();
            let rest = if rest > 0 { format!(" and {rest} more") } else { String::new() };
            format!("{}{rest}: {cause}", subjects.join(", "))
        };
        let rest = (omitted > 0).then(|| format!("{omitted} more causes are not shown"));
        self.0.into_iter().take(MAX_CAUSES).map(sentence).chain(rest).collect()
    }
}

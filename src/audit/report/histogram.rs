//! Quantiles of any number of waits, in little memory.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::cluster::Span;

#[derive(Default)]
pub struct WaitHistogram {
    /// The number of waits of each length, in milliseconds cut to three significant digits.
    counts: BTreeMap<i64, u64>,
    longest: i64,
}

/// The quantiles are by nearest rank, cut to three significant digits.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct Waits {
    /// How many claims were granted.
    claims: u64,
    median_seconds: f64,
    p95_seconds: f64,
    longest_seconds: f64,
}

impl WaitHistogram {
    pub fn add(&mut self, wait: Span) {
        let millis = wait.millis();
        let step = 10_i64.pow(millis.max(1).ilog10().saturating_sub(2));
        *self.counts.entry(millis / step * step).or_default() += 1;
        self.longest = self.longest.max(millis);
    }

    pub fn waits(&self) -> Option<Waits> {
        let claims: u64 = self.counts.values().sum();
        let seconds = |millis| Span::from_millis(millis).as_seconds();
        let percentile = |percent: u64| {
            let rank = (claims * percent).div_ceil(100);
            let mut passed = 0;
            self.counts.iter().find_map(|(millis, count)| {
                passed += count;
                (passed >= rank).then(|| seconds(*millis))
            })
        };
        Some(Waits {
            claims,
            median_seconds: percentile(50)?,
            p95_seconds: percentile(95)?,
            longest_seconds: seconds(self.longest),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_keep_three_digits_and_the_longest_keeps_all() {
        let mut histogram = WaitHistogram::default();
        assert_eq!(histogram.waits(), None);
        (0..=123_456).for_each(|millis| histogram.add(Span::from_millis(millis)));
        let wanted = Waits {
            claims: 123_457,
            median_seconds: 61.7,
            p95_seconds: 117.0,
            longest_seconds: 123.456,
        };
        assert_eq!(histogram.waits(), Some(wanted));
        assert!(histogram.counts.len() < 3_000);
    }
}

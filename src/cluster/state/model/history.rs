//! A queue's decayed past usage, which the fair order takes into account.

use std::f64::consts::LN_2;

use crate::cluster::types::{Amounts, Share, Span, Time, limits};

/// A queue's usage integrated over time, in amount-seconds, and halved with every half-life.
///
/// Usage is constant between two events, so the integral is exact if it is brought up to date
/// just before each change in usage.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct History {
    pub as_of: Time,
    pub used: Share,
}

impl History {
    /// The history at `now`, if `usage` has held since `as_of`.
    pub(in crate::cluster) fn at(&self, now: Time, usage: &Amounts, half_life: Span) -> Self {
        if now <= self.as_of {
            return *self;
        }
        let mean_life = half_life.as_seconds() / LN_2;
        let decayed = -(-(now - self.as_of).as_seconds() / mean_life).exp_m1();
        let mut used = self.used;
        for resource in 0..limits::RESOURCE_NAMES {
            used[resource] =
                used[resource] * (1.0 - decayed) + usage[resource] as f64 * mean_life * decayed;
        }
        Self { as_of: now, used }
    }
}

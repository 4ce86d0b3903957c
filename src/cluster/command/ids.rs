//! The source of ids for plans, claims, preemptions and containers.

use uuid::Uuid;

use crate::cluster::types::Time;

/// A repeatable source of version 7 UUIDs, which sort by time and so keep indexes compact.
#[derive(Clone)]
pub struct IdGenerator(fastrand::Rng);

impl IdGenerator {
    pub fn from_seed(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn next(&mut self, now: Time) -> Uuid {
        let random = std::array::from_fn(|_| self.0.u8(..));
        uuid::Builder::from_unix_timestamp_millis(now.millis().unsigned_abs(), &random).into_uuid()
    }
}

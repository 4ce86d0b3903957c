//! The starvation clocks.

use super::quantities::is_unmet;
use super::{Entity, Model};
use crate::cluster::{Clocks, ReasonKind, Span, Time};

/// Whether a wait of `length` that began at `since` is over. With no length it never is.
pub fn has_elapsed(length: Option<Span>, since: Time, now: Time) -> bool {
    length.is_some_and(|length| now.millis() - since.millis() >= length.millis())
}

impl Entity<'_> {
    /// When one of its clocks started, if it runs, and its timeout.
    pub fn clock(&self, kind: ReasonKind) -> (Option<Time>, Option<Span>) {
        match kind {
            ReasonKind::FairShare => (self.clocks.fair_share, self.settings.fair_share_timeout.0),
            ReasonKind::Priority | ReasonKind::Unrecognized(_) => (None, None),
            ReasonKind::MinShare => (self.clocks.min_share, self.settings.min_share_timeout.0),
        }
    }

    /// The answer is valid between the clock update after Expire and the one at the end of the
    /// cycle.
    pub fn is_starved(&self, kind: ReasonKind, now: Time) -> bool {
        let (since, timeout) = self.clock(kind);
        since.is_some_and(|since| has_elapsed(timeout, since, now))
    }
}

impl Model<'_> {
    pub fn update_clocks(&mut self) {
        for (id, waiting) in self.waiting().into_iter().enumerate().skip(1) {
            let entity = &self.entities[id];
            let usage = &entity.load.usage;
            let run =
                |since: Option<Time>, is_under: bool| is_under.then(|| since.unwrap_or(self.now));
            self.entities[id].clocks = if waiting {
                Clocks {
                    fair_share: run(
                        entity.clocks.fair_share,
                        is_unmet(self.starvation_threshold(entity), usage),
                    ),
                    min_share: run(entity.clocks.min_share, entity.min_target.is_unmet(usage)),
                }
            } else {
                Clocks::default()
            };
        }
    }

    fn starvation_threshold(&self, entity: &Entity) -> impl Iterator<Item = (usize, f64)> {
        let scale = |(resource, share)| {
            (resource, self.snap_to_whole(share * entity.settings.fair_share_threshold, resource))
        };
        entity.fair.counted().map(scale)
    }
}

//! A queue's usage and share over time, sampled while the log is replayed.

use crate::cluster::{Cluster, Name, Portion, Seq, Span, Time, Totals};
use crate::store::{Store, StoreError};
use crate::support::chart::STEPS;

/// One chart replays at most this many events, beyond those that rebuild its first state.
pub const BUDGET: Seq = 100_000;
const EVENTS_AT_A_TIME: Seq = 2_000;

pub struct Series {
    pub from: Time,
    pub to: Time,
    /// Whether the period asked for had more events than the budget.
    pub is_shortened: bool,
    /// Whether the log goes further back.
    pub has_earlier: bool,
    /// There is a sample at `from`, and one at the end of each step.
    pub samples: Vec<Sample>,
}

/// A sample is empty if the queue did not exist then.
#[derive(Default)]
pub struct Sample {
    pub usage: Totals,
    pub share: Portion,
}

impl Sample {
    fn of(cluster: &Cluster, queue: &str) -> Self {
        let all = cluster.dimensions.all();
        cluster.queue_key(queue).map_or_else(Self::default, |key| Self {
            usage: cluster.dimensions.totals(&cluster.queues[key].load.usage, all),
            share: cluster.dimensions.portion(&cluster.shares()[key].fair.share, all),
        })
    }
}

impl Series {
    /// Samples the `period` that ends at the time `to`, when the log's last event was `last`.
    pub async fn read(
        store: Store,
        queue: Name,
        period: Span,
        (to, last): (Time, Seq),
    ) -> Result<Self, StoreError> {
        let time_of = async |seq: Seq| {
            let entry = store.range(seq, seq).await?.pop();
            Ok::<_, StoreError>(entry.map_or(to, |entry| entry.at().min(to)))
        };
        let began = time_of(1).await?;
        let asked = Time::from_millis(to.millis() - period.millis()).max(began);
        let from = asked.max(time_of(last.saturating_sub(BUDGET).max(1)).await?);
        let is_shortened = from > asked;
        let has_earlier = from > began;
        let mut series = Self { from, to, is_shortened, has_earlier, samples: Vec::new() };

        let mut replay = store.state_at(store.seq_at(from).await?.min(last)).await?;
        for first in (replay.head.seq + 1..=last).step_by(EVENTS_AT_A_TIME as usize) {
            for entry in store.range(first, last.min(first + EVENTS_AT_A_TIME - 1)).await? {
                series.sample_before(entry.at(), &replay.cluster, &queue);
                replay.step(&entry, &mut Vec::new())?;
            }
        }
        series.sample_before(to + Span::from_millis(1), &replay.cluster, &queue);
        Ok(series)
    }

    fn sample_before(&mut self, time: Time, cluster: &Cluster, queue: &str) {
        while self.samples.len() <= STEPS && self.time_at(self.samples.len()) < time {
            self.samples.push(Sample::of(cluster, queue));
        }
    }

    /// The resources that the queue used or had a share of, once for each sample in which it did.
    pub fn resources(&self) -> impl Iterator<Item = &Name> {
        self.samples.iter().flat_map(|Sample { usage, share }| {
            let used = usage.iter().filter(|(_, amount)| **amount > 0).map(|(name, _)| name);
            used.chain(share.iter().filter(|(_, amount)| **amount > 0.0).map(|(name, _)| name))
        })
    }

    pub fn time_at(&self, step: usize) -> Time {
        self.from + Span::from_millis(self.length().millis() * step as i64 / STEPS as i64)
    }

    pub fn length(&self) -> Span {
        self.to - self.from
    }
}

//! Taking snapshots. They are made of the published state, so the writer has no part in it.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Service;
use crate::cluster::Cluster;
use crate::service::published::{Leadership, Published};
use crate::store::StoreError;

const MIN_EVENTS: u64 = 10_000;
/// An event takes several times as long to replay as an item does to restore. At this ratio the
/// events after a snapshot cost a start about as much as the snapshot, at worst.
const ITEMS_PER_EVENT: u64 = 4;
const RETRY: Duration = Duration::from_secs(10);

impl Service {
    /// Runs until it is dropped, which is safe at any moment. Without `every`, the number of events
    /// between snapshots follows the size of the state.
    pub async fn keep_snapshots(self: Arc<Self>, every: Option<NonZeroU64>) {
        self.leading_when(|_| true).await;
        match self.store.rebuild_snapshots().await {
            Ok(0) => {}
            Ok(count) => tracing::info!(count, "rebuilt the snapshots that could not be read"),
            Err(error) => tracing::warn!("old snapshots could not be rebuilt: {error}"),
        }
        loop {
            if let Err(error) = self.take_next_snapshot(every).await {
                tracing::warn!("a snapshot failed, and will be tried again: {error}");
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    async fn take_next_snapshot(&self, every: Option<NonZeroU64>) -> Result<(), StoreError> {
        self.leading_when(|_| true).await;
        let last = self.store.last_snapshot().await?;
        let is_due = |cluster: &Cluster| {
            let in_proportion = MIN_EVENTS.max(cluster.live_items() as u64 / ITEMS_PER_EVENT);
            cluster.seq.saturating_sub(last) >= every.map_or(in_proportion, NonZeroU64::get)
        };
        let cluster = self.leading_when(is_due).await;
        let seq = cluster.seq;
        let began = Instant::now();
        self.store.save_snapshot(cluster).await?;
        tracing::info!(seq, millis = began.elapsed().as_millis() as u64, "took a snapshot");
        Ok(())
    }

    /// The first state that passes `test` while this instance leads.
    async fn leading_when(&self, test: impl Fn(&Cluster) -> bool) -> Arc<Cluster> {
        let mut published = self.published.subscribe();
        let passes =
            |it: &Published| matches!(it.leadership, Leadership::Leader(_)) && test(&it.cluster);
        published.wait_for(passes).await.expect("the service holds the sender").cluster.clone()
    }
}

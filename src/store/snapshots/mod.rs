//! Snapshots, so that reaching a state costs what is live in it and not the length of the log.
//!
//! A snapshot is derived from the log and never trusted over it: one that is in doubt is skipped.

mod manifest;
mod parts;

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use self::manifest::Manifest;
use self::parts::{RestoreError, assemble, checksum, decode, encode};
use super::database::{Sql, Store, Value};
use super::error::StoreError;
use super::log::{Head, Replay};
use crate::cluster::snapshot::FORMAT;
use crate::cluster::{Cluster, Seq};

/// How many parts may be decoded ahead of the one that is being added to the state.
const PARTS_AHEAD: usize = 3;
/// The number of the part that holds the manifest. The state is in parts 1 and up.
const MANIFEST_PART: u64 = 0;

/// An old snapshot is kept only if it is this many events after the last one that was kept.
const MIN_EVENTS_APART: u64 = 100_000;
/// A large snapshot also needs one event of distance for this many of its bytes. An event takes
/// over 300 bytes, so snapshots stay a small part of the database.
const BYTES_PER_EVENT: u64 = 30;

impl Store {
    /// The state after event `seq`, or after the last one if the log is shorter.
    pub async fn state_at(&self, seq: Seq) -> Result<Replay, StoreError> {
        let mut replay = self.nearest_snapshot(seq).await?;
        let snapshot = replay.head.seq;
        self.replay_until(&mut replay, seq).await?;
        tracing::debug!(snapshot, replayed = replay.head.seq - snapshot, "rebuilt a state");
        Ok(replay)
    }

    /// The `seq` of the latest snapshot that this release can read, or 0.
    pub async fn last_snapshot(&self) -> Result<Seq, StoreError> {
        let latest = self.manifests(Seq::MAX, 1).await?.pop();
        Ok(latest.filter(|(_, manifest)| manifest.is_ok()).map_or(0, |(seq, _)| seq))
    }

    /// Stores a state whose events are committed, and prunes the snapshots before it.
    pub async fn save_snapshot(&self, cluster: Arc<Cluster>) -> Result<(), StoreError> {
        let seq = cluster.seq;
        self.write_snapshot(cluster).await?;
        self.prune(seq).await
    }

    /// Rebuilds from the log each snapshot that this release cannot read. Otherwise every rewind to
    /// its time would replay the log from the start. Returns how many there were.
    pub async fn rebuild_snapshots(&self) -> Result<usize, StoreError> {
        let mut unreadable = self.manifests(Seq::MAX, Seq::MAX).await?;
        unreadable.retain(|(_, manifest)| manifest.is_err());
        for &(seq, _) in unreadable.iter().rev() {
            let mut replay = self.nearest_snapshot(seq - 1).await?;
            self.replay_until(&mut replay, seq).await?;
            if replay.head.seq == seq {
                self.write_snapshot(Arc::new(replay.cluster)).await?;
            }
        }
        Ok(unreadable.len())
    }

    async fn write_snapshot(&self, cluster: Arc<Cluster>) -> Result<(), StoreError> {
        let seq = cluster.seq;
        let hash = self.hash_at(seq).await?;
        let hash = hash.ok_or_else(|| StoreError::damaged(seq, "it is missing"))?;
        let mut manifest = Manifest { format: FORMAT, hash, bytes: 0, checksums: Vec::new() };

        let (sender, mut parts) = mpsc::channel(1);
        let encoding = spawn_blocking(move || {
            encode(&cluster).try_for_each(|part| sender.blocking_send((checksum(&part), part)))
        });
        while let Some((checksum, part)) = parts.recv().await {
            manifest.bytes += part.len() as u64;
            manifest.checksums.push(checksum);
            self.put_part(seq, manifest.checksums.len() as u64, part).await?;
        }
        if let Err(panic) = encoding.await {
            return Err(StoreError::Unusable(format!("the state cannot be encoded: {panic}")));
        }
        let manifest = serde_json::to_string(&manifest).expect("a manifest is plain data");
        self.put_part(seq, MANIFEST_PART, manifest).await
    }

    async fn nearest_snapshot(&self, mut until: Seq) -> Result<Replay, StoreError> {
        while let Some((seq, manifest)) = self.manifests(until, 1).await?.pop() {
            match self.restore(seq, manifest).await {
                Ok(replay) => return Ok(replay),
                Err(RestoreError::Store(error)) => return Err(error),
                Err(RestoreError::Unusable(why)) => {
                    tracing::warn!("the snapshot at event {seq} is passed over: {why}");
                }
            }
            until = seq - 1;
        }
        Ok(Replay::default())
    }

    async fn restore(
        &self,
        seq: Seq,
        manifest: Result<Manifest, String>,
    ) -> Result<Replay, RestoreError> {
        let Manifest { hash, checksums, .. } = manifest.map_err(RestoreError::Unusable)?;
        let logged = self.hash_at(seq).await?;
        if logged.as_ref().is_some_and(|logged| *logged != hash) {
            return Err(RestoreError::Unusable("its hash is not that of the event".into()));
        }
        let cluster = self.read_snapshot(seq, checksums).await?;
        if cluster.seq != seq {
            return Err(RestoreError::Unusable(format!("it holds the state at {}", cluster.seq)));
        }
        match logged {
            Some(_) => Ok(Replay { cluster, head: Head { seq, hash } }),
            None => Err(self.missing_event(seq).await?.into()),
        }
    }

    /// Parts are checked and decoded on other threads, while one builds the state.
    async fn read_snapshot(
        &self,
        seq: Seq,
        checksums: Vec<String>,
    ) -> Result<Cluster, RestoreError> {
        let (sender, parts) = mpsc::channel(PARTS_AHEAD);
        let reading = async move {
            for (number, expected) in (1_u64..).zip(checksums) {
                let part = self.part(seq, number).await?;
                _ = sender.send((number, spawn_blocking(move || decode(&part, &expected)))).await;
            }
            Ok(())
        };
        Ok(tokio::try_join!(assemble(parts), reading)?.0)
    }

    async fn part(&self, seq: Seq, number: u64) -> Result<String, RestoreError> {
        let sql = Sql::new("SELECT data FROM snapshots WHERE seq = ").bind(seq);
        match self.fetch::<(String,)>(sql.push(" AND part = ").bind(number)).await {
            Err(StoreError::Database(why @ sqlx::Error::ColumnDecode { .. })) => {
                Err(RestoreError::part(number, why))
            }
            found => Ok(found?.pop().ok_or_else(|| RestoreError::part(number, "it is missing"))?.0),
        }
    }

    /// The error for a snapshot that is ahead of the log. A snapshot is taken only of committed
    /// events, so going on without them would silently lose acknowledged writes.
    async fn missing_event(&self, snapshot: Seq) -> Result<StoreError, StoreError> {
        let sql = Sql::new("SELECT seq FROM events WHERE seq < ").bind(snapshot);
        let last = self.fetch::<(i64,)>(sql.push(" ORDER BY seq DESC LIMIT 1")).await?.pop();
        let why = format!(
            "it is missing, and there is a snapshot at event {snapshot}, so the log has been cut"
        );
        Ok(StoreError::damaged(last.map_or(0, |(seq,)| seq as Seq) + 1, why))
    }

    /// Keeps the latest two snapshots, in case one is damaged, and the third only if it is far
    /// enough from the fourth. Also deletes the parts of snapshots that were never completed.
    async fn prune(&self, latest: Seq) -> Result<(), StoreError> {
        let manifests = self.manifests(latest, 4).await?;
        let last_kept = manifests.get(3).map_or(0, |(seq, _)| *seq);
        let is_worth_keeping = |(seq, manifest): &&(Seq, Result<Manifest, String>)| {
            manifest.as_ref().is_ok_and(|manifest| is_far_enough(seq - last_kept, manifest.bytes))
        };
        let kept = manifests.iter().take(2).chain(manifests.get(2).filter(is_worth_keeping));
        let kept: Vec<_> = kept.map(|(seq, _)| *seq).collect();

        let sql = Sql::new("SELECT seq, part FROM snapshots WHERE seq > ").bind(last_kept);
        let sql = sql.push(" AND seq < ").bind(latest).push(" ORDER BY seq, part");
        for (seq, part) in self.fetch::<(i64, i64)>(sql).await? {
            if !kept.contains(&(seq as Seq)) {
                let sql = Sql::new("DELETE FROM snapshots WHERE seq = ").bind(seq as Seq);
                self.write_and_yield(sql.push(" AND part = ").bind(part as u64)).await?;
            }
        }
        Ok(())
    }

    /// The complete snapshots at or before `until`, latest first.
    async fn manifests(
        &self,
        until: Seq,
        limit: u64,
    ) -> Result<Vec<(Seq, Result<Manifest, String>)>, StoreError> {
        let sql = Sql::new("SELECT seq, data FROM snapshots WHERE part = ").bind(MANIFEST_PART);
        let sql = sql.push(" AND seq > 0 AND seq <= ").bind(until);
        let rows: Vec<(i64, String)> =
            self.fetch(sql.push(" ORDER BY seq DESC LIMIT ").bind(limit)).await?;
        Ok(rows
            .into_iter()
            .map(|(seq, manifest)| (seq as Seq, Manifest::read(&manifest)))
            .collect())
    }

    async fn hash_at(&self, seq: Seq) -> Result<Option<String>, StoreError> {
        let sql = Sql::new("SELECT hash FROM events WHERE seq = ").bind(seq);
        Ok(self.fetch::<(String,)>(sql).await?.pop().map(|(hash,)| hash))
    }

    async fn put_part(&self, seq: Seq, part: u64, data: String) -> Result<(), StoreError> {
        let row: [Value; 3] = [seq.into(), part.into(), data.into()];
        let sql = Sql::new("INSERT INTO snapshots (seq, part, data) VALUES ").bind_list(row);
        let replace = " ON CONFLICT (seq, part) DO UPDATE SET data = excluded.data";
        self.write_and_yield(sql.push(replace)).await
    }

    /// Runs a write, and then sleeps for as long as it took. SQLite's write lock has no queue, so
    /// the writer could otherwise lose it many times in a row.
    async fn write_and_yield(&self, sql: Sql) -> Result<(), StoreError> {
        let began = Instant::now();
        self.fetch::<()>(sql).await?;
        tokio::time::sleep(began.elapsed()).await;
        Ok(())
    }
}

fn is_far_enough(events: u64, bytes: u64) -> bool {
    events >= MIN_EVENTS_APART.max(bytes / BYTES_PER_EVENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A store with the rows of a stored log, whose one snapshot is near its end.
    async fn stored_log(folder: &std::path::Path) -> Store {
        let url = format!("sqlite://{}?mode=rwc", folder.join("log.db").display());
        let pool = sqlx::SqlitePool::connect_lazy(&url).unwrap();
        sqlx::raw_sql(include_str!("../../../tests/fixtures/log-1.sql"))
            .execute(&pool)
            .await
            .unwrap();
        pool.close().await;
        Store::open(&url).await.unwrap()
    }

    #[tokio::test]
    async fn every_past_state_is_the_one_that_the_log_gives() {
        let folder = tempfile::tempdir().unwrap();
        let store = stored_log(folder.path()).await;
        store.save_snapshot(store.state_at(20).await.unwrap().cluster.into()).await.unwrap();
        let mut replayed = Replay::default();
        for seq in 0..=store.state_at(Seq::MAX).await.unwrap().head.seq {
            store.replay_until(&mut replayed, seq).await.unwrap();
            let found = store.state_at(seq).await.unwrap();
            assert_eq!((found.head.seq, &found.head), (seq, &replayed.head));
            found.cluster.assert_same_as(&replayed.cluster);
        }
    }

    #[tokio::test]
    async fn old_snapshots_are_kept_further_apart_the_larger_they_are() {
        for (bytes, kept) in
            [(1_000, [400, 350, 300, 200, 100].as_slice()), (6_000_000, &[400, 350, 200])]
        {
            let folder = tempfile::tempdir().unwrap();
            let store = stored_log(folder.path()).await;
            for seq in (1..=8).map(|step| step * 50_000) {
                let manifest =
                    Manifest { format: FORMAT, hash: String::new(), bytes, checksums: Vec::new() };
                store
                    .put_part(seq, MANIFEST_PART, serde_json::to_string(&manifest).unwrap())
                    .await
                    .unwrap();
                store.prune(seq).await.unwrap();
            }
            let manifests = store.manifests(Seq::MAX, 9).await.unwrap();
            assert_eq!(manifests.iter().map(|(seq, _)| seq / 1_000).collect::<Vec<_>>(), kept);
        }
    }
}

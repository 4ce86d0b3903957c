//! Snapshots, so that reaching a state costs what is live in it and not the length of the log.
//!
//! They follow from the log and are never trusted over it: one that is in doubt is passed over.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};

use super::database::sql::Value;
use super::{Head, Replay, Sql, Store, StoreError};
use crate::cluster::snapshot::{FORMAT, Piece, Restore};
use crate::cluster::{Cluster, Seq};

/// Each part is a transaction, which on SQLite the writer has to wait for.
const PART_BYTES: usize = 1 << 20;
/// Parts that may be decoded ahead of the one that is being added to the state.
const PARTS_AHEAD: usize = 3;
/// The part that is written last and completes a snapshot. The image is in parts 1 and up.
const SEAL: u64 = 0;

/// An old snapshot stays if it is this many events after the last one that stayed,
const KEPT_APART: u64 = 100_000;
/// and at least one event for this many of its bytes. An event takes over 300.
const BYTES_PER_EVENT: u64 = 30;

#[derive(Serialize, Deserialize)]
struct Seal {
    format: u32,
    /// The hash of the event that the snapshot follows.
    hash: String,
    bytes: u64,
    /// One for each part, so that no part is decoded before it is checked.
    checksums: Vec<String>,
}

impl Seal {
    fn read(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct AnyFormat {
            format: u32,
        }
        let unreadable = |why| format!("its seal cannot be read: {why}");
        match serde_json::from_str::<AnyFormat>(text).map_err(unreadable)?.format {
            FORMAT => serde_json::from_str(text).map_err(unreadable),
            other => Err(format!("it has format {other} and this release reads {FORMAT}")),
        }
    }
}

/// Why a snapshot gave no state.
enum Unrestored {
    /// The fault is the snapshot's, and the log can stand in for it.
    Unsound(String),
    Failed(StoreError),
}

impl Unrestored {
    fn part(number: u64, why: impl std::fmt::Display) -> Self {
        Self::Unsound(format!("part {number}: {why}"))
    }
}

impl From<StoreError> for Unrestored {
    fn from(error: StoreError) -> Self {
        Self::Failed(error)
    }
}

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
        let latest = self.seals(Seq::MAX, 1).await?.pop();
        Ok(latest.filter(|(_, seal)| seal.is_ok()).map_or(0, |(seq, _)| seq))
    }

    /// Stores a state that is in the log, and thins the snapshots before it.
    pub async fn save_snapshot(&self, cluster: Arc<Cluster>) -> Result<(), StoreError> {
        let seq = cluster.seq;
        self.write_snapshot(cluster).await?;
        self.thin(seq).await
    }

    /// Writes each snapshot that this release cannot read again from the log, or every rewind to
    /// its time would replay the log from the start. Returns how many there were.
    pub async fn rebuild_snapshots(&self) -> Result<usize, StoreError> {
        let mut unreadable = self.seals(Seq::MAX, Seq::MAX).await?;
        unreadable.retain(|(_, seal)| seal.is_err());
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
        let mut seal = Seal { format: FORMAT, hash, bytes: 0, checksums: Vec::new() };

        let (sender, mut parts) = mpsc::channel(1);
        let encoding = spawn_blocking(move || {
            encode(&cluster).try_for_each(|part| sender.blocking_send((checksum(&part), part)))
        });
        while let Some((checksum, part)) = parts.recv().await {
            seal.bytes += part.len() as u64;
            seal.checksums.push(checksum);
            self.put_part(seq, seal.checksums.len() as u64, part).await?;
        }
        if let Err(panic) = encoding.await {
            return Err(StoreError::Unusable(format!("the state cannot be encoded: {panic}")));
        }
        let seal = serde_json::to_string(&seal).expect("a seal is plain data");
        self.put_part(seq, SEAL, seal).await
    }

    async fn nearest_snapshot(&self, mut until: Seq) -> Result<Replay, StoreError> {
        while let Some((seq, seal)) = self.seals(until, 1).await?.pop() {
            match self.restore(seq, seal).await {
                Ok(replay) => return Ok(replay),
                Err(Unrestored::Failed(error)) => return Err(error),
                Err(Unrestored::Unsound(why)) => {
                    tracing::warn!("the snapshot at event {seq} is passed over: {why}");
                }
            }
            until = seq - 1;
        }
        Ok(Replay::default())
    }

    async fn restore(&self, seq: Seq, seal: Result<Seal, String>) -> Result<Replay, Unrestored> {
        let Seal { hash, checksums, .. } = seal.map_err(Unrestored::Unsound)?;
        let logged = self.hash_at(seq).await?;
        if logged.as_ref().is_some_and(|logged| *logged != hash) {
            return Err(Unrestored::Unsound("its hash is not that of the event".into()));
        }
        let cluster = self.read_snapshot(seq, checksums).await?;
        if cluster.seq != seq {
            return Err(Unrestored::Unsound(format!("it holds the state at {}", cluster.seq)));
        }
        match logged {
            Some(_) => Ok(Replay { cluster, head: Head { seq, hash } }),
            None => Err(self.missing_event(seq).await?.into()),
        }
    }

    /// Parts are checked and decoded on other threads, while one builds the state.
    async fn read_snapshot(&self, seq: Seq, checksums: Vec<String>) -> Result<Cluster, Unrestored> {
        let (sender, parts) = mpsc::channel(PARTS_AHEAD);
        let reading = async move {
            for (number, expected) in (1_u64..).zip(checksums) {
                let part = self.part(seq, number).await?;
                _ = sender.send((number, spawn_blocking(move || decode(&part, &expected)))).await;
            }
            Ok(())
        };
        Ok(tokio::try_join!(build(parts), reading)?.0)
    }

    async fn part(&self, seq: Seq, number: u64) -> Result<String, Unrestored> {
        let sql = Sql::new("SELECT data FROM snapshots WHERE seq = ").bind(seq);
        match self.fetch::<(String,)>(sql.push(" AND part = ").bind(number)).await {
            Err(StoreError::Database(why @ sqlx::Error::ColumnDecode { .. })) => {
                Err(Unrestored::part(number, why))
            }
            found => Ok(found?.pop().ok_or_else(|| Unrestored::part(number, "it is missing"))?.0),
        }
    }

    /// A snapshot is taken only of committed events. To go on without them would lose
    /// acknowledged writes in silence.
    async fn missing_event(&self, snapshot: Seq) -> Result<StoreError, StoreError> {
        let sql = Sql::new("SELECT seq FROM events WHERE seq < ").bind(snapshot);
        let last = self.fetch::<(i64,)>(sql.push(" ORDER BY seq DESC LIMIT 1")).await?.pop();
        let why = format!(
            "it is missing, and there is a snapshot at event {snapshot}, so the log has been cut"
        );
        Ok(StoreError::damaged(last.map_or(0, |(seq,)| seq as Seq) + 1, why))
    }

    /// Keeps the latest two, so that one may be damaged, and decides on the one before them.
    /// The parts of snapshots that were never completed go too.
    async fn thin(&self, latest: Seq) -> Result<(), StoreError> {
        let seals = self.seals(latest, 4).await?;
        let settled = seals.get(3).map_or(0, |(seq, _)| *seq);
        let earns_its_space = |(seq, seal): &&(Seq, Result<Seal, String>)| {
            seal.as_ref().is_ok_and(|seal| is_far_enough(seq - settled, seal.bytes))
        };
        let kept = seals.iter().take(2).chain(seals.get(2).filter(earns_its_space));
        let kept: Vec<_> = kept.map(|(seq, _)| *seq).collect();

        let sql = Sql::new("SELECT seq, part FROM snapshots WHERE seq > ").bind(settled);
        let sql = sql.push(" AND seq < ").bind(latest).push(" ORDER BY seq, part");
        for (seq, part) in self.fetch::<(i64, i64)>(sql).await? {
            if !kept.contains(&(seq as Seq)) {
                let sql = Sql::new("DELETE FROM snapshots WHERE seq = ").bind(seq as Seq);
                self.write_gently(sql.push(" AND part = ").bind(part as u64)).await?;
            }
        }
        Ok(())
    }

    /// The complete snapshots at or before `until`, latest first.
    async fn seals(
        &self,
        until: Seq,
        limit: u64,
    ) -> Result<Vec<(Seq, Result<Seal, String>)>, StoreError> {
        let sql = Sql::new("SELECT seq, data FROM snapshots WHERE part = ").bind(SEAL);
        let sql = sql.push(" AND seq > 0 AND seq <= ").bind(until);
        let rows: Vec<(i64, String)> =
            self.fetch(sql.push(" ORDER BY seq DESC LIMIT ").bind(limit)).await?;
        Ok(rows.into_iter().map(|(seq, seal)| (seq as Seq, Seal::read(&seal))).collect())
    }

    async fn hash_at(&self, seq: Seq) -> Result<Option<String>, StoreError> {
        let sql = Sql::new("SELECT hash FROM events WHERE seq = ").bind(seq);
        Ok(self.fetch::<(String,)>(sql).await?.pop().map(|(hash,)| hash))
    }

    async fn put_part(&self, seq: Seq, part: u64, data: String) -> Result<(), StoreError> {
        let row: [Value; 3] = [seq.into(), part.into(), data.into()];
        let sql = Sql::new("INSERT INTO snapshots (seq, part, data) VALUES ").bind_list(row);
        let replace = " ON CONFLICT (seq, part) DO UPDATE SET data = excluded.data";
        self.write_gently(sql.push(replace)).await
    }

    /// Rests for as long as the statement took, since SQLite's write lock has no queue and the
    /// writer could lose it many times running.
    async fn write_gently(&self, sql: Sql) -> Result<(), StoreError> {
        let began = Instant::now();
        self.fetch::<()>(sql).await?;
        tokio::time::sleep(began.elapsed()).await;
        Ok(())
    }
}

fn is_far_enough(events: u64, bytes: u64) -> bool {
    events >= KEPT_APART.max(bytes / BYTES_PER_EVENT)
}

fn checksum(part: &str) -> String {
    hex::encode(Sha256::digest(part))
}

/// A part is whole pieces, as lines of JSON.
fn encode(cluster: &Cluster) -> impl Iterator<Item = String> {
    let mut pieces = cluster.snapshot();
    std::iter::from_fn(move || {
        let mut part = String::new();
        while part.len() < PART_BYTES
            && let Some(piece) = pieces.next()
        {
            part += &serde_json::to_string(&piece).expect("a piece is plain data");
            part.push('\n');
        }
        (!part.is_empty()).then_some(part)
    })
}

fn decode(part: &str, expected: &str) -> anyhow::Result<Vec<Piece>> {
    anyhow::ensure!(checksum(part) == expected, "its checksum does not match");
    Ok(part.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// Work on a part, under way on another thread.
type Task<T> = JoinHandle<anyhow::Result<T>>;

async fn build(mut parts: mpsc::Receiver<(u64, Task<Vec<Piece>>)>) -> Result<Cluster, Unrestored> {
    let mut restore = Restore::default();
    while let Some((number, decoding)) = parts.recv().await {
        let pieces = outcome(number, decoding).await?;
        let adding = spawn_blocking(move || {
            pieces.into_iter().try_for_each(|piece| restore.add(piece))?;
            Ok(restore)
        });
        restore = outcome(number, adding).await?;
    }
    Ok(restore.finish())
}

async fn outcome<T>(part: u64, task: Task<T>) -> Result<T, Unrestored> {
    task.await.unwrap_or_else(|panic| Err(panic.into())).map_err(|why| Unrestored::part(part, why))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A store with the rows of a stored log, whose one snapshot is near its end.
    async fn stored_log(folder: &std::path::Path) -> Store {
        let url = format!("sqlite://{}?mode=rwc", folder.join("log.db").display());
        let pool = sqlx::SqlitePool::connect_lazy(&url).unwrap();
        sqlx::raw_sql(include_str!("../../tests/fixtures/log-1.sql")).execute(&pool).await.unwrap();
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
                let seal =
                    Seal { format: FORMAT, hash: String::new(), bytes, checksums: Vec::new() };
                store.put_part(seq, SEAL, serde_json::to_string(&seal).unwrap()).await.unwrap();
                store.thin(seq).await.unwrap();
            }
            let seals = store.seals(Seq::MAX, 9).await.unwrap();
            assert_eq!(seals.iter().map(|(seq, _)| seq / 1_000).collect::<Vec<_>>(), kept);
        }
    }
}

//! Encoding a state as the parts of a snapshot, and putting it together from them.

use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::cluster::Cluster;
use crate::cluster::snapshot::{Piece, Restore};
use crate::store::error::StoreError;

/// The size of a part. Each is written in a transaction, which on SQLite the writer has to wait
/// for.
const PART_BYTES: usize = 1 << 20;

/// Why a snapshot gave no state.
pub enum RestoreError {
    /// The snapshot is at fault, and the log can be replayed in its place.
    Unusable(String),
    Store(StoreError),
}

impl RestoreError {
    pub fn part(number: u64, why: impl std::fmt::Display) -> Self {
        Self::Unusable(format!("part {number}: {why}"))
    }
}

impl From<StoreError> for RestoreError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

pub fn checksum(part: &str) -> String {
    hex::encode(Sha256::digest(part))
}

/// Cuts a state into parts, each of which is whole pieces as lines of JSON.
pub fn encode(cluster: &Cluster) -> impl Iterator<Item = String> {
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

pub fn decode(part: &str, expected: &str) -> anyhow::Result<Vec<Piece>> {
    anyhow::ensure!(checksum(part) == expected, "its checksum does not match");
    Ok(part.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// Work on a part that is under way on another thread.
type Task<T> = JoinHandle<anyhow::Result<T>>;

pub async fn assemble(
    mut parts: mpsc::Receiver<(u64, Task<Vec<Piece>>)>,
) -> Result<Cluster, RestoreError> {
    let mut restore = Restore::default();
    while let Some((number, decoding)) = parts.recv().await {
        let pieces = join(number, decoding).await?;
        let adding = spawn_blocking(move || {
            pieces.into_iter().try_for_each(|piece| restore.add(piece))?;
            Ok(restore)
        });
        restore = join(number, adding).await?;
    }
    Ok(restore.finish())
}

async fn join<T>(part: u64, task: Task<T>) -> Result<T, RestoreError> {
    task.await
        .unwrap_or_else(|panic| Err(panic.into()))
        .map_err(|why| RestoreError::part(part, why))
}

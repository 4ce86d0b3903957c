//! Copying a log from one database to another.

use super::{Acquisition, Head, Replay, Store, StoreError};
use crate::cluster::Seq;

impl Store {
    /// Replays this log up to `end`, and appends to `target` the entries that it lacks, with the
    /// audit rows that follow from them. Returns how many it appended.
    ///
    /// The target must hold the beginning of this log or nothing, so an interrupted copy resumes.
    pub async fn copy_to(
        &self,
        target: &Store,
        end: &Head,
        mut progress: impl FnMut(Seq),
    ) -> Result<u64, StoreError> {
        let Acquisition::Won(mut lease) = target.bid(None).await? else {
            return Err(StoreError::Unusable("the target is in use by a running service".into()));
        };
        let held = lease.head().await?;
        if held.seq > end.seq {
            return Err(diverged(&held));
        }
        let mut replay = Replay::default();
        while replay.head.seq < end.seq {
            let is_held = replay.head.seq < held.seq;
            let until = if is_held { held.seq } else { end.seq };
            let page = lease.keep_during(self.entries(replay.head.seq, until)).await??;
            if page.items.is_empty() {
                return Err(StoreError::damaged(replay.head.seq + 1, "it is missing"));
            }
            let mut audit_rows = Vec::new();
            for entry in &page.items {
                replay.step(entry, &mut audit_rows)?;
            }
            if !is_held {
                lease.append(page.items, &audit_rows).await?;
            } else if replay.head.seq == held.seq && replay.head != held {
                return Err(diverged(&held));
            }
            progress(replay.head.seq);
        }
        Ok(end.seq - held.seq)
    }
}

fn diverged(Head { seq, .. }: &Head) -> StoreError {
    StoreError::Unusable(format!(
        "the target holds a different log: its event {seq} is not in the source; nothing was copied"
    ))
}

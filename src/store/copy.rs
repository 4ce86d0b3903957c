//! Copying a log from one database to another.

use super::database::Store;
use super::error::StoreError;
use super::lease::Acquisition;
use super::log::{Head, Replay};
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
        let Acquisition::Won(mut lease) = target.try_acquire_lease(None).await? else {
            return Err(StoreError::Unusable("the target is in use by a running service".into()));
        };
        let target_head = lease.head().await?;
        if target_head.seq > end.seq {
            return Err(diverged(&target_head));
        }
        lease.keep_during(target.backfill()).await??;
        let mut replay = Replay::default();
        while replay.head.seq < end.seq {
            let is_in_target = replay.head.seq < target_head.seq;
            let until = if is_in_target { target_head.seq } else { end.seq };
            let page = lease.keep_during(self.entries(replay.head.seq, until)).await??;
            if page.items.is_empty() {
                return Err(StoreError::damaged(replay.head.seq + 1, "it is missing"));
            }
            let mut audit_rows = Vec::new();
            for entry in &page.items {
                replay.step(entry, &mut audit_rows)?;
            }
            if !is_in_target {
                lease.append(page.items, &audit_rows).await?;
            } else if replay.head.seq == target_head.seq && replay.head != target_head {
                return Err(diverged(&target_head));
            }
            progress(replay.head.seq);
        }
        Ok(end.seq - target_head.seq)
    }
}

fn diverged(Head { seq, .. }: &Head) -> StoreError {
    StoreError::Unusable(format!(
        "the target holds a different log: its event {seq} is not in the source; nothing was copied"
    ))
}

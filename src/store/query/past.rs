//! Finding moments in the log.

use crate::cluster::{Seq, Time};
use crate::store::database::{Sql, Store};
use crate::store::error::StoreError;
use crate::store::log::{LogEntry, Replay};
use crate::store::page::Window;

/// One cycle as it was logged.
pub struct LoggedCycle {
    /// The state when the cycle began.
    pub before: Replay,
    pub entries: Vec<LogEntry>,
}

impl Store {
    /// The last event at or before `time`, or 0.
    pub async fn seq_at(&self, time: Time) -> Result<Seq, StoreError> {
        let sql = Sql::new("SELECT seq FROM events WHERE at <= ").bind(time);
        let last =
            self.fetch::<(i64,)>(sql.push(" ORDER BY at DESC, seq DESC LIMIT 1")).await?.pop();
        Ok(last.map_or(0, |(seq,)| seq as Seq))
    }

    /// The `seq` after which, and the one up to which, events are in a period and beyond a window's
    /// cursor. Time never runs backwards in the log, so all the bounds make one range. Given two
    /// bounds on the same side, SQLite would seek by one and scan to the other.
    pub(super) async fn seqs_within(
        &self,
        from: Option<Time>,
        to: Option<Time>,
        window: Window,
    ) -> Result<(Seq, Seq), StoreError> {
        let (mut after, mut until) = (0, Seq::MAX);
        let before = |time: Time| self.seq_at(Time::from_millis(time.millis() - 1));
        if let Some(from) = from {
            after = before(from).await?;
        }
        if let Some(to) = to {
            until = before(to).await?;
        }
        match window.cursor {
            Some(cursor) if window.descending => until = until.min(cursor.saturating_sub(1)),
            Some(cursor) => after = after.max(cursor),
            None => {}
        }
        Ok((after, until))
    }

    /// The cycle that logged the event `seq`.
    pub async fn cycle_around(&self, seq: Seq) -> Result<LoggedCycle, StoreError> {
        let sql = Sql::new("SELECT first_seq, seq FROM plans WHERE seq >= ").bind(seq);
        let plan = self.fetch::<(i64, i64)>(sql.push(" ORDER BY seq LIMIT 1")).await?.pop();
        let plan = plan
            .map(|(first, last)| (first as Seq, last as Seq))
            .filter(|(first, _)| (1..=seq).contains(first));
        let (first, last) =
            plan.ok_or_else(|| StoreError::damaged(seq, "it is part of no plan"))?;
        Ok(LoggedCycle {
            before: self.state_at(first - 1).await?,
            entries: self.range(first, last).await?,
        })
    }
}

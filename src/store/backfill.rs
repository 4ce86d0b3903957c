//! Following the log, and filling the tables that are newer than some of it.
//!
//! The one row of `backfill` says how far those tables have got, and changes in the same
//! transaction as they do. So any instance may fill them without the lease, several may try at once,
//! and one that is stopped loses a page at most. A leader of this release keeps them full.

use super::database::{Sql, Store};
use super::error::StoreError;
use super::log::Replay;
use super::tables;
use crate::cluster::{AuditRow, Seq};

pub(super) fn advance_to(seq: Seq) -> Sql {
    Sql::new("UPDATE backfill SET seq = ").bind(seq)
}

impl Store {
    /// Fills the tables to the end of the log, and returns the state there.
    pub async fn backfill(&self) -> Result<Replay, StoreError> {
        // The tables are read last, so that a leader's appends cannot make them seem behind.
        let (end, filled) = (self.head().await?.seq, self.filled().await?);
        if filled < end {
            tracing::info!("filling the tables of results and usage, from event {filled} to {end}");
        }
        let mut replay = self.state_at(filled).await?;
        self.catch_up(&mut replay).await?;
        Ok(replay)
    }

    /// Replays the log to its end from a state that the tables have reached, and writes the rows
    /// that they lack.
    pub async fn catch_up(&self, replay: &mut Replay) -> Result<(), StoreError> {
        loop {
            let page = self.entries(replay.head.seq, Seq::MAX).await?;
            let (mut rows, mut of_entry) = (Vec::new(), Vec::new());
            for entry in &page.items {
                replay.step(entry, &mut of_entry)?;
                rows.extend(of_entry.drain(..).map(|row| (entry.seq, row)));
            }
            if !page.items.is_empty() && self.filled().await? < replay.head.seq {
                self.fill(&rows, replay.head.seq).await?;
            }
            if page.next.is_none() {
                return Ok(());
            }
        }
    }

    /// The last event whose rows are in every table.
    pub(super) async fn filled(&self) -> Result<Seq, StoreError> {
        only_row(self.fetch(Sql::new("SELECT seq FROM backfill")).await?)
    }

    /// `rows` are those of the events up to `end`, each with its event.
    async fn fill(&self, rows: &[(Seq, AuditRow)], end: Seq) -> Result<(), StoreError> {
        let mut connection = self.reader_connection().await?;
        // A transaction that is given up half way must not go back to the pool.
        connection.close_on_drop();
        connection.execute(Sql::new("BEGIN")).await?;
        // This waits for any other instance that is filling, and then says how far it got.
        let lock = Sql::new("UPDATE backfill SET seq = seq RETURNING seq");
        let filled = only_row(connection.fetch(lock).await?)?;
        let lacking = rows.iter().filter(|(seq, _)| *seq > filled).map(|(_, row)| row);
        let lacking = lacking.filter(|row| matches!(row, AuditRow::App(..) | AuditRow::Meter(_)));
        for (table, rows) in tables::rows(lacking).into_iter().filter(|it| it.0.is_backfilled()) {
            for sql in table.inserts(rows) {
                connection.execute(sql).await?;
            }
        }
        connection.execute(advance_to(end.max(filled))).await?;
        Ok(connection.execute(Sql::new("COMMIT")).await?)
    }
}

fn only_row(rows: Vec<(i64,)>) -> Result<Seq, StoreError> {
    match rows[..] {
        [(seq,)] => Ok(seq as Seq),
        _ => Err(StoreError::Unusable("the table backfill must have exactly one row".into())),
    }
}

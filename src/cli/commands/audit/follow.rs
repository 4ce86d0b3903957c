//! Follows preemptions by polling their list, since a client's token may read that but not the log.

use std::collections::BTreeMap;
use std::time::Duration;

use super::filter::Filter;
use crate::client::{Client, Error};
use crate::cluster::{Outcome, Preemption, Seq, WordEnum};
use crate::support::terminal;

const POLL: Duration = Duration::from_millis(500);

pub struct Watch {
    client: Client,
    /// The filter has no outcome, since a record may reach the `wanted` one later.
    filter: Filter,
    wanted: Option<Outcome>,
    /// The newest record seen.
    cursor: Seq,
    /// The records that can still change, as they were last seen.
    open: BTreeMap<Seq, Preemption>,
}

impl Watch {
    /// Starts watching, and returns the latest `backlog` records.
    pub async fn begin(
        client: Client,
        asked: Filter,
        backlog: usize,
    ) -> Result<(Self, Vec<Preemption>), Error> {
        let filter = asked.with_outcome(None);
        let wanted = asked.outcome;
        let cursor = client.latest_preemptions(1, &filter).await?.pop().map_or(0, |it| it.seq);
        let mut watch = Self { client, filter, wanted, cursor, open: BTreeMap::new() };
        watch.open = watch.open_now().await?;
        let mut latest = watch.client.latest_preemptions(backlog, &asked).await?;
        // What was decided meanwhile is left to the first poll.
        watch.open.retain(|&seq, _| seq <= cursor);
        latest.retain(|record| record.seq <= cursor);
        latest.iter().for_each(|record| watch.remember(record));
        Ok((watch, latest))
    }

    /// Returns the records that are new or have changed, after a short wait or once the service is
    /// back.
    pub async fn next(&mut self) -> Result<Vec<Preemption>, Error> {
        let mut is_unreachable = false;
        let mut updates = loop {
            tokio::time::sleep(POLL).await;
            match self.poll().await {
                Ok(updates) => break updates,
                Err(error) if !error.is_transient() => return Err(error),
                Err(_) if is_unreachable => {}
                Err(error) => {
                    terminal::eprint_line(&format!("{error}; waiting for it"));
                    is_unreachable = true;
                }
            }
        };
        if is_unreachable {
            terminal::eprint_line("the service is back");
        }
        updates.iter().for_each(|record| self.remember(record));
        updates.retain(|record| self.wanted.is_none_or(|wanted| record.outcome == wanted));
        Ok(updates)
    }

    /// This changes no state, so that a poll that fails halfway loses nothing.
    async fn poll(&self) -> Result<Vec<Preemption>, Error> {
        let mut updates = Vec::new();
        let mut open = if self.open.is_empty() { BTreeMap::new() } else { self.open_now().await? };
        for (seq, seen) in &self.open {
            let record = match open.remove(seq) {
                Some(record) => Some(record),
                None => self.client.preemption(&seen.id.to_string()).await?,
            };
            updates.extend(record.filter(|record| record.outcome != seen.outcome));
        }
        updates.extend(self.client.preemptions_after(self.cursor, &self.filter).await?);
        updates.sort_by_key(|record| record.history.last().map(|step| step.seq));
        Ok(updates)
    }

    /// Asks for the open outcomes in the order in which a record passes through them, so that no
    /// record is missed between two calls.
    async fn open_now(&self) -> Result<BTreeMap<Seq, Preemption>, Error> {
        let mut open = BTreeMap::new();
        for &outcome in Outcome::ALL.iter().filter(|outcome| outcome.is_open()) {
            let records = self.client.preemptions(&self.filter.with_outcome(Some(outcome))).await?;
            open.extend(records.into_iter().map(|record| (record.seq, record)));
        }
        Ok(open)
    }

    fn remember(&mut self, record: &Preemption) {
        self.cursor = self.cursor.max(record.seq);
        if record.outcome.is_open() {
            self.open.insert(record.seq, record.clone());
        } else {
            self.open.remove(&record.seq);
        }
    }
}

//! The hash-chained log: making entries, reading them, and replaying them.

use std::fmt::Write;

use sha2::{Digest, Sha256};

use super::database::{Sql, Store, Value};
use super::error::StoreError;
use super::page::{Page, Window};
use crate::cluster::event::VERSION;
use crate::cluster::{AuditRow, Cluster, Event, Seq, Time};

/// How many entries a walk through the log reads at a time.
const ENTRIES_PER_PAGE: usize = 2_000;

pub(super) const COLUMNS: &str = "seq, at, type, version, actor, data, prev_hash, hash, app, node";
pub(super) const SELECT_HEAD: &str = "SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1";

/// A row of the log.
#[derive(Clone, Debug, PartialEq, sqlx::FromRow)]
pub struct LogEntry {
    #[sqlx(try_from = "i64")]
    pub seq: Seq,
    #[sqlx(rename = "at")]
    pub at_millis: i64,
    #[sqlx(rename = "type")]
    pub kind: String,
    #[sqlx(try_from = "i64")]
    pub version: u32,
    pub actor: String,
    pub data: String,
    pub prev_hash: String,
    pub hash: String,
    pub app: Option<String>,
    pub node: Option<String>,
}

impl LogEntry {
    pub fn at(&self) -> Time {
        Time::from_millis(self.at_millis)
    }

    pub fn event(&self) -> Result<Event, StoreError> {
        let event = Event::decode(&self.kind, self.version, &self.data);
        event.map_err(|why| StoreError::damaged(self.seq, why))
    }

    pub fn is_intact(&self) -> bool {
        self.hash == self.digest()
    }

    /// SHA-256 of the fields joined by line feeds, none of which can hold one.
    fn digest(&self) -> String {
        let Self { prev_hash, seq, at_millis, kind, version, actor, .. } = self;
        let mut fields = String::with_capacity(160);
        _ = write!(fields, "{prev_hash}\n{seq}\n{at_millis}\n{kind}\n{version}\n{actor}\n");
        hex::encode(Sha256::new().chain_update(fields).chain_update(&self.data).finalize())
    }

    pub(super) fn into_row(self) -> Vec<Value> {
        vec![
            self.seq.into(),
            self.at().into(),
            self.kind.into(),
            u64::from(self.version).into(),
            self.actor.into(),
            self.data.into(),
            self.prev_hash.into(),
            self.hash.into(),
            Value::Text(self.app),
            Value::Text(self.node),
        ]
    }
}

/// The last entry of a hash chain.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    pub seq: Seq,
    pub hash: String,
}

impl Default for Head {
    fn default() -> Self {
        Self { seq: 0, hash: "0".repeat(64) }
    }
}

impl Head {
    /// Reads the result of [`SELECT_HEAD`], which has no row if the log is empty.
    pub(super) fn from_rows(mut rows: Vec<(i64, String)>) -> Self {
        rows.pop().map(|(seq, hash)| Self { seq: seq as Seq, hash }).unwrap_or_default()
    }

    /// Makes the next entry, which becomes the head.
    pub fn extend(&mut self, at: Time, actor: &str, event: &Event) -> LogEntry {
        let (app, node) = event.subjects();
        self.seq += 1;
        let mut entry = LogEntry {
            seq: self.seq,
            at_millis: at.millis(),
            kind: event.kind().into(),
            version: VERSION,
            actor: actor.into(),
            data: event.data(),
            prev_hash: std::mem::take(&mut self.hash),
            hash: String::new(),
            app: app.map(|app| String::from(&**app)),
            node: node.map(|node| String::from(&**node)),
        };
        entry.hash = entry.digest();
        self.hash.clone_from(&entry.hash);
        entry
    }

    /// Makes a stored entry the head, after checking that it is intact and comes next.
    pub fn follow(&mut self, entry: &LogEntry) -> Result<(), StoreError> {
        let fault = if entry.seq != self.seq + 1 {
            format!("it is missing; the next event is {}", entry.seq)
        } else if entry.prev_hash != self.hash {
            "its prev_hash is not the hash of the event before it".into()
        } else if !entry.is_intact() {
            "its hash does not match its content".into()
        } else {
            self.seq = entry.seq;
            self.hash.clone_from(&entry.hash);
            return Ok(());
        };
        Err(StoreError::damaged(self.seq + 1, fault))
    }
}

/// A state, and the end of the chain that it was built from.
#[derive(Clone)]
pub struct Replay {
    pub cluster: Cluster,
    pub head: Head,
}

impl Default for Replay {
    fn default() -> Self {
        Self { cluster: Cluster::new(), head: Head::default() }
    }
}

impl Replay {
    /// Checks and applies the next entry. After an error the replay is of no further use.
    pub fn step(
        &mut self,
        entry: &LogEntry,
        audit_rows: &mut Vec<AuditRow>,
    ) -> Result<Event, StoreError> {
        self.head.follow(entry)?;
        let event = entry.event()?;
        let applied = self.cluster.apply(entry.at(), &event, audit_rows);
        applied.map_err(|why| {
            StoreError::damaged(entry.seq, format!("it cannot be applied: {why}"))
        })?;
        Ok(event)
    }
}

impl Store {
    /// The end of the log as it is stored. The chain before it is not checked.
    pub async fn head(&self) -> Result<Head, StoreError> {
        Ok(Head::from_rows(self.fetch(Sql::new(SELECT_HEAD)).await?))
    }

    /// A page of the entries after `after`, up to and including `until`.
    pub async fn entries(&self, after: Seq, until: Seq) -> Result<Page<LogEntry>, StoreError> {
        self.entries_in(after, until, Window::first(ENTRIES_PER_PAGE)).await
    }

    /// All the entries from `first` to `last`.
    pub async fn range(&self, first: Seq, last: Seq) -> Result<Vec<LogEntry>, StoreError> {
        let whole = Window::first(i32::MAX as usize);
        Ok(self.entries_in(first.saturating_sub(1), last, whole).await?.items)
    }

    async fn entries_in(
        &self,
        after: Seq,
        until: Seq,
        window: Window,
    ) -> Result<Page<LogEntry>, StoreError> {
        let sql = Sql::new("SELECT ").push(COLUMNS).push(" FROM events WHERE seq > ").bind(after);
        let entries: Vec<LogEntry> =
            self.fetch(window.paginate(sql.push(" AND seq <= ").bind(until), "seq")).await?;
        Ok(window.page(entries.into_iter().map(|entry| (entry.seq, entry))))
    }

    pub(super) async fn replay_until(
        &self,
        replay: &mut Replay,
        until: Seq,
    ) -> Result<(), StoreError> {
        let mut audit_rows = Vec::new();
        loop {
            let page = self.entries(replay.head.seq, until).await?;
            for entry in &page.items {
                replay.step(entry, &mut audit_rows)?;
                audit_rows.clear();
            }
            if page.next.is_none() {
                return Ok(());
            }
        }
    }
}

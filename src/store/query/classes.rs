//! Finding the `blocking_changed` events that concern an app, most of which do not name it.

use std::collections::BTreeMap;

use crate::cluster::{BlockingChanged, Name, Seq};
use crate::store::database::{Sql, Store};
use crate::store::error::StoreError;
use crate::store::log::{self, LogEntry};
use crate::store::page::Window;

/// An app, and where and when it can have been part of a class.
pub struct AppSpan {
    pub id: Name,
    pub queue: Name,
    /// The event that registered it.
    pub registered: Seq,
    /// It was in no large class of its leaf after this event.
    pub ended: Seq,
}

impl Store {
    /// The first `window.limit` events, each with the app's requests that were members. A large
    /// class of the leaf comes with none, and is included if the app was among those looked at.
    pub async fn classes_of(
        &self,
        app: &AppSpan,
        window: Window,
    ) -> Result<Vec<(LogEntry, Vec<Name>)>, StoreError> {
        let mut classes = BTreeMap::<Seq, Vec<Name>>::new();
        // With this many rows, the classes that are kept below are whole.
        let rows = Window { limit: window.limit * BlockingChanged::SMALL as usize, ..window };
        let small = Sql::new("SELECT seq, request FROM class_members WHERE app = ").bind(&app.id);
        for (seq, request) in self.fetch::<(i64, String)>(rows.paginate(small, "seq")).await? {
            let request =
                request.parse().map_err(|why| StoreError::unreadable_row(seq as Seq, why));
            classes.entry(seq as Seq).or_default().push(request?);
        }
        let large = Sql::new("SELECT seq FROM large_classes WHERE queue = ").bind(&app.queue);
        let large = large.push(" AND seq BETWEEN ").bind(app.registered);
        let large = large.push(" AND ").bind(app.ended).push(" AND ").bind(app.registered);
        let large = window.paginate(large.push(" BETWEEN first_app AND last_app"), "seq");
        let large = self.fetch::<(i64,)>(large).await?;
        classes.extend(large.into_iter().map(|(seq,)| (seq as Seq, Vec::new())));
        if classes.is_empty() {
            return Ok(Vec::new());
        }

        let mut seqs: Vec<_> = classes.keys().copied().collect();
        if window.descending {
            seqs.reverse();
        }
        seqs.truncate(window.limit);
        let events = Sql::new("SELECT ").push(log::COLUMNS).push(" FROM events WHERE seq IN ");
        let entries: Vec<LogEntry> = self.fetch(events.bind_list(seqs)).await?;
        let with_members = |entry: LogEntry| {
            let mut members = classes.remove(&entry.seq).unwrap_or_default();
            members.sort();
            (entry, members)
        };
        Ok(entries.into_iter().map(with_members).collect())
    }
}

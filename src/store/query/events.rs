//! Searching the log.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer};
use utoipa::IntoParams;

use crate::cluster::{Event, Name, Preemption, Seq, Time, excerpt};
use crate::store::database::{Sql, Store};
use crate::store::error::StoreError;
use crate::store::log::{self, LogEntry};
use crate::store::page::{Page, Window};

/// Both databases know the length of a text without reading it.
const SIZES: &str = "seq, CAST(octet_length(data) AS BIGINT)";

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventFilter {
    /// Only the events after this `seq`.
    #[param(format = "uint64")]
    pub after: Option<u64>,
    /// The app that the event is about. For a warning, that is the victim's.
    pub app: Option<Name>,
    pub node: Option<Name>,
    /// One or more types of event, such as `victim_warned,stop_warned`.
    #[serde(default, rename = "type", deserialize_with = "known_kinds")]
    pub kind: Option<String>,
    /// At this time or later.
    pub from: Option<Time>,
    /// Before this time.
    pub to: Option<Time>,
}

fn known_kinds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let Some(unknown) = text.split(',').find(|kind| !Event::KINDS.contains(&kind.trim())) else {
        return Ok(Some(text));
    };
    let (kind, kinds) = (excerpt(unknown), Event::KINDS.join(", "));
    Err(serde::de::Error::custom(format!("{kind} is not a type of event; the types are {kinds}")))
}

impl EventFilter {
    /// One filter for each type, so that each is read in the order of its index.
    fn by_kind(&self) -> Vec<Self> {
        let Some(kinds) = &self.kind else { return vec![self.clone()] };
        let kinds: BTreeSet<_> = kinds.split(',').map(str::trim).collect();
        kinds.into_iter().map(|kind| Self { kind: Some(kind.into()), ..self.clone() }).collect()
    }

    /// Returns the statement without its paging. Only the narrowest filter's index is used:
    /// appending `|| ''` to the other columns keeps the database from using theirs.
    fn select(&self, columns: &'static str, after: Seq, until: Seq) -> Sql {
        let mut sql = Sql::new("SELECT ").push(columns).push(" FROM events WHERE seq > ");
        sql = sql.bind(after).push(" AND seq <= ").bind(until);
        let columns = [
            ("app", self.app.as_deref()),
            ("node", self.node.as_deref()),
            ("type", self.kind.as_deref()),
        ];
        let mut equals = " = ";
        for (column, value) in columns.into_iter().filter_map(|(it, value)| Some((it, value?))) {
            sql = sql.push(" AND ").push(column).push(equals).bind(value);
            equals = " || '' = ";
        }
        match self.from {
            // If `from` is in the future, earlier events may still be logged past `after`.
            Some(from) => sql.push(" AND at + 0 >= ").bind(from),
            None => sql,
        }
    }
}

impl Store {
    /// The entries that match, up to and including `until`. A page of large entries ends early.
    pub async fn events(
        &self,
        filter: &EventFilter,
        until: Seq,
        window: Window,
    ) -> Result<Page<LogEntry>, StoreError> {
        let (after, last) = self.seqs_within(filter.from, filter.to, window).await?;
        let (after, until) = (after.max(filter.after.unwrap_or(0)), until.min(last));
        // The sizes are read first, since a page of configurations could fill the memory.
        let window = Window { cursor: None, ..window };
        let filters = filter.by_kind();
        let mut sizes: Vec<(i64, i64)> = Vec::new();
        for filter in &filters {
            sizes.extend(
                self.fetch::<(i64, i64)>(
                    window.paginate(filter.select(SIZES, after, until), "seq"),
                )
                .await?,
            );
        }
        sizes.sort_by_key(|&(seq, _)| if window.descending { -seq } else { seq });
        let sizes =
            sizes.into_iter().map(|(seq, bytes)| (seq as Seq, (seq as Seq, bytes as usize)));
        let Page { items: sizes, next } = window.page_by_size(sizes, |&(_, bytes)| bytes);
        let seqs = || sizes.iter().map(|&(seq, _)| seq);
        let Some((first, last)) = seqs().min().zip(seqs().max()) else {
            return Ok(Page { items: Vec::new(), next });
        };
        let mut entries = BTreeMap::new();
        for filter in &filters {
            let sql = window.paginate(filter.select(log::COLUMNS, first - 1, last), "seq");
            entries.extend(self.fetch::<LogEntry>(sql).await?.into_iter().map(|it| (it.seq, it)));
        }
        Ok(Page { next, ..window.page_of_merged(entries) })
    }

    /// The event that tells what became of a preemption's claim: its drop or, if it was granted,
    /// the first of its container's start and end. The grant may have been on any node.
    pub async fn claim_outcome(&self, record: &Preemption) -> Result<Option<LogEntry>, StoreError> {
        let (kinds, id): (&[&str], _) = match &record.claimant.container {
            Some(container) => (&["container_started", "container_ended"], container.to_string()),
            None => (&["claim_dropped"], record.claim.to_string()),
        };
        let sql = Sql::new("SELECT ").push(log::COLUMNS).push(" FROM events WHERE app = ");
        let sql = sql.bind(&record.claimant.app).push(" AND seq > ").bind(record.seq);
        let sql = sql.push(" AND type || '' IN ").bind_list(kinds.iter().copied());
        // Postgres finds this computed column only under the table's name.
        let sql = sql.push(" AND events.outcome_of = ").bind(id);
        Ok(self.fetch(sql.push(" ORDER BY seq LIMIT 1")).await?.pop())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_narrowest_filter_leads_by_its_index() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}", folder.path().join("log.db").display());
        let store = Store::open(&url).await.unwrap();
        for (query, index) in [
            ("app=a&node=n&type=claim_made&from=2026-01-01T00:00:00Z", "events_by_app"),
            ("node=n&type=claim_made", "events_by_node"),
            ("type=claim_made", "events_by_type"),
            ("from=2026-01-01T00:00:00Z", "PRIMARY KEY"),
        ] {
            let filter: EventFilter = serde_urlencoded::from_str(query).unwrap();
            for descending in [false, true] {
                let window = Window { cursor: None, descending, limit: 100 };
                let sql = window.paginate(filter.select(SIZES, 3, 9), "seq").explained();
                let steps: Vec<(i64, i64, i64, String)> = store.fetch(sql).await.unwrap();
                let [(.., step)] = &steps[..] else { panic!("{query}: {steps:?}") };
                assert!(step.contains(index) && step.contains(">?"), "{query}: {step}");
            }
        }
    }
}

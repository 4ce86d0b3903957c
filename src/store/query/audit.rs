//! Reading history: preemptions and ended containers.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;
use uuid::Uuid;

use crate::cluster::config::{ROOT, full_name};
use crate::cluster::{EndedContainer, Name, Outcome, Preemption, ReasonKind, Seq, Time};
use crate::store::database::{Sql, Store};
use crate::store::error::StoreError;
use crate::store::page::{Page, Window};
use crate::store::tables::{CLAIMANT, VICTIM, decode};

pub(super) const RECORDS: &str = "p.seq, p.record";
/// The outcome is quoted, so that it is read as JSON, as a record is.
const OUTCOMES: &str = r#"p.seq, '"' || p.outcome || '"'"#;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PreemptionFilter {
    /// The victim's app.
    pub app: Option<Name>,
    /// The victim's queue, or any queue above it.
    pub queue: Option<Name>,
    /// The user of the victim's app.
    pub user: Option<Name>,
    pub container: Option<Name>,
    pub node: Option<Name>,
    pub claimant_app: Option<Name>,
    /// The claimant's queue, or any queue above it.
    pub claimant_queue: Option<Name>,
    /// The claim that it was taken for.
    pub claim: Option<Uuid>,
    pub kind: Option<ReasonKind>,
    pub outcome: Option<Outcome>,
    /// Decided at this time or later.
    pub from: Option<Time>,
    /// Decided before this time.
    pub to: Option<Time>,
}

impl PreemptionFilter {
    /// Returns the statement without its paging, and the column to page by.
    ///
    /// The database cannot know which filter is narrowest, so the index is chosen here. Appending
    /// `|| ''` to a column keeps the database from using that column's index.
    pub(super) fn select(&self, columns: &'static str, window: Window) -> (Sql, &'static str) {
        let text = |name: &Option<Name>| name.as_ref().map(Name::to_string);
        let narrow = [
            ("p.container", text(&self.container)),
            ("p.app", text(&self.app)),
            ("p.claimant_app", text(&self.claimant_app)),
            ("p.node", text(&self.node)),
            ("p.app_user", text(&self.user)),
        ];
        let wide = [
            ("p.outcome", self.outcome.map(|outcome| outcome.to_string())),
            ("p.kind", self.kind.map(|kind| kind.to_string())),
        ];
        let queues = [(VICTIM, &self.queue), (CLAIMANT, &self.claimant_queue)].into_iter();
        let queues = queues.filter_map(|(side, queue)| Some((side, full_name(queue.as_ref()?))));
        let mut queues = queues.filter(|(_, queue)| queue != ROOT);

        let mut sql = Sql::new("SELECT ").push(columns).push(" FROM ");
        let mut order = "p.seq";
        let indexed_queue =
            if narrow.iter().all(|(_, value)| value.is_none()) { queues.next() } else { None };
        sql = match indexed_queue.clone() {
            Some((side, queue)) => {
                order = "q.seq";
                let sql =
                    sql.push("preemption_queues q CROSS JOIN preemptions p WHERE p.seq = q.seq");
                sql.push(" AND q.side = ").bind(side).push(" AND q.queue = ").bind(queue)
            }
            None => sql.push("preemptions p WHERE TRUE"),
        };
        let tests =
            narrow.into_iter().chain(wide).filter_map(|(column, value)| Some((column, value?)));
        for (index, (column, value)) in tests.enumerate() {
            let uses_index = index == 0 && indexed_queue.is_none();
            sql = sql
                .push(" AND ")
                .push(column)
                .push(if uses_index { " = " } else { " || '' = " })
                .bind(value);
        }
        for (side, queue) in queues {
            sql = sql.push(" AND EXISTS (SELECT 1 FROM preemption_queues o WHERE o.seq = p.seq");
            sql =
                sql.push(" AND o.side = ").bind(side).push(" AND o.queue = ").bind(queue).push(")");
        }
        if let Some(claim) = self.claim {
            sql = sql.push(" AND p.record LIKE ").bind(format!(r#"%"claim":"{claim}"%"#));
        }
        (self.within_period(sql, order, window), order)
    }

    /// The id of a claim holds the millisecond in which it was made. So the index of times finds its
    /// records, and no write pays for another index.
    fn period(&self) -> (Option<Time>, Option<Time>) {
        let Some(claim) = self.claim else { return (self.from, self.to) };
        let made_at = (claim.as_u128() >> 80) as i64;
        let (from, to) = (Time::from_millis(made_at), Time::from_millis(made_at + 1));
        (self.from.max(Some(from)), Some(self.to.map_or(to, |asked| asked.min(to))))
    }

    /// Time never runs backwards in the log, so a period is a range of `seq`. SQLite seeks by only
    /// one bound at each end, so on the cursor's side the period is merely tested.
    fn within_period(&self, mut sql: Sql, seq: &'static str, window: Window) -> Sql {
        let (from, to) = self.period();
        let from = (from, " >= ", " >= ", " ORDER BY decided_at, seq", !window.descending);
        let to = (to, " < ", " <= ", " ORDER BY decided_at DESC, seq DESC", window.descending);
        for (time, time_operator, seq_operator, nearest_first, is_cursors_side) in [from, to] {
            let Some(time) = time else { continue };
            sql = if is_cursors_side && window.cursor.is_some() {
                sql.push(" AND p.decided_at + 0").push(time_operator).bind(time)
            } else {
                let sql = sql
                    .push(" AND ")
                    .push(seq)
                    .push(seq_operator)
                    .push("(SELECT seq FROM preemptions");
                sql.push(" WHERE decided_at")
                    .push(time_operator)
                    .bind(time)
                    .push(nearest_first)
                    .push(" LIMIT 1)")
            };
        }
        sql
    }
}

impl Store {
    /// Runs a statement that selects `seq` and `record`.
    pub(super) async fn records<T: DeserializeOwned>(
        &self,
        sql: Sql,
    ) -> Result<Vec<(Seq, T)>, StoreError> {
        let keyed = |(seq, record): (i64, String)| Ok((seq as Seq, decode(seq as Seq, &record)?));
        self.fetch(sql).await?.into_iter().map(keyed).collect()
    }

    pub(super) async fn records_only<T: DeserializeOwned>(
        &self,
        sql: Sql,
    ) -> Result<Vec<T>, StoreError> {
        Ok(self.records(sql).await?.into_iter().map(|(_, record)| record).collect())
    }

    pub async fn preemptions(
        &self,
        filter: &PreemptionFilter,
        window: Window,
    ) -> Result<Page<Preemption>, StoreError> {
        let (sql, order) = filter.select(RECORDS, window);
        Ok(window.page(self.records(window.paginate(sql, order)).await?))
    }

    /// The outcomes of the preemptions that match, which is far less to read than their records. If
    /// there are `own` queues, only the preemptions with a party under them count.
    pub async fn outcomes(
        &self,
        own: Option<&[Name]>,
        filter: &PreemptionFilter,
        window: Window,
    ) -> Result<Page<Outcome>, StoreError> {
        let statements = match own {
            Some(queues) => filter.select_under(OUTCOMES, queues, window),
            None => vec![filter.select(OUTCOMES, window)],
        };
        let mut found = BTreeMap::new();
        for (sql, order) in statements {
            found.extend(self.records(window.paginate(sql, order)).await?);
        }
        Ok(window.page_of_merged(found))
    }

    pub async fn preemption(&self, id: Uuid) -> Result<Option<Preemption>, StoreError> {
        let sql = Sql::new("SELECT seq, record FROM preemptions WHERE id = ").bind(id.to_string());
        Ok(self.records_only(sql).await?.pop())
    }

    /// The latest container with this id, since a node may use an id again.
    pub async fn ended_container(&self, id: &Name) -> Result<Option<EndedContainer>, StoreError> {
        let sql = Sql::new("SELECT seq, record FROM ended_containers WHERE id = ").bind(id);
        Ok(self.records_only(sql.push(" ORDER BY seq DESC LIMIT 1")).await?.pop())
    }

    pub async fn ended_containers(
        &self,
        app: &Name,
        window: Window,
    ) -> Result<Page<EndedContainer>, StoreError> {
        let sql = Sql::new("SELECT seq, record FROM ended_containers WHERE app = ").bind(app);
        Ok(window.page(self.records(window.paginate(sql, "seq")).await?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILTERS: [&str; 12] = [
        "app=a",
        "queue=root.a",
        "user=u",
        "container=c",
        "node=n",
        "claimant_app=b",
        "claimant_queue=root.b",
        "claim=01a2ad7c-f6cb-7ceb-9dd6-a1b87ca3b42c",
        "kind=fair_share",
        "outcome=killed",
        "from=2026-01-01T00:00:00Z",
        "to=2027-01-01T00:00:00Z",
    ];

    #[tokio::test]
    async fn every_filter_and_pair_of_filters_is_served_in_order_by_an_index() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}", folder.path().join("log.db").display());
        let store = Store::open(&url).await.unwrap();
        let pairs = FILTERS.iter().enumerate().flat_map(|(position, one)| {
            FILTERS[..position].iter().map(move |other| format!("{one}&{other}"))
        });
        for query in FILTERS.map(String::from).into_iter().chain(pairs) {
            let filter: PreemptionFilter = serde_urlencoded::from_str(&query).unwrap();
            let is_period =
                |term: &str| ["from=", "to=", "claim="].iter().any(|it| term.starts_with(it));
            for (cursor, descending) in
                [(None, false), (None, true), (Some(9), false), (Some(9), true)]
            {
                let window = Window { cursor, descending, limit: 100 };
                let (sql, order) = filter.select(RECORDS, window);
                let sql = window.paginate(sql, order);
                let rows: Vec<(i64, i64, i64, String)> =
                    store.fetch(sql.explained()).await.unwrap();
                let steps: Vec<_> = rows.into_iter().map(|(.., step)| step).collect();
                let is_slow = |step: &String| step.starts_with("SCAN") || step.contains("B-TREE");
                assert!(!steps.iter().any(is_slow), "{query}: {steps:#?}");
                // A range of `seq` is a search too, and narrows nothing but a period.
                assert!(
                    steps[0].contains("=?") || query.split('&').all(is_period),
                    "{query}: {steps:#?}"
                );
            }
        }
    }
}

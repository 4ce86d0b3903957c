//! Reading and searching the finished apps.

use std::collections::BTreeMap;

use serde::Deserialize;
use utoipa::IntoParams;

use super::id_parts::contains;
use super::tenant::subtrees;
use crate::cluster::config::{full_name, is_within};
use crate::cluster::{App, AppResult, Ending, FinishedApp, Name, Seq, Time};
use crate::store::database::{Sql, Store};
use crate::store::error::StoreError;
use crate::store::page::{Page, Window};
use crate::store::tables::decode;

/// The statements that read a [`PastApp`] find its `seq` in a table that they call `k`.
const SELECT: &str = "SELECT k.seq, f.record, r.record, e.actor FROM ";
const JOINS: &str = " k CROSS JOIN app_results r CROSS JOIN finished_apps f CROSS JOIN events e \
                     WHERE r.seq = k.seq AND f.seq = k.seq AND e.seq = r.finished_seq";

pub struct PastApp {
    pub app: FinishedApp,
    pub ending: Ending,
    /// The actor of the event that finished it.
    pub actor: String,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AppFilter {
    pub user: Option<Name>,
    /// The app's queue, or any queue above it.
    pub queue: Option<Name>,
    /// List the finished apps that have this result.
    pub result: Option<AppResult>,
    /// Any part of the id. Case matters, and no character is a wildcard.
    pub id_contains: Option<Name>,
    /// Registered at this time or later.
    pub from: Option<Time>,
    /// Registered before this time.
    pub to: Option<Time>,
}

impl AppFilter {
    /// Does for an app in memory what [`Store::past_apps`] does in the database.
    pub fn matches(&self, app: &App) -> bool {
        self.user.as_ref().is_none_or(|user| app.spec.user.as_ref() == Some(user))
            && self.queue.as_ref().is_none_or(|top| is_within(&app.spec.queue, &full_name(top)))
            && self.result.is_none_or(|result| app.result() == Some(result))
            && self.id_contains.as_ref().is_none_or(|part| app.id.contains(&**part))
            && self.from.is_none_or(|from| from <= app.registered_at)
            && self.to.is_none_or(|to| app.registered_at < to)
    }

    /// Returns the statement for one subtree, without its paging. The index of the user leads, or
    /// else that of the queue, the result or the ids. Appending `|| ''` to a column keeps the
    /// database from using that column's index.
    fn select(&self, subtree: Option<&str>, after: Seq, until: Seq) -> Sql {
        let leading_queue = subtree.filter(|_| self.user.is_none());
        let mut sql = match leading_queue {
            Some(top) => select_from("app_queues").push(" AND k.queue = ").bind(top),
            None => select_from("app_results"),
        };
        sql = sql.push(" AND k.seq > ").bind(after).push(" AND k.seq <= ").bind(until);
        if let Some(user) = &self.user {
            sql = sql.push(" AND k.app_user = ").bind(user);
        }
        if let Some(top) = subtree.filter(|_| leading_queue.is_none()) {
            sql = sql.push(" AND EXISTS (SELECT 1 FROM app_queues q WHERE q.seq = k.seq");
            sql = sql.push(" AND q.queue = ").bind(top).push(")");
        }
        if let Some(result) = self.result {
            let leads = self.user.is_none() && subtree.is_none();
            let test = if leads { " AND k.result = " } else { " AND r.result || '' = " };
            sql = sql.push(test).bind(result.to_string());
        }
        if let Some(part) = &self.id_contains {
            let id = if leading_queue.is_some() { "r.id" } else { "k.id" };
            sql = contains(sql.push(" AND "), id, part);
        }
        sql
    }
}

fn select_from(table: &'static str) -> Sql {
    Sql::new(SELECT).push(table).push(JOINS)
}

impl Store {
    pub async fn finished_app(&self, id: &Name) -> Result<Option<FinishedApp>, StoreError> {
        Ok(self.past_app(id, Seq::MAX).await?.map(|past| past.app))
    }

    /// The latest finished app with this id that was registered at or before event `seq`, since a
    /// log may hold an id twice.
    pub async fn past_app(&self, id: &Name, seq: Seq) -> Result<Option<PastApp>, StoreError> {
        let sql = select_from("finished_apps").push(" AND k.id = ").bind(id);
        let sql = sql.push(" AND k.seq <= ").bind(seq).push(" ORDER BY k.seq DESC LIMIT 1");
        Ok(self.fetch_past_apps(sql).await?.pop().map(|(_, app)| app))
    }

    /// The finished apps that match, in the order in which they were registered. If there are
    /// `own` queues, only the apps under them count.
    pub async fn past_apps(
        &self,
        own: Option<&[Name]>,
        filter: &AppFilter,
        window: Window,
    ) -> Result<Page<PastApp>, StoreError> {
        let (after, until) = self.seqs_within(filter.from, filter.to, window).await?;
        let window = Window { cursor: None, ..window };
        let mut found = BTreeMap::new();
        for subtree in subtrees(own, filter.queue.as_ref()) {
            let sql = filter.select(subtree.as_deref(), after, until);
            found.extend(self.fetch_past_apps(window.paginate(sql, "k.seq")).await?);
        }
        Ok(window.page_of_merged(found))
    }

    async fn fetch_past_apps(&self, sql: Sql) -> Result<Vec<(Seq, PastApp)>, StoreError> {
        let read = |(seq, app, ending, actor): (i64, String, String, String)| {
            let seq = seq as Seq;
            Ok((seq, PastApp { app: decode(seq, &app)?, ending: decode(seq, &ending)?, actor }))
        };
        self.fetch(sql).await?.into_iter().map(read).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_narrowest_filter_leads_by_its_index_and_nothing_is_sorted() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}", folder.path().join("log.db").display());
        let store = Store::open(&url).await.unwrap();
        for (query, subtree, index) in [
            ("user=u&result=failed&id_contains=x", Some("root.a"), "app_results_by_user"),
            ("result=failed&id_contains=x", Some("root.a"), "PRIMARY KEY (queue=? AND seq>?"),
            ("", Some("root.a"), "PRIMARY KEY (queue=? AND seq>?"),
            ("result=failed&id_contains=x", None, "app_results_by_result"),
            ("id_contains=x", None, "COVERING INDEX app_results_ids"),
        ] {
            let filter: AppFilter = serde_urlencoded::from_str(query).unwrap();
            for descending in [false, true] {
                let window = Window { cursor: None, descending, limit: 100 };
                let sql = window.paginate(filter.select(subtree, 3, 9), "k.seq").explained();
                let rows: Vec<(i64, i64, i64, String)> = store.fetch(sql).await.unwrap();
                let steps: Vec<_> = rows.into_iter().map(|(.., step)| step).collect();
                let is_slow = |step: &String| step.starts_with("SCAN") || step.contains("B-TREE");
                assert!(steps[0].contains(index), "{query}: {steps:#?}");
                assert!(!steps.iter().any(is_slow), "{query}: {steps:#?}");
            }
        }
    }
}

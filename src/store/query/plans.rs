//! Reading plans back from their events, so that they need not be stored twice.

use serde_json::json;
use uuid::Uuid;

use crate::cluster::{Blocked, Event, Plan, Seq};
use crate::store::database::{Sql, Store};
use crate::store::error::StoreError;
use crate::store::log::LogEntry;
use crate::store::page::{Page, Window};

/// A page ends early with the plan that takes it to about this size.
const PAGE_BYTES: usize = 4 << 20;

/// The fields are the `seq`, the id, the first event and the oldest block.
type PlanRow = (i64, String, i64, i64);
const PLANS: &str = "SELECT seq, id, first_seq, oldest_block FROM plans WHERE ";

pub struct StoredPlan {
    /// Its preemptions are in their present state.
    pub plan: Plan,
    /// Whether the tables could not give its blocked requests, which [`Store::list_blocked`] can.
    pub needs_rewind: bool,
    seq: Seq,
}

impl StoredPlan {
    /// Estimates the size of its JSON, with names of ordinary length.
    fn bytes(&self) -> usize {
        let Plan { placements, claims, preemptions, blocked_count, advice, protected, .. } =
            &self.plan;
        let names = Plan::MOST_BLOCKED.min(*blocked_count) + protected.len();
        let records = preemptions.len() + advice.len();
        80 * names + 160 * (placements.len() + claims.len()) + 1_600 * records
    }
}

impl Store {
    pub async fn plans(&self, window: Window) -> Result<Page<StoredPlan>, StoreError> {
        let rows: Vec<PlanRow> =
            self.fetch(window.paginate(Sql::new(PLANS).push("TRUE"), "seq")).await?;
        let Page { items: rows, next } =
            window.page(rows.into_iter().map(|row| (row.0 as Seq, row)));
        let mut items: Vec<StoredPlan> = Vec::new();
        let mut bytes = 0;
        for row in rows {
            if bytes >= PAGE_BYTES {
                return Ok(Page { next: items.last().map(|it| it.seq), items });
            }
            let stored = self.read_plan(row).await?;
            bytes += stored.bytes();
            items.push(stored);
        }
        Ok(Page { items, next })
    }

    pub async fn plan(&self, id: Uuid) -> Result<Option<StoredPlan>, StoreError> {
        match self.plan_row(id).await? {
            Some(row) => self.read_plan(row).await.map(Some),
            None => Ok(None),
        }
    }

    /// The last event of a plan.
    pub async fn latest_plan(&self) -> Result<Option<Uuid>, StoreError> {
        let sql = Sql::new("SELECT id FROM plans ORDER BY seq DESC LIMIT 1");
        Ok(self.fetch::<(String,)>(sql).await?.pop().and_then(|(id,)| id.parse().ok()))
    }

    pub async fn plan_seq(&self, id: Uuid) -> Result<Option<Seq>, StoreError> {
        Ok(self.plan_row(id).await?.map(|(seq, ..)| seq as Seq))
    }

    /// Completes the plans that need a rewind. One rewind serves them all, since the replay goes on
    /// from each to the next.
    pub async fn list_blocked(&self, plans: &mut [StoredPlan]) -> Result<(), StoreError> {
        let mut unlisted: Vec<_> = plans.iter_mut().filter(|it| it.needs_rewind).collect();
        unlisted.sort_by_key(|it| it.seq);
        let Some(earliest) = unlisted.first() else { return Ok(()) };
        let mut replay = self.state_at(earliest.seq).await?;
        for stored in unlisted {
            self.replay_until(&mut replay, stored.seq).await?;
            stored.plan.list_blocked(&replay.cluster);
            stored.needs_rewind = false;
        }
        Ok(())
    }

    async fn plan_row(&self, id: Uuid) -> Result<Option<PlanRow>, StoreError> {
        Ok(self.fetch(Sql::new(PLANS).push("id = ").bind(id.to_string())).await?.pop())
    }

    async fn read_plan(&self, (seq, id, first, oldest): PlanRow) -> Result<StoredPlan, StoreError> {
        let (first, seq) = (first as Seq, seq as Seq);
        let entries = self.range(first, seq).await?;
        let id = id.parse().map_err(|why| StoreError::damaged(seq, why))?;
        let mut plan = Plan::empty(id, entries.last().map(LogEntry::at).unwrap_or_default());
        let mut logged_count = None;
        for entry in &entries {
            let event = entry.event()?;
            plan.include(&event);
            if let Event::PlanMade(made) = event {
                logged_count = made.blocked_count;
            }
        }
        let preemptions = between(Sql::new("SELECT seq, record FROM preemptions"), first, seq);
        plan.preemptions = self.records_only(preemptions.push(" ORDER BY seq")).await?;

        if logged_count.is_none_or(|count| (1..=Plan::MOST_BLOCKED).contains(&count)) {
            plan.blocked = self.blocked_rows(oldest as Seq, seq).await?;
        }
        // A plan with no count is older than classes, so each of its blocked requests has a row.
        plan.blocked_count = logged_count.unwrap_or(plan.blocked.len());
        let needs_rewind =
            plan.blocked_count > Plan::MOST_BLOCKED || plan.blocked_count != plan.blocked.len();
        Ok(StoredPlan { plan, needs_rewind, seq })
    }

    /// The requests that have a row, of those that were blocked after the event `seq`. If there are
    /// more than a plan lists, it returns only enough to show that.
    async fn blocked_rows(&self, oldest: Seq, seq: Seq) -> Result<Vec<Blocked>, StoreError> {
        let standing = |select| {
            let sql = between(Sql::new(select), oldest, seq);
            sql.push(" AND (until_seq IS NULL OR until_seq > ").bind(seq).push(")")
        };
        let limited = |sql: Sql| sql.push(" LIMIT ").bind(Plan::MOST_BLOCKED as u64 + 1);
        let singles = standing("SELECT seq, record FROM blocks");
        let mut blocked: Vec<Blocked> = self.records_only(limited(singles)).await?;

        let members = standing("SELECT seq, app, request, reason FROM class_members");
        let members: Vec<(i64, String, String, String)> =
            self.fetch(limited(members.push(" AND reason IS NOT NULL"))).await?;
        for (seq, app, request, reason) in members {
            let member = json!({"app": app, "request": request, "reason": reason});
            let member = serde_json::from_value(member);
            blocked.push(member.map_err(|why| StoreError::unreadable_row(seq as Seq, why))?);
        }
        blocked.sort_by(|one, other| (&one.app, &one.request).cmp(&(&other.app, &other.request)));
        Ok(blocked)
    }
}

fn between(select: Sql, first: Seq, last: Seq) -> Sql {
    select.push(" WHERE seq BETWEEN ").bind(first).push(" AND ").bind(last)
}

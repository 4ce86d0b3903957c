//! Reading the meters that bear on a period.

use serde::Deserialize;
use utoipa::IntoParams;

use super::tenant::subtrees;
use crate::cluster::{Account, Name, Reading, Seq, Time};
use crate::store::database::{Sql, Store, Value};
use crate::store::error::StoreError;
use crate::store::tables::decode;

const METERS_PER_PAGE: u64 = 5_000;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct UsageFilter {
    /// The start of the period. Without it, the period begins with the log.
    pub from: Option<Time>,
    /// The end of the period, which is not part of it. Without it, the period ends now.
    pub to: Option<Time>,
    pub user: Option<Name>,
    /// A leaf, or any queue above it.
    pub queue: Option<Name>,
}

/// One account's day, as far as it comes before the end of a period.
pub struct MeteredDay {
    pub account: Account,
    pub day: Time,
    /// The last reading before the period, if that begins within this day.
    pub opening: Option<Reading>,
    /// The last reading before the end of the day and of the period.
    pub closing: Reading,
}

/// The key of a meter, and its opening and closing readings.
type MeterRow = (i64, i64, String, String, Option<String>, Option<String>);

impl UsageFilter {
    fn select(&self, own: Option<&[Name]>, after: Option<[Value; 4]>) -> Sql {
        let (from, to) = (self.from.unwrap_or_default(), self.to.unwrap_or(Time::LAST));
        let mut sql = Sql::new("SELECT day, seq, queue, app_user, ");
        sql = reading_before(sql, from).push(" END, ");
        sql = reading_before(sql, to).push(" ELSE record END FROM meters m WHERE ");
        sql = match after {
            Some(key) => sql.push("(day, seq, queue, app_user) > ").bind_list(key),
            // A day without events has no meters, and what was held before it is still held.
            None => {
                let sql =
                    sql.push("day >= (SELECT coalesce(max(day), 0) FROM meters WHERE day <= ");
                sql.bind(from).push(")")
            }
        };
        sql = sql.push(" AND day < ").bind(to);
        if let Some(user) = &self.user {
            sql = sql.push(" AND app_user = ").bind(user);
        }
        let subtrees = subtrees(own, self.queue.as_ref());
        sql = subtrees.into_iter().fold(sql.push(" AND (FALSE"), or_within).push(")");
        sql.push(" ORDER BY day, seq, queue, app_user LIMIT ").bind(METERS_PER_PAGE)
    }
}

/// Begins a `CASE` that gives the meter's last reading before `time`, on that day only.
fn reading_before(sql: Sql, time: Time) -> Sql {
    let sql = sql.push("CASE WHEN day = ").bind(time.midnight());
    let sql = sql.push(" THEN (SELECT r.record FROM meter_readings r WHERE r.seq = m.seq");
    let sql = sql.push(" AND r.queue = m.queue AND r.app_user = m.app_user AND r.at < ");
    sql.bind(time).push(" ORDER BY r.at DESC LIMIT 1)")
}

fn or_within(sql: Sql, subtree: Option<String>) -> Sql {
    let Some(top) = subtree else { return sql.push(" OR TRUE") };
    // Names are compared as bytes and `/` follows `.`, so this range holds exactly the queues below.
    // SQLite's LIKE would ignore case.
    let sql = sql.push(" OR (queue > ").bind(format!("{top}."));
    sql.push(" AND queue < ").bind(format!("{top}/")).push(") OR queue = ").bind(top)
}

impl Store {
    /// Gives `each` the days of the accounts that match, oldest first, from the last day with meters
    /// that is not after the period's start. If there are `own` queues, only those count.
    pub async fn metered_days(
        &self,
        own: Option<&[Name]>,
        filter: &UsageFilter,
        mut each: impl FnMut(MeteredDay),
    ) -> Result<(), StoreError> {
        let mut after = None;
        loop {
            let rows: Vec<MeterRow> = self.fetch(filter.select(own, after)).await?;
            after = rows.get(METERS_PER_PAGE as usize - 1).map(|(day, seq, queue, user, ..)| {
                let [day, seq] = [day, seq].map(|it| Value::Integer(Some(*it)));
                [day, seq, queue.as_str().into(), user.as_str().into()]
            });
            for row in rows {
                metered_day(row)?.into_iter().for_each(&mut each);
            }
            if after.is_none() {
                return Ok(());
            }
        }
    }
}

/// A meter that was opened after the period has no closing reading, and gives nothing.
fn metered_day(row: MeterRow) -> Result<Option<MeteredDay>, StoreError> {
    let (day, seq, queue, user, opening, Some(closing)) = row else { return Ok(None) };
    let seq = seq as Seq;
    let queue = queue.parse().map_err(|why| StoreError::unreadable_row(seq, why))?;
    Ok(Some(MeteredDay {
        account: Account { queue, user: user.parse().ok() },
        day: Time::from_millis(day),
        opening: opening.map(|it| decode(seq, &it)).transpose()?,
        closing: decode(seq, &closing)?,
    }))
}

//! The audit tables, and how each `AuditRow` is laid out in their columns.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::database::{Sql, Value};
use super::error::StoreError;
use crate::cluster::config::{ROOT, lineage};
use crate::cluster::{AuditRow, Ending, FinishedApp, Meter, Preemption, Seq};

/// The migration that made the table `backfill`, and those whose progress it records.
pub const BACKFILL_MIGRATION: i64 = 5;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AuditTable {
    pub name: &'static str,
    pub columns: &'static str,
    /// How many of the first columns make up the key. One of those is `seq`.
    pub key_columns: usize,
    /// The SQL clause that says what a second row with the same key does.
    pub on_conflict: &'static str,
    /// The migration that made it.
    pub migration: i64,
}

impl AuditTable {
    pub fn key(&self) -> &'static str {
        let end = self.columns.match_indices(',').nth(self.key_columns - 1);
        end.map_or(self.columns, |(end, _)| &self.columns[..end])
    }

    pub fn inserts(&self, rows: BTreeMap<Vec<Value>, Vec<Value>>) -> impl Iterator<Item = Sql> {
        inserts(self.name, self.columns, self.on_conflict, rows.into_values())
    }

    /// Whether a log may be older than the table, which is then filled from it.
    pub fn is_backfilled(&self) -> bool {
        self.migration == BACKFILL_MIGRATION
    }
}

const fn written_once(name: &'static str, columns: &'static str) -> AuditTable {
    AuditTable { name, columns, key_columns: 1, on_conflict: "", migration: 1 }
}

static PREEMPTIONS: AuditTable = AuditTable {
    name: "preemptions",
    columns: "seq, id, decided_at, node, container, app, app_user, claimant_app, kind, outcome, record",
    key_columns: 1,
    on_conflict: " ON CONFLICT (seq) DO UPDATE SET outcome = excluded.outcome, record = excluded.record",
    migration: 1,
};
static PREEMPTION_QUEUES: AuditTable = AuditTable {
    name: "preemption_queues",
    columns: "side, queue, seq",
    key_columns: 3,
    on_conflict: " ON CONFLICT DO NOTHING",
    migration: 1,
};
static ENDED_CONTAINERS: AuditTable = written_once("ended_containers", "seq, id, app, record");
static FINISHED_APPS: AuditTable = written_once("finished_apps", "seq, id, record");
static PLANS: AuditTable = written_once("plans", "seq, id, first_seq, oldest_block");
static BLOCKS: AuditTable = AuditTable {
    name: "blocks",
    columns: "seq, until_seq, record",
    key_columns: 1,
    on_conflict: " ON CONFLICT (seq) DO UPDATE SET until_seq = excluded.until_seq",
    migration: 1,
};
static CLASS_MEMBERS: AuditTable = AuditTable {
    name: "class_members",
    columns: "seq, app, request, reason, until_seq",
    key_columns: 3,
    on_conflict: " ON CONFLICT (seq, app, request) DO UPDATE SET until_seq = excluded.until_seq",
    migration: 4,
};
static LARGE_CLASSES: AuditTable = AuditTable {
    name: "large_classes",
    columns: "queue, seq, first_app, last_app",
    key_columns: 2,
    on_conflict: "",
    migration: 4,
};
static APP_RESULTS: AuditTable = AuditTable {
    migration: BACKFILL_MIGRATION,
    ..written_once("app_results", "seq, id, app_user, result, finished_seq, record")
};
static APP_QUEUES: AuditTable = AuditTable {
    key_columns: 2,
    migration: BACKFILL_MIGRATION,
    ..written_once("app_queues", "queue, seq")
};
static METERS: AuditTable = AuditTable {
    name: "meters",
    columns: "day, seq, queue, app_user, record",
    key_columns: 4,
    on_conflict: " ON CONFLICT (day, seq, queue, app_user) DO UPDATE SET record = excluded.record",
    migration: BACKFILL_MIGRATION,
};
static METER_READINGS: AuditTable = AuditTable {
    name: "meter_readings",
    columns: "seq, queue, app_user, at, record",
    key_columns: 4,
    on_conflict: " ON CONFLICT (seq, queue, app_user, at) DO UPDATE SET record = excluded.record",
    migration: BACKFILL_MIGRATION,
};

pub static ALL: [&AuditTable; 12] = [
    &PREEMPTIONS,
    &PREEMPTION_QUEUES,
    &ENDED_CONTAINERS,
    &FINISHED_APPS,
    &PLANS,
    &BLOCKS,
    &CLASS_MEMBERS,
    &LARGE_CLASSES,
    &APP_RESULTS,
    &APP_QUEUES,
    &METERS,
    &METER_READINGS,
];

/// The most rows in one `INSERT`, and ids in one `IN`. Larger statements gain nothing.
pub const ROWS_PER_STATEMENT: usize = 256;

/// The statements that insert `rows`.
pub fn inserts(
    table: &'static str,
    columns: &'static str,
    on_conflict: &'static str,
    mut rows: impl ExactSizeIterator<Item = Vec<Value>>,
) -> impl Iterator<Item = Sql> {
    std::iter::from_fn(move || {
        let sql = Sql::new("INSERT INTO ").push(table).push(" (").push(columns).push(")");
        (rows.len() > 0)
            .then(|| sql.bind_rows(rows.by_ref().take(ROWS_PER_STATEMENT)).push(on_conflict))
    })
}

pub const VICTIM: &str = "victim";
pub const CLAIMANT: &str = "claimant";

/// Rows by table and key. Of several rows with one key, the last is kept.
pub type Rows = BTreeMap<&'static AuditTable, BTreeMap<Vec<Value>, Vec<Value>>>;

pub fn rows<'a>(audit_rows: impl IntoIterator<Item = &'a AuditRow>) -> Rows {
    let mut rows = Rows::new();
    // A cycle changes one meter many times, and only the last reading of a moment is encoded.
    let mut readings = BTreeMap::new();
    let mut add = |table: &'static AuditTable, row: Vec<Value>| {
        rows.entry(table).or_default().insert(row[..table.key_columns].to_vec(), row);
    };
    for audit_row in audit_rows {
        match audit_row {
            AuditRow::Preemption(record) => {
                add(&PREEMPTIONS, preemption(record));
                // The queues never change, so they are written only with the new record.
                if record.history.len() == 1 {
                    queues_above(record).for_each(|row| add(&PREEMPTION_QUEUES, row));
                }
            }
            AuditRow::Container(ended) => add(
                &ENDED_CONTAINERS,
                vec![ended.seq.into(), (&ended.id).into(), ended.app.as_ref().into(), json(ended)],
            ),
            AuditRow::App(app, ending) => {
                add(&FINISHED_APPS, vec![app.seq.into(), (&app.id).into(), json(app)]);
                add(&APP_RESULTS, app_result(app, ending));
                for queue in below_root(&app.spec.queue) {
                    add(&APP_QUEUES, vec![queue.into(), app.seq.into()]);
                }
            }
            AuditRow::Meter(meter) => {
                _ = readings.insert((meter.reading.at, &meter.account), meter)
            }
            AuditRow::Plan(plan) => add(
                &PLANS,
                vec![
                    plan.last.into(),
                    plan.id.to_string().into(),
                    plan.first.into(),
                    plan.oldest_block.into(),
                ],
            ),
            AuditRow::Block(block) => {
                add(&BLOCKS, vec![block.from.into(), block.until.into(), json(&block.blocked)])
            }
            AuditRow::ClassMember(member) => add(
                &CLASS_MEMBERS,
                vec![
                    member.seq.into(),
                    (&member.app).into(),
                    (&member.request).into(),
                    Value::Text(member.reason.map(|reason| reason.to_string())),
                    member.until.into(),
                ],
            ),
            AuditRow::LargeClass(it) => add(
                &LARGE_CLASSES,
                vec![(&it.queue).into(), it.seq.into(), it.first.into(), it.last.into()],
            ),
        }
    }
    for Meter { account, seq, reading } in readings.into_values().map(|meter| &**meter) {
        // A part of a key cannot be null, and no name is empty.
        let user = account.user.as_deref().unwrap_or_default();
        let meter = [(*seq).into(), (&account.queue).into(), user.into()];
        let record = [json(reading)];
        add(&METERS, [&[reading.at.midnight().into()], &meter[..], &record].concat());
        add(&METER_READINGS, [&meter[..], &[reading.at.into()], &record].concat());
    }
    rows
}

fn app_result(app: &FinishedApp, ending: &Ending) -> Vec<Value> {
    vec![
        app.seq.into(),
        (&app.id).into(),
        app.spec.user.as_ref().into(),
        ending.result.to_string().into(),
        ending.seq.into(),
        json(ending),
    ]
}

fn preemption(record: &Preemption) -> Vec<Value> {
    vec![
        record.seq.into(),
        record.id.to_string().into(),
        record.decided_at.into(),
        (&record.node).into(),
        (&record.victim.container).into(),
        (&record.victim.app).into(),
        record.victim.user.as_ref().into(),
        (&record.claimant.app).into(),
        record.reason.kind.to_string().into(),
        record.outcome.to_string().into(),
        json(record),
    ]
}

fn queues_above(record: &Preemption) -> impl Iterator<Item = Vec<Value>> {
    let sides = [(VICTIM, &record.victim.queue), (CLAIMANT, &record.claimant.queue)];
    sides.into_iter().flat_map(move |(side, leaf)| {
        below_root(leaf).map(move |queue| vec![side.into(), queue.into(), record.seq.into()])
    })
}

/// Each queue from a leaf up to, but not including, root.
fn below_root(leaf: &str) -> impl Iterator<Item = &str> {
    lineage(leaf).filter(|queue| *queue != ROOT)
}

fn json(record: &impl Serialize) -> Value {
    serde_json::to_string(record).expect("a record is plain data").into()
}

/// Reads the `record` of a row of the event `seq`.
pub fn decode<T: DeserializeOwned>(seq: Seq, record: &str) -> Result<T, StoreError> {
    serde_json::from_str(record).map_err(|why| StoreError::unreadable_row(seq, why))
}

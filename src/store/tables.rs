//! The audit tables, and how each `AuditRow` is laid out in their columns.

use std::collections::BTreeMap;

use serde::Serialize;

use super::database::Value;
use crate::cluster::config::{ROOT, lineage};
use crate::cluster::{AuditRow, Preemption};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AuditTable {
    pub name: &'static str,
    pub columns: &'static str,
    /// How many of the first columns make up the key. The only integer among those is a `seq`.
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

pub static ALL: [&AuditTable; 8] = [
    &PREEMPTIONS,
    &PREEMPTION_QUEUES,
    &ENDED_CONTAINERS,
    &FINISHED_APPS,
    &PLANS,
    &BLOCKS,
    &CLASS_MEMBERS,
    &LARGE_CLASSES,
];

pub const VICTIM: &str = "victim";
pub const CLAIMANT: &str = "claimant";

/// Rows by table and key. Of several rows with one key, the last is kept.
pub type Rows = BTreeMap<&'static AuditTable, BTreeMap<Vec<Value>, Vec<Value>>>;

pub fn rows(audit_rows: &[AuditRow]) -> Rows {
    let mut rows = Rows::new();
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
            AuditRow::App(app) => {
                add(&FINISHED_APPS, vec![app.seq.into(), (&app.id).into(), json(app)])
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
    rows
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

/// A row for each queue from each party's leaf up to, but not including, root.
fn queues_above(record: &Preemption) -> impl Iterator<Item = Vec<Value>> {
    let sides = [(VICTIM, &record.victim.queue), (CLAIMANT, &record.claimant.queue)];
    sides.into_iter().flat_map(move |(side, leaf)| {
        let queues = lineage(leaf).filter(|queue| *queue != ROOT);
        queues.map(move |queue| vec![side.into(), queue.into(), record.seq.into()])
    })
}

fn json(record: &impl Serialize) -> Value {
    serde_json::to_string(record).expect("a record is plain data").into()
}

//! Preemptions as lines of a file.

use crate::cluster::{Preemption, Resources};

#[derive(Clone, Copy)]
pub enum Export {
    Csv,
    Ndjson,
}

type Column = (&'static str, fn(&Preemption) -> String);

const COLUMNS: &[Column] = &[
    ("id", |it| it.id.to_string()),
    ("seq", |it| it.seq.to_string()),
    ("decided_at", |it| it.decided_at.to_string()),
    ("kill_at", |it| it.kill_at.to_string()),
    ("outcome", |it| it.outcome.to_string()),
    ("outcome_at", |it| or_blank(it.history.last().map(|step| step.at))),
    ("cause", |it| or_blank(it.cause)),
    ("node", |it| it.node.to_string()),
    ("victim_container", |it| it.victim.container.to_string()),
    ("victim_app", |it| it.victim.app.to_string()),
    ("victim_queue", |it| it.victim.queue.to_string()),
    ("victim_user", |it| or_blank(it.victim.user.as_ref())),
    ("victim_resources", |it| amounts(&it.victim.resources)),
    ("victim_master", |it| it.victim.master.to_string()),
    ("victim_started_at", |it| it.victim.started_at.to_string()),
    ("claimant_app", |it| it.claimant.app.to_string()),
    ("claimant_queue", |it| it.claimant.queue.to_string()),
    ("claimant_user", |it| or_blank(it.claimant.user.as_ref())),
    ("claimant_request", |it| it.claimant.request.to_string()),
    ("claimant_resources", |it| amounts(&it.claimant.resources)),
    ("claimant_granted_at", |it| or_blank(it.claimant.granted_at)),
    ("claimant_container", |it| or_blank(it.claimant.container.as_ref())),
    ("reason_kind", |it| it.reason.kind.to_string()),
    ("reason_queue", |it| it.reason.queue.to_string()),
    ("reason_app", |it| or_blank(it.reason.app.as_ref())),
    ("reason_since", |it| it.reason.since.to_string()),
    ("reason_text", |it| it.reason.text.clone()),
    ("plan", |it| it.plan.to_string()),
    ("claim", |it| it.claim.to_string()),
    ("pass", |it| or_blank(it.choice.pass.map(u8::from))),
    ("victim_checkpointed_at", |it| or_blank(it.victim.checkpointed_at)),
    ("victim_gang", |it| it.victim.gang.to_string()),
    ("claimant_members", |it| or_blank(it.claimant.members)),
    ("claimant_node", |it| or_blank(it.claimant.node.as_ref())),
];

/// These come last. They are not escaped, so that a negative one stays a number.
const NUMBERS: &[Column] = &[
    ("victim_priority", |it| it.victim.priority.to_string()),
    ("claimant_priority", |it| it.claimant.priority.to_string()),
];

impl Export {
    /// What comes before the records.
    pub fn heading(self) -> String {
        match self {
            Self::Csv => csv([COLUMNS.iter().chain(NUMBERS).map(|(name, _)| name.to_string())]),
            Self::Ndjson => String::new(),
        }
    }

    pub fn lines(self, records: &[Preemption]) -> String {
        let json = |record| serde_json::to_string(record).expect("a record is plain data") + "\n";
        match self {
            Self::Csv => unescaped_csv(records.iter().map(|it| {
                let texts = COLUMNS.iter().map(|(_, cell)| escape_formula(cell(it)));
                texts.chain(NUMBERS.iter().map(|(_, cell)| cell(it)))
            })),
            Self::Ndjson => records.iter().map(json).collect(),
        }
    }
}

/// Writes rows as CSV, with each cell escaped that a spreadsheet would run as a formula.
pub fn csv(rows: impl IntoIterator<Item = impl Iterator<Item = String>>) -> String {
    unescaped_csv(rows.into_iter().map(|row| row.map(escape_formula)))
}

fn unescaped_csv(rows: impl Iterator<Item = impl Iterator<Item = String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).expect("every row has the same columns");
    }
    let bytes = writer.into_inner().expect("memory can be written to");
    String::from_utf8(bytes).expect("the cells are text")
}

/// A spreadsheet takes a cell that begins with an apostrophe as text.
fn escape_formula(cell: String) -> String {
    const TRIGGERS: [char; 10] = ['=', '+', '-', '@', '\t', '\r', '＝', '＋', '－', '＠'];
    let is_padding = |c: char| c.is_whitespace() && !TRIGGERS.contains(&c);
    if cell.trim_start_matches(is_padding).starts_with(TRIGGERS) {
        format!("'{cell}")
    } else {
        cell
    }
}

pub fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn amounts(resources: &Resources) -> String {
    let amounts: Vec<_> =
        resources.iter().map(|(name, amount)| format!("{name}={amount}")).collect();
    amounts.join(" ")
}

#[cfg(test)]
mod tests {
    use super::escape_formula;

    #[test]
    fn only_a_cell_that_could_be_a_formula_is_changed() {
        for cell in ["=1", "+1", "-1", "@A1", "\tx", "\rx", "  =1", " \tx", "\u{a0}\n-1", "＝1"] {
            assert_eq!(escape_formula(cell.into()), format!("'{cell}"));
        }
        for cell in ["", " ", "a=1", " a", "2026-01-05", "'=1"] {
            assert_eq!(escape_formula(cell.into()), cell);
        }
    }
}

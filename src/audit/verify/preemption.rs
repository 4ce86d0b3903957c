//! Verifying one preemption against the cycle that decided it.

use crate::api::{Check, ChoiceProof, Verification};
use crate::checker::{Checker, PROOF_STEPS, Proof, Violation};
use crate::cluster::{AuditRow, Claimant, Event, Outcome, Preemption, Step};
use crate::store::{LoggedCycle, Store, StoreError};

impl Verification {
    fn new(record: &Preemption) -> Self {
        Self {
            preemption: record.id,
            verified: true,
            checks: Vec::new(),
            choice: None,
            seq: None,
            hash: None,
        }
    }

    /// Records a check, and returns whether it passed.
    fn add_check(&mut self, name: &str, outcome: Result<String, String>) -> bool {
        let passed = outcome.is_ok();
        self.checks.push(Check {
            name: name.into(),
            passed,
            text: outcome.unwrap_or_else(|why| why),
        });
        self.verified &= passed;
        passed
    }

    /// Runs every check except that of the history.
    pub fn of_decision(record: &Preemption, cycle: &LoggedCycle) -> Self {
        let mut verification = Self::new(record);
        let mut after = cycle.before.clone();
        let mut audit_rows = Vec::new();
        let events: Result<Vec<_>, _> =
            cycle.entries.iter().map(|entry| after.step(entry, &mut audit_rows)).collect();
        let chained = |events: &Vec<Event>| {
            format!(
                "The plan's {} events, up to event {}, chain on from the state before them.",
                events.len(),
                after.head.seq
            )
        };
        verification.add_check("chain", events.as_ref().map(chained).map_err(describe_damage));
        if let Ok(events) = events {
            (verification.seq, verification.hash) = (Some(after.head.seq), Some(after.head.hash));
            let now = cycle.entries.last().map_or(record.decided_at, |entry| entry.at());
            let steps_for = |claim| (claim == record.claim).then_some(PROOF_STEPS);
            let (violations, mut proofs) =
                Checker::default().check_and_prove(&cycle.before.cluster, now, &events, steps_for);
            if verification.add_check("rules", check_rules(record, &violations))
                && verification.add_check("record", check_record(record, &audit_rows))
                && let Some(proof) = proofs.pop()
            {
                verification.add_proof(proof);
            }
        }
        verification
    }

    /// A cheaper set fails the check only if the record says that there was none.
    fn add_proof(&mut self, proof: Proof) {
        let outcome = if proof.is_refutation() { Err } else { Ok };
        let choice = ChoiceProof::from(proof);
        self.add_check(ChoiceProof::CHECK, outcome(choice.text()));
        self.choice = Some(choice);
    }
}

fn describe_damage(error: &StoreError) -> String {
    match error {
        StoreError::Damaged { seq, why } => format!("Event {seq} is at fault: {why}."),
        other => other.to_string(),
    }
}

/// Verifies one preemption. A damaged log fails the verification, and only a database that cannot
/// be read is an error.
pub async fn verify_preemption(
    store: &Store,
    record: &Preemption,
) -> Result<Verification, StoreError> {
    match store.cycle_around(record.seq).await {
        Ok(cycle) => verify_against(store, record, &cycle).await,
        Err(error @ StoreError::Damaged { .. }) => {
            let mut verification = Verification::new(record);
            verification.add_check("chain", Err(describe_damage(&error)));
            Ok(verification)
        }
        Err(error) => Err(error),
    }
}

/// Does what [`verify_preemption`] does, for a caller that has read the record's cycle already.
pub async fn verify_against(
    store: &Store,
    record: &Preemption,
    cycle: &LoggedCycle,
) -> Result<Verification, StoreError> {
    let mut verification = Verification::of_decision(record, cycle);
    if verification.verified {
        verification.add_check("history", check_history(store, record).await?);
    }
    Ok(verification)
}

fn check_rules(record: &Preemption, violations: &[Violation]) -> Result<String, String> {
    let floors = if record.floors.iter().any(|floor| floor.crossed) {
        "a floor gave way only where the rules allow it"
    } else {
        "every floor held"
    };
    match violations.first() {
        Some(violation) => Err(format!("In this plan, {violation}.")),
        None => Ok(format!(
            "Under configuration {}, the independent checker finds that the claimant had a cause, the \
             victim had no protection, {floors}, and no more was taken than the ask needed.",
            record.config
        )),
    }
}

fn check_record(record: &Preemption, audit_rows: &[AuditRow]) -> Result<String, String> {
    let as_decided = Preemption {
        outcome: Outcome::Warned,
        cause: None,
        kill_at: record.first_kill_at.unwrap_or(record.kill_at),
        first_kill_at: None,
        claimant: Claimant { granted_at: None, container: None, ..record.claimant.clone() },
        history: record.history.iter().take(1).cloned().collect(),
        ..record.clone()
    };
    if audit_rows.contains(&AuditRow::Preemption(as_decided.into())) {
        Ok("Every name and number of the decision is what replaying the log gives.".into())
    } else {
        Err("The audit table's record is not what replaying the log gives.".into())
    }
}

async fn check_history(
    store: &Store,
    record: &Preemption,
) -> Result<Result<String, String>, StoreError> {
    for step in &record.history {
        let entry = store.range(step.seq, step.seq).await?.pop();
        let sound = entry.filter(|entry| entry.is_intact() && entry.at() == step.at);
        if !sound
            .and_then(|entry| entry.event().ok())
            .is_some_and(|event| matches_step(&event, step, record))
        {
            return Ok(Err(format!(
                "Event {} does not say that it was {}.",
                step.seq, step.outcome
            )));
        }
    }
    Ok(match record.history.last() {
        Some(last) if (last.outcome, last.cause) == (record.outcome, record.cause) => {
            Ok("Each step of its history is an event of the log.".into())
        }
        _ => Err("Its outcome is not the last step of its history.".into()),
    })
}

fn matches_step(event: &Event, step: &Step, record: &Preemption) -> bool {
    let container = match (event, step.outcome) {
        (Event::VictimWarned(it), Outcome::Warned) => &it.container,
        (Event::VictimSpared(it), Outcome::Spared) if Some(it.cause) == step.cause => &it.container,
        (Event::KillOrdered(it), Outcome::Killing | Outcome::Released) => &it.container,
        (Event::ContainerStuck(it), Outcome::Stuck) => &it.container,
        (Event::ContainerEnded(it), Outcome::Killed | Outcome::Released | Outcome::Lost) => {
            &it.container
        }
        _ => return false,
    };
    *container == record.victim.container
}

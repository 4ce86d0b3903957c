//! Replays a log from its first event, and has the checker judge every cycle in it.

use crate::api::ChoiceProof;
use crate::checker::{Checker, Finding, PROOF_STEPS, Proof, Rule, Violation};
use crate::cluster::{AuditRow, Clocks, Cluster, Entity, Event, Seq, Time};

/// An event that cannot follow from the events before it.
#[derive(Debug, thiserror::Error)]
#[error("event {seq}: {why}")]
pub struct Damage {
    pub seq: Seq,
    pub why: String,
}

/// What the victims of each claim are to be shown to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Legal,
    Cheapest,
}

#[derive(Default)]
pub struct Findings {
    pub events: Seq,
    pub cycles: u64,
    pub preemptions: u64,
    pub violations: Vec<Violation>,
    /// There are none unless the depth is [`Depth::Cheapest`].
    pub choices: Option<Choices>,
}

/// How many preemptions have each answer of the checker's search.
#[derive(Default)]
pub struct Choices {
    pub proven: u64,
    pub cheaper_set: u64,
    pub out_of_budget: u64,
    /// The claims behind the last two counts.
    pub unproven: Vec<Proof>,
}

impl Findings {
    fn add_proof(&mut self, proof: Proof) {
        if proof.is_refutation() {
            let text = ChoiceProof::from(proof.clone()).text();
            self.violations.push(Violation { seq: proof.seq, rule: Rule::Choice, text });
        }
        let choices = self.choices.get_or_insert_default();
        let count = match proof.finding {
            Finding::Proven => &mut choices.proven,
            Finding::Cheaper(_) => &mut choices.cheaper_set,
            Finding::OutOfBudget => &mut choices.out_of_budget,
        };
        *count += u64::from(proof.victims);
        choices.unproven.extend((proof.finding != Finding::Proven).then_some(proof));
    }
}

/// Only its last event says where a cycle began, and the checker needs the state before that.
/// A cycle happens at one instant, so events are held back until time moves or a plan ends.
pub struct LogChecker {
    cluster: Cluster,
    checker: Checker,
    now: Time,
    held: Vec<Event>,
    pub findings: Findings,
    /// What the events applied so far have yielded, for the caller to drain.
    pub audit_rows: Vec<AuditRow>,
}

impl LogChecker {
    pub fn new() -> Self {
        Self::to_depth(Depth::Legal)
    }

    pub fn to_depth(depth: Depth) -> Self {
        let choices = (depth == Depth::Cheapest).then(Choices::default);
        Self {
            cluster: Cluster::new(),
            checker: Checker::default(),
            now: Time::default(),
            held: Vec::new(),
            findings: Findings { choices, ..Findings::default() },
            audit_rows: Vec::new(),
        }
    }

    /// Takes the next event of the log.
    pub fn push(&mut self, at: Time, event: Event) -> Result<(), Damage> {
        if at != self.now {
            self.flush()?;
            self.now = at;
        }
        self.findings.events += 1;
        self.findings.preemptions += u64::from(matches!(event, Event::VictimWarned(_)));
        self.held.push(event);
        match self.held.last() {
            Some(Event::PlanMade(plan)) => self.check_cycle(plan.first),
            _ => Ok(()),
        }
    }

    /// Applies the events that are held back. Call it at the end of the log, where no cycle is
    /// under way.
    pub fn flush(&mut self) -> Result<(), Damage> {
        self.apply(self.held.len(), false)
    }

    fn check_cycle(&mut self, first: Seq) -> Result<(), Damage> {
        let oldest = self.cluster.seq + 1;
        let seq = self.findings.events;
        if !(oldest..=seq).contains(&first) {
            return Err(Damage {
                seq,
                why: format!("its plan cannot have begun at event {first}"),
            });
        }
        self.apply((first - oldest) as usize, false)?;
        let steps = self.findings.choices.is_some().then_some(PROOF_STEPS);
        let (violations, proofs) =
            self.checker.check_and_prove(&self.cluster, self.now, &self.held, |_| steps);
        self.findings.violations.extend(violations);
        proofs.into_iter().for_each(|proof| self.findings.add_proof(proof));
        self.findings.cycles += 1;
        self.apply(self.held.len(), true)
    }

    fn apply(&mut self, count: usize, judged: bool) -> Result<(), Damage> {
        self.held.drain(..count).try_for_each(|event| {
            let seq = self.cluster.seq + 1;
            if !judged && escapes_the_checker(&self.cluster, self.now, &event) {
                return Err(Damage {
                    seq,
                    why: format!("it is a {} outside any plan", event.kind()),
                });
            }
            let applied = self.cluster.apply(self.now, &event, &mut self.audit_rows);
            applied.map_err(|fault| Damage { seq, why: format!("it cannot be applied: {fault}") })
        })
    }
}

/// Whether the event is a decision, which outside a plan the checker would never see. A cycle that
/// only starts or stops starvation clocks logs no plan, but it must not backdate a clock.
fn escapes_the_checker(cluster: &Cluster, now: Time, event: &Event) -> bool {
    match event {
        Event::StarvationChanged(change) => {
            let entity = match &change.app {
                Some(app) => cluster.app_key(app).map(Entity::App),
                None => cluster.queue_key(&change.queue).map(Entity::Queue),
            };
            let Clocks { fair_share, min_share } =
                entity.map(|it| cluster.clocks(it)).unwrap_or_default();
            let is_backdated =
                |new: Option<Time>, old| new != old && new.is_some_and(|since| since != now);
            is_backdated(change.fair_share, fair_share) || is_backdated(change.min_share, min_share)
        }
        _ => event.needs_a_plan(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::event::VERSION;

    /// One node with one GPU, two units that want one each, and a cycle that places `placed`.
    fn replay(placed: u32, first: Seq) -> Result<Findings, Damage> {
        let spec = json!({"resources": {"gpu": 1}, "count": 2});
        let mut log: Vec<(&str, Value)> = vec![
            ("node_joined", json!({"node": "n", "capacity": {"gpu": 1}})),
            ("app_registered", json!({"app": "a", "spec": {"queue": "root.default"}})),
            ("request_made", json!({"app": "a", "request": "r", "spec": spec})),
        ];
        log.extend((0..placed).map(|index| {
            let id = format!("c{index}");
            let data =
                json!({"container": id, "node": "n", "app": "a", "request": "r", "index": index});
            ("container_placed", data)
        }));
        log.push((
            "plan_made",
            json!({"plan": uuid::Uuid::nil(), "first": first, "protected": []}),
        ));

        let mut judge = LogChecker::new();
        for (kind, data) in log {
            let event = Event::decode(kind, VERSION, &data.to_string()).unwrap();
            judge.push(Time::from_millis(1), event)?;
        }
        judge.flush().map(|()| judge.findings)
    }

    #[test]
    fn a_sound_cycle_passes_and_one_that_overfills_a_node_does_not() {
        let sound = replay(1, 4).unwrap();
        assert_eq!((sound.events, sound.cycles, sound.violations.len()), (5, 1, 0));
        let broken = replay(2, 4).unwrap().violations.remove(0);
        assert_eq!((broken.seq, broken.rule), (5, Rule::Capacity));
    }

    #[test]
    fn a_plan_that_begins_outside_the_log_is_damage() {
        for first in [0, 6] {
            assert!(matches!(replay(1, first), Err(Damage { seq: 5, .. })));
        }
    }

    #[test]
    fn a_decision_outside_any_plan_is_damage() {
        assert!(matches!(replay(1, 5), Err(Damage { seq: 4, .. })));
    }
}

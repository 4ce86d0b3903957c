//! Replays a log from its first event, and has the checker judge every cycle in it.

use crate::checker::{self, Violation};
use crate::cluster::{Cluster, Event, Inconsistent, Seq, Time};

/// The log does not follow from itself.
#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("event {0} cannot be applied: {1}")]
    Event(Seq, Inconsistent),
    #[error("the plan in event {seq} cannot have begun at event {first}")]
    Plan { seq: Seq, first: Seq },
}

#[derive(Default)]
pub struct Findings {
    pub events: Seq,
    pub cycles: u64,
    pub violations: Vec<Violation>,
}

/// Only its last event says where a cycle began, and the checker needs the state before that.
/// A cycle happens at one instant, so events are held back until time moves or a plan ends.
pub struct Replay {
    cluster: Cluster,
    now: Time,
    held: Vec<Event>,
    findings: Findings,
}

impl Replay {
    pub fn new() -> Self {
        let cluster = Cluster::new();
        Self { now: cluster.now, cluster, held: Vec::new(), findings: Findings::default() }
    }

    /// Takes the next event of the log.
    pub fn push(&mut self, at: Time, event: Event) -> Result<(), Damage> {
        if at != self.now {
            self.apply(self.held.len())?;
            self.now = at;
        }
        self.findings.events += 1;
        self.held.push(event);
        match self.held.last() {
            Some(Event::PlanMade(plan)) => self.check_cycle(plan.first),
            _ => Ok(()),
        }
    }

    pub fn finish(mut self) -> Result<Findings, Damage> {
        self.apply(self.held.len())?;
        Ok(self.findings)
    }

    fn check_cycle(&mut self, first: Seq) -> Result<(), Damage> {
        let (oldest, seq) = (self.cluster.seq + 1, self.findings.events);
        if !(oldest..=seq).contains(&first) {
            return Err(Damage::Plan { seq, first });
        }
        self.apply((first - oldest) as usize)?;
        self.findings.violations.extend(checker::check(&self.cluster, self.now, &self.held));
        self.findings.cycles += 1;
        self.apply(self.held.len())
    }

    fn apply(&mut self, count: usize) -> Result<(), Damage> {
        self.held.drain(..count).try_for_each(|event| {
            let seq = self.cluster.seq + 1;
            let applied = self.cluster.apply(self.now, &event, &mut Vec::new());
            applied.map_err(|fault| Damage::Event(seq, fault))
        })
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

        let mut replay = Replay::new();
        for (kind, data) in log {
            let event = Event::decode(kind, VERSION, &data.to_string()).unwrap();
            replay.push(Time::from_millis(1), event)?;
        }
        replay.finish()
    }

    #[test]
    fn a_sound_cycle_passes_and_one_that_overfills_a_node_does_not() {
        let sound = replay(1, 4).unwrap();
        assert_eq!((sound.events, sound.cycles, sound.violations.len()), (5, 1, 0));
        let broken = replay(2, 4).unwrap().violations.remove(0);
        assert_eq!((broken.seq, broken.rule), (5, checker::Rule::Capacity));
    }

    #[test]
    fn a_plan_that_begins_outside_the_log_is_damage() {
        for first in [0, 6] {
            assert!(matches!(replay(1, first), Err(Damage::Plan { seq: 5, .. })));
        }
    }
}

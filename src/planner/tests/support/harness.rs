//! A cluster with its log, whose every cycle is checked.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::plain_cycle;
use crate::audit::verify::LogChecker;
use crate::checker::{self, oracle};
use crate::cluster::command::{Command, Finished, finished_in};
use crate::cluster::event::VERSION;
use crate::cluster::snapshot::Restore;
use crate::cluster::{
    AuditRow, Cluster, Event, IdGenerator, Name, Refusal, Request, Role, Span, Time, Transaction,
    WaitReason,
};
use crate::planner::{self, Planner};

pub const START: Time = Time::from_millis(1_767_607_200_000);

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// What each cycle is held to. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Standard {
    /// The checker finds no violation.
    Legal,
    /// It logs the same events as a cycle that visits every request.
    PlainCycle,
    /// The checker's brute force agrees with each decision, which is slow for a long backlog.
    BruteForce,
}

pub struct Harness {
    pub cluster: Cluster,
    pub now: Time,
    pub log: Vec<(Time, Event)>,
    finished: Finished,
    pub planner: Planner,
    pub standard: Standard,
}

impl Harness {
    pub fn new(config: Value) -> Self {
        let mut harness = Self {
            cluster: Cluster::new(),
            now: START,
            log: Vec::new(),
            finished: Finished::new(),
            planner: Planner::new(IdGenerator::from_seed(0)),
            standard: Standard::BruteForce,
        };
        harness.configure(config);
        harness
    }

    pub fn configure(&mut self, config: Value) {
        self.execute(Command::Configure { config: parse(config), if_version: None }).unwrap();
    }

    pub fn execute(&mut self, command: Command) -> Result<(), Refusal> {
        let mut tx = Transaction::new(&mut self.cluster, self.now);
        let outcome = tx.execute(command, &self.finished);
        let Transaction { events, audit_rows, now, .. } = tx;
        self.now = now;
        assert!(outcome.is_ok() || events.is_empty(), "a refused command logged {events:?}");
        self.append(&events, &audit_rows);
        outcome
    }

    /// Logs what the service does on its own account, outside any cycle.
    pub fn edit(&mut self, edit: impl FnOnce(&mut Transaction)) {
        let mut tx = Transaction::new(&mut self.cluster, self.now);
        edit(&mut tx);
        let Transaction { events, audit_rows, .. } = tx;
        self.append(&events, &audit_rows);
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now = self.now + Span::seconds(seconds);
    }

    pub fn app(&mut self, app: &str, queue: &str) {
        self.app_with(app, json!({"queue": queue}));
    }

    pub fn app_with(&mut self, app: &str, spec: Value) {
        self.execute(Command::PutApp { app: Name::known(app), spec: parse(spec) }).unwrap();
    }

    pub fn request(&mut self, app: &str, request: &str, spec: Value) {
        let (app, request) = (Name::known(app), Name::known(request));
        self.execute(Command::PutRequest { app, request, spec: parse(spec) }).unwrap();
    }

    pub fn heartbeat(&mut self, node: &str, report: Value) {
        self.execute(Command::Heartbeat { node: Name::known(node), report: parse(report) })
            .unwrap();
    }

    /// What a cycle would do.
    pub fn plan(&self) -> Vec<Event> {
        let mut after = self.cluster.clone();
        let mut tx = Transaction::new(&mut after, self.now);
        planner::cycle(&mut tx, &[], &mut IdGenerator::from_seed(self.cluster.seq));
        tx.events
    }

    /// What a cycle would do that visits every request.
    pub fn plain_plan(&self, silent: &[Name]) -> Vec<Event> {
        let mut after = self.cluster.clone();
        let mut tx = Transaction::new(&mut after, self.now);
        plain_cycle::cycle(&mut tx, silent, &mut self.planner.ids.clone());
        tx.events
    }

    pub fn cycle(&mut self, silent: &[Name]) -> Vec<Event> {
        let before = self.cluster.clone();
        let is_compared = self.standard >= Standard::PlainCycle && !self.sleeps_on_a_gang(silent);
        let expected = is_compared.then(|| self.plain_plan(silent));
        let mut tx = Transaction::new(&mut self.cluster, self.now);
        self.planner.cycle(&mut tx, silent);
        let Transaction { events, audit_rows, .. } = tx;
        let report: Vec<_> = if self.standard == Standard::BruteForce {
            oracle::check(&before, self.now, silent, &events)
                .iter()
                .map(ToString::to_string)
                .collect()
        } else {
            checker::check(&before, self.now, &events).iter().map(ToString::to_string).collect()
        };
        self.append(&events, &audit_rows);
        assert!(report.is_empty(), "after event {}:\n{}", before.seq, report.join("\n"));
        if let Some(expected) = expected {
            let same = events.iter().zip(&expected).take_while(|(one, other)| one == other).count();
            assert_eq!(
                events.get(same),
                expected.get(same),
                "after event {}",
                before.seq + same as u64
            );
        }
        events
    }

    /// Time alone can turn a greedy search's miss into a find, and the planner does not wake for that.
    fn sleeps_on_a_gang(&self, silent: &[Name]) -> bool {
        let has_missed = |(_, request): (_, &Request)| {
            let reason = self.cluster.blocked_as(request);
            request.role == Role::Lead
                && matches!(reason, Some(WaitReason::VictimFloor | WaitReason::Protected))
        };
        silent.is_empty()
            && self.planner.is_idle(&self.cluster, self.now)
            && self.cluster.requests.iter().any(has_missed)
    }

    pub fn check_explanations(&self) {
        let mut said = oracle::Reasons::new();
        for (key, app) in self.cluster.apps.iter() {
            let pending = app.pending.values();
            for explanation in crate::explain::explain(&self.cluster, self.now, key, pending) {
                assert!(explanation.text.ends_with('.'), "{}", explanation.text);
                said.insert((app.id.clone(), explanation.request), explanation.reason);
            }
        }
        assert_eq!(
            said,
            oracle::explain(&self.cluster, self.now, &said),
            "explain, at {}",
            self.now
        );
    }

    pub fn check_shares(&self) {
        for (queue, resource, fair, steady) in oracle::shares(&self.cluster) {
            let kept = &self.cluster.shares()[self.cluster.queue_key(queue).unwrap()];
            let kind = self.cluster.dimensions.position(resource).unwrap();
            let (kept_fair, kept_steady) = (kept.fair.share[kind], kept.steady[kind]);
            let error = (kept_fair - fair).abs() + (kept_steady - steady).abs();
            assert!(
                error < 1e-9,
                "{queue} should have {fair} and {steady} of {resource}: {kept:?}"
            );
        }
    }

    /// Sums each queue's usage over the log, stretch by stretch, and compares its history with
    /// that.
    pub fn check_histories(&self) {
        let mut sums = BTreeMap::<(Name, usize), f64>::new();
        let mut replayed = Cluster::new();
        for (at, event) in &self.log {
            let half_life = replayed.config.usage_half_life.as_seconds();
            let kept = 0.5_f64.powf((*at - replayed.now).as_seconds() / half_life);
            sums.values_mut().for_each(|sum| *sum *= kept);
            for (_, queue) in replayed.queues.iter() {
                for kind in replayed.dimensions.all() {
                    let added = queue.load.usage[kind] as f64 * half_life / LN_2 * (1.0 - kept);
                    *sums.entry((queue.name.clone(), kind)).or_default() += added;
                }
            }
            replayed.apply(*at, event, &mut Vec::new()).unwrap();
        }
        for ((name, kind), sum) in sums {
            let Some(queue) = self.cluster.queue_key(&name) else { continue };
            let kept = self.cluster.history(queue, self.cluster.now).used[kind];
            assert!((kept - sum).abs() <= 1e-6 * (1.0 + sum), "{name} has {kept}, not {sum}");
        }
    }

    /// Checks the whole log as `evenhand verify` does, with one checker for all cycles.
    pub fn verify(&self) {
        let mut judge = LogChecker::new();
        self.log.iter().for_each(|(at, event)| judge.push(*at, event.clone()).unwrap());
        judge.flush().unwrap();
        assert_eq!(judge.findings.violations, []);
    }

    /// A rewind may stop at any event, also halfway through a command or a cycle.
    pub fn ask_at_every_event(&self) {
        let mut replayed = Cluster::new();
        for (at, event) in &self.log {
            replayed.apply(*at, event, &mut Vec::new()).unwrap();
            for (app, row) in replayed.apps.iter() {
                assert_eq!(
                    crate::explain::explain(&replayed, *at, app, row.pending.values()).len(),
                    row.pending.len()
                );
            }
            let mut ids = IdGenerator::from_seed(u64::MAX);
            crate::explain::what_if(&replayed, *at, Default::default(), &mut ids).unwrap();
        }
    }

    /// Goes on from a replay of the stored log, which must give the same state and the same plan.
    pub fn restart(&mut self) {
        let mut replayed = Cluster::new();
        for (at, event) in &self.log {
            let stored = Event::decode(event.kind(), VERSION, &event.data()).unwrap();
            replayed.apply(*at, &stored, &mut Vec::new()).unwrap();
        }
        replayed.assert_same_as(&self.cluster);
        let live_plan = self.plan();
        self.cluster = replayed;
        assert_eq!(self.plan(), live_plan);
    }

    /// The same, from a stored image. The next replay checks whatever is built on it.
    pub fn restart_from_snapshot(&mut self) {
        let mut restore = Restore::default();
        for piece in self.cluster.snapshot() {
            let stored = serde_json::to_string(&piece).unwrap();
            restore.add(serde_json::from_str(&stored).unwrap()).unwrap();
        }
        let restored = restore.finish();
        restored.assert_same_as(&self.cluster);
        restored.recount();
        let live_plan = self.plan();
        self.cluster = restored;
        assert_eq!(self.plan(), live_plan);
    }

    fn append(&mut self, events: &[Event], audit_rows: &[AuditRow]) {
        self.finished.extend(finished_in(audit_rows));
        self.log.extend(events.iter().map(|event| (self.now, event.clone())));
    }
}

impl Drop for Harness {
    /// A failed test shows how it got there.
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (seq, (at, event)) in (1..).zip(&self.log) {
                println!("{seq} +{} {} {}", *at - START, event.kind(), event.data());
            }
        }
    }
}

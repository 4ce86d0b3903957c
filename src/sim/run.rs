//! The simulator's event loop. It drives the real commands and planner, and jumps from one event's
//! time to the next. The checker follows on another thread.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::Context;
use foldhash::HashMap;

use super::attempts::{Attempt, AttemptTracker};
use super::gauges::Gauges;
use super::{Node, START, Scenario, TraceJob};
use crate::checker::{Checker, Violation};
use crate::cluster::command::{Command, Finished};
use crate::cluster::{AppSpec, Cluster, Cordon, Event, IdGenerator, Name, Span, Time, Transaction};
use crate::planner::{Planner, VictimStrategy};

/// How many cycles the checker may fall behind.
const CHECKER_BACKLOG: usize = 1_024;
/// With no timeout and no grace, jobs could trade places for ever without time passing.
const MAX_ROUNDS_PER_INSTANT: usize = 16;

pub struct RunResult<'a> {
    pub scenario: &'a Scenario<'a>,
    pub end: Time,
    pub cycles: u64,
    pub cycles_checked: u64,
    pub violations: Vec<Violation>,
    /// The attempts, in order of job, unit and time.
    pub(super) attempts: Vec<Attempt>,
    pub(super) gauges: Gauges,
}

/// What the checker needs of a cycle: the state before it, its time and its events.
type Cycle = (Cluster, Time, Vec<Event>);

impl<'a> Scenario<'a> {
    /// Runs the scenario to its end. `progress` is told how many jobs have finished.
    pub fn run(
        &'a self,
        victims: VictimStrategy,
        progress: impl Fn(u64),
    ) -> anyhow::Result<RunResult<'a>> {
        let (to_check, cycles) = sync_channel(CHECKER_BACKLOG);
        std::thread::scope(|scope| {
            let checker = scope.spawn(|| check(cycles));
            let result = Run::new(self, victims, to_check).run_to_end(progress)?;
            let verdict = checker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok(RunResult { cycles_checked: verdict.0, violations: verdict.1, ..result })
        })
    }
}

fn check(cycles: Receiver<Cycle>) -> (u64, Vec<Violation>) {
    let mut checker = Checker::default();
    let mut checked = 0;
    let mut violations = Vec::new();
    for (before, now, events) in cycles {
        checked += 1;
        violations.extend(checker.check(&before, now, &events));
    }
    (checked, violations)
}

struct Run<'a> {
    scenario: &'a Scenario<'a>,
    now: Time,
    cluster: Cluster,
    planner: Planner,
    nodes: Vec<Node>,
    node_ids: HashMap<Name, usize>,
    /// The next exit or checkpoint of each node that has one.
    node_events: BTreeSet<(Time, usize)>,
    /// The groups that have yet to arrive, as time, job and group. The next one is last.
    arrivals: Vec<(Time, usize, usize)>,
    /// When a drain begins or ends, with the number of its node.
    drain_changes: BTreeSet<(Time, usize)>,
    /// The changes of priority that are yet to come, as time, job and priority. The next is last.
    priority_changes: Vec<(Time, usize, i32)>,
    /// The cancellations that are yet to come, as time and job.
    cancellations: BTreeSet<(Time, usize)>,
    /// The withdrawals that are yet to come, as time, job and group.
    withdrawals: BTreeSet<(Time, usize, usize)>,
    /// How long to go on while nothing arrives or finishes.
    idle_limit: Span,
    cycles: u64,
    tracker: AttemptTracker<'a>,
    gauges: Gauges,
    to_check: SyncSender<Cycle>,
}

impl<'a> Run<'a> {
    fn new(
        scenario: &'a Scenario<'a>,
        victims: VictimStrategy,
        to_check: SyncSender<Cycle>,
    ) -> Self {
        let setup = scenario.setup;
        let nodes = (1..).zip(&setup.nodes).map(|(number, spec)| {
            let mut node = Node::numbered(number, spec.size.clone());
            node.labels = spec.labels.clone();
            node.rack = spec.rack.clone();
            node
        });
        let drain_changes = setup.drains.iter().flat_map(|drain| {
            [Some(drain.from), drain.to].into_iter().flatten().map(|at| (at, drain.node))
        });
        let nodes: Vec<_> = nodes.collect();
        let arrivals = setup.jobs.iter().enumerate().flat_map(|(job, it)| {
            it.groups.iter().enumerate().map(move |(group, it)| (it.arrival, job, group))
        });
        let mut arrivals: Vec<_> = arrivals.collect();
        arrivals.sort_by(|one, other| other.cmp(one));
        let priority_changes = setup.jobs.iter().enumerate().flat_map(|(job, it)| {
            it.priority_changes.iter().map(move |&(at, priority)| (at, job, priority))
        });
        let mut priority_changes: Vec<_> = priority_changes.collect();
        priority_changes.sort_by_key(|&(at, ..)| at);
        priority_changes.reverse();
        let cancellations = setup.jobs.iter().zip(0..);
        let cancellations = cancellations.filter_map(|(it, job)| Some((it.cancelled_at?, job)));
        let withdrawals = arrivals.iter().filter_map(|&(arrival, job, group)| {
            Some((setup.jobs[job].groups[group].withdrawn_at?.max(arrival), job, group))
        });
        let withdrawals = withdrawals.collect();
        let longest = setup.groups().map(|group| group.duration.millis()).max().unwrap_or(0);
        Self {
            scenario,
            now: START,
            cluster: scenario.cluster.clone(),
            planner: Planner::new(IdGenerator::from_seed(0)).with_victims(victims),
            node_ids: nodes.iter().map(|node| node.id.clone()).zip(0..).collect(),
            nodes,
            node_events: BTreeSet::new(),
            arrivals,
            drain_changes: drain_changes.collect(),
            priority_changes,
            cancellations: cancellations.collect(),
            withdrawals,
            idle_limit: Span::from_millis(Span::DAY.millis() + 2 * longest),
            cycles: 0,
            tracker: AttemptTracker::new(&setup.jobs),
            gauges: Gauges::new(scenario),
            to_check,
        }
    }

    fn run_to_end(mut self, progress: impl Fn(u64)) -> anyhow::Result<RunResult<'a>> {
        (0..self.nodes.len()).try_for_each(|node| self.exchange_heartbeats(node))?;
        loop {
            self.process_node_events()?;
            self.process_drain_changes()?;
            self.process_arrivals()?;
            self.process_priority_changes()?;
            self.process_withdrawals()?;
            self.process_cancellations()?;
            let is_settled = self.settle()?;
            progress(self.tracker.jobs_finished);
            let Some(next) = self.next_time(is_settled) else { break };
            self.gauges.measure(&self.cluster, self.now, next);
            self.now = next;
        }
        let Self { scenario, now: end, cycles, tracker, gauges, .. } = self;
        let attempts = tracker.into_attempts();
        let violations = Vec::new();
        Ok(RunResult { scenario, end, cycles, cycles_checked: 0, violations, attempts, gauges })
    }

    fn next_time(&self, is_settled: bool) -> Option<Time> {
        let setup = self.scenario.setup;
        let now = self.now;
        let has_work = self.tracker.jobs_finished < setup.jobs.len() as u64;
        let inputs = [
            self.arrivals.last().map(|&(at, ..)| at),
            self.drain_changes.first().map(|&(at, _)| at),
            self.priority_changes.last().map(|&(at, ..)| at),
            self.withdrawals.first().map(|&(at, ..)| at),
            self.cancellations.first().map(|&(at, _)| at),
        ];
        let input = inputs.into_iter().flatten().min().filter(|_| has_work);
        let node_events = self.node_events.first().map(|&(at, _)| at);
        let is_over = node_events.is_none() && is_settled && self.cluster.claims.is_empty();
        if input.is_none() && (is_over || now - self.tracker.last_progress > self.idle_limit) {
            return None;
        }
        let wake_up = self.planner.next_wake_up(&self.cluster, now).max(now + Span::from_millis(1));
        let next = [input, node_events, Some(wake_up)].into_iter().flatten().min();
        next.filter(|&next| next < Time::LAST).map(|next| setup.round_up_to_step(next))
    }

    fn process_node_events(&mut self) -> anyhow::Result<()> {
        while let Some(&(_, node)) = self.node_events.first().filter(|(at, _)| *at <= self.now) {
            self.exchange_heartbeats(node)?;
        }
        Ok(())
    }

    fn process_drain_changes(&mut self) -> anyhow::Result<()> {
        while let Some((at, number)) =
            self.drain_changes.first().copied().filter(|(at, _)| *at <= self.now)
        {
            self.drain_changes.remove(&(at, number));
            self.tracker.last_progress = self.now;
            let node = self.nodes[number - 1].id.clone();
            let drains = &self.scenario.setup.drains;
            let is_drained = drains.iter().any(|it| it.node == number && it.covers(self.now));
            self.execute(if is_drained {
                Command::Cordon { node, cordon: Cordon { drain: true, reason: None } }
            } else {
                Command::Uncordon { node }
            })?;
        }
        Ok(())
    }

    fn process_arrivals(&mut self) -> anyhow::Result<()> {
        let scenario = self.scenario;
        let now = self.now;
        while let Some((_, job, group)) = self.arrivals.pop_if(|(at, ..)| *at <= now) {
            let app = || scenario.setup.jobs[job].id.clone();
            let refused = || format!("the job {} was refused", app());
            if group == 0 {
                let spec = scenario.apps[job].clone();
                self.execute(Command::PutApp { app: app(), spec }).with_context(refused)?;
            }
            let (request, mut spec) = scenario.setup.jobs[job].request(group);
            // Whoever is refused for too long a limit would ask again for the longest.
            let leaf = self.cluster.leaf(self.cluster.app_key(&app()).expect("it is unfinished"));
            let longest = leaf.settings.max_time_limit.0;
            spec.time_limit = spec.time_limit.map(|limit| limit.min(longest.unwrap_or(limit)));
            self.tracker.arrived(job, group, request.clone(), now);
            self.execute(Command::PutRequest { app: app(), request, spec })
                .with_context(refused)?;
        }
        Ok(())
    }

    fn process_priority_changes(&mut self) -> anyhow::Result<()> {
        let now = self.now;
        while let Some((_, job, priority)) = self.priority_changes.pop_if(|(at, ..)| *at <= now) {
            let app = self.scenario.setup.jobs[job].id.clone();
            // The job may have finished sooner than it really did.
            if self.cluster.app_key(&app).is_some() {
                let spec = AppSpec { priority, ..self.scenario.apps[job].clone() };
                self.execute(Command::PutApp { app, spec })?;
            }
        }
        Ok(())
    }

    fn process_withdrawals(&mut self) -> anyhow::Result<()> {
        while let Some(&(_, job, group)) = self.withdrawals.first().filter(|it| it.0 <= self.now) {
            self.withdrawals.pop_first();
            let app = self.scenario.setup.jobs[job].id.clone();
            if self.cluster.app_key(&app).is_some() {
                let request = TraceJob::request_id(group);
                self.execute(Command::WithdrawRequest { app, request })?;
                self.tracker.withdrawn(job, group, self.now);
            }
        }
        self.finish_jobs()
    }

    fn process_cancellations(&mut self) -> anyhow::Result<()> {
        while let Some(&(_, job)) = self.cancellations.first().filter(|(at, _)| *at <= self.now) {
            self.cancellations.pop_first();
            let app = self.scenario.setup.jobs[job].id.clone();
            let Some(key) = self.cluster.app_key(&app) else { continue };
            let nodes = self.cluster.apps[key].containers.values();
            let nodes: BTreeSet<_> =
                nodes.map(|&it| self.node_ids[&self.cluster.nodes[it].id]).collect();
            self.execute(Command::FinishApp { app })?;
            self.tracker.cancelled(job, self.now);
            nodes.into_iter().try_for_each(|node| self.exchange_heartbeats(node))?;
        }
        Ok(())
    }

    /// Runs rounds until one frees no room. Returns false if it hits the limit on rounds first.
    fn settle(&mut self) -> anyhow::Result<bool> {
        for _ in 0..MAX_ROUNDS_PER_INSTANT {
            let mut ordered = self.cycle();
            while self.planner.has_work_left() {
                ordered.append(&mut self.cycle());
            }
            let containers = self.cluster.index.containers;
            ordered.into_iter().try_for_each(|node| self.exchange_heartbeats(node))?;
            if self.cluster.index.containers == containers {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Runs one cycle, and returns the nodes that have something to start or to kill.
    fn cycle(&mut self) -> BTreeSet<usize> {
        let before = self.cluster.clone();
        let mut tx = Transaction::new(&mut self.cluster, self.now);
        self.planner.cycle(&mut tx, &[]);
        self.cycles += 1;
        self.tracker.record(&tx.events, &tx.audit_rows, self.now);
        let events = tx.events;
        let ordered = events.iter().filter_map(|event| match event {
            Event::ContainerPlaced(placed) => Some(self.node_ids[&placed.node]),
            Event::KillOrdered(kill) => Some(self.node_ids[&kill.node]),
            _ => None,
        });
        let ordered = ordered.collect();
        if matches!(events.last(), Some(Event::PlanMade(_))) {
            // Sending fails only if the checker has panicked, and joining its thread passes that
            // on.
            _ = self.to_check.send((before, self.now, events));
        }
        ordered
    }

    /// Sends heartbeats and obeys the replies until the node has nothing left to report.
    fn exchange_heartbeats(&mut self, node: usize) -> anyhow::Result<()> {
        let id = self.nodes[node].id.clone();
        let now = self.now;
        if let Some(at) = self.nodes[node].next_event_at() {
            self.node_events.remove(&(at, node));
        }
        loop {
            let report = self.nodes[node].heartbeat(now);
            self.execute(Command::Heartbeat { node: id.clone(), report })?;
            let saved = |container: &Name| self.tracker.saved_for(container);
            self.nodes[node].obey_resuming(&self.cluster.orders(&id), now, saved);
            if !self.nodes[node].needs_heartbeat(now) {
                break;
            }
        }
        self.node_events.extend(self.nodes[node].next_event_at().map(|at| (at, node)));
        self.finish_jobs()
    }

    fn finish_jobs(&mut self) -> anyhow::Result<()> {
        while let Some(app) = self.tracker.done.pop() {
            // A job that was cancelled has finished already.
            if self.cluster.app_key(&app).is_some() {
                self.execute(Command::FinishApp { app })?;
            }
        }
        Ok(())
    }

    fn execute(&mut self, command: Command) -> anyhow::Result<()> {
        let mut tx = Transaction::new(&mut self.cluster, self.now);
        tx.execute(command, &Finished::new())?;
        self.tracker.record(&tx.events, &tx.audit_rows, self.now);
        Ok(())
    }
}

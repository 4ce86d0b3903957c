//! The simulator's event loop. It drives the real commands and planner, and jumps from one event's
//! time to the next. The checker follows on another thread.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::Context;
use foldhash::HashMap;

use super::attempts::{Attempt, AttemptTracker};
use super::gauges::Gauges;
use super::inputs::{Input, Inputs};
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
    inputs: Inputs,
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
        let nodes: Vec<_> = nodes.collect();
        let longest =
            setup.groups().map(|group| group.longest_duration().millis()).max().unwrap_or(0);
        Self {
            scenario,
            now: START,
            cluster: scenario.cluster.clone(),
            planner: Planner::new(IdGenerator::from_seed(0)).with_victims(victims),
            node_ids: nodes.iter().map(|node| node.id.clone()).zip(0..).collect(),
            nodes,
            node_events: BTreeSet::new(),
            inputs: Inputs::of(setup),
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
            self.inputs.take_due(self.now).into_iter().try_for_each(|input| self.apply(input))?;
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
        let input = self.inputs.next_at().filter(|_| has_work);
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

    fn apply(&mut self, input: Input) -> anyhow::Result<()> {
        match input {
            Input::DrainChange { node } => self.change_drain(node),
            Input::Arrival { job, group } => self.submit(job, group).with_context(|| {
                format!("the job {} was refused", self.scenario.setup.jobs[job].id)
            }),
            Input::PriorityChange { job, priority } => self.reprioritize(job, priority),
            Input::Withdrawal { job, group } => self.withdraw(job, group),
            Input::Cancellation { job } => self.cancel(job),
        }
    }

    fn change_drain(&mut self, number: usize) -> anyhow::Result<()> {
        self.tracker.last_progress = self.now;
        let node = self.nodes[number - 1].id.clone();
        let drains = &self.scenario.setup.drains;
        let is_drained = drains.iter().any(|it| it.node == number && it.covers(self.now));
        self.execute(if is_drained {
            Command::Cordon { node, cordon: Cordon { drain: true, reason: None } }
        } else {
            Command::Uncordon { node }
        })
    }

    fn submit(&mut self, job: usize, group: usize) -> anyhow::Result<()> {
        let scenario = self.scenario;
        let app = scenario.setup.jobs[job].id.clone();
        if group == 0 {
            self.execute(Command::PutApp { app: app.clone(), spec: scenario.apps[job].clone() })?;
        }
        let (request, mut spec) = scenario.setup.jobs[job].request(group);
        // Whoever is refused for too long a limit would ask again for the longest.
        let leaf = self.cluster.leaf(self.cluster.app_key(&app).expect("it is unfinished"));
        let longest = leaf.settings.max_time_limit.0;
        spec.time_limit = spec.time_limit.map(|limit| limit.min(longest.unwrap_or(limit)));
        self.tracker.arrived(job, group, request.clone(), self.now);
        self.execute(Command::PutRequest { app, request, spec })
    }

    /// Returns `None` if the job has finished, which it may do sooner than it really did.
    fn unfinished_app(&self, job: usize) -> Option<Name> {
        let app = &self.scenario.setup.jobs[job].id;
        self.cluster.app_key(app).map(|_| app.clone())
    }

    fn reprioritize(&mut self, job: usize, priority: i32) -> anyhow::Result<()> {
        let Some(app) = self.unfinished_app(job) else { return Ok(()) };
        let spec = AppSpec { priority, ..self.scenario.apps[job].clone() };
        self.execute(Command::PutApp { app, spec })
    }

    fn withdraw(&mut self, job: usize, group: usize) -> anyhow::Result<()> {
        let Some(app) = self.unfinished_app(job) else { return Ok(()) };
        self.execute(Command::WithdrawRequest { app, request: TraceJob::request_id(group) })?;
        self.tracker.withdrawn(job, group, self.now);
        self.finish_jobs()
    }

    fn cancel(&mut self, job: usize) -> anyhow::Result<()> {
        let app = self.scenario.setup.jobs[job].id.clone();
        let Some(key) = self.cluster.app_key(&app) else { return Ok(()) };
        let nodes = self.cluster.apps[key].containers.values();
        let nodes: BTreeSet<_> =
            nodes.map(|&it| self.node_ids[&self.cluster.nodes[it].id]).collect();
        self.execute(Command::FinishApp { app })?;
        self.tracker.cancelled(job, self.now);
        nodes.into_iter().try_for_each(|node| self.exchange_heartbeats(node))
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

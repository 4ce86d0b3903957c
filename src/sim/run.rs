//! One run of a scenario: the ordinary commands and the planner, on time that jumps.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::Context;
use foldhash::HashMap;

use super::attempts::{Attempt, Ledger};
use super::gauges::Gauges;
use super::{Node, START, Scenario};
use crate::checker::{Checker, Violation};
use crate::cluster::command::{Command, Finished};
use crate::cluster::{Cluster, Cordon, Event, Ids, Name, Span, Time, Transaction};
use crate::planner::{Planner, Victims};

/// How many cycles the checker may fall behind.
const CHECKER_BACKLOG: usize = 64;
/// With no timeout and no grace, jobs could trade places for ever without time passing.
const CYCLES_PER_MOMENT: usize = 16;

pub struct Outcome<'a> {
    pub scenario: &'a Scenario<'a>,
    pub end: Time,
    pub cycles: u64,
    pub cycles_checked: u64,
    pub violations: Vec<Violation>,
    /// In order of job, unit and time.
    pub(super) attempts: Vec<Attempt>,
    pub(super) gauges: Gauges,
}

/// A cycle for the checker, with the state before it.
type Cycle = (Cluster, Time, Vec<Event>);

impl<'a> Scenario<'a> {
    /// `progress` is told how many jobs have finished.
    pub fn run(&'a self, victims: Victims, progress: impl Fn(u64)) -> anyhow::Result<Outcome<'a>> {
        let (to_check, cycles) = sync_channel(CHECKER_BACKLOG);
        std::thread::scope(|scope| {
            let checker = scope.spawn(|| check(cycles));
            let outcome = Run::new(self, victims, to_check).play(progress)?;
            let verdict = checker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok(Outcome { cycles_checked: verdict.0, violations: verdict.1, ..outcome })
        })
    }
}

fn check(cycles: Receiver<Cycle>) -> (u64, Vec<Violation>) {
    let (mut checker, mut checked, mut violations) = (Checker::default(), 0, Vec::new());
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
    news: BTreeSet<(Time, usize)>,
    /// The parts still to come, as time, job and part. The next is last.
    arrivals: Vec<(Time, usize, usize)>,
    /// When a drain begins or ends, with the number of its node.
    turns: BTreeSet<(Time, usize)>,
    /// How long to go on while nothing arrives or finishes.
    idle_limit: Span,
    cycles: u64,
    ledger: Ledger<'a>,
    gauges: Gauges,
    to_check: SyncSender<Cycle>,
}

impl<'a> Run<'a> {
    fn new(scenario: &'a Scenario<'a>, victims: Victims, to_check: SyncSender<Cycle>) -> Self {
        let stage = scenario.stage;
        let nodes = (1..).zip(&stage.nodes).map(|(number, machine)| {
            let mut node = Node::numbered(number, machine.size.clone());
            node.labels = machine.labels.clone();
            node.checkpoint_every = stage.checkpoint_every;
            node
        });
        let turns = stage.drains.iter().flat_map(|drain| {
            [Some(drain.from), drain.to].into_iter().flatten().map(|at| (at, drain.node))
        });
        let nodes: Vec<_> = nodes.collect();
        let arrivals = stage.jobs.iter().enumerate().flat_map(|(job, it)| {
            it.parts.iter().enumerate().map(move |(part, it)| (it.arrival, job, part))
        });
        let mut arrivals: Vec<_> = arrivals.collect();
        arrivals.sort_by(|one, other| other.cmp(one));
        let longest = stage.parts().map(|part| part.duration.millis()).max().unwrap_or(0);
        Self {
            scenario,
            now: START,
            cluster: scenario.cluster.clone(),
            planner: Planner::new(Ids::from_seed(0)).with_victims(victims),
            node_ids: nodes.iter().map(|node| node.id.clone()).zip(0..).collect(),
            nodes,
            news: BTreeSet::new(),
            arrivals,
            turns: turns.collect(),
            idle_limit: Span::from_millis(Span::DAY.millis() + 2 * longest),
            cycles: 0,
            ledger: Ledger::new(&stage.jobs),
            gauges: Gauges::new(scenario),
            to_check,
        }
    }

    fn play(mut self, progress: impl Fn(u64)) -> anyhow::Result<Outcome<'a>> {
        (0..self.nodes.len()).try_for_each(|node| self.hear_from(node))?;
        loop {
            self.take_news()?;
            self.take_turns()?;
            self.take_arrivals()?;
            let is_settled = self.settle()?;
            progress(self.ledger.jobs_finished);
            let Some(next) = self.next_moment(is_settled) else { break };
            self.gauges.measure(&self.cluster, self.now, next);
            self.now = next;
        }
        let Self { scenario, now: end, cycles, ledger, gauges, .. } = self;
        let (attempts, violations) = (ledger.close(), Vec::new());
        Ok(Outcome { scenario, end, cycles, cycles_checked: 0, violations, attempts, gauges })
    }

    fn next_moment(&self, is_settled: bool) -> Option<Time> {
        let (stage, now) = (self.scenario.stage, self.now);
        let has_work = self.ledger.jobs_finished < stage.jobs.len() as u64;
        let turn = self.turns.first().map(|&(at, _)| at).filter(|_| has_work);
        let input = self.arrivals.last().map(|&(at, ..)| at).into_iter().chain(turn).min();
        let news = self.news.first().map(|&(at, _)| at);
        let is_over = news.is_none() && is_settled && self.cluster.claims.is_empty();
        if input.is_none() && (is_over || now - self.ledger.last_progress > self.idle_limit) {
            return None;
        }
        let alarm = self.planner.next_wake_up(&self.cluster, now).max(now + Span::from_millis(1));
        let next = [input, news, Some(alarm)].into_iter().flatten().min();
        next.filter(|&next| next < Time::LAST).map(|next| stage.put_off(next))
    }

    fn take_news(&mut self) -> anyhow::Result<()> {
        while let Some(&(_, node)) = self.news.first().filter(|(at, _)| *at <= self.now) {
            self.hear_from(node)?;
        }
        Ok(())
    }

    fn take_turns(&mut self) -> anyhow::Result<()> {
        while let Some((at, number)) = self.turns.first().copied().filter(|(at, _)| *at <= self.now)
        {
            self.turns.remove(&(at, number));
            self.ledger.last_progress = self.now;
            let (node, drains) = (self.nodes[number - 1].id.clone(), &self.scenario.stage.drains);
            let is_drained = drains.iter().any(|it| it.node == number && it.covers(self.now));
            self.execute(match is_drained {
                true => Command::Cordon { node, cordon: Cordon { drain: true, reason: None } },
                false => Command::Uncordon { node },
            })?;
        }
        Ok(())
    }

    fn take_arrivals(&mut self) -> anyhow::Result<()> {
        let (scenario, now) = (self.scenario, self.now);
        while let Some((_, job, part)) = self.arrivals.pop_if(|(at, ..)| *at <= now) {
            let app = || scenario.stage.jobs[job].id.clone();
            let refused = || format!("the job {} was refused", app());
            if part == 0 {
                let spec = scenario.apps[job].clone();
                self.execute(Command::PutApp { app: app(), spec }).with_context(refused)?;
            }
            let (request, spec) = scenario.stage.jobs[job].request(part);
            self.ledger.arrived(job, part, request.clone(), now);
            self.execute(Command::PutRequest { app: app(), request, spec })
                .with_context(refused)?;
        }
        Ok(())
    }

    /// Runs cycles for as long as they end in room being freed. False if that goes on and on.
    fn settle(&mut self) -> anyhow::Result<bool> {
        for _ in 0..CYCLES_PER_MOMENT {
            let ordered = self.cycle();
            let containers = self.cluster.index.containers;
            ordered.into_iter().try_for_each(|node| self.hear_from(node))?;
            if self.cluster.index.containers == containers {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the nodes that have something to start or to kill.
    fn cycle(&mut self) -> BTreeSet<usize> {
        let before = self.cluster.clone();
        let mut tx = Transaction::new(&mut self.cluster, self.now);
        self.planner.cycle(&mut tx, &[]);
        self.cycles += 1;
        let events = tx.events;
        self.ledger.follow(&events, self.now);
        let ordered = events.iter().filter_map(|event| match event {
            Event::ContainerPlaced(placed) => Some(self.node_ids[&placed.node]),
            Event::KillOrdered(kill) => Some(self.node_ids[&kill.node]),
            _ => None,
        });
        let ordered = ordered.collect();
        if matches!(events.last(), Some(Event::PlanMade(_))) {
            // It fails only if the checker has panicked, which joining it passes on.
            _ = self.to_check.send((before, self.now, events));
        }
        ordered
    }

    /// Heartbeats until the node has nothing left to tell.
    fn hear_from(&mut self, node: usize) -> anyhow::Result<()> {
        let (id, now) = (self.nodes[node].id.clone(), self.now);
        if let Some(at) = self.nodes[node].next_news() {
            self.news.remove(&(at, node));
        }
        loop {
            let report = self.nodes[node].heartbeat(now);
            self.execute(Command::Heartbeat { node: id.clone(), report })?;
            let saved = |container: &Name| self.ledger.saved_for(container);
            self.nodes[node].obey_resuming(&self.cluster.orders(&id), now, saved);
            if !self.nodes[node].has_news(now) {
                break;
            }
        }
        self.news.extend(self.nodes[node].next_news().map(|at| (at, node)));
        while let Some(app) = self.ledger.done.pop() {
            self.execute(Command::FinishApp { app })?;
        }
        Ok(())
    }

    fn execute(&mut self, command: Command) -> anyhow::Result<()> {
        let mut tx = Transaction::new(&mut self.cluster, self.now);
        tx.execute(command, &Finished::new())?;
        self.ledger.follow(&tx.events, self.now);
        Ok(())
    }
}

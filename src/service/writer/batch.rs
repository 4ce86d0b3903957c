//! Deciding a batch of writes on a clone of the state, ready to be committed or thrown away.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use tokio::sync::Mutex;

use crate::cluster::command::{Command, Finished, finished_in};
use crate::cluster::{AuditRow, Event, Name, Outcome, Time, Transaction};
use crate::explain::sentence;
use crate::planner::Planner;
use crate::service::ids::random_ids;
use crate::service::write::{Cycled, SCHEDULER, WriteOp};
use crate::service::{Service, ServiceError};
use crate::store::{LogEntry, Replay};
use crate::support::quantity;

pub struct Batch {
    before: Replay,
    /// The state and the chain with the batch applied.
    pub after: Replay,
    pub entries: Vec<LogEntry>,
    pub audit_rows: Vec<AuditRow>,
    /// How many claims were only recorded.
    pub advised: u64,
    /// How many graces were extended.
    pub extended: u64,
    /// The nodes that became unresponsive or came back, with whether they respond.
    responsive: Vec<(Name, bool)>,
    /// The apps that have finished, of those that the writes name.
    finished: Finished,
    /// Every write is decided at this time, so that no clock step or stall comes between two of
    /// them.
    now: Time,
}

impl Batch {
    pub fn new(before: &Replay, finished: Finished, now: Time) -> Self {
        Self {
            before: before.clone(),
            after: before.clone(),
            entries: Vec::new(),
            audit_rows: Vec::new(),
            advised: 0,
            extended: 0,
            responsive: Vec::new(),
            finished,
            now,
        }
    }

    /// Decides one write. If it is refused or trips an assertion, it leaves no trace in the batch.
    pub fn decide(
        &mut self,
        service: &Service,
        planner: &Mutex<Planner>,
        actor: &Name,
        op: &mut WriteOp,
    ) -> Result<Option<Cycled>, ServiceError> {
        catch_unwind(AssertUnwindSafe(|| self.run(service, planner, actor, op))).unwrap_or_else(
            |_| {
                // The state is rebuilt by replay, since cloning it before every write would make
                // each one copy the rows that it touches.
                self.after = self.before.clone();
                for entry in &self.entries {
                    self.after.step(entry, &mut Vec::new()).expect("the entry was applied before");
                }
                if let WriteOp::Cycle = op {
                    // Its index may be half written.
                    *planner.blocking_lock() = Planner::new(random_ids());
                }
                Err(ServiceError::Fault)
            },
        )
    }

    fn run(
        &mut self,
        service: &Service,
        planner: &Mutex<Planner>,
        actor: &Name,
        op: &mut WriteOp,
    ) -> Result<Option<Cycled>, ServiceError> {
        let at = if let WriteOp::Observation(_, at) = op { *at } else { self.now };
        let mut tx = Transaction::new(&mut self.after.cluster, at);
        let now = tx.now;
        let cycled = match op {
            WriteOp::ExtendGrace => {
                service.extend_grace(&mut tx);
                None
            }
            WriteOp::Cycle => {
                service.prepare_cycle(&mut tx);
                let silent = service.liveness.silent(&tx, now);
                let mut planner = planner.blocking_lock();
                let began = Instant::now();
                let plan = planner.cycle(&mut tx, &silent);
                service.metrics.cycled(began.elapsed());
                Some(Cycled { plan, has_work_left: planner.has_work_left() })
            }
            WriteOp::Command(Command::Heartbeat { node, report }) => {
                service.liveness.check(node, report)?;
                let heartbeat = Command::Heartbeat { node: node.clone(), report: report.clone() };
                tx.execute(heartbeat, &self.finished)?;
                service.liveness.heard(node, report.beat(), now);
                None
            }
            WriteOp::Procedure(steps) | WriteOp::Observation(steps, _) => {
                steps.run(&mut tx, &self.finished)?;
                None
            }
            WriteOp::Command(command) => {
                tx.execute(command.clone(), &self.finished)?;
                None
            }
        };

        let Transaction { now, events, audit_rows, .. } = tx;
        for event in &events {
            match event {
                Event::GraceExtended(_) => self.extended += 1,
                Event::NodeUnresponsive(it) => self.responsive.push((it.node.clone(), false)),
                Event::NodeResponded(it) => self.responsive.push((it.node.clone(), true)),
                _ => {}
            }
            // The plan is logged under whoever asked for the cycle, and its decisions under the
            // scheduler. So is a cancel for a dependency, which nobody asked for.
            let decided_by_planner = cycled.is_some() && !matches!(event, Event::PlanMade(_));
            let is_ruled_out = matches!(event, Event::AppFinished(it) if it.dependency.is_some());
            let actor = if decided_by_planner || is_ruled_out { SCHEDULER } else { actor };
            self.entries.push(self.after.head.extend(now, actor, event));
        }
        self.finished.extend(finished_in(&audit_rows));
        self.audit_rows.extend(audit_rows);
        self.advised += cycled.as_ref().map_or(0, |it| it.plan.advice.len() as u64);
        Ok(cycled)
    }

    /// Tells the operator what a committed batch did to tenants and nodes.
    pub fn announce(&self) {
        for (node, responds) in &self.responsive {
            if *responds {
                tracing::info!(%node, "the node responds again");
            } else {
                tracing::warn!(%node, "the node is unresponsive, and is given nothing new");
            }
        }
        if self.extended > 0 {
            tracing::info!(containers = self.extended, "grace extended: nodes could not be told");
        }
        for audit_row in &self.audit_rows {
            let AuditRow::Preemption(record) = audit_row else { continue };
            if record.history.len() == 1 && record.first_kill_at.is_none() {
                tracing::info!(
                    preemption = %record.id,
                    container = %record.victim.container,
                    app = %record.victim.app,
                    queue = %record.victim.queue,
                    node = %record.node,
                    claimant = %record.claimant.app,
                    kind = %record.reason.kind,
                    "preempting: {}", sentence::preemption(record),
                );
            } else if record.outcome == Outcome::Stuck && record.claimant.granted_at.is_none() {
                tracing::warn!(container = %record.victim.container, node = %record.node, "{}", sentence::outcome(record));
            }
        }
        let is_new =
            |queue: &Name| self.before.cluster.protected.iter().all(|known| known.queue != *queue);
        for protected in self.after.cluster.protected.iter().filter(|it| is_new(&it.queue)) {
            tracing::info!(
                queue = %protected.queue,
                "protected queue passed over: it is {} above its fair share while others starve",
                quantity::portion(&protected.excess),
            );
        }
    }
}

//! Follows the events of a run, and keeps a record of every attempt to run a unit.

use foldhash::HashMap;
use uuid::Uuid;

use super::{TraceJob, UnitGroup};
use crate::cluster::event::ContainerPlaced;
use crate::cluster::{
    AuditRow, DropCause, EndCause, EndedContainer, Event, Name, Pass, Span, Time,
};

/// One attempt to run a unit: its wait, and the container that ended the wait. A unit that is
/// preempted or drained gets a new attempt.
pub struct Attempt {
    pub job: usize,
    pub group: usize,
    /// The number of the unit within its job.
    pub index: usize,
    pub ready: Time,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub node: Option<Name>,
    /// How much of the unit's work earlier attempts had saved.
    saved_before: Span,
    /// The running time that a kill or a drain threw away, by [`EndedContainer::lost`].
    pub lost: Option<Span>,
    /// How often it was warned and then spared.
    pub spared: u32,
    pub kill: Option<KillRecord>,
    /// Whether a drain cut it short.
    pub drained: bool,
    /// Reservations and advice belong to a request, and are counted on its first unit.
    pub reservations: u32,
    pub advised: u32,
}

#[derive(Clone, Copy)]
pub struct KillRecord {
    /// The job whose claim caused the kill. `claimant_start` is when that claim became a container.
    pub claimant: usize,
    pub claimant_start: Option<Time>,
    pub effect: KillEffect,
    /// The pass of the victim search that chose the victim.
    pub pass: Option<Pass>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum KillEffect {
    /// The claimant started where the victim had been.
    ClaimantStarted,
    NoGain,
    ClaimWithdrawn,
}

impl Attempt {
    fn waiting(job: usize, group: usize, index: usize, ready: Time) -> Self {
        Self {
            job,
            group,
            index,
            ready,
            start: None,
            end: None,
            node: None,
            saved_before: Span::ZERO,
            lost: None,
            spared: 0,
            kill: None,
            drained: false,
            reservations: 0,
            advised: 0,
        }
    }

    pub fn group<'a>(&self, jobs: &'a [TraceJob]) -> &'a UnitGroup {
        &jobs[self.job].groups[self.group]
    }

    /// Returns when the attempt began and stopped working, in a run that ended at `last`. This can
    /// be before `end`, since an exit is reported only at the next step.
    pub fn worked(&self, jobs: &[TraceJob], last: Time) -> Option<(Time, Time)> {
        let start = self.start?;
        let done = start + self.group(jobs).duration - self.saved_before;
        Some((start, self.end.unwrap_or(last).min(done)))
    }
}

#[derive(Default)]
pub struct AttemptTracker<'a> {
    jobs: &'a [TraceJob],
    attempts: Vec<Attempt>,
    /// For each unit, the position of its latest attempt in `attempts`.
    latest: Vec<usize>,
    /// For each job, how many of its units have arrived, and how many have yet to finish.
    arrived: Vec<usize>,
    unfinished: Vec<u64>,
    /// The job and first unit of each request, by app and id.
    requests: HashMap<(Name, Name), (usize, usize)>,
    /// The unit of each live container, and the claim that last warned it.
    containers: HashMap<Name, (usize, Option<Uuid>)>,
    /// For each open claim, what its kills have in common, and the attempts killed so far.
    claims: HashMap<Uuid, (KillRecord, Vec<usize>)>,
    /// Jobs whose last unit has finished, for the caller to take.
    pub done: Vec<Name>,
    pub jobs_finished: u64,
    /// When a unit last arrived or finished, or a drain began or ended.
    pub last_progress: Time,
}

impl<'a> AttemptTracker<'a> {
    pub fn new(jobs: &'a [TraceJob]) -> Self {
        let units = |job: &TraceJob| job.groups.iter().map(|group| u64::from(group.count)).sum();
        let unfinished = jobs.iter().map(units).collect();
        Self { jobs, arrived: vec![0; jobs.len()], unfinished, ..Self::default() }
    }

    pub fn arrived(&mut self, job: usize, group: usize, request: Name, now: Time) {
        let TraceJob { id, groups, .. } = &self.jobs[job];
        self.requests.insert((id.clone(), request), (job, self.latest.len()));
        for _ in 0..groups[group].count {
            self.latest.push(self.attempts.len());
            self.attempts.push(Attempt::waiting(
                job,
                group,
                self.arrived[job],
                groups[group].arrival,
            ));
            self.arrived[job] += 1;
        }
        self.last_progress = now;
    }

    /// Takes in the events and audit rows of one transaction.
    pub fn record(&mut self, events: &[Event], audit_rows: &[AuditRow], now: Time) {
        // The rows of ended containers are in the same order as their events.
        let mut ended_rows = audit_rows
            .iter()
            .filter_map(|row| match row {
                AuditRow::Container(ended) => Some(ended),
                _ => None,
            })
            .peekable();
        for event in events {
            match event {
                Event::ContainerPlaced(placed) => self.placed(placed, now),
                Event::ContainerEnded(ended) => {
                    if let Some(row) = ended_rows.next_if(|row| row.id == ended.container) {
                        self.ended(row, now);
                    }
                }
                Event::ClaimMade(made) => {
                    let (job, _) = self.requests[&(made.app.clone(), made.request.clone())];
                    let kill = KillRecord {
                        claimant: job,
                        claimant_start: None,
                        effect: KillEffect::NoGain,
                        pass: made.choice.pass,
                    };
                    self.claims.insert(made.claim, (kill, Vec::new()));
                }
                Event::VictimWarned(warned) => {
                    let (unit, _) = self.containers[&warned.container];
                    self.containers.insert(warned.container.clone(), (unit, Some(warned.claim)));
                }
                Event::VictimSpared(spared) => {
                    let (unit, _) = self.containers[&spared.container];
                    self.attempts[self.latest[unit]].spared += 1;
                }
                Event::ClaimDropped(dropped) => {
                    let withdrew = dropped.cause == DropCause::Unwanted;
                    self.close_claim(dropped.claim, None, |_| {
                        if withdrew { KillEffect::ClaimWithdrawn } else { KillEffect::NoGain }
                    });
                }
                Event::ReservationMade(it) => self.first_of(&it.app, &it.request).reservations += 1,
                Event::PreemptionAdvised(it) => self.first_of(&it.app, &it.request).advised += 1,
                _ => {}
            }
        }
    }

    /// How much of a live container's work was saved before it started.
    pub fn saved_for(&self, container: &Name) -> Span {
        let (unit, _) = self.containers[container];
        self.attempts[self.latest[unit]].saved_before
    }

    /// Returns the attempts in order of job, unit and time.
    pub fn into_attempts(mut self) -> Vec<Attempt> {
        self.attempts.sort_by_key(|attempt| (attempt.job, attempt.index));
        self.attempts
    }

    fn first_of(&mut self, app: &Name, request: &Name) -> &mut Attempt {
        let (_, first) = self.requests[&(app.clone(), request.clone())];
        &mut self.attempts[self.latest[first]]
    }

    fn placed(&mut self, placed: &ContainerPlaced, now: Time) {
        let (_, first) = self.requests[&(placed.app.clone(), placed.request.clone())];
        let unit = first + placed.index as usize;
        let attempt = &mut self.attempts[self.latest[unit]];
        (attempt.start, attempt.node) = (Some(now), Some(placed.node.clone()));
        self.containers.insert(placed.container.clone(), (unit, None));
        if let Some(claim) = placed.claim {
            self.close_claim(claim, Some(now), |node| {
                if node == Some(&placed.node) {
                    KillEffect::ClaimantStarted
                } else {
                    KillEffect::NoGain
                }
            });
        }
    }

    fn ended(&mut self, ended: &EndedContainer, now: Time) {
        let Some((unit, claim)) = self.containers.remove(&ended.id) else { return };
        let attempt = &mut self.attempts[self.latest[unit]];
        let Attempt { job, group, index, .. } = *attempt;
        attempt.end = Some(now);
        attempt.lost = ended.lost();
        attempt.drained = ended.requeued && ended.cause == EndCause::Drained;
        if ended.requeued && !attempt.drained {
            let claim = claim.and_then(|claim| self.claims.get_mut(&claim));
            let (kill, killed) = claim.expect("only a claim kills, and nodes obey at once");
            attempt.kill = Some(*kill);
            killed.push(self.latest[unit]);
        }
        if ended.requeued {
            let saved = ended.checkpointed_at.map_or(0, |at| (at - ended.started_at).millis());
            let saved_before = Span::from_millis(attempt.saved_before.millis() + saved);
            let next = Attempt { saved_before, ..Attempt::waiting(job, group, index, now) };
            self.latest[unit] = self.attempts.len();
            return self.attempts.push(next);
        }
        self.unfinished[job] -= 1;
        self.last_progress = now;
        if self.unfinished[job] == 0 {
            self.done.push(self.jobs[job].id.clone());
            self.jobs_finished += 1;
        }
    }

    /// Completes the kill records of a claim that has ended. `effect` is given each victim's node.
    fn close_claim(
        &mut self,
        id: Uuid,
        start: Option<Time>,
        effect: impl Fn(Option<&Name>) -> KillEffect,
    ) {
        let Some((kill, killed)) = self.claims.remove(&id) else { return };
        for victim in killed {
            let victim = &mut self.attempts[victim];
            victim.kill = Some(KillRecord {
                claimant_start: start,
                effect: effect(victim.node.as_ref()),
                ..kill
            });
        }
    }
}

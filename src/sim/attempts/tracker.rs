//! Follows the events of a run, and keeps the attempts of each unit up to date.

use foldhash::HashMap;
use uuid::Uuid;

use super::claims::OpenClaim;
use super::reservations::ReservedNodes;
use super::{Attempt, Status};
use crate::cluster::event::ContainerPlaced;
use crate::cluster::{AuditRow, EndCause, EndedContainer, Event, Name, Span, Time};
use crate::sim::TraceJob;

#[derive(Default)]
pub struct AttemptTracker<'a> {
    jobs: &'a [TraceJob],
    attempts: Vec<Attempt>,
    /// For each unit, the position of its latest attempt in `attempts`.
    latest: Vec<usize>,
    /// For each job, the units that have arrived, and how many have yet to end for good.
    arrived: Vec<Vec<usize>>,
    unfinished: Vec<u64>,
    /// The job and first unit of each request, by app and id.
    requests: HashMap<(Name, Name), (usize, usize)>,
    /// The unit of each live container, and the claim that last warned it.
    containers: HashMap<Name, (usize, Option<Uuid>)>,
    /// By job, the gangs that have not ended for good.
    gangs: HashMap<usize, Gang>,
    claims: HashMap<Uuid, OpenClaim>,
    reserved: ReservedNodes,
    /// Jobs whose last unit has ended, for the caller to take.
    pub done: Vec<Name>,
    pub jobs_finished: u64,
    /// When a unit last arrived or ended for good, or a drain began or ended.
    pub last_progress: Time,
}

#[derive(Default)]
struct Gang {
    members: Vec<usize>,
    elastic: Vec<usize>,
    members_running: usize,
    is_requeued: bool,
    /// The least work that any member which was cut short has saved in this attempt.
    saved: Option<Span>,
}

impl<'a> AttemptTracker<'a> {
    pub fn new(jobs: &'a [TraceJob]) -> Self {
        let units = |job: &TraceJob| job.groups.iter().map(|group| u64::from(group.count)).sum();
        let unfinished = jobs.iter().map(units).collect();
        Self { jobs, arrived: vec![Vec::new(); jobs.len()], unfinished, ..Self::default() }
    }

    pub fn arrived(&mut self, job: usize, group: usize, request: Name, now: Time) {
        let TraceJob { id, groups, .. } = &self.jobs[job];
        let (units, first) = (&groups[group], self.latest.len());
        self.requests.insert((id.clone(), request), (job, first));
        for number in 0..units.count {
            let (index, is_member) = (self.arrived[job].len(), number < units.min_count);
            self.arrived[job].push(self.latest.len());
            self.latest.push(self.attempts.len());
            self.attempts.push(Attempt::waiting(job, group, index, is_member, units.arrival));
        }
        if units.min_count > 0 {
            let (gang, first_elastic) =
                (self.gangs.entry(job).or_default(), first + units.min_count as usize);
            gang.members.extend(first..first_elastic);
            gang.elastic.extend(first_elastic..self.latest.len());
        }
        self.last_progress = now;
    }

    /// Ends the units of a group that are pending.
    pub fn withdrawn(&mut self, job: usize, group: usize, now: Time) {
        let TraceJob { id, groups, .. } = &self.jobs[job];
        let (_, first) = self.requests[&(id.clone(), TraceJob::request_id(group))];
        for unit in (first..).take(groups[group].count as usize) {
            if self.attempt_of(unit).cancel_if_waiting(now) {
                self.retire(job, now);
            }
        }
    }

    /// Ends the units of a job that are pending. Those that run end when their nodes say so.
    pub fn cancelled(&mut self, job: usize, now: Time) {
        self.gangs.remove(&job);
        for unit in self.arrived[job].clone() {
            self.attempt_of(unit).cancel_if_waiting(now);
        }
        if std::mem::take(&mut self.unfinished[job]) > 0 {
            self.jobs_finished += 1;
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
                    self.claims.insert(made.claim, OpenClaim::new(made, job));
                }
                Event::VictimWarned(warned) => {
                    let (unit, _) = self.containers[&warned.container];
                    self.containers.insert(warned.container.clone(), (unit, Some(warned.claim)));
                }
                Event::VictimSpared(spared) => {
                    let (unit, _) = self.containers[&spared.container];
                    self.attempt_of(unit).spared += 1;
                }
                Event::ClaimDropped(dropped) => {
                    if let Some(claim) = self.claims.remove(&dropped.claim) {
                        claim.close_dropped(&mut self.attempts, dropped.cause);
                    }
                }
                Event::ReservationMade(made) => {
                    self.reserved.reserve(made);
                    self.first_of(&made.app, &made.request).reservations += 1;
                }
                Event::ReservationEnded(ended) => self.reserved.release(&ended.app),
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

    fn attempt_of(&mut self, unit: usize) -> &mut Attempt {
        &mut self.attempts[self.latest[unit]]
    }

    fn first_of(&mut self, app: &Name, request: &Name) -> &mut Attempt {
        let (_, first) = self.requests[&(app.clone(), request.clone())];
        self.attempt_of(first)
    }

    fn placed(&mut self, placed: &ContainerPlaced, now: Time) {
        let (job, first) = self.requests[&(placed.app.clone(), placed.request.clone())];
        let unit = first + placed.index as usize;
        let attempt = &mut self.attempts[self.latest[unit]];
        (attempt.start, attempt.node) = (Some(now), Some(placed.node.clone()));
        attempt.status = Status::Running;
        attempt.is_backfill = self.reserved.is_backfill(placed);
        if let Some(gang) = self.gangs.get_mut(&job).filter(|_| attempt.is_member) {
            gang.members_running += 1;
        }
        self.containers.insert(placed.container.clone(), (unit, None));
        if let Some(id) = placed.claim
            && self.claims.get_mut(&id).is_some_and(|claim| claim.start_unit(&placed.node))
            && let Some(claim) = self.claims.remove(&id)
        {
            claim.close_granted(&mut self.attempts, now);
        }
    }

    fn ended(&mut self, ended: &EndedContainer, now: Time) {
        let Some((unit, claim)) = self.containers.remove(&ended.id) else { return };
        let attempt = self.attempt_of(unit);
        (attempt.end, attempt.lost, attempt.status) = (Some(now), ended.lost(), status_of(ended));
        let Attempt { job, group, is_member, status, .. } = *attempt;
        if status == Status::Cancelled {
            // Nobody wants its work any more, so none is lost.
            attempt.lost = None;
            return;
        }
        if status == Status::Preempted {
            let claim = claim.and_then(|claim| self.claims.get_mut(&claim));
            let claim = claim.expect("only a claim preempts, and nodes obey at once");
            claim.add_kill(&mut self.attempts, self.latest[unit]);
        }

        let saved = ended.checkpointed_at.map_or(Span::ZERO, |at| at - ended.started_at);
        let has_outlived_gang =
            self.jobs[job].groups[group].min_count > 0 && !self.gangs.contains_key(&job);
        if is_member {
            self.member_ended(job, ended.requeued, ended.lost().map(|_| saved), now);
        } else if ended.requeued && !has_outlived_gang {
            self.requeue(unit, saved, now);
        } else {
            self.retire(job, now);
        }
    }

    /// The members share their fate, which is known once the last of them has ended. `saved` is
    /// `None` for one that has finished its work.
    fn member_ended(&mut self, job: usize, is_requeued: bool, saved: Option<Span>, now: Time) {
        let mut gang = self.gangs.remove(&job).expect("a gang lasts as long as its members");
        gang.members_running -= 1;
        gang.is_requeued |= is_requeued;
        gang.saved = gang.saved.into_iter().chain(saved).min();
        if gang.members_running == 0 {
            if !std::mem::take(&mut gang.is_requeued) {
                return self.retire_gang(job, gang, now);
            }
            let saved = gang.saved.take().unwrap_or(Span::ZERO);
            gang.members.iter().for_each(|&member| self.roll_back(member, saved, now));
        }
        self.gangs.insert(job, gang);
    }

    /// Requeues a member from its gang's checkpoint, even if it had finished since.
    fn roll_back(&mut self, member: usize, saved: Span, now: Time) {
        let jobs = self.jobs;
        let attempt = self.attempt_of(member);
        let (start, stop) = attempt.worked(jobs, now).expect("every member has run");
        let lost = stop - (start + saved);
        attempt.lost = Some(lost);
        if attempt.status == Status::Finished && lost > Span::ZERO {
            attempt.status = Status::StoppedWithGang;
        }
        self.requeue(member, saved, now);
    }

    fn requeue(&mut self, unit: usize, saved: Span, now: Time) {
        let next = self.attempt_of(unit).next(saved, now);
        self.latest[unit] = self.attempts.len();
        self.attempts.push(next);
    }

    fn retire_gang(&mut self, job: usize, gang: Gang, now: Time) {
        gang.members.iter().for_each(|_| self.retire(job, now));
        for unit in gang.elastic {
            let attempt = self.attempt_of(unit);
            if attempt.status == Status::Waiting {
                (attempt.status, attempt.end) = (Status::Unneeded, Some(now));
                self.retire(job, now);
            }
        }
    }

    /// Counts one unit of a job that will not run again.
    fn retire(&mut self, job: usize, now: Time) {
        self.unfinished[job] -= 1;
        self.last_progress = now;
        if self.unfinished[job] == 0 {
            self.done.push(self.jobs[job].id.clone());
            self.jobs_finished += 1;
        }
    }
}

fn status_of(ended: &EndedContainer) -> Status {
    match ended.cause {
        EndCause::AppFinished => Status::Cancelled,
        _ if ended.exit_code == Some(0) => Status::Finished,
        EndCause::Preempted => Status::Preempted,
        EndCause::Drained => Status::Drained,
        EndCause::TimeLimit => Status::TimedOut,
        EndCause::Gang => Status::StoppedWithGang,
        cause => unreachable!("no simulated container ends as {cause}"),
    }
}

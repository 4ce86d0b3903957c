//! The four promises of gangs and backfill, checked from a log alone:
//!
//! 1. No part of a gang starts without the rest.
//! 2. No part of a gang runs on once a member is taken or lost.
//! 3. A gang for which something is killed starts, unless it meets an [`Upset`].
//! 4. Backfill never moves the start time of a reservation.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::ledger::{Ledger, State};
use crate::cluster::event::{ClaimDropped, ContainerPlaced, GangStarted};
use crate::cluster::{DropCause, EndCause, Event, KillCause, Name, ReasonKind, Seq, Time};

/// What a history has reached, so that a test can tell that it tried each promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Case {
    GangStarted,
    GangOfSeveralRequestsStarted,
    GangStartedInADomain,
    GangStartedAgain,
    ElasticUnitStarted,
    GangTaken,
    GangTakenByPriority,
    GangStopped(EndCause),
    GangStartedAfterKills,
    GangDroppedAfterKills(Upset),
    Backfill,
    BackfillByAGang,
    BackfillBesideAGang,
}

impl Case {
    /// The cases that a few dozen histories reach.
    pub const USUAL: &[Self] = &[
        Self::GangStarted,
        Self::GangOfSeveralRequestsStarted,
        Self::GangStartedInADomain,
        Self::GangStartedAgain,
        Self::ElasticUnitStarted,
        Self::GangTaken,
        Self::GangTakenByPriority,
        Self::GangStopped(EndCause::Exited),
        Self::GangStopped(EndCause::NodeLost),
        Self::GangStopped(EndCause::Preempted),
        Self::GangStopped(EndCause::Drained),
        Self::GangStopped(EndCause::TimeLimit),
        Self::GangStartedAfterKills,
        Self::Backfill,
    ];
}

/// What may keep a gang from starting, if it happens while its claim stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Upset {
    /// Its app finished, or withdrew, added or resized a request of it.
    Withdrawn,
    /// A node reported one of its units as running already.
    Adopted,
    NodeLost,
    /// A node of the claim was cordoned or became unresponsive, or its capacity, rack or labels
    /// changed.
    NodeUnusable,
    /// A victim, or another container on a node of the claim, outlasted `kill_timeout`.
    Stuck,
    /// A node of the claim reported a container that was never placed there.
    Stray,
    /// A container on a node of the claim that was leaving for another cause had its warning lifted.
    WarningLifted,
    /// It is under a `max`, and the configuration, the nodes or the usage changed behind its back.
    MaxTightened,
}

#[derive(Default)]
pub struct Promises {
    pub ledger: Ledger,
    seq: Seq,
    pub reached: Vec<Case>,
    /// How many placements of a gang that has started are still to come.
    members_due: usize,
    started: BTreeSet<Name>,
    /// The gangs that have lost a member, with the event by which they did.
    broken: BTreeMap<Name, Seq>,
    /// When each container was last spared.
    spared: BTreeMap<Name, Seq>,
    /// The claims of gangs, by id.
    stakes: BTreeMap<Uuid, Stake>,
}

#[derive(Default)]
struct Stake {
    killed: BTreeSet<Name>,
    upsets: BTreeSet<Upset>,
}

/// Checks the log of a history that has come to rest.
pub fn check(log: &[(Time, Event)]) -> Promises {
    let mut promises = Promises::default();
    for position in 0..log.len() {
        promises.step(&log[position..]);
    }
    promises.check_broken_gangs(Seq::MAX);
    assert!(promises.stakes.values().all(|it| it.killed.is_empty()), "a gang is never started");
    promises
}

impl Promises {
    /// Checks the first event of `rest`, which is what remains of the log.
    pub fn step(&mut self, rest: &[(Time, Event)]) {
        let ((now, event), later) = rest.split_first().unwrap();
        self.seq += 1;
        self.note_upsets(event);
        self.note_breaks(event);
        match event {
            Event::GangStarted(started) => self.check_start(started, later),
            Event::ContainerPlaced(placed) => return self.place(*now, event, placed),
            Event::ClaimMade(made) if !made.members.is_empty() => {
                self.stakes.insert(made.claim, Stake::default());
            }
            Event::ClaimDropped(dropped) => self.check_drop(dropped, later),
            Event::VictimSpared(spared) => {
                _ = self.spared.insert(spared.container.clone(), self.seq)
            }
            Event::PlanMade(plan) => self.check_broken_gangs(plan.first),
            _ => {}
        }
        self.ledger.apply(*now, event);
        self.broken.retain(|app, _| self.ledger.gang(app).next().is_some());
        if let Event::VictimWarned(warned) = event {
            if self.ledger.container(&warned.node, &warned.container).is_member {
                let by_priority = warned.reason.kind == ReasonKind::Priority;
                self.reached.push(if by_priority {
                    Case::GangTakenByPriority
                } else {
                    Case::GangTaken
                });
            }
            if !matches!(later.first(), Some((_, Event::VictimWarned(_)))) {
                self.check_taken_whole(warned.claim);
            }
        }
    }

    fn check_start(&mut self, started: &GangStarted, later: &[(Time, Event)]) {
        let parts = self.ledger.requests.iter();
        let parts = parts.filter(|((app, _), it)| *app == started.app && !it.withdrawn);
        let members: BTreeSet<_> = parts
            .flat_map(|((app, id), it)| (0..it.min_count).map(move |index| (app, id, index)))
            .collect();
        let placed = later.iter().take(members.len()).filter_map(|(_, event)| match event {
            Event::ContainerPlaced(it) => Some((&it.app, &it.request, it.index)),
            _ => None,
        });
        assert_eq!(placed.collect::<BTreeSet<_>>(), members, "event {} starts a part", self.seq);
        assert_eq!(self.ledger.gang(&started.app).count(), 0, "event {} is early", self.seq);
        self.members_due = members.len();
        let cases = [
            (true, Case::GangStarted),
            (
                members.first().map(|it| it.1) != members.last().map(|it| it.1),
                Case::GangOfSeveralRequestsStarted,
            ),
            (started.domain.is_some(), Case::GangStartedInADomain),
            (!self.started.insert(started.app.clone()), Case::GangStartedAgain),
        ];
        self.reached.extend(cases.into_iter().filter_map(|(is_so, case)| is_so.then_some(case)));
    }

    fn place(&mut self, now: Time, event: &Event, placed: &ContainerPlaced) {
        let seq = self.seq;
        let members = self.ledger.request(&placed.app, &placed.request).min_count;
        let is_member = placed.index < members;
        assert_eq!(is_member, self.members_due > 0, "event {seq} starts part of a gang");
        if is_member {
            self.members_due -= 1;
        } else if members > 0 {
            let has_member = self.ledger.gang(&placed.app).any(|(_, it)| it.is_member);
            assert!(has_member, "event {seq} starts an elastic unit without its gang");
            self.reached.push(Case::ElasticUnitStarted);
        }
        let stake = placed.claim.and_then(|claim| self.stakes.remove(&claim));
        if stake.is_some_and(|stake| !stake.killed.is_empty()) {
            self.reached.push(Case::GangStartedAfterKills);
        }

        // Claims come before reservations, so only a unit that has none is backfill.
        let mut others = self
            .ledger
            .reservations
            .values()
            .filter(|it| it.app != placed.app || !(is_member || it.request == placed.request));
        let reserved = others.find(|it| it.is_on(&placed.node)).filter(|_| placed.claim.is_none());
        let Some(reserver) = reserved.map(|it| it.app.clone()) else {
            return self.ledger.apply(now, event);
        };
        self.ledger.now = now;
        let before = self.ledger.start_time(&self.ledger.reservations[&reserver]);
        self.ledger.apply(now, event);
        let reservation = &self.ledger.reservations[&reserver];
        assert!(before.is_some(), "event {seq} takes the room of {reserver}");
        assert_eq!(self.ledger.start_time(reservation), before, "event {seq} delays {reserver}");
        self.reached.push(Case::Backfill);
        self.reached.extend(is_member.then_some(Case::BackfillByAGang));
        self.reached.extend(reservation.is_for_gang.then_some(Case::BackfillBesideAGang));
    }

    fn check_taken_whole(&self, claim: Uuid) {
        let taken = self.ledger.containers.values().filter(|it| it.state == State::Victim(claim));
        for app in taken.filter(|it| it.is_member).filter_map(|it| it.app.as_ref()) {
            let left = self.ledger.gang(app).find(|(_, it)| it.state == State::Running);
            assert_eq!(left.map(|(id, _)| id), None, "event {} leaves part of {app}", self.seq);
        }
    }

    /// Notes the end of a member that does not leave the rest running, and each kill for a gang.
    fn note_breaks(&mut self, event: &Event) {
        let (container, cause) = match event {
            Event::KillOrdered(it) => {
                let container = self.ledger.container(&it.node, &it.container);
                if let (State::Victim(claim), KillCause::Preempted) = (container.state, it.cause) {
                    self.stakes
                        .entry(claim)
                        .and_modify(|own| _ = own.killed.insert(it.container.clone()));
                }
                return;
            }
            Event::ContainerEnded(it) => {
                let container = self.ledger.container(&it.node, &it.container);
                if container.state == State::Running && it.exit_code == Some(0) {
                    return;
                }
                (container, it.cause)
            }
            _ => return,
        };
        if let Some(app) = container
            .app
            .as_ref()
            .filter(|it| container.is_member && !self.broken.contains_key(*it))
        {
            self.broken.insert(app.clone(), self.seq);
            self.reached.push(Case::GangStopped(cause));
        }
    }

    /// A cycle that began at event `first` has warned all of each gang that was broken by then, but
    /// for the victims that it went on to spare.
    fn check_broken_gangs(&self, first: Seq) {
        for (app, _) in self.broken.iter().filter(|(_, since)| **since < first) {
            for (id, container) in self.ledger.gang(app) {
                let is_excused = self.spared.get(id).is_some_and(|&spared| spared >= first);
                assert!(
                    container.state != State::Running || is_excused,
                    "{id} runs on after event {}",
                    self.seq
                );
            }
        }
    }

    fn note_upsets(&mut self, event: &Event) {
        let (app, node) = event.subjects();
        for (id, stake) in &mut self.stakes {
            let claim = &self.ledger.claims[id];
            let is_own = app == Some(&claim.app);
            let is_there = node.is_some_and(|node| claim.is_on(node));
            let members = |request| self.ledger.request(&claim.app, request).min_count;
            let upset = match event {
                Event::AppFinished(_) if is_own => Upset::Withdrawn,
                Event::RequestMade(it) if is_own && it.spec.min_count > 0 => Upset::Withdrawn,
                Event::RequestWithdrawn(it) if is_own && members(&it.request) > 0 => {
                    Upset::Withdrawn
                }
                Event::RequestChanged(it) if is_own => {
                    let before = self.ledger.request(&it.app, &it.request);
                    if before.min_count == it.min_count && !before.withdrawn {
                        continue;
                    }
                    Upset::Withdrawn
                }
                Event::ContainerAdopted(it) if is_own && it.unit.is_some() => Upset::Adopted,
                Event::NodeCordoned(_) | Event::NodeUnresponsive(_) | Event::NodeChanged(_)
                    if is_there =>
                {
                    Upset::NodeUnusable
                }
                Event::ContainerStuck(it) if is_there || stake.killed.contains(&it.container) => {
                    Upset::Stuck
                }
                Event::ContainerAdopted(_) if is_there => Upset::Stray,
                Event::VictimSpared(it)
                    if is_there
                        && self.ledger.container(&it.node, &it.container).state
                            != State::Victim(*id) =>
                {
                    Upset::WarningLifted
                }
                Event::Configured(_)
                | Event::NodeChanged(_)
                | Event::NodeRemoved(_)
                | Event::NodeUncordoned(_)
                | Event::AppRegistered(_)
                | Event::ContainerAdopted(_)
                | Event::ContainerStuck(_)
                | Event::VictimSpared(_) => Upset::MaxTightened,
                _ => continue,
            };
            stake.upsets.insert(upset);
        }
    }

    fn check_drop(&mut self, dropped: &ClaimDropped, later: &[(Time, Event)]) {
        let stake = self.stakes.remove(&dropped.claim);
        let Some(mut stake) = stake.filter(|stake| !stake.killed.is_empty()) else { return };
        let next_lost = later.iter().find_map(|(_, event)| match event {
            Event::NodeRemoved(removed) => Some(&removed.node),
            _ => None,
        });
        if next_lost.is_some_and(|node| self.ledger.claims[&dropped.claim].is_on(node)) {
            stake.upsets.insert(Upset::NodeLost);
        }
        if !self.ledger.is_under_a_max(&dropped.app) {
            stake.upsets.remove(&Upset::MaxTightened);
        }
        use Upset::*;
        let excuses: &[_] = match dropped.cause {
            DropCause::Unwanted => &[Withdrawn, Adopted],
            DropCause::NodeLost => &[NodeLost],
            DropCause::VictimStuck => &[Stuck],
            DropCause::NotEnough => {
                &[NodeUnusable, Stuck, Stray, Adopted, WarningLifted, MaxTightened]
            }
            _ => &[],
        };
        let excuse = excuses.iter().find(|it| stake.upsets.contains(it));
        let excuse =
            excuse.unwrap_or_else(|| panic!("event {} makes kills be for nothing", self.seq));
        self.reached.push(Case::GangDroppedAfterKills(*excuse));
    }
}

//! Ruling on a group of different asks from the least and the most that its members want.
//!
//! What an ask cannot get, no larger ask of the same resources can: it needs more room, more
//! victims, and is allowed no more. Victims that would do for an ask would do for any smaller one.
//! `docs/internals/backlog.md` has the argument for each reason.

use std::collections::BTreeSet;

use super::allocator::{Allocator, Decision, Proposal};
use super::probe;
use super::ruling::{Ruling, wait_starts};
use crate::cluster::{Choice, Cluster, NodeKey, Pass, Request, RequestKey, Time, WaitReason};
use crate::planner::backlog::{Extremes, Group, Likeness, Subtree};
use crate::planner::policy::eligibility::{Eligibility, Exclusion};
use crate::planner::policy::preemption::Selection;
use crate::planner::policy::room::UsageBasis;
use crate::planner::policy::{patience, rate_limit};

/// A probe costs as much as deciding for a class, and may show nothing. So a group is probed only
/// if it has this many classes for each probe.
const CLASSES_PER_PROBE: usize = 3;
/// A cycle cannot stop within a ruling, so none looks for victims on more nodes than this.
const MOST_PROBES: usize = 64;

/// Rules that all `members` must wait, for one reason. There is no ruling if that cannot be shown.
pub fn rule_out(
    allocator: &mut Allocator,
    cluster: &Cluster,
    member: RequestKey,
    members: &Subtree,
) -> Option<Ruling> {
    let (group, likeness) = (&members.group, members.likeness());
    match likeness {
        Likeness::Class if might_backfill(allocator, cluster, &cluster.requests[member], group) => {
            None
        }
        Likeness::Class => Ruling::of_class(allocator, cluster, member, group),
        Likeness::Nothing => None,
        _ if group.classes < 2 * CLASSES_PER_PROBE => None,
        // Victims on one node say nothing about members that may not run there.
        Likeness::Kinds if has_victims(allocator.consider(cluster, &cluster.requests[member])) => {
            None
        }
        _ => {
            let Extremes { least, most } =
                probe::bounds(cluster, &cluster.requests[member], members);
            Probed { allocator, cluster, group, likeness, least, most }.rule()
        }
    }
}

/// The members of a class differ in their time limits, and a shorter one may be backfill.
fn might_backfill(
    allocator: &mut Allocator,
    cluster: &Cluster,
    member: &Request,
    class: &Group,
) -> bool {
    class.shortest_limit != member.time_limit
        && !cluster.reservations.is_empty()
        && UsageBasis::Now.fits_every_max(cluster, member.app, &cluster.ask_of(member))
        && allocator.free_room(cluster, &probe::like(member, class.shortest_limit)).is_some()
}

fn has_victims(decision: Decision) -> bool {
    matches!(decision, Decision::Claim(_) | Decision::Wait { reason: WaitReason::Protected, .. })
}

struct Probed<'a, 't> {
    allocator: &'a mut Allocator<'t>,
    cluster: &'a Cluster,
    group: &'a Group,
    likeness: Likeness,
    least: Request,
    most: Request,
}

impl Probed<'_, '_> {
    fn rule(&mut self) -> Option<Ruling> {
        if self.has_slot_for_some_only() {
            return None;
        }
        let is_over_master_cap = self.cluster.master_cap_passed(&self.most).is_some();
        let blocked_as = match self.allocator.consider_waiting(self.cluster, &self.least) {
            Decision::Place(_) | Decision::Wait { reason: WaitReason::LocalityWait, .. } => {
                return None;
            }
            Decision::Wait { starved: false, .. } => None,
            Decision::Wait {
                reason: reason @ (WaitReason::SlotShare | WaitReason::MasterShare),
                ..
            } => Some(reason),
            _ if is_over_master_cap => return None,
            Decision::Wait { reason, .. } => Some(self.is_true_of_all(reason).then_some(reason)?),
            Decision::Claim(proposal) => return self.delay_of_all(&proposal),
        };
        Some(Ruling::new(blocked_as, Time::LAST))
    }

    /// A crowded node may take a larger ask and refuse the least.
    fn has_slot_for_some_only(&mut self) -> bool {
        let closed = self.allocator.closed_nodes(self.cluster).iter();
        let mut nodes = closed.map(|&node| &self.cluster.nodes[node]);
        nodes.any(|node| node.has_slot_for(&self.most.ask) && !node.has_slot_for(&self.least.ask))
    }

    /// Whether the reason for which the least ask gets nothing is every member's.
    fn is_true_of_all(&mut self, reason: WaitReason) -> bool {
        let (cluster, most) = (self.cluster, &self.most);
        let is_within_max = UsageBasis::Now.fits_every_max(cluster, most.app, &most.ask);
        let widest = self.allocator.eligibility(Pass::CrossQueues);
        match reason {
            _ if !self.allocator.looks_for_victims => true,
            WaitReason::QueueMax => self.least_work_beside_closed_room(widest).is_none(),
            _ if !is_within_max => false,
            WaitReason::VictimFloor => {
                let unprotected = Eligibility { ignores_protection: true, ..widest };
                self.least_work_beside_closed_room(unprotected).is_none()
            }
            WaitReason::Protected => {
                self.least_work_beside_closed_room(widest).is_none()
                    && self.all_have_victims(|allocator, most| {
                        let preemption = allocator.preemption(cluster, most)?;
                        allocator.but_for_protection(cluster, &preemption).map(|it| it.node)
                    })
            }
            _ => true,
        }
    }

    /// The least ask would claim. This shows that every member would too, and none may do so yet.
    fn delay_of_all(&mut self, proposal: &Proposal) -> Option<Ruling> {
        let (cluster, now) = (self.cluster, self.allocator.timers.now);
        let Choice { pass, optimal, lost_work, .. } = proposal.selection.choice;
        let pass = pass?;
        let backoff = cluster.apps[self.least.app].backoff;
        if backoff.is_in_force(now) {
            let ruling = Ruling::new(Some(WaitReason::Backoff), backoff.until);
            return self.all_would_claim(|_| true).then_some(ruling);
        }
        if proposal.patience.is_none() {
            let needs_no_patience = |it: &Selection| it.pass() == Pass::KeepFloors;
            let is_limited =
                !rate_limit::allows(cluster, now, 1) && self.all_would_claim(needs_no_patience);
            return is_limited.then(|| Ruling::new(Some(WaitReason::RateLimit), Time::LAST));
        }

        // The cheapest set bounds the others only within one pass, one level, and without
        // masters or outranking.
        let earlier = Pass::ALL.into_iter().rfind(|&earlier| earlier < pass)?;
        let [earlier, same] = [earlier, pass].map(|pass| self.allocator.eligibility(pass));
        let work = lost_work.min(self.least_work_beside_closed_room(same).unwrap_or(lost_work));
        let start = wait_starts(self.allocator, cluster, &self.most, self.group).least;
        let until = patience::not_before(cluster, self.allocator.timers, &self.most, start, work);
        let is_impatient = until > now
            && optimal
            && self.least.spec.locality.levels().len() == 1
            && self.least_work_beside_closed_room(earlier).is_none()
            && self.all_would_claim(|it| {
                it.pass() == pass && (it.choice.masters, it.choice.outranking) == (0, 0)
            });
        is_impatient.then(|| Ruling::new(Some(WaitReason::Patience), until))
    }

    fn all_would_claim(&mut self, is_suitable: impl Fn(&Selection) -> bool) -> bool {
        let cluster = self.cluster;
        self.all_have_victims(|allocator, most| match allocator.consider_waiting(cluster, most) {
            Decision::Claim(it) if is_suitable(&it.selection) => Some(it.selection.node),
            _ => None,
        })
    }

    /// Whether `find` has victims for the largest ask on more nodes than any member avoids.
    fn all_have_victims(
        &mut self,
        mut find: impl FnMut(&mut Allocator, &Request) -> Option<NodeKey>,
    ) -> bool {
        let cluster = self.cluster;
        let needed = 1 + self.group.most_avoided - self.group.avoided_by_all.len();
        let affordable = (self.group.classes / CLASSES_PER_PROBE).min(MOST_PROBES);
        if self.likeness < Likeness::Site || needed >= affordable {
            return false;
        }
        let closed = self.closed_room();
        let mut avoided: BTreeSet<_> =
            closed.iter().map(|&it| cluster.nodes[it].id.clone()).collect();
        (0..needed).all(|_| {
            let found = find(self.allocator, &probe::avoiding(&self.most, &avoided));
            found.is_some_and(|node| avoided.insert(cluster.nodes[node].id.clone()))
        })
    }

    /// The nodes that have room for the least ask, but are reserved or have no slot.
    ///
    /// These are the exception to the rule. An ask that fits there has neither the room nor a need
    /// for victims, while a larger one may take victims.
    fn closed_room(&mut self) -> Vec<NodeKey> {
        let (cluster, least) = (self.cluster, &self.least);
        let reach = cluster.reach(least);
        let has_room = |&node: &NodeKey| {
            let node = &cluster.nodes[node];
            UsageBasis::Settled.fits(&node.load, &least.ask, &node.capacity)
                && reach.may_run_on(node)
        };
        let closed = self.allocator.closed_nodes(cluster);
        let (count, with_room) = (closed.len(), closed.iter().copied().filter(has_room).collect());
        self.allocator.count_steps(count);
        with_room
    }

    /// The least work at stake of any container that a member might take on such a node.
    fn least_work_beside_closed_room(&mut self, terms: Eligibility) -> Option<f64> {
        let nodes = self.closed_room();
        let (cluster, most) = (self.cluster, &self.most);
        let is_within_max = UsageBasis::Settled.fits_every_max(cluster, most.app, &most.ask);
        let nodes = nodes.into_iter().map(|node| &cluster.nodes[node]).filter(|node| {
            !is_within_max || !UsageBasis::Settled.fits(&node.load, &most.ask, &node.capacity)
        });
        let containers: Vec<_> = nodes.flat_map(|node| &node.containers).collect();
        self.allocator.count_steps(4 * containers.len());
        let preemption = self.allocator.preemption(cluster, &self.least)?;
        // The floors judge a gang whole.
        let eligible =
            containers.into_iter().filter(|it| match terms.judge(cluster, &preemption, it) {
                Err(Exclusion::Floor) => cluster.is_member(it),
                judged => judged.is_ok(),
            });
        eligible.map(|it| it.work_at_stake(terms.now, &cluster.capacity)).reduce(f64::min)
    }
}

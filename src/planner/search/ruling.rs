//! That some requests must wait, why, and for how long.

use std::rc::Rc;

use super::allocator::{Allocator, Decision, Proposal, widens_at};
use crate::cluster::{Cluster, Request, RequestKey, Time, WaitReason};
use crate::planner::backlog::{Extremes, Group};
use crate::planner::policy::patience::WaitStart;

pub struct Ruling {
    /// There is no reason if they are not starved.
    pub blocked_as: Option<WaitReason>,
    /// How long their own wait leaves this as it is.
    pub until: Time,
    /// One of them, and the claim that they would make now. It may stop being the cheapest.
    pub delayed: Option<(RequestKey, Rc<Proposal>)>,
}

impl Ruling {
    pub fn new(blocked_as: Option<WaitReason>, until: Time) -> Self {
        Self { blocked_as, until, delayed: None }
    }

    /// Rules on a class, if it is the same for the members that have waited longest and least.
    pub fn of_class(
        allocator: &mut Allocator,
        cluster: &Cluster,
        member: RequestKey,
        class: &Group,
    ) -> Option<Self> {
        let request = &cluster.requests[member];
        let now = allocator.timers.now;
        match allocator.consider(cluster, request) {
            Decision::Place(_) => None,
            Decision::Wait { reason: WaitReason::LocalityWait, .. } => {
                let (level, _) = allocator.free_room(cluster, request)?;
                let head_start = request.made_at - class.made_at.least;
                let until = widens_at(cluster, request, level) - head_start;
                (until > now).then(|| Self::new(None, until))
            }
            Decision::Wait { reason, starved } => {
                Some(Self::new(starved.then_some(reason), Time::LAST))
            }
            Decision::Claim(proposal) => {
                let Extremes { least, most } = wait_starts(allocator, cluster, request, class);
                let delay = |start| allocator.delay(cluster, request, start, &proposal);
                let reason = delay(least).filter(|&reason| delay(most) == Some(reason))?;
                if reason == WaitReason::Backoff {
                    return Some(Self::new(Some(reason), cluster.apps[request.app].backoff.until));
                }
                let conditions = proposal.patience.iter().flat_map(|patience| {
                    [least, most]
                        .map(|start| patience.conditions_since(cluster, request, start, now))
                });
                let until =
                    conditions.filter_map(|it| it.turns().min()).fold(Time::LAST, Time::min);
                Some(Self { blocked_as: Some(reason), until, delayed: Some((member, proposal)) })
            }
        }
    }
}

/// No member of the group began to wait before the one, or after the other.
pub fn wait_starts(
    allocator: &Allocator,
    cluster: &Cluster,
    member: &Request,
    group: &Group,
) -> Extremes<WaitStart> {
    let own = WaitStart::of(cluster, allocator.timers, member).clock;
    let clock = own.map(|own| group.clock.unwrap_or(Extremes::only(own)));
    Extremes {
        least: WaitStart { made_at: group.made_at.least, clock: clock.map(|it| it.least) },
        most: WaitStart { made_at: group.made_at.most, clock: clock.map(|it| it.most) },
    }
}

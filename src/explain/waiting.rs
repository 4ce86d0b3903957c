//! Why each request of an app still waits, with the numbers.

use std::cell::OnceCell;
use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::held_room::{Reservations, end_of_grace, node_names};
use super::line::{self, Place};
use super::no_domain::no_domain;
use super::no_node::no_node;
use super::sentence::{
    self, Ask, FloorInTheWay, Outlook, Outranked, ReservationNote, ShareStatus, Victims, Wait,
};
use super::{obstacle, remedy};
use crate::cluster::config::is_within;
use crate::cluster::{
    Amounts, AppKey, Claim, Cluster, Entity, Name, ReasonKind, Request, RequestKey, Role, Time,
    WaitReason,
};
use crate::planner::policy::cause::ClaimantPath;
use crate::planner::policy::eligibility::Protection;
use crate::planner::policy::preemption::Selection;
use crate::planner::policy::room::{Overflow, UsageBasis};
use crate::planner::policy::starvation::{StarvationTimers, trigger};
use crate::planner::policy::{priority, rate_limit};
use crate::planner::search::allocator::{Allocator, Decision, Room, utilization, widens_at};

/// Naming an obstacle takes a look at every container, and trying a remedy takes dry runs. So only
/// this many requests of one call get that.
const DIAGNOSES: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    pub request: Name,
    /// How many of its units have no container.
    pub pending: u32,
    pub reason: WaitReason,
    /// The node that it has reserved, or the first of a gang's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reserved: Option<Name>,
    /// By when its next unit or its gang starts, if that is known: the start time of its
    /// reservation, or the end of its claim's grace, which may just have passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub starts_at: Option<Time>,
    /// Failing that, its app's place among the waiting apps of its leaf, from 1. The count stops at
    /// 10,001. A request that is not waiting has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place_in_line: Option<u32>,
    /// The reason with its numbers, and what would change it.
    pub text: String,
    /// Why no node could hold it, or the nodes its gang, even when empty. A held request has this too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub misfit: Option<String>,
}

/// One explanation for each of `requests`, which must be among the app's pending ones.
pub fn explain<'a>(
    cluster: &Cluster,
    now: Time,
    app: AppKey,
    requests: impl IntoIterator<Item = &'a RequestKey>,
) -> Vec<Explanation> {
    let timers = StarvationTimers::read(cluster, now, cluster.branch(app, 0).collect());
    let mut explainer = Explainer {
        cluster,
        timers: &timers,
        allocator: Allocator::new(&timers, cluster.seq),
        reservations: Reservations::new(cluster, now),
        diagnoses_left: DIAGNOSES,
        pending_master: OnceCell::new(),
        first_claims: OnceCell::new(),
        place: OnceCell::new(),
    };
    let mut by_lead = HashMap::default();
    let explanation = |&key: &RequestKey| {
        let (request, lead) = (&cluster.requests[key], cluster.lead_for(key));
        let shared: &Explanation = by_lead.entry(lead).or_insert_with(|| explainer.explain(lead));
        Explanation { request: request.id.clone(), pending: request.pending(), ..shared.clone() }
    };
    requests.into_iter().map(explanation).collect()
}

struct Explainer<'a> {
    cluster: &'a Cluster,
    timers: &'a StarvationTimers,
    allocator: Allocator<'a>,
    reservations: Reservations<'a>,
    diagnoses_left: u32,
    /// Finding any of these takes a scan, which all the requests share.
    pending_master: OnceCell<Option<&'a Request>>,
    first_claims: OnceCell<HashMap<RequestKey, &'a Claim>>,
    place: OnceCell<Place>,
}

impl Explainer<'_> {
    fn explain(&mut self, key: RequestKey) -> Explanation {
        let (cluster, now) = (self.cluster, self.timers.now);
        let request = &cluster.requests[key];
        let (reason, wait) = self.why(key, request);
        let reservation =
            is_short_of_room(reason).then(|| self.reservations.note(request)).flatten();
        let starts_at = match (&wait, &reservation) {
            (Wait::Claimed { starts_at, .. }, _) => Some(*starts_at),
            (_, Some(ReservationNote::Reserves { starts_at, .. })) => *starts_at,
            _ => None,
        };
        let is_in_line = request.waiting && starts_at.is_none();
        let place = || self.place.get_or_init(|| line::place(cluster, request.app, now)).clone();
        let outlook = Outlook {
            reservation,
            outranked: outranked(cluster, request.app).filter(|_| is_short_of_room(reason)),
            place: is_in_line.then(place),
        };
        let words = |wait: &Wait| sentence::waiting(wait, &outlook, &ask(cluster, request), now);
        let text = words(&wait);
        let misfit = match reason {
            WaitReason::NoNode => Some(text.clone()),
            WaitReason::Dependency | WaitReason::MaxRunningApps
                if !cluster.could_fit_if_admitted(request) =>
            {
                Some(words(&misfit(cluster, request)))
            }
            _ => None,
        };
        Explanation {
            request: request.id.clone(),
            pending: request.pending(),
            reason,
            reserved: cluster.reservation(request).map(|it| cluster.nodes[it.node()].id.clone()),
            starts_at,
            place_in_line: outlook.place.as_ref().map(|place| place.ahead + 1),
            text,
            misfit,
        }
    }

    fn why(&mut self, key: RequestKey, request: &Request) -> (WaitReason, Wait) {
        let cluster = self.cluster;
        let soon = |wait| (WaitReason::NextCycle, wait);
        match self.allocator.decide(cluster, request) {
            Decision::Place(Room::Unit(node)) => {
                soon(Wait::Fits(vec![cluster.nodes[node].id.clone()]))
            }
            Decision::Place(Room::Gang(holds)) => {
                soon(Wait::Fits(node_names(cluster, holds.iter().map(|hold| hold.node))))
            }
            Decision::Claim(claim) if claim.selection.choice.victims == 0 => {
                soon(Wait::RoomIsComing(node_names(cluster, claim.selection.nodes())))
            }
            Decision::Claim(claim) => soon(Wait::MayClaim(victims(cluster, &claim.selection))),
            Decision::Wait { reason, .. } => (
                reason,
                self.details(key, request, reason).expect("a decision to wait has its grounds"),
            ),
        }
    }

    fn details(&mut self, key: RequestKey, request: &Request, reason: WaitReason) -> Option<Wait> {
        let (cluster, app) = (self.cluster, request.app);
        Some(match reason {
            WaitReason::NextCycle | WaitReason::Unrecognized(_) => return None,
            WaitReason::Claimed => self.claimed(key, request)?,
            WaitReason::NeedsGang => cluster.apps[app]
                .gang
                .as_ref()?
                .fate()
                .map_or(Wait::GangPending, Wait::GangStopping),
            WaitReason::Dependency => {
                let app = &cluster.apps[app];
                let awaited = app.awaits.iter().cloned();
                let (after, after_any) = awaited.partition(|id| app.spec.after.contains(id));
                Wait::Dependency { after, after_any }
            }
            WaitReason::MaxRunningApps => {
                let app = &cluster.apps[app];
                // Between the end of one app and the admission of the next, no limit is reached.
                cluster.app_limit_reached(app.queue, &app.spec).map_or(Wait::LetIn, Wait::Held)
            }
            WaitReason::NoNode => misfit(cluster, request),
            WaitReason::SlotShare => {
                Wait::SlotShare(cluster.slot_limit_reached(cluster.apps[app].queue)?)
            }
            WaitReason::MasterShare => {
                let ((kind, cap), leaf) = (cluster.master_cap_passed(request)?, cluster.leaf(app));
                let (queue, resource) = (leaf.name.clone(), cluster.dimensions.name(kind).clone());
                Wait::MasterShare { queue, resource, taken: leaf.masters[kind], cap }
            }
            WaitReason::LocalityWait => {
                let (level, _) = self.allocator.free_room(cluster, request)?;
                Wait::Locality { level, until: widens_at(cluster, request, level) }
            }
            WaitReason::Backoff => Wait::Backoff(cluster.apps[app].backoff),
            WaitReason::Patience => self.patience(request)?,
            WaitReason::RateLimit => {
                let victims = self.allocator.proposal(cluster, request)?.selection.choice.victims;
                let mut ends =
                    rate_limit::counted_until(cluster, self.timers.now).map(|(until, _)| until);
                let until = ends.find(|&then| rate_limit::allows(cluster, then, victims));
                let limit = cluster.config.preemption.max_victims_per_minute?;
                Wait::RateLimit { victims, limit, until }
            }
            WaitReason::QueueMax => self.queue_max(request)?,
            WaitReason::PreemptionOff if request.spec.never_preempts => Wait::NeverPreempts,
            WaitReason::PreemptionOff if !cluster.config.preemption.enabled => Wait::Disabled,
            WaitReason::PreemptionOff if cluster.config.preemption.observe_only => Wait::Observing,
            WaitReason::PreemptionOff => Wait::Underused {
                utilization: utilization(cluster),
                threshold: cluster.config.preemption.utilization_threshold,
            },
            WaitReason::NeedsMaster => {
                let mut pending =
                    cluster.apps[app].pending.values().map(|&key| &cluster.requests[key]);
                let master = self.pending_master.get_or_init(|| pending.find(|it| it.spec.master));
                Wait::NeedsMaster { request: master.as_ref()?.id.clone() }
            }
            WaitReason::Timeout => {
                let (until, kind, entity) = self.next_timeout(request, 0)?;
                Wait::Clock { status: self.status(entity, kind), until }
            }
            WaitReason::NotStarved => self.not_starved(app),
            WaitReason::Protected => self.protected(request)?,
            WaitReason::VictimFloor => self.victim_floor(request)?,
        })
    }

    fn claimed(&self, key: RequestKey, request: &Request) -> Option<Wait> {
        let cluster = self.cluster;
        let first_claims = self.first_claims.get_or_init(|| {
            let latest_first = cluster.claims.values().rev().filter(|it| it.app == request.app);
            latest_first.flat_map(|it| it.holds.iter().map(|hold| (hold.request, &**it))).collect()
        });
        let claim = first_claims.get(&key)?;
        Some(Wait::Claimed {
            nodes: node_names(cluster, claim.holds.iter().map(|hold| hold.node)),
            has_victims: claim.choice.victims > 0,
            starts_at: end_of_grace(cluster, claim),
            claims: request.claims,
        })
    }

    /// When the request next gains a cause below the queue at `depth`, which, and on whose behalf.
    fn next_timeout(&self, request: &Request, depth: usize) -> Option<(Time, ReasonKind, Entity)> {
        let (cluster, timers) = (self.cluster, self.timers);
        let by_share = cluster.branch(request.app, depth).filter_map(|entity| {
            timers.next_timeout(cluster, entity).map(|(at, kind)| (at, kind, entity))
        });
        let old_enough = priority::cause_from(cluster, request).filter(|&at| at > timers.now);
        let by_priority = old_enough.map(|at| (at, ReasonKind::Priority, Entity::App(request.app)));
        by_priority.into_iter().chain(by_share).min_by_key(|&(at, ..)| at)
    }

    fn queue_max(&self, request: &Request) -> Option<Wait> {
        let (cluster, ask) = (self.cluster, &self.cluster.ask_of(request));
        let is_hopeless =
            |over: &Overflow| cluster.shares()[over.queue].over_max(0, ask, over.kind) > 0;
        let over = UsageBasis::Now.over_max(cluster, request.app, ask).max_by_key(is_hopeless)?;
        let (capped, max) =
            (&cluster.queues[over.queue], cluster.shares()[over.queue].max[over.kind]);
        let (queue, resource) = (capped.name.clone(), cluster.dimensions.name(over.kind).clone());
        if is_hopeless(&over) {
            return Some(Wait::AskOverMax { queue, resource, max });
        }
        let starves = self.next_timeout(request, capped.depth()).map(|(at, ..)| at);
        let starves = starves.filter(|_| cluster.config.preemption.kills());
        Some(Wait::QueueMax {
            queue,
            resource,
            committed: capped.load.committed(over.kind),
            max,
            starves,
        })
    }

    fn patience(&mut self, request: &Request) -> Option<Wait> {
        let (cluster, timers) = (self.cluster, self.timers);
        let proposal = self.allocator.proposal(cluster, request)?;
        let patience = proposal.patience.as_ref()?;
        Some(Wait::Patience {
            status: self.owed(request)?,
            victims: victims(cluster, &proposal.selection),
            at_stake: patience.longest,
            waited: patience.waited(cluster, timers, request),
            patience: cluster.leaf(request.app).settings.patience,
            until: patience.conditions_for(cluster, timers, request).first_met(),
        })
    }

    fn victim_floor(&mut self, request: &Request) -> Option<Wait> {
        let (cluster, now) = (self.cluster, self.timers.now);
        let preemption = self.allocator.preemption(cluster, request)?;
        let is_diagnosed = self.diagnoses_left > 0;
        self.diagnoses_left -= u32::from(is_diagnosed);
        let floored = is_diagnosed.then(|| obstacle::find(cluster, &preemption, now)).flatten();
        let describe = |floored: &obstacle::Obstacle| {
            let (entity, settled) = (floored.entity, &cluster.load(floored.entity).settled);
            let min = cluster.min_target(entity).filter(|min| min.is_below(&floored.left));
            let kind = if min.is_some() { ReasonKind::MinShare } else { ReasonKind::FairShare };
            let totals =
                |held| cluster.dimensions.totals(held, cluster.target(entity, kind).counted);
            let status = self.status(entity, kind);
            // The app may be another tenant's.
            let app = status.app.as_ref().map(|_| Name::known(sentence::WITHHELD));
            let queue = foreign_name(cluster, request, &status.queue);
            let status = ShareStatus { app, queue, usage: totals(settled), ..status };
            Box::new(FloorInTheWay { status, left: totals(&floored.left) })
        };
        let satisfied = obstacle::satisfied_ancestor(cluster, &preemption);
        Some(Wait::VictimFloor {
            status: self.owed(request)?,
            satisfied: satisfied.map(|it| Box::new(self.status(it, ReasonKind::FairShare))),
            remedy: floored.as_ref().and_then(|it| remedy::find(cluster, request, it, now)),
            floored: floored.as_ref().map(describe),
        })
    }

    /// Points at the lowest entity under its trigger, whose clock never runs out or is outweighed
    /// by room already held; failing that, at the highest queue that shares its parent with others,
    /// or else at the app.
    fn not_starved(&self, app: AppKey) -> Wait {
        let cluster = self.cluster;
        let is_clocked =
            |entity: &Entity| self.timers.clocks(cluster, *entity).fair_share.is_some();
        let clocked = cluster.branch(app, 0).rev().find(is_clocked);
        let has_rivals = |entity: &Entity| {
            let queue = cluster.queue_of(*entity);
            queue.parent().is_some_and(|up| cluster.queues[up].active_below > queue.active_below)
        };
        let highest = || cluster.branch(app, 0).find(has_rivals);
        let entity = clocked.or_else(highest).unwrap_or(Entity::App(app));
        let (status, settings) =
            (self.status(entity, ReasonKind::FairShare), &cluster.queue_of(entity).settings);
        match clocked {
            Some(_) if settings.fair_share_timeout.0.is_none() => Wait::NeverStarves { status },
            Some(Entity::App(_)) if !settings.preempt_within_leaf => {
                Wait::SparesSiblings { status }
            }
            Some(_) => Wait::AlreadyServed { status },
            None => {
                let trigger = trigger(cluster, entity);
                Wait::NotStarved {
                    status,
                    trigger: cluster.dimensions.portion(&trigger.share, trigger.counted),
                }
            }
        }
    }

    fn protected(&mut self, request: &Request) -> Option<Wait> {
        let (cluster, now) = (self.cluster, self.timers.now);
        let preemption = self.allocator.preemption(cluster, request)?;
        let selection = self.allocator.but_for_protection(cluster, &preemption)?;
        let protected = selection.victims(cluster).filter_map(|(app, victim)| {
            let leaf = cluster.leaf(app);
            Some((leaf, victim, Protection::of(cluster, leaf, victim, now)?))
        });
        let longest = protected.min_by_key(|(.., protection)| match protection {
            Protection::MinRuntime { until } => Reverse(*until),
            Protection::NotPreemptable | Protection::Master | Protection::ByNode => {
                Reverse(Time::LAST)
            }
        });
        // A search that ran out of steps can miss a set that the wider search happens to find.
        let Some((leaf, victim, protection)) = longest else { return self.victim_floor(request) };
        let (queue, is_of_gang) =
            (foreign_name(cluster, request, &leaf.name), cluster.is_member(victim));
        Some(Wait::Protected { status: self.owed(request)?, queue, protection, is_of_gang })
    }

    /// The entity on whose behalf a starved request would claim.
    fn owed(&self, request: &Request) -> Option<ShareStatus> {
        let claimant_path = ClaimantPath::of(self.cluster, request);
        let lca_depth = claimant_path.causes(self.cluster, self.timers).iter().next()?;
        let cause = claimant_path.cause(self.cluster, self.timers, lca_depth)?;
        Some(self.status(cause.entity, cause.kind))
    }

    fn status(&self, entity: Entity, kind: ReasonKind) -> ShareStatus {
        let cluster = self.cluster;
        let threshold = cluster.target(entity, kind);
        let totals = |amounts: &Amounts| cluster.dimensions.totals(amounts, threshold.counted);
        let (queue, app) = cluster.names(entity);
        let target = cluster.dimensions.portion(&threshold.share, threshold.counted);
        let priority = match entity {
            Entity::App(app) => cluster.apps[app].spec.priority,
            Entity::Queue(_) => 0,
        };
        let is_outranked = priority::is_outranked(cluster, entity);
        let usage = totals(&cluster.load(entity).usage);
        ShareStatus { queue, app, kind, usage, target, priority, is_outranked }
    }
}

/// An explanation is the same for every reader, so it names no other's queue that is on demand.
fn foreign_name(cluster: &Cluster, request: &Request, queue: &Name) -> Name {
    let own = &cluster.leaf(request.app).name;
    super::shown_part(queue, |it| !cluster.is_on_demand(it) || is_within(own, it))
}

fn misfit(cluster: &Cluster, request: &Request) -> Wait {
    match request.role {
        Role::Lead => Wait::NoDomain(no_domain(cluster, request)),
        Role::Single | Role::Follower => Wait::NoNode(no_node(cluster, request)),
    }
}

/// Whether shares and reservations have anything to do with a wait.
fn is_short_of_room(reason: WaitReason) -> bool {
    use WaitReason::*;
    let is_limited = matches!(reason, MaxRunningApps | SlotShare | MasterShare | QueueMax);
    !is_limited && !matches!(reason, Claimed | Dependency | NeedsGang | NoNode | NextCycle)
}

fn ask(cluster: &Cluster, request: &Request) -> Ask {
    let gang = cluster.demand_of(request).map(|demand| &demand.shape);
    Ask {
        resources: gang.map_or(&request.spec.resources, |gang| &gang.total).clone(),
        members: gang.map(|gang| gang.members),
        same: gang.and_then(|gang| gang.same.clone()),
    }
}

fn victims(cluster: &Cluster, selection: &Selection) -> Victims {
    let members = selection.victims(cluster).filter(|(_, victim)| cluster.is_member(victim));
    Victims {
        count: selection.choice.victims,
        nodes: node_names(cluster, selection.victim_nodes()),
        gangs: members.map(|(app, _)| app).collect::<HashSet<_>>().len() as u32,
    }
}

fn outranked(cluster: &Cluster, app: AppKey) -> Option<Outranked> {
    let (leaf, own) = (cluster.leaf(app), cluster.apps[app].spec.priority);
    let &(highest, _) = leaf.active_weights.get_max()?;
    (own < highest).then(|| Outranked { queue: leaf.name.clone(), own, highest })
}

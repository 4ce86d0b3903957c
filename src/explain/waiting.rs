//! Why each request of an app still waits, with the numbers.

use std::cell::OnceCell;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::no_node::no_node;
use super::sentence::{self, FloorInTheWay, ReservationNote, ShareStatus, Wait};
use super::{obstacle, remedy};
use crate::cluster::{
    Amounts, AppKey, Claim, Cluster, Entity, Name, ReasonKind, Request, RequestKey, Time,
    WaitReason,
};
use crate::planner::policy::cause::ClaimantPath;
use crate::planner::policy::eligibility::Protection;
use crate::planner::policy::room::{Overflow, UsageBasis, lacking};
use crate::planner::policy::starvation::{StarvationTimers, trigger};
use crate::planner::policy::{rate_limit, reservation};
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
    /// The node that it has reserved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reserved: Option<Name>,
    /// The reason with its numbers, and what would change it.
    pub text: String,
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
        diagnoses_left: DIAGNOSES,
        pending_master: OnceCell::new(),
        first_claims: OnceCell::new(),
    };
    let explanation = |&key: &RequestKey| {
        let request = &cluster.requests[key];
        let (reason, wait) = explainer.why(key, request);
        let reservation_note = explainer.reservation_note(request, reason);
        let text = sentence::waiting(&wait, reservation_note, &request.spec.resources, now);
        let reserved = cluster.reservation(request).map(|it| cluster.nodes[it.node()].id.clone());
        Explanation {
            request: request.id.clone(),
            pending: request.pending(),
            reason,
            reserved,
            text,
        }
    };
    requests.into_iter().map(explanation).collect()
}

struct Explainer<'a> {
    cluster: &'a Cluster,
    timers: &'a StarvationTimers,
    allocator: Allocator<'a>,
    diagnoses_left: u32,
    /// Finding either of these takes a scan, which all the requests share.
    pending_master: OnceCell<Option<&'a Request>>,
    first_claims: OnceCell<HashMap<RequestKey, &'a Claim>>,
}

impl Explainer<'_> {
    fn why(&mut self, key: RequestKey, request: &Request) -> (WaitReason, Wait) {
        let node_id = |node| self.cluster.nodes[node].id.clone();
        match self.allocator.decide(self.cluster, request) {
            Decision::Place(Room::Unit(node)) => {
                (WaitReason::NextCycle, Wait::Fits { node: node_id(node) })
            }
            Decision::Place(Room::Gang(holds)) => {
                (WaitReason::NextCycle, Wait::Fits { node: node_id(holds[0].node) })
            }
            Decision::Claim(proposal) => {
                let selection = &proposal.selection;
                let (node, victims) = (node_id(selection.node), selection.choice.victims);
                (WaitReason::NextCycle, Wait::MayClaim { node, victims })
            }
            Decision::Wait { reason, .. } => (
                reason,
                self.details(key, request, reason).expect("a decision to wait has its grounds"),
            ),
        }
    }

    fn details(&mut self, key: RequestKey, request: &Request, reason: WaitReason) -> Option<Wait> {
        let (cluster, app) = (self.cluster, request.app);
        Some(match reason {
            WaitReason::NextCycle | WaitReason::NeedsGang => return None,
            WaitReason::Claimed => {
                let latest_first = cluster.claims.values().rev().map(|it| (it.request, &**it));
                let claim = self.first_claims.get_or_init(|| latest_first.collect()).get(&key)?;
                let node = cluster.nodes[claim.node()].id.clone();
                Wait::Claimed { node, kill_at: claim.kill_at, claims: request.claims }
            }
            WaitReason::MaxRunningApps => {
                let app = &cluster.apps[app];
                // Between the end of one app and the admission of the next, no limit is reached.
                cluster
                    .app_limit_reached(app.queue, app.spec.user.as_ref())
                    .map_or(Wait::LetIn, Wait::Held)
            }
            WaitReason::NoNode => Wait::NoNode(no_node(cluster, request)),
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
                let timeout = |entity| Some((self.timers.next_timeout(cluster, entity)?, entity));
                let timeouts = cluster.branch(app, 0).filter_map(timeout);
                let ((until, kind), entity) = timeouts.min_by_key(|(timeout, _)| timeout.0)?;
                Wait::Clock { status: self.status(entity, kind), until }
            }
            WaitReason::NotStarved => self.not_starved(app),
            WaitReason::Protected => self.protected(request)?,
            WaitReason::VictimFloor => self.victim_floor(request)?,
        })
    }

    /// What reservations have to do with a wait for room.
    fn reservation_note(&self, request: &Request, reason: WaitReason) -> Option<ReservationNote> {
        use WaitReason::*;
        let cluster = self.cluster;
        if matches!(
            reason,
            Claimed | MaxRunningApps | NoNode | SlotShare | MasterShare | NextCycle | QueueMax
        ) {
            return None;
        }
        if let Some(own) = cluster.reservation(request) {
            let (node, until) = (&cluster.nodes[own.node()], reservation::lapses_at(cluster, own));
            let lacking = lacking(node, &request.ask);
            let lacking = cluster.dimensions.totals(&lacking, lacking.positive());
            return Some(ReservationNote::Reserves { node: node.id.clone(), lacking, until });
        }
        let reach = cluster.reach(request);
        let mut reserved = cluster.reservations.values().map(|it| &cluster.nodes[it.node()]);
        let roomy = reserved.find(|node| {
            UsageBasis::Now.fits(&node.load, &request.ask, &node.capacity) && reach.may_run_on(node)
        });
        roomy.map(|node| ReservationNote::ReservedByAnother { node: node.id.clone() })
    }

    fn queue_max(&self, request: &Request) -> Option<Wait> {
        let (cluster, ask) = (self.cluster, &request.ask);
        let is_hopeless =
            |over: &Overflow| cluster.shares()[over.queue].over_max(0, ask, over.kind) > 0;
        let over = UsageBasis::Now.over_max(cluster, request.app, ask).max_by_key(is_hopeless)?;
        let (capped, max) =
            (&cluster.queues[over.queue], cluster.shares()[over.queue].max[over.kind]);
        let (queue, resource) = (capped.name.clone(), cluster.dimensions.name(over.kind).clone());
        if is_hopeless(&over) {
            return Some(Wait::AskOverMax { queue, resource, max });
        }
        let timeouts = cluster
            .branch(request.app, capped.depth())
            .filter_map(|it| self.timers.next_timeout(cluster, it));
        let starves =
            timeouts.map(|(at, _)| at).min().filter(|_| cluster.config.preemption.kills());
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
            node: cluster.nodes[proposal.selection.node].id.clone(),
            victims: proposal.selection.choice.victims,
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
            let status = ShareStatus { app, usage: totals(settled), ..status };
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
        let protected = selection.victims(cluster).find_map(|(app, victim)| {
            let leaf = cluster.leaf(app);
            Some((leaf.name.clone(), Protection::of(cluster, leaf, victim, now)?))
        });
        // A search that ran out of steps can miss a set that the wider search happens to find.
        let Some((queue, protection)) = protected else { return self.victim_floor(request) };
        Some(Wait::Protected { status: self.owed(request)?, queue, protection })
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
        ShareStatus { queue, app, kind, usage: totals(&cluster.load(entity).usage), target }
    }
}

//! Why each request of an app still waits, with the numbers.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::no_node::no_node;
use super::sentence::{self, Aside, Floored, Shield, Standing, Wait};
use super::{obstacle, remedy};
use crate::cluster::{
    Amounts, AppKey, Cluster, Entity, Name, ReasonKind, Request, RequestKey, ShareThreshold, Time,
    WaitReason,
};
use crate::planner::policy::cause::ClaimantPath;
use crate::planner::policy::starvation::{StarvationTimers, trigger};
use crate::planner::search::allocator::{Allocator, Decision, utilization, widens_at};
use crate::planner::search::node_fit::{Overflow, UsageBasis};
use crate::planner::steps::{observe, reserve};

/// Naming an obstacle takes a look at every container, and trying a remedy takes dry runs. So only
/// this many requests of one app get that.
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

/// One explanation for each request of the app that has a pending unit, oldest first.
pub fn explain(cluster: &Cluster, now: Time, app: AppKey) -> Vec<Explanation> {
    let timers = StarvationTimers::at(cluster, now, cluster.branch(app, 0).collect());
    let mut explainer = Explainer {
        cluster,
        timers: &timers,
        allocator: Allocator::new(&timers, cluster.seq),
        diagnoses_left: DIAGNOSES,
    };
    let explanation = |&key: &RequestKey| {
        let request = &cluster.requests[key];
        let (reason, wait) = explainer.why(key, request);
        let aside = explainer.aside(request, reason);
        let text = sentence::waiting(&wait, aside, &request.spec.resources, now);
        let reserved = cluster.reservation(request).map(|it| cluster.nodes[it.node].id.clone());
        Explanation {
            request: request.id.clone(),
            pending: request.pending(),
            reason,
            reserved,
            text,
        }
    };
    cluster.apps[app].pending.values().map(explanation).collect()
}

struct Explainer<'a> {
    cluster: &'a Cluster,
    timers: &'a StarvationTimers,
    allocator: Allocator<'a>,
    diagnoses_left: u32,
}

impl Explainer<'_> {
    fn why(&mut self, key: RequestKey, request: &Request) -> (WaitReason, Wait) {
        let node_id = |node| self.cluster.nodes[node].id.clone();
        match self.allocator.decide(self.cluster, request) {
            Decision::Place(node) => (WaitReason::NextCycle, Wait::Fits { node: node_id(node) }),
            Decision::Claim(proposal) => {
                let selection = &proposal.selection;
                let (node, victims) = (node_id(selection.node), selection.choice.victims);
                (WaitReason::NextCycle, Wait::MayClaim { node, victims })
            }
            Decision::Wait { reason, .. } => {
                (reason, self.details(key, request, reason).expect("the advice has its grounds"))
            }
        }
    }

    fn details(&mut self, key: RequestKey, request: &Request, reason: WaitReason) -> Option<Wait> {
        let (cluster, app) = (self.cluster, request.app);
        Some(match reason {
            WaitReason::NextCycle => return None,
            WaitReason::Claimed => {
                let claim = cluster.claims.values().find(|claim| claim.request == key)?;
                let node = cluster.nodes[claim.node].id.clone();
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
            WaitReason::MasterShare => {
                let ((kind, cap), leaf) = (cluster.master_cap_passed(request)?, cluster.leaf(app));
                let (queue, resource) = (leaf.name.clone(), cluster.dimensions.name(kind).clone());
                Wait::MasterShare { queue, resource, taken: leaf.masters[kind], cap }
            }
            WaitReason::LocalityWait => {
                let level = self.allocator.free_level(cluster, request)?;
                Wait::Locality { level, until: widens_at(cluster, request, level) }
            }
            WaitReason::Backoff => Wait::Backoff(cluster.apps[app].backoff),
            WaitReason::Patience => self.patience(request)?,
            WaitReason::RateLimit => {
                let victims = self.allocator.proposal(cluster, request)?.selection.choice.victims;
                let mut ends =
                    observe::counted_until(cluster, self.timers.now).map(|(until, _)| until);
                let until = ends.find(|&then| observe::allows(cluster, then, victims));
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
                Wait::NeedsMaster { request: pending.find(|other| other.spec.master)?.id.clone() }
            }
            WaitReason::Timeout => {
                let alarm = |entity| Some((self.timers.next_timeout(cluster, entity)?, entity));
                let alarms = cluster.branch(app, 0).filter_map(alarm);
                let ((until, kind), entity) = alarms.min_by_key(|(alarm, _)| alarm.0)?;
                Wait::Clock { standing: self.standing(entity, kind), until }
            }
            WaitReason::NotStarved => self.not_starved(app),
            WaitReason::Protected => self.protected(request)?,
            WaitReason::VictimFloor => self.victim_floor(request)?,
        })
    }

    /// What reservations have to do with a wait for room.
    fn aside(&self, request: &Request, reason: WaitReason) -> Option<Aside> {
        use WaitReason::*;
        let cluster = self.cluster;
        if matches!(reason, Claimed | MaxRunningApps | NoNode | MasterShare | NextCycle | QueueMax)
        {
            return None;
        }
        if let Some(own) = cluster.reservation(request) {
            let (node, until) = (&cluster.nodes[own.node], reserve::lapses_at(cluster, own));
            let lacking = reserve::lacking(node, &request.ask);
            let lacking = cluster.dimensions.totals(&lacking, lacking.positive());
            return Some(Aside::Reserves { node: node.id.clone(), lacking, until });
        }
        let mut reserved = cluster.reservations.values().map(|it| &cluster.nodes[it.node]);
        let roomy = reserved.find(|node| {
            UsageBasis::Now.fits(&node.load, &request.ask, &node.capacity)
                && cluster.may_run_on(request, node)
        });
        roomy.map(|node| Aside::ReservedByAnother { node: node.id.clone() })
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
        let alarms = cluster
            .branch(request.app, capped.depth())
            .filter_map(|it| self.timers.next_timeout(cluster, it));
        let starves = alarms.map(|(at, _)| at).min().filter(|_| cluster.config.preemption.kills());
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
            standing: self.owed(request)?,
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
        let floored = is_diagnosed.then(|| obstacle::floored(cluster, &preemption, now)).flatten();
        let describe = |floored: &obstacle::Floored| {
            let (entity, settled) = (floored.entity, &cluster.load(floored.entity).settled);
            let min = cluster.min_target(entity).filter(|min| min.is_below(&floored.left));
            let kind = if min.is_some() { ReasonKind::MinShare } else { ReasonKind::FairShare };
            let totals = |held| cluster.dimensions.totals(held, cluster.target(entity, kind).over);
            let standing = self.standing(entity, kind);
            // The app may be another tenant's.
            let app = standing.app.as_ref().map(|_| Name::known(sentence::WITHHELD));
            let standing = Standing { app, usage: totals(settled), ..standing };
            Box::new(Floored { standing, left: totals(&floored.left) })
        };
        let satisfied = obstacle::satisfied_ancestor(cluster, &preemption);
        Some(Wait::VictimFloor {
            standing: self.owed(request)?,
            satisfied: satisfied.map(|it| Box::new(self.standing(it, ReasonKind::FairShare))),
            remedy: floored.as_ref().and_then(|it| remedy::find(cluster, request, it, now)),
            floored: floored.as_ref().map(describe),
        })
    }

    /// Points at the lowest entity under its trigger, whose clock never rings or is outweighed by
    /// room already held; failing that, at the highest queue that shares its parent with others,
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
        let (standing, settings) =
            (self.standing(entity, ReasonKind::FairShare), &cluster.queue_of(entity).settings);
        match clocked {
            Some(_) if settings.fair_share_timeout.0.is_none() => Wait::NeverStarves { standing },
            Some(Entity::App(_)) if !settings.preempt_within_leaf => {
                Wait::SparesSiblings { standing }
            }
            Some(_) => Wait::AlreadyServed { standing },
            None => {
                let trigger = trigger(cluster, entity);
                Wait::NotStarved {
                    standing,
                    trigger: cluster.dimensions.portion(&trigger.share, trigger.over),
                }
            }
        }
    }

    fn protected(&mut self, request: &Request) -> Option<Wait> {
        let (cluster, now) = (self.cluster, self.timers.now);
        let preemption = self.allocator.preemption(cluster, request)?;
        let selection = self.allocator.but_for_protection(cluster, &preemption)?;
        let shielded = selection.victims(cluster).find_map(|(app, victim)| {
            let leaf = cluster.leaf(app);
            let safe_until = victim.started_at + leaf.settings.min_runtime;
            let shield = match () {
                () if !leaf.settings.preemptable => Shield::NotPreemptable,
                () if victim.master && cluster.config.preemption.protect_masters => Shield::Master,
                () if safe_until > now => Shield::MinRuntime { until: safe_until },
                () => return None,
            };
            Some((leaf.name.clone(), shield))
        });
        // A search that ran out of steps can miss a set that the wider search happens to find.
        let Some((queue, shield)) = shielded else { return self.victim_floor(request) };
        Some(Wait::Protected { standing: self.owed(request)?, queue, shield })
    }

    /// The entity on whose behalf a starved request would claim.
    fn owed(&self, request: &Request) -> Option<Standing> {
        let claimant_path = ClaimantPath::of(self.cluster, request);
        let lca_depth = claimant_path.causes(self.cluster, self.timers).iter().next()?;
        let cause = claimant_path.cause(self.cluster, self.timers, lca_depth)?;
        Some(self.standing(cause.entity, cause.kind))
    }

    fn standing(&self, entity: Entity, kind: ReasonKind) -> Standing {
        let cluster = self.cluster;
        let mark: ShareThreshold = cluster.target(entity, kind);
        let totals = |amounts: &Amounts| cluster.dimensions.totals(amounts, mark.over);
        let (queue, app) = cluster.names(entity);
        let target = cluster.dimensions.portion(&mark.share, mark.over);
        Standing { queue, app, kind, usage: totals(&cluster.load(entity).usage), target }
    }
}

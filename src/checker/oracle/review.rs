//! Works out which standing claims should be granted, and which dropped.

use uuid::Uuid;

use super::Expected;
use crate::checker::checks::CycleCheck;
use crate::checker::model::floors::ProposedClaim;
use crate::checker::model::quantities::fits_within;
use crate::checker::model::{Claim, Container, ContainerState, Id, Model};
use crate::cluster::{Cluster, DropCause, Event, Outcome, Pass};

impl CycleCheck<'_> {
    pub(super) fn grant(&mut self, oldest_first: &[Uuid]) -> Expected {
        for &id in oldest_first {
            let nodes = self.model.grantable_on(id);
            if nodes.is_empty() {
                continue;
            }
            self.step_over_spares(&[DropCause::PlacedElsewhere]);
            match self.remaining.first() {
                Some(Event::ContainerPlaced(placed))
                    if placed.claim == Some(id)
                        && nodes.contains(&self.find_node(&placed.node)?) =>
                {
                    self.step();
                }
                _ => return Err(format!("claim {id} should be granted, on a node of {nodes:?}")),
            }
        }
        Ok(())
    }

    pub(super) fn review(&mut self, oldest_first: &[Uuid], before: &Cluster) -> Expected {
        for (position, &id) in oldest_first.iter().enumerate() {
            let Some(&claim) = self.model.claims.get(&id) else { continue };
            let older_only = self.model.dissolved(&oldest_first[position..]);
            let causes = older_only.causes_to_drop(id, claim, before);
            if causes.is_empty() {
                continue;
            }
            self.step_over_spares(&causes);
            match self.remaining.first() {
                Some(Event::ClaimDropped(dropped))
                    if dropped.claim == id && causes.contains(&dropped.cause) =>
                {
                    self.step();
                }
                _ => return Err(format!("claim {id} should be dropped as one of {causes:?}")),
            }
        }
        Ok(())
    }

    fn step_over_spares(&mut self, causes: &[DropCause]) {
        while matches!(self.remaining, [Event::VictimSpared(spared), ..] if causes.contains(&spared.cause))
        {
            self.step();
        }
    }
}

impl Model<'_> {
    /// The model without `claims`. Their warned victims run again, but still name their claim.
    fn dissolved(&self, claims: &[Uuid]) -> Self {
        let mut model = self.clone();
        for id in claims {
            let Some(claim) = self.claims.get(id) else { continue };
            for (position, container) in self.nodes[claim.node].containers.iter().enumerate() {
                if container.claim == Some(*id) && container.state == ContainerState::Warned {
                    model.set_state(claim.node, position, ContainerState::Running);
                }
            }
            model.remove_claim(*id);
        }
        model
    }

    fn grantable_on(&self, id: Uuid) -> Vec<Id> {
        let standing = self.claims.get(&id);
        let Some(claim) = standing.filter(|claim| self.requests[claim.request].pending() > 0)
        else {
            return Vec::new();
        };
        let request = &self.requests[claim.request];
        let node = &self.nodes[claim.node];
        if self.victims(id).count() == 0
            && request.may_run_on(node)
            && fits_within(&node.load.usage, &request.ask, &node.capacity)
            && self.path(request.app).all(|queue| queue.has_room(&queue.load.usage, &request.ask))
        {
            return vec![claim.node];
        }
        let mut dissolved = self.dissolved(&[id]);
        dissolved.nodes[claim.node].reserved = None;
        dissolved.nodes_with_room(request)
    }

    /// Every reason to drop a claim. The model must have this claim and all younger ones dissolved.
    fn causes_to_drop(&self, id: Uuid, claim: Claim, before: &Cluster) -> Vec<DropCause> {
        let request = &self.requests[claim.request];
        let node = &self.nodes[claim.node];
        let warned = |c: &&Container| c.claim == Some(id) && c.state == ContainerState::Running;
        let victims: Vec<_> = node.containers.iter().filter(warned).collect();
        let owned = || victims.iter().filter_map(|&victim| Some((victim, victim.app?)));

        let records = before.preemptions.values();
        let mut records = records.filter(|r| r.claim == id && r.outcome == Outcome::Warned);
        let still_owed = records.all(|record| {
            let Some(victim) = self.app_named(&record.victim.app) else { return true };
            let reason = &record.reason;
            let starved = match reason.app {
                Some(_) => request.app,
                None => self.lookup.queues[&*reason.queue],
            };
            let branch = self.branch(request.app, victim);
            let end = branch.iter().position(|&entity| entity == starved);
            victims.iter().all(|victim| *victim.id != record.victim.container)
                || end.is_some_and(|end| self.is_owed(request, &branch[..=end], reason.kind))
        });
        let enough = request.may_run_on(node) && self.is_enough(request, node, &victims);
        let protected = owned().any(|(victim, app)| self.is_protected(victim, app));
        let pass = Pass::CrossQueues;
        let broken = self.breaks_a_floor(ProposedClaim {
            request,
            victims: &victims,
            pass,
            ignore_clocks: true,
        });
        let preemption = &self.config.preemption;
        let causes = [
            (request.claims >= request.pending(), DropCause::Unwanted),
            (!enough, DropCause::NotEnough),
            (
                !claim.due && (!preemption.enabled || preemption.observe_only),
                DropCause::PreemptionOff,
            ),
            (!claim.due && !still_owed, DropCause::NotStarved),
            (!claim.due && protected, DropCause::Protected),
            (!claim.due && broken, DropCause::VictimFloor),
        ];
        causes.into_iter().filter_map(|(applies, cause)| applies.then_some(cause)).collect()
    }
}

//! Works out which standing claims should be granted, and which dropped.

use uuid::Uuid;

use super::Expected;
use super::greedy::{Certainty, LocalityWait};
use crate::checker::checks::CycleCheck;
use crate::checker::model::quantities::{Quantities, fits_within};
use crate::checker::model::{Claim, Container, ContainerState, Hold, Id, Model};
use crate::cluster::{Cluster, DropCause, Event, Outcome, Pass, ReasonKind, Role};

impl CycleCheck<'_> {
    pub(super) fn grant(&mut self, oldest_first: &[Uuid]) -> Expected {
        for &id in oldest_first {
            let Some(claim) = self.model.claims.get(&id).filter(|it| self.model.is_wanted(it, 0))
            else {
                continue;
            };
            let warned = self.model.victims(id).filter(|it| it.state == ContainerState::Warned);
            if self.model.are_past_recall(&Vec::from_iter(warned)) {
                continue;
            } else if claim.is_for_gang {
                self.grant_gang(id, claim.clone())?;
                continue;
            }
            let nodes = self.model.grantable_on(id, claim);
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

    fn grant_gang(&mut self, id: Uuid, mut claim: Claim) -> Expected {
        let is_ready = self.model.is_ready(id, &claim);
        let lead = &self.model.requests[claim.request];
        let fits = self.model.dissolved(&[id]).places_gang(lead, LocalityWait::Ignored);
        let mut later = self.remaining.iter().skip_while(|it| matches!(it, Event::VictimSpared(_)));
        let is_started = matches!(later.next(), Some(Event::GangStarted(_)));
        let own = |event: &Event| match event {
            Event::ContainerPlaced(it) if is_started && it.claim == Some(id) => {
                self.find_hold(&it.app, &it.request, &it.node).ok()
            }
            _ => None,
        };
        let mut used: Vec<Hold> = later.map_while(own).collect();
        used.sort_unstable();
        claim.holds.sort_unstable();
        if is_ready && used != claim.holds {
            return Err(format!("claim {id} should be granted in the room that it holds"));
        } else if !used.is_empty() {
            self.step_over_spares(&[DropCause::PlacedElsewhere]);
            self.step();
        } else if fits == Certainty::Surely {
            return Err(format!("claim {id} should be granted, since its gang fits without it"));
        }
        Ok(())
    }

    pub(super) fn review(&mut self, oldest_first: &[Uuid], before: &Cluster) -> Expected {
        for (position, &id) in oldest_first.iter().enumerate() {
            let Some(claim) = self.model.claims.get(&id) else { continue };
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
            for &node in &claim.victim_nodes {
                for (position, it) in self.nodes[node].containers.iter().enumerate() {
                    if it.claim == Some(*id) && it.state == ContainerState::Warned {
                        model.set_state(node, position, ContainerState::Running);
                    }
                }
            }
            model.remove_claim(*id);
        }
        model
    }

    fn are_past_recall(&self, warned: &[&Container]) -> bool {
        !warned.is_empty() && warned.iter().all(|victim| self.is_of_broken_gang(victim))
    }

    /// Whether a claim is for what is pending, with so many units of its request spoken for.
    fn is_wanted(&self, claim: &Claim, spoken_for: i64) -> bool {
        let request = &self.requests[claim.request];
        match claim.is_for_gang {
            true => self.is_whole_gang(request, &claim.holds) && spoken_for == 0,
            false => request.role == Role::Single && request.pending() > spoken_for,
        }
    }

    /// Whether the victims of a claim are gone, and the room that it holds is free.
    fn is_ready(&self, id: Uuid, claim: &Claim) -> bool {
        let request = &self.requests[claim.request];
        let is_free = |(&node, room): (&Id, &Quantities)| {
            fits_within(&self.nodes[node].load.usage, room, &self.nodes[node].capacity)
        };
        self.victims(id).count() == 0
            && self.may_run_together(&claim.holds)
            && self.rooms(&claim.holds).iter().all(is_free)
            && self.path(request.app).all(|queue| queue.has_room(&queue.load.usage, &request.ask))
    }

    fn grantable_on(&self, id: Uuid, claim: &Claim) -> Vec<Id> {
        let node = claim.holds[0].node;
        if self.is_ready(id, claim) {
            return vec![node];
        }
        let mut dissolved = self.dissolved(&[id]);
        dissolved.nodes[node].reserved_by = None;
        dissolved.nodes_with_room(&self.requests[claim.request])
    }

    /// Every reason to drop a claim. The model must have this claim and all younger ones dissolved.
    fn causes_to_drop(&self, id: Uuid, claim: &Claim, before: &Cluster) -> Vec<DropCause> {
        let request = &self.requests[claim.request];
        if !self.is_wanted(claim, request.claims) {
            return vec![DropCause::Unwanted];
        }
        let is_warned =
            |it: &&Container| it.claim == Some(id) && it.state == ContainerState::Running;
        let warned: Vec<_> =
            self.nodes.iter().flat_map(|it| &it.containers).filter(is_warned).collect();
        let victims = self.as_victims(&warned);
        let victims = Vec::from_iter(&victims);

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
            warned.iter().all(|container| *container.id != record.victim.container)
                || match reason.kind {
                    ReasonKind::Priority => self.outranks(request.app, victim),
                    kind => end.is_some_and(|end| self.is_owed(request, &branch[..=end], kind)),
                }
        });
        let enough = self.may_run_together(&claim.holds)
            && self.headroom(&claim.holds, &victims).is_enough();
        let protected =
            warned.iter().any(|it| it.app.is_some_and(|app| self.is_protected(it, app)));
        let mut proposal = self.propose(request, &victims, Pass::CrossQueues);
        proposal.ignore_clocks = true;
        let broken = self.breaks_a_floor(&proposal, &victims);
        let preemption = &self.config.preemption;
        let may_be_recalled = !claim.due && !self.are_past_recall(&warned);
        let causes = [
            (!enough, DropCause::NotEnough),
            (
                may_be_recalled && (!preemption.enabled || preemption.observe_only),
                DropCause::PreemptionOff,
            ),
            (may_be_recalled && !still_owed, DropCause::NotStarved),
            (may_be_recalled && protected, DropCause::Protected),
            (may_be_recalled && broken, DropCause::VictimFloor),
        ];
        causes.into_iter().filter_map(|(applies, cause)| applies.then_some(cause)).collect()
    }
}

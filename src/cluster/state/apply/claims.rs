//! Applies the events of a claim, and writes the records of its preemptions.

use std::sync::Arc;

use uuid::Uuid;

use super::error::{ApplyResult, Inconsistent, ensure, missing};
use crate::cluster::log::event::{
    ClaimDropped, ClaimMade, ClaimRef, GraceExtended, Member, VictimSpared, VictimWarned,
};
use crate::cluster::log::{AuditRow, Claimant, DropCause, Outcome, Preemption, Step, Victim};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{AppKey, Claim, Hold, Holds, Phase, RequestKey};
use crate::cluster::types::{Name, Seq};

impl Cluster {
    pub(super) fn claim_made(&mut self, event: &ClaimMade) -> ApplyResult {
        ensure(self.claim(event.claim).is_none(), "the claim is already there")?;
        let request = self.require_request(&event.app, &event.request)?;
        self.insert_claim(Claim {
            id: event.claim,
            seq: self.seq,
            plan: event.plan,
            made_at: self.now,
            warned_at: self.now,
            kill_at: event.kill_at,
            due: false,
            app: self.requests[request].app,
            request,
            is_for_gang: !event.members.is_empty(),
            holds: self.require_holds(request, &event.node, &event.members)?,
            choice: event.choice,
            preemptions: Vec::new(),
        });
        self.mark_served(request);
        Ok(())
    }

    /// The room of a gang's `members`, or else that of one unit of `request` on `node`.
    pub(super) fn require_holds(
        &self,
        request: RequestKey,
        node: &str,
        members: &[Member],
    ) -> Result<Holds, Inconsistent> {
        let hold = |request: RequestKey, node: &str| {
            let ask = self.requests[request].ask.clone();
            Ok(Hold { request, node: self.require_node(node)?, ask })
        };
        let app = &self.apps[self.requests[request].app].id;
        let of_member = |it: &Member| hold(self.require_request(app, &it.request)?, &it.node);
        match members {
            [] => Ok([hold(request, node)?].into()),
            _ => members.iter().map(of_member).collect(),
        }
    }

    /// Counts the room of a unit as held, or no longer.
    fn count_hold(&mut self, app: AppKey, hold: &Hold, is_held: bool) {
        let change = if is_held { 1 } else { -1 };
        let count = |count: &mut u32| *count = count.wrapping_add_signed(change);
        self.update_load(hold.node, Some(app), |load| {
            count(&mut load.slots);
            load.settled.shift(&hold.ask, is_held);
        });
        if self.requests[hold.request].spec.master {
            self.edit_path(app, |queue| queue.masters.shift(&hold.ask, is_held));
        }
        count(&mut self.nodes[hold.node].claims);
        count(&mut self.apps[app].claims);
        count(&mut self.requests[hold.request].claims);
        self.index.held_units = self.index.held_units.wrapping_add_signed(change as isize);
    }

    pub(in crate::cluster) fn insert_claim(&mut self, claim: Claim) {
        claim.holds.iter().for_each(|hold| self.count_hold(claim.app, hold, true));
        self.index.claim_ids.insert(claim.id, claim.seq);
        self.claims.insert(claim.seq, Arc::new(claim));
    }

    pub(super) fn victim_warned(
        &mut self,
        event: &VictimWarned,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let slot = self.require_container(&event.node, &event.container)?;
        let claim = self.require_claim(event.claim)?;
        let Some(app) = self
            .container_in(slot)
            .app()
            .filter(|_| self.container_in(slot).phase == Phase::Running)
        else {
            return ensure(false, "the container belongs to no app, or is already leaving");
        };
        ensure(
            !self.preemptions.contains_key(&event.preemption),
            "the preemption is already there",
        )?;
        let kill_at = self.claims[&claim].kill_at;
        ensure(event.kill_at.is_none_or(|at| at == kill_at), "its deadline is not its claim's")?;
        Arc::make_mut(&mut self.claims[&claim]).preemptions.push(event.preemption);

        let container = self.container_in(slot);
        let claim = &self.claims[&claim];
        let claimant = &self.apps[claim.app];
        let gang = self.demand_of(&self.requests[claim.request]).map(|it| &it.shape);
        let is_elsewhere = !claim.is_for_gang && claim.node() != slot.0;
        let record = Arc::new(Preemption {
            id: event.preemption,
            plan: claim.plan,
            claim: claim.id,
            seq: self.seq,
            config: self.config_version,
            decided_at: self.now,
            kill_at: claim.kill_at,
            first_kill_at: None,
            node: event.node.clone(),
            outcome: Outcome::Warned,
            cause: None,
            victim: Victim::new(self, app, container),
            claimant: Claimant {
                app: claimant.id.clone(),
                queue: claimant.spec.queue.clone(),
                user: claimant.spec.user.clone(),
                request: self.requests[claim.request].id.clone(),
                resources: gang.map_or(&claim.holds[0].ask.named, |it| &it.total).clone(),
                priority: claimant.spec.priority,
                members: gang.map(|it| it.members),
                node: is_elsewhere.then(|| self.nodes[claim.node()].id.clone()),
                granted_at: None,
                container: None,
            },
            reason: event.reason.clone(),
            floors: event.floors.clone(),
            choice: claim.choice,
            history: vec![Step {
                seq: self.seq,
                at: self.now,
                outcome: Outcome::Warned,
                cause: None,
            }],
        });
        self.preemptions.insert(record.id, record.clone());
        audit_rows.push(AuditRow::Preemption(record));
        self.set_phase(slot, Phase::Warned(event.preemption));
        if self.config.preemption.max_victims_per_minute.is_some() {
            *self.recent_victims.entry(self.now).or_default() += 1;
        }
        Ok(())
    }

    pub(super) fn victim_spared(
        &mut self,
        event: &VictimSpared,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let slot = self.require_container(&event.node, &event.container)?;
        ensure(
            self.container_in(slot).phase == Phase::Warned(event.preemption),
            "it is not warned",
        )?;
        self.advance_preemption(event.preemption, Outcome::Spared, Some(event.cause), audit_rows);
        self.set_phase(slot, Phase::Running);
        Ok(())
    }

    pub(super) fn grace_extended(
        &mut self,
        event: &GraceExtended,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let slot = self.require_container(&event.node, &event.container)?;
        let warned_at = self.now;
        let kill_at = event.kill_at;
        match self.container_in(slot).phase {
            Phase::Stopping { cause, kill_at: before, .. } if before < kill_at => {
                self.set_phase(slot, Phase::Stopping { cause, warned_at, kill_at });
            }
            Phase::Warned(id) if self.preemptions[&id].kill_at < kill_at => {
                let claim = self.require_claim(self.preemptions[&id].claim)?;
                let claim = Arc::make_mut(&mut self.claims[&claim]);
                claim.warned_at = warned_at;
                claim.kill_at = kill_at;
                let shared = &mut self.preemptions[&id];
                let record = Arc::make_mut(shared);
                record.first_kill_at.get_or_insert(record.kill_at);
                record.kill_at = kill_at;
                audit_rows.push(AuditRow::Preemption(shared.clone()));
            }
            _ => return ensure(false, "the container has no grace that ends before then"),
        }
        Ok(())
    }

    /// Whether a claim has a victim that was not spared.
    pub(super) fn has_cost_victims(&self, claim: Uuid) -> bool {
        let mut records = self.claim(claim).into_iter().flat_map(|claim| &claim.preemptions);
        records.any(|id| self.preemptions[id].outcome != Outcome::Spared)
    }

    pub(super) fn claim_due(&mut self, event: &ClaimRef) -> ApplyResult {
        let claim = self.require_claim(event.claim)?;
        Arc::make_mut(&mut self.claims[&claim]).due = true;
        Ok(())
    }

    /// Turns the room that a claim holds for a unit of `request` into a container. The claim is
    /// granted with its last unit.
    pub(super) fn use_hold(
        &mut self,
        id: Uuid,
        request: RequestKey,
        container: &Name,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let seq = self.require_claim(id)?;
        let claim = Arc::make_mut(&mut self.claims[&seq]);
        let Some(position) = claim.holds.iter().position(|hold| hold.request == request) else {
            return ensure(false, "the claim holds no room for that request");
        };
        if claim.holds.len() == 1 {
            return self.end_claim(id, Some(container), audit_rows);
        }
        let (app, hold) = (claim.app, claim.holds.remove(position));
        self.count_hold(app, &hold, false);
        Ok(())
    }

    pub(super) fn claim_dropped(&mut self, event: &ClaimDropped) -> ApplyResult {
        self.end_claim(event.claim, None, &mut Vec::new())
    }

    /// Ends a claim: by its grant if there is a `container`, and otherwise by dropping it.
    fn end_claim(
        &mut self,
        id: Uuid,
        container: Option<&Name>,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let claim = self.claims.remove(&self.require_claim(id)?).expect("it was found just now");
        self.index.claim_ids.remove(&id);
        claim.holds.iter().for_each(|hold| self.count_hold(claim.app, hold, false));
        for id in &claim.preemptions {
            let record = &mut self.preemptions[id];
            ensure(record.outcome != Outcome::Warned, "a victim stays warned without its claim")?;
            if container.is_some() {
                let claimant = &mut Arc::make_mut(record).claimant;
                claimant.granted_at = Some(self.now);
                claimant.container = container.cloned();
                audit_rows.push(AuditRow::Preemption(record.clone()));
            }
            self.remove_preemption_if_closed(*id);
        }
        self.remove_app_if_gone(claim.app);
        Ok(())
    }

    pub(super) fn advance_preemption(
        &mut self,
        id: Uuid,
        outcome: Outcome,
        cause: Option<DropCause>,
        audit_rows: &mut Vec<AuditRow>,
    ) {
        let shared = &mut self.preemptions[&id];
        let record = Arc::make_mut(shared);
        record.outcome = outcome;
        record.cause = cause;
        record.history.push(Step { seq: self.seq, at: self.now, outcome, cause });
        audit_rows.push(AuditRow::Preemption(shared.clone()));
        self.remove_preemption_if_closed(id);
    }

    fn remove_preemption_if_closed(&mut self, id: Uuid) {
        let record = &self.preemptions[&id];
        if !record.outcome.is_open() && self.claim(record.claim).is_none() {
            self.preemptions.remove(&id);
        }
    }

    fn require_claim(&self, id: Uuid) -> Result<Seq, Inconsistent> {
        self.claim(id).map(|claim| claim.seq).ok_or_else(|| missing("claim", id))
    }

    /// Sets the loads, and nothing else, to what they would be with the claim `standing` or
    /// dropped. Use it only on a clone that is then discarded.
    pub fn suppose(&mut self, claim: &Claim, standing: bool) {
        let warned = self.victims(claim).filter(|(_, it)| matches!(it.phase, Phase::Warned(_)));
        let warned: Vec<_> = warned.map(|(node, it)| (node, it.app(), it.size.clone())).collect();
        for (node, app, size) in warned {
            self.update_load(node, app, |load| load.settled.shift(&size, !standing));
        }
        for hold in &claim.holds {
            self.update_load(hold.node, Some(claim.app), |it| {
                it.settled.shift(&hold.ask, standing)
            });
        }
    }
}

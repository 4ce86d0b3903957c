//! Checks what becomes of a claim and its victims: they are spared, or killed when it is due.

use uuid::Uuid;

use super::{CycleCheck, EventResult};
use crate::checker::Rule;
use crate::checker::model::{Claim, ContainerState};
use crate::cluster::KillCause;
use crate::cluster::event::{KillOrdered, VictimSpared};

impl CycleCheck<'_> {
    pub(super) fn check_victim_spared(&mut self, spared: &VictimSpared) -> EventResult {
        let (node, position) = self.find_container(&spared.node, &spared.container)?;
        let container = &mut self.model.nodes[node].containers[position];
        if container.state != ContainerState::Warned {
            return Err(format!("{} is not warned", container.id));
        }
        if let Some(claim) = container.claim.take().and_then(|id| self.model.claims.get_mut(&id)) {
            claim.spared = true;
        }
        self.model.set_state(node, position, ContainerState::Running);
        Ok(())
    }

    pub(super) fn end_claim(&mut self, id: Uuid) -> EventResult<Claim> {
        self.model.remove_claim(id).ok_or_else(|| format!("there is no claim {id}"))
    }

    pub(super) fn check_claim_due(&mut self, id: Uuid) -> EventResult {
        let kill_at = self.find_claim(id)?.kill_at;
        self.findings.require(kill_at <= self.model.now, Rule::Kill, || {
            format!("claim {id} is not due before {kill_at}")
        });
        self.model.claims.entry(id).and_modify(|claim| claim.due = true);
        Ok(())
    }

    pub(super) fn check_kill_ordered(&mut self, kill: &KillOrdered) -> EventResult {
        let (node, position) = self.find_container(&kill.node, &kill.container)?;
        let container = &self.model.nodes[node].containers[position];
        let claim = container.claim.and_then(|id| self.model.claims.get(&id));
        let legal = container.state == ContainerState::Warned
            && kill.cause == KillCause::Preempted
            && claim.is_some_and(|claim| claim.due);
        self.findings.require(legal, Rule::Kill, || {
            format!("{} is no warned victim of a claim that is due", container.id)
        });
        self.model.set_state(node, position, ContainerState::Killing { since: self.model.now });
        Ok(())
    }

    pub(super) fn check_claims_and_warnings(&mut self) {
        let model = &self.model;
        let findings = &mut self.findings;
        for (id, claim) in &model.claims {
            findings.require(!claim.spared, Rule::Warning, || {
                format!("claim {id} stands although a victim of it was spared")
            });
            findings.require(claim.due || model.now < claim.kill_at, Rule::Kill, || {
                format!("claim {id} was due at {}", claim.kill_at)
            });
        }
        let containers = model.nodes.iter().flat_map(|node| &node.containers);
        for warned in containers.filter(|container| container.state == ContainerState::Warned) {
            let claim = warned.claim.and_then(|id| model.claims.get(&id));
            findings.require(claim.is_some_and(|claim| !claim.due), Rule::Warning, || {
                format!("{} stays warned although its claim is gone or due", warned.id)
            });
        }
    }
}

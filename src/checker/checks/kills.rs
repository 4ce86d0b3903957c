//! Checks what becomes of a claim and its victims: they are spared, or killed when it is due.

use uuid::Uuid;

use super::{Audit, Followed};
use crate::checker::Rule;
use crate::checker::model::{Claim, State};
use crate::cluster::KillCause;
use crate::cluster::event::{KillOrdered, VictimSpared};

impl Audit<'_> {
    pub(super) fn spared(&mut self, spared: &VictimSpared) -> Followed {
        let (node, position) = self.container(&spared.node, &spared.container)?;
        let container = &mut self.world.nodes[node].containers[position];
        if container.state != State::Warned {
            return Err(format!("{} is not warned", container.id));
        }
        if let Some(claim) = container.claim.take().and_then(|id| self.world.claims.get_mut(&id)) {
            claim.spared = true;
        }
        self.world.set_state(node, position, State::Running);
        Ok(())
    }

    pub(super) fn end_claim(&mut self, id: Uuid) -> Followed<Claim> {
        let claim = self.claim(id)?;
        self.world.remove_claim(id);
        Ok(claim)
    }

    pub(super) fn due(&mut self, id: Uuid) -> Followed {
        let claim = self.claim(id)?;
        self.findings.require(claim.kill_at <= self.world.now, Rule::Kill, || {
            format!("claim {id} is not due before {}", claim.kill_at)
        });
        self.world.claims.insert(id, Claim { due: true, ..claim });
        Ok(())
    }

    pub(super) fn killed(&mut self, kill: &KillOrdered) -> Followed {
        let (node, position) = self.container(&kill.node, &kill.container)?;
        let container = &self.world.nodes[node].containers[position];
        let claim = container.claim.and_then(|id| self.world.claims.get(&id));
        let legal = container.state == State::Warned
            && kill.cause == KillCause::Preempted
            && claim.is_some_and(|claim| claim.due);
        self.findings.require(legal, Rule::Kill, || {
            format!("{} is no warned victim of a claim that is due", container.id)
        });
        self.world.set_state(node, position, State::Killing { since: self.world.now });
        Ok(())
    }

    pub(super) fn check_claims_and_warnings(&mut self) {
        let (world, findings) = (&self.world, &mut self.findings);
        for (id, claim) in &world.claims {
            findings.require(!claim.spared, Rule::Warning, || {
                format!("claim {id} stands although a victim of it was spared")
            });
            findings.require(claim.due || world.now < claim.kill_at, Rule::Kill, || {
                format!("claim {id} was due at {}", claim.kill_at)
            });
        }
        let containers = world.nodes.iter().flat_map(|node| &node.containers);
        for warned in containers.filter(|container| container.state == State::Warned) {
            let claim = warned.claim.and_then(|id| world.claims.get(&id));
            findings.require(claim.is_some_and(|claim| !claim.due), Rule::Warning, || {
                format!("{} stays warned although its claim is gone or due", warned.id)
            });
        }
    }
}

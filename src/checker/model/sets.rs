//! Which sets of victims a search may consider.

use super::floors::{FloorStatus, ProposedClaim};
use super::victims::Victim;
use super::{Container, ContainerState, Hold, Id, Model, Request};

#[derive(Clone, Copy, PartialEq)]
pub enum Protection {
    Honoured,
    Ignored,
}

impl Victim<'_> {
    pub fn is_gang(&self) -> bool {
        self.containers.iter().any(|container| container.is_member)
    }

    /// Whether a claim for room on a node may take it. A gang is taken for one of its members.
    pub fn is_on(&self, node: Id) -> bool {
        let is_gang = self.is_gang();
        self.containers.iter().any(|it| it.node == node && it.is_member == is_gang)
    }

    /// Whether the two have a container in common, as a gang has with its elastic units.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (own, others) = (self.containers[0], other.containers[0]);
        let is_one_gang = own.is_of_gang && own.gang_app() == others.gang_app();
        std::ptr::eq(own, others) || (is_one_gang && (self.is_gang() || other.is_gang()))
    }
}

impl Model<'_> {
    /// All that a request may take: whole gangs first, and then single containers, node by node.
    pub fn candidates(&self, request: &Request, protection: Protection) -> Vec<Victim<'_>> {
        let may_be_taken = |container: &&Container| {
            let Some(app) = container.app else { return false };
            container.state == ContainerState::Running
                && !container.placed_this_cycle
                && (protection == Protection::Ignored || !self.is_protected(container, app))
                && self.cause_against(request, app).is_some()
        };
        let all = || self.nodes.iter().flat_map(|node| &node.containers);
        let staying = all().filter(|it| it.is_of_gang && it.state.settled_count() > 0);
        let mut candidates = self.as_victims(&staying.collect::<Vec<_>>());
        candidates.retain(|it| it.is_gang() && it.containers.iter().all(may_be_taken));
        let singles: Vec<_> = all().filter(|it| !it.is_member).filter(may_be_taken).collect();
        candidates.extend(self.as_victims(&singles));
        candidates
    }

    /// Whether a set that is enough has no needless victim, and gives the claim each of its nodes.
    pub fn is_just_enough(&self, request: &Request, holds: &[Hold], victims: &[&Victim]) -> bool {
        self.headroom(holds, victims).needless(victims).is_none()
            && holds.iter().all(|hold| self.may_claim_on(hold.node, request, victims))
    }

    pub fn may_claim_on(&self, node: Id, request: &Request, victims: &[&Victim]) -> bool {
        let mut taken = victims.iter().flat_map(|victim| &victim.containers);
        self.yields_room(&self.nodes[node], request)
            || (!self.is_closed(&self.nodes[node], request) && taken.any(|it| it.node == node))
    }

    pub fn breaks_a_floor(&self, proposal: &ProposedClaim, victims: &[&Victim]) -> bool {
        let mut results = victims.iter().flat_map(|victim| self.floor_results(proposal, victim));
        results.any(|result| result.status == FloorStatus::Broken)
    }
}

//! What occupied the node of a preemption at the moment of its claim, replayed from the log.

use crate::api::Scope;
use crate::cluster::{Cluster, Container, Preemption, Resources};
use crate::explain::sentence::WITHHELD;
use crate::store::LoggedCycle;

/// The containers and claims on one node. Names outside the reader's scope are withheld.
pub struct NodeOccupancy {
    pub capacity: Resources,
    /// What the claimant asked for there, or the victim's size if the claim holds nothing there.
    pub ask: Resources,
    pub occupants: Vec<Occupant>,
}

/// A container, or the room that a claim holds.
pub struct Occupant {
    pub kind: OccupantKind,
    /// The id of its app, or of the container if it has no app.
    pub label: String,
    pub size: Resources,
}

/// How an occupant relates to the preemption. Drawn in this order, the claimant lands where its
/// victims were.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum OccupantKind {
    Stays,
    /// It stays, and is outside the reader's scope.
    Foreign,
    /// It is leaving for another reason than this claim.
    Leaving,
    /// Another claim holds this room.
    Held,
    OtherVictim,
    Victim,
    Claimant,
}

impl Occupant {
    fn new(kind: OccupantKind, label: &str, size: &Resources) -> Self {
        Self { kind, label: label.into(), size: size.clone() }
    }
}

impl NodeOccupancy {
    /// This is false where a victim only goes along with its gang.
    pub fn has_claimant(&self) -> bool {
        self.occupants.iter().any(|occupant| occupant.kind == OccupantKind::Claimant)
    }

    /// Replays the cycle until every victim of the record's claim is warned.
    pub fn replay(cycle: LoggedCycle, record: &Preemption, scope: &Scope) -> Option<Self> {
        let LoggedCycle { before: mut replay, entries } = cycle;
        for entry in &entries {
            replay.step(entry, &mut Vec::new()).ok()?;
            let claim = replay.cluster.claim(record.claim);
            if claim.is_some_and(|claim| claim.preemptions.len() == claim.choice.victims as usize) {
                return Self::of(&replay.cluster, record, scope);
            }
        }
        None
    }

    fn of(cluster: &Cluster, record: &Preemption, scope: &Scope) -> Option<Self> {
        let claim = cluster.claim(record.claim)?;
        let key = cluster.node_key(&record.node)?;
        let node = &cluster.nodes[key];
        let is_of_claim = |id| cluster.preemptions.get(&id).is_some_and(|it| it.claim == claim.id);
        let running = node.containers.iter().map(|container: &Container| {
            let queue = container.app().map(|app| &*cluster.apps[app].spec.queue);
            let is_visible = scope.covers_container(queue);
            let kind = match container.preemption() {
                Some(id) if id == record.id => OccupantKind::Victim,
                Some(id) if is_of_claim(id) => OccupantKind::OtherVictim,
                _ if container.is_leaving() => OccupantKind::Leaving,
                _ if is_visible => OccupantKind::Stays,
                _ => OccupantKind::Foreign,
            };
            let name = cluster.app_id(container).unwrap_or(&container.id);
            Occupant::new(kind, if is_visible { name } else { WITHHELD }, &container.size.named)
        });
        let holds =
            cluster.claims.values().flat_map(|it| it.holds.iter().map(move |hold| (it, hold)));
        let held = holds.filter(|(_, hold)| hold.node == key).map(|(held, hold)| {
            let app = &cluster.apps[held.app];
            let kind =
                if held.id == claim.id { OccupantKind::Claimant } else { OccupantKind::Held };
            let label = if scope.covers(&app.spec.queue) { &app.id } else { WITHHELD };
            Occupant::new(kind, label, &hold.ask.named)
        });
        let occupants = running.chain(held).collect();
        let own = claim.holds.iter().find(|hold| hold.node == key);
        Some(Self {
            capacity: node.capacity.named.clone(),
            ask: own.map_or(&record.victim.resources, |hold| &hold.ask.named).clone(),
            occupants,
        })
    }
}

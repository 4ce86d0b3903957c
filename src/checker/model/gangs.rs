//! Gangs: their phases, who stands for a pending one, and whether nodes could hold one.

use std::collections::BTreeMap;

use super::quantities::{Quantities, add, times_within, zeros};
use super::{Container, Hold, Id, Model, Node, Request};
use crate::cluster::{Fate, GangPhase, Locality, Name, Role};

#[derive(Clone, Copy)]
pub struct Gang {
    pub phase: GangPhase,
    /// How many containers it has, with the elastic ones.
    pub containers: i64,
    /// How many of those are not leaving.
    pub staying: i64,
    /// Whether the live nodes could hold it when empty. It is set once Expire is over.
    pub could_fit: bool,
}

/// The nodes of one rack, or of one value of a label.
#[derive(Clone, Copy)]
pub struct Domain<'a> {
    pub same: &'a Name,
    pub value: &'a Name,
}

impl Domain<'_> {
    pub fn is_rack(self) -> bool {
        **self.same == *Locality::RACK
    }

    pub fn contains(self, node: &Node) -> bool {
        node.value_of(self.same) == Some(self.value)
    }
}

impl<'a> Node<'a> {
    pub fn value_of(&self, same: &Name) -> Option<&'a Name> {
        if **same == *Locality::RACK { self.rack } else { self.labels.get(same) }
    }
}

impl Request<'_> {
    pub fn leads_a_gang(&self) -> bool {
        self.role == Role::Lead
    }

    pub fn pending_members(&self) -> i64 {
        if self.withdrawn { 0 } else { self.unplaced_members }
    }
}

/// Questions about gangs.
impl<'a> Model<'a> {
    /// The requests of an app that have a pending member.
    pub fn parts(&self, app: Id) -> impl Iterator<Item = Id> {
        let requests = self.entities[app].requests.iter().copied();
        requests.filter(|&id| self.requests[id].pending_members() > 0)
    }

    /// The request of each pending member, largest first and then in the order of the ranks.
    pub fn members(&self, app: Id) -> Vec<Id> {
        let mut parts: Vec<_> = self.parts(app).map(|id| &self.requests[id]).collect();
        parts.sort_by_key(|part| (!part.spec.master, part.seq));
        parts.sort_by(|one, other| self.fraction(&other.unit).total_cmp(&self.fraction(&one.unit)));
        parts.iter().flat_map(|it| vec![it.position; it.pending_members() as usize]).collect()
    }

    /// How far, in levels of locality, the units are from where they want to be.
    pub fn distance(&self, holds: &[Hold]) -> usize {
        let level = |it: &Hold| self.requests[it.request].level_of(&self.nodes[it.node]);
        holds.iter().map(|hold| level(hold) as usize).sum()
    }

    pub fn lead(&self, app: Id) -> Option<Id> {
        self.parts(app).find(|&id| self.requests[id].role == Role::Lead)
    }

    pub fn pending_members(&self, app: Id) -> i64 {
        self.parts(app).map(|id| self.requests[id].pending_members()).sum()
    }

    /// The rack or the label in which the nodes of a pending gang must agree.
    pub fn same(&self, app: Id) -> Option<&'a Name> {
        self.parts(app).find_map(|id| self.requests[id].spec.locality.same.as_ref())
    }

    /// Whether the request leads a gang that has exactly one member for each of `holds`.
    pub fn is_whole_gang(&self, lead: &Request, holds: &[Hold]) -> bool {
        let mut held = BTreeMap::<Id, i64>::new();
        holds.iter().for_each(|hold| *held.entry(hold.request).or_default() += 1);
        let pending = self.parts(lead.app).map(|id| (id, self.requests[id].pending_members()));
        lead.role == Role::Lead && held == pending.collect()
    }

    /// Whether each unit may run on its node, and the members of a gang are within one domain.
    pub fn may_run_together(&self, holds: &[Hold]) -> bool {
        let first = &self.requests[holds[0].request];
        let same = self.same(first.app).filter(|_| first.role != Role::Single);
        let value = |hold: &Hold| same.map(|same| self.nodes[hold.node].value_of(same));
        holds.iter().all(|hold| {
            self.requests[hold.request].may_run_on(&self.nodes[hold.node])
                && value(hold) != Some(None)
                && value(hold) == value(&holds[0])
        })
    }

    /// The schedulable nodes of each domain in which a pending gang may start.
    pub fn domains(&self, app: Id) -> Vec<Vec<Id>> {
        let same = self.same(app);
        let mut domains = BTreeMap::<_, Vec<Id>>::new();
        for (id, node) in self.nodes.iter().enumerate() {
            let value = same.map(|same| node.value_of(same));
            if node.live && !node.unschedulable && value != Some(None) {
                domains.entry(value).or_default().push(id);
            }
        }
        domains.into_values().collect()
    }

    pub fn could_hold_gang(&self, lead: &Request) -> bool {
        let parts: Vec<_> = self.parts(lead.app).map(|id| &self.requests[id]).collect();
        let holds_sum = |domain: &[Id]| {
            let mut lacking = lead.ask.clone();
            domain.iter().any(|&node| {
                add(&mut lacking, &self.nodes[node].capacity, -1);
                lacking.iter().all(|&amount| amount <= 0)
            })
        };
        let holds_part = |domain: &[Id], part: &Request| {
            let is_as_large = |other: &&&Request| {
                other.spec.locality == part.spec.locality
                    && other.unit.iter().zip(&part.unit).all(|(other, own)| other >= own)
            };
            let mut lacking: i64 =
                parts.iter().filter(is_as_large).map(|other| other.pending_members()).sum();
            let nodes = domain.iter().map(|&node| &self.nodes[node]);
            nodes.filter(|node| part.may_run_on(node)).any(|node| {
                lacking -= times_within(&part.unit, &node.capacity);
                lacking <= 0
            })
        };
        self.domains(lead.app)
            .iter()
            .any(|domain| holds_sum(domain) && parts.iter().all(|part| holds_part(domain, part)))
    }

    /// Whether the container's gang must stop: it has lost a member, or was adopted without one.
    pub fn is_of_broken_gang(&self, container: &Container) -> bool {
        container.gang_app().is_some_and(|app| match self.entities[app].gang.map(|it| it.phase) {
            Some(GangPhase::Stopping(_)) => true,
            Some(GangPhase::Running) => self.pending_members(app) > 0,
            _ => false,
        })
    }
}

/// Changes of a gang's phase.
impl<'a> Model<'a> {
    /// Gives each request of an app with a gang its role, and what its next turn asks for.
    pub fn assign_roles(&mut self, app: Id) {
        let Some(Gang { phase, .. }) = self.entities[app].gang else { return };
        let parts = || self.parts(app).map(|id| (id, &self.requests[id]));
        let lead = parts().min_by_key(|(_, it)| (!it.spec.master, it.seq)).map(|(id, _)| id);
        let lead = lead.filter(|_| phase == GangPhase::Pending);
        let mut sum: Quantities = zeros(self.resources.len());
        parts().for_each(|(_, part)| add(&mut sum, &part.unit, part.pending_members()));
        let is_tied_up = parts().next().is_some() || matches!(phase, GangPhase::Stopping(_));
        for id in self.entities[app].requests.clone() {
            let request = &mut self.requests[id];
            (request.role, request.ask) = match is_tied_up {
                true if lead == Some(id) => (Role::Lead, sum.clone()),
                true => (Role::Follower, request.unit.clone()),
                false => (Role::Single, request.unit.clone()),
            };
        }
    }

    /// Keeps the units of a gang's requests in one domain, or with `None` lets them out of it.
    pub fn confine(&mut self, app: Id, value: Option<&'a Name>) {
        let requests = self.entities[app].requests.clone();
        let same = requests.iter().find_map(|&id| {
            let spec = self.requests[id].spec;
            spec.locality.same.as_ref().filter(|_| spec.min_count > 0)
        });
        let domain = same.zip(value).map(|(same, value)| Domain { same, value });
        for id in requests {
            self.requests[id].within = domain.filter(|_| self.requests[id].spec.min_count > 0);
        }
    }

    pub fn set_phase(&mut self, app: Id, phase: GangPhase) {
        self.entities[app].gang.iter_mut().for_each(|gang| gang.phase = phase);
        for id in self.entities[app].requests.clone() {
            let request = &mut self.requests[id];
            let members = i64::from(request.spec.min_count);
            if phase == GangPhase::Pending {
                request.granted -= members - request.unplaced_members;
                request.unplaced_members = members;
                request.within = None;
            }
            request.withdrawn |= phase == GangPhase::Ended && members > 0;
        }
        self.assign_roles(app);
    }

    /// A running gang stops with its first member.
    pub fn stop_gang(&mut self, app: Id, fate: Fate) {
        if self.entities[app].gang.is_some_and(|gang| gang.phase == GangPhase::Running) {
            self.set_phase(app, GangPhase::Stopping(fate));
        }
    }

    /// Follows up on a container that a cycle has given up and removed.
    pub fn note_loss(&mut self, lost: &Container, is_requeued: bool) {
        if let Some(request) = lost.request.filter(|_| is_requeued && !lost.is_member) {
            self.requests[request].granted -= 1;
        }
        let Some(app) = lost.gang_app() else { return };
        let Some(Gang { phase: before, containers, .. }) = self.entities[app].gang else { return };
        let phase = match before {
            _ if !lost.is_member => before,
            _ if is_requeued => GangPhase::Stopping(Fate::Requeued),
            GangPhase::Running => GangPhase::Stopping(Fate::Failed),
            _ => before,
        };
        let phase = match phase {
            _ if containers > 0 => phase,
            GangPhase::Running | GangPhase::Stopping(Fate::Requeued) => GangPhase::Pending,
            GangPhase::Stopping(_) => GangPhase::Ended,
            GangPhase::Pending | GangPhase::Ended => phase,
        };
        if phase != before {
            self.set_phase(app, phase);
        }
    }
}

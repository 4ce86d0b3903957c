//! The scheduling rules, as questions about a [`Model`].
//!
//! The numbers of rules are those of "Who may be a victim" in `docs/reference/rules.md`.

use super::quantities::{Quantities, add, fits_within};
use super::starvation::has_elapsed;
use super::{Container, Entity, Id, Model, Node, Request};
use crate::cluster::{Level, ReasonKind};

impl Request<'_> {
    pub fn tightest_level(&self) -> Level {
        let locality = &self.spec.locality;
        if !locality.nodes.is_empty() {
            Level::Node
        } else if !locality.racks.is_empty() {
            Level::Rack
        } else {
            Level::Any
        }
    }

    pub fn level_of(&self, node: &Node) -> Level {
        if self.spec.locality.nodes.contains(node.id) {
            Level::Node
        } else if node.rack.is_some_and(|rack| self.racks.contains(rack)) {
            Level::Rack
        } else {
            Level::Any
        }
    }

    pub fn may_run_on(&self, node: &Node) -> bool {
        let locality = &self.spec.locality;
        let mut wanted = locality.labels.iter();
        node.live
            && !node.unschedulable
            && !self.has_unknown_resource
            && self.level_of(node) <= locality.relax_to
            && !locality.avoid.contains(node.id)
            && wanted
                .all(|(label, values)| values.iter().any(|it| node.labels.get(label) == Some(it)))
    }

    pub fn fits_on(&self, node: &Node) -> bool {
        let fits = |held| fits_within(held, &self.ask, &node.capacity);
        fits(&node.load.usage)
            && fits(&node.load.settled)
            && self.may_run_on(node)
            && self.may_take_room_on(node)
    }
}

impl Entity<'_> {
    pub fn has_room(&self, held: &[i64], ask: &[i64]) -> bool {
        self.max.as_ref().is_none_or(|max| fits_within(held, ask, max))
    }

    pub fn is_below_fair_share(&self) -> bool {
        self.fair.is_unmet(&self.load.settled)
    }

    fn is_short(&self, ask: &[i64]) -> bool {
        self.min_target.is_unmet(&self.load.settled) && self.min_target.counts_some_of(ask)
    }
}

/// Room and locality.
impl Model<'_> {
    pub fn is_waiting(&self, request: &Request) -> bool {
        let holds = |capacity: &Quantities| request.ask.iter().zip(capacity).all(|(a, c)| a <= c);
        let locality = &request.spec.locality;
        request.pending() > 0
            && !self.entities[request.app].held
            && match locality.relax_to {
                Level::Any if locality.labels.is_empty() && locality.avoid.is_empty() => {
                    !request.has_unknown_resource && self.shapes.iter().any(holds)
                }
                _ => self.nodes.iter().any(|n| request.may_run_on(n) && holds(&n.capacity)),
            }
    }

    pub fn fits_every_max(&self, request: &Request) -> bool {
        self.path(request.app).all(|entity| {
            entity.has_room(&entity.load.usage, &request.ask)
                && entity.has_room(&entity.load.settled, &request.ask)
        })
    }

    /// The tightest level at which a unit fits now.
    pub fn level_with_room(&self, request: &Request) -> Option<Level> {
        let roomy =
            self.nodes.iter().filter(|it| request.fits_on(it) && self.has_slot(request, it));
        let levels = roomy.map(|node| request.level_of(node));
        self.fits_every_max(request).then(|| levels.min()).flatten()
    }

    /// Whether a request has waited long enough to be placed at `level`, or need not wait.
    pub fn has_relaxed_to(&self, request: &Request, level: Level) -> bool {
        let steps = level as i64 - request.tightest_level() as i64;
        let starved = |entity: &Entity| {
            entity.is_starved(ReasonKind::FairShare, self.now)
                || entity.is_starved(ReasonKind::MinShare, self.now)
        };
        (self.now - request.made_at).millis() >= steps * self.config.locality_wait.millis()
            || self.path(request.app).any(starved)
    }

    /// The first half of rule 4: whether the unit has room once `victims` are gone from `node`.
    pub fn is_enough(&self, request: &Request, node: &Node, victims: &[&Container]) -> bool {
        let mut on_node = node.load.settled.clone();
        victims.iter().for_each(|victim| add(&mut on_node, &victim.size, -1));
        fits_within(&on_node, &request.ask, &node.capacity)
            && self.entities[request.app].path.iter().all(|&id| {
                self.entities[id].has_room(&self.settled_without(id, victims), &request.ask)
            })
    }

    /// The second half of rule 4: finds a victim without which the others would still be enough.
    pub fn needless_victim<'c>(
        &self,
        request: &Request,
        node: &Node,
        victims: &[&'c Container<'c>],
    ) -> Option<&'c Container<'c>> {
        let rest = |kept: usize| [&victims[..kept], &victims[kept + 1..]].concat();
        let kept = (0..victims.len()).find(|&kept| self.is_enough(request, node, &rest(kept)));
        kept.map(|kept| victims[kept])
    }

    pub fn is_under(&self, entity: Id, container: &Container) -> bool {
        container.app.is_some_and(|app| self.entities[app].path.contains(&entity))
    }

    pub fn settled_without(&self, entity: Id, victims: &[&Container]) -> Quantities {
        let mut settled = self.entities[entity].load.settled.clone();
        for victim in victims.iter().filter(|victim| self.is_under(entity, victim)) {
            add(&mut settled, &victim.size, -1);
        }
        settled
    }
}

/// Who may claim, and from whom.
impl Model<'_> {
    /// The part of an app's path below its lowest common ancestor with `other`.
    pub fn branch(&self, app: Id, other: Id) -> &[Id] {
        let own = &self.entities[app].path;
        let other = &self.entities[other].path;
        &own[own.iter().zip(other).take_while(|(own, other)| own == other).count()..]
    }

    /// Rule 1: the highest entity on `branch` that is starved and owed room, which gives the claim
    /// its cause.
    pub fn cause(&self, request: &Request, branch: &[Id]) -> Option<(Id, ReasonKind)> {
        (0..branch.len()).find_map(|last| {
            let kind = [ReasonKind::MinShare, ReasonKind::FairShare].into_iter().find(|&kind| {
                self.entities[branch[last]].is_starved(kind, self.now)
                    && self.is_owed(request, &branch[..=last], kind)
            });
            Some((branch[last], kind?))
        })
    }

    /// Part of rule 1: whether the last entity of `branch` is owed room, whatever its clocks say.
    pub fn is_owed(&self, request: &Request, branch: &[Id], kind: ReasonKind) -> bool {
        let mut upwards = branch.iter().rev().map(|&id| &self.entities[id]);
        let within_leaf = branch == [request.app];
        match kind {
            _ if within_leaf && !self.entities[request.app].settings.preempt_within_leaf => false,
            ReasonKind::Priority => false,
            ReasonKind::FairShare => upwards.all(Entity::is_below_fair_share),
            ReasonKind::MinShare => {
                upwards.next().is_some_and(|entity| entity.is_short(&request.ask))
                    && upwards.all(|up| up.is_short(&request.ask) || up.is_below_fair_share())
            }
        }
    }

    pub fn is_starved(&self, request: &Request) -> bool {
        let path = &self.entities[request.app].path;
        (1..path.len()).any(|top| self.cause(request, &path[top..]).is_some())
    }

    pub fn is_preemption_off(&self) -> bool {
        let preemption = &self.config.preemption;
        let under = |resource: usize| {
            let usage: i64 = self.live_nodes().map(|node| node.load.usage[resource]).sum();
            let threshold = preemption.utilization_threshold * self.capacity[resource] as f64;
            (usage as f64) < self.snap_to_whole(threshold, resource)
        };
        let mut present = (0..self.resources.len()).filter(|&resource| self.capacity[resource] > 0);
        !preemption.enabled
            || preemption.observe_only
            || (preemption.utilization_threshold > 0.0 && present.all(under))
    }

    pub fn needs_master(&self, request: &Request) -> bool {
        let mut siblings = self.entities[request.app].requests.iter().map(|&id| &self.requests[id]);
        !request.spec.master && siblings.any(|other| other.spec.master && other.pending() > 0)
    }

    /// Part of rule 2: whether the configuration protects a container from preemption.
    pub fn is_protected(&self, container: &Container, app: Id) -> bool {
        let leaf = &self.entities[app].settings;
        !leaf.preemptable
            || !has_elapsed(Some(leaf.min_runtime), container.started_at, self.now)
            || (container.master && self.config.preemption.protect_masters)
    }
}

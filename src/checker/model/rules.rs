//! The scheduling rules, as questions about a [`Model`].
//!
//! The numbers of rules are those of "Who may be a victim" in `docs/reference/rules.md`.

use super::backfill::Access;
use super::gangs::Domain;
use super::quantities::{Quantities, fits_within, times_within};
use super::starvation::has_elapsed;
use super::{Container, Entity, Id, Model, Node, Request, Reservation};
use crate::cluster::{Level, ReasonKind, Role, Time};

impl Request<'_> {
    /// The elastic units of a gang that keeps to one rack prefer no part of it.
    fn keeps_to_rack(&self) -> bool {
        self.within.is_some_and(Domain::is_rack)
    }

    pub fn tightest_level(&self) -> Level {
        let locality = &self.spec.locality;
        if self.keeps_to_rack() {
            Level::Rack
        } else if !locality.nodes.is_empty() {
            Level::Node
        } else if !locality.racks.is_empty() {
            Level::Rack
        } else {
            Level::Any
        }
    }

    pub fn level_of(&self, node: &Node) -> Level {
        if let Some(rack) = self.within.filter(|_| self.keeps_to_rack()) {
            if rack.contains(node) { Level::Rack } else { Level::Any }
        } else if self.spec.locality.nodes.contains(node.id) {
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
            && self.within.is_none_or(|domain| domain.contains(node))
            && !locality.avoid.contains(node.id)
            && wanted
                .all(|(label, values)| values.iter().any(|it| node.labels.get(label) == Some(it)))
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
        let app = &self.entities[request.app];
        request.pending() > 0
            && !app.held
            && match request.role {
                Role::Follower => false,
                Role::Lead => app.gang.is_some_and(|gang| gang.could_fit),
                _ if !locality.has_hard_constraints() && request.within.is_none() => {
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

    /// How many units of a request fit on a node now.
    pub fn units_that_fit(&self, request: &Request, node: &Node, access: &Access) -> i64 {
        if !(node.has_room(&request.unit) && request.may_run_on(node) && access.includes(node)) {
            return 0;
        }
        let held =
            node.load.usage.iter().zip(&node.load.settled).map(|(one, other)| one.max(other));
        let free: Quantities =
            node.capacity.iter().zip(held).map(|(all, held)| all - held).collect();
        times_within(&request.unit, &free).min(self.slots_left(request, node)).max(0)
    }

    /// The tightest level at which a unit fits now. For a gang of one request it is the tightest
    /// level at which all of it does. A gang of several has none, as that cannot be counted.
    pub fn level_with_room(&self, request: &Request) -> Option<Level> {
        let reserved = self.reservations.values().flat_map(|it| it.rooms.keys());
        let reserved = reserved.map(|&node| &self.nodes[node]);
        let access = self.access(request, reserved.filter(|it| it.has_room(&request.unit)));
        let tightest = |nodes: &mut dyn Iterator<Item = &Node>, units: i64| {
            let mut fitting = [0; 3];
            for node in nodes {
                let own = self.units_that_fit(request, node, &access);
                if own > 0 {
                    fitting[request.level_of(node) as usize..].iter_mut().for_each(|it| *it += own);
                }
            }
            [Level::Node, Level::Rack, Level::Any]
                .into_iter()
                .find(|&it| fitting[it as usize] >= units)
        };
        let in_domain = |domain: Vec<Id>| {
            tightest(&mut domain.iter().map(|&id| &self.nodes[id]), request.pending_members())
        };
        match request.role {
            _ if !self.fits_every_max(request) => None,
            Role::Lead if self.parts(request.app).count() > 1 => None,
            Role::Lead => self.domains(request.app).into_iter().filter_map(in_domain).min(),
            _ => tightest(&mut self.nodes.iter(), 1),
        }
    }

    /// Whether a request has waited long enough to be placed at `level`, or need not wait.
    pub fn has_relaxed_to(&self, request: &Request, level: Level) -> bool {
        // A gang waits as its lead would, also for a level at which the lead itself may not run.
        let beyond = request.spec.locality.relax_to as i64 + 1;
        let steps = beyond.min(level as i64) - request.tightest_level() as i64;
        let starved = |entity: &Entity| {
            entity.is_starved(ReasonKind::FairShare, self.now)
                || entity.is_starved(ReasonKind::MinShare, self.now)
        };
        (self.now - request.made_at).millis() >= steps * self.config.locality_wait.millis()
            || self.path(request.app).any(starved)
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

    /// Rule 1: the reason to record for taking from an app, if the request has a cause against it.
    pub fn cause_against(&self, request: &Request, other: Id) -> Option<(Id, ReasonKind)> {
        if self.outranks(request.app, other) && self.may_pull_rank(request) {
            return Some((request.app, ReasonKind::Priority));
        }
        self.cause(request, self.branch(request.app, other))
    }

    /// When the wait began that gives a request a cause.
    pub fn since(&self, request: &Request, (entity, kind): (Id, ReasonKind)) -> Option<Time> {
        match kind {
            ReasonKind::Priority => Some(request.made_at),
            _ => self.entities[entity].clock(kind).0,
        }
    }

    /// Whether an app's priority gives it a cause against another, whatever the age of its request.
    pub fn outranks(&self, app: Id, other: Id) -> bool {
        self.entities[app].priority > self.entities[other].priority
            && self.leaf(app) == self.leaf(other)
            && self.entities[app].settings.preempt_within_leaf
    }

    /// Whether a request is old enough for the cause `priority`.
    pub fn may_pull_rank(&self, request: &Request) -> bool {
        let timeout = self.entities[request.app].settings.fair_share_timeout.0;
        has_elapsed(timeout, request.made_at, self.now)
    }

    /// The priorities below an app's own at which an unfinished app of its leaf has a container.
    pub fn lower_priorities(&self, app: Id) -> impl Iterator<Item = &i32> {
        let counts = &self.entities[self.leaf(app)].containers_by_priority;
        counts.range(..self.entities[app].priority).map(|(priority, _)| priority)
    }

    /// Whether an app's priority gives it a cause against one that has a container or a reservation.
    pub fn outranks_a_holder(&self, app: Id) -> bool {
        let is_reserver = |(&other, reservation): (&Id, &Reservation)| {
            self.outranks(app, other) && self.is_waiting(&self.requests[reservation.request])
        };
        self.entities[app].settings.preempt_within_leaf
            && (self.lower_priorities(app).next().is_some()
                || self.reservations.iter().any(is_reserver))
    }

    /// The highest entity on `branch` that is starved and owed room, which gives the claim
    /// its cause.
    fn cause(&self, request: &Request, branch: &[Id]) -> Option<(Id, ReasonKind)> {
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
            ReasonKind::Priority | ReasonKind::Unrecognized(_) => false,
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
            || (self.outranks_a_holder(request.app) && self.may_pull_rank(request))
    }

    pub fn is_preemption_off(&self, request: &Request) -> bool {
        let preemption = &self.config.preemption;
        let under = |resource: usize| {
            let usage: i64 = self.live_nodes().map(|node| node.load.usage[resource]).sum();
            let threshold = preemption.utilization_threshold * self.capacity[resource] as f64;
            (usage as f64) < self.snap_to_whole(threshold, resource)
        };
        let mut present = (0..self.resources.len()).filter(|&resource| self.capacity[resource] > 0);
        !preemption.enabled
            || preemption.observe_only
            || request.spec.never_preempts
            || (preemption.utilization_threshold > 0.0 && present.all(under))
    }

    pub fn needs_master(&self, request: &Request) -> bool {
        let mut siblings = self.entities[request.app].requests.iter().map(|&id| &self.requests[id]);
        !request.spec.master
            && request.role == Role::Single
            && siblings.any(|other| other.spec.master && other.pending() > 0)
    }

    /// Part of rule 2: whether the configuration or its node protects a container from preemption.
    pub fn is_protected(&self, container: &Container, app: Id) -> bool {
        let leaf = &self.entities[app].settings;
        !leaf.preemptable
            || container.protected
            || !has_elapsed(Some(leaf.min_runtime), container.started_at, self.now)
            || (container.master && self.config.preemption.protect_masters)
    }
}

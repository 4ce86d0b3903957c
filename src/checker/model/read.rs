//! Copies the primary data of a cluster into a [`Model`].

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::equivalence::{Representative, granted, unplaced_members};
use super::gangs::Gang;
use super::quantities::{Quantities, ShortVec, Threshold, zeros};
use super::{
    Claim, Container, ContainerState, Entity, Hold, Id, Load, Lookup, Model, Node, Request,
    Reservation, Settings,
};
use crate::cluster::config::QueueConfig;
use crate::cluster::{
    self, Clocks, Cluster, Defaults, MEMORY, Owner, Phase, Policy, Resources, Role, Span, Time,
    VCORES,
};

impl Settings {
    fn of(defaults: &Defaults) -> Self {
        Self {
            policy: defaults.policy,
            preemptable: defaults.preemptable,
            preempt_within_leaf: defaults.preempt_within_leaf,
            floor: defaults.floor,
            patience: defaults.patience,
            rank_by: defaults.rank_by,
            fair_share_threshold: defaults.fair_share_threshold,
            fair_share_timeout: defaults.fair_share_timeout,
            min_share_timeout: defaults.min_share_timeout,
            grace: defaults.grace,
            min_runtime: defaults.min_runtime,
            max_master_share: defaults.max_master_share,
        }
    }

    fn overridden_by(self, own: &QueueConfig) -> Self {
        Self {
            policy: own.policy.unwrap_or(self.policy),
            preemptable: own.preemptable.unwrap_or(self.preemptable),
            preempt_within_leaf: own.preempt_within_leaf.unwrap_or(self.preempt_within_leaf),
            floor: own.floor.unwrap_or(self.floor),
            patience: own.patience.unwrap_or(self.patience),
            rank_by: own.rank_by.unwrap_or(self.rank_by),
            fair_share_threshold: own.fair_share_threshold.unwrap_or(self.fair_share_threshold),
            fair_share_timeout: own.fair_share_timeout.unwrap_or(self.fair_share_timeout),
            min_share_timeout: own.min_share_timeout.unwrap_or(self.min_share_timeout),
            grace: own.grace.unwrap_or(self.grace),
            min_runtime: own.min_runtime.unwrap_or(self.min_runtime),
            max_master_share: own.max_master_share.unwrap_or(self.max_master_share),
        }
    }
}

impl<'a> Model<'a> {
    pub fn read(cluster: &'a Cluster, apps: &[Representative], now: Time) -> Self {
        let recent = cluster.recent_victims.iter().filter(|(at, _)| now - **at < Span::seconds(60));
        let mut model = Self {
            now,
            config: &cluster.config,
            resources: resource_names(cluster),
            capacity: Quantities::new(),
            slots: 0,
            shapes: BTreeSet::new(),
            entities: Vec::with_capacity(cluster.queues.len() + apps.len()),
            nodes: Vec::with_capacity(cluster.nodes.len()),
            requests: Vec::with_capacity(apps.len()),
            claims: BTreeMap::new(),
            reservations: BTreeMap::new(),
            recent_victims: recent.map(|(_, count)| count).sum(),
            slots_taken: 0,
            steady: Default::default(),
            lookup: Lookup {
                queues: Default::default(),
                nodes: Default::default(),
                cluster,
                apps: vec![0; cluster.apps.slots()],
                requests: vec![0; cluster.requests.slots()],
            },
        };
        model.read_queues(cluster);
        model.read_nodes(cluster);
        model.read_apps(cluster, apps);
        model.read_requests(cluster, apps);
        model.read_gangs(cluster, apps);
        model.read_claims(cluster);
        for (node, (_, row)) in cluster.nodes.iter().enumerate() {
            for container in &row.containers {
                model.add_container(model.container(cluster, node, container));
            }
        }
        model.read_reservations(cluster);
        model
    }

    fn read_gangs(&mut self, cluster: &'a Cluster, apps: &[Representative]) {
        for representative in apps {
            let Some(gang) = &cluster.apps[representative.app].gang else { continue };
            let app = self.lookup.apps[representative.app.slot()];
            self.entities[app].gang =
                Some(Gang { phase: gang.phase, containers: 0, staying: 0, could_fit: false });
            self.confine(app, gang.started.as_ref().and_then(|it| it.domain.as_ref()));
            self.assign_roles(app);
        }
    }

    fn read_claims(&mut self, cluster: &'a Cluster) {
        for claim in cluster.claims.values() {
            let copy = Claim {
                request: self.lookup.requests[claim.request.slot()],
                is_for_gang: claim.is_for_gang,
                holds: self.holds(cluster, &claim.holds),
                victim_nodes: BTreeSet::new(),
                kill_at: claim.kill_at,
                due: claim.due,
                spared: false,
            };
            self.add_claim(claim.id, copy);
        }
    }

    fn read_reservations(&mut self, cluster: &'a Cluster) {
        for reservation in cluster.reservations.values() {
            let request = self.lookup.requests[reservation.request.slot()];
            let holds = self.holds(cluster, &reservation.holds);
            let copy = self.reservation_of(holds, request, reservation.is_for_gang);
            self.add_reservation(Reservation { progress_at: reservation.progress_at, ..copy });
        }
    }

    fn holds(&self, cluster: &Cluster, holds: &[cluster::Hold]) -> Vec<Hold> {
        let copy = |hold: &cluster::Hold| Hold {
            request: self.lookup.requests[hold.request.slot()],
            node: self.lookup.nodes[&*cluster.nodes[hold.node].id],
        };
        holds.iter().map(copy).collect()
    }

    fn amounts(&self, resources: &Resources) -> Quantities {
        let mut amounts = zeros(self.resources.len());
        for (name, amount) in resources.iter() {
            if let Some(resource) = self.resources.iter().position(|resource| **resource == **name)
            {
                amounts[resource] = amount as i64;
            }
        }
        amounts
    }

    fn read_queues(&mut self, cluster: &'a Cluster) {
        let mut names = BTreeSet::from(["root"]);
        for name in self.config.queues.keys() {
            names.extend(name.match_indices('.').map(|(dot, _)| &name[..dot]).chain([&**name]));
        }
        if names.len() == 1 {
            names.insert("root.default");
        }
        names.extend(cluster.on_demand.keys().map(|name| &**name));
        for name in names {
            let parent = name.rfind('.').map(|dot| self.lookup.queues[&name[..dot]]);
            let own = match (cluster.on_demand.get(name), parent) {
                (Some(&is_parent), Some(above)) => self.on_demand(above, is_parent),
                _ => self.config.queues.get(name).cloned().unwrap_or_default(),
            };
            let queue =
                self.add_entity(parent, name, None, own.weight.unwrap_or(cluster.defaults.weight));
            self.entities[queue].settings =
                Rc::new(self.entities[queue].settings.overridden_by(&own));
            self.entities[queue].written = Some(Rc::new(own));
            self.lookup.queues.insert(name, queue);
        }
        for (_, queue) in cluster.queues.iter() {
            let entity = &mut self.entities[self.lookup.queues[&*queue.name]];
            entity.clocks = queue.clocks;
            entity.logged = queue.clocks;
        }
    }

    fn on_demand(&self, above: Id, is_parent: bool) -> QueueConfig {
        let tables = self.path(above).filter_map(|queue| queue.written.as_ref()?.on_demand.clone());
        let table = tables.last().unwrap_or_default();
        QueueConfig {
            weight: table.weight,
            min: table.min,
            max: table.max,
            max_running_apps: table.max_running_apps,
            policy: if is_parent && table.policy == Some(Policy::Fifo) {
                None
            } else {
                table.policy
            },
            ..QueueConfig::default()
        }
    }

    fn read_apps(&mut self, cluster: &'a Cluster, apps: &[Representative]) {
        let mut leaves = vec![None; cluster.queues.slots()];
        for &Representative { app: key, multiplicity, .. } in apps {
            let app = &cluster.apps[key];
            let leaf = &*cluster.queues[app.queue].name;
            let parent = *leaves[app.queue.slot()].get_or_insert_with(|| self.lookup.queues[leaf]);
            let id = self.add_entity(Some(parent), leaf, Some(&app.id), app.spec.weight);
            let entity = &mut self.entities[id];
            entity.clocks = app.clocks;
            entity.logged = app.clocks;
            entity.multiplicity = multiplicity;
            entity.priority = app.spec.priority;
            entity.finished = app.finished.is_some();
            entity.user = app.spec.counted_user();
            entity.held = app.held;
            entity.awaits = app.awaits.clone();
            entity.backs_off_until = app.backoff.until;
            self.lookup.apps[key.slot()] = id;
        }
    }

    fn add_entity(
        &mut self,
        parent: Option<Id>,
        queue: &'a str,
        app: Option<&'a str>,
        weight: f64,
    ) -> Id {
        let id = self.entities.len();
        let (mut path, settings) = match parent.map(|parent| &mut self.entities[parent]) {
            Some(parent) => {
                parent.children.push(id);
                (ShortVec::from_slice(&parent.path), parent.settings.clone())
            }
            None => (ShortVec::new(), Rc::new(Settings::of(&self.lookup.cluster.defaults))),
        };
        path.push(id);
        self.entities.push(Entity {
            queue,
            app,
            path,
            children: Vec::new(),
            requests: ShortVec::new(),
            settings,
            weight,
            priority: 0,
            containers_by_priority: BTreeMap::new(),
            gang: None,
            multiplicity: 1,
            written: None,
            user: None,
            held: false,
            awaits: Default::default(),
            backs_off_until: Time::default(),
            finished: false,
            load: Load::none(self.resources.len()),
            slots_taken: 0,
            max: None,
            share: ShortVec::new(),
            fair: Threshold::default(),
            min_target: Threshold::default(),
            clocks: Clocks::default(),
            logged: Clocks::default(),
        });
        id
    }

    fn read_nodes(&mut self, cluster: &'a Cluster) {
        for (_, node) in cluster.nodes.iter() {
            self.lookup.nodes.insert(&node.id, self.nodes.len());
            self.nodes.push(Node {
                id: &node.id,
                live: true,
                rack: node.rack.as_ref(),
                labels: &node.labels,
                address: node.address.as_ref(),
                unschedulable: cluster.cordons.contains_key(&node.id) || node.unresponsive,
                draining: cluster.cordons.get(&node.id).is_some_and(|it| it.cordon.drain),
                reserved_by: None,
                held_slots: 0,
                capacity: self.amounts(&node.capacity.named),
                load: Load::none(self.resources.len()),
                containers: Vec::with_capacity(node.containers.len()),
            });
        }
    }

    fn read_requests(&mut self, cluster: &'a Cluster, apps: &[Representative]) {
        for (id, &key) in apps.iter().flat_map(|app| &app.requests).enumerate() {
            let request = &cluster.requests[key];
            let app = self.lookup.apps[request.app.slot()];
            let spec = &*request.sent;
            let implied = spec.locality.nodes.iter().filter_map(|name| {
                match self.lookup.nodes.get(&**name) {
                    Some(&node) => self.nodes[node].rack,
                    None => cluster.departed_rack(name),
                }
            });
            let ask = self.amounts(&spec.resources);
            let mut racks = BTreeSet::new();
            racks.extend(spec.locality.racks.iter().chain(implied));
            let known = ask.iter().filter(|&&amount| amount > 0).count();
            self.requests.push(Request {
                id: &request.id,
                position: id,
                seq: request.seq,
                app,
                made_at: request.made_at,
                spec,
                role: Role::Single,
                unit: ask.clone(),
                ask,
                time_limit: request.time_limit,
                within: None,
                has_unknown_resource: known < spec.resources.names().count(),
                racks,
                withdrawn: request.withdrawn,
                granted: granted(request),
                unplaced_members: unplaced_members(request),
                claims: 0,
                blocked_since: request.waited.since,
                lapses: request.waited.lapses,
                lapsed_on: request.waited.lapsed_on.iter().map(|(id, &it)| (id, it)).collect(),
                was_served: false,
            });
            self.entities[app].requests.push(id);
            self.lookup.requests[key.slot()] = id;
        }
    }

    fn container(
        &self,
        cluster: &Cluster,
        node: Id,
        container: &'a cluster::Container,
    ) -> Container<'a> {
        let (app, unit) = match container.owner {
            Owner::App { app, unit } => (Some(self.lookup.apps[app.slot()]), unit),
            Owner::Unregistered(_) | Owner::Rejected(_) => (None, None),
        };
        let (state, preemption) = match &container.phase {
            Phase::Running => (ContainerState::Running, None),
            Phase::Warned(preemption) => (ContainerState::Warned, Some(*preemption)),
            &Phase::Stopping { cause, kill_at, .. } => {
                (ContainerState::Stopping { cause, kill_at }, None)
            }
            Phase::Killing(kill) if kill.stuck => (ContainerState::Stuck, kill.preemption),
            Phase::Killing(kill) => {
                (ContainerState::Killing { since: kill.since }, kill.preemption)
            }
        };
        let request = unit.map(|unit| &self.requests[self.lookup.requests[unit.request.slot()]]);
        let members = request.map_or(0, |request| request.spec.min_count);
        Container {
            id: &container.id,
            node,
            app,
            request: request.map(|request| request.position),
            is_of_gang: members > 0,
            is_member: unit.is_some_and(|unit| unit.index < members),
            limit_at: request.and_then(|it| Some(container.started_at + it.time_limit?)),
            size: self.amounts(&container.size.named),
            master: container.master,
            started_at: container.started_at,
            at_stake_since: container.at_stake_since,
            reported: container.reported,
            protected: container.protected,
            placed_this_cycle: false,
            state,
            claim: preemption.map(|id| cluster.preemptions[&id].claim),
        }
    }
}

fn resource_names(cluster: &Cluster) -> Vec<&str> {
    let on_nodes = cluster.nodes.iter().flat_map(|(_, node)| {
        node.containers.iter().map(|container| &container.size).chain([&node.capacity])
    });
    let held = cluster.claims.values().flat_map(|claim| &claim.holds).map(|hold| &hold.ask);
    let mut resources = vec![MEMORY, VCORES];
    for name in on_nodes.chain(held).flat_map(|size| size.named.names()) {
        if !resources.contains(&&**name) {
            resources.push(name);
        }
    }
    resources
}

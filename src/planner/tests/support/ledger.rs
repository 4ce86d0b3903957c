//! What a log says is running, claimed and reserved. It uses neither a `Cluster` nor the checker.

use std::collections::BTreeMap;
use std::iter::successors;
use std::sync::Arc;

use uuid::Uuid;

use crate::cluster::config::QueueConfig;
use crate::cluster::event::{Configured, Member};
use crate::cluster::{Event, KillCause, Name, Resources, Span, Time};

#[derive(Default)]
pub struct Ledger {
    pub now: Time,
    configured: Option<Arc<Configured>>,
    capacities: BTreeMap<Name, Resources>,
    leaves: BTreeMap<Name, Name>,
    /// The requests, by app and id.
    pub requests: BTreeMap<(Name, Name), Request>,
    /// The containers, by node and id.
    pub containers: BTreeMap<(Name, Name), Container>,
    pub claims: BTreeMap<Uuid, Held>,
    /// The reservations, by app.
    pub reservations: BTreeMap<Name, Held>,
}

pub struct Request {
    resources: Resources,
    time_limit: Option<Span>,
    pub min_count: u32,
    pub withdrawn: bool,
}

pub struct Container {
    pub app: Option<Name>,
    size: Resources,
    limit_at: Option<Time>,
    pub is_of_gang: bool,
    pub is_member: bool,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    Victim(Uuid),
    Stopping(KillCause, Time),
    Killing,
    Stuck,
}

/// The room of a claim or a reservation.
pub struct Held {
    pub app: Name,
    pub request: Name,
    pub is_for_gang: bool,
    /// The node and the size of each unit.
    units: Vec<(Name, Resources)>,
}

impl Held {
    pub fn is_on(&self, node: &Name) -> bool {
        self.on(node).next().is_some()
    }

    fn on(&self, node: &Name) -> impl Iterator<Item = &Resources> {
        self.units.iter().filter(move |(own, _)| own == node).map(|(_, size)| size)
    }
}

impl Ledger {
    pub fn apply(&mut self, now: Time, event: &Event) {
        self.now = now;
        match event {
            Event::Configured(it) => self.configured = Some(it.clone()),
            Event::NodeJoined(it) | Event::NodeChanged(it) => {
                self.capacities.insert(it.node.clone(), it.capacity.clone());
            }
            Event::NodeCordoned(it) if !it.cordon.drain => self.lift_drain(&it.node),
            Event::NodeUncordoned(it) => self.lift_drain(&it.node),
            Event::AppRegistered(it) => {
                _ = self.leaves.insert(it.app.clone(), it.spec.queue.clone())
            }
            Event::RequestMade(it) => {
                let request = Request {
                    resources: it.spec.resources.clone(),
                    time_limit: it.spec.time_limit.or(it.default_time_limit),
                    min_count: it.spec.min_count,
                    withdrawn: false,
                };
                self.requests.insert((it.app.clone(), it.request.clone()), request);
            }
            Event::RequestChanged(it) => {
                let request = self.request_mut(&it.app, &it.request);
                (request.min_count, request.withdrawn) = (it.min_count, false);
            }
            Event::RequestWithdrawn(it) => self.request_mut(&it.app, &it.request).withdrawn = true,
            Event::ClaimMade(it) => {
                self.claims
                    .insert(it.claim, self.held(&it.app, &it.request, &it.node, &it.members));
            }
            Event::ClaimDropped(it) => _ = self.claims.remove(&it.claim),
            Event::ReservationMade(it) => {
                let held = self.held(&it.app, &it.request, &it.node, &it.members);
                self.reservations.insert(it.app.clone(), held);
            }
            Event::ReservationEnded(it) => _ = self.reservations.remove(&it.app),
            _ => self.apply_to_containers(event),
        }
    }

    fn apply_to_containers(&mut self, event: &Event) {
        let (node, id, container) = match event {
            Event::ContainerPlaced(it) => {
                self.claims.retain(|&id, _| it.claim != Some(id));
                (&it.node, &it.container, Some(self.unit(&it.app, &it.request, it.index, self.now)))
            }
            Event::ContainerAdopted(it) => {
                let container = match it.app.as_ref().zip(it.unit.as_ref()) {
                    Some((app, unit)) => self.unit(app, &unit.request, unit.index, it.started_at),
                    None => stray(&it.app, &it.resources, State::Running),
                };
                (&it.node, &it.container, Some(container))
            }
            Event::ContainerRejected(it) => {
                (&it.node, &it.container, Some(stray(&it.app, &it.resources, State::Killing)))
            }
            Event::ContainerEnded(it) => (&it.node, &it.container, None),
            _ => return self.apply_to_states(event),
        };
        match container {
            Some(container) => self.containers.insert((node.clone(), id.clone()), container),
            None => self.containers.remove(&(node.clone(), id.clone())),
        };
    }

    fn apply_to_states(&mut self, event: &Event) {
        let (node, id, state) = match event {
            Event::GraceExtended(it) => match self.container(&it.node, &it.container).state {
                State::Stopping(cause, _) => {
                    (&it.node, &it.container, State::Stopping(cause, it.kill_at))
                }
                _ => return,
            },
            Event::KillOrdered(it)
                if self.container(&it.node, &it.container).state != State::Stuck =>
            {
                (&it.node, &it.container, State::Killing)
            }
            Event::DrainWarned(it) => {
                (&it.node, &it.container, State::Stopping(KillCause::Drained, it.kill_at))
            }
            Event::StopWarned(it) => {
                (&it.node, &it.container, State::Stopping(it.cause, it.kill_at))
            }
            Event::VictimWarned(it) => (&it.node, &it.container, State::Victim(it.claim)),
            Event::VictimSpared(it) => (&it.node, &it.container, State::Running),
            Event::ContainerStuck(it) => (&it.node, &it.container, State::Stuck),
            _ => return,
        };
        self.containers.get_mut(&(node.clone(), id.clone())).unwrap().state = state;
    }

    pub fn container(&self, node: &Name, id: &Name) -> &Container {
        &self.containers[&(node.clone(), id.clone())]
    }

    pub fn request(&self, app: &Name, id: &Name) -> &Request {
        &self.requests[&(app.clone(), id.clone())]
    }

    fn request_mut(&mut self, app: &Name, id: &Name) -> &mut Request {
        self.requests.get_mut(&(app.clone(), id.clone())).unwrap()
    }

    /// The containers of an app's gang, with their ids.
    pub fn gang(&self, app: &Name) -> impl Iterator<Item = (&Name, &Container)> {
        let all = self.containers.iter().map(|((_, id), container)| (id, container));
        all.filter(move |(_, it)| it.is_of_gang && it.app.as_ref() == Some(app))
    }

    fn unit(&self, app: &Name, request: &Name, index: u32, started_at: Time) -> Container {
        let request = self.request(app, request);
        Container {
            limit_at: request.time_limit.map(|limit| started_at + limit),
            is_of_gang: request.min_count > 0,
            is_member: index < request.min_count,
            ..stray(&Some(app.clone()), &request.resources, State::Running)
        }
    }

    fn held(&self, app: &Name, request: &Name, node: &Name, members: &[Member]) -> Held {
        let unit =
            |request, node: &Name| (node.clone(), self.request(app, request).resources.clone());
        let units = match members {
            [] => vec![unit(request, node)],
            _ => members.iter().map(|it| unit(&it.request, &it.node)).collect(),
        };
        Held { app: app.clone(), request: request.clone(), is_for_gang: !members.is_empty(), units }
    }

    fn lift_drain(&mut self, node: &Name) {
        for (_, it) in self.containers.iter_mut().filter(|((own, _), _)| own == node) {
            if matches!(it.state, State::Stopping(KillCause::Drained, _)) && !it.is_member {
                it.state = State::Running;
            }
        }
    }

    /// What the configuration says of an app's leaf and of each queue above it.
    fn path(&self, app: &Name) -> impl Iterator<Item = &QueueConfig> {
        let names = successors(Some(&*self.leaves[app]), |name| Some(name.rsplit_once('.')?.0));
        names.filter_map(|name| self.configured.as_ref()?.config.queues.get(name))
    }

    pub fn is_under_a_max(&self, app: &Name) -> bool {
        self.path(app).any(|it| it.max.is_some() || it.on_demand.iter().any(|it| it.max.is_some()))
    }

    fn due_to_end(&self, container: &Container) -> Option<Time> {
        match container.state {
            State::Stopping(_, kill_at) => Some(kill_at),
            State::Killing => Some(self.now),
            State::Stuck => None,
            State::Running | State::Victim(_) => {
                let limit_at = container.limit_at?;
                let own = self.path(container.app.as_ref()?).find_map(|queue| queue.grace);
                Some(limit_at + own.unwrap_or(self.configured.as_ref()?.defaults.grace))
            }
        }
    }

    pub fn start_time(&self, reservation: &Held) -> Option<Time> {
        let ends = self.containers.values().filter_map(|it| self.due_to_end(it));
        let fits_at = |&at: &Time| {
            reservation.units.iter().all(|(node, ask)| {
                ask.names().all(|resource| self.fits(reservation, node, resource, at))
            })
        };
        ends.chain([self.now]).map(|at| at.max(self.now)).filter(fits_at).min()
    }

    /// Whether both usage and settled leave a reservation its amount of a resource on a node.
    fn fits(&self, reservation: &Held, node: &Name, resource: &Name, at: Time) -> bool {
        let amount =
            |size: &Resources| size.iter().find(|it| it.0 == resource).map_or(0, |it| it.1);
        let there = self.containers.iter().filter(|((own, _), _)| own == node).map(|(_, it)| it);
        let left: Vec<_> =
            there.filter(|it| self.due_to_end(it).is_none_or(|end| end > at)).collect();
        let usage: u64 = left.iter().map(|it| amount(&it.size)).sum();
        let staying = left.iter().filter(|it| matches!(it.state, State::Running | State::Stuck));
        let claimed = self.claims.values().flat_map(|claim| claim.on(node));
        let settled: u64 = staying.map(|it| &it.size).chain(claimed).map(amount).sum();
        let wanted: u64 = reservation.on(node).map(amount).sum();
        usage.max(settled) + wanted <= amount(&self.capacities[node])
    }
}

fn stray(app: &Option<Name>, size: &Resources, state: State) -> Container {
    let (app, size) = (app.clone(), size.clone());
    Container { app, size, limit_at: None, is_of_gang: false, is_member: false, state }
}

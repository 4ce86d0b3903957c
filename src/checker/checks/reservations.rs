//! Judging reservations.

use super::{Audit, Followed};
use crate::checker::Rule;
use crate::checker::model::amounts::{Amounts, Line, within};
use crate::checker::model::starvation::has_run;
use crate::checker::model::{Id, Node, Request, World};
use crate::cluster::event::{ReservationEnded, ReservationMade};
use crate::cluster::{Name, ReservationEnd, Rules, Span, Time};

/// By name, since its app may be one that another stands for.
#[derive(Clone)]
pub struct Reserved<'a> {
    pub app: &'a str,
    pub request: &'a Name,
    pub leaf: Id,
    pub ask: Amounts,
    pub lapses: usize,
    pub progress_at: Time,
}

impl Request<'_> {
    pub fn may_take_room_on(&self, node: &Node) -> bool {
        node.reserved.as_ref().is_none_or(|it| (it.app, it.request) == (self.app_id, self.id))
    }

    pub fn lacking_on(&self, node: &Node) -> Amounts {
        let lacks = |(kind, &ask): (usize, &i64)| match ask {
            0 => 0,
            _ => (node.load.settled[kind] + ask - node.capacity[kind]).max(0),
        };
        self.ask.iter().enumerate().map(lacks).collect()
    }

    pub fn could_reserve(&self, node: &Node) -> bool {
        let holds = self.ask.iter().zip(&node.capacity).all(|(ask, all)| ask <= all);
        holds && self.may_run_on(node)
    }
}

impl World<'_> {
    pub fn reservations(&self) -> impl Iterator<Item = &Reserved<'_>> {
        self.nodes.iter().filter_map(|node| node.reserved.as_ref())
    }

    pub fn most_reservations(&self) -> usize {
        1.max(self.live_nodes().count() / 10)
    }

    /// Whether a claim with no victims may have the room on a node.
    pub fn yields_room(&self, node: &Node, request: &Request) -> bool {
        request.may_take_room_on(node)
            || node.reserved.as_ref().is_some_and(|reserved| {
                let branch = self.branch(request.app, reserved.leaf);
                branch.len() > 1 && self.cause(request, branch).is_some()
            })
    }

    pub fn has_lapsed(&self, node: &Node, reserved: &Reserved) -> bool {
        let least = if self.ids.cluster.rules == Rules::First { 0 } else { 1_000 };
        let doubled =
            |first: Span| Span::from_millis(first.millis().max(least) << reserved.lapses.min(12));
        let fits = |held| within(held, &reserved.ask, &node.capacity);
        has_run(self.config.reservation_timeout.0.map(doubled), reserved.progress_at, self.now)
            && !(fits(&node.load.usage) && fits(&node.load.settled))
    }

    /// All but that it has no victims, and which node it takes.
    pub fn may_reserve(&self, request: &Request) -> bool {
        let since = request.blocked_since.unwrap_or(self.now);
        has_run(self.config.reserve_after.0, since, self.now)
            && request.pending() > request.claims
            && self.fits_every_max(request)
            && self.reservations().count() < self.most_reservations()
            && self.reservations().all(|other| other.app != request.app_id)
    }
}

impl Audit<'_> {
    pub fn reserved(&mut self, made: &ReservationMade) -> Followed {
        let (id, request) = (self.node(&made.node)?, self.request(&made.app, &made.request)?);
        let (world, node) = (&self.world, &self.world.nodes[id]);
        let request = &world.requests[request];
        let lacking = Line(request.lacking_on(node).iter().map(|&it| Some(it as f64)).collect());
        let recorded = made.lacking.iter().map(|(name, &it)| (name.clone(), it as f64)).collect();
        let legal = world.may_reserve(request)
            && node.reserved.is_none()
            && request.could_reserve(node)
            && world.portion_agrees(&recorded, &lacking);
        self.findings.require(legal, Rule::Reservation, || {
            format!("{} may not reserve {} as recorded", world.title(request), node.id)
        });
        let path = &world.entities[request.app].path;
        self.world.nodes[id].reserved = Some(Reserved {
            app: request.app_id,
            request: request.id,
            leaf: path[path.len() - 2],
            ask: request.ask.clone(),
            lapses: request.lapsed_on.len(),
            progress_at: world.now,
        });
        Ok(())
    }

    pub fn unreserved(&mut self, ended: &ReservationEnded) -> Followed {
        let (node, request) = (self.node(&ended.node)?, self.request(&ended.app, &ended.request)?);
        let reserved = self.world.nodes[node].reserved.take();
        let reserved = reserved.filter(|it| (it.app, it.request) == (&*ended.app, &ended.request));
        let reserved = reserved.ok_or("there is no such reservation")?;
        if ended.cause == ReservationEnd::NoProgress {
            let has_lapsed = self.world.has_lapsed(&self.world.nodes[node], &reserved);
            self.findings.require(has_lapsed, Rule::Reservation, || {
                format!("the reservation of {} has not lapsed", ended.node)
            });
            self.world.requests[request].lapsed_on.push(ended.node.clone());
        }
        Ok(())
    }
}

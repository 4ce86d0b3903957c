//! Which reservations end, and which are made.

use super::{Expected, Reasons};
use crate::checker::checks::Audit;
use crate::checker::model::{Id, Node, Request, State, World};
use crate::cluster::{Event, ReservationEnd, WaitReason};

impl Audit<'_> {
    pub(super) fn review_reservations(&mut self) -> Expected {
        let mut kept = 0;
        for (id, node) in self.world.reserving() {
            let world = &self.world;
            let (request, node) = (&world.requests[id], &world.nodes[node]);
            let is_off = world.config.reserve_after.0.is_none();
            let causes = [
                (is_off || request.pending() <= request.claims, ReservationEnd::Unwanted),
                (!request.could_reserve(node), ReservationEnd::NodeUnavailable),
                (
                    node.reserved.iter().any(|it| world.has_lapsed(node, it)),
                    ReservationEnd::NoProgress,
                ),
                (kept == world.most_reservations(), ReservationEnd::TooMany),
            ];
            match causes.into_iter().find(|(applies, _)| *applies) {
                Some((_, cause)) => self.expect_end(id, cause)?,
                None => kept += 1,
            }
        }
        Ok(())
    }

    pub(super) fn reserve(&mut self, blocked: &Reasons) -> Expected {
        use WaitReason::{Patience, PreemptionOff, Protected, RateLimit, VictimFloor};
        while let [Event::PreemptionAdvised(_), ..] = self.rest {
            self.step();
        }
        let is_stuck = |world: &World, id| {
            matches!(
                blocked.get(&world.key(id)),
                Some(VictimFloor | Patience | Protected | RateLimit | PreemptionOff)
            )
        };
        for (id, _) in self.world.reserving() {
            if self.world.requests[id].was_served {
                self.expect_end(id, ReservationEnd::Served)?;
            } else if !is_stuck(&self.world, id) {
                self.expect_end(id, ReservationEnd::Unwanted)?;
            }
        }

        let world = &self.world;
        let mut due: Vec<_> = (0..world.requests.len()).filter(|&id| is_stuck(world, id)).collect();
        due.retain(|&id| world.site(&world.requests[id]).is_some());
        due.sort_by_key(|&id| {
            let (request, cluster) = (&world.requests[id], world.ids.cluster);
            let made =
                cluster.request_key(request.app_id, request.id).map(|it| cluster.requests[it].seq);
            (request.blocked_since.unwrap_or(world.now), made)
        });
        for id in due {
            let (world, request) = (&self.world, &self.world.requests[id]);
            let Some(site) = world.site(request) else { continue };
            match self.rest.first() {
                Some(Event::ReservationMade(made))
                    if self.request(&made.app, &made.request)? == id && made.node == *site.id =>
                {
                    self.step();
                }
                _ => return Err(format!("{} should reserve {}", world.title(request), site.id)),
            }
        }
        Ok(())
    }

    fn expect_end(&mut self, id: Id, cause: ReservationEnd) -> Expected {
        match self.rest.first() {
            Some(Event::ReservationEnded(ended))
                if self.request(&ended.app, &ended.request)? == id && ended.cause == cause =>
            {
                self.step();
                Ok(())
            }
            _ => Err(format!("the reservation of {:?} should end as {cause}", self.world.key(id))),
        }
    }
}

impl World<'_> {
    /// Each request that has a reservation, with its node, from the earliest app.
    fn reserving(&self) -> Vec<(Id, Id)> {
        let holder = |(id, node): (Id, &Node)| {
            let reserved = node.reserved.as_ref()?;
            Some((self.request_named(reserved.app, reserved.request)?, id))
        };
        let mut all: Vec<_> = self.nodes.iter().enumerate().filter_map(holder).collect();
        all.sort_by_key(|&(request, _)| self.requests[request].app);
        all
    }

    fn site(&self, request: &Request) -> Option<&Node<'_>> {
        let rank = |node: &&Node| {
            let lacking = request.lacking_on(node).into_iter().zip(&self.capacity);
            let parts =
                lacking.map(|(lacks, &all)| (lacks as f64 / all.max(1) as f64 * 1e9).round());
            let lapses = request.lapsed_on.iter().filter(|&id| id == node.id).count();
            let joined =
                self.ids.cluster.node_key(node.id).map(|it| self.ids.cluster.nodes[it].seq);
            (lapses, parts.fold(0.0, f64::max) as u64, joined)
        };
        let open =
            self.nodes.iter().filter(|it| it.reserved.is_none() && request.could_reserve(it));
        let node = open.min_by_key(rank).filter(|_| self.may_reserve(request))?;
        let lacking = request.lacking_on(node);
        let mut staying =
            node.containers.iter().filter(|it| matches!(it.state, State::Running | State::Stuck));
        staying
            .any(|it| it.size.iter().zip(&lacking).any(|(has, lacks)| has < lacks))
            .then_some(node)
    }
}

//! Works out which reservations should end, and which should be made.

use super::{Expected, Reasons};
use crate::checker::checks::CycleCheck;
use crate::checker::model::{ContainerState, Id, Model, Node, Request};
use crate::cluster::{Event, ReservationEnd, WaitReason};

impl CycleCheck<'_> {
    pub(super) fn review_reservations(&mut self) -> Expected {
        let mut kept = 0;
        for (id, node) in self.model.reservation_holders() {
            let model = &self.model;
            let request = &model.requests[id];
            let node = &model.nodes[node];
            let is_off = model.config.reserve_after.0.is_none();
            let causes = [
                (is_off || request.pending() <= request.claims, ReservationEnd::Unwanted),
                (!request.could_reserve(node), ReservationEnd::NodeUnavailable),
                (
                    node.reserved.iter().any(|it| model.has_lapsed(node, it)),
                    ReservationEnd::NoProgress,
                ),
                (kept == model.most_reservations(), ReservationEnd::TooMany),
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
        while let [Event::PreemptionAdvised(_), ..] = self.remaining {
            self.step();
        }
        let lacks_victims = |model: &Model, id| {
            matches!(
                blocked.get(&model.request_name(id)),
                Some(VictimFloor | Patience | Protected | RateLimit | PreemptionOff)
            )
        };
        for (id, _) in self.model.reservation_holders() {
            if self.model.requests[id].was_served {
                self.expect_end(id, ReservationEnd::Served)?;
            } else if !lacks_victims(&self.model, id) {
                self.expect_end(id, ReservationEnd::Unwanted)?;
            }
        }

        let model = &self.model;
        let mut due: Vec<_> =
            (0..model.requests.len()).filter(|&id| lacks_victims(model, id)).collect();
        due.retain(|&id| model.node_to_reserve(&model.requests[id]).is_some());
        due.sort_by_key(|&id| {
            let request = &model.requests[id];
            let cluster = model.lookup.cluster;
            let made =
                cluster.request_key(request.app_id, request.id).map(|it| cluster.requests[it].seq);
            (request.blocked_since.unwrap_or(model.now), made)
        });
        for id in due {
            let model = &self.model;
            let request = &self.model.requests[id];
            let Some(node) = model.node_to_reserve(request) else { continue };
            match self.remaining.first() {
                Some(Event::ReservationMade(made))
                    if self.find_request(&made.app, &made.request)? == id
                        && made.node == *node.id =>
                {
                    self.step();
                }
                _ => {
                    return Err(format!(
                        "{} should reserve {}",
                        model.request_label(request),
                        node.id
                    ));
                }
            }
        }
        Ok(())
    }

    fn expect_end(&mut self, id: Id, cause: ReservationEnd) -> Expected {
        match self.remaining.first() {
            Some(Event::ReservationEnded(ended))
                if self.find_request(&ended.app, &ended.request)? == id && ended.cause == cause =>
            {
                self.step();
                Ok(())
            }
            _ => Err(format!(
                "the reservation of {:?} should end as {cause}",
                self.model.request_name(id)
            )),
        }
    }
}

impl Model<'_> {
    /// Each request that has a reservation, with its node, from the earliest app.
    fn reservation_holders(&self) -> Vec<(Id, Id)> {
        let holder = |(id, node): (Id, &Node)| {
            let reserved = node.reserved.as_ref()?;
            Some((self.request_named(reserved.app, reserved.request)?, id))
        };
        let mut all: Vec<_> = self.nodes.iter().enumerate().filter_map(holder).collect();
        all.sort_by_key(|&(request, _)| self.requests[request].app);
        all
    }

    fn node_to_reserve(&self, request: &Request) -> Option<&Node<'_>> {
        let rank = |node: &&Node| {
            let lacking = request.lacking_on(node).into_iter().zip(&self.capacity);
            let parts =
                lacking.map(|(lacks, &all)| (lacks as f64 / all.max(1) as f64 * 1e9).round());
            let lapses = request.lapsed_on.iter().filter(|&id| id == node.id).count();
            let joined =
                self.lookup.cluster.node_key(node.id).map(|it| self.lookup.cluster.nodes[it].seq);
            (lapses, parts.fold(0.0, f64::max) as u64, joined)
        };
        let open =
            self.nodes.iter().filter(|it| it.reserved.is_none() && request.could_reserve(it));
        let node = open.min_by_key(rank).filter(|_| self.may_reserve(request))?;
        let lacking = request.lacking_on(node);
        let mut staying = node
            .containers
            .iter()
            .filter(|it| matches!(it.state, ContainerState::Running | ContainerState::Stuck));
        staying
            .any(|it| it.size.iter().zip(&lacking).any(|(has, lacks)| has < lacks))
            .then_some(node)
    }
}

//! Works out which reservations should end, and which should be made.

use super::{Expected, Reasons};
use crate::checker::checks::CycleCheck;
use crate::checker::model::{ContainerState, Hold, Id, Model, Request, Reservation};
use crate::cluster::{Event, ReservationEnd, Role, Time, WaitReason};

impl CycleCheck<'_> {
    pub(super) fn review_reservations(&mut self) -> Expected {
        let mut kept = Vec::new();
        for reservation in self.model.reservations.clone().into_values() {
            let model = &self.model;
            let request = &model.requests[reservation.request];
            let is_wanted = request.is_open()
                && match reservation.is_for_gang {
                    true => model.is_whole_gang(request, &reservation.holds),
                    false => request.role == Role::Single,
                };
            let has_lapsed =
                model.is_stalled(&reservation) && model.start_time(&reservation).is_none();
            let causes = [
                (model.config.reserve_after.0.is_none() || !is_wanted, ReservationEnd::Unwanted),
                (!model.has_usable_nodes(&reservation), ReservationEnd::NodeUnavailable),
                (has_lapsed, ReservationEnd::NoProgress),
                (
                    !model.is_within_tenth(kept.iter().chain([&reservation])),
                    ReservationEnd::TooMany,
                ),
            ];
            match causes.into_iter().find(|(applies, _)| *applies) {
                Some((_, cause)) => self.expect_end(reservation.request, cause)?,
                None => kept.push(reservation),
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
        for Reservation { request: id, .. } in self.model.reservations.clone().into_values() {
            if self.model.requests[id].was_served {
                self.expect_end(id, ReservationEnd::Served)?;
            } else if !lacks_victims(&self.model, id) {
                self.expect_end(id, ReservationEnd::Unwanted)?;
            }
        }

        let model = &self.model;
        let mut due: Vec<_> =
            (0..model.requests.len()).filter(|&id| lacks_victims(model, id)).collect();
        due.retain(|&id| !model.reservations_to_choose(&model.requests[id]).is_empty());
        due.sort_by_key(|&id| {
            let request = &model.requests[id];
            (request.blocked_since.unwrap_or(model.now), request.seq)
        });
        due.into_iter().try_for_each(|id| self.expect_reservation(id))
    }

    fn expect_reservation(&mut self, id: Id) -> Expected {
        let model = &self.model;
        let request = &model.requests[id];
        let choices = model.reservations_to_choose(request);
        let is_displaced = |event: &&Event| matches!(event, Event::ReservationEnded(it) if it.cause == ReservationEnd::Displaced);
        let displaced = self.remaining.iter().take_while(is_displaced).count();
        let made = match self.remaining.get(displaced) {
            Some(Event::ReservationMade(made))
                if self.find_request(&made.app, &made.request)? == id =>
            {
                Some(model.rooms(&self.find_holds(id, &made.node, &made.members)?))
            }
            _ => None,
        };
        let is_allowed = |choice: &Reservation| model.may_reserve_if_free(choice);
        match made {
            Some(rooms) if choices.iter().any(|choice| choice.rooms == rooms) => {
                (0..=displaced).for_each(|_| self.step())
            }
            None if model.may_miss_reserving(request) || !choices.iter().all(is_allowed) => {}
            None if choices.is_empty() => {}
            _ => {
                let holds: Vec<_> = choices.iter().map(|choice| &choice.holds).collect();
                return Err(format!(
                    "{} should reserve one of {holds:?}",
                    model.request_label(request)
                ));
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
    /// The reservations among which a request may choose. The tenth may still forbid some.
    fn reservations_to_choose(&self, request: &Request) -> Vec<Reservation> {
        let layouts = match request.role {
            _ if !self.is_due_to_reserve(request) => Vec::new(),
            Role::Lead => self.layouts_to_reserve(request),
            _ => Vec::from_iter(self.unit_to_reserve(request).map(|hold| vec![hold])),
        };
        let reserve =
            |holds| self.reservation_of(holds, request.position, request.role == Role::Lead);
        let choices: Vec<_> = layouts.into_iter().map(reserve).collect();
        if choices.iter().any(|choice| self.may_reserve_if_free(choice)) {
            choices
        } else {
            Vec::new()
        }
    }

    /// One request may take the nodes that only another could use.
    fn may_miss_reserving(&self, request: &Request) -> bool {
        request.role == Role::Lead && self.parts(request.app).count() > 1
    }

    /// Any layout on unreserved nodes is accepted, except that equal members which each need a node
    /// to themselves must get the earliest start time. Failing that, it may displace others.
    fn layouts_to_reserve(&self, lead: &Request) -> Vec<Vec<Hold>> {
        let mut layouts = self.layouts(lead.app);
        let holder =
            |hold: &Hold| self.reservations.values().find(|it| it.rooms.contains_key(&hold.node));
        let is_unreserved = |layout: &Vec<Hold>| layout.iter().all(|it| holder(it).is_none());
        let is_exact = self.parts(lead.app).count() == 1;
        if !is_exact || !layouts.iter().any(is_unreserved) {
            layouts.retain(|layout| {
                layout.iter().filter_map(holder).all(|it| self.may_displace(lead, it))
            });
            return layouts;
        }
        layouts.retain(is_unreserved);
        let is_spread = |layout: &Vec<Hold>| self.rooms(layout).len() == layout.len();
        if layouts.iter().all(is_spread) {
            let start_time = |layout: &Vec<Hold>| {
                self.start_time(&self.reservation_of(layout.clone(), lead.position, true))
            };
            let earliest = layouts.iter().filter_map(start_time).min();
            layouts.retain(|layout| start_time(layout) == earliest);
        }
        layouts
    }

    fn unit_to_reserve(&self, request: &Request) -> Option<Hold> {
        let rank = |&id: &Id| {
            let node = &self.nodes[id];
            let start_time = self.fits_at(node, &request.unit).unwrap_or(Time::LAST);
            let lacking = (self.fraction(&node.lacking(&request.unit)) * 1e9).round() as u64;
            let joined =
                self.lookup.cluster.node_key(node.id).map(|it| self.lookup.cluster.nodes[it].seq);
            (start_time, request.lapsed_on.get(node.id), lacking, joined)
        };
        let is_open = |&id: &Id| {
            let node = &self.nodes[id];
            node.reserved_by.is_none() && request.may_run_on(node) && node.could_hold(&request.unit)
        };
        let node = (0..self.nodes.len()).filter(is_open).min_by_key(rank)?;
        let lacking = self.nodes[node].lacking(&request.unit);
        let mut staying = self.nodes[node]
            .containers
            .iter()
            .filter(|it| matches!(it.state, ContainerState::Running | ContainerState::Stuck));
        staying
            .any(|it| it.size.iter().zip(&lacking).any(|(has, lacks)| has < lacks))
            .then_some(Hold { request: request.position, node })
    }
}

//! Checks the start and the end of a reservation.

use super::{CycleCheck, EventResult};
use crate::checker::Rule;
use crate::checker::model::quantities::{Threshold, add, zeros};
use crate::checker::model::{Model, Reservation};
use crate::cluster::event::{ReservationEnded, ReservationMade};
use crate::cluster::{Event, ReservationEnd, Role};

impl CycleCheck<'_> {
    pub fn check_reservation_made(&mut self, made: &ReservationMade) -> EventResult {
        let id = self.find_request(&made.app, &made.request)?;
        let holds = self.find_holds(id, &made.node, &made.members)?;
        let model = &self.model;
        let request = &model.requests[id];
        let new = model.reservation_of(holds, id, !made.members.is_empty());
        let mut lacking = zeros(model.resources.len());
        for (&node, room) in &new.rooms {
            add(&mut lacking, &model.nodes[node].lacking(room), 1);
        }
        let lacking = Threshold(lacking.iter().map(|&it| Some(it as f64)).collect());
        let recorded = made.lacking.iter().map(|(name, &it)| (name.clone(), it as f64)).collect();
        let is_whole = match new.is_for_gang {
            true => model.is_whole_gang(request, &new.holds),
            false => request.role == Role::Single,
        };
        let legal =
            is_whole && model.may_reserve(&new) && model.portion_agrees(&recorded, &lacking);
        self.findings.require(legal, Rule::Reservation, || {
            format!("{} may not reserve {} as recorded", model.request_label(request), made.node)
        });
        self.model.add_reservation(new);
        Ok(())
    }

    pub fn check_reservation_ended(&mut self, ended: &ReservationEnded) -> EventResult {
        let node = self.find_node(&ended.node)?;
        let request = self.find_request(&ended.app, &ended.request)?;
        let model = &mut self.model;
        let reservation = model.remove_reservation(model.requests[request].app);
        let reservation =
            reservation.filter(|it| it.request == request && it.holds[0].node == node);
        let reservation = reservation.ok_or("there is no such reservation")?;
        if ended.cause == ReservationEnd::Displaced {
            let mut later = self.remaining.iter();
            let by = later.find(|it| !matches!(it, Event::ReservationEnded(_)));
            let is_legal = matches!(by, Some(Event::ReservationMade(made))
                if made.members.iter().any(|member| member.node == ended.node)
                    && model.request_named(&made.app, &made.request)
                        .is_some_and(|lead| model.may_displace(&model.requests[lead], &reservation)));
            self.findings.require(is_legal, Rule::Reservation, || {
                format!("no gang that was blocked earlier takes {}", ended.node)
            });
        } else if ended.cause == ReservationEnd::NoProgress {
            self.findings.require(may_lapse(model, &reservation), Rule::Reservation, || {
                format!("the reservation of {} has not lapsed", ended.node)
            });
            let request = &mut model.requests[request];
            request.lapses += 1;
            for (&node, room) in &reservation.rooms {
                if !model.nodes[node].has_room(room) {
                    *request.lapsed_on.entry(model.nodes[node].id).or_default() += 1;
                }
            }
        }
        Ok(())
    }
}

/// Releases without time limits let a reservation lapse while kills were about to make its room.
/// So a start time forbids a lapse only where a container has a limit, which their logs never show.
fn may_lapse(model: &Model, reservation: &Reservation) -> bool {
    let mut containers = reservation.rooms.keys().flat_map(|&node| &model.nodes[node].containers);
    model.is_stalled(reservation)
        && (model.start_time(reservation).is_none() || containers.all(|it| it.limit_at.is_none()))
}

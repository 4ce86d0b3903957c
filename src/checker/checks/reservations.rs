//! Checks the start and the end of a reservation.

use super::{CycleCheck, EventResult};
use crate::checker::Rule;
use crate::checker::model::Reservation;
use crate::checker::model::quantities::Threshold;
use crate::cluster::ReservationEnd;
use crate::cluster::event::{ReservationEnded, ReservationMade};

impl CycleCheck<'_> {
    pub fn check_reservation_made(&mut self, made: &ReservationMade) -> EventResult {
        let id = self.find_node(&made.node)?;
        let request = self.find_request(&made.app, &made.request)?;
        let model = &self.model;
        let node = &self.model.nodes[id];
        let request = &model.requests[request];
        let lacking =
            Threshold(request.lacking_on(node).iter().map(|&it| Some(it as f64)).collect());
        let recorded = made.lacking.iter().map(|(name, &it)| (name.clone(), it as f64)).collect();
        let legal = model.may_reserve(request)
            && node.reserved.is_none()
            && request.could_reserve(node)
            && model.portion_agrees(&recorded, &lacking);
        self.findings.require(legal, Rule::Reservation, || {
            format!("{} may not reserve {} as recorded", model.request_label(request), node.id)
        });
        let path = &model.entities[request.app].path;
        self.model.nodes[id].reserved = Some(Reservation {
            app: request.app_id,
            request: request.id,
            leaf: path[path.len() - 2],
            ask: request.ask.clone(),
            lapses: request.lapsed_on.len(),
            progress_at: model.now,
        });
        Ok(())
    }

    pub fn check_reservation_ended(&mut self, ended: &ReservationEnded) -> EventResult {
        let node = self.find_node(&ended.node)?;
        let request = self.find_request(&ended.app, &ended.request)?;
        let reserved = self.model.nodes[node].reserved.take();
        let reserved = reserved.filter(|it| (it.app, it.request) == (&*ended.app, &ended.request));
        let reserved = reserved.ok_or("there is no such reservation")?;
        if ended.cause == ReservationEnd::NoProgress {
            let has_lapsed = self.model.has_lapsed(&self.model.nodes[node], &reserved);
            self.findings.require(has_lapsed, Rule::Reservation, || {
                format!("the reservation of {} has not lapsed", ended.node)
            });
            self.model.requests[request].lapsed_on.push(ended.node.clone());
        }
        Ok(())
    }
}

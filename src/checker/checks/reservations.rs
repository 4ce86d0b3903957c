//! Judging reservations.

use super::{Audit, Followed};
use crate::checker::Rule;
use crate::checker::model::Reserved;
use crate::checker::model::amounts::Line;
use crate::cluster::ReservationEnd;
use crate::cluster::event::{ReservationEnded, ReservationMade};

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

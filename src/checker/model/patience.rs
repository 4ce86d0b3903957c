//! What victims have at stake, and how long a claimant must wait before it takes that.

use super::quantities::exceeds;
use super::{Container, Model, Request};
use crate::cluster::Pass;

impl Model<'_> {
    /// The largest fraction of any resource of the cluster.
    fn fraction(&self, size: &[i64]) -> f64 {
        let present = size.iter().zip(&self.capacity).filter(|(_, all)| **all > 0);
        present.map(|(&own, &all)| own as f64 / all as f64).fold(0.0, f64::max)
    }

    fn seconds_at_stake(&self, victim: &Container) -> f64 {
        (self.now - victim.at_stake_since).as_seconds()
    }

    pub fn lost_work(&self, victims: &[&Container]) -> f64 {
        victims.iter().map(|it| self.fraction(&it.size) * self.seconds_at_stake(it)).sum()
    }

    pub fn is_backing_off(&self, request: &Request) -> bool {
        self.now < self.entities[request.app].backs_off_until
    }

    pub fn has_waited_for(&self, request: &Request, victims: &[&Container], pass: Pass) -> bool {
        let path = &self.entities[request.app].path;
        let is_covered = (1..path.len()).any(|top| self.is_covered(request, &path[top..], false));
        if pass == Pass::KeepFloors || is_covered {
            return true;
        }
        let clock = |victim: &&Container| {
            let (entity, kind) = self.cause(request, self.branch(request.app, victim.app?))?;
            self.entities[entity].clock(kind).0
        };
        let oldest = victims.iter().filter_map(clock).min().unwrap_or(self.now);
        let waited = (self.now - oldest.max(request.made_at)).as_seconds();
        let patience = self.entities[request.app].settings.patience;
        victims.iter().all(|victim| !exceeds(patience * self.seconds_at_stake(victim), waited))
            && !exceeds(patience * self.lost_work(victims), self.fraction(&request.ask) * waited)
    }
}

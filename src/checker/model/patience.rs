//! What victims have at stake, and how long a claimant must wait before it takes that.

use super::quantities::exceeds;
use super::victims::Victim;
use super::{Container, Model, Request};
use crate::cluster::Pass;

impl Model<'_> {
    /// The largest fraction of any resource of the cluster.
    pub fn fraction(&self, size: &[i64]) -> f64 {
        let present = size.iter().zip(&self.capacity).filter(|(_, all)| **all > 0);
        present.map(|(&own, &all)| own as f64 / all as f64).fold(0.0, f64::max)
    }

    fn seconds_at_stake(&self, victim: &Container) -> f64 {
        (self.now - victim.at_stake_since).as_seconds()
    }

    pub fn work_at_stake(&self, victim: &Container) -> f64 {
        self.fraction(&victim.size) * self.seconds_at_stake(victim)
    }

    pub fn lost_work(&self, victims: &[&Victim]) -> f64 {
        let containers = victims.iter().flat_map(|victim| &victim.containers);
        containers.map(|it| self.work_at_stake(it)).sum()
    }

    /// The sum, over the containers, of how many lower priorities have one in the same leaf.
    pub fn outranking(&self, victims: &[&Victim]) -> usize {
        let of =
            |victim: &&Victim| self.lower_priorities(victim.app).count() * victim.containers.len();
        victims.iter().map(of).sum()
    }

    pub fn is_backing_off(&self, request: &Request) -> bool {
        self.now < self.entities[request.app].backs_off_until
    }

    pub fn has_waited_for(&self, request: &Request, victims: &[&Victim], pass: Pass) -> bool {
        let path = &self.entities[request.app].path;
        let is_covered = (1..path.len()).any(|top| self.is_covered(request, &path[top..], false));
        if pass == Pass::KeepFloors || is_covered {
            return true;
        }
        let clock =
            |victim: &&Victim| self.since(request, self.cause_against(request, victim.app)?);
        let oldest = victims.iter().filter_map(clock).min().unwrap_or(self.now);
        let waited = (self.now - oldest.max(request.made_at)).as_seconds();
        let patience = self.entities[request.app].settings.patience;
        let mut containers = victims.iter().flat_map(|victim| &victim.containers);
        containers.all(|it| !exceeds(patience * self.seconds_at_stake(it), waited))
            && !exceeds(patience * self.lost_work(victims), self.fraction(&request.ask) * waited)
    }
}

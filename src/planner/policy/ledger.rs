//! All the victims of one claim, summed up for each app and queue that loses any.
//!
//! A gang's claim may have thousands, so no question here takes a look at each.

use foldhash::{HashMap, HashSet};

use super::floors::{Allowances, FloorConstraint, Loss, Lost};
use crate::cluster::{Amounts, AppKey, Cluster, Container, Entity, FloorCheck, Pass};

#[derive(Default)]
pub struct Ledger {
    /// Each entity comes with the LCA depth of its branch.
    entries: HashMap<Entity, (usize, Lost)>,
}

impl Ledger {
    /// The containers of a gang count as one victim, if a member is among them.
    pub fn of(cluster: &Cluster, claimant: AppKey, victims: &[(AppKey, &Container)]) -> Self {
        let members = victims.iter().filter(|(_, victim)| cluster.is_member(victim));
        let mut gangs: HashMap<_, _> = members.map(|&(app, _)| (app, Amounts::default())).collect();
        let mut ledger = Self::default();
        for &(app, victim) in victims {
            match gangs.get_mut(&app).filter(|_| cluster.gang_of(victim).is_some()) {
                Some(total) => *total += &victim.size,
                None => ledger.add(cluster, &Loss::new(cluster, claimant, app, victim)),
            }
        }
        for (app, total) in gangs {
            let size = &cluster.dimensions.size_of(&total);
            ledger.add(cluster, &Loss { app, lca_depth: cluster.lca_depth(claimant, app), size });
        }
        ledger
    }

    pub fn add(&mut self, cluster: &Cluster, loss: &Loss) {
        for entity in cluster.branch(loss.app, loss.lca_depth) {
            self.entries
                .entry(entity)
                .or_insert((loss.lca_depth, Lost::default()))
                .1
                .add(loss.size);
        }
    }

    /// The floors that would break if `more` victims were taken too.
    pub fn broken_by(
        &self,
        cluster: &Cluster,
        more: &[Loss],
        allowances: &Allowances,
        pass: Pass,
    ) -> Vec<FloorConstraint> {
        let mut seen = HashSet::default();
        let branches = more.iter().flat_map(|loss| {
            cluster.branch(loss.app, loss.lca_depth).map(|entity| (entity, loss.lca_depth))
        });
        let floors = branches.filter(|(entity, _)| seen.insert(*entity));
        let floors = floors.map(|(it, depth)| self.floor(cluster, it, depth, allowances, pass));
        let breaks = |floor: &FloorConstraint| {
            let own = more.iter().filter(|loss| loss.is_under(cluster, floor.entity));
            !floor.allows(own.map(|loss| loss.size))
        };
        floors.filter(breaks).collect()
    }

    pub fn keeps_floors(&self, cluster: &Cluster, allowances: &Allowances, pass: Pass) -> bool {
        self.entries.iter().all(|(&entity, &(lca_depth, _))| {
            self.floor(cluster, entity, lca_depth, allowances, pass).allows([].into_iter())
        })
    }

    /// What each entity keeps, for the records.
    pub fn checks(
        &self,
        cluster: &Cluster,
        allowances: &Allowances,
        pass: Pass,
    ) -> HashMap<Entity, FloorCheck> {
        let check = |(&entity, &(lca_depth, _)): (&Entity, &(usize, Lost))| {
            (entity, self.floor(cluster, entity, lca_depth, allowances, pass).check(cluster))
        };
        self.entries.iter().map(check).collect()
    }

    fn floor(
        &self,
        cluster: &Cluster,
        entity: Entity,
        lca_depth: usize,
        allowances: &Allowances,
        pass: Pass,
    ) -> FloorConstraint {
        let floor = FloorConstraint::new(cluster, entity, lca_depth, allowances[lca_depth], pass);
        floor.after(self.entries.get(&entity).map(|(_, lost)| lost))
    }
}

/// The floors that taking all of `victims` would break.
pub fn broken(
    cluster: &Cluster,
    victims: &[Loss],
    allowances: &Allowances,
    pass: Pass,
) -> Vec<FloorConstraint> {
    Ledger::default().broken_by(cluster, victims, allowances, pass)
}

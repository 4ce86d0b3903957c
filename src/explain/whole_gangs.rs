//! What it means to take a member of a gang: all of the gang's containers go.

use std::sync::Arc;

use foldhash::HashMap;

use crate::cluster::{Amounts, AppKey, Cluster, Container, Size};
use crate::planner::policy::eligibility::{Eligibility, Exclusion};
use crate::planner::policy::floors::Loss;
use crate::planner::policy::ledger;
use crate::planner::policy::preemption::PreemptionRequest;

/// A container that a claim could take but for the floors, with what its app would lose.
#[derive(Clone)]
pub struct Taken {
    pub app: AppKey,
    pub lca_depth: usize,
    pub size: Arc<Size>,
    pub is_gang: bool,
}

impl Taken {
    pub fn loss(&self) -> Loss<'_> {
        Loss { app: self.app, lca_depth: self.lca_depth, size: &self.size }
    }
}

/// Judges containers for one claim, and looks at each gang only once for that.
pub struct Judge<'a> {
    pub cluster: &'a Cluster,
    preemption: &'a PreemptionRequest<'a>,
    eligibility: Eligibility,
    gangs: HashMap<AppKey, Result<Arc<Size>, Exclusion>>,
}

impl<'a> Judge<'a> {
    pub fn new(
        cluster: &'a Cluster,
        preemption: &'a PreemptionRequest<'a>,
        eligibility: Eligibility,
    ) -> Self {
        Self { cluster, preemption, eligibility, gangs: HashMap::default() }
    }

    pub fn with_floors(&mut self, container: &Container) -> Result<Taken, Exclusion> {
        let taken = self.without_floors(container)?;
        let (allowances, pass) = (&self.preemption.allowances, self.eligibility.pass);
        let broken = ledger::broken(self.cluster, &[taken.loss()], allowances, pass);
        if broken.is_empty() { Ok(taken) } else { Err(Exclusion::Floor) }
    }

    /// A member is excluded by whatever excludes any container of its gang.
    pub fn without_floors(&mut self, container: &Container) -> Result<Taken, Exclusion> {
        let Self { cluster, preemption, eligibility, .. } = *self;
        let judge = |container| eligibility.judge_without_floors(cluster, preemption, container);
        let Loss { app, lca_depth, .. } = judge(container)?;
        let total = || {
            let mut staying = cluster.gang_containers(app).filter(|(_, it)| !it.is_leaving());
            let total =
                staying.try_fold(Amounts::default(), |sum, (_, it)| Ok(sum + judge(it)?.size));
            Ok(Arc::new(cluster.dimensions.size_of(&total?)))
        };
        let is_gang = cluster.is_member(container);
        let size = if is_gang {
            self.gangs.entry(app).or_insert_with(total).clone()?
        } else {
            container.size.clone()
        };
        Ok(Taken { app, lca_depth, size, is_gang })
    }
}

//! Which containers may be victims, each judged alone. A new rule of that kind belongs here.

use super::floors::Loss;
use super::ledger;
use super::preemption::PreemptionRequest;
use crate::cluster::{AppKey, Cluster, Container, Pass, Phase, Queue, Seq, Settings, Span, Time};

/// What keeps a container from being a victim of any claim.
pub enum Protection {
    NotPreemptable,
    Master,
    ByNode,
    MinRuntime { until: Time },
}

impl Protection {
    pub fn of(cluster: &Cluster, leaf: &Queue, container: &Container, now: Time) -> Option<Self> {
        let settings = &leaf.settings;
        if !settings.preemptable {
            Some(Self::NotPreemptable)
        } else if container.master && cluster.config.preemption.protect_masters {
            Some(Self::Master)
        } else if container.protected {
            Some(Self::ByNode)
        } else if now - container.started_at < settings.min_runtime {
            Some(Self::MinRuntime { until: container.started_at + settings.min_runtime })
        } else {
            None
        }
    }

    /// Whether [`Protection::of`] could protect any container at all. If not, no request is told
    /// that it waits as `protected`.
    pub fn is_possible(cluster: &Cluster) -> bool {
        let protects =
            |settings: &Settings| !settings.preemptable || settings.min_runtime > Span::ZERO;
        cluster.config.preemption.protect_masters
            || cluster.index.protected_containers > 0
            || cluster.queues.iter().any(|(_, queue)| protects(&queue.settings))
    }
}

/// The first rule that keeps a container from being a victim of one claim.
#[derive(Clone, Copy)]
pub enum Exclusion {
    Unavailable,
    NoCause,
    Protected,
    Floor,
}

/// The terms of one search for victims.
#[derive(Clone, Copy)]
pub struct Eligibility {
    pub pass: Pass,
    pub now: Time,
    /// A container that came after this event was placed in this cycle, and is never a victim.
    pub last_before_cycle: Seq,
    /// Such a search is never carried out. It only shows whether protection is what is in the way.
    pub ignores_protection: bool,
}

impl Eligibility {
    pub fn new(pass: Pass, now: Time, last_before_cycle: Seq) -> Self {
        Self { pass, now, last_before_cycle, ignores_protection: false }
    }

    /// The container's app, if the container ran before the cycle and is not leaving already.
    pub fn app_if_available(&self, container: &Container) -> Option<AppKey> {
        let is_available =
            container.phase == Phase::Running && container.seq <= self.last_before_cycle;
        container.app().filter(|_| is_available)
    }

    pub fn protects(&self, cluster: &Cluster, leaf: &Queue, container: &Container) -> bool {
        !self.ignores_protection && Protection::of(cluster, leaf, container, self.now).is_some()
    }

    /// Applies every rule to one container, as if it were in no gang. The floors never allow a set that holds a container
    /// which they refuse alone.
    pub fn judge<'c>(
        &self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
        container: &'c Container,
    ) -> Result<Loss<'c>, Exclusion> {
        let loss = self.judge_without_floors(cluster, preemption, container)?;
        let broken = ledger::broken(cluster, &[loss], &preemption.allowances, self.pass);
        if broken.is_empty() { Ok(loss) } else { Err(Exclusion::Floor) }
    }

    pub fn judge_without_floors<'c>(
        &self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
        container: &'c Container,
    ) -> Result<Loss<'c>, Exclusion> {
        let claimant = preemption.request.app;
        let app = self.app_if_available(container).filter(|&app| app != claimant);
        let loss = Loss::new(cluster, claimant, app.ok_or(Exclusion::Unavailable)?, container);
        if !preemption.has_cause_against(cluster, &loss) {
            Err(Exclusion::NoCause)
        } else if self.protects(cluster, cluster.leaf(loss.app), container) {
            Err(Exclusion::Protected)
        } else {
            Ok(loss)
        }
    }
}

//! Whose apps a caller may see, and the redaction of records that involve another tenant's.

use std::sync::Arc;

use super::Verification;
use crate::cluster::config::{ROOT, is_within};
use crate::cluster::{Advice, Name, Preemption};
use crate::explain::Alternatives;
use crate::explain::sentence::WITHHELD;

#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    Everything,
    /// It covers these queues and all below them. `root` is never among them.
    Queues(Arc<[Name]>),
}

impl Scope {
    pub fn under(queues: &[Name]) -> Self {
        if queues.iter().any(|queue| &**queue == ROOT) {
            Self::Everything
        } else {
            Self::Queues(queues.into())
        }
    }

    /// The queues at the top of the scope, or `None` if it covers everything.
    pub fn queues(&self) -> Option<&[Name]> {
        match self {
            Self::Everything => None,
            Self::Queues(queues) => Some(queues),
        }
    }

    pub fn covers(&self, queue: &str) -> bool {
        self.queues().is_none_or(|tops| tops.iter().any(|top| is_within(queue, top)))
    }

    /// A container whose app is not registered has no queue, and is no tenant's.
    pub fn covers_container(&self, queue: Option<&str>) -> bool {
        self.covers(queue.unwrap_or(ROOT))
    }

    /// The record as this caller may read it, with its sentence. It is `None` unless the caller is
    /// the victim or the claimant.
    pub fn view(&self, record: Preemption) -> Option<Preemption> {
        self.is_party(&record).then(|| self.redact(record).worded())
    }

    pub fn is_party(&self, record: &Preemption) -> bool {
        self.covers(&record.victim.queue) || self.covers(&record.claimant.queue)
    }

    /// Does what [`Self::view`] does for advice, to which the claimant and every victim is a party.
    pub fn view_advice(&self, mut advice: Advice) -> Option<Advice> {
        let is_party =
            self.covers(&advice.queue) || advice.victims.iter().any(|it| self.covers(&it.queue));
        let mut names = Vec::new();
        if !self.covers(&advice.queue) {
            names.extend([&mut advice.app, &mut advice.request]);
            names.extend(&mut advice.reason.app);
        }
        for victim in advice.victims.iter_mut().filter(|victim| !self.covers(&victim.queue)) {
            victim.user = None;
            names.extend([&mut victim.app, &mut victim.container]);
        }
        names.into_iter().for_each(|name| *name = Name::known(WITHHELD));
        is_party.then(|| advice.worded())
    }

    pub fn view_alternatives(&self, mut alternatives: Alternatives) -> Alternatives {
        let victims = alternatives.next_best.iter_mut().flat_map(|next| &mut next.victims);
        for victim in victims.filter(|victim| !self.covers(&victim.queue)) {
            (victim.app, victim.container, victim.user) =
                (Name::known(WITHHELD), Name::known(WITHHELD), None);
        }
        alternatives
    }

    /// Hides the text of a failed check from a client, since it may name any app in the plan.
    pub fn view_verification(&self, mut verification: Verification) -> Verification {
        for check in
            verification.checks.iter_mut().filter(|it| !it.passed && self.queues().is_some())
        {
            check.text = "It failed. An auditor can see why.".into();
        }
        verification
    }

    /// Withholds the names that other tenants chose. Queues, nodes and numbers stay.
    fn redact(&self, mut record: Preemption) -> Preemption {
        let Preemption { victim, claimant, reason, floors, .. } = &mut record;
        let mut names = Vec::new();
        if !self.covers(&victim.queue) {
            victim.user = None;
            names.extend([&mut victim.app, &mut victim.container]);
            names.extend(floors.iter_mut().filter_map(|floor| floor.app.as_mut()));
        }
        if !self.covers(&claimant.queue) {
            claimant.user = None;
            names.extend([&mut claimant.app, &mut claimant.request]);
            names.extend(claimant.container.iter_mut().chain(&mut reason.app));
        }
        names.into_iter().for_each(|name| *name = Name::known(WITHHELD));
        record
    }
}

//! Whose apps a caller may see, and the redaction of records that involve another tenant's.

use std::sync::Arc;

use super::{ChoiceProof, Verification};
use crate::cluster::config::{ROOT, is_within};
use crate::cluster::{Advice, Cluster, Config, Container, Name, Preemption, Reason};
use crate::explain::sentence::WITHHELD;
use crate::explain::{Alternatives, shown_part};

#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    Everything,
    Queues {
        /// It covers these and all below them. `root` is never among them.
        tops: Arc<[Name]>,
        /// Of the other queues, only those that this declares are named.
        config: Option<Arc<Config>>,
    },
}

impl Scope {
    pub fn under(queues: &[Name]) -> Self {
        if queues.iter().any(|queue| &**queue == ROOT) {
            Self::Everything
        } else {
            Self::Queues { tops: queues.into(), config: None }
        }
    }

    pub fn knowing(self, config: &Arc<Config>) -> Self {
        match self {
            Self::Everything => self,
            Self::Queues { tops, .. } => Self::Queues { tops, config: Some(config.clone()) },
        }
    }

    /// Whether the queue is another tenant's and is not declared. Such a queue was made on demand,
    /// or has been removed, and may be named after a user.
    pub fn hides_queue(&self, queue: &str) -> bool {
        let Self::Queues { tops, config } = self else { return false };
        !tops.iter().any(|top| is_within(queue, top) || is_within(top, queue))
            && !config.as_ref().is_some_and(|config| config.declares(queue))
    }

    /// The queue's name as this caller may read it.
    pub fn queue_name(&self, queue: &Name) -> Name {
        shown_part(queue, |it| !self.hides_queue(it))
    }

    fn rename_queues<'a>(&self, queues: impl IntoIterator<Item = &'a mut Name>) {
        queues.into_iter().for_each(|queue| *queue = self.queue_name(queue));
    }

    /// The queues at the top of the scope, or `None` if it covers everything.
    pub fn queues(&self) -> Option<&[Name]> {
        match self {
            Self::Everything => None,
            Self::Queues { tops, .. } => Some(tops),
        }
    }

    pub fn covers(&self, queue: &str) -> bool {
        self.queues().is_none_or(|tops| tops.iter().any(|top| is_within(queue, top)))
    }

    /// A container whose app is not registered has no queue, and is no tenant's.
    pub fn covers_container(&self, queue: Option<&str>) -> bool {
        self.covers(queue.unwrap_or(ROOT))
    }

    pub fn covers_live(&self, cluster: &Cluster, container: &Container) -> bool {
        self.covers_container(container.app().map(|app| &*cluster.apps[app].spec.queue))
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
        self.rename_queues([&mut advice.queue, &mut advice.reason.queue]);
        self.rename_queues(advice.victims.iter_mut().map(|victim| &mut victim.queue));
        is_party.then(|| advice.worded())
    }

    pub fn view_reason(&self, reason: Reason) -> Reason {
        let is_own = self.covers(&reason.queue);
        let app = reason.app.map(|app| if is_own { app } else { Name::known(WITHHELD) });
        Reason { app, queue: self.queue_name(&reason.queue), ..reason }
    }

    pub fn view_alternatives(&self, mut alternatives: Alternatives) -> Alternatives {
        let victims = alternatives.next_best.iter_mut().flat_map(|next| &mut next.victims);
        for victim in victims.filter(|victim| !self.covers(&victim.queue)) {
            (victim.app, victim.container, victim.user) =
                (Name::known(WITHHELD), Name::known(WITHHELD), None);
            victim.queue = self.queue_name(&victim.queue);
        }
        alternatives
    }

    /// Withholds other tenants' names from a cheaper set. It also hides the text of a failed check
    /// from a client, since that may name any app in the plan.
    pub fn view_verification(&self, mut verification: Verification) -> Verification {
        if let Some(choice) = &mut verification.choice {
            choice.withhold(|queue| self.covers(queue));
            let own = verification.checks.iter_mut().filter(|it| it.name == ChoiceProof::CHECK);
            own.for_each(|check| check.text = choice.text());
        }
        for check in
            verification.checks.iter_mut().filter(|it| !it.passed && self.queues().is_some())
        {
            check.text = "It failed. An auditor can see why.".into();
        }
        verification
    }

    /// Withholds the names that other tenants chose. Declared queues, nodes and numbers stay.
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
        self.rename_queues([&mut victim.queue, &mut claimant.queue, &mut reason.queue]);
        self.rename_queues(floors.iter_mut().map(|floor| &mut floor.queue));
        record
    }
}

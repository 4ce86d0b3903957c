//! Logs the start, the kill and the end of a container.

use super::transaction::Transaction;
use crate::cluster::log::event::{ContainerEnded, ContainerRef, Event, KillOrdered};
use crate::cluster::log::{EndCause, KillCause};
use crate::cluster::state::model::{NodeKey, Phase};
use crate::cluster::types::{Name, Seq};

impl Transaction<'_> {
    pub fn order_kill(&mut self, node: NodeKey, container: Seq, cause: KillCause) {
        let container = self.container_at(node, container);
        self.record(Event::KillOrdered(KillOrdered {
            container: container.id.clone(),
            node: self.nodes[node].id.clone(),
            app: self.app_id(container).cloned(),
            cause,
        }));
    }

    pub fn container_started(&mut self, node: NodeKey, container: Seq) {
        self.record(Event::ContainerStarted(self.container_ref(node, container)));
    }

    pub fn container_ref(&self, node: NodeKey, container: Seq) -> ContainerRef {
        let container = self.container_at(node, container);
        ContainerRef {
            container: container.id.clone(),
            node: self.nodes[node].id.clone(),
            app: self.app_id(container).cloned(),
        }
    }

    /// Ends a container that its node reported gone.
    pub fn container_left(&mut self, node: NodeKey, container: Seq, exit_code: Option<i64>) {
        let cause = self.cause_of_leaving(node, container, exit_code);
        self.end_container(node, container, cause, exit_code);
    }

    pub(super) fn cause_of_leaving(&self, node: NodeKey, seq: Seq, code: Option<i64>) -> EndCause {
        match &self.container_at(node, seq).phase {
            Phase::Running => EndCause::Exited,
            Phase::Warned(_) | Phase::Stopping { .. } if code == Some(0) => EndCause::Exited,
            Phase::Warned(_) => EndCause::Preempted,
            &Phase::Stopping { cause, .. } => cause.into(),
            Phase::Killing(kill) => kill.cause.into(),
        }
    }

    pub fn end_container(&mut self, node: NodeKey, seq: Seq, cause: EndCause, code: Option<i64>) {
        self.end_measured(node, seq, cause, code, None);
    }

    pub(super) fn end_measured(
        &mut self,
        node: NodeKey,
        seq: Seq,
        cause: EndCause,
        code: Option<i64>,
        peak_memory_mb: Option<u64>,
    ) {
        let container = self.container_at(node, seq);
        let owner =
            container.app().map(|app| (app, self.apps[app].id.clone(), self.apps[app].result()));
        self.record(Event::ContainerEnded(ContainerEnded {
            container: container.id.clone(),
            node: self.nodes[node].id.clone(),
            app: self.app_id(container).cloned(),
            cause,
            exit_code: code,
            requeued: self.is_requeued(container, cause, code),
            peak_memory_mb,
        }));
        match owner {
            Some((app, _, None)) => self.finish_if_done(app),
            Some((_, app, Some(result))) if self.runs_nothing(&app) => {
                self.settle_dependents(app, result)
            }
            _ => {}
        }
    }

    pub(super) fn release(&mut self, id: &str, of: Option<&Name>) {
        if let Some((node, container)) = self.container(id)
            && (of.is_none() || self.app_id(container) == of)
            && !matches!(&container.phase, Phase::Killing(kill) if kill.released)
        {
            self.order_kill(node, container.seq, KillCause::Released);
        }
    }
}

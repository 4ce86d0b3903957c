//! Checks the warnings and kills that are no preemption: those of drains, time limits and gangs.

use super::{CycleCheck, EventResult};
use crate::checker::Rule;
use crate::checker::model::{Container, ContainerState, Model, ROOT};
use crate::cluster::event::{DrainWarned, KillOrdered, StopWarned};
use crate::cluster::{Fate, KillCause, Time};

impl Model<'_> {
    /// Why a running container must be warned, if it must.
    pub fn cause_to_stop(&self, container: &Container) -> Option<KillCause> {
        if self.nodes[container.node].draining {
            Some(KillCause::Drained)
        } else if container.limit_at.is_some_and(|limit| limit <= self.now) {
            Some(KillCause::TimeLimit)
        } else {
            self.is_of_broken_gang(container).then_some(KillCause::Gang)
        }
    }
}

impl CycleCheck<'_> {
    pub fn check_drain_warned(&mut self, warned: &DrainWarned) -> EventResult {
        self.check_warning(&warned.node, &warned.container, KillCause::Drained, warned.kill_at)
    }

    pub fn check_stop_warned(&mut self, warned: &StopWarned) -> EventResult {
        self.check_warning(&warned.node, &warned.container, warned.cause, warned.kill_at)
    }

    fn check_warning(
        &mut self,
        node: &str,
        id: &str,
        cause: KillCause,
        kill_at: Time,
    ) -> EventResult {
        let (node, position) = self.find_container(node, id)?;
        let model = &self.model;
        let container = &model.nodes[node].containers[position];
        let grace = model.entities[container.app.unwrap_or(ROOT)].settings.grace;
        let legal = container.state == ContainerState::Running
            && model.cause_to_stop(container) == Some(cause)
            && kill_at == model.now + grace;
        self.findings.require(legal, Rule::Kill, || {
            format!("{id} may not be given until {kill_at} with the cause {cause}")
        });
        // A gang that runs and is broken is one that was adopted with members missing.
        let fate = match cause {
            _ if model.is_of_broken_gang(container) => Some(Fate::Requeued),
            _ if !container.is_member => None,
            KillCause::Drained => Some(Fate::Undecided),
            _ => Some(Fate::Failed),
        };
        if let Some((app, fate)) = container.app.zip(fate) {
            self.model.stop_gang(app, fate);
        }
        self.model.set_state(node, position, ContainerState::Stopping { cause, kill_at });
        Ok(())
    }

    pub fn check_stop_kill(&mut self, kill: &KillOrdered) -> EventResult {
        let (node, position) = self.find_container(&kill.node, &kill.container)?;
        let now = self.model.now;
        let is_due = matches!(
            self.model.nodes[node].containers[position].state,
            ContainerState::Stopping { cause, kill_at } if cause == kill.cause && kill_at <= now
        );
        self.findings.require(is_due, Rule::Kill, || {
            format!("{} has not had its grace for the cause {}", kill.container, kill.cause)
        });
        self.model.set_state(node, position, ContainerState::Killing { since: now });
        Ok(())
    }
}

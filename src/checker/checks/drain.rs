//! Checks the warnings and kills of a drain.

use super::{CycleCheck, EventResult};
use crate::checker::Rule;
use crate::checker::model::{ContainerState, ROOT};
use crate::cluster::event::{DrainWarned, KillOrdered};

impl CycleCheck<'_> {
    pub fn check_drain_warned(&mut self, warned: &DrainWarned) -> EventResult {
        let (node, position) = self.find_container(&warned.node, &warned.container)?;
        let model = &self.model;
        let kill_at = warned.kill_at;
        let container = &model.nodes[node].containers[position];
        let grace = model.entities[container.app.unwrap_or(ROOT)].settings.grace;
        let legal = model.nodes[node].draining
            && container.state == ContainerState::Running
            && kill_at == model.now + grace;
        self.findings.require(legal, Rule::Kill, || {
            format!("no drain gives {} until {kill_at}", container.id)
        });
        self.model.set_state(node, position, ContainerState::Draining { kill_at });
        Ok(())
    }

    pub fn check_drain_kill(&mut self, kill: &KillOrdered) -> EventResult {
        let (node, position) = self.find_container(&kill.node, &kill.container)?;
        let state = self.model.nodes[node].containers[position].state;
        let now = self.model.now;
        let is_due = matches!(state, ContainerState::Draining { kill_at } if kill_at <= now);
        self.findings.require(is_due, Rule::Kill, || {
            format!("{} has not had the grace of a drain", kill.container)
        });
        self.model.set_state(node, position, ContainerState::Killing { since: now });
        Ok(())
    }
}

//! Checks the events of the Expire step, other than warnings and kills.

use super::{CycleCheck, EventResult};
use crate::checker::Rule;
use crate::checker::model::ContainerState;
use crate::checker::model::starvation::has_elapsed;
use crate::cluster::event::{AppFinished, ContainerEnded, ContainerRef, DependencyMet};
use crate::cluster::{Clocks, EndCause, Event};

impl CycleCheck<'_> {
    pub(super) fn check_container_ended(&mut self, ended: &ContainerEnded) -> EventResult {
        let (node, position) = self.find_container(&ended.node, &ended.container)?;
        let container = self.model.remove_container(node, position);
        let removes_node = |event: &Event| match event {
            Event::NodeRemoved(removed) => Some(removed.node == ended.node),
            _ => None,
        };
        let timeout = self.model.config.start_timeout.0;
        let now = self.model.now;
        let expired = match ended.cause {
            EndCause::NodeLost => self.remaining.iter().find_map(removes_node) == Some(true),
            EndCause::StartTimeout => {
                !container.reported && has_elapsed(timeout, container.started_at, now)
            }
            _ => false,
        };
        self.findings.require(expired, Rule::Expiry, || {
            format!("{} was ended as {}, which is not so", container.id, ended.cause)
        });
        self.model.note_loss(&container, ended.requeued);
        Ok(())
    }

    pub(super) fn check_container_stuck(&mut self, stuck: &ContainerRef) -> EventResult {
        let (node, position) = self.find_container(&stuck.node, &stuck.container)?;
        let timeout = self.model.config.kill_timeout.0;
        let now = self.model.now;
        let state = self.model.nodes[node].containers[position].state;
        let overdue =
            matches!(state, ContainerState::Killing { since } if has_elapsed(timeout, since, now));
        self.findings.require(overdue, Rule::Expiry, || {
            format!("{} is called stuck while it is {state:?}", stuck.container)
        });
        self.model.set_state(node, position, ContainerState::Stuck);
        Ok(())
    }

    pub(super) fn check_node_removed(&mut self, id: &str) -> EventResult {
        let node = self.find_node(id)?;
        let node = &mut self.model.nodes[node];
        node.live = false;
        let empty = node.containers.is_empty() && node.load.settled.iter().all(|&held| held == 0);
        self.findings
            .require(empty, Rule::Expiry, || format!("{id} still has containers or claims"));
        Ok(())
    }

    pub(super) fn check_app_finished(&mut self, finished: &AppFinished) -> EventResult {
        let id = &finished.app;
        let key = self.find_entity("", Some(id))?;
        let app = &self.model.entities[key];
        let is_over = match &finished.dependency {
            Some(dependency) => app.awaits.contains(dependency) && self.has_finished(dependency),
            None => app.requests.iter().all(|&it| self.model.requests[it].pending() == 0),
        };
        let idle = app.load.usage.iter().all(|&used| used == 0);
        self.findings.require(is_over && idle, Rule::Expiry, || format!("{id} is not done"));
        for request in app.requests.clone() {
            self.model.requests[request].withdrawn = true;
        }
        let app = &mut self.model.entities[key];
        app.finished = true;
        app.logged = Clocks::default();
        Ok(())
    }

    pub(super) fn check_dependency_met(&mut self, met: &DependencyMet) -> EventResult {
        let DependencyMet { app: id, dependency } = met;
        let app = self.find_entity("", Some(id))?;
        let is_met = self.model.entities[app].awaits.remove(dependency).is_some()
            && self.has_finished(dependency);
        self.findings.require(is_met, Rule::Limit, || format!("{id} must wait for {dependency}"));
        Ok(())
    }

    fn has_finished(&self, app: &str) -> bool {
        self.find_entity("", Some(app)).is_ok_and(|app| self.model.entities[app].finished)
    }

    pub(super) fn check_app_admitted(&mut self, id: &str) -> EventResult {
        let app = self.find_entity("", Some(id))?;
        let may_run = self.model.entities[app].held && self.model.may_admit(app);
        self.findings.require(may_run, Rule::Limit, || format!("{id} may not be admitted"));
        self.model.entities[app].held = false;
        Ok(())
    }

    pub(super) fn check_queue_removed(&mut self, name: &str) -> EventResult {
        let id = self.find_entity(name, None)?;
        let entities = &mut self.model.entities;
        let is_empty = entities[id].children.iter().all(|&child| entities[child].finished)
            && entities[id].load.usage.iter().all(|&used| used == 0);
        self.findings.require(is_empty, Rule::Expiry, || format!("{name} is not empty"));
        entities[id].finished = true;
        entities[id].logged = Clocks::default();
        Ok(())
    }
}

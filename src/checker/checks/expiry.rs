//! Checks the events of the Expire step, other than those of a drain.

use super::{Audit, Followed};
use crate::checker::Rule;
use crate::checker::model::State;
use crate::checker::model::starvation::has_run;
use crate::cluster::event::{ContainerEnded, ContainerRef};
use crate::cluster::{Clocks, EndCause, Event};

impl Audit<'_> {
    pub(super) fn given_up(&mut self, ended: &ContainerEnded) -> Followed {
        let (node, position) = self.container(&ended.node, &ended.container)?;
        let container = self.world.remove_container(node, position);
        let removes_node = |event: &Event| match event {
            Event::NodeRemoved(removed) => Some(removed.node == ended.node),
            _ => None,
        };
        let (timeout, now) = (self.world.config.start_timeout.0, self.world.now);
        let expired = match ended.cause {
            EndCause::NodeLost => self.rest.iter().find_map(removes_node) == Some(true),
            EndCause::StartTimeout => {
                !container.reported && has_run(timeout, container.started_at, now)
            }
            _ => false,
        };
        self.findings.require(expired, Rule::Expiry, || {
            format!("{} was ended as {}, which is not so", container.id, ended.cause)
        });
        if let Some(request) = container.request.filter(|_| ended.requeued) {
            self.world.requests[request].granted -= 1;
        }
        Ok(())
    }

    pub(super) fn stuck(&mut self, stuck: &ContainerRef) -> Followed {
        let (node, position) = self.container(&stuck.node, &stuck.container)?;
        let (timeout, now) = (self.world.config.kill_timeout.0, self.world.now);
        let state = self.world.nodes[node].containers[position].state;
        let overdue = matches!(state, State::Killing { since } if has_run(timeout, since, now));
        self.findings.require(overdue, Rule::Expiry, || {
            format!("{} is called stuck while it is {state:?}", stuck.container)
        });
        self.world.set_state(node, position, State::Stuck);
        Ok(())
    }

    pub(super) fn node_removed(&mut self, id: &str) -> Followed {
        let node = self.node(id)?;
        let node = &mut self.world.nodes[node];
        node.live = false;
        let empty = node.containers.is_empty() && node.load.settled.iter().all(|&held| held == 0);
        self.findings
            .require(empty, Rule::Expiry, || format!("{id} still has containers or claims"));
        Ok(())
    }

    pub(super) fn app_done(&mut self, id: &str) -> Followed {
        let app = self.entity("", Some(id))?;
        let app = &mut self.world.entities[app];
        let idle = app.load.usage.iter().all(|&used| used == 0)
            && app.requests.iter().all(|&request| self.world.requests[request].pending() == 0);
        self.findings.require(idle, Rule::Expiry, || format!("{id} is not done"));
        (app.finished, app.logged) = (true, Clocks::default());
        Ok(())
    }

    pub(super) fn admitted(&mut self, id: &str) -> Followed {
        let app = self.entity("", Some(id))?;
        let may_run = self.world.entities[app].held && self.world.may_admit(app);
        self.findings.require(may_run, Rule::Limit, || format!("{id} may not be admitted"));
        self.world.entities[app].held = false;
        Ok(())
    }

    pub(super) fn queue_removed(&mut self, name: &str) -> Followed {
        let (id, entities) = (self.entity(name, None)?, &mut self.world.entities);
        let is_empty = entities[id].children.iter().all(|&child| entities[child].finished)
            && entities[id].load.usage.iter().all(|&used| used == 0);
        self.findings.require(is_empty, Rule::Expiry, || format!("{name} is not empty"));
        (entities[id].finished, entities[id].logged) = (true, Clocks::default());
        Ok(())
    }
}

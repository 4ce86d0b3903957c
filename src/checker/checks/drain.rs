//! Judging the warnings and kills of a drain.

use super::{Audit, Followed};
use crate::checker::Rule;
use crate::checker::model::{ROOT, State};
use crate::cluster::event::{DrainWarned, KillOrdered};

impl Audit<'_> {
    pub fn drain_warned(&mut self, warned: &DrainWarned) -> Followed {
        let (node, position) = self.container(&warned.node, &warned.container)?;
        let (world, kill_at) = (&self.world, warned.kill_at);
        let container = &world.nodes[node].containers[position];
        let grace = world.entities[container.app.unwrap_or(ROOT)].settings.grace;
        let legal = world.nodes[node].draining
            && container.state == State::Running
            && kill_at == world.now + grace;
        self.findings.require(legal, Rule::Kill, || {
            format!("no drain gives {} until {kill_at}", container.id)
        });
        self.world.set_state(node, position, State::Draining { kill_at });
        Ok(())
    }

    pub fn drain_killed(&mut self, kill: &KillOrdered) -> Followed {
        let (node, position) = self.container(&kill.node, &kill.container)?;
        let (state, now) = (self.world.nodes[node].containers[position].state, self.world.now);
        let is_due = matches!(state, State::Draining { kill_at } if kill_at <= now);
        self.findings.require(is_due, Rule::Kill, || {
            format!("{} has not had the grace of a drain", kill.container)
        });
        self.world.set_state(node, position, State::Killing { since: now });
        Ok(())
    }
}

//! Adds, changes and removes a container's row, with every sum and index that counts it.

use imbl::OrdMap;

use crate::cluster::state::apply::error::{ApplyResult, Inconsistent, ensure, missing};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Container, Load, NodeKey, Owner, Phase};
use crate::cluster::types::{Seq, Time};

/// Where a container is: its node, and its position among that node's containers.
type ContainerSlot = (NodeKey, usize);

type ByTime = OrdMap<(Time, Seq), NodeKey>;

impl Cluster {
    pub(in crate::cluster) fn insert_container(
        &mut self,
        node: NodeKey,
        container: Container,
    ) -> ApplyResult {
        let seq = container.seq;
        if !matches!(container.owner, Owner::Rejected(_)) {
            let earlier = self.index.container_ids.insert(container.id.clone(), (node, seq));
            ensure(earlier.is_none(), "the container is already there")?;
        }
        match &container.owner {
            Owner::App { app, .. } => {
                self.edit_app(*app, |app| _ = app.containers.insert(seq, node))
            }
            Owner::Unregistered(Some(app)) => {
                _ = self.index.unregistered.insert((app.clone(), seq), node)
            }
            Owner::Unregistered(None) | Owner::Rejected(_) => {}
        }
        if !container.reported {
            self.index.unreported.insert((container.started_at, seq), node);
        }
        if let Some((index, key)) = self.deadline_entry(&container) {
            index.insert(key, node);
        }
        self.count_in_gang(&container, 1);
        self.index.containers += 1;
        self.index.protected_containers += usize::from(container.protected);
        self.usage += &container.size;
        if let Some(app) = container.app().filter(|_| container.master) {
            self.edit_path(app, |queue| queue.masters += &container.size);
        }
        self.update_load(node, container.app(), |load| {
            load.slots += 1;
            load.usage += &container.size;
            if !container.is_leaving() {
                load.settled += &container.size;
            }
        });

        let containers = &mut self.nodes[node].containers;
        if containers.len() == containers.capacity() {
            // Doubling would waste a third of the memory of a large cluster.
            containers.reserve_exact(4 + containers.len() / 8);
        }
        insert_in_order(containers, container);
        Ok(())
    }

    pub(super) fn remove_container(&mut self, (node, position): ContainerSlot) -> Container {
        let container = self.nodes[node].containers.remove(position);
        let seq = container.seq;
        if !matches!(container.owner, Owner::Rejected(_)) {
            self.index.container_ids.remove(&container.id);
        }
        match &container.owner {
            Owner::App { app, .. } => self.edit_app(*app, |app| _ = app.containers.remove(&seq)),
            Owner::Unregistered(Some(app)) => {
                _ = self.index.unregistered.remove(&(app.clone(), seq))
            }
            Owner::Unregistered(None) | Owner::Rejected(_) => {}
        }
        if !container.reported {
            self.index.unreported.remove(&(container.started_at, seq));
        }
        if let Some((index, key)) = self.deadline_entry(&container) {
            index.remove(&key);
        }
        self.count_in_gang(&container, -1);
        self.index.containers -= 1;
        self.index.protected_containers -= usize::from(container.protected);
        self.usage -= &container.size;
        if let Some(app) = container.app().filter(|_| container.master) {
            self.edit_path(app, |queue| queue.masters -= &container.size);
        }
        self.update_load(node, container.app(), |load| {
            load.slots -= 1;
            load.usage -= &container.size;
            if !container.is_leaving() {
                load.settled -= &container.size;
            }
        });
        container
    }

    pub(in crate::cluster::state::apply) fn set_phase(
        &mut self,
        (node, position): ContainerSlot,
        phase: Phase,
    ) {
        let before = self.container_in((node, position)).clone();
        let after = Container { phase, ..before.clone() };
        if let Some((index, key)) = self.deadline_entry(&before) {
            index.remove(&key);
        }
        if let Some((index, key)) = self.deadline_entry(&after) {
            index.insert(key, node);
        }
        let (app, size) = (after.app(), &after.size);
        match (before.is_leaving(), after.is_leaving()) {
            (false, true) => self.update_load(node, app, |load: &mut Load| load.settled -= size),
            (true, false) => self.update_load(node, app, |load: &mut Load| load.settled += size),
            _ => {}
        }
        self.nodes[node].containers[position] = after;
    }

    /// The index that times the container's phase, if one does, and its key there.
    fn deadline_entry(&mut self, container: &Container) -> Option<(&mut ByTime, (Time, Seq))> {
        let (time, index) = match &container.phase {
            Phase::Running => (self.limit_of(container)?, &mut self.index.limited),
            Phase::Stopping { kill_at, .. } => (*kill_at, &mut self.index.stopping),
            Phase::Killing(kill) if !kill.stuck => (kill.since, &mut self.index.dying),
            Phase::Killing(_) | Phase::Warned(_) => return None,
        };
        Some((index, (time, container.seq)))
    }

    pub(in crate::cluster::state::apply) fn container_in(
        &self,
        (node, position): ContainerSlot,
    ) -> &Container {
        &self.nodes[node].containers[position]
    }

    pub(super) fn slot_of(&self, node: NodeKey, seq: Seq) -> ContainerSlot {
        let position = self.nodes[node].containers.iter().rposition(|other| other.seq == seq);
        (node, position.expect("an index outlived its container"))
    }

    pub(in crate::cluster::state::apply) fn require_container(
        &self,
        node: &str,
        id: &str,
    ) -> Result<ContainerSlot, Inconsistent> {
        let key = self.require_node(node)?;
        if let Some(&(_, seq)) = self.index.container_ids.get(id).filter(|(on, _)| *on == key) {
            return Ok(self.slot_of(key, seq));
        }
        let rejected = self.nodes[key].container(id);
        let rejected =
            rejected.ok_or_else(|| missing("container", format_args!("{id} on {node}")))?;
        Ok(self.slot_of(key, rejected.seq))
    }
}

pub(super) fn insert_in_order(containers: &mut Vec<Container>, container: Container) {
    let key = |container: &Container| (container.at_stake_since, container.seq);
    containers.insert(containers.partition_point(|other| key(other) < key(&container)), container);
}

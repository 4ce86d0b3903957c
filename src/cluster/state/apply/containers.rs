//! Applies the events of a container.

use imbl::OrdMap;

use super::error::{ApplyResult, Inconsistent, ensure, missing};
use crate::cluster::log::event::{
    ContainerAdopted, ContainerCheckpointed, ContainerEnded, ContainerPlaced, ContainerRef,
    ContainerRejected, KillOrdered, Rules, UnitRef,
};
use crate::cluster::log::{AuditRow, EndCause, EndedContainer, KillCause, Outcome};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{
    AppKey, Backoff, Container, KillState, Load, NodeKey, Owner, Phase, Unit,
};
use crate::cluster::types::{Seq, Span, Time, limits};

/// Where a container is: its node, and its position among that node's containers.
pub(super) type ContainerSlot = (NodeKey, usize);

type ByTime = OrdMap<(Time, Seq), NodeKey>;

impl Cluster {
    pub(super) fn container_placed(
        &mut self,
        event: &ContainerPlaced,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let node = self.require_node(&event.node)?;
        let key = self.require_request(&event.app, &event.request)?;
        let request = &self.requests[key];
        ensure(
            request.pending() > 0 && request.next_index() == event.index,
            "no such unit is due",
        )?;
        let unit = Some(Unit { request: key, index: event.index });
        let (app, is_last_member) = (request.app, request.unissued_members == 1);
        let owner = Owner::App { app, unit };
        let lost_before = request.lost.get(&event.index).copied().unwrap_or(Span::ZERO);
        let container = Container {
            master: request.spec.master,
            at_stake_since: self.now - lost_before,
            won_by_preemption: event.claim.is_some_and(|claim| self.has_cost_victims(claim)),
            reported: false,
            ..Container::new(
                event.container.clone(),
                self.seq,
                owner,
                request.ask.clone(),
                self.now,
            )
        };
        self.accrue_history(app);
        self.insert_container(node, container)?;
        self.edit_request(key, |request| request.issue(event.index));
        if is_last_member {
            self.sync_gang(app);
        }
        match event.claim {
            Some(claim) => self.use_hold(claim, key, &event.container, audit_rows)?,
            None => self.mark_served(key),
        }
        Ok(())
    }

    pub(super) fn container_adopted(&mut self, event: &ContainerAdopted) -> ApplyResult {
        let unit = match (&event.app, &event.unit) {
            (Some(app), Some(UnitRef { request, index })) => {
                let request = self.require_request(app, request)?;
                ensure(self.requests[request].is_pending(*index), "no such unit is pending")?;
                self.edit_request(request, |request| request.issue(*index));
                Some(Unit { request, index: *index })
            }
            _ => None,
        };
        let owner = match event.app.as_ref().and_then(|app| self.app_key(app)) {
            Some(app) => Owner::App { app, unit },
            None => Owner::Unregistered(event.app.clone()),
        };
        let size = self.register_resources(&event.resources)?;
        let container = Container {
            master: event.master,
            ..Container::new(event.container.clone(), self.seq, owner, size, event.started_at)
        };
        let app = container.app();
        app.into_iter().for_each(|app| self.accrue_history(app));
        self.insert_container(self.require_node(&event.node)?, container)?;
        app.into_iter().for_each(|app| self.note_gang_adoption(app));
        Ok(())
    }

    pub(super) fn container_rejected(&mut self, event: &ContainerRejected) -> ApplyResult {
        let since = self.now;
        let cause = event.cause;
        let kill = KillState { since, cause, preemption: None, released: false, stuck: false };
        let owner = Owner::Rejected(event.app.clone());
        let size = self.register_resources(&event.resources)?;
        let container = Container {
            phase: Phase::Killing(Box::new(kill)),
            ..Container::new(event.container.clone(), self.seq, owner, size, self.now)
        };
        self.insert_container(self.require_node(&event.node)?, container)
    }

    pub(super) fn container_started(&mut self, event: &ContainerRef) -> ApplyResult {
        let (node, position) = self.require_container(&event.node, &event.container)?;
        let container = &mut self.nodes[node].containers[position];
        container.reported = true;
        self.index.unreported.remove(&(container.started_at, container.seq));
        Ok(())
    }

    pub(super) fn container_checkpointed(&mut self, event: &ContainerCheckpointed) -> ApplyResult {
        let (node, position) = self.require_container(&event.node, &event.container)?;
        let containers = &mut self.nodes[node].containers;
        let mut container = containers.remove(position);
        let earliest = container.at_stake_since.max(container.started_at);
        container.at_stake_since = event.checkpointed_at.min(self.now).max(earliest);
        container.reported_checkpoint = Some(event.checkpointed_at);
        insert_in_order(containers, container);
        Ok(())
    }

    pub(super) fn kill_ordered(
        &mut self,
        event: &KillOrdered,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let slot = self.require_container(&event.node, &event.container)?;
        let since = self.now;
        let cause = event.cause;
        let released =
            matches!(cause, KillCause::AppFinished | KillCause::Released | KillCause::Unknown);
        let mut kill = KillState { since, cause, preemption: None, released, stuck: false };
        match self.container_in(slot).phase.clone() {
            Phase::Running => ensure(released, "the container is no victim")?,
            Phase::Stopping { cause: warned, .. } => {
                ensure(released || cause == warned, "it was warned for another cause")?
            }
            Phase::Warned(preemption) => {
                ensure(released || cause == KillCause::Preempted, "it is a victim")?;
                let outcome = if released { Outcome::Released } else { Outcome::Killing };
                self.advance_preemption(preemption, outcome, None, audit_rows);
                kill.preemption = (!released).then_some(preemption);
            }
            Phase::Killing(first) => {
                kill = KillState { released: first.released || released, ..*first }
            }
        }
        self.set_phase(slot, Phase::Killing(Box::new(kill)));
        Ok(())
    }

    pub(super) fn container_stuck(
        &mut self,
        event: &ContainerRef,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let slot = self.require_container(&event.node, &event.container)?;
        let Phase::Killing(kill) = self.container_in(slot).phase.clone() else {
            return ensure(false, "the container was not ordered killed");
        };
        if let Some(preemption) = kill.preemption {
            self.advance_preemption(preemption, Outcome::Stuck, None, audit_rows);
        }
        self.set_phase(slot, Phase::Killing(Box::new(KillState { stuck: true, ..*kill })));
        Ok(())
    }

    pub(super) fn container_ended(
        &mut self,
        event: &ContainerEnded,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let (node, position) = self.require_container(&event.node, &event.container)?;
        if let Some(app) = self.container_in((node, position)).app() {
            self.accrue_history(app);
        }
        let container = self.remove_container((node, position));
        if self.rules != Rules::First {
            self.note_loss(&container, event);
        }
        self.note_room_freed(node, &container.size);
        if let Some(preemption) = container.preemption() {
            let outcome = match container.phase {
                _ if event.cause == EndCause::NodeLost => Outcome::Lost,
                Phase::Warned(_) => Outcome::Released,
                _ => Outcome::Killed,
            };
            self.advance_preemption(preemption, outcome, None, audit_rows);
        }
        if let Owner::Rejected(_) = container.owner {
            return Ok(());
        }
        if matches!(event.cause, EndCause::NodeLost | EndCause::StartTimeout) {
            self.given_up.insert(&container.id, self.now, container.size.named.clone());
            self.given_up.forget_while(|_, count| count > limits::CONTAINERS);
        }
        // The members of a gang come back all at once.
        if let Some(unit) =
            container.unit().filter(|_| event.requeued && !self.is_member(&container))
        {
            self.edit_request(unit.request, |request| _ = request.returned.insert(unit.index));
        }
        self.note_gang_loss(&container, event);
        audit_rows.push(AuditRow::Container(Box::new(EndedContainer {
            id: container.id.clone(),
            seq: container.seq,
            node: event.node.clone(),
            app: self.app_id(&container).cloned(),
            queue: container.app().map(|app| self.apps[app].spec.queue.clone()),
            request: container.unit().map(|unit| self.requests[unit.request].id.clone()),
            index: container.unit().map(|unit| unit.index),
            resources: container.size.named.clone(),
            master: container.master,
            started_at: container.started_at,
            checkpointed_at: container.checkpointed_at(),
            ended_at: self.now,
            cause: event.cause,
            exit_code: event.exit_code,
            preemption: container.preemption(),
            requeued: event.requeued,
        })));
        if let Some(app) = container.app() {
            self.remove_app_if_gone(app);
        }
        Ok(())
    }

    /// Remembers what a preemption cost, for the unit's next attempt and for the app's back-off.
    fn note_loss(&mut self, container: &Container, event: &ContainerEnded) {
        let now = self.now;
        let was_preempted = event.cause == EndCause::Preempted;
        if let Some(Unit { request, index }) = container.unit() {
            if event.requeued && was_preempted {
                self.requests[request].lost.insert(index, now - container.at_stake_since);
            } else if !event.requeued && self.requests[request].lost.contains_key(&index) {
                self.requests[request].lost.remove(&index);
            }
        }
        let Some(app) = container.app() else { return };
        let was_brief = container.won_by_preemption && now - container.started_at < Backoff::SOON;
        if was_preempted && was_brief {
            self.apps[app].backoff.count_loss(now);
        } else if event.cause == EndCause::Exited {
            self.apps[app].backoff.losses = 0;
        }
    }

    /// Gives a new app the containers that were adopted for it before it was registered.
    pub(super) fn assign_unregistered(&mut self, app: AppKey) {
        for (seq, node) in self.adopted_for(&self.apps[app].id).collect::<Vec<_>>() {
            self.accrue_history(app);
            let container = self.remove_container(self.slot_of(node, seq));
            let owned = Container { owner: Owner::App { app, unit: None }, ..container };
            self.insert_container(node, owned).expect("its id was freed just now");
        }
    }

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

    fn remove_container(&mut self, (node, position): ContainerSlot) -> Container {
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

    pub(super) fn set_phase(&mut self, (node, position): ContainerSlot, phase: Phase) {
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

    pub(super) fn container_in(&self, (node, position): ContainerSlot) -> &Container {
        &self.nodes[node].containers[position]
    }

    fn slot_of(&self, node: NodeKey, seq: Seq) -> ContainerSlot {
        let position = self.nodes[node].containers.iter().rposition(|other| other.seq == seq);
        (node, position.expect("an index outlived its container"))
    }

    pub(super) fn require_container(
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

fn insert_in_order(containers: &mut Vec<Container>, container: Container) {
    let key = |container: &Container| (container.at_stake_since, container.seq);
    containers.insert(containers.partition_point(|other| key(other) < key(&container)), container);
}

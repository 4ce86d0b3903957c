//! Applies the events of a container.

mod rows;
mod stops;

use super::error::{ApplyResult, ensure};
use crate::cluster::log::event::{
    ContainerAdopted, ContainerCheckpointed, ContainerEnded, ContainerPlaced, ContainerProtected,
    ContainerRef, ContainerRejected, KillOrdered, KillProlonged, Rules, UnitRef,
};
use crate::cluster::log::{AuditRow, EndCause, EndedContainer, KillCause, Outcome};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{AppKey, Backoff, Container, KillState, Owner, Phase, Unit};
use crate::cluster::types::{Span, limits};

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
        self.meter_start(&container, audit_rows);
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

    pub(super) fn container_adopted(
        &mut self,
        event: &ContainerAdopted,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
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
        self.meter_start(&container, audit_rows);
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
        rows::insert_in_order(containers, container);
        Ok(())
    }

    pub(super) fn container_protected(&mut self, event: &ContainerProtected) -> ApplyResult {
        let (node, position) = self.require_container(&event.node, &event.container)?;
        let container = &mut self.nodes[node].containers[position];
        ensure(container.protected != event.protected, "the container is so already")?;
        container.protected = event.protected;
        self.index.protected_containers += usize::from(event.protected);
        self.index.protected_containers -= usize::from(!event.protected);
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

    pub(super) fn kill_prolonged(&mut self, event: &KillProlonged) -> ApplyResult {
        let slot = self.require_container(&event.node, &event.container)?;
        let Phase::Killing(kill) = self.container_in(slot).phase.clone() else {
            return ensure(false, "the container was not ordered killed");
        };
        self.set_phase(slot, Phase::Killing(Box::new(KillState { since: event.gone_by, ..*kill })));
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
        self.tally_end(&container, event);
        self.note_gang_loss(&container, event);
        let ended = EndedContainer {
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
            peak_memory_mb: event.peak_memory_mb,
        };
        if let Some(app) = container.app() {
            self.meter_end(app, &ended, audit_rows);
            self.remove_app_if_gone(app);
        }
        audit_rows.push(AuditRow::Container(ended.into()));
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
    pub(super) fn assign_unregistered(&mut self, app: AppKey, audit_rows: &mut Vec<AuditRow>) {
        for (seq, node) in self.adopted_for(&self.apps[app].id).collect::<Vec<_>>() {
            self.accrue_history(app);
            let container = self.remove_container(self.slot_of(node, seq));
            let owned = Container { owner: Owner::App { app, unit: None }, ..container };
            self.meter_start(&owned, audit_rows);
            self.insert_container(node, owned).expect("its id was freed just now");
        }
    }
}

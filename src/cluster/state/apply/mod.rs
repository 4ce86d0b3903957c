//! The one place where events change the state, both live and on replay.
//!
//! `apply` hands each event to a method named after it, in the file for its subject.

mod apps;
mod claims;
mod containers;
mod cordons;
mod dependencies;
mod error;
mod gangs;
mod held;
mod history;
mod meters;
mod moves;
mod needs;
mod nodes;
mod peers;
mod plans;
mod queues;
mod requests;
mod reservations;
mod results;

use self::error::ensure;
pub use self::error::{ApplyResult, Inconsistent, missing};
use super::cluster::Cluster;
use super::model::{AppKey, Load, NodeKey, Queue, RequestKey};
use crate::cluster::log::AuditRow;
use crate::cluster::log::event::Event;
use crate::cluster::types::{Span, Time};

impl Cluster {
    /// Applies the next event of the log, and adds the rows that it changes to `audit_rows`. After
    /// an error the state must be discarded.
    pub fn apply(
        &mut self,
        at: Time,
        event: &Event,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        ensure(at >= self.now, "it is earlier than the event before it")?;
        self.seq += 1;
        let before = std::mem::replace(&mut self.now, at);
        if before < at.midnight() {
            self.begin_day(audit_rows);
        }
        if before < at {
            self.given_up.forget_while(|since, _| at - since >= Span::DAY);
            while let Some(&(since, _)) = self.recent_victims.get_min()
                && at - since >= Span::minutes(1)
            {
                self.recent_victims.remove(&since);
            }
        }
        match event {
            Event::Configured(event) => self.configured(event, audit_rows),
            Event::ClockAdvanced(_) => Ok(()),
            Event::QueueMade(event) => self.queue_made(event),
            Event::QueueRemoved(event) => self.queue_removed(event),
            Event::NodeJoined(event) => self.node_joined(event),
            Event::NodeChanged(event) => self.node_changed(event),
            Event::NodeHeard(event) => self.node_heard(event),
            Event::NodeUnresponsive(event) => self.set_unresponsive(event, true),
            Event::NodeResponded(event) => self.set_unresponsive(event, false),
            Event::NodeRemoved(event) => self.node_removed(event),
            Event::NodeCordoned(event) => self.node_cordoned(event),
            Event::NodeUncordoned(event) => self.node_uncordoned(event),
            Event::AppRegistered(event) => self.app_registered(event, audit_rows),
            Event::DependencyMet(event) => self.dependency_met(event),
            Event::AppAdmitted(event) => self.app_admitted(event),
            Event::AppReweighted(event) => self.app_reweighted(event),
            Event::AppReprioritized(event) => self.app_reprioritized(event),
            Event::AppFinished(event) => self.app_finished(event, audit_rows),
            Event::RequestMade(event) => self.request_made(event),
            Event::RequestChanged(event) => self.request_changed(event),
            Event::RequestWithdrawn(event) => self.request_withdrawn(event),
            Event::GangStarted(event) => self.gang_started(event),
            Event::ContainerPlaced(event) => self.container_placed(event, audit_rows),
            Event::ContainerAdopted(event) => self.container_adopted(event, audit_rows),
            Event::ContainerRejected(event) => self.container_rejected(event),
            Event::ContainerStarted(event) => self.container_started(event),
            Event::DrainWarned(event) => self.drain_warned(event),
            Event::StopWarned(event) => self.stop_warned(event, audit_rows),
            Event::GraceExtended(event) => self.grace_extended(event, audit_rows),
            Event::KillProlonged(event) => self.kill_prolonged(event),
            Event::ContainerProtected(event) => self.container_protected(event),
            Event::ContainerCheckpointed(event) => self.container_checkpointed(event),
            Event::KillOrdered(event) => self.kill_ordered(event, audit_rows),
            Event::ContainerStuck(event) => self.container_stuck(event, audit_rows),
            Event::ContainerEnded(event) => self.container_ended(event, audit_rows),
            Event::ClaimMade(event) => self.claim_made(event),
            Event::VictimWarned(event) => self.victim_warned(event, audit_rows),
            Event::VictimSpared(event) => self.victim_spared(event, audit_rows),
            Event::ClaimDue(event) => self.claim_due(event),
            Event::ClaimDropped(event) => self.claim_dropped(event),
            Event::PreemptionAdvised(advice) => self.preemption_advised(advice),
            Event::ReservationMade(event) => self.reservation_made(event),
            Event::ReservationEnded(event) => self.reservation_ended(event),
            Event::StarvationChanged(event) => self.starvation_changed(event),
            Event::RequestBlocked(event) => self.request_blocked(event, audit_rows),
            Event::RequestUnblocked(event) => self.request_unblocked(event, audit_rows),
            Event::BlockingChanged(event) => self.blocking_changed(event, audit_rows),
            Event::PlanMade(event) => self.plan_made(event, audit_rows),
        }
    }

    fn require_node(&self, id: &str) -> Result<NodeKey, Inconsistent> {
        self.node_key(id).ok_or_else(|| missing("node", id))
    }

    fn require_app(&self, id: &str) -> Result<AppKey, Inconsistent> {
        self.app_key(id).ok_or_else(|| missing("app", id))
    }

    fn require_request(&self, app: &str, id: &str) -> Result<RequestKey, Inconsistent> {
        self.request_key(app, id).ok_or_else(|| missing("request", format_args!("{id} of {app}")))
    }

    /// Changes the load of a node and, if there is an app, of everything on its path.
    fn update_load(&mut self, node: NodeKey, app: Option<AppKey>, change: impl Fn(&mut Load)) {
        let node = &mut self.nodes[node];
        change(&mut node.load);
        if !node.is_schedulable() {
            self.shares = Default::default();
        }
        if let Some(app) = app {
            self.update_path_load(app, change);
        }
    }

    fn update_path_load(&mut self, app: AppKey, change: impl Fn(&mut Load)) {
        change(&mut self.apps[app].load);
        self.edit_path(app, |queue| change(&mut queue.load));
    }

    fn edit_path(&mut self, app: AppKey, edit: impl Fn(&mut Queue)) {
        let mut next = Some(self.apps[app].queue);
        while let Some(key) = next {
            let queue = &mut self.queues[key];
            edit(queue);
            next = queue.parent();
        }
    }
}

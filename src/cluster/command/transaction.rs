//! Deciding and applying, one event at a time.

use std::ops::Deref;

use uuid::Uuid;

use crate::cluster::log::event::{
    AppFinished, ClaimDropped, ContainerEnded, ContainerRef, KillOrdered, NodeRef, NodeRemoved,
    ReservationEnded, VictimSpared,
};
use crate::cluster::{
    AppKey, AuditRow, Claim, Cluster, Container, DropCause, EndCause, Event, FinishCause,
    KillCause, NodeKey, Phase, Refusal, RemovalCause, RequestKey, ReservationEnd, Seq, Time,
};

/// A repeatable source of version 7 UUIDs, which sort by time and so keep indexes compact.
pub struct Ids(fastrand::Rng);

impl Ids {
    pub fn from_seed(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn next(&mut self, now: Time) -> Uuid {
        let random = std::array::from_fn(|_| self.0.u8(..));
        uuid::Builder::from_unix_timestamp_millis(now.millis().unsigned_abs(), &random).into_uuid()
    }
}

/// The only way to change a cluster live. Each event is applied as it is recorded, so the next
/// decision sees it, and by the same code as on replay.
///
/// The methods here are the changes that take several events, shared by commands and cycles.
pub struct Transaction<'a> {
    cluster: &'a mut Cluster,
    pub now: Time,
    pub events: Vec<Event>,
    pub audit_rows: Vec<AuditRow>,
}

/// How far a journal had got.
#[derive(Clone, Copy)]
pub struct Position {
    pub seq: Seq,
    pub events: usize,
    pub audit_rows: usize,
}

impl Deref for Transaction<'_> {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

impl<'a> Transaction<'a> {
    pub fn new(cluster: &'a mut Cluster, now: Time) -> Self {
        Self { now: now.max(cluster.now), cluster, events: Vec::new(), audit_rows: Vec::new() }
    }

    pub fn position(&self) -> Position {
        Position { seq: self.seq, events: self.events.len(), audit_rows: self.audit_rows.len() }
    }

    pub fn record(&mut self, event: Event) {
        if let Err(fault) = self.cluster.apply(self.now, &event, &mut self.audit_rows) {
            panic!("{event:?} was decided but cannot be applied: {fault}");
        }
        self.events.push(event);
    }

    /// If a step is refused, those before it are taken back.
    pub fn all_or_none(
        &mut self,
        steps: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let (before, now, start) = (self.cluster.clone(), self.now, self.position());
        steps(self).inspect_err(|_| {
            (*self.cluster, self.now) = (before, now);
            self.events.truncate(start.events);
            self.audit_rows.truncate(start.audit_rows);
        })
    }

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
        self.record(Event::ContainerStarted(self.reference(node, container)));
    }

    pub fn reference(&self, node: NodeKey, container: Seq) -> ContainerRef {
        let container = self.container_at(node, container);
        ContainerRef {
            container: container.id.clone(),
            node: self.nodes[node].id.clone(),
            app: self.app_id(container).cloned(),
        }
    }

    /// Ends a container that its node reported gone.
    pub fn container_left(&mut self, node: NodeKey, container: Seq, exit_code: Option<i64>) {
        let cause = match &self.container_at(node, container).phase {
            Phase::Running => EndCause::Exited,
            Phase::Warned(_) | Phase::Draining { .. } if exit_code == Some(0) => EndCause::Exited,
            Phase::Warned(_) => EndCause::Preempted,
            Phase::Draining { .. } => EndCause::Drained,
            Phase::Killing(kill) => kill.cause.into(),
        };
        self.end_container(node, container, cause, exit_code);
    }

    pub fn end_container(&mut self, node: NodeKey, seq: Seq, cause: EndCause, code: Option<i64>) {
        let container = self.container_at(node, seq);
        let unfinished = container.app().filter(|&app| self.apps[app].finished.is_none());
        self.record(Event::ContainerEnded(ContainerEnded {
            container: container.id.clone(),
            node: self.nodes[node].id.clone(),
            app: self.app_id(container).cloned(),
            cause,
            exit_code: code,
            requeued: self.comes_back(container, cause, code),
        }));
        if let Some(app) = unfinished {
            self.finish_if_done(app);
        }
    }

    fn comes_back(&self, container: &Container, cause: EndCause, exit_code: Option<i64>) -> bool {
        let Some(unit) = container.unit() else { return false };
        if matches!(&container.phase, Phase::Killing(kill) if kill.released) {
            return false;
        }
        let cut_short = match cause {
            EndCause::Preempted | EndCause::Drained => exit_code != Some(0),
            EndCause::NodeLost | EndCause::Interrupted => true,
            _ => false,
        };
        !container.reported || (cut_short && self.requests[unit.request].spec.requeue)
    }

    pub fn finish_if_done(&mut self, key: AppKey) {
        let app = &self.apps[key];
        if app.spec.finish_when_done && app.pending.is_empty() && app.containers.is_empty() {
            self.finish_app(key, FinishCause::Done);
        }
    }

    pub fn finish_app(&mut self, app: AppKey, cause: FinishCause) {
        if let Some(&reservation) = self.reservations.get(&self.apps[app].seq) {
            self.end_reservation(reservation.request, reservation.node, ReservationEnd::Unwanted);
        }
        for (container, node) in self.apps[app].containers.clone() {
            self.order_kill(node, container, KillCause::AppFinished);
        }
        self.record(Event::AppFinished(AppFinished { app: self.apps[app].id.clone(), cause }));
        self.admit_apps();
    }

    /// Takes back the starts that the node never fetched, so that their units can go elsewhere.
    pub fn mark_unresponsive(&mut self, node: NodeKey) {
        if self.nodes[node].unresponsive {
            return;
        }
        self.record(Event::NodeUnresponsive(NodeRef { node: self.nodes[node].id.clone() }));
        while let Some(unfetched) = self.nodes[node].containers.iter().find(|it| !it.reported) {
            self.end_container(node, unfetched.seq, EndCause::StartTimeout, None);
        }
    }

    pub fn remove_node(&mut self, node: NodeKey, cause: RemovalCause) {
        while let Some(container) = self.nodes[node].containers.last() {
            self.end_container(node, container.seq, EndCause::NodeLost, None);
        }
        if self.nodes[node].claims > 0 {
            for claim in self.claims.clone().values().filter(|claim| claim.node == node) {
                self.drop_claim(claim, DropCause::NodeLost);
            }
        }
        if let Some(request) = self.nodes[node].reserved_for {
            self.end_reservation(request, node, ReservationEnd::NodeUnavailable);
        }
        self.record(Event::NodeRemoved(NodeRemoved { node: self.nodes[node].id.clone(), cause }));
    }

    pub fn end_reservation(&mut self, request: RequestKey, node: NodeKey, cause: ReservationEnd) {
        let request = &self.requests[request];
        self.record(Event::ReservationEnded(ReservationEnded {
            node: self.nodes[node].id.clone(),
            app: self.apps[request.app].id.clone(),
            request: request.id.clone(),
            cause,
        }));
    }

    pub fn spare_victims(&mut self, claim: &Claim, cause: DropCause) {
        for id in &claim.preemptions {
            let record = &self.preemptions[id];
            if record.outcome == crate::cluster::Outcome::Warned {
                self.record(Event::VictimSpared(VictimSpared {
                    preemption: *id,
                    container: record.victim.container.clone(),
                    node: record.node.clone(),
                    app: record.victim.app.clone(),
                    cause,
                }));
            }
        }
    }

    pub fn drop_claim(&mut self, claim: &Claim, cause: DropCause) {
        self.spare_victims(claim, cause);
        self.record(Event::ClaimDropped(ClaimDropped {
            claim: claim.id,
            node: self.nodes[claim.node].id.clone(),
            app: self.apps[claim.app].id.clone(),
            cause,
        }));
    }
}

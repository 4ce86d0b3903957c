//! A live container, its owner and the phases of its life.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::keys::{AppKey, RequestKey};
use crate::cluster::log::KillCause;
use crate::cluster::types::{Amounts, Name, Seq, Size, Span, Time};

#[derive(Clone, Debug)]
pub struct Container {
    pub id: Name,
    /// The event that placed, adopted or rejected it.
    pub seq: Seq,
    pub owner: Owner,
    pub size: Arc<Size>,
    pub master: bool,
    pub started_at: Time,
    /// Stopping the container loses the work done since this time. It is the last checkpoint if
    /// there is one. Otherwise it is the start, moved back by what the unit lost when last
    /// preempted.
    pub at_stake_since: Time,
    /// Its last checkpoint by its node's clock, kept to tell a new report from a repeated one.
    pub reported_checkpoint: Option<Time>,
    /// Whether the container was placed by a claim that had victims.
    pub won_by_preemption: bool,
    /// Whether a heartbeat has ever listed it.
    pub reported: bool,
    /// Whether its node says that it may be no victim.
    pub protected: bool,
    pub phase: Phase,
}

impl Container {
    /// A running container that its node has reported.
    pub(in crate::cluster) fn new(
        id: Name,
        seq: Seq,
        owner: Owner,
        size: Arc<Size>,
        started_at: Time,
    ) -> Self {
        Self {
            id,
            seq,
            owner,
            size,
            master: false,
            started_at,
            at_stake_since: started_at,
            reported_checkpoint: None,
            won_by_preemption: false,
            reported: true,
            protected: false,
            phase: Phase::Running,
        }
    }

    pub fn checkpointed_at(&self) -> Option<Time> {
        self.reported_checkpoint.map(|_| self.at_stake_since)
    }

    pub fn time_at_stake(&self, now: Time) -> Span {
        now - self.at_stake_since
    }

    /// What stopping it would cost, in seconds of a whole cluster of this `capacity`.
    pub fn work_at_stake(&self, now: Time, capacity: &Amounts) -> f64 {
        self.time_at_stake(now).as_seconds() * self.size.dominant_fraction(capacity)
    }

    /// The part of its time at stake that an earlier attempt lost.
    pub fn lost_before(&self) -> Option<Span> {
        Some(self.started_at - self.at_stake_since).filter(|&lost| lost > Span::ZERO)
    }

    pub fn app(&self) -> Option<AppKey> {
        match self.owner {
            Owner::App { app, .. } => Some(app),
            Owner::Unregistered(_) | Owner::Rejected(_) => None,
        }
    }

    pub fn unit(&self) -> Option<Unit> {
        match self.owner {
            Owner::App { unit, .. } => unit,
            Owner::Unregistered(_) | Owner::Rejected(_) => None,
        }
    }

    pub fn is_leaving(&self) -> bool {
        match &self.phase {
            Phase::Running => false,
            Phase::Warned(_) | Phase::Stopping { .. } => true,
            Phase::Killing(kill) => !kill.stuck,
        }
    }

    /// Why it is warned or being killed, if it is.
    pub fn stop_cause(&self) -> Option<KillCause> {
        match &self.phase {
            Phase::Running => None,
            Phase::Warned(_) => Some(KillCause::Preempted),
            Phase::Stopping { cause, .. } => Some(*cause),
            Phase::Killing(kill) => Some(kill.cause),
        }
    }

    /// The preemption of which it is, or last was, the victim.
    pub fn preemption(&self) -> Option<Uuid> {
        match &self.phase {
            Phase::Running | Phase::Stopping { .. } => None,
            Phase::Warned(preemption) => Some(*preemption),
            Phase::Killing(kill) => kill.preemption,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    /// An adopted container has no unit, unless its node named a pending one.
    App { app: AppKey, unit: Option<Unit> },
    /// The container was adopted for an app that is not registered yet, or for none. It is never a
    /// victim.
    Unregistered(Option<Name>),
    /// The container could not be adopted for this app. Its id may be live on another node.
    Rejected(Option<Name>),
}

/// One of the containers that a request asks for. It keeps its index when it is requeued.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub request: RequestKey,
    pub index: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    Warned(Uuid),
    /// It is warned for a drain, its time limit, its gang or a cancel, which is no preemption. `warned_at`
    /// moves when the grace is extended.
    Stopping {
        cause: KillCause,
        warned_at: Time,
        kill_at: Time,
    },
    Killing(Box<KillState>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KillState {
    /// `kill_timeout` counts from this time: that of the order, or the later one that its node gave.
    pub since: Time,
    /// A later order does not change the cause, since the node was told the first.
    pub cause: KillCause,
    pub preemption: Option<Uuid>,
    /// Whether the app released the container, before or after the kill was ordered.
    pub released: bool,
    pub stuck: bool,
}

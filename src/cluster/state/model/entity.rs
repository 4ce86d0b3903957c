//! What queues and apps have in common: a load and starvation clocks.

use serde::{Deserialize, Serialize};

use super::keys::{AppKey, QueueKey};
use crate::cluster::config::Settings;
use crate::cluster::types::{Amounts, Time};

/// A queue or an app: anything that has a fair share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Entity {
    Queue(QueueKey),
    App(AppKey),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    /// The sum of the live containers.
    pub usage: Amounts,
    /// What `usage` will be once every decision is carried out: less the containers that are
    /// leaving, plus the room that claims hold.
    pub settled: Amounts,
    /// Each live container and each claim takes one slot.
    pub slots: u32,
}

impl Load {
    /// How much of a resource is taken, either now or once every decision is carried out.
    pub fn committed(&self, resource: usize) -> u64 {
        self.usage[resource].max(self.settled[resource])
    }
}

/// When an entity's starvation clocks started, for those that run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Clocks {
    pub fair_share: Option<Time>,
    pub min_share: Option<Time>,
}

impl Clocks {
    /// Keeps only the clocks that have reached their timeout.
    pub fn expired(self, settings: &Settings, now: Time) -> Self {
        Self {
            fair_share: self
                .fair_share
                .filter(|&since| settings.fair_share_timeout.has_passed(since, now)),
            min_share: self
                .min_share
                .filter(|&since| settings.min_share_timeout.has_passed(since, now)),
        }
    }
}

//! The sums from which usage is reported: a meter for each account and day.

use serde::{Deserialize, Serialize};

use super::app::AppSpec;
use crate::cluster::types::{Name, Seq, Span, Time};

/// The work of one user in one leaf.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Account {
    pub queue: Name,
    pub user: Option<Name>,
}

impl Account {
    pub fn of(app: &AppSpec) -> Self {
        Self { queue: app.queue.clone(), user: app.user.clone() }
    }
}

/// An account's meter for one day, in UTC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meter {
    pub account: Account,
    /// The event that opened it.
    pub seq: Seq,
    pub reading: Reading,
}

/// What an account holds at one time, and what it has done since that day began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub at: Time,
    pub resources: Vec<ResourceReading>,
    pub jobs: JobCounts,
}

/// `used` and `lost` are amounts times milliseconds, so that sums are exact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResourceReading {
    pub name: Name,
    pub held: u64,
    pub used: u128,
    pub lost: u128,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobCounts {
    /// The apps that got their first container.
    pub started: u64,
    /// The milliseconds that those had waited in all.
    pub waited: u128,
    pub succeeded: u64,
    pub failed: u64,
    pub cancelled: u64,
}

impl ResourceReading {
    pub fn used_after(&self, elapsed: Span) -> u128 {
        self.used + u128::from(self.held) * elapsed.millis() as u128
    }
}

impl Reading {
    /// Adds the use of what is held, up to `now`.
    pub fn run_until(&mut self, now: Time) {
        let elapsed = now - std::mem::replace(&mut self.at, now);
        self.resources.iter_mut().for_each(|it| it.used = it.used_after(elapsed));
    }

    pub fn holds_something(&self) -> bool {
        self.resources.iter().any(|it| it.held > 0)
    }

    /// A reading that holds the same, and starts from nothing at a later time.
    pub fn carried_over(&self, at: Time) -> Self {
        let held = self.resources.iter().filter(|it| it.held > 0);
        let resources = held.map(|it| ResourceReading { used: 0, lost: 0, ..it.clone() }).collect();
        Self { at, resources, jobs: JobCounts::default() }
    }

    pub fn resource(&mut self, name: &Name) -> &mut ResourceReading {
        let found = self.resources.binary_search_by(|it| it.name.cmp(name));
        let position = found.unwrap_or_else(|position| {
            let new = ResourceReading { name: name.clone(), held: 0, used: 0, lost: 0 };
            self.resources.insert(position, new);
            position
        });
        &mut self.resources[position]
    }
}

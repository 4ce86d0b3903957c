//! An app as it is logged.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::omitted::is_default;
use crate::cluster::config::queue_mapping::PlacedBy;
use crate::cluster::types::Name;

/// An app after its queue has been chosen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = RegisteredApp)]
pub struct AppSpec {
    /// The full name of a leaf queue.
    pub queue: Name,
    #[serde(default)]
    pub user: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub user_source: UserSource,
    #[serde(default = "default_weight")]
    pub weight: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    #[serde(default)]
    pub finish_when_done: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placed_by: Option<PlacedBy>,
    /// The apps that must have succeeded before it starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: BTreeSet<Name>,
    /// The apps that must have ended before it starts, in whatever way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after_any: BTreeSet<Name>,
}

impl AppSpec {
    pub fn in_queue(queue: Name) -> Self {
        Self {
            queue,
            user: None,
            user_source: UserSource::Operator,
            weight: 1.0,
            priority: 0,
            finish_when_done: false,
            placed_by: None,
            after: BTreeSet::new(),
            after_any: BTreeSet::new(),
        }
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &Name> {
        self.after.union(&self.after_any)
    }

    pub fn proven_user(&self) -> Option<&Name> {
        self.user.as_ref().filter(|_| self.user_source == UserSource::Token)
    }

    pub fn counted_user(&self) -> Option<CountedUser> {
        let tenant = match &self.user_source {
            UserSource::Tenant(token) => Some(token.clone()),
            UserSource::Operator | UserSource::Token => None,
        };
        Some(CountedUser { name: self.user.clone()?, tenant })
    }
}

/// On whose word an app is its user's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum UserSource {
    /// An admin named the user, or the log does not say who did.
    #[default]
    Operator,
    /// The app came with a token that is bound to the user.
    Token,
    /// The client token of this name claimed the user.
    Tenant(Name),
}

/// A user whose running apps are counted against a limit. Those that a tenant only claims for the
/// user are counted apart, so that no tenant can use up the limit for another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CountedUser {
    pub name: Name,
    tenant: Option<Name>,
}

pub fn default_weight() -> f64 {
    1.0
}

//! The identity and the role of a caller.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::api::{AppView, Scope};
use crate::cluster::{AppSpec, Name, UserSource};

/// The actor of every call to a service that has no tokens.
pub const ANONYMOUS: &str = "anonymous";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Sends the heartbeats of one node
    Node,
    /// Runs apps under the given queues, and sees their preemptions
    Client,
    /// Reads everything, and makes dry runs
    Auditor,
    /// Does everything
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    /// The name under which the log records this caller's events.
    pub actor: Name,
    pub role: Role,
    pub scope: Scope,
    /// The only node that this caller may report for, if it has such a limit.
    pub node: Option<Name>,
    /// The user that a client's token is bound to.
    pub user: Option<Name>,
    /// Whether it is another user of the machine, calling a service that has no tokens.
    pub is_guest: bool,
    /// Whether it came with the console's cookie, and not with the token itself.
    pub is_session: bool,
}

impl Caller {
    pub(super) fn anonymous(role: Role) -> Self {
        let actor = Name::known(ANONYMOUS);
        Self {
            actor,
            role,
            scope: Scope::Everything,
            node: None,
            user: None,
            is_guest: false,
            is_session: false,
        }
    }

    /// What the log says of the user of an app that this caller registers.
    pub fn user_source(&self) -> UserSource {
        match (self.role, &self.user) {
            (Role::Client, Some(_)) => UserSource::Token,
            (Role::Client, None) => UserSource::Tenant(self.actor.clone()),
            _ => UserSource::Operator,
        }
    }

    /// Whether it is confined neither to some queues nor to one user.
    pub fn is_unconfined(&self) -> bool {
        self.scope.queues().is_none() && self.user.is_none()
    }

    /// Whether an app of this user, under the caller's queues, is the caller's to change or end.
    pub fn acts_for(&self, user: Option<&Name>) -> bool {
        self.user.is_none() || self.user.as_ref() == user
    }

    /// The app as this caller may read it, which is without the payloads of another user.
    pub fn view_app(&self, app: AppView) -> AppView {
        let is_own = self.acts_for(app.user.as_ref());
        let requests = app.requests.into_iter().map(|it| it.with_payload_if(is_own)).collect();
        AppView { requests, ..app }
    }

    /// Whether the caller may choose what the app runs. A proven user's jobs may run under that
    /// user's account, so not even an admin may.
    pub fn is_owner(&self, app: &AppSpec) -> bool {
        self.scope.covers(&app.queue)
            && self.acts_for(app.user.as_ref())
            && app.proven_user().is_none_or(|user| self.user.as_ref() == Some(user))
    }

    pub fn may_read_output(&self, app: &AppSpec) -> bool {
        match self.role {
            _ if self.is_session => false,
            Role::Node => false,
            Role::Client => self.is_owner(app),
            Role::Auditor | Role::Admin => !self.is_guest,
        }
    }
}

//! Admits the apps that a `max_running_apps` held back.

use super::transaction::Transaction;
use crate::cluster::log::event::{AppRef, Event};
use crate::cluster::state::AppCount;
use crate::cluster::state::model::AppKey;
use crate::cluster::types::Name;

impl Transaction<'_> {
    /// Admits an app whatever holds it back, because it turns out to be running already.
    pub fn admit_if_held(&mut self, app: &Name) {
        if self.app_key(app).is_some_and(|key| self.apps[key].held) {
            self.record(Event::AppAdmitted(AppRef { app: app.clone() }));
        }
    }

    /// Lets in, earliest first, each held app for which its limits have room.
    pub(in crate::cluster) fn admit_apps(&mut self) {
        for &key in self.index.held_apps.clone().values() {
            self.admit_if_allowed(key);
        }
    }

    pub(super) fn admit_if_allowed(&mut self, key: AppKey) {
        if self.apps[key].is_in_line() && self.may_admit(key) {
            self.record(Event::AppAdmitted(AppRef { app: self.apps[key].id.clone() }));
        }
    }

    /// Does the same after a change that made room in the `freed` counts only. No held app could be
    /// let in before it, so none outside them can be now.
    pub(super) fn admit_apps_within(&mut self, freed: &[AppCount]) {
        while let Some(key) = self.next_to_admit(freed) {
            self.record(Event::AppAdmitted(AppRef { app: self.apps[key].id.clone() }));
        }
    }
}

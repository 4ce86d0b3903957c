//! Admits the apps that a `max_running_apps` held back.

use super::transaction::Transaction;
use crate::cluster::log::event::{AppRef, Event};
use crate::cluster::types::Name;

impl Transaction<'_> {
    /// Admits an app regardless of the limits, because it turns out to be running already.
    pub fn admit_if_held(&mut self, app: &Name) {
        if self.app_key(app).is_some_and(|key| self.apps[key].held) {
            self.record(Event::AppAdmitted(AppRef { app: app.clone() }));
        }
    }

    /// Lets in, earliest first, each held app for which its limits have room.
    pub(in crate::cluster) fn admit_apps(&mut self) {
        for &key in self.index.held_apps.clone().values() {
            let app = &self.apps[key];
            if self.app_limit_reached(app.queue, app.spec.user.as_ref()).is_none() {
                self.record(Event::AppAdmitted(AppRef { app: app.id.clone() }));
            }
        }
    }
}

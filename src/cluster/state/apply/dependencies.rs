//! Keeps track of which apps await which.

use imbl::OrdSet;

use super::error::{ApplyResult, ensure};
use crate::cluster::log::event::DependencyMet;
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::AppKey;
use crate::cluster::types::Name;

impl Cluster {
    pub(super) fn dependency_met(&mut self, event: &DependencyMet) -> ApplyResult {
        let key = self.require_app(&event.app)?;
        let entry = (event.dependency.clone(), self.apps[key].seq);
        ensure(self.index.dependents.remove(&entry).is_some(), "it does not await that app")?;
        self.apps[key].tally.ready_at = Some(self.now);
        self.edit_app(key, |app| _ = app.awaits.remove(&event.dependency));
        Ok(())
    }

    pub(in crate::cluster) fn set_awaited(&mut self, key: AppKey, awaits: OrdSet<Name>) {
        let app = &self.apps[key];
        for dependency in &app.awaits {
            self.index.dependents.remove(&(dependency.clone(), app.seq));
        }
        self.index.dependents.extend(awaits.iter().map(|it| ((it.clone(), app.seq), key)));
        self.edit_app(key, |app| app.awaits = awaits);
    }
}

//! Holds an app until those that it comes after have ended, and cancels it if one of them had to
//! succeed and did not.
//!
//! A dependency is on an app that is registered already, and never changes, so there is no cycle.

use std::collections::{BTreeSet, VecDeque};

use super::Finished;
use super::transaction::Transaction;
use crate::cluster::log::event::{DependencyMet, Event};
use crate::cluster::log::{AppResult, AppSpec, FinishCause};
use crate::cluster::state::Cluster;
use crate::cluster::state::model::AppKey;
use crate::cluster::types::{Name, Refusal, limits};

impl AppSpec {
    fn is_ruled_out_by(&self, dependency: &Name, result: AppResult) -> bool {
        result != AppResult::Succeeded && self.after.contains(dependency)
    }
}

impl Cluster {
    pub(super) fn check_dependencies(
        &self,
        spec: &AppSpec,
        finished: &Finished,
    ) -> Result<(), Refusal> {
        check_dependency_count(spec.dependencies().count())?;
        let is_unknown = |id: &&Name| self.app_key(id).is_none() && !finished.contains_key(*id);
        let unknown = spec.dependencies().find(is_unknown);
        unknown.map_or(Ok(()), |id| Err(unknown_dependency(spec.after.contains(id), id)))
    }

    /// What a new app has to await. That includes the dependencies that can never be met.
    pub(super) fn unmet_dependencies(&self, spec: &AppSpec, finished: &Finished) -> BTreeSet<Name> {
        let is_met = |id: &Name| {
            let result = self.result_of(id, finished);
            result.is_some_and(|result| !spec.is_ruled_out_by(id, result)) && self.runs_nothing(id)
        };
        spec.dependencies().filter(|id| !is_met(id)).cloned().collect()
    }

    fn result_of(&self, app: &str, finished: &Finished) -> Option<AppResult> {
        match self.app_key(app) {
            Some(key) => self.apps[key].result(),
            None => finished.get(app).copied(),
        }
    }

    /// A cancelled app may still be writing its files during its grace, so it has not ended until
    /// its last container has.
    pub(super) fn runs_nothing(&self, app: &str) -> bool {
        self.app_key(app).is_none_or(|key| self.apps[key].containers.is_empty())
    }
}

pub fn check_dependency_count(count: usize) -> Result<(), Refusal> {
    if count <= limits::DEPENDENCIES {
        return Ok(());
    }
    let why = format!("names more than {} apps, with after_any", limits::DEPENDENCIES);
    Err(Refusal::invalid("after", why))
}

pub fn unknown_dependency(must_succeed: bool, id: &Name) -> Refusal {
    let field = if must_succeed { "after" } else { "after_any" };
    Refusal::invalid(field, format!("there is no app {id:?}"))
}

impl Transaction<'_> {
    /// A new app whose dependency has failed already ends as it would have a moment later.
    pub(super) fn cancel_if_hopeless(&mut self, key: AppKey, finished: &Finished) {
        let app = &self.apps[key];
        let has_failed = |id: &&Name| {
            self.result_of(id, finished).is_some_and(|result| app.spec.is_ruled_out_by(id, result))
        };
        if let Some(dependency) = app.awaits.iter().find(has_failed).cloned() {
            self.record_finish(key, FinishCause::Dependency, Some(dependency));
        }
    }

    /// Call this when an app finishes, and again when it then loses its last container. A chain may
    /// be longer than the stack is deep, so this does not recurse.
    pub(super) fn settle_dependents(&mut self, app: Name, result: AppResult) {
        let mut ended = VecDeque::from([(app, result)]);
        while let Some((dependency, result)) = ended.pop_front() {
            for key in self.dependents(&dependency) {
                let app = self.apps[key].id.clone();
                let dependency = dependency.clone();
                if self.apps[key].spec.is_ruled_out_by(&dependency, result) {
                    let result = self.record_finish(key, FinishCause::Dependency, Some(dependency));
                    ended.push_back((app, result));
                } else if self.runs_nothing(&dependency) {
                    self.record(Event::DependencyMet(DependencyMet { app, dependency }));
                    self.admit_if_allowed(key);
                }
            }
        }
    }
}

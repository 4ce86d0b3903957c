//! Adopts a container that a node reports and the service does not know, or has it killed.

use super::protocol::Reported;
use crate::cluster::command::Finished;
use crate::cluster::command::transaction::Transaction;
use crate::cluster::log::event::{ContainerAdopted, ContainerRejected, Event, UnitRef};
use crate::cluster::log::{EndCause, KillCause};
use crate::cluster::state::model::{NodeKey, Phase, Unit};
use crate::cluster::types::{Name, Span, Time};

impl Transaction<'_> {
    pub(super) fn adopt_or_reject(
        &mut self,
        node: NodeKey,
        reported: &Reported,
        is_authoritative: bool,
        finished: &Finished,
    ) {
        if is_authoritative {
            self.end_if_unstarted(&reported.id);
        }
        let container = reported.id.clone();
        let app = self.owner_of(reported).cloned();
        let node = self.nodes[node].id.clone();
        let given_up = self.given_up.by_name.get(&container).filter(|_| !is_authoritative);
        let given_up = given_up.filter(|(at, _)| self.now - *at < Span::DAY).map(|(_, size)| size);
        let taken = self.container(&container).map(|(_, live)| &live.size.named).or(given_up);
        let app_has_finished = app.as_ref().is_some_and(|app| self.has_finished(app, finished));
        let resources = reported.resources.as_ref().filter(|resources| !resources.is_empty());
        let resources = resources.map(|resources| self.config.counted(resources));
        let started_at = reported.started_at.map_or(self.now, |at| at.min(self.now));
        let unit = self.unit_of(reported);
        let is_superseded = unit.is_some_and(|unit| self.is_superseded_attempt(unit, started_at));
        let (unit, is_superseded) =
            if is_authoritative && is_superseded { (None, false) } else { (unit, is_superseded) };

        let event = match resources {
            Some(resources) if taken.is_none() && !app_has_finished && !is_superseded => {
                if let Some(app) = &app {
                    self.admit_if_held(app);
                }
                let master = unit.is_some_and(|unit| self.requests[unit.request].spec.master);
                Event::ContainerAdopted(ContainerAdopted {
                    container,
                    node,
                    app,
                    resources,
                    master: reported.master || master,
                    started_at,
                    unit: unit.and_then(|unit| self.reclaim_unit(unit)),
                })
            }
            resources => {
                let cause =
                    if app_has_finished { KillCause::AppFinished } else { KillCause::Unknown };
                // A remembered size may name a resource that has left the cluster since.
                let remembered = taken.filter(|size| self.dimensions.size(size).is_known());
                let resources = resources.or(remembered.cloned()).unwrap_or_default();
                Event::ContainerRejected(ContainerRejected {
                    container,
                    node,
                    app,
                    resources,
                    cause,
                })
            }
        };
        self.record(event);
    }

    /// A unit that was given up may have been placed again, under the id that it really runs with.
    fn end_if_unstarted(&mut self, id: &Name) {
        if let Some((node, placed)) = self.container(id).filter(|(_, it)| !it.reported) {
            self.end_container(node, placed.seq, EndCause::StartTimeout, None);
        }
    }

    /// The app that a node names, unless another user has registered that id in the meantime.
    fn owner_of<'a>(&self, reported: &'a Reported) -> Option<&'a Name> {
        let app = reported.app.as_ref()?;
        let is_foreign = |key| reported.user.is_some() && self.apps[key].spec.user != reported.user;
        (!self.app_key(app).is_some_and(is_foreign)).then_some(app)
    }

    /// The unit that a node names, if its request is known and has that size.
    fn unit_of(&self, reported: &Reported) -> Option<Unit> {
        let request = self.request_key(self.owner_of(reported)?, reported.request.as_ref()?)?;
        let has_size = reported.resources.as_ref() == Some(&self.requests[request].spec.resources);
        has_size.then_some(Unit { request, index: reported.index? })
    }

    /// Whether the unit has ended, or runs in a container that started later. If so, the reported
    /// container is an earlier attempt that was given up with its node.
    fn is_superseded_attempt(&self, unit: Unit, started_at: Time) -> bool {
        let request = &self.requests[unit.request];
        if unit.index >= request.issued || request.returned.contains(&unit.index) {
            return false;
        } else if unit.index < request.spec.min_count {
            // Its peers are those of another attempt.
            return true;
        }
        let holder = self.containers_of(request.app).find(|(_, it)| it.unit() == Some(unit));
        holder.is_none_or(|(_, holder)| holder.reported && holder.started_at > started_at)
    }

    /// Returns the unit if it is pending. If it was placed in a container that no node has
    /// reported, that container is ended first, which makes the unit pending again.
    fn reclaim_unit(&mut self, unit: Unit) -> Option<UnitRef> {
        let request = &self.requests[unit.request];
        if !request.is_pending(unit.index) {
            let holder = self.containers_of(request.app).find(|(_, it)| it.unit() == Some(unit));
            let (node, unstarted) =
                holder.filter(|(_, it)| !it.reported && it.phase == Phase::Running)?;
            // With no unit pending, the end of its last container would finish the app.
            if request.withdrawn || request.granted() > request.spec.count {
                return None;
            }
            self.end_container(node, unstarted.seq, EndCause::StartTimeout, None);
        }
        let request = &self.requests[unit.request];
        request
            .is_pending(unit.index)
            .then(|| UnitRef { request: request.id.clone(), index: unit.index })
    }
}

//! Follows each gang through its phases, and keeps the roles of its app's requests true to them.

use std::sync::Arc;

use super::error::{ApplyResult, ensure};
use crate::cluster::log::event::{ContainerEnded, GangStarted};
use crate::cluster::log::{EndCause, RequestSpec};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{
    AlikeGangs, AppKey, Container, Fate, Gang, GangDemand, GangPhase, GangShape, Phase, RequestKey,
};

/// How the set of nodes has changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NodeChange {
    Joined,
    Edited,
    Left,
}

impl Cluster {
    pub(super) fn gang_started(&mut self, event: &Arc<GangStarted>) -> ApplyResult {
        let app = self.require_app(&event.app)?;
        let Some(lead) = self.apps[app].gang.as_ref().and_then(|gang| gang.lead()) else {
            return ensure(false, "the app has no pending gang");
        };
        self.mark_served(lead);
        self.gang_mut(app).started = Some(event.clone());
        self.set_gang_phase(app, GangPhase::Running);
        Ok(())
    }

    /// Call this once a request is new, or its `min_count` may have changed.
    pub(super) fn enrol(&mut self, key: RequestKey) {
        let request = &self.requests[key];
        let (app, is_part) = (request.app, request.spec.min_count > 0);
        let enrolled = self.apps[app].gang.as_ref().map(|gang| gang.requests.clone());
        let mut parts = enrolled.unwrap_or_default();
        if !is_part && !parts.contains(&key) {
            return;
        }
        parts.retain(|other| *other != key);
        parts.extend(is_part.then_some(key));
        parts.sort_by_key(|&part| (!self.requests[part].spec.master, self.requests[part].seq));
        let is_dissolved = parts.is_empty();
        self.apps[app].gang.get_or_insert_default().requests = parts;
        self.sync_gang(app);
        if is_dissolved {
            self.apps[app].gang = None;
        }
    }

    /// Counts a container of a gang in, by 1, or out, by -1.
    pub(super) fn count_in_gang(&mut self, container: &Container, change: i32) {
        let Some(app) = self.gang_of(container).and(container.app()) else { return };
        let members = if self.is_member(container) { change } else { 0 };
        let gang = self.gang_mut(app);
        gang.containers = gang.containers.wrapping_add_signed(change);
        gang.members = gang.members.wrapping_add_signed(members);
        self.index.gang_members = self.index.gang_members.wrapping_add_signed(members as isize);
    }

    /// A gang runs once any of it is adopted. The next cycle stops it, unless all of it is by then.
    pub(super) fn note_gang_adoption(&mut self, app: AppKey) {
        match self.apps[app].gang.as_deref() {
            Some(Gang { phase: GangPhase::Pending, containers: 1.., .. }) => {
                self.set_gang_phase(app, GangPhase::Running);
            }
            _ => self.sync_gang(app),
        }
    }

    /// The gang of a member that is warned, and is no victim, stops with it. One that is incomplete
    /// may have only elastic units to warn, and is requeued whatever the warning is for.
    pub(super) fn break_gang(&mut self, container: &Container, fate: Fate) {
        let (Some(app), Some(gang)) = (container.app(), self.gang_of(container)) else { return };
        if gang.is_incomplete {
            self.set_gang_phase(app, GangPhase::Stopping(Fate::Requeued));
        } else if gang.phase == GangPhase::Running && self.is_member(container) {
            self.set_gang_phase(app, GangPhase::Stopping(fate));
        }
    }

    pub(super) fn note_gang_loss(&mut self, container: &Container, event: &ContainerEnded) {
        let (Some(app), Some(gang)) = (container.app(), self.gang_of(container)) else { return };
        let has_finished = event.exit_code == Some(0)
            && matches!(event.cause, EndCause::Exited | EndCause::Preempted);
        let phase = match gang.phase {
            phase if !self.is_member(container) => phase,
            _ if event.requeued => GangPhase::Stopping(Fate::Requeued),
            GangPhase::Running if !has_finished => GangPhase::Stopping(Fate::Failed),
            GangPhase::Running if container.phase != Phase::Running => {
                GangPhase::Stopping(Fate::Undecided)
            }
            phase => phase,
        };
        let lacks_members = self.gang_parts(app).next().is_some();
        let phase = match phase {
            GangPhase::Running if gang.members == 0 && !lacks_members => GangPhase::Ended,
            _ if gang.containers > 0 => phase,
            GangPhase::Running | GangPhase::Stopping(Fate::Requeued) => GangPhase::Pending,
            GangPhase::Stopping(_) => GangPhase::Ended,
            phase => phase,
        };
        if phase != gang.phase {
            self.set_gang_phase(app, phase);
        }
    }

    fn set_gang_phase(&mut self, app: AppKey, phase: GangPhase) {
        let gang = self.gang_mut(app);
        gang.phase = phase;
        let parts = gang.requests.clone();
        if phase == GangPhase::Pending {
            gang.started = None;
            self.apps[app].tally.members = Default::default();
        }
        for key in parts {
            self.confine(key);
            self.edit_request(key, |request| match phase {
                GangPhase::Pending => request.return_members(),
                GangPhase::Ended => request.withdrawn = true,
                GangPhase::Running | GangPhase::Stopping(_) => {}
            });
        }
        self.sync_gang(app);
        self.recast(app);
    }

    /// Keeps the elastic units of a gang that must be together where its members are.
    pub(in crate::cluster) fn confine(&mut self, key: RequestKey) {
        let request = &self.requests[key];
        let confined = self.apps[request.app].gang.as_ref().and_then(|gang| {
            let domain = gang.started.as_ref()?.domain.as_ref()?;
            let mut parts = gang.requests.iter().map(|&part| &self.requests[part].sent);
            let same = parts.find_map(|part| part.locality.same.as_ref())?;
            let locality = request.sent.locality.clone().within(same, domain);
            let spec = || Arc::new(RequestSpec { locality, ..(*request.sent).clone() });
            gang.requests.contains(&key).then(spec)
        });
        let spec = confined.unwrap_or_else(|| request.sent.clone());
        if let Some(need) = request.need.filter(|_| spec.locality != request.spec.locality) {
            self.leave_need(need, key);
            self.requests[key].need = None;
        }
        self.requests[key].spec = spec;
        self.edit_request(key, |_| {});
    }

    /// Brings up to date what follows from which members of a gang are pending.
    pub(in crate::cluster) fn sync_gang(&mut self, app: AppKey) {
        let Some(gang) = &self.apps[app].gang else { return };
        let (phase, before, seq) = (gang.phase, gang.demand.clone(), self.apps[app].seq);
        let first_pending = self.gang_parts(app).next().map(|(key, _)| key);
        match (phase, first_pending) {
            (GangPhase::Stopping(_), _) | (GangPhase::Running, Some(_)) => {
                self.index.broken_gangs.insert(seq, app)
            }
            _ => self.index.broken_gangs.remove(&seq),
        };

        if let Some(GangDemand { shape, .. }) = &before
            && let Some(alike) = self.index.pending_gangs.get_mut(shape)
            && alike.apps.remove(&app).is_some()
            && alike.apps.is_empty()
        {
            self.index.pending_gangs.remove(shape);
        }
        let lead = first_pending.filter(|_| phase == GangPhase::Pending);
        let demand = lead.map(|lead| self.join_pending_gangs(app, lead));
        let leads = [&before, &demand].map(|it| it.as_ref().map(|it| it.lead));
        let gang = self.gang_mut(app);
        gang.demand = demand;
        let is_incomplete =
            phase == GangPhase::Running && gang.started.is_none() && first_pending.is_some();
        let was_incomplete = std::mem::replace(&mut gang.is_incomplete, is_incomplete);
        if leads[0].is_some() == leads[1].is_some() && was_incomplete == is_incomplete {
            leads.into_iter().flatten().for_each(|lead| self.edit_request(lead, |_| {}));
        } else {
            self.recast(app);
        }
    }

    /// Gives each pending request of an app its role.
    fn recast(&mut self, app: AppKey) {
        for (_, request) in self.apps[app].pending.clone() {
            self.edit_request(request, |_| {});
        }
    }

    fn join_pending_gangs(&mut self, app: AppKey, lead: RequestKey) -> GangDemand {
        let shape = Arc::new(GangShape::of(self.gang_parts(app).map(|(_, part)| &*part.sent)));
        if self.apps[app].held {
            return GangDemand { lead, shape, could_fit: false };
        }
        let known = self.index.pending_gangs.get(&shape).map(|alike| alike.could_fit);
        let could_fit = known.unwrap_or_else(|| self.could_fit_gang(app, &shape));
        let alike = self.index.pending_gangs.entry(shape.clone());
        alike
            .or_insert_with(|| AlikeGangs { apps: Default::default(), could_fit })
            .apps
            .insert(app);
        GangDemand { lead, shape, could_fit }
    }

    /// Asks again which pending gangs could fit. The needs must be up to date.
    pub(super) fn reconsider_gangs(&mut self, change: NodeChange) {
        let mut nodes = Default::default();
        for (shape, alike) in &self.index.pending_gangs.clone() {
            let harmless = if alike.could_fit { NodeChange::Joined } else { NodeChange::Left };
            let any = *alike.apps.get_min().expect("a shape has a gang");
            if (change == harmless && !shape.follows_nodes())
                || self.could_fit_next_gang(any, shape, &mut nodes) == alike.could_fit
            {
                continue;
            }
            self.index.pending_gangs[shape].could_fit = !alike.could_fit;
            for &app in &alike.apps {
                let demand = self.gang_mut(app).demand.as_mut().expect("the gang is pending");
                demand.could_fit = !alike.could_fit;
                let lead = demand.lead;
                self.edit_request(lead, |_| {});
            }
        }
    }

    fn gang_mut(&mut self, app: AppKey) -> &mut Gang {
        self.apps[app].gang.as_mut().expect("the app has a gang")
    }
}

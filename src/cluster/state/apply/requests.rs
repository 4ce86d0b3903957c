//! Applies the events of requests, and tracks which of them are pending and waiting.

use std::sync::Arc;

use super::error::{ApplyResult, ensure};
use crate::cluster::log::event::{RequestChanged, RequestMade, RequestRef};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Footprint, Request, RequestKey, Role};

impl Cluster {
    pub(super) fn request_made(&mut self, event: &RequestMade) -> ApplyResult {
        let app = self.require_app(&event.app)?;
        ensure(self.apps[app].finished.is_none(), "its app has finished")?;
        ensure(!self.apps[app].requests.contains_key(&event.request), "it is already there")?;
        ensure(event.spec.check().is_ok(), "the request is not valid")?;
        let ask = self.shared_size(&event.spec.resources);
        let (spec, made) = (Arc::new(event.spec.clone()), (self.seq, self.now));
        let time_limit = spec.time_limit.or(event.default_time_limit);
        let request = Request::new(event.request.clone(), made, app, spec, ask);
        self.insert_request(Request { time_limit, ..request });
        Ok(())
    }

    /// The request must come with `waiting` false and no `need`. This computes both.
    pub(in crate::cluster) fn insert_request(&mut self, request: Request) -> RequestKey {
        let app = request.app;
        let id = request.id.clone();
        let withdrawn = request.withdrawn;
        let added = Footprint::of_requests([&*request.spec]);
        self.edit_path(app, |queue| queue.footprint += added);
        let key = self.requests.insert(|_| Request { withdrawn: true, ..request });
        self.apps[app].requests.insert(id, key);
        for (name, _) in self.requests[key].spec.resources.special() {
            self.index.askers.insert(name, key);
        }
        self.edit_request(key, |request| request.withdrawn = withdrawn);
        self.enrol(key);
        key
    }

    pub(super) fn request_changed(&mut self, event: &RequestChanged) -> ApplyResult {
        let key = self.require_request(&event.app, &event.request)?;
        ensure(self.apps[self.requests[key].app].finished.is_none(), "its app has finished")?;
        self.edit_request(key, |request| {
            let is_resized = request.spec.min_count != event.min_count;
            for spec in [&mut request.sent, &mut request.spec].map(Arc::make_mut) {
                spec.count = event.count;
                spec.min_count = event.min_count;
                spec.priority = event.priority;
            }
            if is_resized {
                request.return_members();
            }
            request.withdrawn = false;
        });
        self.confine(key);
        self.enrol(key);
        Ok(())
    }

    pub(super) fn request_withdrawn(&mut self, event: &RequestRef) -> ApplyResult {
        let key = self.require_request(&event.app, &event.request)?;
        self.edit_request(key, |request| request.withdrawn = true);
        self.enrol(key);
        Ok(())
    }

    /// Changes a request, then brings up to date all that follows from whether it is pending and
    /// waiting.
    pub(super) fn edit_request(&mut self, key: RequestKey, edit: impl FnOnce(&mut Request)) {
        let request = &mut self.requests[key];
        let was_pending = request.pending() > 0;
        let was_waiting = request.waiting;
        edit(request);
        let request = &self.requests[key];
        let pending = request.pending() > 0;
        let app = request.app;
        let seq = request.seq;
        let master = request.spec.master;
        let need = match request.need {
            None if pending && !self.apps[app].held => Some(self.join_need(key)),
            Some(need) if !pending => {
                self.leave_need(need, key);
                None
            }
            need => need,
        };
        let gang = self.apps[app].gang.as_ref().filter(|_| pending);
        let role = gang.map_or(Role::Single, |gang| gang.role_of(key));
        let waiting = match role {
            Role::Single => need.is_some_and(|need| self.index.needs[need].is_met),
            Role::Lead => gang.and_then(|it| it.demand.as_ref()).is_some_and(|it| it.could_fit),
            Role::Follower => false,
        };
        let request = &mut self.requests[key];
        (request.need, request.role, request.waiting) = (need, role, waiting);
        if (pending, waiting) == (was_pending, was_waiting) {
            return;
        }
        self.edit_app(app, |app| {
            app.waiting = app.waiting + u32::from(waiting) - u32::from(was_waiting);
            app.pending_masters += u32::from(master && pending);
            app.pending_masters -= u32::from(master && was_pending);
            if pending {
                app.pending.insert(seq, key);
            } else {
                app.pending.remove(&seq);
            }
        });
    }
}

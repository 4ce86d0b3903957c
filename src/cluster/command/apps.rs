//! Registers and changes apps and their requests.

use std::collections::BTreeMap;
use std::iter::successors;

use super::Finished;
use super::gangs::check_gang;
use super::transaction::Transaction;
use crate::cluster::config::{check_weight, lineage, parent_of};
use crate::cluster::log::event::{
    AppRegistered, AppReprioritized, AppReweighted, Event, RequestChanged, RequestMade, RequestRef,
};
use crate::cluster::log::{AppSpec, RequestSpec};
use crate::cluster::state::Cluster;
use crate::cluster::state::model::{AppKey, Footprint};
use crate::cluster::types::{ConflictKind, Name, Refusal, limits};

impl Cluster {
    pub(super) fn has_finished(&self, app: &str, finished: &Finished) -> bool {
        match self.app_key(app) {
            Some(key) => self.apps[key].finished.is_some(),
            None => finished.contains_key(app),
        }
    }

    /// Returns `None` if the app has finished, and refuses an app that is unknown.
    pub(super) fn unfinished_app(
        &self,
        app: &str,
        finished: &Finished,
    ) -> Result<Option<AppKey>, Refusal> {
        if self.has_finished(app, finished) {
            return Ok(None);
        }
        self.app_key(app).map(Some).ok_or_else(|| Refusal::unknown("app", app))
    }

    /// The first field in which a submission differs from the registered app.
    fn submission_difference(
        &self,
        app: AppKey,
        spec: &AppSpec,
        requests: &BTreeMap<Name, RequestSpec>,
    ) -> Option<String> {
        let app = &self.apps[app];
        let changed = first_changed([
            ("weight", app.spec.weight != spec.weight),
            ("priority", app.spec.priority != spec.priority),
        ]);
        if let Some(field) = app_difference(&app.spec, spec).or(changed) {
            return Some(format!("app.{field}"));
        }
        requests.keys().chain(app.requests.keys()).find_map(|id| {
            let (Some(&key), Some(spec)) = (app.requests.get(id), requests.get(id)) else {
                return Some(format!("requests.{id}"));
            };
            let registered = &self.requests[key].sent;
            let field = request_difference(registered, spec).or(first_changed([
                ("count", registered.count != spec.count),
                ("min_count", registered.min_count != spec.min_count),
                ("priority", registered.priority != spec.priority),
            ]))?;
            Some(format!("requests.{id}.{field}"))
        })
    }

    /// A queue that is yet to be made on demand will inherit the maximum of the nearest one above.
    fn check_time_limit(&self, queue: &str, spec: &RequestSpec) -> Result<(), Refusal> {
        let Some(limit) = spec.time_limit else { return Ok(()) };
        let nearest =
            successors(Some(queue), |name| parent_of(name)).find_map(|it| self.queue_key(it));
        match nearest.and_then(|key| self.queues[key].settings.max_time_limit.0) {
            Some(max) if limit > max => {
                let why = format!("{limit} is over {queue}'s max_time_limit of {max}");
                Err(Refusal::invalid("time_limit", why))
            }
            _ => Ok(()),
        }
    }

    /// Leaves the ignored resources out of a request, unless it was made while they counted.
    fn without_ignored(&self, app: &str, request: &str, spec: RequestSpec) -> RequestSpec {
        let is_as_made = |key| self.requests[key].sent.resources == spec.resources;
        if self.config.ignored_resources.is_empty()
            || self.request_key(app, request).is_some_and(is_as_made)
        {
            return spec;
        }
        RequestSpec { resources: self.config.counted(&spec.resources), ..spec }
    }

    fn check_not_stopped(&self, queue: &str) -> Result<(), Refusal> {
        match lineage(queue).find(|name| self.config.is_stopped(name)) {
            Some(stopped) => Err(Refusal::invalid(
                "queue",
                format!("{stopped} is stopped, and takes no new apps"),
            )),
            None => Ok(()),
        }
    }

    fn check_leaf(&self, name: &str) -> Result<(), Refusal> {
        let why = match self.queue_key(name).map(|queue| &self.queues[queue]) {
            Some(queue) if queue.is_leaf() => return Ok(()),
            Some(queue) => match queue.children.first().map(|&child| &self.queues[child].name) {
                Some(child) => {
                    format!("{name} has children, such as {child}, and apps run in leaves only")
                }
                None => format!("{name} is a parent, and apps run in leaves only"),
            },
            None => format!("there is no queue {name:?}"),
        };
        Err(Refusal::invalid("queue", why))
    }
}

fn check_request_count(app: &str, count: usize) -> Result<(), Refusal> {
    if count <= limits::REQUESTS_PER_APP {
        return Ok(());
    }
    let why = format!("would take {app} past its limit of {} requests", limits::REQUESTS_PER_APP);
    Err(Refusal::conflict(ConflictKind::LimitReached, "request", why))
}

fn id_is_used_up(app: &str) -> Refusal {
    Refusal::conflict(
        ConflictKind::AppFinished,
        "app",
        format!("{app} has finished, and its id cannot be used again"),
    )
}

/// The first field that differs, among those that no `PUT` may change.
fn app_difference(registered: &AppSpec, spec: &AppSpec) -> Option<&'static str> {
    first_changed([
        ("queue", registered.queue != spec.queue),
        ("user", registered.user != spec.user),
        ("finish_when_done", registered.finish_when_done != spec.finish_when_done),
        ("after", registered.after != spec.after),
        ("after_any", registered.after_any != spec.after_any),
    ])
}

/// The first field that differs, among those that no `PUT` may change.
fn request_difference(registered: &RequestSpec, spec: &RequestSpec) -> Option<&'static str> {
    first_changed([
        ("resources", registered.resources != spec.resources),
        ("master", registered.master != spec.master),
        ("requeue", registered.requeue != spec.requeue),
        ("never_preempts", registered.never_preempts != spec.never_preempts),
        ("container_ids", registered.container_ids != spec.container_ids),
        ("time_limit", registered.time_limit != spec.time_limit),
        ("locality", registered.locality != spec.locality),
        ("payload", registered.payload != spec.payload),
    ])
}

fn first_changed<const N: usize>(fields: [(&'static str, bool); N]) -> Option<&'static str> {
    fields.into_iter().find_map(|(field, changed)| changed.then_some(field))
}

fn immutable_field(field: &str, may_change: &str) -> Refusal {
    Refusal::conflict(
        ConflictKind::Differs,
        field,
        format!("differs from the first PUT; only {may_change} may change"),
    )
}

impl Transaction<'_> {
    pub(super) fn put_app(
        &mut self,
        app: Name,
        spec: AppSpec,
        finished: &Finished,
    ) -> Result<(), Refusal> {
        check_weight("weight", spec.weight)?;
        let Some(key) = self.app_key(&app).filter(|&key| self.apps[key].finished.is_none()) else {
            self.check_dependencies(&spec, finished)?;
            return self.register(app, spec, BTreeMap::new(), finished);
        };
        let registered = &self.apps[key].spec;
        if let Some(field) = app_difference(registered, &spec) {
            return Err(immutable_field(field, "weight and priority"));
        }
        let AppSpec { weight, priority, .. } = spec;
        if self.apps[key].spec.weight != weight {
            self.record(Event::AppReweighted(AppReweighted { app: app.clone(), weight }));
        }
        if self.apps[key].spec.priority != priority {
            self.record(Event::AppReprioritized(AppReprioritized { app, priority }));
        }
        Ok(())
    }

    /// Registers a new app with its requests, which have been checked.
    fn register(
        &mut self,
        app: Name,
        spec: AppSpec,
        requests: BTreeMap<Name, RequestSpec>,
        finished: &Finished,
    ) -> Result<(), Refusal> {
        if self.has_finished(&app, finished) {
            return Err(id_is_used_up(&app));
        } else if spec.placed_by.is_none() {
            self.check_leaf(&spec.queue)?;
        }
        self.check_not_stopped(&spec.queue)?;
        let key = self.register_in(app, spec, finished)?;
        requests.into_iter().for_each(|(request, spec)| self.make_request(key, request, spec));
        self.cancel_if_hopeless(key, finished);
        Ok(())
    }

    /// Registers a new app in the queue that it names, which is made if it is not there.
    pub fn register_in(
        &mut self,
        app: Name,
        spec: AppSpec,
        finished: &Finished,
    ) -> Result<AppKey, Refusal> {
        let missing_queues = self.queues_to_make(&spec.queue)?;
        if missing_queues.is_empty() {
            self.check_leaf(&spec.queue)?;
        }
        let added =
            Footprint { on_demand_queues: missing_queues.len(), ..Footprint::of_app(&spec) };
        self.check_quota(&spec.queue, added)?;
        self.make_queues(&missing_queues);
        let mut awaits = self.unmet_dependencies(&spec, finished);
        let is_limited = self.app_limit_reached(self.index.queues[&spec.queue], &spec).is_some();
        // Whatever would hold it back, an app whose containers are on the nodes is running.
        let held = (is_limited || !awaits.is_empty()) && self.adopted_for(&app).next().is_none();
        awaits.retain(|_| held);
        self.record(Event::AppRegistered(AppRegistered { app: app.clone(), spec, held, awaits }));
        Ok(self.app_key(&app).expect("the app was registered just now"))
    }

    pub(super) fn submit(
        &mut self,
        app: &Name,
        spec: AppSpec,
        requests: BTreeMap<Name, RequestSpec>,
        finished: &Finished,
    ) -> Result<(), Refusal> {
        check_weight("app.weight", spec.weight)?;
        let counted = |(id, spec): (Name, _)| (id.clone(), self.without_ignored(app, &id, spec));
        let requests: BTreeMap<_, _> = requests.into_iter().map(counted).collect();
        for (request, spec) in &requests {
            spec.check().map_err(|refusal| refusal.within(&format!("requests.{request}")))?;
        }
        if let Some(live) = self.app_key(app).filter(|&app| self.apps[app].finished.is_none()) {
            let Some(field) = self.submission_difference(live, &spec, &requests) else {
                return Ok(());
            };
            let why = format!("differs from {app} as it is registered; use another id, or a PUT");
            return Err(Refusal::conflict(ConflictKind::Differs, field, why));
        }
        // Every check comes first, as a rollback would need a copy of the state for each app.
        self.check_dependencies(&spec, finished).map_err(|refusal| refusal.within("app"))?;
        check_request_count(app, requests.len())?;
        check_gang(requests.values()).map_err(|refusal| refusal.within("requests"))?;
        for (request, asked) in &requests {
            self.check_time_limit(&spec.queue, asked)
                .map_err(|refusal| refusal.within(&format!("requests.{request}")))?;
        }
        let mut added = Footprint::of_requests(requests.values());
        added += Footprint::of_app(&spec);
        self.check_quota(&spec.queue, added)?;
        self.register(app.clone(), spec, requests, finished)
    }

    fn make_request(&mut self, owner: AppKey, request: Name, spec: RequestSpec) {
        let implied = self.leaf(owner).settings.implied_time_limit();
        let default_time_limit = implied.filter(|_| spec.time_limit.is_none());
        let app = self.apps[owner].id.clone();
        let made = RequestMade { app, request, spec, default_time_limit };
        self.record(Event::RequestMade(Box::new(made)));
    }

    pub(super) fn put_request(
        &mut self,
        app: Name,
        request: Name,
        spec: RequestSpec,
        finished: &Finished,
    ) -> Result<(), Refusal> {
        spec.check()?;
        let spec = self.without_ignored(&app, &request, spec);
        let Some(owner) = self.unfinished_app(&app, finished)? else {
            // Lowering a count to 0 may be what finished the app, and must be safe to repeat.
            return if spec.count == 0 { Ok(()) } else { Err(id_is_used_up(&app)) };
        };
        let Some(&key) = self.apps[owner].requests.get(&request) else {
            check_request_count(&app, self.apps[owner].requests.len() + 1)?;
            self.check_quota(&self.leaf(owner).name, Footprint::of_requests([&spec]))?;
            self.check_time_limit(&self.leaf(owner).name, &spec)?;
            self.check_gang_change(owner, None, &spec)?;
            self.make_request(owner, request, spec);
            return Ok(());
        };
        let registered = &self.requests[key].sent;
        if let Some(field) = request_difference(registered, &spec) {
            return Err(immutable_field(field, "count, min_count and priority"));
        }
        let known = &self.requests[key];
        if self.repeats_ended_gang(known, &spec) {
            return Ok(());
        }
        self.check_gang_change(owner, Some(known), &spec)?;
        let RequestSpec { count, min_count, priority, .. } = spec;
        if known.withdrawn
            || (registered.count, registered.min_count, registered.priority)
                != (count, min_count, priority)
        {
            let changed = RequestChanged { app, request, count, priority, min_count };
            self.record(Event::RequestChanged(changed));
            self.finish_if_done(owner);
        }
        Ok(())
    }

    pub(super) fn withdraw(
        &mut self,
        app: Name,
        request: Name,
        finished: &Finished,
    ) -> Result<(), Refusal> {
        let Some(owner) = self.unfinished_app(&app, finished)? else { return Ok(()) };
        let key = self.apps[owner].requests.get(&request);
        let key = *key.ok_or_else(|| Refusal::unknown("request", &request))?;
        if !self.requests[key].withdrawn {
            self.record(Event::RequestWithdrawn(RequestRef { app, request }));
            self.finish_if_done(owner);
        }
        Ok(())
    }
}

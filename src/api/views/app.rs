//! An app, and its requests.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::amounts::{portion, totals};
use super::{ContainerView, GangView};
use crate::api::first_that_fit;
use crate::cluster::config::queue_mapping::PlacedBy;
use crate::cluster::{
    App, AppKey, AppResult, AppSpec, Clocks, Cluster, Entity, FinishCause, Locality, Name, Payload,
    Portion, Request, Resources, Span, Time, Totals, UnitCounts, words,
};
use crate::store::PastApp;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Request)]
pub struct RequestView {
    pub id: Name,
    pub resources: Resources,
    pub count: u32,
    /// How many of its units are members of the app's gang.
    pub min_count: u32,
    /// The limit that it asked for.
    pub time_limit: Option<Span>,
    /// That, or else the one that its queue gave it.
    pub effective_time_limit: Option<Span>,
    pub priority: i32,
    pub master: bool,
    pub requeue: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_preempts: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub container_ids: Vec<Name>,
    pub locality: Locality,
    /// A token that is bound to a user sees null for those of other users.
    #[schema(value_type = Option<Value>)]
    pub payload: Option<Payload>,
    pub made_at: Time,
    /// Units that got a container and did not come back.
    pub granted: u32,
    pub pending: u32,
    /// Pending units for which room is held.
    pub claimed: u32,
    pub withdrawn: bool,
}

impl RequestView {
    /// The requests that an app shows, oldest first.
    pub fn oldest_first(cluster: &Cluster, app: AppKey) -> Vec<&Request> {
        let app = &cluster.apps[app];
        let keys = app.requests.values().filter(|_| app.finished.is_none());
        let mut requests: Vec<_> = keys.map(|&request| &cluster.requests[request]).collect();
        requests.sort_by_cached_key(|request| request.seq);
        requests
    }

    pub fn with_payload_if(self, is_shown: bool) -> Self {
        Self { payload: self.payload.filter(|_| is_shown), ..self }
    }
}

impl From<&Request> for RequestView {
    fn from(request: &Request) -> Self {
        let spec = &request.sent;
        Self {
            id: request.id.clone(),
            resources: spec.resources.clone(),
            count: spec.count,
            min_count: spec.min_count,
            time_limit: spec.time_limit,
            effective_time_limit: request.time_limit,
            priority: spec.priority,
            master: spec.master,
            requeue: spec.requeue,
            never_preempts: spec.never_preempts,
            container_ids: spec.container_ids.clone(),
            locality: spec.locality.clone(),
            payload: spec.payload.clone(),
            made_at: request.made_at,
            granted: request.granted(),
            pending: request.pending(),
            claimed: request.claims.min(request.pending()),
            withdrawn: request.withdrawn,
        }
    }
}

words! {
    /// An app is `active` while it has a container or a waiting unit, and only then has a share. It is
    /// `held` while a dependency or a `max_running_apps` keeps it out.
    AppState {
        Held = "held",
        Idle = "idle",
        Active = "active",
        Finished = "finished",
    }
}

impl AppState {
    pub fn of(app: &App) -> Self {
        match app {
            App { finished: Some(_), .. } => Self::Finished,
            App { held: true, .. } => Self::Held,
            app if app.is_active() => Self::Active,
            _ => Self::Idle,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = App)]
pub struct AppView {
    pub id: Name,
    pub state: AppState,
    pub queue: Name,
    /// The placement rule that chose its queue, if one did.
    pub placed_by: Option<PlacedBy>,
    pub user: Option<Name>,
    /// Whether a token that is bound to `user` registered it. Otherwise `user` is only claimed.
    pub user_proven: bool,
    pub weight: f64,
    pub priority: i32,
    pub finish_when_done: bool,
    /// The apps that must have succeeded before it starts.
    pub after: BTreeSet<Name>,
    /// The apps that must have ended before it starts.
    pub after_any: BTreeSet<Name>,
    pub registered_at: Time,
    pub finished_at: Option<Time>,
    /// Null until it has finished.
    pub result: Option<AppResult>,
    /// Who ended an app that was cancelled. Null if it finished by itself, for want of a unit that
    /// had been released or withdrawn.
    pub cancelled_by: Option<String>,
    /// If it was cancelled because an app of `after` did not succeed, that app.
    pub failed_dependency: Option<Name>,
    /// Its units by outcome. Until it has finished, only those that have ended for good.
    pub units: UnitCounts,
    #[schema(value_type = BTreeMap<String, u64>)]
    pub usage: Totals,
    #[schema(value_type = BTreeMap<String, f64>)]
    pub fair_share: Portion,
    pub clocks: Clocks,
    /// Null unless it has a request with a `min_count`, and is unfinished.
    pub gang: Option<GangView>,
    /// Oldest first. A finished app has none.
    pub requests: Vec<RequestView>,
    /// The live ones, oldest first.
    pub containers: Vec<ContainerView>,
    /// It is there only if `requests` or `containers` was cut, which each is at 1 MiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted: Option<Omitted>,
}

/// What was cut from the ends of an app's lists. `GET /v1/apps/{app}/requests` and
/// `GET /v1/apps/{app}/containers` have all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Omitted {
    pub requests: usize,
    /// The pending units of those requests.
    pub pending: u64,
    pub containers: usize,
}

impl AppView {
    fn bare(id: Name, spec: AppSpec, registered_at: Time, finished_at: Option<Time>) -> Self {
        let user_proven = spec.proven_user().is_some();
        let AppSpec {
            queue,
            user,
            weight,
            priority,
            finish_when_done,
            placed_by,
            after,
            after_any,
            ..
        } = spec;
        let state = if finished_at.is_some() { AppState::Finished } else { AppState::Idle };
        Self {
            id,
            state,
            queue,
            placed_by,
            user,
            user_proven,
            weight,
            priority,
            finish_when_done,
            after,
            after_any,
            registered_at,
            finished_at,
            result: None,
            cancelled_by: None,
            failed_dependency: None,
            units: UnitCounts::default(),
            usage: Totals::new(),
            fair_share: Portion::new(),
            clocks: Clocks::default(),
            gang: None,
            requests: Vec::new(),
            containers: Vec::new(),
            omitted: None,
        }
    }

    pub fn live(cluster: &Cluster, key: AppKey) -> Self {
        let app = &cluster.apps[key];
        let bare = Self::bare(
            app.id.clone(),
            app.spec.clone(),
            app.registered_at,
            app.finished.map(|(at, _)| at),
        );
        let all_requests = RequestView::oldest_first(cluster, key);
        let requests = first_that_fit(all_requests.iter().copied().map(RequestView::from));
        let containers = first_that_fit(
            cluster.containers_of(key).map(|(node, it)| ContainerView::live(cluster, node, it)),
        );
        let gang = app.gang.as_ref().filter(|_| app.finished.is_none());
        let cut = &all_requests[requests.len()..];
        let omitted = Omitted {
            requests: cut.len(),
            pending: cut.iter().map(|request| u64::from(request.pending())).sum(),
            containers: app.containers.len() - containers.len(),
        };
        Self {
            state: AppState::of(app),
            result: app.result(),
            units: app.units(),
            usage: totals(cluster, &app.load.usage),
            fair_share: portion(cluster, &cluster.fair_share(Entity::App(key)).share),
            clocks: app.clocks,
            gang: gang.map(|gang| GangView::new(cluster, gang)),
            requests,
            containers,
            omitted: Some(omitted).filter(|omitted| *omitted != Omitted::default()),
            ..bare
        }
    }

    pub fn container_count(&self) -> usize {
        self.containers.len() + self.omitted.unwrap_or_default().containers
    }

    pub fn request_count(&self) -> usize {
        self.requests.len() + self.omitted.unwrap_or_default().requests
    }

    pub fn pending_units(&self) -> u64 {
        let listed: u64 = self.requests.iter().map(|request| u64::from(request.pending)).sum();
        listed + self.omitted.unwrap_or_default().pending
    }
}

impl From<PastApp> for AppView {
    fn from(PastApp { app, ending, actor }: PastApp) -> Self {
        let was_ended = ending.result == AppResult::Cancelled && app.cause != FinishCause::Done;
        Self {
            result: Some(ending.result),
            cancelled_by: was_ended.then_some(actor),
            failed_dependency: app.dependency,
            units: ending.units,
            ..Self::bare(app.id, app.spec, app.registered_at, Some(app.finished_at))
        }
    }
}

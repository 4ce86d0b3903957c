//! The apps that match a form, unfinished or finished, newest first.

use std::collections::BTreeMap;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Response;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::api::Scope;
use crate::cluster::{App, AppResult, AppSpec, Cluster, Name, Seq, Time};
use crate::server::auth::Caller;
use crate::server::console::known::{self, Kind};
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::pager::NewestFirst;
use crate::server::console::parts::{self, form, status};
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::{PAGING, parse_query};
use crate::server::http::reads::Reads;
use crate::store::{AppFilter, Page, PastApp, Store, Window};
use crate::support::quantity;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Unfinished,
    Running,
    Waiting,
    Finished,
    Succeeded,
    Failed,
    Cancelled,
}

impl State {
    const ALL: &[Self] = &[
        Self::Unfinished,
        Self::Running,
        Self::Waiting,
        Self::Finished,
        Self::Succeeded,
        Self::Failed,
        Self::Cancelled,
    ];

    fn is_finished(self) -> bool {
        !matches!(self, Self::Unfinished | Self::Running | Self::Waiting)
    }

    fn result(self) -> Option<AppResult> {
        match self {
            Self::Succeeded => Some(AppResult::Succeeded),
            Self::Failed => Some(AppResult::Failed),
            Self::Cancelled => Some(AppResult::Cancelled),
            Self::Unfinished | Self::Running | Self::Waiting | Self::Finished => None,
        }
    }
}

/// The filters of `GET /v1/apps`, with a `state` that also stands for a result.
pub struct Filter {
    apps: AppFilter,
    state: Option<State>,
}

impl<S: Sync> FromRequestParts<S> for Filter {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        #[derive(Deserialize)]
        struct Chosen {
            state: Option<State>,
        }
        let Chosen { state } = parse_query(parts, |name| name == "state")?;
        let mut apps: AppFilter = parse_query(parts, |it| it != "state" && !PAGING.contains(&it))?;
        apps.result = state.and_then(State::result).or(apps.result);
        Ok(Self { apps, state })
    }
}

impl Filter {
    pub fn id_contains(part: Name) -> Self {
        Self { apps: AppFilter { id_contains: Some(part), ..Default::default() }, state: None }
    }

    pub async fn read(
        &self,
        store: &Store,
        cluster: &Cluster,
        scope: &Scope,
        window: Window,
    ) -> Reply<Page<Job>> {
        // Each source gives one more than a page, so that the merged page knows if another follows.
        let each = Window { limit: window.limit + 1, ..window };
        let mut found = BTreeMap::new();
        if !self.state.is_some_and(State::is_finished) {
            let live = each.beyond(&cluster.index.apps).map(|(_, &key)| &cluster.apps[key]);
            let live = live.filter(|app| scope.covers(&app.spec.queue) && self.matches(app));
            found.extend(live.take(each.limit).map(|app| (app.seq, Job::live(cluster, app))));
        }
        if self.state.is_none_or(State::is_finished) {
            let past = store.past_apps(scope.queues(), &self.apps, each).await?.items;
            found.extend(past.into_iter().map(|past| (past.app.seq, Job::from(past))));
        }
        Ok(window.page_of_merged(found))
    }

    fn matches(&self, app: &App) -> bool {
        let is_in_state = match self.state {
            Some(State::Running) => !app.containers.is_empty(),
            Some(State::Waiting) => app.held || !app.pending.is_empty(),
            _ => true,
        };
        is_in_state && app.finished.is_none() && self.apps.matches(app)
    }

    fn form(&self) -> Markup {
        let AppFilter { user, queue, id_contains, from, to, .. } = &self.apps;
        let fields = html! {
            (form::text("Part of the id", "id_contains", id_contains.as_deref()))
            (form::text("Queue", "queue", queue.as_deref()))
            (form::text("User", "user", user.as_deref()))
            (form::choice(("State", "state"), form::any_or(State::ALL), self.state, parts::spelled))
            (form::time("Registered from", "from", *from))
            (form::time("Before", "to", *to))
        };
        form::filters("/jobs", fields, None)
    }
}

/// A row of the list.
pub struct Job {
    seq: Seq,
    pub id: Name,
    pub spec: AppSpec,
    pub status: Markup,
    runs: Option<String>,
    registered_at: Time,
    finished_at: Option<Time>,
}

impl Job {
    pub fn live(cluster: &Cluster, app: &App) -> Self {
        let usage = cluster.dimensions.totals(&app.load.usage, cluster.dimensions.all());
        Self {
            seq: app.seq,
            id: app.id.clone(),
            spec: app.spec.clone(),
            status: status::app(app),
            runs: (!app.containers.is_empty()).then(|| quantity::totals(&usage)),
            registered_at: app.registered_at,
            finished_at: app.finished.map(|(at, _)| at),
        }
    }
}

impl From<PastApp> for Job {
    fn from(PastApp { app, ending, .. }: PastApp) -> Self {
        Self {
            seq: app.seq,
            id: app.id,
            spec: app.spec,
            status: status::result(ending.result),
            runs: None,
            registered_at: app.registered_at,
            finished_at: Some(app.finished_at),
        }
    }
}

pub async fn page(
    reads: Reads,
    Caller { scope, .. }: Caller,
    pager: NewestFirst,
    filter: Filter,
) -> Reply<Response> {
    let page = reads.console(None, async move |service, moment| {
        let found = filter.read(&service.store, &moment.cluster, &scope, pager.window).await?;
        let (jobs, pages) = pager.arrange(found, |job| job.seq);
        let list = if jobs.is_empty() {
            let names = [(Kind::Queue, &filter.apps.queue), (Kind::User, &filter.apps.user)];
            parts::empty(&known::why_none(&service, &scope, "No job matches.", &names).await?)
        } else {
            table(&jobs)
        };
        let main = html! {
            .title { h1 { "Jobs" } }
            (filter.form())
            (list)
            @if scope.queues().is_some() { p.note { "Only the jobs under your queues are listed." } }
            (pages)
        };
        Ok(HtmlPage { title: "Jobs".into(), section: Section::Jobs, main })
    });
    page.await
}

fn table(jobs: &[Job]) -> Markup {
    let rows = html! {
        @for Job { id, spec, status, runs, registered_at, finished_at, .. } in jobs {
            tr {
                td { (parts::app(id, None)) }
                td { (status) }
                td { (parts::queue(&spec.queue, None)) }
                td { (parts::optional(spec.user.as_ref())) }
                td { (runs.as_deref().unwrap_or("–")) }
                td { (parts::time(*registered_at)) }
                td { @if let Some(at) = finished_at { (parts::time(*at)) } @else { "–" } }
            }
        }
    };
    parts::table("Jobs", &["App", "State", "Queue", "User", "Runs", "Registered", "Finished"], rows)
}

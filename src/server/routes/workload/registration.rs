//! Registering an app, as the user and in the queue that its caller is entitled to.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Response;
use uuid::Uuid;

use super::apps::show_written;
use crate::api::{AppView, Submission};
use crate::cluster::command::{Command, check_dependency_count, unknown_dependency};
use crate::cluster::{
    AppForm, AppSpec, Cluster, ConflictKind, Name, Refusal, RequestSpec, UserSource,
};
use crate::explain::sentence::WITHHELD;
use crate::server::auth::{Access, Caller};
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::{Id, JsonBody};
use crate::server::http::guard::any_of;
use crate::server::http::ownership::{is_visible, require_may_name};
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::{Procedure, Service, ServiceError};

/// Register an app and its requests in one call
///
/// For a new id, the same as a `PUT` of the app and of each request, except that all of them happen
/// or none. For a live id it changes nothing, and is refused unless the body is the app as it stands.
#[utoipa::path(post, path = "/v1/apps", tag = tag::SET_UP, request_body = Submission, responses(
    (status = 200, description = "The app.", body = AppView),
    (status = 409, description = "The id is that of a finished app, or of one that differs."),
))]
pub async fn submit_app(
    reads: Reads,
    registrant: Registrant,
    JsonBody(submission): JsonBody<Submission>,
) -> Reply<Response> {
    submission.requests.values().try_for_each(|it| require_may_name(&registrant.caller, it))?;
    let id = submission.id.unwrap_or_else(|| Uuid::new_v4().into());
    register(&reads, registrant, &id, submission.app, Some(submission.requests)).await
}

/// Register an app
///
/// An app lives in the leaf queue that it names or that the placement rules choose, and has a share
/// while it runs or waits for something. A second `PUT` may change only `weight` and `priority`.
#[utoipa::path(put, path = "/v1/apps/{app}", tag = tag::SET_UP,
    params(("app" = String, Path)),
    request_body = AppForm,
    responses(
        (status = 200, description = "The app.", body = AppView),
        (status = 409, description = "The id is that of a finished app, or of one that differs."),
    ),
)]
pub async fn put_app(
    reads: Reads,
    registrant: Registrant,
    Id(id): Id,
    JsonBody(form): JsonBody<AppForm>,
) -> Reply<Response> {
    register(&reads, registrant, &id, form, None).await
}

/// Registers an app, with `requests` if it is a submission. Its queue is chosen in the writer,
/// since the rules and the queues may change while the call waits. If another tenant has the id, or
/// gets it first, the writer refuses, because no call changes an app's queue or user.
async fn register(
    reads: &Reads,
    registrant: Registrant,
    id: &Name,
    form: AppForm,
    requests: Option<BTreeMap<Name, RequestSpec>>,
) -> Reply<Response> {
    let service = &reads.service;
    service.check_is_leader()?;
    if &**id == WITHHELD {
        let why = format!("{id} stands for another tenant's app, and cannot be an id");
        return Err(Refusal::invalid("app", why).into());
    }
    let Caller { actor, scope, .. } = registrant.caller.clone();
    let nested =
        |refusal: Refusal| if requests.is_some() { refusal.within("app") } else { refusal };
    let dependencies: Vec<_> = form.after.union(&form.after_any).cloned().collect();
    check_dependency_count(dependencies.len()).map_err(nested)?;
    for dependency in &dependencies {
        if !is_visible(service, &scope, dependency).await? {
            return Err(
                nested(unknown_dependency(form.after.contains(dependency), dependency)).into()
            );
        }
    }
    let app = id.clone();
    let steps = Procedure::new([dependencies, vec![id.clone()]].concat(), move |tx, finished| {
        registrant.check_id(tx, &app)?;
        let spec = registrant.spec(tx, &app, form.clone());
        let app = app.clone();
        let command = match requests.clone() {
            Some(requests) => {
                let spec = spec.map_err(|refusal| refusal.within("app"))?;
                Command::Submit { app, spec, requests }
            }
            None => Command::PutApp { app, spec: spec? },
        };
        tx.execute(command, finished)
    });
    match service.perform(&actor, steps).await {
        Ok(cluster) => show_written(reads, cluster, id).await,
        // How another tenant's app differs, or that it has finished, is not for this caller to know.
        Err(ServiceError::Refused(Refusal::Conflict { kind, .. }))
            if kind != ConflictKind::LimitReached && !is_visible(service, &scope, id).await? =>
        {
            let why = format!("{id} cannot be registered: the id is taken");
            Err(Refusal::conflict(ConflictKind::IdTaken, "app", why).into())
        }
        Err(failure) => Err(failure.into()),
    }
}

/// A caller who registers an app.
pub struct Registrant {
    caller: Caller,
    access: Access,
}

impl FromRequestParts<Arc<Service>> for Registrant {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<Service>) -> Reply<Self> {
        let access = parts.extensions.get().cloned().ok_or(ServiceError::Fault)?;
        Ok(Self { caller: Caller::from_request_parts(parts, state).await?, access })
    }
}

impl Registrant {
    /// Containers that wait for their app go to whoever registers it, and may be anybody's.
    fn check_id(&self, cluster: &Cluster, id: &Name) -> Result<(), Refusal> {
        if self.caller.is_unconfined() || cluster.adopted_for(id).next().is_none() {
            return Ok(());
        }
        let why = format!("nodes already run containers of {id}, so only an admin may register it");
        Err(Refusal::forbidden("app", why))
    }

    /// Nothing here reveals the queue of another tenant's app that has this id.
    fn spec(&self, cluster: &Cluster, id: &str, form: AppForm) -> Result<AppSpec, Refusal> {
        let known = cluster.app_key(id).map(|app| &cluster.apps[app].spec);
        let known = known.filter(|known| self.caller.scope.covers(&known.queue));
        let form = AppForm { user: self.user(form.user, known)?, ..form };
        let spec = match (self.place(cluster, form.clone(), known), self.default_queue(&form)) {
            (Err(_), queue @ Some(_)) => self.place(cluster, AppForm { queue, ..form }, known),
            (placed, _) => placed,
        };
        Ok(AppSpec { user_source: self.caller.user_source(), ..spec? })
    }

    fn user(&self, named: Option<Name>, known: Option<&AppSpec>) -> Result<Option<Name>, Refusal> {
        let Caller { actor, user: own, .. } = &self.caller;
        let is_claimed =
            known.is_none() && matches!(self.caller.user_source(), UserSource::Tenant(_));
        let why = match (own, &named) {
            (Some(own), Some(named)) if own != named => {
                format!("token {actor:?} is bound to {own}, and cannot run apps for {named}")
            }
            (None, Some(named)) if is_claimed && self.access.has_token_of(named) => {
                format!("{named} has a token, so token {actor:?} cannot run apps in that name")
            }
            _ => return Ok(own.clone().or(named)),
        };
        Err(Refusal::forbidden("user", why))
    }

    /// What a user who names no queue asks for, if that leads to none that the token may use.
    fn default_queue(&self, form: &AppForm) -> Option<Name> {
        let names_none = form.queue.as_deref().is_none_or(|queue| queue == "default");
        let first = self.caller.scope.queues()?.first();
        first.filter(|_| names_none && self.caller.user.is_some()).cloned()
    }

    fn place(
        &self,
        cluster: &Cluster,
        form: AppForm,
        known: Option<&AppSpec>,
    ) -> Result<AppSpec, Refusal> {
        let Caller { actor, scope, .. } = &self.caller;
        let spec = cluster.map_to_queue(form, known)?;
        if scope.covers(&spec.queue) {
            return Ok(spec);
        }
        let own = any_of(scope.queues().unwrap_or_default());
        let why =
            format!("token {actor:?} may run apps under {own}, and {} is not there", spec.queue);
        Err(Refusal::forbidden("queue", why))
    }
}

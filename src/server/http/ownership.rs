//! Keeping a caller to its own node, apps and queues.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::error::{ApiError, Reply};
use super::extract::{Id, path_id};
use crate::api::{ProblemCode, Scope};
use crate::cluster::{AppSpec, Name, Refusal, RequestSpec};
use crate::server::auth::Caller;
use crate::service::Service;

/// The node in the path, for which the caller may report.
pub struct OwnNode(pub Name);

impl FromRequestParts<Arc<Service>> for OwnNode {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<Service>) -> Reply<Self> {
        let Caller { actor, node: own, .. } = Caller::from_request_parts(parts, state).await?;
        let Id(node) = Id::from_request_parts(parts, state).await?;
        match own.filter(|own| *own != node) {
            None => Ok(Self(node)),
            Some(own) => {
                let why = format!("token {actor:?} may report for {own} only");
                Err(ApiError::of_field(ProblemCode::NotOwner, "node", why))
            }
        }
    }
}

/// The app in the path, which is in the caller's scope and, unless the call only reads, is not
/// another user's.
///
/// For a client, the app must exist already. An app keeps its user, its queue can only move further
/// down, and its id is never reused, so the check still holds when the writer executes the command.
pub struct OwnApp(pub Name);

impl FromRequestParts<Arc<Service>> for OwnApp {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Reply<Self> {
        let caller = Caller::from_request_parts(parts, service).await?;
        let app = path_id(parts, |field| field == "app").await?;
        if parts.method.is_safe() {
            require_visible(service, &caller.scope, &app).await?;
        } else {
            service.check_is_leader()?;
            require_changeable(service, &caller, &app).await?;
        }
        Ok(Self(app))
    }
}

/// The app in the path, for which the caller may choose what to run.
pub struct RunnableApp(pub Name);

impl FromRequestParts<Arc<Service>> for RunnableApp {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Reply<Self> {
        let caller = Caller::from_request_parts(parts, service).await?;
        let app = path_id(parts, |field| field == "app").await?;
        service.check_is_leader()?;
        let spec = visible_spec(service, &caller.scope, &app).await?;
        require_user(&caller, &app, &spec)?;
        if let Some(user) = spec.proven_user().filter(|_| !caller.is_owner(&spec)) {
            let why = format!("{app} may run as {user}, so only a token of {user} may ask for it");
            return Err(Refusal::forbidden("app", why).into());
        }
        Ok(Self(app))
    }
}

/// Answers 404 for another tenant's app, so that a client cannot tell that it exists.
pub async fn visible_spec(service: &Service, scope: &Scope, id: &Name) -> Reply<AppSpec> {
    let found = service.registration(id).await?.filter(|(_, spec)| scope.covers(&spec.queue));
    Ok(found.ok_or_else(|| Refusal::unknown("app", id))?.1)
}

pub async fn is_visible(service: &Service, scope: &Scope, id: &Name) -> Reply<bool> {
    Ok(scope.queues().is_none()
        || service.registration(id).await?.is_some_and(|(_, spec)| scope.covers(&spec.queue)))
}

/// Does what [`visible_spec`] does, but looks nothing up for a caller who may see everything.
pub async fn require_visible(service: &Service, scope: &Scope, id: &Name) -> Reply<()> {
    if scope.queues().is_some() {
        visible_spec(service, scope, id).await?;
    }
    Ok(())
}

pub async fn require_changeable(service: &Service, caller: &Caller, id: &Name) -> Reply<()> {
    if caller.is_unconfined() {
        return Ok(());
    }
    require_user(caller, id, &visible_spec(service, &caller.scope, id).await?)
}

fn require_user(caller: &Caller, id: &Name, app: &AppSpec) -> Reply<()> {
    let Some(own) = caller.user.as_ref().filter(|_| !caller.acts_for(app.user.as_ref())) else {
        return Ok(());
    };
    let owner = app.user.as_ref().map_or("has no user".into(), |user| format!("is {user}'s"));
    let why = format!("{id} {owner}, and token {:?} may change only {own}'s apps", caller.actor);
    Err(Refusal::forbidden("app", why).into())
}

/// A tenant that took another's id could have that one's container rejected, and so killed.
pub fn require_may_name(caller: &Caller, request: &RequestSpec) -> Result<(), Refusal> {
    if request.container_ids.is_empty() || caller.is_unconfined() {
        return Ok(());
    }
    Err(Refusal::forbidden("container_ids", "only an admin may choose the ids of containers"))
}

//! Keeping a caller to its own node, apps and queues.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;

use super::error::{ApiError, Reply};
use super::extract::{Id, path_id};
use super::guard::any_of;
use crate::api::Scope;
use crate::cluster::{Name, Refusal};
use crate::server::auth::Caller;
use crate::service::Service;

/// The node in the path, for which the caller may report.
pub struct OwnNode(pub Name);

impl<S: Sync> FromRequestParts<S> for OwnNode {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let Caller { actor, node: own, .. } = Caller::from_request_parts(parts, state).await?;
        let Id(node) = Id::from_request_parts(parts, state).await?;
        match own.filter(|own| *own != node) {
            None => Ok(Self(node)),
            Some(own) => {
                let why = format!("token {actor:?} may report for {own} only");
                Err(ApiError::of_field(StatusCode::FORBIDDEN, "node", why))
            }
        }
    }
}

/// The app in the path, which is in the caller's scope.
///
/// For a client, the app must exist already. An app never changes its queue and its id is never
/// reused, so the check still holds when the writer executes the command.
pub struct OwnApp(pub Name);

impl FromRequestParts<Arc<Service>> for OwnApp {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Reply<Self> {
        let Caller { scope, .. } = Caller::from_request_parts(parts, service).await?;
        let app = path_id(parts, |field| field == "app").await?;
        if !parts.method.is_safe() {
            service.check_is_leader()?;
        }
        require_visible(service, &scope, &app).await?;
        Ok(Self(app))
    }
}

pub fn require_queue(caller: &Caller, field: &str, queue: &Name) -> Reply<()> {
    if caller.scope.covers(queue) {
        return Ok(());
    }
    let actor = &caller.actor;
    let own = any_of(caller.scope.queues().unwrap_or_default());
    let why = format!("token {actor:?} may run apps under {own}, and {queue} is not there");
    Err(ApiError::of_field(StatusCode::FORBIDDEN, field, why))
}

pub async fn is_visible(service: &Service, scope: &Scope, id: &Name) -> Reply<bool> {
    if scope.queues().is_none() {
        return Ok(true);
    }
    let cluster = service.cluster()?;
    Ok(match cluster.app_key(id) {
        Some(app) => scope.covers(&cluster.apps[app].spec.queue),
        None => {
            service.store.finished_app(id).await?.is_some_and(|it| scope.covers(&it.spec.queue))
        }
    })
}

/// Answers 404 for another tenant's app, so that a client cannot tell that it exists.
pub async fn require_visible(service: &Service, scope: &Scope, id: &Name) -> Reply<()> {
    if is_visible(service, scope, id).await? {
        Ok(())
    } else {
        Err(Refusal::unknown("app", id).into())
    }
}

//! Which roles may call which route. A route cannot be added without its audience, which is written
//! into the OpenAPI document, and is checked before the handler runs or any body is read.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use utoipa::openapi::RefOr;
use utoipa::openapi::path::{Operation, ParameterIn, PathItem, Paths};
use utoipa::openapi::security::SecurityRequirement;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use super::credentials::{Credentials, challenge};
use super::error::{ApiError, Reply};
use super::extract::refuse_query;
use crate::api::ProblemCode;
use crate::server::auth::{Caller, Role};
use crate::service::{Service, ServiceError};

/// The roles that may call a route.
pub type Audience = &'static [Role];

pub const ADMINS: Audience = &[Role::Admin];
pub const AUDITORS: Audience = &[Role::Auditor, Role::Admin];
/// A handler with this audience must take an [`OwnNode`](super::ownership::OwnNode).
pub const NODES: Audience = &[Role::Node, Role::Admin];
/// A handler with this audience must read only within the caller's scope.
pub const READERS: Audience = &[Role::Client, Role::Auditor, Role::Admin];
/// A handler with this audience must write only within the caller's scope.
pub const WRITERS: Audience = &[Role::Client, Role::Admin];

/// The name under which the OpenAPI document describes tokens.
pub const SECURITY_SCHEME: &str = "token";

type Route = UtoipaMethodRouter<Arc<Service>>;

#[derive(Default)]
pub struct GuardedRouter(OpenApiRouter<Arc<Service>>);

impl GuardedRouter {
    pub fn allow(self, audience: Audience, (schemas, mut paths, handler): Route) -> Self {
        document_audience(&mut paths, audience);
        let takes_query = paths.paths.values_mut().flat_map(operations).any(|it| has_query(it));
        let handler = handler.route_layer(from_fn_with_state((audience, takes_query), admit));
        Self(self.0.routes((schemas, paths, handler)))
    }

    /// Adds a route that needs no token. Its handler cannot take a [`Caller`].
    pub fn public(self, route: Route) -> Self {
        Self(self.0.routes(route))
    }

    pub fn into_parts(self) -> (axum::Router<Arc<Service>>, utoipa::openapi::OpenApi) {
        self.0.split_for_parts()
    }
}

/// Notes in the OpenAPI document that these operations need a token, and of which roles.
fn document_audience(paths: &mut Paths, audience: Audience) {
    let roles: Vec<_> = audience.iter().map(|role| format!("`{role}`")).collect();
    for operation in paths.paths.values_mut().flat_map(operations) {
        operation.security = Some(vec![SecurityRequirement::new(SECURITY_SCHEME, [""; 0])]);
        let description = operation.description.get_or_insert_default();
        description.push_str(&format!("\n\nRole: {}.", any_of(&roles)));
    }
}

fn has_query(operation: &Operation) -> bool {
    let mut parameters = operation.parameters.iter().flatten();
    parameters.any(|it| matches!(it, RefOr::T(it) if it.parameter_in == ParameterIn::Query))
}

pub fn operations(item: &mut PathItem) -> impl Iterator<Item = &mut Operation> {
    [&mut item.get, &mut item.put, &mut item.post, &mut item.delete].into_iter().flatten()
}

/// A route that takes a query refuses unknown parameters as it reads it.
async fn admit(
    State((audience, takes_query)): State<(Audience, bool)>,
    credentials: Credentials,
    mut request: Request,
    next: Next,
) -> Result<Response, Response> {
    let caller =
        credentials.identify().await.map_err(ApiError::into_response)?.map_err(challenge)?;
    require(&caller, audience, "this call").map_err(ApiError::into_response)?;
    if !takes_query {
        refuse_query(request.uri()).map_err(ApiError::into_response)?;
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub fn require(caller: &Caller, audience: Audience, action: &str) -> Reply<()> {
    let Caller { actor, role, .. } = caller;
    if audience.contains(role) {
        return Ok(());
    }
    let why = if caller.is_guest {
        format!(
            "{action} is only for root and the user who runs the service, since it has no tokens; \
             to let others in, start it with --tokens"
        )
    } else {
        let needed = any_of(audience);
        format!("{action} needs the role {needed}, and token {actor:?} has the role {role}")
    };
    Err(ApiError::new(ProblemCode::WrongRole, why))
}

pub fn any_of(choices: &[impl ToString]) -> String {
    choices.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")
}

impl FromRequestParts<Arc<Service>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Reply<Self> {
        let mut caller: Self = parts.extensions.get().cloned().ok_or(ServiceError::Fault)?;
        if caller.scope.queues().is_some()
            && let Ok(cluster) = service.cluster()
        {
            caller.scope = caller.scope.knowing(&cluster.config);
        }
        Ok(caller)
    }
}

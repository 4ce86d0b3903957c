//! Who may call what. A route cannot be added without its audience, which is checked before the
//! handler runs and so before any body is read.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use super::extract::{Id, header_text, path_id};
use super::problem::{Problem, Reply};
use crate::cluster::Name;
use crate::server::auth::{Access, AuthError, Caller, Role};
use crate::server::openapi;
use crate::server::routes::apps;
use crate::service::{Failure, Service};

/// The roles that may call a route.
pub type Audience = &'static [Role];

pub const ADMINS: Audience = &[Role::Admin];
pub const AUDITORS: Audience = &[Role::Auditor, Role::Admin];
/// The handler must take [`OwnNode`].
pub const NODES: Audience = &[Role::Node, Role::Admin];
/// The handler must keep to the caller's scope.
pub const READERS: Audience = &[Role::Client, Role::Auditor, Role::Admin];
/// The handler must keep to the caller's scope.
pub const WRITERS: Audience = &[Role::Client, Role::Admin];

/// Holds the token of whoever has signed in to the console.
pub const COOKIE: &str = "evenhand_token";

type Route = UtoipaMethodRouter<Arc<Service>>;

#[derive(Default)]
pub struct Guarded(OpenApiRouter<Arc<Service>>);

impl Guarded {
    pub fn allow(self, audience: Audience, (schemas, mut paths, handler): Route) -> Self {
        openapi::restrict(&mut paths, audience);
        let handler = handler.route_layer(from_fn_with_state(audience, admit));
        Self(self.0.routes((schemas, paths, handler)))
    }

    /// For a route that needs no token. Its handler has no [`Caller`].
    pub fn public(self, route: Route) -> Self {
        Self(self.0.routes(route))
    }

    pub fn into_parts(self) -> (axum::Router<Arc<Service>>, utoipa::openapi::OpenApi) {
        self.0.split_for_parts()
    }
}

async fn admit(
    State(audience): State<Audience>,
    Extension(access): Extension<Access>,
    mut request: Request,
    next: Next,
) -> Result<Response, Response> {
    let caller = access.identify(secret(&request)).map_err(challenge)?;
    require(&caller, audience, "this call").map_err(Problem::into_response)?;
    let secret = secret(&request).unwrap_or_default().into();
    request.extensions_mut().insert(Pass { access, secret, caller: caller.clone() });
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// A browser sends its cookie unasked, so that never authorizes a write.
pub fn secret(request: &Request) -> Option<&str> {
    let headers = request.headers();
    bearer(headers).or_else(|| cookie(headers).filter(|_| request.method() == Method::GET))
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    // As bytes, since another program on this host may have set a cookie that is not ASCII.
    let lines = headers.get_all(header::COOKIE).into_iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .find_map(|(name, value)| (name == COOKIE).then_some(value))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = header_text(headers, header::AUTHORIZATION).split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

pub fn challenge(stranger: AuthError) -> Response {
    let challenge = match stranger {
        AuthError::NoToken => r#"Bearer realm="evenhand""#,
        AuthError::UnknownToken => r#"Bearer realm="evenhand", error="invalid_token""#,
    };
    let problem = Problem::new(StatusCode::UNAUTHORIZED, stranger);
    ([(header::WWW_AUTHENTICATE, challenge)], problem).into_response()
}

pub fn require(caller: &Caller, audience: Audience, deed: &str) -> Reply<()> {
    let Caller { actor, role, .. } = caller;
    if audience.contains(role) {
        return Ok(());
    }
    let needed = any_of(audience);
    let why = format!("{deed} needs the role {needed}, and token {actor:?} has the role {role}");
    Err(Problem::new(StatusCode::FORBIDDEN, why))
}

pub fn require_queue(caller: &Caller, field: &str, queue: &Name) -> Reply<()> {
    if caller.scope.covers(queue) {
        return Ok(());
    }
    let (actor, own) = (&caller.actor, any_of(caller.scope.queues().unwrap_or_default()));
    let why = format!("token {actor:?} may run apps under {own}, and {queue} is not there");
    Err(Problem::of_field(StatusCode::FORBIDDEN, field, why))
}

pub fn any_of(choices: &[impl ToString]) -> String {
    choices.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        Ok(parts.extensions.get().cloned().ok_or(Failure::Fault)?)
    }
}

/// What a caller was admitted with, for a reply that goes on and on.
#[derive(Clone)]
pub struct Pass {
    access: Access,
    secret: String,
    caller: Caller,
}

impl Pass {
    /// Returns when the token is revoked, or what it may do is changed.
    pub async fn lapse(self) {
        match self.access {
            Access::Tokens(keyring) => keyring.lapse(&self.secret, &self.caller).await,
            Access::Loopback | Access::Open => std::future::pending().await,
        }
    }
}

/// The node in the path, for which the caller may report.
pub struct OwnNode(pub Name);

impl<S: Sync> FromRequestParts<S> for OwnNode {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let Caller { actor, node: own, .. } = Caller::from_request_parts(parts, state).await?;
        let Id(node) = Id::from_request_parts(parts, state).await?;
        match own.filter(|own| *own != node) {
            None => Ok(Self(node)),
            Some(own) => {
                let why = format!("token {actor:?} may report for {own} only");
                Err(Problem::of_field(StatusCode::FORBIDDEN, "node", why))
            }
        }
    }
}

/// The app in the path, which is in the caller's scope.
///
/// For a client the app must exist already. It then keeps its queue for good and its id is never
/// used again, so this still holds when the writer comes to the command.
pub struct OwnApp(pub Name);

impl FromRequestParts<Arc<Service>> for OwnApp {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Reply<Self> {
        let Caller { scope, .. } = Caller::from_request_parts(parts, service).await?;
        let app = path_id(parts, |field| field == "app").await?;
        if !parts.method.is_safe() {
            service.check_leads()?;
        }
        apps::require_visible(service, &scope, &app).await?;
        Ok(Self(app))
    }
}

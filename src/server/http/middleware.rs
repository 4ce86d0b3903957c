//! What happens to every call, before and after its route.
//!
//! These steps are not `tower` layers on the router, because each layer would clone all the layers
//! inside it on every call.

use std::any::Any;
use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::http::{HeaderValue, Request, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;
use tower_http::catch_panic::{CatchPanic, ResponseForPanic};

use super::error::ApiError;
use super::streams::StreamLimiter;
use super::unread::UnreadReplies;
use super::{caching, credentials, cross_site, redirect};
use crate::server::auth::{Access, Sessions};
use crate::service::{Reader, ServiceError};

/// The other end of a connection.
#[derive(Clone)]
pub struct Peer {
    address: IpAddr,
    access: Access,
}

pub struct Middleware {
    routes: TowerToHyperService<CatchPanic<Router, AsFault>>,
    access: Access,
    sessions: Sessions,
    streams: Arc<StreamLimiter>,
    unread: UnreadReplies,
}

impl Middleware {
    pub fn new(
        router: Router,
        access: Access,
        sessions: Sessions,
        streams: Arc<StreamLimiter>,
    ) -> Self {
        let routes = TowerToHyperService::new(CatchPanic::custom(router, AsFault));
        Self { routes, access, sessions, streams, unread: UnreadReplies::default() }
    }

    pub(super) fn peer(&self, stream: &TcpStream, address: IpAddr) -> Peer {
        Peer { address, access: self.access.of_connection(stream) }
    }

    /// `hang_up` closes the connection that the call came on.
    pub(super) async fn answer(
        &self,
        mut request: Request<Incoming>,
        Peer { address, access }: Peer,
        hang_up: &CancellationToken,
    ) -> Response {
        let uri = request.uri().clone();
        let has_body = !request.body().is_end_stream();
        let has_session = credentials::cookie(request.headers()).is_some();
        let mut response = match cross_site::refuse_other_sites(&access, &request) {
            Ok(()) => {
                request.extensions_mut().insert(access);
                request.extensions_mut().insert(self.sessions.clone());
                request.extensions_mut().insert(self.streams.clone());
                request.extensions_mut().insert(address);
                self.routes.call(request).await.into_response()
            }
            Err(problem) => problem.into_response(),
        };
        caching::forbid(response.headers_mut(), has_session);
        redirect::to_leader(&uri, &mut response);
        // A call can be refused before its body is read, and its connection is then of no further
        // use. Saying so keeps the client from sending its next call on it.
        if has_body && response.status().is_client_error() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        self.unread.count(&mut response, Reader::Peer(address), hang_up).await;
        response
    }
}

/// Answers a handler's panic with a 500.
#[derive(Clone)]
struct AsFault;

impl ResponseForPanic for AsFault {
    type ResponseBody = Body;

    fn response_for_panic(&mut self, _: Box<dyn Any + Send>) -> Response {
        ApiError::from(ServiceError::Fault).into_response()
    }
}

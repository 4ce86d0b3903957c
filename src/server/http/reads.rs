//! Answering a costly read in its lane. The reply is serialized there too, so that no thread which
//! serves heartbeats does work that a caller can grow.

use std::sync::Arc;

use axum::Extension;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use super::error::{ApiError, Reply};
use crate::api::At;
use crate::server::auth::{Access, Caller};
use crate::service::{Moment, Place, Reader, Service, ServiceError};

/// The service, as one caller reads it.
#[derive(Clone)]
pub struct Reads {
    pub service: Arc<Service>,
    pub reader: Reader,
}

impl FromRequestParts<Arc<Service>> for Reads {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Reply<Self> {
        let reader = match parts.extensions.get() {
            Some(Access::Tokens(_)) => {
                Reader::Token(Caller::from_request_parts(parts, service).await?.actor)
            }
            _ => Reader::Peer(*parts.extensions.get().ok_or(ServiceError::Fault)?),
        };
        Ok(Self { service: service.clone(), reader })
    }
}

impl Reads {
    /// Answers from the state at a moment of the log, or now.
    pub async fn state<R: IntoResponse>(
        &self,
        at: Option<At>,
        read: impl AsyncFnOnce(Arc<Service>, Moment) -> Reply<R> + Send + 'static,
    ) -> Reply<Response> {
        let lanes = &self.service.lanes;
        let lane = if at.is_some() { &lanes.history } else { &lanes.state };
        self.answer_at(lane.admit(&self.reader)?, at, read).await
    }

    /// Does what [`Self::state`] does, for a page of the console.
    pub async fn console<R: IntoResponse>(
        &self,
        at: Option<At>,
        read: impl AsyncFnOnce(Arc<Service>, Moment) -> Reply<R> + Send + 'static,
    ) -> Reply<Response> {
        let lanes = &self.service.lanes;
        let lane = if at.is_some() { &lanes.console_history } else { &lanes.console };
        self.answer_at(lane.admit(&self.reader)?, at, read).await
    }

    /// Works out a part of a console's page from the log.
    pub async fn console_history<T: Send + 'static>(
        &self,
        read: impl AsyncFnOnce(Arc<Service>) -> Result<T, ServiceError> + Send + 'static,
    ) -> Result<T, ServiceError> {
        let place = self.service.lanes.console_history.admit(&self.reader)?;
        let service = self.service.clone();
        place.run(async move || read(service).await).await?
    }

    /// Answers with a page from the database.
    pub async fn search<R: IntoResponse>(
        &self,
        read: impl AsyncFnOnce(Arc<Service>) -> Reply<R> + Send + 'static,
    ) -> Reply<Response> {
        self.answer(self.service.lanes.search.admit(&self.reader)?, read).await
    }

    /// Answers by going through much of the log.
    pub async fn history<R: IntoResponse>(
        &self,
        read: impl AsyncFnOnce(Arc<Service>) -> Reply<R> + Send + 'static,
    ) -> Reply<Response> {
        self.answer(self.service.lanes.history.admit(&self.reader)?, read).await
    }

    /// Makes the large reply to a write. The write has happened, so this is never refused.
    pub async fn written<R: IntoResponse>(
        &self,
        reply: impl FnOnce() -> R + Send + 'static,
    ) -> Reply<Response> {
        let place = self.service.lanes.state.admit_anyway(&self.reader);
        self.answer(place, async move |_| Ok(reply())).await
    }

    pub async fn answer<R: IntoResponse>(
        &self,
        place: Place,
        read: impl AsyncFnOnce(Arc<Service>) -> Reply<R> + Send + 'static,
    ) -> Reply<Response> {
        let service = self.service.clone();
        let response = place.run(async move || read(service).await.into_response()).await?;
        Ok((Extension(self.reader.clone()), response).into_response())
    }

    /// A past state is built only once it is the caller's turn, and no other lane gets it.
    async fn answer_at<R: IntoResponse>(
        &self,
        place: Place,
        at: Option<At>,
        read: impl AsyncFnOnce(Arc<Service>, Moment) -> Reply<R> + Send + 'static,
    ) -> Reply<Response> {
        self.answer(place, async move |service| {
            let moment = service.moment(at).await?;
            read(service, moment).await
        })
        .await
    }
}

//! Reading the log, by the page or as a stream of server-sent events.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::{BoxError, Extension, Json};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;

use super::own_events;
use crate::api::{EventView, List};
use crate::cluster::{Refusal, Seq};
use crate::server::auth::Caller;
use crate::server::http::credentials::Credentials;
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::{Query, ServiceState, header_text, parse_query};
use crate::server::http::paging::Paging;
use crate::server::http::reads::Reads;
use crate::server::http::streams::{StreamLimiter, StreamPermit};
use crate::server::routes::tag;
use crate::service::{Service, ServiceError};
use crate::store::{EventFilter, Window};

const KEEP_ALIVE: Duration = Duration::from_secs(15);
const PAGE: Window = Window::first(200);
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

/// Read the log
///
/// Every change and decision, each chained to the one before by its hash. All the filters given
/// must match. A client gets the events of its own apps, without hashes or other tenants' names.
#[utoipa::path(get, path = "/v1/events", tag = tag::AUDIT, params(EventFilter, Paging), responses(
    (status = 200, description = "A page of events.", body = List<EventView>),
))]
pub async fn list_events(
    reads: Reads,
    caller: Caller,
    paging: Paging,
    Query(filter): Query<EventFilter>,
) -> Reply<Response> {
    let window = paging.window()?;
    reads
        .search(async move |service| {
            let page = own_events::page(&service, &caller, &filter, Seq::MAX, window).await?;
            Ok(Json(List::from(page)))
        })
        .await
}

/// Follow the log
///
/// Server-sent events: `id` is the `seq`, and `data` is the event as the list gives it. It begins
/// after `Last-Event-ID`, or else where `after` or `from` says, or else now. Swagger UI shows only
/// a stream that ends, so follow the log with `curl -N`.
#[utoipa::path(get, path = "/v1/events/stream", tag = tag::AUDIT, params(
    EventFilter,
    Following,
    ("Last-Event-ID" = Option<u64>, Header, nullable = false, description = "The last `id` received."),
), responses(
    (status = 200, description = "The events, as they are logged.", body = String, content_type = "text/event-stream"),
))]
pub async fn stream_events(
    State(service): ServiceState,
    Extension(streams): Extension<Arc<StreamLimiter>>,
    credentials: Credentials,
    Extension(admitted): Extension<Caller>,
    caller: Caller,
    headers: HeaderMap,
    StreamQuery { filter, follow }: StreamQuery,
) -> Reply<Response> {
    let latest = service.cluster()?.seq;
    let start = if follow && filter.from.is_none() { latest } else { 0 };
    let position = last_event_id(&headers)?.or(filter.after).unwrap_or(start);
    let end = (!follow).then_some(latest);
    let _permit = streams.admit(&caller)?;
    let stop = streams.stop.clone();
    let follower = Follower { service, streams, caller, filter, position, end, _permit };

    let pages = stream::try_unfold(follower, Follower::next_page)
        .inspect_err(|error| tracing::error!("a stream of events broke off: {error}"));
    let events =
        pages.map_ok(|page| stream::iter(page).map(message)).err_into::<BoxError>().try_flatten();
    // An id with no data is not delivered, but a client that is cut off early resumes from it.
    let opening = stream::iter([Ok(Event::default().id(position.to_string()))]);
    let events = opening
        .chain(events)
        .take_until(stop.run_until_cancelled_owned(credentials.revoked(admitted)));
    let events = Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE));
    // Without this header, nginx holds the events back until its buffer is full.
    Ok(([("x-accel-buffering", "no")], events).into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Following {
    /// With `false`, the stream begins by default at the start of the log, and ends at its end.
    #[param(example = false, nullable = false)]
    follow: Option<bool>,
}

pub struct StreamQuery {
    filter: EventFilter,
    follow: bool,
}

impl<S: Sync> FromRequestParts<S> for StreamQuery {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let Following { follow } = parse_query(parts, |name| name == "follow")?;
        let filter = parse_query(parts, |name| name != "follow")?;
        Ok(Self { filter, follow: follow.unwrap_or(true) })
    }
}

fn last_event_id(headers: &HeaderMap) -> Result<Option<Seq>, Refusal> {
    let id = headers.get(LAST_EVENT_ID).filter(|id| !id.is_empty());
    let id = id.map(|_| header_text(headers, LAST_EVENT_ID).parse()).transpose();
    id.map_err(|_| Refusal::invalid("Last-Event-ID", "is not an event's seq"))
}

fn message(event: EventView) -> Result<Event, BoxError> {
    Ok(Event::default().id(event.seq.to_string()).json_data(event)?)
}

struct Follower {
    service: Arc<Service>,
    streams: Arc<StreamLimiter>,
    caller: Caller,
    filter: EventFilter,
    /// The last event that was read, whether or not it matched the filter.
    position: Seq,
    end: Option<Seq>,
    _permit: StreamPermit,
}

impl Follower {
    /// Waits for the log to grow, and reads the events that match. Returns `None` once the log is
    /// past the filter's `to`, or has been read to `end`.
    async fn next_page(mut self) -> Result<Option<(Vec<EventView>, Self)>, ServiceError> {
        if self.end.is_some_and(|end| self.position >= end) {
            return Ok(None);
        }
        let Some(until) = self.service.wait_for_event_after(self.position, self.filter.to).await
        else {
            return Ok(None);
        };
        self.filter.after = Some(self.position);
        let service = self.service.clone();
        let streams = self.streams.clone();
        let filter = self.filter.clone();
        let caller = self.caller.clone();
        // The read has its own task, so that a client which stops reading cannot keep the lock.
        let read = tokio::spawn(async move {
            let _turn = streams.reading.lock().await;
            own_events::page(&service, &caller, &filter, until, PAGE).await
        });
        let page = read.await.map_err(|_| ServiceError::Fault)??;
        self.position = page.next.unwrap_or(until);
        Ok(Some((page.items, self)))
    }
}

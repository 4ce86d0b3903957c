//! The console: pages for people, rendered here, with no script. It only reads.

mod export;
mod known;
mod layout;
mod links;
mod lookup;
mod pager;
mod pages;
mod parts;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::header;
use axum::middleware::{from_fn, map_request, map_response, map_response_with_state};
use axum::routing::{get, post};

pub use self::layout::present;
use self::pages::{
    app, claim, downloads, jobs, mirror, node, nodes, overview, preemption, queue, search, session,
    trail, usage,
};
use crate::cluster::{Seq, Time};
use crate::service::Service;
use crate::support::STYLE;

pub fn router(service: Arc<Service>) -> Router<Arc<Service>> {
    let asset = |media_type, text: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, media_type)], text))
    };
    Router::new()
        .route("/", get(overview::page))
        .route("/queues/{queue}", get(queue::page))
        .route("/nodes", get(nodes::page))
        .route("/node", get(node::page))
        .route("/nodes/{node}", get(node::page))
        .route("/jobs", get(jobs::page))
        .route("/apps", get(app::page))
        .route("/apps/{app}", get(app::page))
        .route("/preemptions", get(trail::page))
        .route("/preemptions/{preemption}", get(preemption::page))
        .route(
            "/preemptions/{preemption}/export",
            get(preemption::page).layer(map_response(export::download)),
        )
        .route("/claims/{claim}", get(claim::page))
        .route("/usage", get(usage::page))
        .route("/search", get(search::page))
        .route(downloads::PREEMPTIONS, get(downloads::preemptions))
        .route(downloads::USAGE, get(downloads::usage))
        .route(mirror::PATH, get(mirror::page))
        .route_layer(map_response_with_state(service, mirror::label))
        .route_layer(map_request(normalize_query))
        .route_layer(from_fn(session::admit))
        .route("/sign-in", post(session::sign_in))
        .route("/sign-out", post(session::sign_out))
        .route_layer(map_response(async |response| present(response)))
        .route(links::STYLE, asset("text/css; charset=utf-8", STYLE))
        .route(links::ICON, asset("image/svg+xml", include_str!("icon.svg")))
}

/// Turns what a form sends into what the API takes: each field is trimmed, a blank one is left out,
/// and a time with no offset is in UTC.
async fn normalize_query(mut request: Request) -> Request {
    let fields = links::fields(request.uri()).map(|(name, value)| (name, value.trim().to_owned()));
    let fields = fields.filter(|(_, value)| !value.is_empty()).map(|(name, value)| {
        let is_local = matches!(&*name, "at" | "from" | "to")
            && value.parse::<Seq>().is_err()
            && value.parse::<Time>().is_err();
        match value.parse::<jiff::civil::DateTime>() {
            Ok(time) if is_local => (name, format!("{time}Z")),
            _ => (name, value),
        }
    });
    if let Ok(uri) = links::with_query(request.uri().path(), fields).parse() {
        *request.uri_mut() = uri;
    }
    request
}

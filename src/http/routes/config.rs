use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;

use crate::access::Caller;
use crate::cluster::command::Command;
use crate::cluster::{Cluster, Config, Seq};
use crate::http::Shared;
use crate::http::extract::{Body, Query, Rewind, header_text};
use crate::http::openapi::tag;
use crate::http::problem::Reply;
use crate::input;

fn versioned(cluster: &Cluster) -> impl IntoResponse + use<> {
    ([(header::ETAG, format!("\"{}\"", cluster.config_version))], Json(cluster.config.clone()))
}

/// Read the configuration
///
/// As it was last written, with the cluster-wide defaults filled in. `GET /v1/queues` shows what
/// each queue inherits.
#[utoipa::path(get, path = "/v1/config", tag = tag::SET_UP, params(Rewind), responses(
    (status = 200, description = "The configuration.", body = Config,
     headers(("ETag" = String, description = "Its version: the `seq` of its event, or 0."))),
))]
pub async fn get_config(
    State(service): Shared,
    Query(rewind): Query<Rewind>,
) -> Reply<impl IntoResponse> {
    Ok(versioned(&service.moment(rewind.at).await?.cluster))
}

/// Replace the configuration
///
/// Replaces the whole of it, as JSON or as the TOML of a `--config` file. Queues that stay keep
/// their clocks, and the next cycle reviews every claim against the new settings.
#[utoipa::path(put, path = "/v1/config", tag = tag::SET_UP,
    params(("If-Match" = Option<String>, Header, nullable = false,
            description = "The `ETag` that was read, to refuse the write if another came between.")),
    request_body(content((Config = "application/json"), (String = "application/toml"))),
    responses(
        (status = 200, description = "The configuration now in force.", body = Config,
         headers(("ETag" = String, description = "Its version."))),
        (status = 409, description = "Unfinished apps, which the reply names, would lose their leaf."),
        (status = 412, description = "The configuration is not at the version in `If-Match`."),
    ),
)]
pub async fn put_config(
    State(service): Shared,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Reply<impl IntoResponse> {
    let config = match body.media_type.as_str() {
        "application/toml" => input::toml(&body.bytes)?,
        _ => body.json()?,
    };
    let command = Command::Configure { config, if_version: if_match(&headers) };
    Ok(versioned(&*service.execute(&caller.actor, command).await?))
}

/// The versions that `If-Match` accepts, or `None` for any.
fn if_match(headers: &HeaderMap) -> Option<Vec<Seq>> {
    let tags = header_text(headers, header::IF_MATCH).trim();
    let version = |tag: &str| tag.trim().trim_matches('"').parse().ok();
    (headers.contains_key(header::IF_MATCH) && tags != "*")
        .then(|| tags.split(',').filter_map(version).collect())
}

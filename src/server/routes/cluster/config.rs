//! Reading and replacing the configuration, as JSON, TOML or YARN's XML.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::api::{AbsentResource, absent_resources};
use crate::cluster::command::Command;
use crate::cluster::{Cluster, Config, Seq};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Body, Query, Rewind, ServiceState, header_text};
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Moment;
use crate::support::input;
use crate::yarn::convert::{Warning, convert};

const WARNINGS: &str = "warnings";

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Configured {
    /// The reply to JSON or TOML, which can be sent back.
    Plain {
        #[serde(flatten)]
        config: Config,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<AbsentResource>,
    },
    /// The reply to XML.
    FromYarn { config: Config, warnings: Vec<YarnWarning> },
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum YarnWarning {
    Conversion(Warning),
    Resource(AbsentResource),
}

fn versioned<T: Serialize>(cluster: &Cluster, body: T) -> impl IntoResponse + use<T> {
    ([(header::ETAG, format!("\"{}\"", cluster.config_version))], Json(body))
}

/// Read the configuration
///
/// As it was last written, with the cluster-wide defaults filled in. `GET /v1/queues` shows what
/// each queue inherits.
#[utoipa::path(get, path = "/v1/config", tag = tag::SET_UP, params(Rewind), responses(
    (status = 200, description = "The configuration.", body = Config,
     headers(("ETag" = String, description = "Its version: the `seq` of its event, or 0."))),
))]
pub async fn get_config(reads: Reads, Query(rewind): Query<Rewind>) -> Reply<Response> {
    reads
        .state(rewind.at, async |_, Moment { cluster, .. }| {
            Ok(versioned(&cluster, cluster.config.clone()))
        })
        .await
}

/// YARN's `fair-scheduler.xml`, or its `capacity-scheduler.xml`, whose root is `configuration`.
#[derive(ToSchema)]
#[schema(xml(name = "allocations"))]
struct YarnFile {}

/// Replace the configuration
///
/// Replaces the whole of it, as JSON or as the TOML of a `--config` file. Queues that stay keep
/// their clocks, and the next cycle reviews every claim against the new settings.
///
/// If a `min` or `max` names a resource that no node has, the reply also has `warnings`. It can
/// still be sent back, as that field is ignored in JSON.
///
/// YARN's `fair-scheduler.xml` or `capacity-scheduler.xml` is converted. The reply to XML has the
/// result under `config`, beside the `warnings`.
#[utoipa::path(put, path = "/v1/config", tag = tag::SET_UP,
    params(("If-Match" = Option<String>, Header, nullable = false,
            description = "The `ETag` that was read, to refuse the write if another came between.")),
    request_body(content((Config = "application/json"), (String = "application/toml"),
                         (inline(YarnFile) = "application/xml"))),
    responses(
        (status = 200, description = "The configuration now in force.", body = Configured,
         headers(("ETag" = String, description = "Its version."))),
        (status = 409, description = "Unfinished apps, which the reply names, would lose their leaf."),
        (status = 412, description = "The configuration is not at the version in `If-Match`."),
    ),
)]
pub async fn put_config(
    State(service): ServiceState,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Reply<impl IntoResponse> {
    let (config, of_conversion) = match body.media_type.as_str() {
        "application/xml" | "text/xml" => {
            let converted = convert(&input::text(&body.bytes)?, None).map_err(|bad| bad.why)?;
            (converted.config, Some(converted.warnings))
        }
        "application/toml" => (input::toml(&body.bytes)?, None),
        _ => (without_warnings(body).json()?, None),
    };
    let command = Command::Configure { config: config.clone(), if_version: if_match(&headers) };
    let cluster = service.execute(&caller.actor, command).await?;
    let present = cluster.capacity.positive().into_iter();
    let present = present.map(|kind| &**cluster.dimensions.name(kind)).collect();
    let warnings = absent_resources(&config, &present);
    let configured = match of_conversion {
        None => Configured::Plain { config, warnings },
        Some(first) => {
            let first = first.into_iter().map(YarnWarning::Conversion);
            let warnings = first.chain(warnings.into_iter().map(YarnWarning::Resource)).collect();
            Configured::FromYarn { config, warnings }
        }
    };
    Ok(versioned(&cluster, configured))
}

/// Drops `warnings` from a reply that has been sent back as a body. Any other body keeps its bytes,
/// so that an error names the right line.
fn without_warnings(mut body: Body) -> Body {
    if let Ok(mut fields) = serde_json::from_slice::<BTreeMap<String, &RawValue>>(&body.bytes)
        && fields.remove(WARNINGS).is_some()
    {
        body.bytes = serde_json::to_vec(&fields).expect("JSON is written as it was read").into();
    }
    body
}

/// The versions that `If-Match` accepts, or `None` for any.
fn if_match(headers: &HeaderMap) -> Option<Vec<Seq>> {
    let tags = header_text(headers, header::IF_MATCH).trim();
    let version = |tag: &str| tag.trim().trim_matches('"').parse().ok();
    (headers.contains_key(header::IF_MATCH) && tags != "*")
        .then(|| tags.split(',').filter_map(version).collect())
}

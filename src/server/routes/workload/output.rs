//! Reading a container's output, which its node delivers on demand.

use std::time::Duration;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use uuid::Uuid;

use super::containers::find;
use crate::api::{
    ContainerState, ContainerView, NextRead, OutputChunk, OutputDelivery, OutputRead, OutputStream,
    ProblemCode,
};
use crate::cluster::{Name, Refusal};
use crate::server::auth::Caller;
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::{Id, JsonBody, LATEST, ServiceState, Unpaged};
use crate::server::http::ownership::{OwnNode, visible_spec};
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Service;

const NODE_TIMEOUT: Duration = Duration::from_secs(10);
const ERROR_BYTES: usize = 1_000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Position {
    /// The default is `stdout`.
    #[serde(default)]
    #[param(inline)]
    stream: OutputStream,
    /// How many bytes to skip.
    #[serde(default)]
    #[param(format = "uint64")]
    offset: u64,
}

/// Read a container's output
///
/// Up to 512 KiB of one stream, fetched from its node, whether it runs or has ended. Read on from
/// the end of `data` until that is `size`. A client may read only the output of its own apps.
/// `latest` stands for the last live container of the newest app that has one.
#[utoipa::path(get, path = "/v1/containers/{container}/output", tag = tag::STATE, params(("container" = String, Path), Position), responses(
    (status = 200, description = "The next chunk, which is empty if there is no more yet.", body = OutputChunk),
    (status = 307, description = "This is a standby. Repeat the call at `Location`."),
    (status = 404, description = "No such container was ever placed or adopted."),
    (status = 410, description = "Its node has removed the output, or never started it."),
    (status = 502, description = "Its node cannot read the output."),
    (status = 504, description = "Its node has left, is silent, or does not deliver output."),
))]
pub async fn get_output(
    Reads { service, reader }: Reads,
    caller: Caller,
    Id(id): Id,
    Unpaged(Position { stream, offset }): Unpaged<Position>,
) -> Reply<Response> {
    service.check_is_leader()?;
    let _place = service.lanes.output.admit(&reader)?;
    let id = if &*id == LATEST { latest(&service, &caller)?.unwrap_or(id) } else { id };
    let ContainerView { node, app, index, state, .. } = find(&service, &caller.scope, &id).await?;
    let app = app.ok_or_else(|| Refusal::unknown("app of the container", &id))?;
    require_reader(&service, &caller, &app).await?;
    if state == ContainerState::Starting {
        return Ok(Json(OutputChunk::default()).into_response());
    }
    let limit = OutputChunk::MAX_BYTES;
    let read = OutputRead { id: Uuid::new_v4(), container: id, app, index, stream, offset, limit };
    Ok((Extension(reader), Json(fetch(&service, &node, read).await?)).into_response())
}

/// An adopted container that is really called `latest` keeps its name.
fn latest(service: &Service, caller: &Caller) -> Reply<Option<Name>> {
    let cluster = service.cluster()?;
    let apps = cluster.index.apps.values().rev();
    let mut own = apps.filter(|&&app| caller.may_read_output(&cluster.apps[app].spec));
    let last = own.find_map(|&app| cluster.containers_of(app).last());
    Ok(last.filter(|_| cluster.container(LATEST).is_none()).map(|(_, it)| it.id.clone()))
}

async fn require_reader(service: &Service, caller: &Caller, app: &Name) -> Reply<()> {
    if caller.may_read_output(&visible_spec(service, &caller.scope, app).await?) {
        return Ok(());
    }
    let actor = &caller.actor;
    let why = if caller.is_session {
        "a session of the console reads no output; send the token itself".into()
    } else {
        format!("the output of {app} is its owner's, and token {actor:?} may not read it")
    };
    Err(ApiError::new(ProblemCode::NotOwner, why))
}

async fn fetch(service: &Service, node: &Name, read: OutputRead) -> Reply<OutputChunk> {
    let container = read.container.clone();
    let failure = |code, why: &str| {
        ApiError::new(code, format!("the output of {container} is kept by {node}, which {why}"))
    };
    let is_unresponsive = {
        let cluster = service.cluster()?;
        cluster.node_key(node).map(|node| cluster.nodes[node].unresponsive)
    };
    let answer = match is_unresponsive {
        None => Err("has left the cluster"),
        Some(true) => Err("is unresponsive"),
        Some(false) => tokio::time::timeout(NODE_TIMEOUT, service.output.ask(node, read))
            .await
            .map_err(|_| "has not sent it: it is silent, or its agent does not deliver output"),
    };
    match answer.map_err(|why| failure(ProblemCode::NodeSilent, why))? {
        OutputDelivery { chunk: Some(chunk), .. } => Ok(chunk),
        OutputDelivery { error: Some(error), .. } => {
            Err(failure(ProblemCode::OutputUnreadable, &format!("cannot read it: {error}")))
        }
        _ => Err(failure(
            ProblemCode::OutputRemoved,
            "has removed it, or never started the container",
        )),
    }
}

/// Deliver output, and get the next read
///
/// When a heartbeat's reply has `output_wanted`, post `{}`. Then answer each read in the next call,
/// until there is none. The call is held for up to 2 s, in case another read comes.
#[utoipa::path(post, path = "/v1/nodes/{node}/output", tag = tag::OPERATE,
    params(("node" = String, Path)),
    request_body = OutputDelivery,
    responses((status = 200, description = "The oldest read that waits for this node.", body = NextRead)),
)]
pub async fn deliver_output(
    State(service): ServiceState,
    OwnNode(node): OwnNode,
    JsonBody(delivery): JsonBody<OutputDelivery>,
) -> Reply<Json<NextRead>> {
    service.check_is_leader()?;
    let data_bytes = delivery.chunk.as_ref().map_or(0, |chunk| chunk.data.len());
    let error_bytes = delivery.error.as_ref().map_or(0, String::len);
    for (field, bytes, limit) in [
        ("chunk.data", data_bytes, OutputChunk::MAX_BYTES as usize),
        ("error", error_bytes, ERROR_BYTES),
    ] {
        if bytes > limit {
            let why = format!("has {bytes} bytes; the limit is {limit}");
            return Err(Refusal::invalid(field, why).into());
        }
    }
    service.output.deliver(&node, delivery);
    Ok(Json(NextRead { next: service.output.next_for(&node).await }))
}

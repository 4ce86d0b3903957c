use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};

use crate::api::{At, ClaimView, PlanReply};
use crate::cluster::command::Command;
use crate::cluster::{Advice, Config, Plan, Preemption, Refusal, Span, Time};
use crate::explain::{DryRunInput, SupposedRequest};
use crate::server::auth::Caller;
use crate::server::http::Shared;
use crate::server::http::extract::{Body, Id, JsonBody, Query};
use crate::server::http::guard::{ADMINS, require};
use crate::server::http::paging::{List, NoFilter, Paging};
use crate::server::http::problem::Reply;
use crate::server::openapi::tag;

pub fn worded(mut plan: Plan) -> Plan {
    plan.preemptions = plan.preemptions.into_iter().map(Preemption::worded).collect();
    plan.advice = plan.advice.into_iter().map(Advice::worded).collect();
    plan
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlanOrder {
    /// Change nothing, start no clock and log nothing.
    dry_run: bool,
    #[schema(schema_with = moment)]
    at: Option<At>,
    /// For a dry run: as if this were the configuration.
    config: Option<Config>,
    /// For a dry run: as if these had been asked for too.
    requests: Vec<SupposedRequest>,
    /// For a dry run: as if this much time passed first, with the starvation clocks running and
    /// the nodes carrying out the orders that they have.
    advance: Option<Span>,
}

fn moment() -> ObjectBuilder {
    let about =
        "For a dry run: start from just after the event with this `seq`, or from this time.";
    ObjectBuilder::new()
        .schema_type(SchemaType::from_iter([Type::Integer, Type::String, Type::Null]))
        .description(Some(about))
}

/// Run a cycle now
///
/// Answers with what it placed, claimed and passed over. The service also runs cycles by itself,
/// unless it was started with `--manual`, so a plan may find that the work is already done.
///
/// A dry run can also ask "what if" of another configuration, moment or demand. An auditor may
/// make dry runs only.
#[utoipa::path(post, path = "/v1/plans", tag = tag::SCHEDULE, request_body = PlanOrder, responses(
    (status = 200, description = "The plan.", body = PlanReply),
    (status = 409, description = "What a dry run supposes contradicts the state."),
))]
pub async fn make_plan(
    State(service): Shared,
    caller: Caller,
    _: Query<NoFilter>,
    body: Body,
) -> Reply<Json<PlanReply>> {
    let order = if body.bytes.is_empty() { PlanOrder::default() } else { body.json()? };
    let PlanOrder { dry_run, at, config, requests, advance } = order;
    let (plan, shares) = if dry_run {
        service.dry_run(at, DryRunInput { config, requests, advance, silent: Vec::new() }).await?
    } else if at.is_some() || config.is_some() || advance.is_some() || !requests.is_empty() {
        return Err(Refusal::invalid(
            "dry_run",
            "must be true to use at, config, requests or advance",
        )
        .into());
    } else {
        require(&caller, ADMINS, "a plan that is not a dry run")?;
        (service.run_cycle(&caller.actor).await?, Vec::new())
    };
    Ok(Json(PlanReply { plan: worded(plan), shares }))
}

/// List the plans
///
/// Every cycle that decided something, or changed which requests are blocked.
#[utoipa::path(get, path = "/v1/plans", tag = tag::AUDIT, params(Paging), responses(
    (status = 200, description = "A page of plans.", body = List<Plan>),
))]
pub async fn list_plans(
    State(service): Shared,
    paging: Paging,
    _: Query<NoFilter>,
) -> Reply<Json<List<Plan>>> {
    Ok(Json(service.store.plans(paging.window()?).await?.map(worded).into()))
}

/// Read a plan
///
/// What one cycle decided, with its preemptions as they stand now. Take an id from the list.
#[utoipa::path(get, path = "/v1/plans/{plan}", tag = tag::AUDIT, params(("plan" = Uuid, Path)), responses(
    (status = 200, description = "The plan.", body = Plan),
    (status = 404, description = "No such plan was logged."),
))]
pub async fn get_plan(State(service): Shared, Id(id): Id) -> Reply<Json<Plan>> {
    let unknown = || Refusal::unknown("plan", &id);
    let plan = service.store.plan(id.parse().map_err(|_| unknown())?).await?;
    Ok(Json(worded(plan.ok_or_else(unknown)?)))
}

/// List the claims that stand
///
/// A claim holds room on one node until its victims are gone, and then becomes a container.
#[utoipa::path(get, path = "/v1/claims", tag = tag::STATE, params(Paging), responses(
    (status = 200, description = "A page of claims.", body = List<ClaimView>),
))]
pub async fn list_claims(
    State(service): Shared,
    paging: Paging,
    _: Query<NoFilter>,
) -> Reply<Json<List<ClaimView>>> {
    let cluster = service.cluster()?;
    Ok(Json(
        paging.window()?.of(&cluster.claims).map(|claim| ClaimView::new(&cluster, claim)).into(),
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClockMove {
    advance: Span,
}

#[derive(Serialize, ToSchema)]
pub struct ClockReading {
    pub now: Time,
}

/// Move the manual clock
///
/// This route exists only when the service was started with `--manual`. It runs no cycle.
#[utoipa::path(post, path = "/v1/clock", tag = tag::OPERATE, request_body = ClockMove, responses(
    (status = 200, description = "The time after the move.", body = ClockReading),
    (status = 404, description = "The service runs on the real clock."),
))]
pub async fn advance_clock(
    State(service): Shared,
    caller: Caller,
    JsonBody(order): JsonBody<ClockMove>,
) -> Reply<Json<ClockReading>> {
    let cluster =
        service.execute(&caller.actor, Command::AdvanceClock { by: order.advance }).await?;
    Ok(Json(ClockReading { now: cluster.now }))
}

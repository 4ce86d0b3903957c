//! Running a cycle or a dry run, and reading the plans of past cycles.

use axum::Json;
use axum::extract::State;

use crate::api::{List, PlanOrder, PlanReply};
use crate::cluster::{Advice, Plan, Preemption, Refusal};
use crate::explain::DryRunInput;
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Body, Id, Query, ServiceState};
use crate::server::http::guard::{ADMINS, require};
use crate::server::http::paging::{NoFilter, Paging};
use crate::server::http::reads::Reads;
use crate::server::routes::tag;

/// Adds to each preemption and advice the sentence that explains it.
pub fn with_sentences(mut plan: Plan) -> Plan {
    plan.preemptions = plan.preemptions.into_iter().map(Preemption::worded).collect();
    plan.advice = plan.advice.into_iter().map(Advice::worded).collect();
    plan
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
    Reads { service, reader }: Reads,
    caller: Caller,
    _: Query<NoFilter>,
    body: Body,
) -> Reply<Json<PlanReply>> {
    let options = if body.bytes.is_empty() { PlanOrder::default() } else { body.json()? };
    let PlanOrder { dry_run, at, config, requests, advance } = options;
    let (plan, shares) = if dry_run {
        let input = DryRunInput { config, requests, advance, silent: Vec::new() };
        let place = service.lanes.history.admit(&reader)?;
        place.run(async move || service.dry_run(at, input).await).await??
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
    Ok(Json(PlanReply { plan: with_sentences(plan), shares }))
}

/// List the plans
///
/// Every cycle that decided something, or changed which requests are blocked.
#[utoipa::path(get, path = "/v1/plans", tag = tag::AUDIT, params(Paging), responses(
    (status = 200, description = "A page of plans.", body = List<Plan>),
))]
pub async fn list_plans(
    State(service): ServiceState,
    paging: Paging,
    _: Query<NoFilter>,
) -> Reply<Json<List<Plan>>> {
    Ok(Json(service.store.plans(paging.window()?).await?.map(with_sentences).into()))
}

/// Read a plan
///
/// What one cycle decided, with its preemptions as they stand now. Take an id from the list.
#[utoipa::path(get, path = "/v1/plans/{plan}", tag = tag::AUDIT, params(("plan" = Uuid, Path)), responses(
    (status = 200, description = "The plan.", body = Plan),
    (status = 404, description = "No such plan was logged."),
))]
pub async fn get_plan(State(service): ServiceState, Id(id): Id) -> Reply<Json<Plan>> {
    let unknown = || Refusal::unknown("plan", &id);
    let plan = service.store.plan(id.parse().map_err(|_| unknown())?).await?;
    Ok(Json(with_sentences(plan.ok_or_else(unknown)?)))
}

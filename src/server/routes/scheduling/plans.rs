//! Running a cycle or a dry run, and reading the plans of past cycles.

use axum::Json;
use axum::extract::State;

use crate::api::{At, List, PlanOrder, PlanReply};
use crate::cluster::{Advice, Blocked, Plan, Preemption, Refusal};
use crate::explain::DryRunInput;
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Body, Id, Query, ServiceState};
use crate::server::http::guard::{ADMINS, require};
use crate::server::http::paging::{NoFilter, Paging};
use crate::server::routes::tag;
use crate::service::Service;
use crate::store::{Page, Store, StoredPlan};

/// Adds to each preemption and advice the sentence that explains it.
pub fn with_sentences(mut plan: Plan) -> Plan {
    plan.preemptions = plan.preemptions.into_iter().map(Preemption::worded).collect();
    plan.advice = plan.advice.into_iter().map(Advice::worded).collect();
    plan
}

/// Makes stored plans ready to be shown. A rewind is made only if one of them needs it.
async fn shown(service: &Service, mut plans: Vec<StoredPlan>) -> Reply<Vec<Plan>> {
    if plans.iter().any(|it| it.needs_rewind) {
        let rewind = async move |store: Store| store.list_blocked(&mut plans).await.map(|()| plans);
        plans = service.query_history(rewind).await?;
    }
    Ok(plans.into_iter().map(|it| with_sentences(it.plan)).collect())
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
    State(service): ServiceState,
    caller: Caller,
    _: Query<NoFilter>,
    body: Body,
) -> Reply<Json<PlanReply>> {
    let options = if body.bytes.is_empty() { PlanOrder::default() } else { body.json()? };
    let PlanOrder { dry_run, at, config, requests, advance } = options;
    let (plan, shares, unfinished) = if dry_run {
        let input = DryRunInput { config, requests, advance, silent: Vec::new() };
        let (plan, shares) = service.dry_run(at, input).await?;
        (plan, shares, false)
    } else if at.is_some() || config.is_some() || advance.is_some() || !requests.is_empty() {
        return Err(Refusal::invalid(
            "dry_run",
            "must be true to use at, config, requests or advance",
        )
        .into());
    } else {
        require(&caller, ADMINS, "a plan that is not a dry run")?;
        let round = service.run_round(&caller.actor).await?;
        (round.plan, Vec::new(), round.has_work_left)
    };
    Ok(Json(PlanReply { plan: with_sentences(plan), shares, unfinished }))
}

/// List the plans
///
/// Every cycle that decided something, or changed which requests are blocked. A page of large
/// plans ends before `limit`.
#[utoipa::path(get, path = "/v1/plans", tag = tag::AUDIT, params(Paging), responses(
    (status = 200, description = "A page of plans.", body = List<Plan>),
))]
pub async fn list_plans(
    State(service): ServiceState,
    paging: Paging,
    _: Query<NoFilter>,
) -> Reply<Json<List<Plan>>> {
    let Page { items, next } = service.store.plans(paging.window()?).await?;
    Ok(Json(Page { items: shown(&service, items).await?, next }.into()))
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
    let plan = shown(&service, Vec::from_iter(plan)).await?.pop();
    Ok(Json(plan.ok_or_else(unknown)?))
}

/// List a plan's blocked requests
///
/// All the starved requests that a plan passed over, by app and request. The plan itself lists only
/// the first 1,000.
#[utoipa::path(get, path = "/v1/plans/{plan}/blocked", tag = tag::AUDIT, params(("plan" = Uuid, Path), Paging), responses(
    (status = 200, description = "A page of blocked requests.", body = List<Blocked>),
    (status = 404, description = "No such plan was logged."),
))]
pub async fn list_blocked(
    State(service): ServiceState,
    Id(id): Id,
    paging: Paging,
    _: Query<NoFilter>,
) -> Reply<Json<List<Blocked>>> {
    let unknown = || Refusal::unknown("plan", &id);
    let seq = service.store.plan_seq(id.parse().map_err(|_| unknown())?).await?;
    // A standby can find a plan in the database a moment before its state has it.
    let latest = service.cluster()?.seq;
    let seq = seq.filter(|&seq| seq <= latest).ok_or_else(unknown)?;
    let after = service.moment(Some(At::Seq(seq))).await?.cluster;
    Ok(Json(paging.by_two_names(&after.blocked, Blocked::from)?))
}

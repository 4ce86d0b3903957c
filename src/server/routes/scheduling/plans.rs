//! Running a cycle or a dry run, and reading the plans of past cycles.

use axum::Json;
use axum::response::{IntoResponse, Response};
use uuid::Uuid;

use crate::api::{At, List, PlanOrder, PlanReply};
use crate::cluster::{Advice, Blocked, Plan, Preemption, Refusal};
use crate::explain::DryRunInput;
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Body, Id, LATEST, Query};
use crate::server::http::guard::{ADMINS, require};
use crate::server::http::paging::{NoFilter, Paging};
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Moment;
use crate::store::{Page, StoredPlan};

/// Adds to each preemption and advice the sentence that explains it.
pub fn with_sentences(mut plan: Plan) -> Plan {
    plan.preemptions = plan.preemptions.into_iter().map(Preemption::worded).collect();
    plan.advice = plan.advice.into_iter().map(Advice::worded).collect();
    plan
}

/// Answers with what `reply` makes of stored plans. A rewind is made only if one of them needs it.
async fn show<R: IntoResponse>(
    reads: &Reads,
    mut plans: Vec<StoredPlan>,
    reply: impl FnOnce(Vec<Plan>) -> R + Send + 'static,
) -> Reply<Response> {
    let needs_rewind = plans.iter().any(|it| it.needs_rewind);
    let lanes = &reads.service.lanes;
    let lane = if needs_rewind { &lanes.history } else { &lanes.search };
    reads
        .answer(lane.admit(&reads.reader)?, async move |service| {
            if needs_rewind {
                service.store.list_blocked(&mut plans).await?;
            }
            Ok(reply(plans.into_iter().map(|it| with_sentences(it.plan)).collect()))
        })
        .await
}

async fn plan_id(reads: &Reads, id: &str) -> Reply<Uuid> {
    let found =
        if id == LATEST { reads.service.store.latest_plan().await? } else { id.parse().ok() };
    Ok(found.ok_or_else(|| Refusal::unknown("plan", id))?)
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
    (status = 404, description = "No preemption has the id in `before`."),
    (status = 409, description = "What a dry run supposes contradicts the state."),
))]
pub async fn make_plan(reads: Reads, caller: Caller, body: Body) -> Reply<Response> {
    let options = if body.bytes.is_empty() { PlanOrder::default() } else { body.json()? };
    let PlanOrder { dry_run, at, before, config, requests, advance } = options;
    let reply = |plan, shares, unfinished| {
        Json(PlanReply { plan: with_sentences(plan), shares, unfinished })
    };
    if at.is_some() && before.is_some() {
        Err(Refusal::invalid("before", "cannot be used with at").into())
    } else if dry_run {
        let input = DryRunInput { config, requests, advance, silent: Vec::new() };
        reads
            .history(async move |service| {
                let (plan, shares) = match before {
                    Some(preemption) => service.dry_run_before(preemption, input).await?,
                    None => service.dry_run(at, input).await?,
                };
                Ok(reply(plan, shares, false))
            })
            .await
    } else if at.is_some()
        || before.is_some()
        || config.is_some()
        || advance.is_some()
        || !requests.is_empty()
    {
        let why = "must be true to use at, before, config, requests or advance";
        Err(Refusal::invalid("dry_run", why).into())
    } else {
        require(&caller, ADMINS, "a plan that is not a dry run")?;
        let round = reads.service.run_round(&caller.actor).await?;
        reads.written(move || reply(round.plan, Vec::new(), round.has_work_left)).await
    }
}

/// List the plans
///
/// Every cycle that decided something, or changed which requests are blocked. A page of large
/// plans ends before `limit`.
#[utoipa::path(get, path = "/v1/plans", tag = tag::AUDIT, params(Paging), responses(
    (status = 200, description = "A page of plans.", body = List<Plan>),
))]
pub async fn list_plans(reads: Reads, paging: Paging, _: Query<NoFilter>) -> Reply<Response> {
    let (window, store) = (paging.window()?, reads.service.store.clone());
    let place = reads.service.lanes.search.admit(&reads.reader)?;
    let Page { items, next } = place.run(async move || store.plans(window).await).await??;
    show(&reads, items, move |items| Json(List::from(Page { items, next }))).await
}

/// Read a plan
///
/// What one cycle decided, with its preemptions as they stand now. Take an id from the list.
#[utoipa::path(get, path = "/v1/plans/{plan}", tag = tag::AUDIT, params(("plan" = String, Path, description = "Its id, or `latest`.")), responses(
    (status = 200, description = "The plan.", body = Plan),
    (status = 404, description = "No such plan was logged."),
))]
pub async fn get_plan(reads: Reads, Id(id): Id) -> Reply<Response> {
    let unknown = || Refusal::unknown("plan", &id);
    let (id, store) = (plan_id(&reads, &id).await?, reads.service.store.clone());
    let place = reads.service.lanes.search.admit(&reads.reader)?;
    let plan = place.run(async move || store.plan(id).await).await??.ok_or_else(unknown)?;
    show(&reads, vec![plan], |mut plans| Json(plans.remove(0))).await
}

/// List a plan's blocked requests
///
/// All the starved requests that a plan passed over, by app and request. The plan itself lists only
/// the first 1,000.
#[utoipa::path(get, path = "/v1/plans/{plan}/blocked", tag = tag::AUDIT, params(("plan" = String, Path, description = "Its id, or `latest`."), Paging), responses(
    (status = 200, description = "A page of blocked requests.", body = List<Blocked>),
    (status = 404, description = "No such plan was logged."),
))]
pub async fn list_blocked(
    reads: Reads,
    Id(id): Id,
    paging: Paging,
    _: Query<NoFilter>,
) -> Reply<Response> {
    let service = &reads.service;
    let unknown = || Refusal::unknown("plan", &id);
    let seq = service.store.plan_seq(plan_id(&reads, &id).await?).await?;
    // A standby can find a plan in the database a moment before its state has it.
    let latest = service.cluster()?.seq;
    let seq = seq.filter(|&seq| seq <= latest).ok_or_else(unknown)?;
    reads
        .state(Some(At::Seq(seq)), async move |_, Moment { cluster, .. }| {
            Ok(Json(paging.by_two_names(&cluster.blocked, Blocked::from)?))
        })
        .await
}

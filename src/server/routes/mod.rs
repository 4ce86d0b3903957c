//! The routes of the API. Each is declared once, with the roles that may call it, for both the
//! router and the OpenAPI document.

pub mod audit;
mod cluster;
pub mod monitoring;
pub mod scheduling;
pub mod tag;
pub mod workload;

use utoipa_axum::routes;

use self::audit::{advice, events, history_queries, preemptions, reports, usage};
use self::cluster::{config, cordons, nodes, queues};
use self::monitoring::{health, metrics, mirror};
use self::scheduling::{claims, clock, plans, reservations};
use self::workload::{
    app_list, apps, caller, containers, names, output, registration, requests, resource_requests,
};
use super::http::guard::{ADMINS, AUDITORS, GuardedRouter, NODES, READERS, WRITERS};

/// What decides which routes a service has.
#[derive(Clone, Copy)]
pub struct ServiceKind {
    pub has_manual_clock: bool,
    pub is_mirror: bool,
}

/// Every route, in the order of the OpenAPI document, in which the examples are meant to be tried.
pub fn all(kind: ServiceKind) -> GuardedRouter {
    let mut router = GuardedRouter::default()
        .allow(AUDITORS, routes!(config::get_config))
        .allow(ADMINS, routes!(config::put_config))
        .allow(READERS, routes!(app_list::list_apps))
        .allow(WRITERS, routes!(registration::submit_app))
        .allow(WRITERS, routes!(registration::put_app))
        .allow(WRITERS, routes!(apps::put_priority))
        .allow(READERS, routes!(apps::get_app))
        .allow(WRITERS, routes!(apps::finish_app))
        .allow(WRITERS, routes!(requests::put_request))
        .allow(READERS, routes!(requests::list_requests))
        .allow(WRITERS, routes!(requests::withdraw_request))
        .allow(WRITERS, routes!(resource_requests::put_resource_requests))
        .allow(READERS, routes!(apps::explain_app))
        .allow(NODES, routes!(nodes::heartbeat))
        .allow(AUDITORS, routes!(plans::make_plan))
        .allow(AUDITORS, routes!(plans::list_plans))
        .allow(READERS, routes!(preemptions::list_preemptions))
        .allow(READERS, routes!(preemptions::get_preemption))
        .allow(READERS, routes!(history_queries::get_alternatives))
        .allow(READERS, routes!(history_queries::get_verification))
        .allow(READERS, routes!(reports::get_history))
        .allow(READERS, routes!(reports::report_preemptions))
        .allow(READERS, routes!(usage::report_usage))
        .allow(AUDITORS, routes!(advice::list_advice))
        .allow(AUDITORS, routes!(plans::get_plan))
        .allow(AUDITORS, routes!(plans::list_blocked))
        .allow(READERS, routes!(events::list_events))
        .allow(READERS, routes!(events::stream_events))
        .allow(READERS, routes!(caller::get_caller))
        .allow(READERS, routes!(queues::list_queues))
        .allow(AUDITORS, routes!(claims::list_claims))
        .allow(READERS, routes!(reservations::list_reservations))
        .allow(READERS, routes!(containers::list_containers))
        .allow(READERS, routes!(containers::list_ended_containers))
        .allow(READERS, routes!(containers::get_container))
        .allow(READERS, routes!(names::get_named))
        .allow(WRITERS, routes!(containers::release_container))
        .allow(READERS, routes!(output::get_output))
        .allow(NODES, routes!(output::deliver_output))
        .allow(READERS, routes!(nodes::list_nodes))
        .allow(READERS, routes!(nodes::get_node))
        .allow(AUDITORS, routes!(cordons::list_cordons))
        .allow(ADMINS, routes!(cordons::put_cordon))
        .allow(ADMINS, routes!(cordons::remove_cordon))
        .allow(ADMINS, routes!(nodes::remove_node))
        .allow(AUDITORS, routes!(metrics::metrics))
        .public(routes!(health::health))
        .public(routes!(health::readiness))
        .public(routes!(health::leadership));
    if kind.is_mirror {
        router = router.allow(AUDITORS, routes!(mirror::get_mirror));
    }
    if kind.has_manual_clock {
        router = router.allow(ADMINS, routes!(clock::advance_clock));
    }
    router
}

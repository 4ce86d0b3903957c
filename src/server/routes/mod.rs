//! The routes. Each is declared once, with its audience, for the router and for
//! the OpenAPI document.

pub mod advice;
pub mod apps;
pub mod audit;
mod config;
mod containers;
mod cordons;
pub mod events;
mod health;
mod history_queries;
pub mod metrics;
pub mod mirror;
mod nodes;
pub mod plans;
mod queues;
mod reports;
mod reservations;
pub mod resource_requests;

use utoipa_axum::routes;

use super::http::guard::{ADMINS, AUDITORS, Guarded, NODES, READERS, WRITERS};

/// In the order in which their examples are meant to be tried.
pub fn all(manual_clock: bool) -> Guarded {
    let router = Guarded::default()
        .allow(AUDITORS, routes!(config::get_config))
        .allow(ADMINS, routes!(config::put_config))
        .allow(READERS, routes!(apps::list_apps))
        .allow(WRITERS, routes!(apps::submit_app))
        .allow(WRITERS, routes!(apps::put_app))
        .allow(READERS, routes!(apps::get_app))
        .allow(WRITERS, routes!(apps::finish_app))
        .allow(NODES, routes!(nodes::heartbeat))
        .allow(WRITERS, routes!(apps::put_request))
        .allow(WRITERS, routes!(apps::withdraw_request))
        .allow(WRITERS, routes!(resource_requests::put_resource_requests))
        .allow(READERS, routes!(apps::explain_app))
        .allow(AUDITORS, routes!(plans::make_plan))
        .allow(AUDITORS, routes!(plans::list_plans))
        .allow(READERS, routes!(audit::list_preemptions))
        .allow(READERS, routes!(audit::get_preemption))
        .allow(READERS, routes!(history_queries::get_alternatives))
        .allow(READERS, routes!(history_queries::get_verification))
        .allow(READERS, routes!(reports::get_history))
        .allow(READERS, routes!(reports::report_preemptions))
        .allow(AUDITORS, routes!(advice::list_advice))
        .allow(AUDITORS, routes!(plans::get_plan))
        .allow(AUDITORS, routes!(events::list_events))
        .allow(AUDITORS, routes!(events::stream_events))
        .allow(READERS, routes!(queues::list_queues))
        .allow(AUDITORS, routes!(plans::list_claims))
        .allow(READERS, routes!(reservations::list_reservations))
        .allow(READERS, routes!(containers::list_ended_containers))
        .allow(READERS, routes!(containers::get_container))
        .allow(WRITERS, routes!(containers::release_container))
        .allow(AUDITORS, routes!(nodes::list_nodes))
        .allow(AUDITORS, routes!(nodes::get_node))
        .allow(AUDITORS, routes!(cordons::list_cordons))
        .allow(ADMINS, routes!(cordons::put_cordon))
        .allow(ADMINS, routes!(cordons::remove_cordon))
        .allow(ADMINS, routes!(nodes::remove_node))
        .allow(AUDITORS, routes!(metrics::metrics))
        .allow(AUDITORS, routes!(mirror::get_mirror))
        .public(routes!(health::health))
        .public(routes!(health::readiness))
        .public(routes!(health::leadership));
    if manual_clock { router.allow(ADMINS, routes!(plans::advance_clock)) } else { router }
}

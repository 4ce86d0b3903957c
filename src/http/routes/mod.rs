//! The routes. Each is declared once, for the router and for the OpenAPI document.

pub mod apps;
pub mod audit;
mod config;
mod containers;
mod health;
mod nodes;
pub mod plans;
mod queues;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::service::Service;

/// In the order in which their examples are meant to be tried.
pub fn all(manual_clock: bool) -> OpenApiRouter<Arc<Service>> {
    let router = OpenApiRouter::new()
        .routes(routes!(config::get_config, config::put_config))
        .routes(routes!(apps::list_apps, apps::submit_app))
        .routes(routes!(apps::put_app, apps::get_app, apps::finish_app))
        .routes(routes!(nodes::heartbeat))
        .routes(routes!(apps::put_request, apps::withdraw_request))
        .routes(routes!(apps::explain_app))
        .routes(routes!(plans::make_plan, plans::list_plans))
        .routes(routes!(audit::list_preemptions))
        .routes(routes!(audit::get_preemption))
        .routes(routes!(plans::get_plan))
        .routes(routes!(audit::list_events))
        .routes(routes!(queues::list_queues))
        .routes(routes!(plans::list_claims))
        .routes(routes!(containers::list_ended_containers))
        .routes(routes!(containers::get_container, containers::release_container))
        .routes(routes!(nodes::list_nodes))
        .routes(routes!(nodes::get_node, nodes::remove_node))
        .routes(routes!(health::health))
        .routes(routes!(health::readiness));
    if manual_clock { router.routes(routes!(plans::advance_clock)) } else { router }
}

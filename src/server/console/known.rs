//! Whether a name that is not in the state is one that a reader could have met on another page.

use crate::api::Scope;
use crate::cluster::Name;
use crate::cluster::config::full_name;
use crate::server::console::parts;
use crate::server::http::error::Reply;
use crate::server::routes::workload::containers::visible_container;
use crate::service::Service;
use crate::store::{AppFilter, EventFilter, PreemptionFilter, Window};

/// What the field of a form names.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    App,
    Container,
    Node,
    Queue,
    User,
}

/// Adds to `if_none` a sentence for each of a form's `fields` that names nothing, since a typing
/// mistake would read as a clean record.
pub async fn why_none(
    service: &Service,
    scope: &Scope,
    if_none: &str,
    fields: &[(Kind, &Option<Name>)],
) -> Reply<String> {
    let mut text = String::from(if_none);
    for &(kind, typed) in fields {
        let Some(typed) = typed else { continue };
        let name = match kind {
            Kind::Queue => full_name(typed).parse().unwrap_or(typed.clone()),
            _ => typed.clone(),
        };
        let is_known = match kind {
            Kind::App => app(service, scope, &name).await?,
            Kind::Container => visible_container(service, scope, &name).await?.is_some(),
            Kind::Node => node(service, &name).await?,
            Kind::Queue => queue(service, scope, &name).await?,
            Kind::User => user(service, scope, &name).await?,
        };
        if !is_known {
            text += &format!(" No {} “{name}” is known.", parts::spelled(kind));
        }
    }
    Ok(text)
}

async fn app(service: &Service, scope: &Scope, id: &Name) -> Reply<bool> {
    Ok(service.registration(id).await?.is_some_and(|(_, spec)| scope.covers(&spec.queue)))
}

/// Whether the user has an app, finished or not, that the reader sees.
async fn user(service: &Service, scope: &Scope, name: &Name) -> Reply<bool> {
    let filter = AppFilter { user: Some(name.clone()), ..Default::default() };
    let cluster = service.cluster()?;
    Ok(!service.store.past_apps(scope.queues(), &filter, Window::LATEST).await?.items.is_empty()
        || cluster.apps.iter().any(|(_, app)| filter.matches(app) && scope.covers(&app.spec.queue)))
}

/// Whether the queue is there now, or has left a finished app or a preemption that the reader sees.
pub async fn queue(service: &Service, scope: &Scope, name: &Name) -> Reply<bool> {
    if scope.hides_queue(name) {
        return Ok(false);
    }
    let (store, own, queue) = (&service.store, scope.queues(), Some(name.clone()));
    let apps = AppFilter { queue: queue.clone(), ..Default::default() };
    let suffered = PreemptionFilter { queue: queue.clone(), ..Default::default() };
    let caused = PreemptionFilter { claimant_queue: queue, ..Default::default() };
    let cluster = service.cluster()?;
    Ok(cluster.queue_key(name).is_some()
        || !store.past_apps(own, &apps, Window::LATEST).await?.items.is_empty()
        || !store.outcomes(own, &suffered, Window::LATEST).await?.items.is_empty()
        || !store.outcomes(own, &caused, Window::LATEST).await?.items.is_empty())
}

/// Whether the node has ever joined, or been cordoned.
pub async fn node(service: &Service, id: &Name) -> Reply<bool> {
    let cluster = service.cluster()?;
    let filter = EventFilter { node: Some(id.clone()), ..Default::default() };
    Ok(cluster.node_key(id).is_some()
        || cluster.cordons.contains_key(id)
        || !service.store.events(&filter, cluster.seq, Window::LATEST).await?.items.is_empty())
}

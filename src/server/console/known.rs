//! Whether a name that is not in the state is one that a reader could have met on another page.

use crate::api::Scope;
use crate::cluster::Name;
use crate::server::http::error::Reply;
use crate::service::Service;
use crate::store::{AppFilter, EventFilter, PreemptionFilter, Window};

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

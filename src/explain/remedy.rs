//! A setting that would get a blocked request its room. None is named unless a dry run shows it.

use super::dry_run::{DryRunInput, what_if};
use super::obstacle::Obstacle;
use crate::cluster::{Bound, Cluster, Config, Entity, Floor, IdGenerator, Name, Request, Time};

pub enum Remedy {
    Floor { queue: Name, floor: Floor },
    Min { queue: Name, resource: Name, amount: u64 },
}

/// The first setting that helps, of a guarantee for the claimant and the floors of the obstacle.
pub fn find(
    cluster: &Cluster,
    request: &Request,
    obstacle: &Obstacle,
    now: Time,
) -> Option<Remedy> {
    // A dry run would change the defaults too, and could not tell which change had helped.
    if cluster.has_outdated_defaults() {
        return None;
    }
    let queue = cluster.queue_of(obstacle.entity);
    let floors = [Floor::Auto, Floor::None].into_iter().filter(|&it| it != queue.settings.floor);
    let floors = floors.map(|floor| Remedy::Floor { queue: queue.name.clone(), floor });
    let mut remedies = guarantee(cluster, request, obstacle.lca_depth).into_iter().chain(floors);
    remedies.find(|remedy| helps(cluster, request, remedy, now))
}

/// A `min` for the top of the claimant's branch that just covers the ask in its scarcest resource.
fn guarantee(cluster: &Cluster, request: &Request, lca_depth: usize) -> Option<Remedy> {
    let top @ Entity::Queue(_) = cluster.branch(request.app, lca_depth).next()? else {
        return None;
    };
    let ask = cluster.ask_of(request);
    let part = |kind: usize| ask[kind] as f64 / cluster.capacity[kind] as f64;
    let counted = cluster.fair_share(top).counted & ask.kinds;
    let kind = counted.into_iter().max_by(|&one, &other| part(one).total_cmp(&part(other)))?;
    Some(Remedy::Min {
        queue: cluster.queue_of(top).name.clone(),
        resource: cluster.dimensions.name(kind).clone(),
        amount: cluster.load(top).settled[kind] + ask[kind],
    })
}

fn helps(cluster: &Cluster, request: &Request, remedy: &Remedy, now: Time) -> bool {
    let (Remedy::Floor { queue, .. } | Remedy::Min { queue, .. }) = remedy;
    // Declaring a queue that was made on demand would change its other settings too.
    if cluster.is_on_demand(queue) {
        return false;
    }
    let mut config = Config::clone(&cluster.config);
    let written = config.queues.entry(queue.clone()).or_default();
    let advance = match remedy {
        Remedy::Floor { floor, .. } => {
            written.floor = Some(*floor);
            None
        }
        Remedy::Min { resource, amount, .. } => {
            written.min.get_or_insert_default().0.insert(resource.clone(), Bound::Amount(*amount));
            cluster.queues[cluster.index.queues[queue]].settings.min_share_timeout.0
        }
    };
    let input = DryRunInput { config: Some(config), advance, ..DryRunInput::default() };
    let app = &cluster.apps[request.app].id;
    // No planner has this seed, so the ids of the dry run are not those of live claims.
    let mut ids = IdGenerator::from_seed(!cluster.seq);
    what_if(cluster, now, input, &mut ids).is_ok_and(|(plan, _)| {
        let mut claimants = plan.preemptions.iter().map(|record| &record.claimant);
        claimants.any(|claimant| claimant.app == *app && claimant.request == request.id)
    })
}

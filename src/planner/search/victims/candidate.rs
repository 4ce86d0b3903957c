//! A container that might be taken, with what the solver needs to know about it.

use std::sync::Arc;

use crate::cluster::{AppKey, Cluster, Container, QueueKey, Size, Time};
use crate::planner::policy::cost::Cost;

/// Where an app is in the queue tree.
#[derive(Clone, Copy)]
pub struct Ancestry {
    pub leaf: QueueKey,
    /// The child of `root` on the app's path. Two apps that differ here have `root` as their LCA.
    pub top: QueueKey,
}

impl Ancestry {
    pub fn of(cluster: &Cluster, app: AppKey) -> Self {
        Self { leaf: cluster.apps[app].queue, top: cluster.leaf(app).path[1] }
    }
}

pub struct Candidate {
    /// The container's position among those of its node.
    pub position: usize,
    pub app: AppKey,
    pub ancestry: Ancestry,
    pub size: Arc<Size>,
    pub seconds_at_stake: f64,
    pub cost: Cost,
    /// A queue's floor is known to refuse the container to any claimant at a lesser LCA depth.
    pub min_lca_depth: usize,
}

impl Candidate {
    pub fn new(
        cluster: &Cluster,
        now: Time,
        position: usize,
        container: &Container,
        app: AppKey,
        ancestry: Ancestry,
    ) -> Self {
        let work = container.work_at_stake(now, &cluster.capacity);
        Self {
            position,
            app,
            ancestry,
            size: container.size.clone(),
            seconds_at_stake: container.time_at_stake(now).as_seconds(),
            cost: Cost { masters: container.master.into(), work, victims: 1 },
            min_lca_depth: 0,
        }
    }
}

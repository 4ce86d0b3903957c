//! Whether an ask fits a node, and the `max` of each queue above its app.

use crate::cluster::{Amounts, AppKey, Cluster, Load, Node, QueueKey, Size};

/// Which part of a load counts as taken.
#[derive(Clone, Copy)]
pub enum UsageBasis {
    /// Both what runs and what is claimed count. This gives the room for a container to start now.
    Now,
    /// Claims count, and containers that are leaving do not. This gives the room for a new claim.
    Settled,
    /// Only what runs counts. This gives the room for a claim to become a container.
    Usage,
}

impl UsageBasis {
    pub fn taken(self, load: &Load, kind: usize) -> u64 {
        match self {
            Self::Now => load.committed(kind),
            Self::Settled => load.settled[kind],
            Self::Usage => load.usage[kind],
        }
    }

    pub fn free(self, node: &Node, kind: usize) -> u64 {
        node.capacity[kind].saturating_sub(self.taken(&node.load, kind))
    }

    pub fn fits(self, load: &Load, ask: &Size, capacity: &Size) -> bool {
        ask.kinds.all(|kind| self.taken(load, kind) + ask[kind] <= capacity[kind])
    }

    pub fn has_room(self, node: &Node, room: &Amounts) -> bool {
        room.positive().all(|kind| room[kind] <= self.free(node, kind))
    }

    /// Where, and by how much, an ask would pass a `max` on an app's path, from the top down.
    pub fn over_max<'a>(
        self,
        cluster: &'a Cluster,
        app: AppKey,
        ask: &'a Size,
    ) -> impl Iterator<Item = Overflow> + 'a {
        cluster.leaf(app).path.iter().flat_map(move |&queue| {
            let shares = &cluster.shares()[queue];
            (shares.capped & ask.kinds).into_iter().filter_map(move |kind| {
                let taken = self.taken(&cluster.queues[queue].load, kind);
                let amount = shares.over_max(taken, ask, kind);
                (amount > 0).then_some(Overflow { queue, kind, amount })
            })
        })
    }

    pub fn fits_every_max(self, cluster: &Cluster, app: AppKey, ask: &Size) -> bool {
        self.over_max(cluster, app, ask).next().is_none()
    }
}

/// The amount of one resource by which an ask would take a queue past its `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Overflow {
    pub queue: QueueKey,
    pub kind: usize,
    pub amount: u64,
}

/// What has to end on a node before an ask fits.
pub fn lacking(node: &Node, ask: &Size) -> Amounts {
    Amounts::over(ask.kinds, |kind| node.lacks(ask, kind))
}

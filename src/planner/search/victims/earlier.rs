//! What the earlier members of a gang have taken, which the search for the next one counts.

use foldhash::{HashMap, HashSet};

use crate::cluster::{Amounts, AppKey, Cluster, NodeKey};
use crate::planner::policy::ledger::Ledger;
use crate::planner::policy::preemption::Spot;
use crate::planner::policy::room::UsageBasis;

#[derive(Default)]
pub struct Earlier {
    pub nodes: HashMap<NodeKey, Booking>,
    pub victims: HashSet<Spot>,
    /// The apps that have lost an elastic unit by itself.
    pub shrunk: HashSet<AppKey>,
    pub ledger: Ledger,
}

/// What the gang does to one node.
#[derive(Clone, Copy, Default)]
pub struct Booking {
    pub held: Amounts,
    pub members: usize,
    pub freed: Amounts,
    pub victims: usize,
}

impl Earlier {
    /// How much of a resource is taken on a node. Victims make room only once they have gone.
    pub fn taken(&self, cluster: &Cluster, node: NodeKey, basis: UsageBasis, kind: usize) -> u64 {
        let taken = basis.taken(&cluster.nodes[node].load, kind);
        match (self.nodes.get(&node), basis) {
            (None, _) => taken,
            (Some(booking), UsageBasis::Settled) => {
                taken + booking.held[kind] - booking.freed[kind]
            }
            (Some(booking), UsageBasis::Now | UsageBasis::Usage) => taken + booking.held[kind],
        }
    }

    /// This changes whenever the gang does anything to the node.
    pub fn version(&self, node: NodeKey) -> usize {
        self.nodes.get(&node).map_or(0, |booking| booking.members + booking.victims)
    }
}

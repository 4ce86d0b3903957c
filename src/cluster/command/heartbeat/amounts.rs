//! Refuses amounts that no real node has.
//!
//! Shares, percentages and the fair order are all measured against the cluster's total. One absurd
//! amount would make everyone's use of that resource count for nothing.

use crate::cluster::state::Cluster;
use crate::cluster::state::model::NodeKey;
use crate::cluster::types::{MEMORY, Name, Refusal, Resources, VCORES, limits};

impl Cluster {
    /// What the node has already is not checked again, so that it can go on reporting.
    pub(super) fn check_amounts(
        &self,
        field: &str,
        node: Option<NodeKey>,
        resources: &Resources,
    ) -> Result<(), Refusal> {
        let has = |name| node.map_or(0, |node| self.nodes[node].capacity.named.get(name));
        for (name, amount) in resources.iter().filter(|&(name, amount)| amount > has(name)) {
            let why = match ceiling(name) {
                Some(most) if amount > most => format!("the limit for one node is {most}"),
                Some(_) => continue,
                None => match self.most_on_others(name, node) {
                    Some(most) if amount > most * limits::TIMES_OTHER_NODES => format!(
                        "the limit is {} times the {most} of the largest other node",
                        limits::TIMES_OTHER_NODES
                    ),
                    _ => continue,
                },
            };
            return Err(Refusal::invalid(field, format!("has {amount} of {name}; {why}")));
        }
        Ok(())
    }

    /// It takes two other nodes to set the scale, since one alone may be the faulty one.
    fn most_on_others(&self, resource: &Name, node: Option<NodeKey>) -> Option<u64> {
        let providers = self.index.providers.values(resource).rev();
        let mut others = providers.filter(|(_, other)| Some(*other) != node);
        let &(most, _) = others.next()?;
        others.next().map(|_| most)
    }
}

/// The limit for a resource whose unit is known.
fn ceiling(resource: &str) -> Option<u64> {
    match resource {
        MEMORY => Some(limits::NODE_MEMORY_MB),
        VCORES => Some(limits::NODE_VCORES),
        _ if resource.rsplit('/').next() == Some("gpu") => Some(limits::NODE_GPUS),
        _ => None,
    }
}

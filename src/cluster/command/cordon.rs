//! Taking a node out of use.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::log::event::{NodeCordoned, NodeRef};
use crate::cluster::{Amounts, Cluster, Event, Name, Refusal, Time, Transaction};

/// Nothing new is placed or claimed on a cordoned node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cordon {
    /// Whether its containers are also warned, and killed after their grace.
    pub drain: bool,
    /// For people to read.
    pub reason: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cordoned {
    pub cordon: Cordon,
    pub since: Time,
}

impl Cluster {
    /// The unused room of cordoned and unresponsive nodes, which is nobody's share.
    pub(in crate::cluster) fn unschedulable_room(&self) -> Amounts {
        let mut room = Amounts::default();
        for &node in self.index.unschedulable.values() {
            let node = &self.nodes[node];
            for kind in node.capacity.kinds {
                room[kind] += node.capacity[kind].saturating_sub(node.load.usage[kind]);
            }
        }
        room
    }
}

impl Transaction<'_> {
    pub(in crate::cluster) fn cordon(&mut self, node: Name, cordon: Cordon) -> Result<(), Refusal> {
        match self.cordons.get(&node) {
            Some(known) if known.cordon == cordon => {}
            None if self.node_key(&node).is_none() => return Err(Refusal::unknown("node", node)),
            _ => self.record(Event::NodeCordoned(NodeCordoned { node, cordon })),
        }
        Ok(())
    }

    pub(in crate::cluster) fn uncordon(&mut self, node: Name) -> Result<(), Refusal> {
        if self.cordons.contains_key(&node) {
            self.record(Event::NodeUncordoned(NodeRef { node }));
        } else if self.node_key(&node).is_none() {
            return Err(Refusal::unknown("node", node));
        }
        Ok(())
    }
}

//! Takes a node out of use: by a cordon, because it is unresponsive, or for good.

use super::transaction::Transaction;
use crate::cluster::log::event::{Event, NodeCordoned, NodeRef, NodeRemoved};
use crate::cluster::log::{Cordon, DropCause, EndCause, RemovalCause, ReservationEnd};
use crate::cluster::state::model::NodeKey;
use crate::cluster::types::{Name, Refusal};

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

    /// Marks the node, and ends the containers that it never reported, so that their units can be
    /// placed elsewhere.
    pub fn mark_unresponsive(&mut self, node: NodeKey) {
        if self.nodes[node].unresponsive {
            return;
        }
        self.record(Event::NodeUnresponsive(NodeRef { node: self.nodes[node].id.clone() }));
        while let Some(unfetched) = self.nodes[node].containers.iter().find(|it| !it.reported) {
            self.end_container(node, unfetched.seq, EndCause::StartTimeout, None);
        }
    }

    pub fn remove_node(&mut self, node: NodeKey, cause: RemovalCause) {
        while let Some(container) = self.nodes[node].containers.last() {
            self.end_container(node, container.seq, EndCause::NodeLost, None);
        }
        if self.nodes[node].claims > 0 {
            for claim in self.claims.clone().values() {
                if claim.holds.iter().any(|hold| hold.node == node) {
                    self.drop_claim(claim, DropCause::NodeLost);
                }
            }
        }
        if let Some(request) = self.nodes[node].reserved_for {
            self.end_reservation(self.requests[request].app, ReservationEnd::NodeUnavailable);
        }
        self.record(Event::NodeRemoved(NodeRemoved { node: self.nodes[node].id.clone(), cause }));
    }
}

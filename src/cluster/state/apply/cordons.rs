//! Applies cordons and drains.

use super::error::{ApplyResult, ensure};
use crate::cluster::log::KillCause;
use crate::cluster::log::event::{NodeCordoned, NodeRef};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Cordoned, Phase};
use crate::cluster::types::Name;

impl Cluster {
    pub(super) fn node_cordoned(
        &mut self,
        NodeCordoned { node, cordon }: &NodeCordoned,
    ) -> ApplyResult {
        let since = self.cordons.get(node).map_or(self.now, |earlier| earlier.since);
        self.cordons.insert(node.clone(), Cordoned { cordon: cordon.clone(), since });
        self.sync_cordon(node);
        Ok(())
    }

    pub(super) fn node_uncordoned(&mut self, event: &NodeRef) -> ApplyResult {
        ensure(self.cordons.remove(&event.node).is_some(), "the node is not cordoned")?;
        self.sync_cordon(&event.node);
        Ok(())
    }

    /// A drain's warnings last only as long as the drain, but for those that have stopped a gang.
    fn sync_cordon(&mut self, id: &Name) {
        let Some(node) = self.node_key(id) else { return };
        let cordon = self.cordons.get(id).map(|it| it.cordon.drain);
        self.edit_node(node, |node| node.cordoned = cordon.is_some());
        for position in 0..self.nodes[node].containers.len() {
            let container = self.container_in((node, position));
            if matches!(container.phase, Phase::Stopping { cause: KillCause::Drained, .. })
                && !self.is_member(container)
                && cordon != Some(true)
            {
                self.set_phase((node, position), Phase::Running);
            }
        }
    }
}

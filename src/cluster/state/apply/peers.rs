//! Keeps each queue among its peers, and drops the shares when that changes.

use std::sync::Arc;

use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Peers, QueueKey, ShareTerms};

impl Cluster {
    /// Call this once the settings of the queues may have changed.
    pub(super) fn regroup_peers(&mut self) {
        self.index.peers = Default::default();
        self.index.peers_by_terms.clear();
        for (_, queue) in self.index.queues.clone() {
            self.join_peers(queue);
        }
    }

    pub(super) fn join_peers(&mut self, key: QueueKey) {
        self.shares = Arc::default();
        let queue = &self.queues[key];
        let index = &mut self.index;
        let peers = *index.peers_by_terms.entry(ShareTerms::of(queue)).or_insert_with(|| {
            let settings = queue.settings.clone();
            index.peers.insert(|_| Peers { parent: queue.parent(), settings, count: 0, active: 0 })
        });
        let is_active = queue.active_below > 0;
        index.peers[peers].count += 1;
        index.peers[peers].active += u32::from(is_active);
        let members = Arc::make_mut(&mut index.peers_of_queues);
        members.resize(self.queues.slots(), (peers, false));
        members[key.slot()] = (peers, is_active);
    }

    /// The queue must be idle.
    pub(super) fn leave_peers(&mut self, key: QueueKey) {
        self.shares = Arc::default();
        let (peers, _) = self.index.peers_of_queues[key.slot()];
        self.index.peers[peers].count -= 1;
        if self.index.peers[peers].count == 0 {
            self.index.peers.remove(peers);
            self.index.peers_by_terms.remove(&ShareTerms::of(&self.queues[key]));
        }
    }

    pub(super) fn set_queue_active(&mut self, key: QueueKey, is_active: bool) {
        self.shares = Arc::default();
        let (peers, was_active) = &mut Arc::make_mut(&mut self.index.peers_of_queues)[key.slot()];
        let active = &mut self.index.peers[*peers].active;
        *active = *active + u32::from(is_active) - u32::from(*was_active);
        *was_active = is_active;
    }
}

//! Makes a queue when an app needs it, and removes it when its last app has left.

use super::transaction::Transaction;
use crate::cluster::log::event::{Event, QueueMade, QueueRef};
use crate::cluster::types::Name;

impl Transaction<'_> {
    pub(in crate::cluster) fn make_queues(&mut self, top_down: &[Name]) {
        for queue in top_down {
            let parent = Some(queue) != top_down.last();
            self.record(Event::QueueMade(QueueMade { queue: queue.clone(), parent }));
        }
    }

    pub fn remove_vacant_queues(&mut self) {
        while let Some(queue) = self.index.vacant_queues.get_min().cloned() {
            self.record(Event::QueueRemoved(QueueRef { queue }));
        }
    }
}

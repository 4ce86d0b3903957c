//! Queues that are made when an app needs them, and removed when the last app has left.

use crate::cluster::config::{check_queue_name, lineage};
use crate::cluster::log::event::{QueueMade, QueueRef};
use crate::cluster::types::limits;
use crate::cluster::{Cluster, Event, Name, Refusal, Transaction};

impl Cluster {
    pub fn is_on_demand(&self, queue: &str) -> bool {
        self.on_demand.contains_key(queue)
    }

    /// The queues that `leaf` lacks, from the top down, if they can be made.
    pub(in crate::cluster) fn queues_to_make(&self, leaf: &str) -> Result<Vec<Name>, Refusal> {
        check_queue_name("queue", leaf)?;
        let lacking = lineage(leaf).take_while(|name| self.queue_key(name).is_none());
        let lacking: Vec<_> = lacking.map(Name::known).collect();
        let above = lineage(leaf).find_map(|name| self.queue_key(name)).expect("root is there");
        if !lacking.is_empty() && self.queues[above].is_leaf() {
            let why = format!("{leaf} cannot be made, as {} is a leaf", self.queues[above].name);
            return Err(Refusal::invalid("queue", why));
        }
        if self.queues.len() + lacking.len() > limits::QUEUES {
            let why = format!("the cluster is at its limit of {} queues", limits::QUEUES);
            return Err(Refusal::conflict("queue", why));
        }
        Ok(lacking.into_iter().rev().collect())
    }
}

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

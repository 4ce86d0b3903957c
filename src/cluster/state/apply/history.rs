//! Keeps each queue's usage history up to date, even while the queue is removed.

use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{AppKey, History, QueueKey};
use crate::cluster::types::{Amounts, Name, limits};

impl Cluster {
    /// Call this just before an app's usage changes.
    pub(super) fn accrue_history(&mut self, app: AppKey) {
        let now = self.now;
        let half_life = self.config.usage_half_life;
        self.edit_path(app, |queue| {
            queue.history = queue.history.at(now, &queue.load.usage, half_life);
        });
    }

    /// Call this just before the half-life changes, so that the new one does not apply to the past.
    pub(super) fn accrue_all_histories(&mut self) {
        for &queue in self.index.queues.clone().values() {
            self.queues[queue].history = self.history(queue, self.now);
        }
        for (name, (retired_at, history)) in self.retired_histories.by_name.clone() {
            let history = history.at(self.now, &Amounts::default(), self.config.usage_half_life);
            self.retired_histories.insert(&name, retired_at, history);
        }
    }

    /// Call this just before a queue is removed.
    pub(super) fn retire_history(&mut self, queue: QueueKey) {
        let history = self.history(queue, self.now);
        if history.used != Default::default() {
            self.retired_histories.insert(&self.queues[queue].name, self.now, history);
            self.retired_histories.forget_while(|_, count| count > limits::QUEUES);
        }
    }

    pub(super) fn take_retired_history(&mut self, queue: &Name) -> History {
        let history = self.retired_histories.by_name.get(queue).map(|&(_, history)| history);
        self.retired_histories.remove(queue);
        history.unwrap_or_default()
    }
}

//! Keeps the held apps in lines, so that the next to let in is found without a scan.

use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::AppKey;
use crate::cluster::types::Seq;

impl Cluster {
    pub(super) fn join_line(&mut self, key: AppKey) {
        let before = self.first_in_line_of(key);
        let app = &self.apps[key];
        self.index.held_apps.insert(app.seq, key);
        self.index.held_lines.insert((app.queue, app.spec.counted_user(), app.seq), key);
        self.update_first(key, before);
    }

    pub(super) fn leave_line(&mut self, key: AppKey) {
        let before = self.first_in_line_of(key);
        let app = &self.apps[key];
        self.index.held_apps.remove(&app.seq);
        self.index.held_lines.remove(&(app.queue, app.spec.counted_user(), app.seq));
        self.update_first(key, before);
    }

    fn update_first(&mut self, key: AppKey, before: Option<(Seq, AppKey)>) {
        let after = self.first_in_line_of(key);
        if after == before {
            return;
        }
        for count in self.counts_of(key) {
            before.iter().for_each(|first| self.index.first_held.remove(&count, first));
            after.iter().for_each(|first| self.index.first_held.insert(&count, *first));
        }
    }

    fn first_in_line_of(&self, key: AppKey) -> Option<(Seq, AppKey)> {
        let app = &self.apps[key];
        let at = |seq| (app.queue, app.spec.counted_user(), seq);
        let mut line = self.index.held_lines.range(at(0)..=at(Seq::MAX));
        line.next().map(|(&(_, _, seq), &first)| (seq, first))
    }
}

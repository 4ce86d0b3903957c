//! Moves an app from a leaf that has become a parent to one of its children.

use crate::cluster::log::AuditRow;
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{AppKey, QueueKey};
use crate::cluster::types::{Amounts, Span};

impl Cluster {
    pub(super) fn move_app(
        &mut self,
        key: AppKey,
        child: QueueKey,
        audit_rows: &mut Vec<AuditRow>,
    ) {
        let is_in_line = self.apps[key].is_in_line();
        if is_in_line {
            self.leave_line(key);
        }
        let sizes: Vec<_> = self.containers_of(key).map(|(_, it)| it.size.clone()).collect();
        sizes.iter().for_each(|it| self.meter_release(key, &it.named, Span::ZERO, audit_rows));

        let app = &mut self.apps[key];
        let parent = &mut self.queues[std::mem::replace(&mut app.queue, child)];
        parent.app_count -= 1;
        app.stake().into_iter().for_each(|stake| parent.deactivate(app.seq, stake));
        app.holding().iter().for_each(|holding| _ = parent.holders.remove(holding));
        app.spec.queue = self.queues[child].name.clone();
        self.accrue_history(key);
        self.add_to_leaf(key);

        sizes.iter().for_each(|it| self.meter_hold(key, &it.named, audit_rows));
        if is_in_line {
            self.join_line(key);
        }
    }

    /// The queues above the leaf have the app in their sums already.
    fn add_to_leaf(&mut self, key: AppKey) {
        let app = &self.apps[key];
        let leaf_key = app.queue;
        let masters = self.masters_of(key);
        let footprint = self.footprint_of(app);
        let leaf = &mut self.queues[leaf_key];
        leaf.app_count += 1;
        leaf.footprint += footprint;
        leaf.load.usage = leaf.load.usage.plus(&app.load.usage);
        leaf.load.settled = leaf.load.settled.plus(&app.load.settled);
        leaf.load.slots += app.load.slots;
        leaf.masters = leaf.masters.plus(&masters);
        leaf.running_below += u32::from(app.is_running());
        leaf.waiting_below += u32::from(app.waiting > 0);
        leaf.pending_apps.extend((!app.pending.is_empty()).then_some(app.seq));
        leaf.holders.extend(app.holding().map(|holding| (holding, key)));
        if let Some(stake) = app.stake() {
            leaf.activate(key, app.seq, stake);
            leaf.active_below += 1;
            self.set_queue_active(leaf_key, true);
        }
        self.update_vacancy(leaf_key);
    }

    /// The sum of an app's live masters, and of what is held for its masters.
    fn masters_of(&self, key: AppKey) -> Amounts {
        let live = self.containers_of(key).filter(|(_, it)| it.master).map(|(_, it)| &it.size);
        let requests = self.apps[key].requests.values().map(|&request| &self.requests[request]);
        let masters = requests.filter(|request| request.spec.master);
        let held = masters.flat_map(|it| std::iter::repeat_n(&it.ask, it.claims as usize));
        live.chain(held).fold(Amounts::default(), |sum, size| sum + size)
    }
}

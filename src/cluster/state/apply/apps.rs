//! Applies the events of apps, and tracks which apps are active and waiting.

use super::error::{ApplyResult, ensure, missing};
use crate::cluster::config::check_weight;
use crate::cluster::log::event::{
    AppFinished, AppRef, AppRegistered, AppReprioritized, AppReweighted,
};
use crate::cluster::log::{AppSpec, AuditRow, FinishedApp};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{App, AppKey, Clocks, Footprint, QueueKey};
use crate::cluster::types::{Name, Seq, Time};

impl Cluster {
    pub(super) fn app_registered(
        &mut self,
        event: &AppRegistered,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let spec = &event.spec;
        ensure(self.app_key(&event.app).is_none(), "the app is already there")?;
        ensure(check_weight("weight", spec.weight).is_ok(), "its weight is out of range")?;
        ensure(event.held || event.awaits.is_empty(), "it awaits an app, and is not held")?;
        let leaf = self.leaf_key(&spec.queue).ok_or_else(|| missing("leaf", &spec.queue))?;
        let app = self.insert_app(&event.app, self.seq, self.now, spec, leaf, event.held);
        self.set_awaited(app, event.awaits.iter().cloned().collect());
        self.assign_unregistered(app, audit_rows);
        Ok(())
    }

    pub(super) fn app_admitted(&mut self, event: &AppRef) -> ApplyResult {
        let app = self.require_app(&event.app)?;
        ensure(self.apps[app].held && self.apps[app].finished.is_none(), "it is not held")?;
        self.edit_app(app, |app| app.held = false);
        self.set_awaited(app, Default::default());
        for (_, request) in self.apps[app].pending.clone() {
            self.edit_request(request, |_| {});
        }
        self.sync_gang(app);
        Ok(())
    }

    pub(in crate::cluster) fn insert_app(
        &mut self,
        id: &Name,
        seq: Seq,
        registered_at: Time,
        spec: &AppSpec,
        queue: QueueKey,
        held: bool,
    ) -> AppKey {
        let key = self.apps.insert(|_| App {
            id: id.clone(),
            seq,
            registered_at,
            spec: spec.clone(),
            queue,
            held,
            awaits: Default::default(),
            finished: None,
            tally: Default::default(),
            load: Default::default(),
            clocks: Clocks::default(),
            requests: Default::default(),
            pending: Default::default(),
            waiting: 0,
            pending_masters: 0,
            containers: Default::default(),
            claims: 0,
            backoff: Default::default(),
            gang: None,
        });
        self.index.app_ids.insert(id.clone(), key);
        self.index.apps.insert(seq, key);
        if held {
            self.join_line(key);
        } else {
            self.count_running(key, 1);
        }
        self.queues[queue].app_count += 1;
        self.edit_path(key, |queue| queue.footprint += Footprint::of_app(spec));
        self.update_vacancy(queue);
        key
    }

    pub(super) fn app_reweighted(&mut self, event: &AppReweighted) -> ApplyResult {
        ensure(check_weight("weight", event.weight).is_ok(), "its weight is out of range")?;
        self.edit_app(self.require_app(&event.app)?, |app| app.spec.weight = event.weight);
        Ok(())
    }

    pub(super) fn app_reprioritized(&mut self, event: &AppReprioritized) -> ApplyResult {
        self.edit_app(self.require_app(&event.app)?, |app| app.spec.priority = event.priority);
        Ok(())
    }

    pub(super) fn app_finished(
        &mut self,
        event: &AppFinished,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let key = self.require_app(&event.app)?;
        let now = self.now;
        ensure(!self.reservations.contains_key(&self.apps[key].seq), "it has a reservation")?;
        let ending = self.ending_of(key, event.cause);
        self.apps[key].tally.ending = Some(ending);
        self.meter_result(key, ending.result, audit_rows);
        for (_, request) in self.apps[key].requests.clone() {
            self.edit_request(request, |request| request.withdrawn = true);
        }
        self.sync_gang(key);
        self.edit_app(key, |app| app.finished = Some((now, event.cause)));
        self.set_awaited(key, Default::default());
        self.set_app_clocks(key, Clocks::default());
        let app = &self.apps[key];
        let finished = FinishedApp {
            id: app.id.clone(),
            seq: app.seq,
            spec: app.spec.clone(),
            registered_at: app.registered_at,
            finished_at: now,
            cause: event.cause,
            dependency: event.dependency.clone(),
        };
        audit_rows.push(AuditRow::App(finished.into(), ending.into()));
        self.remove_app_if_gone(key);
        Ok(())
    }

    pub(super) fn remove_app_if_gone(&mut self, key: AppKey) {
        let app = &self.apps[key];
        if app.finished.is_some() && app.containers.is_empty() && app.claims == 0 {
            let freed = self.footprint_of(app);
            self.edit_path(key, |queue| queue.footprint -= freed);
            let app = self.apps.remove(key);
            self.index.app_ids.remove(&app.id);
            self.index.apps.remove(&app.seq);
            self.index.clocked_apps.remove(&app.seq);
            self.index.broken_gangs.remove(&app.seq);
            self.queues[app.queue].app_count -= 1;
            self.update_vacancy(app.queue);
            for &request in app.requests.values() {
                for (name, _) in self.requests.remove(request).spec.resources.special() {
                    self.index.askers.remove(name, &request);
                }
            }
        }
    }

    fn count_running(&mut self, key: AppKey, change: i32) {
        let count = |running: &mut u32| *running = running.wrapping_add_signed(change);
        self.edit_path(key, |queue| count(&mut queue.running_below));
        if let Some(user) = self.apps[key].spec.counted_user() {
            let running = self.index.running_by_user.entry(user.clone()).or_default();
            count(running);
            if *running == 0 {
                self.index.running_by_user.remove(&user);
            }
        }
    }

    /// Changes an app, then brings the counts of running, active and waiting apps up to date.
    pub(in crate::cluster) fn edit_app(&mut self, key: AppKey, edit: impl FnOnce(&mut App)) {
        let app = &mut self.apps[key];
        let old_stake = app.stake();
        let was_waiting = app.waiting > 0;
        let was_running = app.is_running();
        let was_in_line = app.is_in_line();
        let was_pending = !app.pending.is_empty();
        let old_holding = app.holding();
        edit(app);
        let holding = app.holding();
        let stake = app.stake();
        let waiting = app.waiting > 0;
        let seq = app.seq;
        let leaf = app.queue;
        let running = app.is_running();
        let is_in_line = app.is_in_line();
        match (was_pending, !app.pending.is_empty()) {
            (false, true) => self.edit_path(key, |queue| _ = queue.pending_apps.insert(seq)),
            (true, false) => self.edit_path(key, |queue| _ = queue.pending_apps.remove(&seq)),
            _ => {}
        }
        if holding != old_holding {
            let holders = &mut self.queues[leaf].holders;
            old_holding.into_iter().for_each(|old| _ = holders.remove(&old));
            holders.extend(holding.map(|new| (new, key)));
        }
        match (was_in_line, is_in_line) {
            (false, true) => self.join_line(key),
            (true, false) => self.leave_line(key),
            _ => {}
        }
        if running != was_running {
            self.count_running(key, if running { 1 } else { -1 });
        }
        if (stake, waiting) == (old_stake, was_waiting) {
            return;
        }

        let leaf = &mut self.queues[leaf];
        old_stake.into_iter().for_each(|old| leaf.deactivate(seq, old));
        stake.into_iter().for_each(|new| leaf.activate(key, seq, new));
        match (was_waiting, waiting) {
            (false, true) => _ = self.index.waiting_apps.insert(self.apps[key].id.clone(), key),
            (true, false) => _ = self.index.waiting_apps.remove(&self.apps[key].id),
            _ => {}
        }
        for &key in leaf.path.clone().iter() {
            let queue = &mut self.queues[key];
            let was_active = queue.active_below > 0;
            queue.active_below += u32::from(stake.is_some());
            queue.active_below -= u32::from(old_stake.is_some());
            queue.waiting_below = queue.waiting_below + u32::from(waiting) - u32::from(was_waiting);
            if was_active != (queue.active_below > 0) {
                self.set_queue_active(key, !was_active);
            }
        }
    }
}

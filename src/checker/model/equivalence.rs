//! Groups idle apps into equivalence classes, so that a long queue is quick to read.
//!
//! An app that holds nothing, and that no event of a cycle names, affects that cycle only through
//! the fields of [`ClassKey`]. The earliest app of a class is read for itself, since `fifo` favours
//! it, and the next represents all the rest. From one state to the next, only the rows that were
//! written are classified again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::cluster::{
    self, AppKey, Cluster, CountedUser, Event, Locality, QueueKey, RequestKey, Resources, Seq,
};

/// An app to read into the model, and how many apps it represents.
pub struct Representative {
    pub app: AppKey,
    pub multiplicity: usize,
    pub requests: Vec<RequestKey>,
}

/// Everything that affects an idle app's share and clocks, and the limits that it counts against.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ClassKey {
    leaf: QueueKey,
    weight: u64,
    priority: i32,
    user: Option<CountedUser>,
    held: bool,
    awaits: bool,
    finished: bool,
    clocks_run: (bool, bool),
    pending: BTreeSet<Resources>,
    /// The ask, the pending members and the locality of each request of a gang.
    gang: Vec<(Resources, i64, Locality)>,
    /// An app with hard locality constraints has its `seq` here, which puts it in a class of its
    /// own.
    constrained_app: Option<Seq>,
}

pub(super) fn granted(request: &cluster::Request) -> i64 {
    i64::from(request.issued) - request.returned.len() as i64
}

/// How many of the indices below its `min_count` are not handed out.
pub(super) fn unplaced_members(request: &cluster::Request) -> i64 {
    match request.sent.min_count {
        0 => 0,
        members => {
            let returned = request.returned.iter().take_while(|&&index| index < members).count();
            i64::from(members.saturating_sub(request.issued)) + returned as i64
        }
    }
}

/// Every app of the state that was seen last, by equivalence class.
#[derive(Default)]
pub struct EquivalenceClasses {
    seen: Cluster,
    requests: HashMap<AppKey, BTreeSet<RequestKey>>,
    /// The apps of a class share one key, so its address tells the class without a comparison.
    class_keys: HashMap<AppKey, (Seq, Arc<ClassKey>)>,
    classes: BTreeMap<Arc<ClassKey>, BTreeMap<Seq, AppKey>>,
}

impl EquivalenceClasses {
    pub fn update(&mut self, cluster: &Cluster) {
        let mut changed: BTreeSet<_> = cluster.apps.written_since(&self.seen.apps).collect();
        for key in cluster.requests.written_since(&self.seen.requests) {
            if let Some(old) = self.seen.requests.get(key) {
                self.requests.entry(old.app).or_default().remove(&key);
                changed.insert(old.app);
            }
            if let Some(new) = cluster.requests.get(key) {
                self.requests.entry(new.app).or_default().insert(key);
                changed.insert(new.app);
            }
        }
        self.seen = cluster.clone();
        changed.iter().for_each(|&app| self.remove_app(app));
        changed.iter().for_each(|&app| self.add_app(app));
    }

    /// The apps to read for a cycle with these events, earliest first.
    pub fn representatives(&self, events: &[Event]) -> Vec<Representative> {
        let involved = self.involved(events);
        let mut chosen: Vec<_> =
            involved.iter().map(|&app| (self.seen.apps[app].seq, app, 1)).collect();
        let mut taken = HashMap::<_, usize>::default();
        for app in &involved {
            *taken.entry(Arc::as_ptr(&self.class_keys[app].1)).or_default() += 1;
        }
        for (class_key, members) in &self.classes {
            let left = members.len() - taken.get(&Arc::as_ptr(class_key)).unwrap_or(&0);
            let others = members.iter().filter(|(_, app)| !involved.contains(app)).take(left);
            let multiplicity = [1, left.saturating_sub(1)];
            chosen.extend(
                multiplicity
                    .into_iter()
                    .zip(others)
                    .map(|(multiplicity, (&seq, &app))| (seq, app, multiplicity)),
            );
        }
        chosen.sort_unstable();
        chosen
            .into_iter()
            .map(|(_, app, multiplicity)| self.representative(app, multiplicity))
            .collect()
    }

    fn representative(&self, app: AppKey, multiplicity: usize) -> Representative {
        Representative { app, multiplicity, requests: self.requests_of(app).collect() }
    }

    /// The apps that hold something, or that an event acts on.
    fn involved(&self, events: &[Event]) -> HashSet<AppKey> {
        let cluster = &self.seen;
        let containers = cluster.nodes.iter().flat_map(|(_, node)| &node.containers);
        let claimed = cluster.claims.values().map(|claim| claim.request);
        let reserved = cluster.reservations.values().map(|reservation| reservation.request);
        let waiting = claimed.chain(reserved).map(|request| cluster.requests[request].app);
        let acts = events.iter().filter(|event| !event.is_about_blocking());
        let named = acts.filter_map(|it| cluster.app_key(it.subjects().0?));
        containers.filter_map(|container| container.app()).chain(waiting).chain(named).collect()
    }

    fn requests_of(&self, app: AppKey) -> impl Iterator<Item = RequestKey> {
        self.requests.get(&app).into_iter().flatten().copied()
    }

    fn remove_app(&mut self, app: AppKey) {
        if let Some((seq, class_key)) = self.class_keys.remove(&app)
            && let Some(members) = self.classes.get_mut(&class_key)
        {
            members.remove(&seq);
            if members.is_empty() {
                self.classes.remove(&class_key);
            }
        }
    }

    fn add_app(&mut self, key: AppKey) {
        let Some(app) = self.seen.apps.get(key) else { return };
        let is_pending = |request: &&cluster::Request| {
            !request.withdrawn
                && (i64::from(request.sent.count) > granted(request)
                    || unplaced_members(request) > 0)
        };
        let pending = || self.requests_of(key).map(|it| &self.seen.requests[it]).filter(is_pending);
        let class_key = ClassKey {
            leaf: app.queue,
            weight: app.spec.weight.to_bits(),
            priority: app.spec.priority,
            user: app.spec.counted_user(),
            held: app.held,
            awaits: !app.awaits.is_empty(),
            finished: app.finished.is_some(),
            clocks_run: (app.clocks.fair_share.is_some(), app.clocks.min_share.is_some()),
            pending: pending().map(|request| request.spec.resources.clone()).collect(),
            gang: pending()
                .filter(|it| it.sent.min_count > 0)
                .map(|it| {
                    (it.sent.resources.clone(), unplaced_members(it), it.sent.locality.clone())
                })
                .collect(),
            constrained_app: pending()
                .any(|it| it.spec.locality.has_hard_constraints())
                .then_some(app.seq),
        };
        let class = self.classes.entry(Arc::new(class_key));
        self.class_keys.insert(key, (app.seq, class.key().clone()));
        class.or_default().insert(app.seq, key);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::checker::{Checker, Rule};
    use crate::cluster::event::VERSION;
    use crate::cluster::{Cluster, Event, Time};

    #[test]
    fn a_wrong_clock_is_found_anywhere_in_a_queue_that_was_seen_before() {
        let mut cluster = Cluster::new();
        let mut checker = Checker::default();
        let now = Time::default();
        let mut faults_after = |kind: &str, data: Value| {
            let event = Event::decode(kind, VERSION, &data.to_string()).unwrap();
            cluster.apply(now, &event, &mut Vec::new()).unwrap();
            let violations = checker.check(&cluster, now, &[]);
            assert!(violations.iter().all(|violation| violation.rule == Rule::Clock));
            violations.len()
        };
        let clock = |app: Option<&str>, since: Option<Time>| json!({"queue": "root.default", "app": app, "fair_share": since, "min_share": null});
        let apps = ["a", "b", "c", "d", "e"];
        faults_after("node_joined", json!({"node": "n", "capacity": {"gpu": 1}}));
        faults_after("starvation_changed", clock(None, Some(now)));
        for app in apps {
            faults_after("app_registered", json!({"app": app, "spec": {"queue": "root.default"}}));
            let spec = json!({"resources": {"gpu": 1}, "count": 1});
            assert_eq!(
                faults_after("request_made", json!({"app": app, "request": "r", "spec": spec})),
                1
            );
            assert_eq!(faults_after("starvation_changed", clock(Some(app), Some(now))), 0);
        }
        assert_eq!(faults_after("request_withdrawn", json!({"app": "d", "request": "r"})), 1);
        assert_eq!(faults_after("starvation_changed", clock(Some("e"), None)), 2);
    }
}

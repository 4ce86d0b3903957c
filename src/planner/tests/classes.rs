//! Requests that are blocked together are logged together, so the log does not grow with a backlog.

use serde_json::{Value, json};

use super::support::generator::{Generator, for_each_seed};
use super::support::harness::Harness;
use crate::cluster::command::Command;
use crate::cluster::event::{RequestRef, VERSION};
use crate::cluster::{Blocked, Cluster, Event, Name, Transaction, WaitReason};
use crate::planner::steps::blocked::{Changes, log_blocked};

fn unit(memory: usize) -> Value {
    json!({"resources": {"memory_mb": memory}, "count": 1})
}

/// The protected leaf `root.a` fills the only node, so whatever `root.b` asks for is blocked.
fn full_cluster() -> Harness {
    let mut harness = Harness::new(json!({"queues": {
        "root": {"fair_share_timeout": "0s"},
        "root.a": {"preemptable": false},
        "root.b": {},
    }}));
    harness.app("hog", "root.a");
    let hog = |id| json!({"id": id, "app": "hog", "resources": {"memory_mb": 250}});
    let containers = ["h1", "h2", "h3", "h4"].map(hog);
    harness.heartbeat("n", json!({"capacity": {"memory_mb": 1000}, "containers": containers}));
    harness
}

/// Runs a cycle, and returns what it logged about blocked requests.
fn blocking(harness: &mut Harness) -> Vec<Event> {
    harness.cycle(&[]).into_iter().filter(Event::is_about_blocking).collect()
}

fn withdraw(harness: &mut Harness, app: &str, request: &str) {
    let (app, request) = (Name::known(app), Name::known(request));
    harness.execute(Command::WithdrawRequest { app, request }).unwrap();
}

#[test]
fn switching_a_master_or_finishing_an_app_logs_a_few_events_whatever_it_asks_for() {
    let equal: fn(usize) -> usize = |_| 100;
    // Those over half the node are blocked for another reason than the rest.
    let different = |number| 1 + number * 37 % 120 * 8;
    for (size, reasons) in [(equal, 1), (different, 2)] {
        let mut harness = full_cluster();
        harness.app("big", "root.b");
        (0..120).for_each(|n| harness.request("big", &format!("r{n}"), unit(size(n))));
        assert_eq!(blocking(&mut harness).len(), reasons);
        let blocked = harness.cluster.blocked.len();
        assert!(blocked > 100);

        let master = json!({"resources": {"memory_mb": 100}, "count": 1, "master": true});
        harness.request("big", "master", master);
        assert_eq!(blocking(&mut harness).len(), 2);
        withdraw(&mut harness, "big", "master");
        assert_eq!(blocking(&mut harness).len(), reasons + 1);
        harness.restart_from_snapshot();

        harness.execute(Command::FinishApp { app: Name::known("big") }).unwrap();
        let [Event::BlockingChanged(gone)] = &blocking(&mut harness)[..] else { panic!() };
        assert_eq!((gone.count as usize, gone.reason), (blocked, None));
        harness.restart();
    }
}

#[test]
fn a_leaf_of_many_apps_is_one_class_for_each_reason_with_its_sizes_in_one_run() {
    let mut harness = full_cluster();
    for number in 0..40 {
        let app = format!("app{number}");
        harness.app(&app, "root.b");
        harness.request(&app, "r", unit([100, 900][number % 2]));
    }
    let events = blocking(&mut harness);
    let [Event::BlockingChanged(small), Event::BlockingChanged(large)] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!((small.reason, &small.runs[..]), (Some(WaitReason::Protected), &[20, 19][..]));
    assert_eq!((large.count, large.runs.len()), (20, 0));
}

fn log_one_by_one(tx: &mut Transaction, changes: Changes) {
    for ((app, request), reason) in changes {
        tx.record(match reason {
            Some(reason) => Event::RequestBlocked(Blocked { app, request, reason }),
            None => Event::RequestUnblocked(RequestRef { app, request }),
        });
    }
}

/// Blocks or unblocks some of the pending requests, and unblocks all others, as a cycle would.
fn random_changes(cluster: &Cluster, random: &mut Generator) -> Changes {
    let mut changes: Changes = cluster.blocked.keys().map(|id| (id.clone(), None)).collect();
    let chance = random.pick(&[5, 50, 100]);
    for (_, request) in cluster.requests.iter().filter(|(_, it)| it.pending() > 0) {
        let id = (cluster.apps[request.app].id.clone(), request.id.clone());
        let reason = random.pick(&[None, Some(WaitReason::Patience), Some(WaitReason::Protected)]);
        if random.percent(chance) && reason != cluster.blocked_as(request) {
            changes.insert(id, reason);
        } else {
            changes.remove(&id);
        }
    }
    changes
}

#[test]
fn classes_leave_the_state_that_an_event_for_each_request_would() {
    for_each_seed(10, |mut random| {
        let mut harness = full_cluster();
        for round in 0..12 {
            let app = format!("app{round}");
            harness.app(&app, random.pick(&["root.a", "root.b"]));
            for number in 0..random.pick(&[1, 3, 30, 200]) {
                harness.request(&app, &format!("r{number}"), unit(random.usize(1..4)));
            }
            let app = Name::known(&format!("app{}", random.usize(..=round)));
            let request = Name::known("r0");
            _ = harness.execute(match random.percent(30) {
                true => Command::FinishApp { app },
                false => Command::WithdrawRequest { app, request },
            });
            harness.wait(1);

            let changes = random_changes(&harness.cluster, &mut random);
            let before = harness.cluster.clone();
            let mut expected = before.clone();
            log_one_by_one(&mut Transaction::new(&mut expected, harness.now), changes.clone());
            harness.edit(|tx| log_blocked(tx, changes));
            let outcome = |after: &Cluster| {
                let blocked = after.blocked.iter().map(Blocked::from);
                let written = after.requests.written_since(&before.requests);
                let written = written.map(|key| (key, after.requests[key].waited.clone()));
                (blocked.collect::<Vec<_>>(), written.collect::<Vec<_>>())
            };
            assert_eq!(outcome(&harness.cluster), outcome(&expected));
        }
        assert!(harness.log.iter().any(|(_, it)| matches!(it, Event::BlockingChanged(_))));
        harness.cluster.recount();
        harness.restart();
    });
}

#[test]
fn a_few_changes_are_a_class_only_if_they_lie_close_together() {
    for (step, events) in [(1, 1), (99, 4)] {
        let mut harness = full_cluster();
        harness.app("big", "root.b");
        (0..300).for_each(|number| harness.request("big", &format!("r{number}"), unit(1)));
        let id = |number: usize| (Name::known("big"), Name::known(&format!("r{}", number * step)));
        let changes = (0..4).map(|number| (id(number), Some(WaitReason::Patience))).collect();
        let start = harness.log.len();
        harness.edit(|tx| log_blocked(tx, changes));
        assert_eq!(harness.log.len() - start, events);
    }
}

#[test]
fn a_class_or_a_count_that_the_state_does_not_bear_out_cannot_be_applied() {
    let mut harness = full_cluster();
    harness.app("big", "root.b");
    (0..5).for_each(|number| harness.request("big", &format!("r{number}"), unit(1)));
    let applies = |kind, data: &Value| {
        let event = Event::decode(kind, VERSION, &data.to_string()).unwrap();
        harness.cluster.clone().apply(harness.now, &event, &mut Vec::new()).is_ok()
    };
    let sound = json!({
        "among": {"app": "big", "first": 1, "last": 99},
        "was": [null], "reason": "patience", "count": 4, "runs": [0, 1, 4],
    });
    assert!(applies("blocking_changed", &sound));
    for (field, value) in [
        ("count", json!(5)),
        ("runs", json!([4, 2])),
        ("reason", Value::Null),
        ("was", json!(["protected"])),
        ("among", json!({"app": "big", "first": 99, "last": 1})),
        ("among", json!({"queue": "root.gone", "first": 1, "last": 99})),
    ] {
        let mut damaged = sound.clone();
        damaged[field] = value;
        assert!(!applies("blocking_changed", &damaged), "{damaged}");
    }
    let id = uuid::Uuid::nil();
    let plan = |count| json!({"plan": id, "first": 1, "protected": [], "blocked_count": count});
    assert!(applies("plan_made", &plan(0)) && !applies("plan_made", &plan(1)));
}

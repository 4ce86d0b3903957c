//! A finish looks only at the limits that it freed, and must let in what a full scan would.

use fastrand::Rng;
use serde_json::json;

use super::support::{configured, execute, finish, submit};
use crate::cluster::{Event, Time, Transaction};

#[test]
fn a_finish_admits_the_same_apps_in_the_same_order_as_a_scan_of_all_that_are_held() {
    const LEAVES: [&str; 4] = ["root.p.a", "root.p.b", "root.q.a", "root.q.b"];
    let mut double_admissions = 0;
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let mut limit = |most| random.choice([None, Some(1), Some(2), Some(most)]).unwrap();
        let queues = LEAVES.into_iter().chain(["root.p", "root.q"]);
        let mut queues: serde_json::Map<_, _> =
            queues.map(|name| (name.into(), json!({"max_running_apps": limit(3)}))).collect();
        queues.insert("root".into(), json!({"max_running_apps": limit(4).map(|n| n + 2)}));
        let mut cluster =
            configured(json!({"queues": queues, "max_running_apps_per_user": limit(1)}));
        for step in 0..120 {
            let running = cluster.apps.iter().filter(|(_, app)| !app.held || step % 5 == 0);
            let running: Vec<_> = running.map(|(_, app)| app.id.clone()).collect();
            let Some(app) = random.choice(running).filter(|_| random.u8(..5) < 2) else {
                let user = random.choice([None, Some("ann"), Some("bo"), Some("cy")]).unwrap();
                let leaf = random.choice(LEAVES).unwrap();
                execute(&mut cluster, submit(&format!("a{step}"), leaf, user, json!({}))).unwrap();
                continue;
            };
            let mut scanned = cluster.clone();
            let events = execute(&mut cluster, finish(&app)).unwrap();
            let mut scan = Transaction::new(&mut scanned, Time::default());
            scan.record(events[0].clone());
            scan.admit_apps();
            assert_eq!(events, scan.events, "seed {seed}");
            cluster.recount();
            double_admissions += usize::from(matches!(events[..], [_, _, Event::AppAdmitted(_)]));
        }
    }
    assert!(double_admissions > 0);
}

//! What the search for victims costs, counted in its own steps.

use serde_json::{Value, json};

use super::support::generator::Generator;
use super::support::harness::Harness;
use crate::cluster::{Pass, Span};
use crate::planner::VictimStrategy;
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::policy::floors::Allowance;
use crate::planner::policy::preemption::PreemptionRequest;
use crate::planner::search::victims::VictimSearch;

const NODES: u64 = 200;
const ASKS: u64 = 100;

/// `hog` fills every node with 8,000 MB, and `claimant` has a request for each spec.
fn full_cluster(hog_weight: f64, specs: impl Iterator<Item = Value>) -> Harness {
    let mut random = Generator::new(0);
    let mut harness =
        Harness::new(json!({"queues": {"root.a": {"weight": hog_weight}, "root.b": {}}}));
    harness.app("hog", "root.a");
    harness.app("claimant", "root.b");
    for node in 0..NODES {
        let container = |id| {
            json!({
                "id": format!("{node}-{id}"),
                "app": "hog",
                "resources": {"memory_mb": 2_000},
                "started_at": harness.now - Span::seconds(random.i64(1..100_000)),
            })
        };
        let containers: Vec<_> = (0..4).map(container).collect();
        let report = json!({"capacity": {"memory_mb": 8_000}, "containers": containers});
        harness.heartbeat(&format!("n{node}"), report);
    }
    specs.enumerate().for_each(|(id, spec)| harness.request("claimant", &format!("r{id}"), spec));
    harness
}

fn ask(memory: u64) -> Value {
    json!({"resources": {"memory_mb": memory}, "count": 1})
}

/// The steps of one search that is asked about every request, and how many of those have victims.
fn search_for_each(harness: &Harness) -> (u64, u64) {
    let cluster = &harness.cluster;
    let eligibility = Eligibility::new(Pass::KeepFloors, harness.now, cluster.seq);
    let mut search = VictimSearch::new(eligibility);
    let requests = cluster.apps[cluster.app_key("claimant").unwrap()].pending.values();
    let found = requests.filter(|&&request| {
        let preemption = PreemptionRequest {
            request: &cluster.requests[request],
            causes: [0, 1].into_iter().collect(),
            allowances: [Allowance::default(); 2].into_iter().collect(),
            over_max: Vec::new(),
        };
        search.find(cluster, &preemption, VictimStrategy::Cheapest).selection.is_some()
    });
    let found = found.count() as u64;
    (search.steps(), found)
}

#[test]
fn different_asks_cost_little_more_than_equal_ones() {
    // The greater weight leaves the hog one container over its share, and each ask needs more.
    for (hog_weight, with_victims) in [(1.0, ASKS), (700.0, 0)] {
        let different = (0..ASKS).map(|number| {
            let mut spec = ask(4_100 + number * 17);
            spec["locality"] = json!({"avoid": [format!("n{number}")]});
            spec
        });
        let equal = search_for_each(&full_cluster(hog_weight, (0..ASKS).map(|_| ask(5_000))));
        let different = search_for_each(&full_cluster(hog_weight, different));
        assert_eq!((equal.1, different.1), (with_victims, with_victims));
        assert!(different.0 < 2 * equal.0, "{different:?} against {equal:?}");
    }
}

#[test]
fn apps_that_hold_nothing_cost_nothing() {
    let steps_with = |waiting| {
        let mut harness = full_cluster(1.0, [ask(1_000)].into_iter());
        for app in (0..waiting).map(|number| format!("app{number}")) {
            harness.app(&app, "root.b");
            harness.request(&app, "main", ask(1_000));
        }
        search_for_each(&harness)
    };
    assert_eq!(steps_with(0), steps_with(100));
}

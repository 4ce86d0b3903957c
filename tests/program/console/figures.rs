//! Counts, states and amounts that are easy to get wrong.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{
    config, container, contended, greedy, idle, report, singles,
};
use crate::support::fixtures::console::{path_of, preempted};
use crate::support::fixtures::gangs::gang_as_victim;
use crate::support::fixtures::tenants::two_tenants;
use crate::support::tokens::get;
use crate::support::{Service, list, text};

#[test]
fn a_cordoned_node_is_not_ruled_out_by_locality() {
    let service = contended();
    service.heartbeat("n2", &[]);
    service.put("/v1/nodes/n2/cordon", Value::Null);
    let page = service.page(&path_of(&service.plan()["preemptions"][0]));
    page.says(&["1 cordoned or unresponsive", "every floor held"]);
    page.lacks(&["ruled out by locality"]);
}

#[test]
fn a_floor_that_was_crossed_is_not_said_to_have_held() {
    let service = gang_as_victim(json!({"floor": "none"}));
    let page = service.page(&path_of(&service.plan()["preemptions"][0]));
    page.says(&["crossed, as allowed", "a floor gave way only where the rules allow it"]);
    page.lacks(&["every floor held"]);
}

#[test]
fn each_container_says_how_it_ended() {
    let service = idle();
    service.heartbeat("n1", &singles("c", "etl", 4));
    let mut ended = report(&[]);
    ended["exited"] = json!([
        {"id": "c1", "exit_code": 0}, {"id": "c2", "exit_code": 3}, {"id": "c3", "exit_code": 137},
    ]);
    service.post("/v1/nodes/n1/heartbeat", ended);
    service.page("/apps/etl").says(&[
        "c1 succeeded n1",
        "c2 failed (exit code 3)",
        "c3 killed (exit code 137)",
        "c4 ended, with no exit code",
    ]);
}

#[test]
fn a_victim_of_the_warning_signal_did_not_choose_to_leave() {
    let service = contended();
    let path = path_of(&service.plan()["preemptions"][0]);
    let mut ended = report(&greedy()[..1]);
    ended["exited"] = json!([{"id": "g2", "exit_code": 143}]);
    service.post("/v1/nodes/n1/heartbeat", ended);
    let page = service.page(&path);
    page.says(&[
        "greedy had to give up",
        "stopped in grace",
        "stopped during its grace: the warning signal",
    ]);
    page.lacks(&["released"]);
    service.page("/apps/greedy").says(&["g2 preempted (exit code 143)"]);
}

#[test]
fn an_outage_of_all_gpu_nodes_does_not_look_idle() {
    let (service, _) = preempted();
    let held = json!({"queue": "root.a", "after": ["starving"]});
    service.post("/v1/apps", json!({"id": "later", "app": held}));
    service.ask("later", 1, 1);
    service.delete("/v1/nodes/n1");
    service.plan();
    let page = service.page("/");
    page.says(&[
        "GPUs in use 0 / 0 GPUs",
        "Apps waiting 2 2 held, or with no node that fits",
        "waits for 2 GPUs",
    ]);
    page.lacks(&["idle"]);
    service.page("/queues/root.b").says(&["Apps waiting 1"]);

    service.delete("/v1/apps/later");
    service.page("/queues/root.a").says(&["GPUs highest sample 4 GPUs"]);
}

#[test]
fn a_rewound_app_has_what_had_ended_by_then_and_no_more() {
    let service = idle();
    let mut moments = Vec::new();
    for number in 0..15 {
        let running = [container("long", "etl", 1), container(&format!("c{number}"), "etl", 1)];
        service.heartbeat("n1", &running);
        moments.push(service.events().len());
    }
    service.heartbeat("n1", &[]);
    for (number, at) in moments.into_iter().enumerate() {
        let live = ["long".into(), format!("c{number}")];
        let ended = (0..number).rev().map(|earlier| format!("c{earlier}"));
        let page = service.page(&format!("/apps/etl?at={at}"));
        let mut rows = page.rows();
        rows[..2].sort_by_key(|id| *id != "long");
        assert_eq!(rows, live.into_iter().chain(ended).collect::<Vec<_>>());
    }
}

#[test]
fn a_rewound_page_marks_an_outcome_that_came_later() {
    let (service, path) = preempted();
    let at = &service.get(&format!("/v1{path}"))["seq"];
    for page in ["/", "/apps/greedy", "/queues/root.a", "/nodes/n1"] {
        service.page(&format!("{page}?at={at}")).says(&["warned later killed greedy"]);
        service.page(page).lacks(&["later killed"]);
    }
}

#[test]
fn a_period_counts_its_preemptions_however_many_events_came_after() {
    let (service, _) = preempted();
    for round in 0..6 {
        let node = format!("/v1/nodes/busy{round}");
        let tiny = |id| json!({"id": format!("{round}-{id}"), "resources": {"vcores": 1}});
        let containers: Value = (0..8_400).map(tiny).collect();
        let capacity = json!({"vcores": 8_400});
        service.post(
            &format!("{node}/heartbeat"),
            json!({"capacity": capacity, "containers": containers}),
        );
        service.post(&format!("{node}/heartbeat"), json!({"capacity": capacity, "containers": []}));
    }
    service.page("/queues/root.a?period=30d").says(&[
        "The charts show only the last 100,000 events",
        "Preemptions suffered 1 in the period",
        "killed greedy",
    ]);
}

#[test]
fn a_spared_victim_has_not_suffered() {
    let service = contended();
    assert_eq!(list(&service.plan()["preemptions"]).len(), 1);
    service.heartbeat("n2", &[]);
    service.plan();
    let page = service.page("/queues/root.a");
    page.says(&["Preemptions suffered 0 in the period and 1 spared"]);
    page.lacks(&["<title>1 preemption"]);
    service.page("/queues/root.b").says(&["Preemptions caused 0 in the period and 1 spared"]);
    page.lacks(&["then or later"]);
    let warned = &service.items("/v1/preemptions")[0]["seq"];
    service.page(&format!("/queues/root.a?at={warned}")).says(&["and 1 spared, then or later"]);
}

#[test]
fn a_client_is_told_when_a_count_is_only_of_its_own() {
    const NOTE: &str = "Only the preemptions that involve your queues";
    let tenants = two_tenants();
    let page = |token, path| get(&tenants.service, token, path).html(200);
    for path in ["/", "/queues/root.a", "/preemptions", "/nodes/n1"] {
        page(&tenants.carol, path).says(&[NOTE]);
        page(&tenants.carol, path).lacks(&["Nothing has been preempted"]);
        page(&tenants.admin, path).lacks(&[NOTE]);
    }
    page(&tenants.carol, "/queues/root.a").says(&["suffered 0", "Only the apps under your queues"]);
    page(&tenants.alice, "/queues/root.a").says(&["suffered 2"]);
    page(&tenants.alice, "/queues/root.a").lacks(&["Only the"]);
}

#[test]
fn usage_and_its_total_are_in_one_unit() {
    let service = Service::manual();
    service.put("/v1/config", config());
    service.register("etl", "root.a");
    let running = json!([{"id": "c", "app": "etl", "resources": {"memory_mb": 303_698}}]);
    let report = json!({"capacity": {"memory_mb": 480_000}, "containers": running});
    service.post("/v1/nodes/n1/heartbeat", report);
    for path in ["/", "/queues/root.a", "/nodes", "/nodes/n1"] {
        let page = service.page(path);
        page.says(&["296.58 / 468.75 GiB"]);
        page.lacks(&["303698"]);
    }
}

#[test]
fn a_little_use_is_not_none_and_no_limit_is_not_null() {
    let service = contended();
    service.advance("1s");
    service
        .page("/queues/root.a")
        .says(&["Recent use &lt;0.01% of the cluster", "max_running_apps none"]);
}

#[test]
fn a_warned_container_shows_when_its_grace_ends() {
    let service = contended();
    let plan = service.plan();
    let kill_at = text(&plan["preemptions"][0]["kill_at"])[..19].replace('T', " ");
    for path in ["/apps/greedy", "/nodes/n1"] {
        service.page(path).says(&[&format!("grace until {kill_at}")]);
    }
}

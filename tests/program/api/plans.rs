//! Plans, dry runs and claims.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{self, contended, greedy, idle, no_orders};
use crate::support::{Service, assert_has, pluck, text};

fn found_again(service: &Service, plan: &Value) -> Value {
    service.get(&format!("/v1/plans/{}", text(&plan["id"])))
}

#[test]
fn a_plan_that_decides_something_is_found_again_after_a_restart() {
    let mut service = contended();
    let claimed = service.plan();
    let claim = json!({"app": "starving", "request": "main", "node": "n1"});
    assert_has(&claimed, json!({"claims": [claim], "preemptions": [{"plan": claimed["id"]}]}));
    assert_has(&service.get("/v1/claims")["items"], json!([{"id": claimed["claims"][0]["id"]}]));
    service.restart();
    assert_eq!(found_again(&service, &claimed), claimed);

    service.heartbeat("n1", &[]);
    let granted = service.plan();
    assert_has(&granted, json!({"placements": [{"claim": claimed["claims"][0]["id"]}]}));
    assert!(service.items("/v1/claims").is_empty());
    service.restart();
    assert_eq!(found_again(&service, &granted), granted);
    let ids = |query| pluck(&service.items(&format!("/v1/plans?limit=1{query}")), "/id");
    assert_eq!(ids(""), json!([claimed["id"], granted["id"]]));
    assert_eq!(ids("&order=desc"), json!([granted["id"], claimed["id"]]));
}

#[test]
fn work_beyond_the_budget_of_a_cycle_is_logged_as_several_plans_and_answered_as_one() {
    let service = idle();
    service.post("/v1/nodes/n1/heartbeat", json!({"capacity": {"gpu": 4_000}, "containers": []}));
    service.ask("etl", 4_000, 1);
    let answer = service.plan();
    let placed = |plan: &Value| plan["placements"].as_array().unwrap().clone();
    assert_eq!((placed(&answer).len(), answer.get("unfinished")), (4_000, None));

    let logged = service.items("/v1/plans");
    assert!(logged.len() > 1 && logged[0]["id"] == answer["id"]);
    assert_eq!(logged.iter().flat_map(placed).collect::<Vec<_>>(), placed(&answer));
    service.assert_verifies();
}

#[test]
fn a_plan_that_decides_nothing_is_not_logged() {
    let service = idle();
    let plan = service.unlogged(|| service.plan());
    let nothing =
        json!({"placements": [], "claims": [], "preemptions": [], "blocked": [], "protected": []});
    assert_has(&plan, nothing);
    assert!(service.items("/v1/plans").is_empty());
}

#[test]
fn a_dry_run_shows_the_victim_and_changes_nothing() {
    let service = contended();
    let dry = service.unlogged(|| service.post("/v1/plans", json!({"dry_run": true})));
    assert_eq!(service.heartbeat("n1", &greedy()), no_orders());
    for list in ["/v1/plans", "/v1/claims", "/v1/preemptions"] {
        assert!(service.items(list).is_empty(), "{list}");
    }
    let record = &dry["preemptions"][0];
    let same = json!({"victim": record["victim"], "reason": record["reason"]});
    assert_has(&service.plan()["preemptions"], json!([same]));
}

#[test]
fn a_dry_run_starts_no_clock() {
    let service = Service::manual();
    let mut config = clusters::config();
    config["queues"]["root"]["fair_share_timeout"] = json!("60s");
    service.contend(config);
    service.post("/v1/plans", json!({"dry_run": true}));
    service.advance("60s");
    assert_has(&service.plan(), json!({"preemptions": []}));
    assert_has(
        &service.get("/v1/apps/starving/explain"),
        json!({"requests": [{"reason": "timeout"}]}),
    );
    service.advance("60s");
    assert_has(&service.plan(), json!({"preemptions": [{"outcome": "warned"}]}));
}

#[test]
fn why_nothing_was_preempted_is_logged_once_and_can_be_read_later() {
    let mut service = Service::manual();
    let mut config = clusters::config();
    config["queues"]["root.a"]["preemptable"] = json!(false);
    service.contend(config);
    let why = json!({
        "blocked": [{"app": "starving", "request": "main", "reason": "protected"}],
        "protected": [{"queue": "root.a", "excess": {"gpu": 2}}],
    });
    let plan = service.plan();
    assert_has(&plan, why.clone());
    assert_has(&service.unlogged(|| service.plan()), why.clone());

    service.delete("/v1/apps/starving/requests/main");
    assert_has(&service.plan(), json!({"blocked": [], "protected": []}));
    service.restart();
    assert_has(&found_again(&service, &plan), why);
}

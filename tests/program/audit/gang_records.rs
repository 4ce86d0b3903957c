//! What the records, stories, alternatives and reports say of gangs, priorities and time limits.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{container, singles};
use crate::support::fixtures::gangs::{gang, gang_as_claimant, gang_as_victim, with_queues};
use crate::support::{
    Service, assert_has, assert_metrics, assert_says, client_command, list, output, pluck, text,
};

fn alternatives(service: &Service, record: &Value) -> Value {
    service.get(&format!("/v1/preemptions/{}/alternatives", text(&record["id"])))
}

/// The story is read in pages of one step too, and must be the same.
fn story(service: &Service, app: &str) -> String {
    let [whole, paged] =
        [1_000, 1].map(|it| service.items(&format!("/v1/apps/{app}/history?limit={it}")));
    assert_eq!(whole, paged);
    whole.iter().map(|step| text(&step["text"])).collect::<Vec<_>>().join(" ")
}

fn why(service: &Service, id: &str) -> String {
    output(&mut client_command(&service.url, &format!("why {id}")))
}

#[test]
fn a_gangs_claim_is_told_in_each_record_and_in_its_story() {
    let service = gang_as_claimant(json!({}));
    let record = service.plan()["preemptions"][0].clone();
    let stopped = "Stopping this container of sweep on n3, and 7 others, gives train room for a gang of \
                   3 members (12 GPUs in all); root.a keeps 4 GPUs";
    assert_says(text(&record["reason"]["text"]), &[stopped]);

    let found = alternatives(&service, &record);
    let next_best = json!({"nodes": ["n2", "n4"], "choice": {"victims": 8}});
    let counts =
        json!({"nodes": {"possible": 4}, "containers": {"eligible": 12}, "next_best": next_best});
    assert_has(&found, counts);
    assert_says(text(&found["text"]), &["8 containers on n2 and n4, which loses 1.33 times"]);

    service.see_through(&["n3", "n4"]);
    let steps = [
        "as request main. That gave its gang 3 members.",
        "It claimed room on n1, n4 and n3 for its gang of 3 members, from 8 victims",
        "The grace for its claim on n1, n4 and n3 ran out.",
        "Its gang of 3 members was placed whole, to meet at n1 on port 2",
    ];
    assert_says(&story(&service, "train"), &steps);
    assert_says(&why(&service, "n3-1"), &["its claim 8 victims: evenhand preemptions --claim"]);
}

#[test]
fn one_claims_records_are_listed_apart_from_those_of_the_same_cycle() {
    let service = with_queues(json!({"weight": 0}), json!({}), &[]);
    service.register("sweep", "root.a");
    ["n1", "n2"].iter().for_each(|node| drop(service.heartbeat(node, &singles(node, "sweep", 4))));
    service.submit("new", "root.b", 0, json!({"resources": {"gpu": 4}, "count": 2}));
    let plan = service.plan();
    assert_eq!(list(&plan["claims"]).len(), 2);
    for (claim, records) in list(&plan["claims"]).iter().zip(list(&plan["preemptions"]).chunks(4)) {
        let path = format!("/v1/preemptions?limit=3&claim={}", text(&claim["id"]));
        assert_eq!(pluck(&service.items(&path), "/id"), pluck(records, "/id"));
        assert_eq!(service.items(&format!("{path}&order=desc&queue=root.a")).len(), 4);
        assert_eq!(service.items(&format!("{path}&to={}", text(&plan["at"]))).len(), 0);
        let args = format!("preemptions --claim {}", text(&claim["id"]));
        assert_eq!(output(&mut client_command(&service.url, &args)).lines().count(), 4);
    }
    let unknown = "/v1/preemptions?claim=ffffffff-ffff-ffff-ffff-ffffffffffff";
    assert_eq!(service.items(unknown).len(), 0);
    let problem = service.send("GET /v1/preemptions?claim=%25", &[], "").problem(422);
    assert_eq!(problem["field"], "claim");
}

#[test]
fn a_member_on_another_node_is_told_why_it_goes() {
    let service = gang_as_victim(json!({"weight": 0}));
    let records = list(&service.plan()["preemptions"]).to_vec();
    let on = |node| records.iter().find(|record| record["node"] == node).unwrap();
    let here = ["on n1, and 1 other, gives one room for 4 GPUs;", "a gang, which is taken whole."];
    assert_says(text(&on("n1")["reason"]["text"]), &here);
    let there = ["on n2, and 1 other, gives one room for 4 GPUs on n1;", "runs on another node"];
    assert_says(text(&on("n2")["reason"]["text"]), &there);
    let counts = json!({"nodes": {"possible": 1, "locality": 1}, "containers": {"eligible": 2}});
    assert_has(&alternatives(&service, on("n2")), counts);

    service.see_through(&["n1", "n2"]);
    assert_says(&story(&service, "ring"), &["It was requeued with its gang"]);
    let totals =
        json!({"claims": 1, "gang_victims": 2, "gang_claims": 0, "gang_time_to_grant": null});
    assert_has(&service.get("/v1/reports/preemptions")["totals"], totals);
}

#[test]
fn a_member_counts_as_barred_by_a_floor_that_only_its_whole_gang_would_break() {
    let service = with_queues(json!({"weight": 3}), json!({}), &["n1", "n2"]);
    let elastic = json!({"resources": {"gpu": 1}, "count": 8, "min_count": 6});
    service.submit("ring", "root.a", 0, elastic);
    service.plan();
    service.plan();
    service.obey(&["n1", "n2"]);
    service.submit("one", "root.b", 0, json!({"resources": {"gpu": 1}, "count": 1}));
    service.advance("10s");
    let record = service.plan()["preemptions"][0].clone();
    assert_has(&alternatives(&service, &record)["containers"], json!({"floor": 6, "eligible": 2}));
}

#[test]
fn a_preemption_for_priority_names_both_priorities() {
    let service = with_queues(json!({}), json!({}), &[]);
    for (app, priority) in [("low", -1), ("mid", 0)] {
        service.put(&format!("/v1/apps/{app}"), json!({"queue": "root.a", "priority": priority}));
    }
    service.heartbeat("n1", &[container("l", "low", 2), container("m", "mid", 2)]);
    service.submit("high", "root.a", 0, json!({"resources": {"gpu": 2}, "count": 2}));
    service.put("/v1/apps/high", json!({"queue": "root.a", "priority": 5}));
    service.advance("5s");
    let records = list(&service.plan()["preemptions"]).to_vec();
    let expected = "App high in root.a had priority 5 against -1 for the victim, and had waited for 5 s. \
                    Stopping this container of low on n1 gives high room for 2 GPUs; a lower priority \
                    has no floor against a higher one.";
    assert_eq!(records[0]["reason"]["text"], expected);
    assert_says(text(&records[1]["reason"]["text"]), &["above the lowest priority in a queue"]);
    assert_says(text(&alternatives(&service, &records[0])["text"]), &["above the lowest priority"]);
    assert_says(&story(&service, "high"), &["Its priority was set to 5."]);
    assert_says(&story(&service, "low"), &["registered in root.a at priority -1."]);

    let report = service.get("/v1/reports/preemptions?group_by=reason");
    assert_has(&report["groups"], json!([{"key": "priority", "preemptions": 2}]));
    assert_metrics(&service, &[(r#"preemptions_total{reason="priority",outcome="warned"}"#, 2.0)]);
    let csv = service.send("GET /v1/preemptions?format=csv&app=low", &[], "").text;
    assert!(
        csv.contains(",victim_priority,claimant_priority\n") && csv.ends_with(",-1,5\n"),
        "{csv}"
    );
}

#[test]
fn a_gangs_claim_counts_once_and_has_started_only_when_every_member_has() {
    let service = gang_as_claimant(json!({}));
    service.plan();
    assert_metrics(&service, &[(r#"gangs{state="pending"}"#, 1.0)]);
    service.see_through(&["n3", "n4"]);
    let waits = json!({"claims": 1, "longest_seconds": 15});
    let totals = || service.get("/v1/reports/preemptions")["totals"].clone();
    assert_has(&totals(), json!({"claims": 1, "gang_claims": 1, "gang_time_to_grant": waits}));
    service.obey(&["n3", "n4"]);
    assert_has(&totals(), json!({"kills": {"granted_not_started": 8}, "kills_never_started": 8}));
    service.obey(&["n1"]);
    assert_has(&totals(), json!({"kills": {"started": 8}, "kills_never_started": 0}));
    let metrics = [
        ("claim_to_grant_seconds_count", 1.0),
        ("gang_claim_to_grant_seconds_sum", 15.0),
        (r#"gangs{state="pending"}"#, 0.0),
        (r#"gangs{state="running"}"#, 1.0),
    ];
    assert_metrics(&service, &metrics);
}

#[test]
fn a_gangs_reservation_counts_each_node_and_is_told_with_them() {
    let service = gang_as_claimant(json!({"preemptable": false}));
    service.plan();
    assert_metrics(&service, &[("reservations", 1.0), ("nodes_reserved", 3.0)]);
    ["n2", "n3"].iter().for_each(|node| drop(service.heartbeat(node, &[])));
    service.plan();
    let steps = [
        "It reserved n1, n2 and n3 for its gang of 3 members, where 8 GPUs had to end first.",
        "Its reservation of n1, n2 and n3 ended, because its gang got room.",
    ];
    assert_says(&story(&service, "train"), &steps);
}

#[test]
fn a_stop_at_a_limit_or_with_a_gang_is_explained_and_counted_and_is_no_preemption() {
    let service = with_queues(json!({"default_time_limit": "30s"}), json!({}), &["n1", "n2", "n3"]);
    service.submit("slow", "root.a", 0, json!({"resources": {"gpu": 4}, "count": 1}));
    let slow = service.place().remove(0);
    service.submit("ring", "root.b", 0, gang(2, 4));
    let members = service.place();
    service.obey(&["n1", "n2", "n3"]);
    assert_says(&why(&service, &slow), &["time limit 30 s, until"]);
    service.advance("30s");
    service.exited("n2", &members[0], 3);
    service.plan();
    assert_says(&why(&service, &slow), &["it has reached its time limit, and has until"]);
    assert_says(&why(&service, &members[1]), &["its gang is stopping, and it has until"]);
    assert_metrics(&service, &[(r#"gangs{state="stopping"}"#, 1.0)]);

    service.see_through(&["n1", "n3"]);
    assert_says(&why(&service, &slow), &["after 45 s: it reached its time limit"]);
    let first = format!("{} on n2 was the first to fall out: it exited (exit code 3)", members[0]);
    assert_says(&why(&service, &members[1]), &["it had to stop with its gang", &first]);
    let limit =
        ["Its queue gave each a time limit of 30 s.", "warned that it had reached its time"];
    assert_says(&story(&service, "slow"), &limit);
    assert_says(&story(&service, "ring"), &["was warned that its gang was stopping"]);
    let metrics = [
        (r#"stopped_containers_total{cause="gang"}"#, 1.0),
        (
            r#"stopped_resource_seconds_total{cause="time_limit",queue="root.a",resource="gpu"}"#,
            180.0,
        ),
    ];
    assert_metrics(&service, &metrics);
    assert_eq!(service.get("/v1/reports/preemptions")["totals"]["preemptions"], 0);
}

#[test]
fn a_dry_run_takes_a_gang_a_limit_and_a_priority() {
    let service = gang_as_claimant(json!({"max_time_limit": "1h"}));
    let dry_run =
        |request| service.call("POST /v1/plans", &json!({"dry_run": true, "requests": [request]}));
    let resized = json!({"app": "train", "request": "main", "resources": {"gpu": 4}, "count": 4});
    assert_eq!(list(&dry_run(resized).ok()["claims"][0]["members"]).len(), 3);

    service.delete("/v1/apps/train");
    let mut request =
        json!({"queue": "root.a", "resources": {"gpu": 4}, "count": 4, "min_count": 4});
    assert_has(&dry_run(request.clone()).ok(), json!({"claims": [], "placements": []}));
    request["app_priority"] = json!(1);
    assert_eq!(dry_run(request.clone()).ok()["preemptions"][11]["reason"]["kind"], "priority");
    request["locality"] = json!({"same": "rack"});
    assert_has(&dry_run(request.clone()).ok(), json!({"claims": []}));
    request["time_limit"] = json!("2h");
    assert_eq!(dry_run(request).problem(422)["field"], "requests[0].time_limit");
}

#[test]
fn advice_tells_of_a_gang_on_either_side() {
    let cases = [
        (
            gang_as_claimant(json!({})),
            "room for a gang of 3 members (12 GPUs in all) on n1, n4 and n3.",
        ),
        (
            gang_as_victim(json!({"weight": 0})),
            "every member of a gang, would have given one room for 4 GPUs on n1.",
        ),
    ];
    for (service, words) in cases {
        let mut config = service.get("/v1/config");
        config["preemption"]["observe_only"] = json!(true);
        service.put("/v1/config", config);
        assert_says(text(&service.plan()["advice"][0]["reason"]["text"]), &[words]);
    }
}

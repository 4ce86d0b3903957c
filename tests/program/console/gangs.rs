//! The page of a claim, and what the other pages show of gangs, priorities and time limits.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{container, singles};
use crate::support::fixtures::console::{hostile, path_of};
use crate::support::fixtures::gangs::{gang, gang_as_claimant, gang_as_victim, with_queues};
use crate::support::tokens::{TokenFile, call, get};
use crate::support::{Reply, list, text};

fn claim_of(record: &Value) -> String {
    format!("/claims/{}", text(&record["claim"]))
}

fn victims_on(page: &Reply) -> usize {
    page.text.matches(r#"href="/preemptions/"#).count()
}

#[test]
fn a_gangs_preemption_is_one_page_to_which_each_record_leads() {
    let service = gang_as_claimant(json!({}));
    let records = list(&service.plan()["preemptions"]).to_vec();
    let path = claim_of(&records[0]);
    service.page(&path).says(&["standing", "8 warned"]);
    service.page(&path_of(&records[7])).says(&["On n4", "this victim Planned"]);
    assert_eq!(service.page("/preemptions").link("gang"), path);

    service.see_through(&["n3", "n4"]);
    let page = service.unlogged(|| service.page(&path));
    page.says(&[
        "train claimed 12 GPUs for a gang of 3",
        "root.b had been short of its fair share of 12 GPUs",
        "Stopping 8 containers on 2 nodes gives train room for a gang of 3 members (12 GPUs in all) on 3 nodes.",
        "It was granted whole after 15 s.",
        "sweep root.a 0 8 2 8 GPUs",
        "n1 1 member Nobody was stopped here",
        "n4 1 member n4-1 sweep root.a 1 GPU 10 s killed",
    ]);
    assert_eq!(
        (victims_on(&page), victims_on(&service.page(&page.link("In the audit trail")))),
        (8, 8)
    );
    for record in [&records[0], &records[7]] {
        let page = service.page(&path_of(record));
        assert_eq!(page.link("See the whole claim"), path);
        page.says(&["this victim After", "train 4 GPUs claimant"]);
    }
}

#[test]
fn a_dropped_claim_says_why() {
    let service = gang_as_claimant(json!({}));
    let path = claim_of(&service.plan()["preemptions"][0]);
    service.delete("/v1/apps/train");
    service.plan();
    service
        .page(&path)
        .says(&["dropped whole after 0 s, because the claimant no longer", "8 spared"]);
}

#[test]
fn a_member_that_goes_along_is_drawn_on_its_own_node() {
    let service = gang_as_victim(json!({"weight": 0}));
    let records = list(&service.plan()["preemptions"]).to_vec();
    let record = records.iter().find(|record| record["node"] == "n2").unwrap();
    service.see_through(&["n1", "n2"]);
    let drawn =
        ["On n2", "ring 4 GPUs this victim After free, 4 GPUs", "holds no room on this node"];
    service.page(&path_of(record)).says(&drawn);
    service.page(&claim_of(record)).says(&["ring root.a whole gang", "n1 1 unit", "n2 nothing"]);
}

#[test]
fn a_claim_of_over_a_thousand_victims_has_pages() {
    let service = with_queues(json!({"weight": 0}), json!({}), &[]);
    service.register("sweep", "root.a");
    for node in 0..26 {
        let containers = singles(&format!("c{node}-"), "sweep", 40);
        let report = json!({"capacity": {"gpu": 40}, "containers": containers});
        service.post(&format!("/v1/nodes/n{node}/heartbeat"), report);
    }
    service.submit("train", "root.b", 0, gang(26, 40));
    let path = claim_of(&service.plan()["preemptions"][0]);
    let first = service.page(&path);
    first.says(&["1040 warned", "Page 1 of 2"]);
    assert_eq!((victims_on(&first), victims_on(&service.page(&first.link("Next")))), (1_000, 40));
    let refused = |path: &str, status| service.send(&format!("GET {path}"), &[], "").html(status);
    refused(&format!("{path}?page=3"), 422).says(&["past the last, which is 2"]);
    refused(&format!("{path}?page=0"), 422);
    refused("/claims/7", 404).says(&["there is no claim with victims"]);
}

#[test]
fn a_claims_page_keeps_names_as_text_and_from_other_tenants() {
    let service = hostile();
    let page = service.page(&claim_of(&service.items("/v1/preemptions")[0])).text;
    assert!(page.contains("&lt;i x=") && !page.contains("<i x"));

    let file = TokenFile::new();
    let names = ["alice", "bob", "carol", "dave"];
    let queue = |name: &str| format!("root.{}", &name[..1]);
    let tokens =
        names.map(|it| file.run(&format!("--name {it} --role client --queue {}", queue(it))));
    let admin = file.run("--name admin --role admin");
    let service = file.serve();
    let write = |line: &str, body| call(&service, &admin, line, body).ok();
    let queues = json!({"root": {"fair_share_timeout": "0s"},
        "root.a": {"weight": 0}, "root.b": {"weight": 0}, "root.c": {}, "root.d": {}});
    write("PUT /v1/config", json!({"queues": queues}));
    for name in &names[..3] {
        write(&format!("PUT /v1/apps/{name}-app"), json!({"queue": queue(name), "user": name}));
    }
    for (node, name) in [("n1", "alice"), ("n2", "bob")] {
        let running = [container(&format!("{name}-1"), &format!("{name}-app"), 4)];
        let report = json!({"capacity": {"gpu": 4}, "containers": running});
        write(&format!("POST /v1/nodes/{node}/heartbeat"), report);
    }
    write("PUT /v1/apps/carol-app/requests/carol-ask", gang(2, 4));
    let path = claim_of(&write("POST /v1/plans", json!({}))["preemptions"][0]);
    for (token, (own, records)) in tokens.iter().zip([("alice", 1), ("bob", 1), ("carol", 2)]) {
        let page = get(&service, token, &path).html(200);
        assert_eq!(names.map(|name| page.text.contains(name)), names.map(|name| name == own));
        assert_eq!(victims_on(&page), records);
        page.says(&["n1 1 member", "n2 1 member"]);
        assert_eq!(page.text.contains("1 warned · 1 of other tenants"), records == 1);
        let listed = path.replace("/claims/", "/v1/preemptions?claim=");
        assert_eq!(list(&get(&service, token, &listed).ok()["items"]).len(), records);
    }
    get(&service, &tokens[3], &path).html(404);
}

#[test]
fn the_pages_show_priorities_gangs_limits_and_start_times() {
    let service = with_queues(json!({"preemptable": false}), json!({}), &["n1", "n2"]);
    let mut limited = gang(1, 4);
    limited["time_limit"] = json!("3h");
    service.submit("ring", "root.a", 7, limited);
    service.plan();
    service.submit("train", "root.b", 0, gang(2, 4));
    service.plan();
    let start = text(&service.wait_of("train")["starts_at"])[..19].replace('T', " ");
    let start = format!("starts by {start}");
    service.page("/apps/ring").says(&[
        "Priority 7 Gang 1 member, running",
        "main 1 in the gang 4 GPUs 1 1 0 0 3 h",
        "rank 0 starting",
        "limit at",
    ]);
    service.page("/apps/train").says(&[&format!("reserved 2 nodes {start}")]);
    service
        .page("/queues/root")
        .says(&["ring gang of 1 root.a 7", &format!("reserved 2 nodes {start}")]);
    let reserved =
        format!("n2 and n1 reserved 8 GPUs on 2 nodes for train root.b gang of 2 {start}");
    service.page("/").says(&["Gangs 1 running, 1 pending", &reserved]);
}

//! Why a gang or a priority waits, and when it will start.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{container, report, singles};
use crate::support::fixtures::gangs::{gang, gang_as_claimant, gang_as_victim, with_queues};
use crate::support::{Service, assert_has, assert_says, list, pluck, text, time};

#[track_caller]
fn waits(service: &Service, app: &str, reason: &str, phrases: &[&str]) -> Value {
    let wait = service.wait_of(app);
    assert_eq!(wait["reason"], reason, "{wait}");
    assert_says(text(&wait["text"]), phrases);
    wait
}

fn single(gpus: u32) -> Value {
    json!({"resources": {"gpu": gpus}, "count": 1})
}

#[test]
fn a_gangs_claim_is_foreseen_and_then_gives_its_start_time() {
    let service = gang_as_claimant(json!({}));
    let room =
        "room for a gang of 3 members (12 GPUs in all) by stopping 8 containers on n3 and n4.";
    assert_has(&waits(&service, "train", "next_cycle", &[room]), json!({"place_in_line": 1}));

    let claim = service.plan()["claims"][0].clone();
    let words =
        ["(12 GPUs in all) on n1, n4 and n3.", "15 s of grace left", text(&claim["kill_at"])];
    let wait = waits(&service, "train", "claimed", &words);
    assert_has(&wait, json!({"starts_at": claim["kill_at"], "place_in_line": null, "pending": 3}));
}

#[test]
fn a_claim_on_the_room_of_anothers_victim_starts_when_that_grace_ends() {
    let service = with_queues(json!({"weight": 0}), json!({}), &[]);
    service.register("big", "root.a");
    service.heartbeat("n1", &[container("c", "big", 4)]);
    service.submit("first", "root.b", 0, single(2));
    let kill_at = service.plan()["claims"][0]["kill_at"].clone();
    service.advance("5s");
    service.submit("second", "root.b", 0, single(2));
    service.plan();
    let wait = waits(&service, "second", "claimed", &["leaving there have 10 s of grace left"]);
    assert_eq!(wait["starts_at"], kill_at);
}

#[test]
fn members_share_their_leads_reason_and_the_rest_needs_the_gang() {
    let service = with_queues(json!({}), json!({}), &["n1", "n2"]);
    let requests = json!({"a": gang(1, 4), "b": gang(1, 2), "c": single(1)});
    service
        .post("/v1/apps", json!({"id": "job", "app": {"queue": "root.a"}, "requests": requests}));
    let explain = || list(&service.get("/v1/apps/job/explain")["requests"]).to_vec();
    let all = explain();
    assert_eq!(pluck(&all, "/reason"), json!(["next_cycle", "next_cycle", "needs_gang"]));
    assert_eq!(pluck(&all, "/place_in_line"), json!([1, 1, null]));
    assert_says(text(&all[1]["text"]), &["n1 and n2 have room for a gang of 2 members (6 GPUs"]);

    let first = service.place().remove(0);
    service.obey(&["n1", "n2"]);
    service.put("/v1/apps/job/requests/d", single(1));
    service.exited("n1", &first, 1);
    waits(&service, "job", "needs_gang", &["gang is stopping", "not due to run again"]);
}

#[test]
fn every_moment_of_a_gangs_claim_and_grant_can_be_explained() {
    let service = gang_as_claimant(json!({}));
    service.put("/v1/apps/train/requests/main", gang(2, 4));
    service.put("/v1/apps/train/requests/more", gang(2, 2));
    let first = service.events().len();
    service.plan();
    service.see_through(&["n3", "n4"]);
    assert_eq!(service.usage("root.b"), 12);
    for at in first..=service.events().len() {
        service.get(&format!("/v1/apps/train/explain?at={at}"));
    }
}

#[test]
fn a_gang_that_could_never_fit_is_told_what_is_missing() {
    let service = with_queues(json!({}), json!({}), &[]);
    for (node, rack) in [("n1", "r1"), ("n2", "r2"), ("n3", "r2")] {
        let mut report = report(&[]);
        report["rack"] = json!(rack);
        service.post(&format!("/v1/nodes/{node}/heartbeat"), report);
    }
    let same = |label: &str| {
        let mut request = gang(3, 4);
        request["locality"] = json!({"same": label});
        request
    };
    let in_racks = "in one rack: rack r2 has room for 2 of the 3 members that need 4 GPUs; rack r1 \
                    has room for 1 of";
    let cases = [
        (json!({"a": gang(4, 3)}), "they have room for 3 of the 4 members that need 3 GPUs."),
        (json!({"a": gang(3, 4), "b": gang(1, 1)}), "(13 GPUs in all): they have only 12 GPUs."),
        (json!({"a": gang(1, 1), "b": gang(1, 5)}), "a member of request b. It asks for 5 GPUs,"),
        (json!({"a": same("rack")}), in_racks),
        (json!({"a": same("zone")}), "the label zone, and no node in use has that label."),
    ];
    for (number, (requests, words)) in cases.into_iter().enumerate() {
        let id = format!("job{number}");
        service
            .post("/v1/apps", json!({"id": id, "app": {"queue": "root.a"}, "requests": requests}));
        assert_eq!(waits(&service, &id, "no_node", &[words])["place_in_line"], Value::Null);
    }
    service.put("/v1/nodes/n3/cordon", json!({}));
    waits(&service, "job0", "no_node", &["room for 2 of", "leaves out 1 cordoned"]);
}

#[test]
fn a_max_is_held_against_the_whole_gang() {
    let service = with_queues(json!({"max": {"gpu": 6}}), json!({}), &["n1", "n2"]);
    service.submit("job", "root.a", 0, gang(2, 4));
    waits(&service, "job", "queue_max", &["(8 GPUs in all), and root.a has a max of 6 GPUs."]);
}

#[test]
fn the_floor_in_a_gangs_way_counts_all_of_its_victims() {
    let service = with_queues(json!({}), json!({}), &[]);
    service.register("sweep", "root.a");
    for node in ["n1", "n2", "n3"] {
        service.heartbeat(node, &singles(&format!("{node}-"), "sweep", 4));
    }
    service.submit("train", "root.b", 0, gang(2, 4));
    let floor = "root.a runs 12 GPUs against a fair share of 6 GPUs, and making room for a gang of 2 \
                 members (8 GPUs in all) would leave it with 4 GPUs, which its floor forbids.";
    waits(&service, "train", "victim_floor", &[floor, "with min.gpu = 8 on root.b gets it"]);
}

#[test]
fn a_victim_gang_is_weighed_and_protected_whole() {
    let service = gang_as_victim(json!({}));
    waits(&service, "one", "victim_floor", &["room for 4 GPUs would leave it with 0 GPUs"]);
    let service = gang_as_victim(json!({"weight": 0}));
    waits(&service, "one", "next_cycle", &["2 containers on n1 and n2 (which takes 1 whole gang)"]);
    let service = gang_as_victim(json!({"weight": 0, "min_runtime": "1m"}));
    waits(&service, "one", "protected", &["for another 50 s. A gang is taken whole"]);
}

#[test]
fn a_higher_priority_waits_for_its_timeout_and_a_lower_is_told_of_it() {
    let queue = json!({"fair_share_timeout": "60s", "fair_share_threshold": 0});
    let service = with_queues(queue, json!({}), &["n1"]);
    service.submit("low", "root.a", -1, json!({"resources": {"gpu": 4}, "count": 2}));
    service.plan();
    service.submit("high", "root.a", 5, single(4));
    service.advance("20s");
    let clock = "has priority 5, above others that run there, and may preempt them in 40 s.";
    waits(&service, "high", "timeout", &[clock, "number 1 of 2 in line in root.a."]);
    let outranked = "At priority -1, its app has no share while one of priority 5 runs or waits";
    waits(&service, "low", "not_starved", &[outranked, "number 2 of 2"]);
}

#[test]
fn the_places_in_line_are_the_order_in_which_apps_are_served() {
    for policy in ["drf", "fifo"] {
        let service = with_queues(json!({"policy": policy}), json!({}), &[]);
        let apps = [("holder", 0), ("low", -1), ("early", 0), ("high", 1), ("late", 0)];
        for (app, priority) in apps {
            service.submit(app, "root.a", priority, single(2));
        }
        service.submit("elsewhere", "root.a", 9, single(9));
        service.heartbeat("n1", &[container("c", "holder", 4)]);
        let mut in_line =
            apps.map(|(app, _)| (service.wait_of(app)["place_in_line"].as_u64(), app));
        in_line.sort();
        assert_eq!(in_line.map(|(place, _)| place), [1, 2, 3, 4, 5].map(Some));
        ["n2", "n3", "n4"].iter().for_each(|node| drop(service.heartbeat(node, &[])));
        let served = pluck(list(&service.plan()["placements"]), "/app");
        assert_eq!(served, json!(in_line.map(|(_, app)| app)), "{policy}");
    }
}

#[test]
fn a_reservation_gives_its_start_time_and_the_limit_that_would_get_past_it() {
    let service = with_queues(json!({"preemptable": false}), json!({}), &["n1", "n2"]);
    let limited = |limit: &str| json!({"resources": {"gpu": 3}, "count": 1, "time_limit": limit});
    service.submit("short", "root.a", 0, limited("10m"));
    service.submit("long", "root.a", 0, limited("1h"));
    let began = time(&service.plan()["at"]);
    service.obey(&["n1", "n2"]);
    service.submit("train", "root.b", 0, gang(2, 4));
    service.plan();
    let wait = waits(&service, "train", "victim_floor", &["reserved n1 and n2, and starts by"]);
    assert_eq!(time(&wait["starts_at"]).duration_since(began).as_secs(), 3_615);
    assert_eq!(wait["place_in_line"], Value::Null);

    let closed = "is reserved for a gang, and open only to work with a time limit of up to 60 min.";
    let mut pair = gang(2, 1);
    service.submit("small", "root.a", 0, single(1));
    service.submit("pair", "root.a", 0, pair.clone());
    assert_says(text(&service.wait_of("small")["text"]), &[closed]);
    assert_says(text(&service.wait_of("pair")["text"]), &["on n1 and n2", closed]);
    pair["time_limit"] = json!("60m");
    service.submit("brief", "root.a", 0, pair);
    waits(&service, "brief", "next_cycle", &[]);
}

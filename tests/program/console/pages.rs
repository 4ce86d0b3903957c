//! What the console's pages say, and to whom.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{config, contended};
use crate::support::fixtures::console::{HOSTILE, hostile, path_of, preempted};
use crate::support::fixtures::tenants::two_tenants;
use crate::support::tokens::get;
use crate::support::{Service, sql, text};

#[test]
fn a_preemption_is_told_in_full() {
    let (service, path) = preempted();
    let record = service.get(&format!("/v1{path}"));
    let page = service.unlogged(|| service.page(&path));
    page.says(&[
        "greedy gave up 2 GPUs for starving",
        text(&record["reason"]["text"]),
        text(&service.get(&format!("/v1{path}/alternatives"))["text"]),
        text(&service.get(&format!("/v1{path}/verification"))["hash"]),
        "✓ verified",
        "greedy 2 GPUs this victim After",
        "starving 2 GPUs claimant",
        "root.b starved queue 0 GPUs → 2 GPUs share 2 GPUs",
        "root.a floor held queue 4 GPUs → 2 GPUs share 2 GPUs",
        "Warned, with 15 s of grace",
        "The claimant got its container",
    ]);
    let then = service.page(&page.link("The queues at that moment"));
    then.says(&["This is the past", "4 / 2 GPUs", "Nothing has been preempted"]);
}

#[test]
fn a_crowded_node_is_drawn_by_app_with_its_scarcest_resource_first() {
    let service = contended();
    let (size, capacity) = (json!({"gpu": 1, "vcores": 1}), json!({"gpu": 64, "vcores": 10}));
    let running =
        (0..10).map(|id| json!({"id": format!("c{id}"), "app": "greedy", "resources": size}));
    let report = json!({"capacity": capacity, "containers": running.collect::<Value>()});
    service.delete("/v1/apps/starving/requests/main");
    service.delete("/v1/nodes/n1");
    service.post("/v1/nodes/n2/heartbeat", report);
    service.put("/v1/apps/starving/requests/both", json!({"resources": size, "count": 1}));
    service.page(&path_of(&service.plan()["preemptions"][0])).says(&[
        "10 vcores in all Before greedy ×9, 9 vcores, stays",
        "Other resources 64 GPUs in all",
        "free 54 GPUs",
    ]);
}

#[test]
fn what_never_happened_is_shown_as_planned() {
    let service = contended();
    let path = path_of(&service.plan()["preemptions"][0]);
    service.page(&path).says(&["greedy is to give up", "this victim Planned"]);
    service.heartbeat("n2", &[]);
    service.plan();
    service.page(&path).says(&["It was spared", "this victim Planned"]);
}

#[test]
fn a_damaged_log_fails_the_verification_and_leaves_the_record() {
    let (service, path) = preempted();
    sql(&service.database, "UPDATE events SET actor = 'nobody' WHERE seq = 2");
    let phrases =
        ["✕ failed verification", "Event 2 is at fault", "cannot be worked out", "floor held"];
    service.page(&path).says(&phrases);
    service.page("/queues/root.a").says(&["cannot be worked out", "Settings in effect"]);
}

#[test]
fn the_tree_marks_starved_and_protected_queues_and_folds_the_rest() {
    let (service, mut config) = (Service::manual(), config());
    config["queues"]["root.a"] = json!({"preemptable": false, "max": {"gpu": 4}});
    config["queues"]["root.b"] = json!({"min": {"gpu": 1}});
    for team in 0..1_000 {
        config["queues"][format!("root.teams.t{team}")] = json!({});
    }
    service.contend(config);
    service.plan();
    let page = service.page("/");
    page.says(&[
        "b starved 1 app · weight 1 0 / 2 GPUs min 1 GPU · waits for 2 GPUs a protected",
        "4 / 2 GPUs max 4 GPUs",
        "960 more queues",
    ]);
    assert!(page.text.contains(r#"<details class="branch">"#) && !page.text.contains(" open"));
    let why = service.get("/v1/apps/starving/explain");
    service.page("/apps/starving").says(&["Why it waits", text(&why["requests"][0]["text"])]);
}

#[test]
fn a_chart_follows_the_log() {
    let (service, path) = preempted();
    // An hour is 360 steps of 10 s, and 4 GPUs fall to 2 in the fifth.
    let hour = service.page("/queues/root.a?period=1d");
    assert!(hour.text.contains(r#"class="usage" d="M0 0.0H5V100.0H360""#), "{}", hour.text);
    assert!(hour.text.contains(&format!(r#"<svg x="0.83%"><a href="{path}""#)), "{}", hour.text);

    let latest = service.page(&hour.link("5m"));
    assert!(!latest.text.contains(&path));
    latest.says(&["highest sample 2 GPUs"]);
    service.page(&latest.link("← Earlier")).says(&["This is the past"]);
    Service::manual().page("/queues/root.default").says(&["no unfinished app"]);
}

#[test]
fn names_stay_text() {
    let service = hostile();
    let record = path_of(&service.items("/v1/preemptions")[0]);
    let name: String = url::form_urlencoded::byte_serialize(HOSTILE.as_bytes()).collect();
    let name = name.replace('+', "%20");
    let named = [
        "/queues/root.",
        "/apps/",
        "/nodes/",
        "/preemptions?user=",
        "/jobs?user=",
        "/usage?user=",
        "/search?q=",
    ]
    .map(|at| format!("{at}{name}"));
    for path in named.iter().map(String::as_str).chain(["/", "/nodes", "/apps?id=..", &record]) {
        let page = service.page(path).text;
        assert!(page.contains("&lt;i x=&quot;y&quot;&gt;'&amp;amp;"), "{path}");
        assert!(!page.contains("<i x") && !page.contains(r#"x="y""#), "{path}");
    }
}

#[test]
fn an_error_is_a_page_that_names_its_cause() {
    let service = contended();
    for (path, status, cause) in [
        ("/apps/%3Cb%3E", 404, "there is no app &quot;&lt;b&gt;&quot;"),
        ("/queues/root.c", 404, "there is no queue"),
        ("/nodes/n9", 404, "there is no node"),
        ("/jobs?state=done", 422, "unknown variant"),
        ("/usage?from=2026-01-02&to=2026-01-01", 422, "is after to"),
        ("/preemptions?from=2026-01-02&to=2026-01-01", 422, "is after to"),
        ("/preemptions/7", 404, "there is no preemption"),
        ("/nowhere", 404, "there is no route"),
        ("/?at=99", 422, "the log ends at event"),
        ("/queues/root?period=soon", 422, "is not a duration"),
        ("/preemptions?ap=x", 422, "unknown field"),
    ] {
        let reply = service.send(&format!("GET {path}"), &[("accept", "text/html")], "");
        reply.html(status).says(&[cause]);
    }
}

#[test]
fn a_client_sees_no_name_of_another_tenant() {
    let two_tenants = two_tenants();
    let service = &two_tenants.service;
    let record = path_of(&get(service, &two_tenants.admin, "/v1/preemptions").ok()["items"][0]);
    for (token, own, other) in
        [(&two_tenants.alice, "alice", "bob"), (&two_tenants.bob, "bob", "alice")]
    {
        for path in [
            "/",
            "/queues/root",
            "/nodes/n1",
            "/jobs",
            "/preemptions",
            &format!("/apps/{own}-app"),
            &record,
        ] {
            let page = get(service, token, path).html(200).text;
            assert!(
                page.contains(&format!("{own}-app")) && !page.contains(other),
                "{path}: {page}"
            );
        }
        get(service, token, &format!("/apps/{other}-app")).html(404);
        get(service, token, &format!("/apps?id={other}-app")).html(404);
    }
    get(service, &two_tenants.bob, &record).says(&["other tenants 4 GPUs stays"]);
    get(service, &two_tenants.carol, &record).html(404);
    get(service, &two_tenants.bob, "/nodes/n1").says(&["Not shown: 2 containers of other tenants"]);
}

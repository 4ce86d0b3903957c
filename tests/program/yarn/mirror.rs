//! `evenhand yarn mirror` beside a cluster that changes, misleads and fails.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::external::resource_manager::{
    Answer, App, CONFIG, ResourceManager, body, cluster,
};
use crate::support::{
    Service, assert_has, evenhand, eventually, failure, list, pluck, serve_failure, sqlite, text,
    time,
};

const N1: &str = "n1:8041";
const N2: &str = "n2:8041";
const HOG: App = App {
    id: "hog",
    queue: "root.a",
    containers: &[("h1", N1), ("h2", N1), ("h3", N1), ("h4", N1)],
    wants: 0,
};
const NEWCOMER: App = App { id: "newcomer", queue: "b", containers: &[], wants: 1 };
const HOGS_CONTAINERS: &str = "apps/hog/appattempts/second/containers";

fn contended() -> (ResourceManager, Service) {
    let yarn = ResourceManager::new(cluster(&[N1], &[HOG, NEWCOMER]));
    let mirror = yarn.mirror(CONFIG, &[]);
    (yarn, mirror)
}

fn queue(mirror: &Service, name: &str) -> Value {
    mirror.items("/v1/queues").into_iter().find(|queue| queue["name"] == name).unwrap_or_default()
}

fn containers(mirror: &Service, node: &str) -> Vec<String> {
    let node = mirror.get(&format!("/v1/nodes/{node}"));
    let mut ids: Vec<_> =
        list(&node["containers"]).iter().map(|it| text(&it["id"]).into()).collect();
    ids.sort();
    ids
}

fn advice(mirror: &Service) -> Value {
    mirror.post("/v1/plans", json!({"dry_run": true}))
}

#[track_caller]
fn assert_gap(mirror: &Service, words: &str) {
    let status = mirror.get("/v1/mirror");
    assert!(status["stale"] == false && status["gaps"].to_string().contains(words), "{status}");
}

/// Only what was seen is in the log, and the log verifies.
#[track_caller]
fn assert_decided_nothing(mirror: &Service) {
    let seen = "configured queue_made queue_removed node_joined node_changed node_removed \
        app_registered app_admitted app_finished request_made request_changed request_withdrawn \
        node_cordoned node_uncordoned container_adopted container_ended starvation_changed";
    for event in mirror.events() {
        assert!(seen.split(' ').any(|kind| event["type"] == kind), "{event}");
        assert!(
            event["type"] != "container_ended" || event["data"]["cause"] == "exited",
            "{event}"
        );
    }
    let verified = evenhand().args(["verify", "--database", &mirror.database]).output().unwrap();
    assert!(verified.status.success(), "{verified:?}");
}

#[test]
fn it_shows_shares_starvation_and_advice_and_carries_nothing_out() {
    let (yarn, mirror) = contended();
    let share = json!({"memory_mb": 2048, "vcores": 2});
    assert_has(&queue(&mirror, "root.a"), json!({"usage": {"vcores": 4}, "fair_share": share}));
    assert_has(&queue(&mirror, "root.b"), json!({"pending": {"vcores": 1}, "starved": true}));
    assert_eq!(mirror.get("/v1/containers/h1")["master"], true);
    assert_has(&mirror.get("/v1/apps/newcomer")["requests"], json!([{"master": true}]));
    assert_eq!(mirror.get("/v1/apps/newcomer/explain")["requests"][0]["reason"], "next_cycle");

    mirror.unlogged(|| {
        let victim = json!({"victim": {"app": "hog", "master": false}});
        assert_has(&advice(&mirror)["preemptions"], json!([victim]));
        let plan = evenhand().args(["plan", "--url", &mirror.url]).output().unwrap().stdout;
        assert!(String::from_utf8(plan).unwrap().contains("1 container would be preempted"));
        let page = mirror.send("GET /mirror", &[], "").text;
        assert!(page.contains("Would stop") && page.contains("None of it has happened"), "{page}");
        assert!(mirror.send("GET /", &[], "").text.contains("Read-only mirror"));
        yarn.await_poll();
    });
    assert_decided_nothing(&mirror);
    assert!(yarn.script().calls.iter().all(|(call, _)| call.starts_with("GET /ws/v1/cluster/")));
}

#[test]
fn every_write_is_refused_as_one_to_a_mirror() {
    let (_yarn, mirror) = contended();
    let heartbeat = json!({"capacity": {"vcores": 1}, "containers": []});
    let request = json!({"resources": {"vcores": 1}, "count": 1});
    mirror.unlogged(|| {
        for (call, body) in [
            ("PUT /v1/config", json!({})),
            ("POST /v1/apps", json!({"app": {"queue": "root.a"}})),
            ("PUT /v1/apps/new", json!({"queue": "root.a"})),
            ("DELETE /v1/apps/hog", Value::Null),
            ("PUT /v1/apps/hog/requests/more", request),
            ("DELETE /v1/apps/hog/requests/more", Value::Null),
            ("PUT /v1/apps/hog/resource-requests", json!([])),
            ("DELETE /v1/containers/h1", Value::Null),
            ("POST /v1/nodes/n1:8041/heartbeat", heartbeat),
            ("DELETE /v1/nodes/n1:8041", Value::Null),
            ("POST /v1/plans", json!({"dry_run": false})),
        ] {
            let problem = mirror.call(call, &body).problem(403);
            assert!(text(&problem["detail"]).contains("read-only mirror"), "{call}: {problem}");
        }
    });
}

#[test]
fn apps_nodes_and_containers_come_and_go_without_a_kill() {
    let (yarn, mirror) = contended();
    yarn.show(cluster(&[N2], &[App { containers: &[("h1", N2)], ..HOG }]));
    assert_eq!(pluck(&mirror.items("/v1/nodes"), "/id"), json!([N2]));
    assert_eq!(containers(&mirror, N2), ["h1"]);
    assert_eq!(pluck(&mirror.items("/v1/apps?finished=true"), "/id"), json!(["newcomer"]));

    yarn.show(cluster(&[], &[]));
    assert!(mirror.items("/v1/apps").is_empty() && mirror.items("/v1/nodes").is_empty());

    // As after a restart of the ResourceManager, which lists nothing until it has recovered.
    for _ in 0..2 {
        yarn.show(cluster(&[N1], &[HOG]));
        assert_eq!(queue(&mirror, "root.a")["usage"]["vcores"], 4);
        mirror.unlogged(|| yarn.await_poll());
        yarn.show(cluster(&[N1], &[]));
    }
    assert_decided_nothing(&mirror);
}

#[test]
fn a_moved_app_takes_its_usage_along_even_to_a_queue_that_the_file_lacks() {
    let (yarn, mirror) = contended();
    for name in ["root.b", "root.users.ada", "root.a"] {
        yarn.show(cluster(&[N1], &[App { queue: name, ..HOG }]));
        assert_eq!(queue(&mirror, name)["usage"]["vcores"], 4, "{name}");
        assert_eq!(queue(&mirror, "root")["usage"]["vcores"], 4, "{name}");
        assert!(text(&mirror.get("/v1/containers/h2")["app"]).starts_with("hog~"));
        mirror.unlogged(|| yarn.await_poll());
    }
    assert_eq!(queue(&mirror, "root.users"), Value::Null);

    yarn.show(cluster(&[N1], &[App { queue: "root", ..HOG }]));
    assert_gap(&mirror, "hog: counted for no queue");
    assert_eq!(containers(&mirror, N1).len(), 4);
    mirror.unlogged(|| yarn.await_poll());
    assert_decided_nothing(&mirror);
}

#[test]
fn a_short_name_finds_its_leaf_and_an_app_over_the_limit_is_held() {
    let yarn = ResourceManager::new(cluster(&[N1], &[App { queue: "b", ..HOG }, NEWCOMER]));
    let mirror = yarn.mirror("[queues.\"root.team.b\"]\nmax_running_apps = 1", &[]);
    assert_eq!(mirror.get("/v1/apps/newcomer")["queue"], "root.team.b");
    let explained = mirror.get("/v1/apps/newcomer/explain");
    assert_eq!(explained["requests"][0]["reason"], "max_running_apps");
}

#[test]
fn room_that_no_listed_container_explains_is_not_free_and_is_no_victim() {
    let (yarn, mirror) = contended();
    let mut gone = cluster(&[N1], &[HOG, NEWCOMER]);
    gone.remove("apps/hog/appattempts");
    let mut hidden = gone.clone();
    let app = json!({"id": "hog", "queue": "a", "state": "RUNNING", "runningContainers": -1});
    hidden.insert("apps".into(), body(json!({"apps": {"app": app}})));

    yarn.show(gone);
    assert_eq!(pluck(&mirror.items("/v1/apps"), "/id"), json!(["newcomer"]));
    assert_eq!(containers(&mirror, N1), ["unlisted@n1:8041"]);
    assert_has(&advice(&mirror), json!({"placements": [], "preemptions": []}));
    yarn.show(hidden);
    assert_gap(&mirror, "view rights");
    assert_eq!(mirror.get("/v1/nodes/n1:8041")["usage"]["vcores"], 4);

    yarn.show(cluster(&[N1], &[App { containers: &[("h1", N1), ("h2", N2)], ..HOG }]));
    assert_gap(&mirror, "h2: left out");
    assert_eq!(containers(&mirror, N1), ["h1"]);
    assert_decided_nothing(&mirror);
}

#[test]
fn an_app_whose_call_fails_keeps_its_containers_until_its_usage_changes() {
    let yarn = ResourceManager::new(cluster(&[N1], &[HOG]));
    let mirror = yarn.mirror(CONFIG, &["--timeout", "1s"]);
    let failing = |hog, answer| {
        let mut answers = cluster(&[N1], &[hog]);
        answers.insert(HOGS_CONTAINERS.into(), answer);
        answers
    };
    for (answer, why) in [
        (Answer::Status(500), "answered 500"),
        (Answer::Body("<html>".into()), "not JSON"),
        (Answer::Silence, "in time"),
    ] {
        mirror.unlogged(|| yarn.show(failing(HOG, answer)));
        assert_gap(&mirror, why);
    }
    yarn.show(failing(App { containers: &HOG.containers[..3], ..HOG }, Answer::Status(403)));
    assert_eq!(containers(&mirror, N1), ["estimated:hog@n1:8041"]);
    assert_eq!(queue(&mirror, "root.a")["usage"]["vcores"], 3);

    yarn.show(cluster(&[N1], &[HOG]));
    assert_eq!(containers(&mirror, N1), ["h1", "h2", "h3", "h4"]);
    assert_eq!(mirror.get("/v1/mirror")["gaps"], json!([]));
}

#[test]
fn in_an_outage_the_picture_and_its_time_stand_still_and_say_so() {
    let yarn = ResourceManager::new(cluster(&[N1], &[HOG, NEWCOMER]));
    let mirror = yarn.mirror(&format!("node_timeout = \"100ms\"\n{CONFIG}"), &[]);
    let since = || time(&queue(&mirror, "root.b")["clocks"]["fair_share"]);
    let page = |path: &str| mirror.send(&format!("GET {path}"), &[], "").text;
    assert!(page("/metrics").contains("evenhand_mirror_up 1"));

    yarn.always(Some(Answer::Status(503)));
    let (began, status) = (since(), mirror.get("/v1/mirror"));
    assert!(status["stale"] == true && text(&status["error"]).contains("503"), "{status}");
    mirror.unlogged(|| {
        std::thread::sleep(Duration::from_millis(1200));
        assert_has(&advice(&mirror), json!({"at": status["as_of"], "preemptions": [{}]}));
    });
    assert!(mirror.get("/v1/mirror")["age_seconds"].as_f64().unwrap() > 1.0);
    assert!(page("/metrics").contains("evenhand_mirror_up 0"));
    assert!(page("/apps/hog").contains("Stale mirror"));
    for command in [&["queues"][..], &["why", "hog"]] {
        let output = evenhand().args(command).args(["--url", &mirror.url]).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("the mirror is stale"));
    }
    assert_eq!(mirror.log().matches("the last picture stays").count(), 1);

    yarn.always(None);
    assert_has(&mirror.get("/v1/mirror"), json!({"stale": false, "error": null}));
    assert!(since().duration_since(began).as_millis() >= 1200, "nobody saw it starve meanwhile");
    assert_decided_nothing(&mirror);
}

#[test]
fn a_restart_serves_the_last_picture_and_survives_a_file_that_drops_a_leaf() {
    let folder = tempfile::tempdir().unwrap();
    let (file, database) = (folder.path().join("queues.toml"), sqlite(folder.path()));
    let yarn = ResourceManager::new(cluster(&[N1], &[HOG]));
    std::fs::write(&file, CONFIG).unwrap();
    let flags = ["yarn", "mirror", "--poll", "20ms", "--resource-manager", &yarn.url, "--config"];
    let mut mirror =
        Service::on(folder, database, &[&flags[..], &[file.to_str().unwrap()]].concat());
    yarn.await_poll();

    yarn.always(Some(Answer::Redirect(None)));
    mirror.restart();
    assert_has(&mirror.get("/v1/mirror"), json!({"stale": true, "source": null}));
    assert_eq!(containers(&mirror, N1).len(), 4);

    std::fs::write(&file, "[queues.\"root.b\"]").unwrap();
    mirror.restart();
    yarn.always(None);
    assert_eq!(queue(&mirror, "root.a")["usage"]["vcores"], 4);
    assert_decided_nothing(&mirror);
}

#[test]
fn credentials_go_to_the_addresses_that_were_named_and_to_no_other() {
    let active = ResourceManager::new(cluster(&[N1], &[HOG]));
    let standby = ResourceManager::new(Default::default());
    standby.script().always = Some(Answer::Redirect(Some(active.url.clone())));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "Cookie: hadoop.auth=first\n").unwrap();
    let flags = ["--user", "ops & co", "--headers", file.path().to_str().unwrap()];
    let shown = |yarn: &ResourceManager| {
        let (call, headers) = yarn.script().calls.last().cloned().unwrap();
        let cookie = headers.get("cookie").map(|it| it.to_str().unwrap().to_owned());
        (call.contains("user.name=ops+%26+co"), cookie.unwrap_or_default())
    };

    let mirror = standby.mirror(CONFIG, &flags);
    assert_eq!(containers(&mirror, N1).len(), 4);
    assert_eq!(shown(&standby), (true, "hadoop.auth=first".into()));
    let is_bare = |(call, headers): &(String, axum::http::HeaderMap)| {
        !call.contains("user.name") && !headers.contains_key("cookie")
    };
    assert!(active.script().calls.iter().all(is_bare));
    active.always(Some(Answer::Status(401)));
    assert!(text(&mirror.get("/v1/mirror")["error"]).contains("until --resource-manager names it"));
    drop(mirror);

    active.script().always = None;
    let mirror =
        standby.mirror(CONFIG, &[&flags[..], &["--resource-manager", &active.url]].concat());
    std::fs::write(&file, "Cookie: hadoop.auth=second\n").unwrap();
    active.await_poll();
    assert_eq!(shown(&active), (true, "hadoop.auth=second".into()));

    standby.script().answers = cluster(&[N2], &[]);
    standby.script().always = None;
    active.script().always = Some(Answer::Redirect(None));
    let source = json!(format!("{}/", standby.url));
    eventually("the failover", || (mirror.get("/v1/mirror")["source"] == source).then_some(()));
    assert!(!mirror.log().contains("hadoop.auth"));
}

#[test]
fn a_reply_that_is_no_picture_changes_nothing() {
    let (yarn, mirror) = contended();
    for (answer, why) in [
        (Answer::Redirect(None), "is a standby"),
        (Answer::Redirect(Some(yarn.url.clone())), "is a standby"),
        (
            Answer::Body("Can not find any active RM. Will retry in next 3 seconds.".into()),
            "standby",
        ),
        (Answer::Body(String::new()), "not JSON"),
        (Answer::Body(r#"{"nodes": {"node": [{"id": "n1"#.into()), "cannot be read"),
        (body(json!({"RemoteException": {"message": "no"}})), "cannot be read"),
        (Answer::Status(401), "--user"),
    ] {
        mirror.unlogged(|| yarn.always(Some(answer)));
        let status = mirror.get("/v1/mirror");
        assert!(text(&status["error"]).contains(why), "{why}: {status}");
    }
}

#[test]
fn at_most_eight_calls_are_under_way() {
    let ids: Vec<_> = (0..40).map(|n| format!("app-{n}")).collect();
    let apps: Vec<_> = ids.iter().map(|id| App { id, ..HOG }).collect();
    let yarn = ResourceManager::new(cluster(&[], &apps));
    assert_eq!(yarn.mirror(CONFIG, &[]).items("/v1/apps").len(), 40);
    assert!(yarn.script().most_under_way <= 8);
}

#[test]
fn a_mirror_and_a_scheduler_do_not_share_a_database() {
    let (yarn, mut mirror) = contended();
    mirror.process.terminate();
    assert!(serve_failure(&mirror.database).contains("the log of a mirror"));

    let mut scheduler = Service::manual();
    scheduler.register("etl", "root.default");
    scheduler.call("GET /v1/mirror", &Value::Null).problem(404);
    scheduler.process.terminate();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, CONFIG).unwrap();
    let start = |url: &str| {
        let mut command = evenhand();
        command.args(["yarn", "mirror", "--listen", "127.0.0.1:0", "--resource-manager", url]);
        failure(command.args(["--database", &scheduler.database, "--config"]).arg(file.path()))
    };
    assert!(start(&yarn.url).contains("the log of a scheduler"));
    let refusal = start(&yarn.url.replace("//", "//me:secret@"));
    assert!(refusal.contains("with no user") && !refusal.contains("secret"), "{refusal}");
}

#[test]
fn an_instance_that_cannot_write_does_not_judge_where_an_app_goes() {
    let yarn = ResourceManager::new(cluster(&[N1], &[]));
    let mirror = yarn.mirror(CONFIG, &[]);
    mirror.call("PUT /v1/apps/unplaced", &json!({})).problem(403);
    mirror.call("POST /v1/apps", &json!({"app": {}})).problem(403);
}

/// Changes the JSON that the ResourceManager gives for `path`.
fn edited(path: &str, edit: impl FnOnce(String) -> String) -> BTreeMap<String, Answer> {
    let mut answers = cluster(&[N1], &[HOG, NEWCOMER]);
    let Some(Answer::Body(text)) = answers.remove(path) else { panic!("{path} has no body") };
    answers.insert(path.into(), Answer::Body(edit(text)));
    answers
}

#[test]
fn nothing_is_advised_on_a_node_while_it_is_being_decommissioned() {
    let (yarn, mirror) = contended();
    yarn.show(edited("nodes", |nodes| nodes.replace("RUNNING", "DECOMMISSIONING")));
    assert_has(&advice(&mirror), json!({"placements": [], "preemptions": []}));
    mirror.unlogged(|| yarn.await_poll());
    yarn.show(cluster(&[N1], &[HOG, NEWCOMER]));
    assert_eq!(list(&advice(&mirror)["preemptions"]).len(), 1);
    assert_decided_nothing(&mirror);
}

#[test]
fn hidden_apps_and_missing_asks_are_gaps() {
    let (yarn, mirror) = contended();
    assert_eq!(mirror.get("/v1/mirror")["gaps"], json!([]));
    yarn.show(edited("apps", |_| r#"{"apps": null}"#.into()));
    assert_gap(&mirror, "filter-entity-list-by-user");
    yarn.show(edited("apps", |apps| apps.replace("resourceRequests", "unknown")));
    assert_gap(&mirror, "no asks are listed");
}

#[test]
fn the_refresh_of_an_old_standby_is_followed() {
    let active = ResourceManager::new(cluster(&[N1], &[HOG]));
    let standby = ResourceManager::new(Default::default());
    standby.script().always = Some(Answer::Refresh(active.url.clone()));
    assert_eq!(containers(&standby.mirror(CONFIG, &[]), N1).len(), 4);
}

#[test]
fn cores_that_yarn_has_overcommitted_stand_in_nobodys_way() {
    let mut answers = cluster(&[N1], &[HOG, NEWCOMER]);
    let node = json!({"id": N1, "state": "RUNNING", "usedMemoryMB": 4096, "usedVirtualCores": 4, "availableVirtualCores": -3});
    answers.insert("nodes".into(), body(json!({"nodes": {"node": [node]}})));
    let yarn = ResourceManager::new(answers);
    let mirror = yarn.mirror(&format!("ignored_resources = ['vcores']\n{CONFIG}"), &[]);
    assert_eq!(list(&advice(&mirror)["preemptions"]).len(), 1);
    mirror.unlogged(|| yarn.await_poll());
}

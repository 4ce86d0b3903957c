//! The configuration, by `PUT` and from a file.

use std::fs;

use serde_json::json;

use crate::support::fixtures::clusters::{self, idle};
use crate::support::{JSON, Service, assert_has, database, evenhand, failure, list, pluck, text};

fn queues(service: &Service) -> serde_json::Value {
    pluck(&service.items("/v1/queues"), "/name")
}

#[test]
fn a_put_replaces_the_whole_and_implies_ancestors() {
    let service = Service::manual();
    assert_eq!(queues(&service), json!(["root", "root.default"]));
    service.put("/v1/config", clusters::config());
    let etl = json!({"weight": 2.5, "max": {"memory_mb": "50%", "gpu": 4}});
    let config = json!({"node_timeout": "never", "queues": {"root.prod.etl": etl}});
    service.put("/v1/config", config.clone());
    assert_eq!(queues(&service), json!(["root", "root.prod", "root.prod.etl"]));
    assert_has(&service.get("/v1/config"), config);
    service.unlogged(|| service.put("/v1/config", service.get("/v1/config")));
}

#[test]
fn the_etag_is_the_seq_of_the_event_and_if_match_is_honoured() {
    let mut service = idle();
    let etag =
        |service: &Service| service.send("GET /v1/config", &[], "").header("etag").to_owned();
    let put = |if_match: &str, wait: &str| {
        let mut config = clusters::config();
        config["locality_wait"] = json!(wait);
        service.send("PUT /v1/config", &[JSON, ("if-match", if_match)], config.to_string())
    };
    let first = etag(&service);
    let second = put(&first, "1s").header("etag").to_owned();
    assert_eq!(second, format!("\"{}\"", service.events().len()));
    service.unlogged(|| put(&first, "2s")).problem(412);
    put(&format!("{first}, {second}"), "3s").ok();
    let last = put("*", "4s").header("etag").to_owned();

    service.restart();
    assert_eq!(etag(&service), last);
    assert_eq!(service.get("/v1/config")["locality_wait"], "4s");
}

#[test]
fn an_unfinished_app_keeps_its_leaf() {
    let service = idle();
    for leaf in ["root.b", "root.a.child"] {
        let config = json!({"queues": {leaf: {}}});
        let problem = service.unlogged(|| service.call("PUT /v1/config", &config)).problem(409);
        assert!(text(&problem["detail"]).contains("etl"), "{problem}");
    }
    service.delete("/v1/apps/etl");
    service.put("/v1/config", json!({"queues": {"root.b": {}}}));
    assert_eq!(queues(&service), json!(["root", "root.b"]));
}

#[test]
fn the_file_is_applied_only_when_it_has_changed() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("evenhand.toml");
    fs::write(&file, "[queues.'root.first']").unwrap();
    let mut service = Service::with(&["--manual", "--config", file.to_str().unwrap()]);
    assert_eq!(queues(&service), json!(["root", "root.first"]));

    service.put("/v1/config", json!({"queues": {"root.put": {}}}));
    service.restart();
    assert_eq!(queues(&service), json!(["root", "root.put"]));

    fs::write(&file, "[queues.'root.second']").unwrap();
    service.restart();
    assert_eq!(queues(&service), json!(["root", "root.second"]));
}

#[test]
fn a_bad_file_stops_the_start_and_names_the_field() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("evenhand.toml");
    for (toml, named) in [
        ("node_timeout = 10", "node_timeout"),
        ("[queues.root]\ngrase = '1s'", "grase"),
        ("[queues.'root.a']\nweight = -1", "weight"),
        ("[queues.'root.a']\nweight = nan", "weight"),
        ("[queues.prod]", "root.prod"),
        ("[queues", "line 1"),
    ] {
        fs::write(&file, toml).unwrap();
        let mut serve = evenhand();
        serve.args(["serve", "--listen", "127.0.0.1:0", "--database", &database(folder.path())]);
        let error = failure(serve.arg("--config").arg(&file));
        assert!(error.contains(named) && error.contains("evenhand.toml"), "{toml}: {error}");
    }
}

#[test]
fn a_queue_that_is_given_twice_is_refused() {
    let body = r#"{"queues": {"root.a": {"weight": 1}, "root.a": {"weight": 2}}}"#;
    let reply = Service::manual().send("PUT /v1/config", &[JSON], body);
    assert_eq!(reply.problem(422)["field"], "queues");
}

#[test]
fn a_put_that_hopes_to_be_a_dry_run_is_refused() {
    let service = Service::manual();
    let put = || service.call("PUT /v1/config?dry_run=true", &clusters::config());
    assert_eq!(service.unlogged(put).problem(422)["field"], "dry_run");
}

const MISTYPED: &str = "[queues.'root.a']
max = { gpus = 2, vcores = 4 }
min = { gpu = 1 }
[queues.root.on_demand]
min = { gpus = '10%' }
";

#[test]
fn a_put_warns_of_resources_that_no_node_has_and_its_reply_can_be_sent_back() {
    let service = Service::manual();
    let put = || service.send("PUT /v1/config", &[("content-type", "application/toml")], MISTYPED);
    let gpus = json!(["queues.root.on_demand.min.gpus", "queues.root.a.max.gpus"]);
    assert_eq!(pluck(list(&put().ok()["warnings"]), "/fields"), json!([gpus]));

    service.heartbeat("n1", &[]);
    let mut reply = put().ok();
    let warnings = list(&reply["warnings"]);
    assert_eq!(pluck(warnings, "/fields"), json!([gpus, ["queues.root.a.max.vcores"]]));
    assert!(text(&warnings[0]["text"]).ends_with("The nodes have gpu."), "{reply}");
    assert_eq!(service.unlogged(|| service.put("/v1/config", reply.clone())), reply);
    reply["grase"] = json!("1s");
    assert_eq!(service.call("PUT /v1/config", &reply).problem(422)["field"], "grase");

    let xml =
        "<allocations><queue name='a'><maxResources>vcores=4</maxResources></queue></allocations>";
    let reply = service.send("PUT /v1/config", &[("content-type", "text/xml")], xml).ok();
    assert_eq!(list(&reply["warnings"]).last().unwrap()["resource"], "vcores");

    let sound = json!({"queues": {"root.a": {"max": {"gpu": 2}}}});
    let reply = service.call("PUT /v1/config", &sound);
    assert_eq!(reply.text, service.send("GET /v1/config", &[], "").text);
}

#[test]
fn check_and_apply_warn_of_resources_that_no_node_has() {
    let (service, folder) = (idle(), tempfile::tempdir().unwrap());
    let file = folder.path().join("evenhand.toml");
    fs::write(&file, MISTYPED).unwrap();
    // The second `apply` changes nothing.
    for action in ["check", "apply", "apply"] {
        let mut command = evenhand();
        let output = command.args(["config", action, "--url", &service.url]).arg(&file).output();
        let output = output.unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{said}");
        assert_eq!(said.matches("The nodes have gpu.").count(), 2, "{said}");
        assert!(said.contains("queues.root.a.max.gpus: no node has the resource gpus"), "{said}");
    }
}

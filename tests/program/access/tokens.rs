//! Tokens and roles, and what guards a service that has none.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::tokens::{TokenFile, call, get};
use crate::support::{Service, evenhand, eventually, failure, list, text};

/// The roles besides `admin` that may call an operation, or `None` if it needs no token. A new
/// operation is expected to be for admins alone until it is listed.
fn audience(operation: &str, path: &str) -> Option<&'static [&'static str]> {
    Some(match operation {
        _ if path == "/healthz" || path.starts_with("/readyz") => return None,
        "heartbeat" | "deliver_output" => &["node"],
        "submit_app"
        | "put_app"
        | "put_priority"
        | "finish_app"
        | "put_request"
        | "withdraw_request"
        | "put_resource_requests"
        | "release_container" => &["client"],
        "list_apps"
        | "get_app"
        | "explain_app"
        | "list_requests"
        | "list_containers"
        | "get_named"
        | "list_ended_containers"
        | "get_container"
        | "get_output"
        | "get_caller"
        | "list_events"
        | "stream_events"
        | "list_nodes"
        | "get_node"
        | "list_queues"
        | "list_reservations"
        | "list_preemptions"
        | "get_alternatives"
        | "get_verification"
        | "get_history"
        | "report_preemptions"
        | "report_usage"
        | "get_preemption" => &["client", "auditor"],
        "get_config" | "make_plan" | "list_plans" | "get_plan" | "list_claims" | "list_cordons"
        | "list_advice" | "list_blocked" | "get_mirror" | "metrics" => &["auditor"],
        _ => &[],
    })
}

#[test]
fn every_operation_admits_its_roles_and_no_other() {
    let file = TokenFile::new();
    let tokens =
        [("node", " --node x"), ("client", " --queue root.a"), ("auditor", ""), ("admin", "")]
            .map(|(role, limit)| (role, file.run(&format!("--name {role} --role {role}{limit}"))));
    let service = file.serve();
    assert_eq!(service.send("GET /docs/", &[], "").status, 200);

    let document = service.get("/openapi.json");
    for (template, methods) in document["paths"].as_object().unwrap() {
        let parts = template.split('/').map(|part| if part.starts_with('{') { "x" } else { part });
        let path = parts.collect::<Vec<_>>().join("/");
        for (method, operation) in methods.as_object().unwrap() {
            let line = format!("{} {path}", method.to_uppercase());
            let audience = audience(text(&operation["operationId"]), &path);
            assert_eq!(operation["security"].is_null(), audience.is_none(), "{line}");
            let Some(audience) = audience else {
                assert_eq!(service.send(&line, &[], "").status, 200, "{line}");
                continue;
            };
            // No route takes this body, so a 401 or a 403 was decided without it.
            let body = if operation["requestBody"].is_null() { Value::Null } else { json!([]) };
            let strangers =
                [service.call(&line, &body), call(&service, "evenhand_0", &line, body.clone())];
            for reply in strangers {
                reply.problem(401);
                assert!(reply.header("www-authenticate").starts_with("Bearer "), "{line}");
            }
            for (role, token) in &tokens {
                let reply = call(&service, token, &line, body.clone());
                if *role == "admin" || audience.contains(role) {
                    assert!([200, 204, 400, 404].contains(&reply.status), "{role}: {reply:?}");
                } else {
                    assert!(text(&reply.problem(403)["detail"]).ends_with(role), "{reply:?}");
                }
            }
        }
    }
}

#[test]
fn a_node_reports_for_itself_and_an_auditor_makes_dry_runs_only() {
    let file = TokenFile::new();
    let node = file.run("--name n1 --role node");
    let auditor = file.run("--name audit --role auditor");
    let service = file.serve();

    let report = json!({"capacity": {"gpu": 8}, "containers": []});
    call(&service, &node, "POST /v1/nodes/n1/heartbeat", report.clone()).ok();
    let other = call(&service, &node, "POST /v1/nodes/n2/heartbeat", report).problem(403);
    assert_eq!(other["detail"], r#"node: token "n1" may report for n1 only"#);
    call(&service, &auditor, "POST /v1/plans", json!({"dry_run": true})).ok();
    call(&service, &auditor, "POST /v1/plans", json!({"dry_run": false})).problem(403);
    call(&service, &auditor, "POST /v1/plans", Value::Null).problem(403);

    let events = get(&service, &auditor, "/v1/events").ok();
    let [_defaults, joined] = list(&events["items"]) else { panic!("{events}") };
    assert_eq!((text(&joined["type"]), text(&joined["actor"])), ("node_joined", "n1"));
}

#[test]
fn the_file_holds_no_secret_and_a_refused_change_leaves_it_alone() {
    let file = TokenFile::new();
    let secret = file.run("--name ci.bot --role client --queue root.a --queue root.b");
    file.run("--name n1 --role node");
    assert_eq!(file.run("--list"), "ci.bot\tclient\troot.a\troot.b\nn1\tnode\tn1");
    let stored = fs::read_to_string(file.path()).unwrap();
    assert!(!stored.contains(secret.trim_start_matches("evenhand_")), "{stored}");
    assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);

    for (args, cause) in [
        ("--name n1 --role admin", "already"),
        ("--name scheduler --role admin", "the log uses this name"),
        ("--name anonymous --role admin", "the log uses this name"),
        ("--name x --role client", "--queue"),
        ("--name x --role client --queue a", "root.a"),
        ("--name x --role admin --queue root.a", "only a client"),
        ("--name x --role auditor --node n1", "only a node"),
        ("--revoke x", "no token"),
    ] {
        let message = failure(&mut file.command(args));
        assert!(message.contains(cause), "{args}: {message}");
    }
    assert_eq!(fs::read_to_string(file.path()).unwrap(), stored);
}

#[test]
fn tokens_made_at_once_are_all_kept() {
    let file = &TokenFile::new();
    std::thread::scope(|scope| {
        for node in 0..8 {
            scope.spawn(move || file.run(&format!("--name n{node} --role node")));
        }
    });
    assert_eq!(file.run("--list").lines().count(), 8);
}

#[test]
fn the_service_follows_the_file_unless_it_is_broken() {
    let file = TokenFile::new();
    let old = file.run("--name old --role admin");
    let service = file.serve();
    let status = |token| get(&service, token, "/v1/queues").status;
    let logs = |line| eventually(line, || service.log().contains(line).then_some(()));

    kill_process(Pid::from_child(&service.process.0), Signal::HUP).unwrap();
    logs("reloaded the tokens");
    file.run("--revoke old");
    eventually("the revocation", || (status(&old) == 401).then_some(()));
    let new = file.run("--name new --role admin");
    eventually("the new token", || (status(&new) == 200).then_some(()));

    let broken = fs::read_to_string(file.path()).unwrap().replace("admin", "boss");
    fs::write(file.path(), broken).unwrap();
    logs("tokens.new.role: unknown variant `boss`");
    assert_eq!(status(&new), 200);
    let mut start = evenhand();
    start.current_dir(&file.0).args(["serve", "--listen", "127.0.0.1:0", "--tokens"]);
    assert!(failure(start.arg(file.path())).contains("unknown variant `boss`"));
}

#[test]
fn without_tokens_a_page_from_elsewhere_is_turned_away() {
    for (flag, other_host) in [("--manual", 403), ("--no-auth", 200)] {
        let service = Service::with(&[flag]);
        let status = |call, headers: &[(&str, &str)]| service.send(call, headers, "").status;
        let (read, write) = ("GET /v1/queues", "POST /v1/plans");
        for host in ["localhost:1", "LOCALHOST", "app.localhost", "[::1]:1", "127.0.0.2"] {
            assert_eq!(status(read, &[("host", host)]), 200, "{host}");
        }
        for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com:1"] {
            assert_eq!(status(read, &[("host", host)]), other_host, "{host}");
        }
        assert_eq!(
            status(write, &[("origin", &service.url), ("sec-fetch-site", "same-origin")]),
            200
        );
        for origin in ["https://example.com", "http://127.0.0.1:1", "null"] {
            assert_eq!(status(write, &[("origin", origin)]), 403, "{origin}");
        }
        for site in ["cross-site", "same-site"] {
            let from = |mode, dest| {
                [("sec-fetch-site", site), ("sec-fetch-mode", mode), ("sec-fetch-dest", dest)]
            };
            assert_eq!(status(read, &from("navigate", "document")), 200);
            assert_eq!(status(write, &from("navigate", "document")), 403);
            assert_eq!(status(read, &from("navigate", "iframe")), 403);
            assert_eq!(status(read, &from("no-cors", "script")), 403);
        }
    }
}

#[test]
fn a_service_without_tokens_outlives_a_reload() {
    let mut service = Service::manual();
    service.process.signal(Signal::HUP);
    service.get("/v1/queues");
    assert!(service.process.terminate().success());
}

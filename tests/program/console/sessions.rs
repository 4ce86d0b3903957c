//! Signing in, and what a session may do for how long.

use std::fs;

use serde_json::json;

use crate::support::external::postgres::Postgres;
use crate::support::fixtures::tenants::two_tenants;
use crate::support::tokens::{TokenFile, call, get};
use crate::support::{Api, JSON, Reply, eventually, sql};

fn read(api: &Api, cookie: &str, path: &str) -> Reply {
    api.send(&format!("GET {path}"), &[("cookie", cookie)], "")
}

fn is_open(api: &Api, cookie: &str) -> bool {
    read(api, cookie, "/v1/caller").status == 200
}

fn sign_out(api: &Api, cookie: &str) {
    api.send("POST /sign-out", &[("cookie", cookie)], "").html(401);
}

#[test]
fn only_a_reader_signs_in_and_only_from_the_consoles_own_page() {
    let file = TokenFile::new();
    let (admin, node) = (file.run("--name ops --role admin"), file.run("--name n1 --role node"));
    let service = file.serve();
    let api = Api::redirected(&service.url, reqwest::redirect::Policy::none());
    let sign_in =
        |origin: &str, form: String| api.send("POST /sign-in", &[("origin", origin)], form);
    let own = |token: &str, next: &str| sign_in(&api.url, format!("token={token}&next={next}"));

    api.send("GET /", &[], "").html(401).says(&["Sign in"]);
    own("wrong", "/").html(401).says(&["The token is not known"]);
    own(&node, "/").html(403);
    get(&service, &node, "/").html(403);
    sign_in("http://127.0.0.1:1", format!("token={admin}")).html(403).says(&["must pass Host on"]);
    for (next, onward) in [("/apps/x", "/apps/x"), ("//x", "/"), ("/%5Cx", "/"), ("/%09/x", "/")] {
        assert_eq!(own(&admin, next).header("location"), onward);
    }
    assert!(own(&admin, "/").header("set-cookie").ends_with("; Path=/; HttpOnly; SameSite=Strict"));
}

#[test]
fn a_session_is_not_the_token_and_neither_writes_nor_reads_output() {
    let tenants = two_tenants();
    let service = &tenants.service;
    let cookie = service.sign_in(&tenants.admin);
    let secret = cookie.strip_prefix("evenhand_session=").unwrap();
    get(service, secret, "/v1/caller").problem(401);
    read(service, &format!("evenhand_session={}", tenants.admin), "/v1/caller").problem(401);
    let stored = sql(&service.database, "SELECT id || token FROM sessions").concat();
    assert!(stored.len() == 128 && !stored.contains(secret));

    read(service, &format!("other=é; {cookie}"), "/").html(200).says(&["admin · admin"]);
    read(service, &cookie, "/v1/preemptions").ok();
    for write in ["PUT /v1/config", "POST /v1/plans", "DELETE /v1/apps/x"] {
        service.send(write, &[("cookie", &cookie), JSON], "{}").problem(401);
    }
    let refusal = read(service, &cookie, "/v1/containers/alice-1/output").problem(403);
    assert!(refusal.to_string().contains("a session of the console reads no output"));
    read(service, &service.sign_in(&tenants.bob), "/v1/apps/alice-app").problem(404);
}

#[test]
fn a_session_outlasts_a_restart_and_ends_at_sign_out_or_after_twelve_hours() {
    let file = TokenFile::new();
    let token = file.run("--name ops --role admin");
    let mut service = file.serve();
    let [leaving, staying] = [(); 2].map(|()| service.sign_in(&token));
    service.restart();
    assert!(is_open(&service, &leaving));
    sign_out(&service, &leaving);
    read(&service, &leaving, "/").html(401).says(&["Your session has ended"]);

    let age_by = |hours: u32| {
        let millis = hours * 3_600_000;
        sql(&service.database, &format!("UPDATE sessions SET expires_at = expires_at - {millis}"))
    };
    age_by(11);
    assert!(is_open(&service, &staying));
    age_by(1);
    for ended in [&leaving, &staying] {
        let problem = read(&service, ended, "/v1/caller").problem(401);
        assert_eq!(problem["code"], "no_token");
        assert_eq!(problem["detail"], "the session has ended; sign in again");
    }
}

#[test]
fn a_token_keeps_its_latest_hundred_sessions() {
    let file = TokenFile::new();
    let [busy, quiet] = ["busy", "quiet"].map(|it| file.run(&format!("--name {it} --role admin")));
    let service = file.serve();
    let other = service.sign_in(&quiet);
    let cookies: Vec<_> = (0..105).map(|_| service.sign_in(&busy)).collect();
    assert_eq!(sql(&service.database, "SELECT count(*) FROM sessions"), ["101"]);
    assert!(is_open(&service, &other) && is_open(&service, &cookies[104]));
}

#[test]
fn a_session_ends_when_its_token_is_revoked_or_changed() {
    let file = TokenFile::new();
    let tokens = ["revoked --role admin", "changed --role auditor", "kept --role admin"]
        .map(|grant| file.run(&format!("--name {grant}")));
    let service = file.serve();
    let [revoked, changed, kept] = tokens.each_ref().map(|token| service.sign_in(token));
    file.run("--revoke revoked");
    let edited = fs::read_to_string(file.path()).unwrap().replace("auditor", "admin");
    fs::write(file.path(), edited).unwrap();
    eventually("the reload", || {
        (get(&service, &tokens[1], "/v1/caller").ok()["role"] == "admin").then_some(())
    });
    assert_eq!([revoked, changed, kept].map(|it| is_open(&service, &it)), [false, false, true]);
}

#[test]
#[ignore = "needs Postgres"]
fn every_instance_knows_of_a_session_and_of_its_end() {
    Postgres::require();
    let file = TokenFile::new();
    let token = file.run("--name ops --role admin");
    let leader = file.serve();
    let standby = leader.beside(&["--manual", "--tokens", file.path().to_str().unwrap()]);
    for (one, other) in [(&leader, &standby), (&standby, &leader)] {
        let cookie = one.sign_in(&token);
        read(other, &cookie, "/jobs").html(200).says(&["ops · admin"]);
        sign_out(other, &cookie);
        assert!(!is_open(one, &cookie));
    }
    call(&leader, &token, "POST /v1/plans", json!({})).ok();
}

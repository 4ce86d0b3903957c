//! Whose an app is: tokens that are bound to a user, claimed users, and the machine's own accounts.

use rustix::process::Uid;
use serde_json::{Value, json};

use crate::support::tokens::{TokenFile, call, get};
use crate::support::{
    Api, Reply, Service, assert_has, assert_says, client_command, failure, list, output, pluck,
    text,
};

/// Alice and Bob have tokens of their own in `vision`. Each group also has one for no user.
struct Lab {
    service: Service,
    admin: String,
    alice: String,
    bob: String,
    vision: String,
    speech: String,
    _file: TokenFile,
}

impl Lab {
    fn new() -> Self {
        let file = TokenFile::new();
        let client = |name, flags| file.run(&format!("--name {name} --role client {flags}"));
        let lab = Self {
            admin: file.run("--name ops --role admin"),
            alice: client("alice-1", "--queue root.vision --queue root.speech --user alice"),
            bob: client("bob-1", "--queue root.vision --user bob"),
            vision: client("vision", "--queue root.vision"),
            speech: client("speech", "--queue root.speech"),
            service: file.serve(),
            _file: file,
        };
        let config = json!({
            "max_running_apps_per_user": 1,
            "queues": {"root.vision": {"parent": true}, "root.speech": {"parent": true}},
            "placement": [{"rule": "user", "create": true, "parent": {"rule": "specified"}}],
        });
        call(&lab.service, &lab.admin, "PUT /v1/config", config).ok();
        lab
    }

    fn submit(&self, token: &str, id: &str, app: Value) -> Reply {
        let requests = json!({"main": request()});
        let body = json!({"id": id, "app": app, "requests": requests});
        call(&self.service, token, "POST /v1/apps", body)
    }

    fn heartbeat(&self, containers: Value) -> Value {
        let report =
            json!({"capacity": {"gpu": 8}, "labels": {"a": "b"}, "containers": containers});
        call(&self.service, &self.admin, "POST /v1/nodes/n1/heartbeat", report).ok()
    }

    /// Returns the start orders.
    fn place(&self) -> Vec<Value> {
        self.heartbeat(json!([]));
        call(&self.service, &self.admin, "POST /v1/plans", Value::Null).ok();
        list(&self.heartbeat(json!([]))["start"]).to_vec()
    }
}

fn request() -> Value {
    json!({"resources": {"gpu": 1}, "count": 1, "payload": ["train", "--key=secret"]})
}

#[test]
fn a_bound_tokens_apps_are_its_users_and_go_to_that_users_queue() {
    let lab = Lab::new();
    let own = json!({"user": "alice", "user_proven": true, "queue": "root.vision.alice"});
    for _repeat in 0..2 {
        assert_has(&lab.submit(&lab.alice, "a", json!({})).ok(), own.clone());
    }
    let second = lab.submit(&lab.alice, "b", json!({"queue": "speech", "user": "alice"})).ok();
    assert_has(&second, json!({"queue": "root.speech.alice", "state": "held"}));
    let other = lab.submit(&lab.alice, "c", json!({"user": "bob"})).problem(403);
    assert_eq!(other["field"], "app.user");
    lab.submit(&lab.bob, "c", json!({"queue": "speech"})).problem(403);

    // The login name of whoever runs the test is not Bob's.
    let mut submit = client_command(&lab.service.url, "submit --id c --resources gpu=1 -- true");
    output(submit.env("EVENHAND_TOKEN", &lab.bob));
    assert_eq!(get(&lab.service, &lab.bob, "/v1/apps/c").ok()["queue"], "root.vision.bob");

    lab.submit(&lab.admin, "d", json!({"queue": "vision", "user": "carol"})).ok();
    lab.submit(&lab.vision, "e", json!({"queue": "vision", "user": "dave"})).ok();
    let mut users = pluck(&lab.place(), "/user");
    users.as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(users, json!(["alice", "bob", null, null]), "a node hears of proven users only");
    lab.service.assert_verifies();
}

#[test]
fn a_colleague_sees_that_a_job_is_there_and_can_neither_change_it_nor_read_its_command() {
    let lab = Lab::new();
    let Lab { service, alice, bob, .. } = &lab;
    lab.submit(alice, "a", json!({})).ok();
    let release = format!("DELETE /v1/containers/{}", text(&lab.place()[0]["id"]));
    for (line, body) in [
        ("DELETE /v1/apps/a", Value::Null),
        ("DELETE /v1/apps/a/requests/main", Value::Null),
        (&release, Value::Null),
        ("PUT /v1/apps/a/priority", json!({"priority": -5})),
        ("PUT /v1/apps/a/requests/more", request()),
        ("PUT /v1/apps/a/resource-requests", json!([])),
    ] {
        let refusal = call(service, bob, line, body).problem(403);
        assert_says(text(&refusal["detail"]), &["a is alice's", "only bob's apps"]);
    }
    call(service, bob, "PUT /v1/apps/a", json!({"queue": "vision", "weight": 0})).problem(409);
    for path in ["/v1/apps", "/v1/apps/a", "/v1/apps/a?at=7", "/v1/apps/a/requests"] {
        let shows_command = |token| get(service, token, path).ok().to_string().contains("secret");
        assert_eq!((shows_command(alice), shows_command(bob)), (true, false), "{path}");
    }
    assert_has(&get(service, alice, "/v1/apps/a").ok(), json!({"state": "active", "weight": 1.0}));
    call(service, alice, &release, Value::Null).ok();
    call(service, alice, "DELETE /v1/apps/a", Value::Null).ok();
}

#[test]
fn nobody_else_chooses_what_runs_as_a_proven_user() {
    let lab = Lab::new();
    lab.submit(&lab.alice, "a", json!({})).ok();
    for token in [&lab.vision, &lab.admin] {
        call(&lab.service, token, "PUT /v1/apps/a/requests/more", request()).problem(403);
        call(&lab.service, token, "PUT /v1/apps/a/resource-requests", json!([])).problem(403);
        call(&lab.service, token, "PUT /v1/apps/a/priority", json!({"priority": 1})).ok();
    }
    call(&lab.service, &lab.alice, "PUT /v1/apps/a/requests/more", request()).ok();
    call(&lab.service, &lab.vision, "DELETE /v1/apps/a", Value::Null).ok();
}

#[test]
fn a_tenant_cannot_use_up_the_limit_of_a_user_that_it_names() {
    let lab = Lab::new();
    let state = |token, id, queue| {
        lab.submit(token, id, json!({"queue": queue, "user": "carol"})).ok()["state"].clone()
    };
    assert_eq!(state(&lab.speech, "s1", "speech"), "idle");
    assert_eq!(state(&lab.speech, "s2", "speech"), "held");
    assert_eq!(state(&lab.vision, "v1", "vision"), "idle");
    assert_eq!(state(&lab.vision, "v2", "vision"), "held");
    call(&lab.service, &lab.vision, "DELETE /v1/apps/v1", Value::Null).ok();
    let states = pluck(list(&get(&lab.service, &lab.admin, "/v1/apps").ok()["items"]), "/state");
    assert_eq!(states, json!(["idle", "held", "idle"]));

    let named = lab.submit(&lab.speech, "s3", json!({"queue": "speech", "user": "alice"}));
    assert_says(text(&named.problem(403)["detail"]), &["alice has a token"]);
    lab.service.assert_verifies();
}

#[test]
fn a_tenant_cannot_take_over_containers_by_naming_their_app() {
    let lab = Lab::new();
    lab.submit(&lab.bob, "guessed", json!({})).ok();
    lab.heartbeat(json!([
        {"id": "c1", "app": "etl", "resources": {"gpu": 1}},
        {"id": "c2", "app": "guessed", "user": "alice", "resources": {"gpu": 1}},
    ]));
    for (token, app) in [(&lab.bob, json!({})), (&lab.vision, json!({"user": "x"}))] {
        assert_says(text(&lab.submit(token, "etl", app).problem(403)["detail"]), &["an admin"]);
    }
    assert_eq!(get(&lab.service, &lab.bob, "/v1/apps/guessed").ok()["containers"], json!([]));
    let etl = lab.submit(&lab.admin, "etl", json!({"queue": "vision", "user": "etl"})).ok();
    assert_eq!(pluck(list(&etl["containers"]), "/id"), json!(["c1"]));
}

#[test]
fn a_client_lists_the_nodes_with_their_free_room_and_none_of_another_tenants_names() {
    let lab = Lab::new();
    lab.submit(&lab.bob, "own", json!({})).ok();
    lab.submit(&lab.speech, "foreign", json!({"queue": "speech", "user": "carol"})).ok();
    lab.place();
    let node = get(&lab.service, &lab.bob, "/v1/nodes/n1").ok();
    assert_has(&node, json!({"free": {"gpu": 6}, "labels": {"a": "b"}, "other_containers": 1}));
    assert_eq!(pluck(list(&node["containers"]), "/app"), json!(["own"]));
    let listed = output(client_command(&lab.service.url, "nodes").env("EVENHAND_TOKEN", &lab.bob));
    assert_says(&listed, &["n1 2 2 of 8 6 GPUs - a=b ready"]);
}

#[test]
fn only_a_client_is_bound_to_a_user() {
    let file = TokenFile::new();
    let refusal = failure(&mut file.command("--name ops --role admin --user alice"));
    assert_says(&refusal, &["only a client is bound to a user"]);
    file.run("--name a --role client --queue root.a --user alice");
    assert_eq!(file.run("--list"), "a\tclient\troot.a\tuser=alice");
}

#[test]
#[ignore = "needs root, to call as another user"]
fn without_tokens_another_user_of_the_machine_may_only_read() {
    let service = Service::manual();
    service.put("/v1/apps/a", json!({"queue": "default"}));
    let as_nobody = || {
        // On Linux each thread has a user of its own.
        rustix::thread::set_thread_uid(Uid::from_raw(65_534)).unwrap();
        let api = Api::at(&service.url);
        assert_eq!(api.get("/v1/apps/a")["id"], "a");
        for (line, body) in [
            ("PUT /v1/apps/b", json!({"queue": "default"})),
            ("PUT /v1/apps/a/requests/r", request()),
            ("DELETE /v1/apps/a", Value::Null),
            ("PUT /v1/config", json!({})),
            ("POST /v1/plans", Value::Null),
            ("POST /v1/nodes/n/heartbeat", json!({"capacity": {}, "containers": []})),
        ] {
            let refusal = api.call(line, &body).problem(403);
            assert_says(text(&refusal["detail"]), &["the user who runs the service"]);
        }
    };
    service.unlogged(|| std::thread::scope(|scope| scope.spawn(as_nobody).join().unwrap()));
}

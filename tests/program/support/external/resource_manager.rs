//! A mock of YARN's ResourceManager on loopback, and a mirror to watch it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{Service, database, eventually};

/// Two leaves that may preempt at once, with no grace.
pub const CONFIG: &str = r#"
[queues.root]
fair_share_threshold = 1.0
fair_share_timeout = "0s"
grace = "0s"
[queues."root.a"]
[queues."root.b"]
"#;

#[derive(Clone)]
pub enum Answer {
    Body(String),
    Status(u16),
    /// As a standby does, with the address of the active one if it knows it.
    Redirect(Option<String>),
    /// As a standby of Hadoop 2.6 names the active one.
    Refresh(String),
    Silence,
}

#[derive(Default)]
pub struct Script {
    /// By path below `/ws/v1/cluster/`. Any other is a 404.
    pub answers: BTreeMap<String, Answer>,
    /// Overrides all of those.
    pub always: Option<Answer>,
    /// Takes the place of `answers` when a poll begins, so that no poll sees half a change.
    next: Option<BTreeMap<String, Answer>>,
    /// The method and URI of each call, and its headers.
    pub calls: Vec<(String, HeaderMap)>,
    polls: usize,
    under_way: usize,
    pub most_under_way: usize,
}

pub struct ResourceManager {
    pub url: String,
    script: Arc<Mutex<Script>>,
    _runtime: Runtime,
}

impl ResourceManager {
    pub fn new(answers: BTreeMap<String, Answer>) -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let script = Arc::new(Mutex::new(Script { answers, ..Script::default() }));
        let router = axum::Router::new().fallback(answer).with_state(script.clone());
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { url, script, _runtime: runtime }
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    /// Returns once a poll that began after this call has been dealt with.
    pub fn await_poll(&self) {
        let before = self.script().polls;
        eventually("a poll", || (self.script().polls >= before + 2).then_some(()));
    }

    pub fn show(&self, answers: BTreeMap<String, Answer>) {
        self.script().next = Some(answers);
        self.await_poll();
    }

    pub fn always(&self, answer: Option<Answer>) {
        self.script().always = answer;
        self.await_poll();
    }

    /// Starts a mirror, and waits for its first poll.
    pub fn mirror(&self, config: &str, flags: &[&str]) -> Service {
        let folder = tempfile::tempdir().unwrap();
        let name = if config.starts_with('<') { "queues.xml" } else { "queues.toml" };
        let (file, database) = (folder.path().join(name), database(folder.path()));
        std::fs::write(&file, config).unwrap();
        let command = ["yarn", "mirror", "--poll", "20ms", "--config", file.to_str().unwrap()];
        let flags = [&command, &["--resource-manager", &self.url][..], flags].concat();
        let mirror = Service::on(folder, database, &flags);
        eventually("the first poll", || {
            let status = mirror.get("/v1/mirror");
            (status["stale"] == false || status["error"].is_string()).then_some(())
        });
        mirror
    }
}

async fn answer(State(script): State<Arc<Mutex<Script>>>, request: Request) -> Response {
    let path = request.uri().path().trim_start_matches("/ws/v1/cluster/");
    let answer = {
        let mut script = script.lock().unwrap();
        let call = format!("{} {}", request.method(), request.uri());
        script.calls.push((call, request.headers().clone()));
        if path == "nodes" {
            script.polls += 1;
            script.answers = script.next.take().unwrap_or_else(|| script.answers.clone());
        }
        script.under_way += 1;
        script.most_under_way = script.most_under_way.max(script.under_way);
        script.always.clone().or_else(|| script.answers.get(path).cloned())
    };
    // Long enough for calls that are made together to overlap.
    tokio::time::sleep(Duration::from_millis(2)).await;
    script.lock().unwrap().under_way -= 1;
    let moved = StatusCode::TEMPORARY_REDIRECT;
    match answer.unwrap_or(Answer::Status(404)) {
        Answer::Body(body) => body.into_response(),
        Answer::Status(status) => StatusCode::from_u16(status).unwrap().into_response(),
        Answer::Redirect(Some(active)) => {
            (moved, [(header::LOCATION, format!("{active}{}", request.uri()))]).into_response()
        }
        Answer::Refresh(active) => {
            let refresh = format!("3; url={active}{}", request.uri());
            ([(header::REFRESH, refresh)], "This is standby RM.").into_response()
        }
        Answer::Redirect(None) => (moved, [(header::REFRESH, "3")], "No active RM").into_response(),
        Answer::Silence => std::future::pending().await,
    }
}

pub fn body(json: Value) -> Answer {
    Answer::Body(json.to_string())
}

/// An app in a mocked cluster, in which every container and ask is of 1 GiB and one core.
#[derive(Clone, Copy)]
pub struct App<'a> {
    pub id: &'a str,
    pub queue: &'a str,
    /// Each one's id and node. The first is the master.
    pub containers: &'a [(&'a str, &'a str)],
    pub wants: u32,
}

/// The replies of a cluster whose nodes hold four containers each.
pub fn cluster(nodes: &[&str], apps: &[App]) -> BTreeMap<String, Answer> {
    let node = |id: &&str| {
        let used = apps.iter().flat_map(|app| app.containers).filter(|it| it.1 == *id).count();
        json!({"id": id, "rack": "/r1", "state": "RUNNING",
            "usedMemoryMB": 1024 * used, "availMemoryMB": 1024 * (4 - used),
            "usedVirtualCores": used, "availableVirtualCores": 4 - used})
    };
    let app = |app: &App| {
        let count = app.containers.len();
        let row = json!({"priority": 1, "resourceName": "*", "relaxLocality": true,
            "capability": {"memory": 1024, "vCores": 1}, "numContainers": app.wants});
        json!({"id": app.id, "user": "u", "queue": app.queue, "resourceRequests": [row],
            "state": if count > 0 { "RUNNING" } else { "ACCEPTED" },
            "allocatedMB": 1024 * count, "allocatedVCores": count, "runningContainers": count})
    };
    let nodes: Vec<_> = nodes.iter().map(node).collect();
    let listed: Vec<_> = apps.iter().map(app).collect();
    let mut answers = BTreeMap::from([
        ("nodes".into(), body(json!({"nodes": {"node": nodes}}))),
        ("apps".into(), body(json!({"apps": {"app": listed}}))),
    ]);
    for App { id, containers, .. } in apps {
        let master = containers.first().map_or("", |it| it.0);
        let attempts = json!([{"id": 2, "appAttemptId": "second", "containerId": master},
            {"id": 1, "appAttemptId": "first", "containerId": "ended"}]);
        let container = |(id, node): &(&str, &str)| {
            json!({"containerId": id, "assignedNodeId": node, "startedTime": "1700000000000",
                "allocatedMB": "1024", "allocatedVCores": "1", "containerState": "RUNNING"})
        };
        let containers: Vec<_> = containers.iter().map(container).collect();
        let path = format!("apps/{id}/appattempts");
        answers.insert(format!("{path}/second/containers"), body(json!({"container": containers})));
        answers.insert(path, body(json!({"appAttempts": {"appAttempt": attempts}})));
    }
    answers
}

//! Crashes, a full disk, a clock that steps back, overload, and clients that never finish.

use std::io::Read;
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::fixtures::clusters::{self, greedy};
use crate::support::{RawConnection, Service, eventually, list, pluck, text, time};

/// The body of a success, or nothing if the service died first.
fn attempt(url: &str, call: &str, body: &Value) -> Option<Value> {
    let (status, body) = RawConnection::to(url)?.send(call, body)?.reply()?;
    assert!(status < 300, "{call}: {body}");
    Some(body)
}

/// What the service has told its callers.
#[derive(Default)]
struct Acknowledged {
    apps: Vec<String>,
    containers: Vec<Value>,
}

fn submit_until_cut_off(url: &str, prefix: &str, acknowledged: &Mutex<Acknowledged>) -> Option<()> {
    let request = json!({"resources": {"gpu": 1}, "count": 1});
    (0..).map(|n| format!("{prefix}-{n}")).try_for_each(|app| {
        attempt(url, &format!("PUT /v1/apps/{app}"), &json!({"queue": "root.default"}))?;
        attempt(url, &format!("PUT /v1/apps/{app}/requests/main"), &request)?;
        acknowledged.lock().unwrap().apps.push(app);
        Some(())
    })
}

fn take_orders_until_cut_off(url: &str, node: &str, acknowledged: &Mutex<Acknowledged>) {
    let mut report = json!({"capacity": {"gpu": 1_000}, "containers": []});
    while let Some(orders) = attempt(url, &format!("POST /v1/nodes/{node}/heartbeat"), &report) {
        for start in list(&orders["start"]) {
            report["containers"].as_array_mut().unwrap().push(json!({"id": start["id"]}));
            acknowledged.lock().unwrap().containers.push(start["id"].clone());
        }
    }
}

#[test]
fn a_kill_at_any_moment_loses_nothing_that_was_acknowledged_or_ordered() {
    let mut service = Service::with(&["--cycle", "10ms", "--snapshot-every", "25"]);
    let (acknowledged, mut random) =
        (&Mutex::new(Acknowledged::default()), fastrand::Rng::with_seed(9));
    for life in 0..6 {
        let url = &service.url.clone();
        let enough = acknowledged.lock().unwrap().containers.len() + random.usize(1..20);
        std::thread::scope(|scope| {
            scope.spawn(move || take_orders_until_cut_off(url, &format!("n{life}"), acknowledged));
            for writer in 0..4 {
                scope.spawn(move || {
                    submit_until_cut_off(url, &format!("{life}-{writer}"), acknowledged)
                });
            }
            let ordered =
                || (acknowledged.lock().unwrap().containers.len() >= enough).then_some(());
            // The callers stop only when the service does, so it is killed even if the wait fails.
            let waited = scope.spawn(move || eventually("orders", ordered)).join();
            std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
            service.process.kill();
            waited.unwrap();
        });
        service.restart();

        let (events, acknowledged) = (service.events(), acknowledged.lock().unwrap());
        let logged = |kind: &str, field: &str, id: &str| {
            events.iter().any(|event| event["type"] == kind && event["data"][field] == id)
        };
        let live = pluck(&service.items("/v1/apps?limit=1000"), "/id");
        for app in &acknowledged.apps {
            assert!(
                logged("request_made", "app", app) && list(&live).contains(&json!(app)),
                "{app}"
            );
        }
        for id in &acknowledged.containers {
            assert!(logged("container_placed", "container", text(id)), "{id}");
        }
        service.delete(&format!("/v1/nodes/n{life}"));
    }
    assert!(!service.log().contains("passed over"), "{}", service.log());
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_refuses_writes_until_there_is_room_again() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    use crate::support::{Api, Process};

    // With SIGXFSZ ignored, a write past the limit on file size fails as it does on a full disk.
    let folder = tempfile::tempdir().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"trap '' XFSZ; exec "$0" serve --manual --listen 127.0.0.1:0"#]);
    shell.arg(env!("CARGO_BIN_EXE_evenhand")).env_clear().current_dir(&folder);
    let mut process = Process(shell.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let line = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let api = Api::at(line.trim_start_matches("listening on "));
    let limit = |limit| prlimit(Some(Pid::from_child(&process.0)), Resource::Fsize, limit).unwrap();
    let plan = || api.call("POST /v1/plans", &json!({"dry_run": false}));
    eventually("a first write", || (plan().status == 200).then_some(()));
    api.contend(clusters::config());

    let roomy = getrlimit(Resource::Fsize);
    api.unlogged(|| {
        limit(Rlimit { current: Some(0), ..roomy });
        plan().problem(503);
        api.call("PUT /v1/apps/late", &json!({"queue": "root.a"})).problem(503);
        assert_eq!(api.usage("root.a"), 4);
        let beat = api.call("POST /v1/nodes/n1/heartbeat", &clusters::report(&greedy()));
        assert!(beat.status == 503 || beat.ok() == clusters::no_orders(), "{beat:?}");
        limit(roomy);
    });

    eventually("a write", || (plan().status == 200).then_some(()));
    assert_eq!(list(&api.heartbeat("n1", &greedy())["warn"]).len(), 1);
    assert_eq!(api.items("/v1/preemptions").len(), 1);
}

/// A log that ends tomorrow is what a service finds after its clock has stepped back a day.
#[test]
fn behind_its_log_the_clock_runs_on_and_no_node_expires() {
    let mut earlier = Service::manual();
    let mut config = clusters::config();
    config["queues"]["root"]["grace"] = json!("200ms");
    earlier.contend(config);
    let tomorrow = earlier.advance("1d");
    earlier.process.kill();

    let folder = tempfile::tempdir().unwrap();
    let service = Service::on(folder, earlier.database.clone(), &["--cycle", "20ms"]);
    eventually("a kill", || list(&service.heartbeat("n1", &greedy())["kill"]).first().cloned());

    let record = service.items("/v1/preemptions").remove(0);
    let (warned, killed) = (time(&record["history"][0]["at"]), time(&record["history"][1]["at"]));
    assert!(tomorrow <= warned && warned.duration_until(killed).as_millis() >= 200, "{record}");
    let events = service.events();
    assert!(events.iter().map(|event| time(&event["at"])).is_sorted());
    assert!(events.iter().all(|event| event["type"] != "node_removed"));
}

#[test]
fn a_flood_of_costly_reads_is_turned_away_and_nodes_are_still_served() {
    let service = clusters::idle();
    let roomy = json!({"capacity": {"gpu": 1_000}, "containers": []});
    service.post("/v1/nodes/n1/heartbeat", roomy.clone());
    service.ask("etl", 200, 1);

    // The calls gather while the service is stopped, so that they reach it all at once.
    let connections: Vec<_> = (0..200).map(|_| RawConnection::to(&service.url).unwrap()).collect();
    let signal = |signal| kill_process(Pid::from_child(&service.process.0), signal).unwrap();
    signal(Signal::STOP);
    let dry_run = |connection: RawConnection| {
        connection.send("POST /v1/plans", &json!({"dry_run": true})).unwrap()
    };
    let connections: Vec<_> = connections.into_iter().map(dry_run).collect();
    signal(Signal::CONT);

    assert_eq!(service.post("/v1/nodes/n1/heartbeat", roomy), clusters::no_orders());
    let replies = connections.into_iter().map(|connection| connection.reply().unwrap());
    let (served, refused): (Vec<_>, Vec<_>) = replies.partition(|(status, _)| *status == 200);
    assert!(!served.is_empty() && !refused.is_empty(), "{} were refused", refused.len());
    for (status, problem) in refused {
        assert!(status == 503 && text(&problem["detail"]).contains("overloaded"), "{problem}");
    }
    assert_eq!(service.place().len(), 200);
}

#[test]
fn slow_headers_and_slow_bodies_are_cut_off() {
    let service = Service::manual();
    let connection = || RawConnection::to(&service.url).unwrap();
    let mut headers = connection().write("GET /healthz HTTP/1.1\r\nhost: loc").unwrap();
    let body =
        connection().begin("PUT /v1/apps/slow", "content-length: 99").unwrap().write("{").unwrap();
    service.register("prompt", "root.default");

    assert_eq!(body.reply().unwrap().0, 408);
    headers.stream.read_to_end(&mut Vec::new()).expect("the service closes the connection");
    assert_eq!(pluck(&service.items("/v1/apps"), "/id"), json!(["prompt"]));
}

#[test]
fn an_oversized_body_is_refused_before_its_end() {
    let service = Service::manual();
    let begin = |framing| {
        RawConnection::to(&service.url).unwrap().begin("PUT /v1/apps/big", framing).unwrap()
    };
    assert_eq!(begin("content-length: 4194305").reply().unwrap().0, 413);

    let chunk = format!("400001\r\n{}", " ".repeat(0x40_0001));
    assert_eq!(begin("transfer-encoding: chunked").write(&chunk).unwrap().reply().unwrap().0, 413);
}

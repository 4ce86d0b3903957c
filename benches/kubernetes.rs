//! Binding and preempting beside kube-scheduler, on one real control plane. See `README.md`.

#[path = "../tests/program/kubernetes/cluster/mod.rs"]
mod cluster;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};

use self::cluster::objects::{namespace, node, pod, priority_class, with};
use self::cluster::{ControlPlane, Server};

const NODES: usize = 500;
const PODS_PER_NODE: usize = 10;
/// One preemptor comes for each node, and needs the GPUs of this many pods.
const PREEMPTOR_GPUS: usize = 2;
const TIMEOUT: Duration = Duration::from_secs(900);
const PLACEMENT: &str = "[[placement]]\nrule = \"specified\"\ncreate = true\n";
const NO_WAITS: &str = "[queues.root]\nfair_share_timeout = \"0s\"\ngrace = \"0s\"\n";

#[derive(Clone, Copy)]
enum Contestant {
    /// It has this limit on its calls a second, in place of its default.
    KubeScheduler(Option<u32>),
    /// The service has these settings, in place of its defaults.
    Evenhand(&'static str),
}

struct Phase {
    seconds: f64,
    calls_per_pod: f64,
}

fn main() {
    let cluster = ControlPlane::start();
    cluster.create([priority_class("high", 10)]);
    println!(
        "| Nodes | Scheduler | Binding, s | Calls for each | Preempting, s | Calls for each | Victims | Peak memory, MiB |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let contestants = [
        ("kube-scheduler", Contestant::KubeScheduler(None)),
        ("Evenhand", Contestant::Evenhand("")),
        ("kube-scheduler, unthrottled", Contestant::KubeScheduler(Some(5_000))),
        ("Evenhand, no timeout or grace", Contestant::Evenhand(NO_WAITS)),
    ];
    let mut made = 0;
    for (nodes, contestants) in [(NODES / 10, &contestants[3..]), (NODES, &contestants[..])] {
        cluster.create((made..nodes).map(|it| node(&format!("n{it}"), PODS_PER_NODE)));
        made = nodes;
        for (number, &(name, contestant)) in contestants.iter().enumerate() {
            println!(
                "| {nodes} | {name} | {} |",
                run(&cluster, contestant, nodes, &format!("run-{nodes}-{number}"))
            );
        }
    }
    assert!(cluster.seen().most_gpus <= PODS_PER_NODE as i64, "a node was overfilled");
}

/// Fills the nodes with pods that were waiting when the scheduler started, and then preempts.
fn run(cluster: &ControlPlane, contestant: Contestant, nodes: usize, space: &str) -> String {
    let scheduler = if matches!(contestant, Contestant::Evenhand(_)) {
        "evenhand"
    } else {
        "default-scheduler"
    };
    let pods = |kind: &'static str, count, gpus, class: Value| {
        let spec = json!({"spec": {"schedulerName": scheduler, "priorityClassName": class}});
        (0..count).map(move |it| with(pod(&format!("{space}/{kind}-{it}"), gpus), spec.clone()))
    };
    cluster.create([namespace(space)]);
    cluster.create(pods("low", nodes * PODS_PER_NODE, 1, Value::Null));
    let mut servers = Vec::new();
    let binding = phase(cluster, &format!("{space}/low"), nodes * PODS_PER_NODE, || {
        servers = start(cluster, contestant, space)
    });
    let preempting = phase(cluster, &format!("{space}/high"), nodes, || {
        cluster.create(pods("high", nodes, PREEMPTOR_GPUS, json!("high")))
    });
    let victims = std::mem::take(&mut cluster.seen().stopped).len();
    let memory: Vec<_> = servers.iter().map(peak_memory_mib).collect();
    drop(servers);

    let all = format!("/api/v1/namespaces/{space}/pods");
    while cluster.call(Method::DELETE, &all, &json!({"gracePeriodSeconds": 0})).is_err() {}
    wait(|| cluster.seen().pods.is_empty());
    cluster.seen().stopped.clear();
    _ = cluster.call(
        Method::DELETE,
        "/apis/coordination.k8s.io/v1/namespaces/evenhand/leases/evenhand",
        &Value::Null,
    );
    let [binding, preempting] =
        [binding, preempting].map(|it| format!("{:.1} | {:.2}", it.seconds, it.calls_per_pod));
    format!("{binding} | {preempting} | {victims} | {}", memory.join(" and "))
}

fn phase(cluster: &ControlPlane, prefix: &str, pods: usize, begin: impl FnOnce()) -> Phase {
    let calls = || {
        fs::read_to_string(cluster.folder.path().join("audit.log"))
            .unwrap_or_default()
            .lines()
            .count()
    };
    let (calls_before, began) = (calls(), Instant::now());
    begin();
    wait(|| cluster.seen().running(prefix).len() == pods);
    let seconds = began.elapsed().as_secs_f64();
    Phase { seconds, calls_per_pod: (calls() - calls_before) as f64 / pods as f64 }
}

fn wait(is_done: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < TIMEOUT, "the phase did not end");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Returns kube-scheduler, or the adapter and the service.
fn start(cluster: &ControlPlane, contestant: Contestant, name: &str) -> Vec<Server> {
    let settings = match contestant {
        Contestant::KubeScheduler(rate) => return vec![cluster.kube_scheduler(rate)],
        Contestant::Evenhand(settings) => settings,
    };
    let evenhand = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_evenhand"));
        command.env_clear().env("RUST_LOG", "warn").current_dir(cluster.folder.path());
        command
    };
    fs::write(cluster.folder.path().join("queues.toml"), [settings, PLACEMENT].concat()).unwrap();
    let serve =
        format!("serve --listen 127.0.0.1:0 --config queues.toml --database sqlite://{name}.db");
    let mut service =
        Server(evenhand().args(serve.split(' ')).stdout(Stdio::piped()).spawn().unwrap());
    let line = BufReader::new(service.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let url = line.strip_prefix("listening on ").unwrap();
    let adapter = evenhand()
        .args(["kube", "--url", url, "--kubeconfig"])
        .arg(cluster.kubeconfig_of("evenhand"))
        .spawn();
    vec![Server(adapter.unwrap()), service]
}

fn peak_memory_mib(server: &Server) -> String {
    let status = procfs::process::Process::new(server.0.id() as i32).unwrap().status().unwrap();
    (status.vmhwm.unwrap() / 1_024).to_string()
}

//! Times commands at two scales, to show that their cost does not follow the backlog.

use std::hint::black_box;
use std::time::Instant;

use evenhand::internals::{Cluster, Command, Finished, Name, Time, Transaction};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub const SCENARIOS: [&str; 4] = ["joins", "gang-joins", "held", "leaves"];

const RUNS: usize = 5;
const NODES: usize = 1_000;

/// The time of one command at each scale. A `ratio` of 1 means that the scale makes no difference.
pub fn measure(scenario: &str) -> Value {
    let (load, scales): (fn(usize) -> Load, _) = match scenario {
        "joins" => (joins, [10_000, 100_000]),
        "gang-joins" => (gang_joins, [1_000, 10_000]),
        "held" => (held, [10_000, 100_000]),
        _ => (leaves, [1_000, 9_999]),
    };
    let [small, large] = scales.map(|scale| load(scale).microseconds_each());
    json!({"scenario": scenario, "scales": scales, "each_us": [small, large], "ratio": large / small})
}

struct Load {
    before: Cluster,
    commands: Vec<Command>,
    /// The reply to a write of an app has its fair share.
    reads_shares: bool,
}

impl Load {
    fn microseconds_each(&self) -> f64 {
        let mut times = [(); RUNS].map(|()| {
            let mut cluster = self.before.clone();
            let commands = self.commands.clone();
            let start = Instant::now();
            for command in commands {
                execute(&mut cluster, command);
                if self.reads_shares {
                    black_box(cluster.shares());
                }
            }
            start.elapsed()
        });
        times.sort();
        times[RUNS / 2].as_secs_f64() * 1e6 / self.commands.len() as f64
    }
}

/// Nodes join, are cordoned and leave, while requests that all differ wait for other nodes.
fn joins(requests: usize) -> Load {
    let mut before = Cluster::new();
    execute(&mut before, join("old", "old"));
    for number in 0..requests {
        let (memory_mb, locality) = match number % 5 {
            0 => (1, json!({"labels": {"model": ["absent"]}})),
            1 => (1, json!({"nodes": [format!("absent-{number}")], "relax_to": "node"})),
            2 => (1, json!({"avoid": [format!("host-{}", number % NODES)]})),
            3 => (1, json!({"labels": {"model": ["old"]}})),
            _ => (1 << 20, json!({"labels": {"model": ["new"]}})),
        };
        let resources = json!({"memory_mb": memory_mb + number});
        let request = json!({"resources": resources, "count": 1, "locality": locality});
        execute(&mut before, submit(number, json!({"queue": "root.default"}), request));
    }
    Load { before, commands: come_and_go(NODES), reads_shares: false }
}

/// So do a few nodes of a large cluster, while gangs that all differ wait. A third could fit, a
/// third are too large for the cluster, and a third for the nodes of any one model.
fn gang_joins(gangs: usize) -> Load {
    let mut before = Cluster::new();
    for number in 0..NODES {
        execute(&mut before, join(&format!("old-{number}"), &format!("model-{}", number % 10)));
    }
    for number in 0..gangs {
        let (members, locality) = match number % 3 {
            0 => (2 + number % 30, json!({})),
            1 => (2 * NODES, json!({})),
            _ => (NODES / 5, json!({"same": "model"})),
        };
        let resources = json!({"memory_mb": 1 + number, "vcores": 96});
        let request = json!({
            "resources": resources, "count": members, "min_count": members, "locality": locality,
        });
        execute(&mut before, submit(number, json!({"queue": "root.default"}), request));
    }
    Load { before, commands: come_and_go(10), reads_shares: false }
}

fn come_and_go(nodes: usize) -> Vec<Command> {
    let hosts = || (0..nodes).map(|number| Name::known(&format!("host-{number}")));
    let commands = hosts()
        .map(|node| join(&node, "new"))
        .chain(hosts().map(|node| Command::Cordon { node, cordon: read(json!({})) }))
        .chain(hosts().map(|node| Command::RemoveNode { node }));
    commands.collect()
}

/// Apps finish one by one, and each lets in the next of those that their queue or user holds back.
fn held(apps: usize) -> Load {
    let queues = json!({"root.a": {"max_running_apps": 10}, "root.b": {}});
    let mut before = configured(json!({"queues": queues, "max_running_apps_per_user": 10}));
    for number in 0..apps {
        let spec = match number % 2 {
            0 => json!({"queue": "root.a", "user": format!("user-{number}")}),
            _ => json!({"queue": "root.b", "user": "busy"}),
        };
        execute(&mut before, submit(number, spec, small_request()));
    }
    let commands = (0..200).map(|number| Command::FinishApp { app: app(number) });
    Load { before, commands: commands.collect(), reads_shares: true }
}

/// One app is submitted to each leaf.
fn leaves(count: usize) -> Load {
    let leaf = |number| format!("root.team{number}");
    let settings = |number| json!({"weight": 1 + number % 4});
    let queues: Map<_, _> = (0..count).map(|number| (leaf(number), settings(number))).collect();
    let mut before = configured(json!({"queues": queues}));
    execute(&mut before, join("host", "new"));
    let commands = (0..count).map(|it| submit(it, json!({"queue": leaf(it)}), small_request()));
    Load { before, commands: commands.collect(), reads_shares: true }
}

fn configured(config: Value) -> Cluster {
    let mut cluster = Cluster::new();
    execute(&mut cluster, Command::Configure { config: read(config), if_version: None });
    cluster
}

fn execute(cluster: &mut Cluster, command: Command) {
    let mut tx = Transaction::new(cluster, Time::default());
    tx.execute(command, &Finished::new()).expect("the command is valid");
}

fn join(node: &str, model: &str) -> Command {
    let capacity = json!({"memory_mb": 192 * 1024, "vcores": 96});
    let report = json!({"capacity": capacity, "labels": {"model": model}, "containers": []});
    Command::Heartbeat { node: Name::known(node), report: read(report) }
}

fn submit(number: usize, spec: Value, request: Value) -> Command {
    Command::Submit { app: app(number), spec: read(spec), requests: read(json!({"main": request})) }
}

fn small_request() -> Value {
    json!({"resources": {"memory_mb": 1024}, "count": 1})
}

fn app(number: usize) -> Name {
    Name::known(&format!("app-{number}"))
}

fn read<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).expect("the value is well formed")
}

//! A full cluster in which half of the queues run everything and the other half starve.

use serde_json::json;

use crate::cluster::command::{Command, Finished};
use crate::cluster::{Cluster, Journal, Name, Span, Time};

const CONTAINERS_PER_NODE: usize = 50;
const LEAVES_PER_PARENT: usize = 10;
const ASK_SIZES: usize = 20;
const NOW: Time = Time::from_millis(1_767_225_600_000);

pub struct Scale {
    pub nodes: usize,
    pub leaves: usize,
    pub apps: usize,
    pub claims: usize,
}

fn run(cluster: &mut Cluster, command: Command) {
    Journal::new(cluster, NOW).execute(command, &Finished::new()).expect("the command is valid");
}

fn read<T: serde::de::DeserializeOwned>(json: serde_json::Value) -> T {
    serde_json::from_value(json).expect("the value is well formed")
}

fn leaf(number: usize) -> String {
    format!("root.org{}.team{}", number / LEAVES_PER_PARENT, number % LEAVES_PER_PARENT)
}

fn app(number: usize) -> Name {
    Name::known(&format!("application_1767225600_{number:05}"))
}

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// Under each parent, all leaves are busy or all are starved.
    Apart,
    /// Half of the parents have both kinds, and so hover at their own share. Their claims are all
    /// different questions, and their floors open and close during the cycle.
    Mixed,
}

impl Layout {
    fn is_busy(self, leaf: usize) -> bool {
        match (self, leaf / LEAVES_PER_PARENT) {
            (Self::Mixed, parent) if parent % 4 >= 2 => leaf.is_multiple_of(2),
            (_, parent) => parent.is_multiple_of(2),
        }
    }
}

pub fn starved_cluster(scale: &Scale, layout: Layout) -> Cluster {
    let (mut cluster, mut random) = (Cluster::new(), fastrand::Rng::with_seed(7));
    let mut queues: serde_json::Map<_, _> =
        (0..scale.leaves).map(|it| (leaf(it), json!({}))).collect();
    queues.insert("root".into(), json!({"fair_share_threshold": 1.0, "fair_share_timeout": "0s"}));
    run(
        &mut cluster,
        Command::Configure { config: read(json!({"queues": queues})), if_version: None },
    );
    for number in 0..scale.apps {
        let spec = read(json!({"queue": leaf(number % scale.leaves)}));
        run(&mut cluster, Command::PutApp { app: app(number), spec });
    }

    let (busy, starved): (Vec<_>, Vec<_>) =
        (0..scale.apps).partition(|app| layout.is_busy(app % scale.leaves));
    for node in 0..scale.nodes {
        let report = full_node(&busy, &mut random);
        run(
            &mut cluster,
            Command::Heartbeat { node: Name::known(&format!("host-{node}:8041")), report },
        );
    }
    for (unit, &number) in starved.iter().take(scale.claims).enumerate() {
        let size = unit % ASK_SIZES;
        let resources = json!({"memory_mb": 1024 * (1 + size), "vcores": 1 + size / 3});
        let spec = read(json!({"resources": resources, "count": 1}));
        run(
            &mut cluster,
            Command::PutRequest { app: app(number), request: Name::known("main"), spec },
        );
    }
    cluster
}

/// Containers of mixed sizes, up to a day old, on a node with nothing to spare.
fn full_node(apps: &[usize], random: &mut fastrand::Rng) -> crate::cluster::command::Heartbeat {
    let (mut memory, mut vcores) = (0, 0);
    let container = |_| {
        let size = (1024 << random.u32(0..4), random.u64(1..=4));
        (memory, vcores) = (memory + size.0, vcores + size.1);
        json!({
            "id": uuid::Uuid::from_u128(random.u128(..)),
            "app": app(apps[random.usize(..apps.len())]),
            "resources": {"memory_mb": size.0, "vcores": size.1},
            "started_at": NOW + Span::seconds(-random.i64(1..86_400)),
        })
    };
    let containers: Vec<_> = (0..CONTAINERS_PER_NODE).map(container).collect();
    read(json!({"capacity": {"memory_mb": memory, "vcores": vcores}, "containers": containers}))
}

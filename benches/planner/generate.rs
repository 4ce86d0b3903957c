//! Seeded clusters, as steps that both Evenhand and the comparison with YARN can follow.

use evenhand::internals::{Cluster, Command, Finished, Name, Span, Time, Transaction};
use fastrand::Rng;
use serde::Serialize;
use serde_json::{Map, Value, json};

const LEAVES_PER_PARENT: usize = 10;
const ASK_SIZES: usize = 20;
pub const NOW: Time = Time::from_millis(1_767_225_600_000);

/// Each holds the body of the API call that does the same.
#[derive(Serialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    Configure { config: Value },
    App { app: Name, spec: Value },
    Node { node: Name, report: Value },
    Request { app: Name, spec: Value },
}

impl Step {
    pub fn follow(self, cluster: &mut Cluster, now: Time) {
        let mut tx = Transaction::new(cluster, now);
        tx.execute(self.command(), &Finished::new()).expect("the command is valid");
    }

    fn command(self) -> Command {
        match self {
            Self::Configure { config } => {
                Command::Configure { config: read(config), if_version: None }
            }
            Self::App { app, spec } => Command::PutApp { app, spec: read(spec) },
            Self::Node { node, report } => Command::Heartbeat { node, report: read(report) },
            Self::Request { app, spec } => {
                Command::PutRequest { app, request: Name::known("main"), spec: read(spec) }
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Nothing runs, and there is room for all that is asked.
    Empty,
    /// Full nodes of 50 containers. Under each parent, all leaves are busy or all are starved.
    Apart,
    /// Half of the parents have both kinds, and so hover at their own share. Their claims are all
    /// different questions, and their floors open and close during the cycle.
    Mixed,
    /// Like `Apart`, but every other container on a node is protected, and each ask needs more than
    /// the rest. Every node has something to give, so only a look at it shows that it is too little.
    Scattered,
    /// Like `Apart`, with 200 containers on a node, four resources, and no two asks alike.
    Dense,
    /// Like `Apart`, with one size of ask.
    Equal,
    /// Like `Equal`, but no two asks are alike. They have the same mean, and come in no order.
    Different,
}

pub struct Recipe {
    pub layout: Layout,
    /// There is a leaf for every ten nodes, and two apps for every node or for every ask.
    pub nodes: usize,
    /// How many apps ask, and for how many containers each.
    pub asks: (usize, usize),
}

impl Recipe {
    pub fn cluster(&self) -> Cluster {
        let mut cluster = Cluster::new();
        self.steps(|step| step.follow(&mut cluster, NOW));
        cluster
    }

    /// One at a time, so that the steps take no part in the peak of memory.
    pub fn steps(&self, mut follow: impl FnMut(Step)) {
        let mut random = Rng::with_seed(7);
        let ((asking, count), is_empty) = (self.asks, self.layout == Layout::Empty);
        let apps = if is_empty { asking } else { 2 * self.nodes.max(asking) };
        follow(Step::Configure { config: self.config() });
        for number in 0..apps {
            follow(Step::App { app: app(number), spec: json!({"queue": leaf(self.home(number))}) });
        }

        let (busy, idle): (Vec<_>, Vec<_>) =
            (0..apps).partition(|&app| self.is_busy(self.home(app)));
        let (protected, open): (Vec<_>, Vec<_>) =
            busy.iter().partition(|&&app| self.is_protected(self.home(app)));
        for node in 0..self.nodes {
            let report = match self.layout {
                Layout::Empty => {
                    json!({"capacity": {"memory_mb": 192 * 1024, "vcores": 96}, "containers": []})
                }
                Layout::Apart | Layout::Mixed | Layout::Equal | Layout::Different => {
                    full_node(50, &[&open], plain_size, &mut random)
                }
                Layout::Scattered => full_node(50, &[&open, &protected], plain_size, &mut random),
                Layout::Dense => full_node(200, &[&open], varied_size, &mut random),
            };
            follow(Step::Node { node: Name::known(&format!("host-{node}")), report });
        }
        for (unit, &number) in idle.iter().take(asking).enumerate() {
            let spec = json!({"resources": self.ask(unit, &mut random), "count": count});
            follow(Step::Request { app: app(number), spec });
        }
    }

    fn config(&self) -> Value {
        let settings = |leaf| json!({"preemptable": !self.is_protected(leaf)});
        let mut queues: Map<_, _> = (0..self.leaves()).map(|it| (leaf(it), settings(it))).collect();
        let root = json!({"fair_share_threshold": 1.0, "fair_share_timeout": "0s"});
        queues.insert("root".into(), root);
        json!({"queues": queues})
    }

    fn leaves(&self) -> usize {
        self.nodes / 10
    }

    fn home(&self, app: usize) -> usize {
        app % self.leaves()
    }

    fn is_busy(&self, leaf: usize) -> bool {
        match (self.layout, leaf / LEAVES_PER_PARENT) {
            (Layout::Empty, _) => false,
            (Layout::Mixed, parent) if parent % 4 >= 2 => leaf.is_multiple_of(2),
            (_, parent) => parent.is_multiple_of(2),
        }
    }

    fn is_protected(&self, leaf: usize) -> bool {
        self.layout == Layout::Scattered && self.is_busy(leaf) && leaf.is_multiple_of(2)
    }

    fn ask(&self, unit: usize, random: &mut Rng) -> Value {
        let size = (unit % ASK_SIZES) as u64;
        let graded = |gib| vec![("memory_mb", 1024 * (gib + size)), ("vcores", 1 + size / 3)];
        resources(match self.layout {
            Layout::Empty => plain_size(random),
            Layout::Apart | Layout::Mixed => graded(1),
            Layout::Scattered => graded(160),
            Layout::Equal => vec![("memory_mb", 6_000), ("vcores", 2)],
            Layout::Different => {
                vec![("memory_mb", 1_000 + unit as u64 * 3_571 % 10_000), ("vcores", 2)]
            }
            Layout::Dense => {
                let times = random.u64(1..=8);
                varied_size(random).into_iter().map(|(name, one)| (name, one * times)).collect()
            }
        })
    }
}

type Size = Vec<(&'static str, u64)>;

fn plain_size(random: &mut Rng) -> Size {
    vec![("memory_mb", 1024 << random.u32(0..4)), ("vcores", random.u64(1..=4))]
}

fn varied_size(random: &mut Rng) -> Size {
    vec![
        ("memory_mb", 256 * random.u64(1..=64)),
        ("vcores", random.u64(1..=8)),
        ("disk_gb", random.u64(1..=100)),
        ("gpu", u64::from(random.u8(..10) == 0)),
    ]
}

/// Containers up to a day old, from each group of apps in turn, on a node with nothing to spare.
fn full_node(
    count: usize,
    groups: &[&[usize]],
    size: fn(&mut Rng) -> Size,
    random: &mut Rng,
) -> Value {
    let mut capacity = std::collections::BTreeMap::<_, u64>::new();
    let container = |apps: &&[usize]| {
        let size = size(random);
        size.iter().for_each(|&(name, amount)| *capacity.entry(name).or_default() += amount);
        json!({
            "id": uuid::Uuid::from_u128(random.u128(..)),
            "app": app(apps[random.usize(..apps.len())]),
            "resources": resources(size),
            "started_at": NOW + Span::seconds(-random.i64(1..86_400)),
        })
    };
    let containers: Vec<_> = groups.iter().cycle().take(count).map(container).collect();
    json!({"capacity": capacity, "containers": containers})
}

fn resources(size: Size) -> Value {
    size.into_iter().collect()
}

fn read<T: serde::de::DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).expect("the value is well formed")
}

fn leaf(number: usize) -> String {
    format!("root.org{}.team{}", number / LEAVES_PER_PARENT, number % LEAVES_PER_PARENT)
}

fn app(number: usize) -> Name {
    Name::known(&format!("application_1767225600_{number:05}"))
}

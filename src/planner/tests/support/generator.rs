//! Random configurations, nodes and requests. Amounts are small, so that ties and exact fits are
//! common.

use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, catch_unwind};

use serde_json::{Map, Value, json};

pub const NODES: [&str; 5] = ["n0", "n1", "n2", "n3", "n4"];
pub const FLOORS: [&str; 6] = ["auto", "auto", "auto", "app", "queue", "none"];
const RACKS: [&str; 3] = ["r0", "r1", "r2"];

/// Whether the seeds are the usual ones, which are known to reach the hard cases.
pub fn seeds_are_usual() -> bool {
    std::env::var_os("EVENHAND_SEEDS").is_none()
}

/// Runs `test` on `count` seeds, or on those that `EVENHAND_SEEDS` gives as `5000` or `17..18`.
pub fn for_each_seed(count: u64, test: impl Fn(Generator) + RefUnwindSafe) {
    let seeds = std::env::var("EVENHAND_SEEDS").map_or(0..count, |seeds| {
        let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
        first.parse().unwrap()..end.parse().unwrap()
    });
    let fails = |&seed: &u64| catch_unwind(|| test(Generator::new(seed))).is_err();
    let failed: Vec<_> = seeds.filter(fails).take(10).collect();
    if let Some(seed) = failed.first() {
        panic!("seeds {failed:?} fail; repeat the first with EVENHAND_SEEDS={seed}..{}", seed + 1);
    }
}

pub struct Generator(fastrand::Rng);

impl Deref for Generator {
    type Target = fastrand::Rng;

    fn deref(&self) -> &fastrand::Rng {
        &self.0
    }
}

impl DerefMut for Generator {
    fn deref_mut(&mut self) -> &mut fastrand::Rng {
        &mut self.0
    }
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.u32(..100) < chance
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.usize(..options.len())].clone()
    }

    /// An object that has each field with its own chance in a hundred.
    fn some_of<const N: usize>(&mut self, fields: [(u32, &str, Value); N]) -> Value {
        let chosen = fields.into_iter().filter(|(chance, ..)| self.percent(*chance));
        Value::Object(chosen.map(|(_, name, value)| (name.into(), value)).collect())
    }

    /// The names of the leaves of a tree up to three levels deep.
    pub fn leaves(&mut self) -> Vec<String> {
        let mut leaves = Vec::new();
        let mut parents = vec![("root".to_string(), self.pick(&[0, 30, 60]))];
        while let Some((parent, branching)) = parents.pop() {
            for child in &["a", "b", "c"][..self.pick(&[1, 2, 2, 2, 3])] {
                let name = format!("{parent}.{child}");
                if name.matches('.').count() < 3 && self.percent(branching) {
                    parents.push((name, branching / 2));
                } else {
                    leaves.push(name);
                }
            }
        }
        leaves
    }

    pub fn config(&mut self, leaves: &[String]) -> Value {
        let mut queues = Map::new();
        for leaf in leaves {
            for (dot, _) in leaf.match_indices('.') {
                queues.insert(leaf[..dot].into(), self.queue(&["drf", "fair"], 15));
            }
            queues.insert(leaf.clone(), self.queue(&["drf", "fair", "fifo"], 15));
        }
        let mut root = self.queue(&["drf", "drf", "fair"], 85);
        root["preemptable"] = json!(true);
        root["on_demand"] = self.on_demand();
        queues.insert("root".into(), root);
        json!({
            "node_timeout": "60s",
            "start_timeout": self.pick(&["20s", "60s", "never"]),
            "kill_timeout": self.pick(&["10s", "40s", "never"]),
            "locality_wait": self.pick(&["0s", "5s", "15s"]),
            "reserve_after": self.pick(&["0s", "5s", "10s", "5m", "never"]),
            "reservation_timeout": self.pick(&["0s", "5s", "20s", "never"]),
            "usage_half_life": self.pick(&["20s", "5m", "7d"]),
            "max_running_apps_per_user": self.percent(15).then(|| self.u32(1..4)),
            "users": {"ann": {"max_running_apps": self.percent(15).then(|| self.u32(..4))}},
            "placement": [
                {"rule": "specified"},
                {"rule": "user", "create": true, "parent": {"rule": "primary_group", "create": true}},
                {"rule": "user", "create": true},
            ],
            "preemption": {
                "enabled": self.percent(93),
                "utilization_threshold": self.pick(&[0.0, 0.0, 0.0, 0.5, 0.8]),
                "protect_masters": self.percent(20),
                "max_victims_per_minute": self.percent(15).then(|| self.u32(..5)),
                "observe_only": self.percent(8),
            },
            "queues": queues,
        })
    }

    /// A configuration in which whoever is below a share is starved.
    pub fn eager_config(&mut self, leaves: &[String]) -> Value {
        let mut config = self.config(leaves);
        let root = &mut config["queues"]["root"];
        root["fair_share_threshold"] = json!(1);
        root["fair_share_timeout"] = json!("0s");
        root["min_share_timeout"] = json!("0s");
        root["patience"] = json!(self.pick(&[0.0, 0.0, 0.1]));
        config
    }

    /// Each inherited setting is overridden with the chance `own`.
    fn queue(&mut self, policies: &[&str], own: u32) -> Value {
        let fields = [
            (40, "weight", self.weight()),
            (30, "min", self.bounds(&[0, 2, 4, 8, 30], &["10%", "25%", "50%"])),
            (15, "max", self.bounds(&[0, 3, 4, 6, 8, 12], &["33%", "50%", "70%", "150%"])),
            (own + 15, "policy", json!(self.pick(policies))),
            (own, "preemptable", json!(self.percent(40))),
            (own, "floor", json!(self.pick(&FLOORS))),
            (own, "patience", json!(self.pick(&[0.0, 0.1, 0.3, 0.5, 1.0, 2.0]))),
            (own, "rank_by", json!(self.pick(&["usage", "history"]))),
            (own, "fair_share_threshold", json!(self.pick(&[0.0, 0.3, 0.5, 0.8, 1.0, 1.0, 1.0]))),
            (own, "fair_share_timeout", json!(self.pick(&["0s", "0s", "5s", "10s", "never"]))),
            (own, "min_share_timeout", json!(self.pick(&["0s", "0s", "5s", "10s", "never"]))),
            (own, "grace", json!(self.pick(&["0s", "5s", "15s", "30s"]))),
            (own, "min_runtime", json!(self.pick(&["0s", "0s", "0s", "10s", "30s"]))),
            (own / 3, "preempt_within_leaf", json!(self.percent(30))),
            (own / 8, "default_time_limit", json!(self.pick(&["30s", "90s", "never"]))),
            (own / 15, "max_time_limit", json!("5m")),
            (8, "max_running_apps", json!(self.u32(1..4))),
            (own / 2, "max_master_share", json!(self.pick(&[0.0, 0.2, 1.0]))),
        ];
        self.some_of(fields)
    }

    fn on_demand(&mut self) -> Value {
        let fields = [
            (30, "weight", self.weight()),
            (20, "min", self.bounds(&[2, 4], &["10%"])),
            (30, "max", self.bounds(&[4, 8], &["50%"])),
            (20, "max_running_apps", json!(1)),
            (40, "policy", json!(self.pick(&["drf", "fair", "fifo"]))),
        ];
        self.some_of(fields)
    }

    fn bounds(&mut self, amounts: &[u64], percents: &[&str]) -> Value {
        let fields = [(70, "memory_mb"), (35, "vcores"), (25, "gpu")].map(|(chance, name)| {
            let bound = [json!(self.pick(amounts)), json!(self.pick(percents))];
            (chance, name, self.pick(&bound))
        });
        self.some_of(fields)
    }

    pub fn weight(&mut self) -> Value {
        json!(self.pick(&[0.0, 0.1, 0.3, 0.5, 1.0, 2.0, 2.0, 3.0]))
    }

    pub fn rack(&mut self) -> Option<&'static str> {
        self.percent(90).then(|| self.pick(&RACKS))
    }

    pub fn labels(&mut self) -> Value {
        let model = self.pick(&["a", "b", "c"]);
        self.some_of([(80, "model", json!(model))])
    }

    pub fn capacity(&mut self) -> Value {
        let (memory, vcores) = (self.pick(&[4, 6, 8, 8, 12]), self.pick(&[4, 8, 8, 12]));
        json!({"memory_mb": memory, "vcores": vcores, "gpu": self.pick(&[0, 0, 0, 2, 4])})
    }

    pub fn size(&mut self) -> Value {
        let (memory, vcores) =
            (self.pick(&[0, 1, 1, 1, 1, 2, 2, 3, 4, 6]), self.pick(&[0, 1, 1, 1, 2, 3]));
        let gpu = if memory + vcores == 0 { 1 } else { self.pick(&[0, 0, 0, 0, 0, 0, 1, 2]) };
        json!({"memory_mb": memory, "vcores": vcores, "gpu": gpu, "fpga": self.percent(1) as u8})
    }

    pub fn request(&mut self) -> Value {
        let master = self.percent(15);
        let fields = [
            (100, "resources", self.size()),
            (100, "count", json!(if master { 1 } else { self.pick(&[1, 2, 3, 5, 8, 20]) })),
            (100, "master", json!(master)),
            (30, "priority", json!(self.i32(-1..=1))),
            (75, "requeue", json!(true)),
            (30, "locality", self.locality()),
        ];
        let mut spec = self.some_of(fields);
        // This draws no number of its own, so that each seed keeps the rest of its history.
        spec["never_preempts"] = json!(spec["count"] == 3 && spec["priority"] == -1);
        spec
    }

    /// A request that has up to `most` members of a gang, and perhaps elastic units too.
    pub fn gang_request(&mut self, most: u64) -> Value {
        let mut spec = self.request();
        let members = if spec["master"] == true { 1 } else { self.u64(1..=most) };
        spec["min_count"] = json!(members);
        spec["count"] = json!(members + self.pick(&[0, 0, 0, 1, 3]));
        if self.percent(50) {
            spec["resources"] = json!({"memory_mb": self.pick(&[2, 3, 4, 4, 6]), "vcores": 1});
        }
        if self.percent(20) {
            let is_pinned = spec["locality"]["relax_to"] == "node";
            spec["locality"]["same"] =
                json!(if is_pinned { "model" } else { self.pick(&["rack", "model"]) });
        }
        spec
    }

    pub fn time_limit(&mut self) -> Value {
        json!(self.pick(&["5s", "10s", "20s", "45s", "2m", "5m"]))
    }

    pub fn locality(&mut self) -> Value {
        let (nodes, racks) = ([self.pick(&NODES), self.pick(&NODES)], [self.pick(&RACKS)]);
        let wide = self.pick(&["rack", "any"]);
        self.pick(&[
            json!({"nodes": nodes, "relax_to": "node"}),
            json!({"nodes": [nodes[0]], "relax_to": wide}),
            json!({"racks": racks, "relax_to": wide}),
            json!({"nodes": [nodes[0]], "racks": racks, "relax_to": wide}),
            json!({"labels": {"model": ["a", "b"]}}),
            json!({"labels": {"model": ["a"]}, "racks": racks, "relax_to": wide}),
            json!({"avoid": nodes}),
        ])
    }
}

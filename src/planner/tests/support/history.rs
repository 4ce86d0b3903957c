//! A cluster on which tenants, nodes and an administrator act at random.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::generator::{Generator, NODES};
use super::harness::{Harness, Standard, parse};
use super::node::FaultyNode;
use crate::cluster::command::Command;
use crate::cluster::{Cordon, Event, Name, RequestSpec, Span};

/// This is longer than any wait that the generator or the defaults can set.
const QUIET_PERIOD: Span = Span::seconds(100);
const MAX_ROUNDS_TO_SETTLE: usize = 300;

/// The chances in a hundred that a request is of a gang or has a time limit, and that an app has a
/// priority.
#[derive(Clone, Copy)]
pub struct Mix {
    pub gangs: u32,
    pub time_limits: u32,
    pub priorities: u32,
}

pub struct History {
    pub harness: Harness,
    pub random: Generator,
    nodes: Vec<FaultyNode>,
    pub leaves: Vec<String>,
    pub mix: Mix,
    /// How many apps there have been.
    apps: usize,
}

impl History {
    pub fn new(mut random: Generator) -> Self {
        let leaves = random.leaves();
        let harness = Harness::new(random.config(&leaves));
        let ids = &NODES[..random.usize(1..=NODES.len())];
        let nodes = ids.iter().map(|id| FaultyNode::new(id, &mut random, harness.now)).collect();
        let mix = Mix {
            gangs: random.pick(&[0, 0, 20, 50]),
            time_limits: random.pick(&[0, 0, 30, 90]),
            priorities: random.pick(&[0, 0, 20, 60]),
        };
        Self { harness, random, nodes, leaves, mix, apps: 0 }
    }

    fn priority(&mut self) -> i32 {
        if self.random.percent(self.mix.priorities) { self.random.i32(-1..=2) } else { 0 }
    }

    /// Later requests add few members to a gang, so that brute force stays quick.
    fn request(&mut self, id: &str) -> Value {
        let mut spec = match id {
            _ if !self.random.percent(self.mix.gangs) => self.random.request(),
            "r0" => self.random.gang_request(4),
            "r1" => self.random.gang_request(2),
            _ => self.random.gang_request(1),
        };
        if self.random.percent(self.mix.time_limits) {
            spec["time_limit"] = self.random.time_limit();
        }
        spec
    }

    /// Submits many apps to one leaf at once. Their asks want the same resources, and differ in
    /// their amounts and in where they may run.
    pub fn submit_burst(&mut self) {
        let leaf = self.random.pick(&self.leaves);
        let (common, requests) = (self.random.request(), self.random.pick(&[1, 1, 1, 2, 20]));
        let least = self.random.pick(&[1, 1, 3, 5]);
        let varied_localities = self.random.pick(&[0, 0, 15, 60]);
        for _ in 0..self.random.usize(20..50).div_ceil(requests) {
            let app = format!("app{}", self.apps);
            self.apps += 1;
            let priority = self.priority();
            self.harness.app_with(&app, json!({"queue": leaf, "priority": priority}));
            for request in 0..requests {
                let mut spec = common.clone();
                let [memory, vcores] = [least..=least + 4, 1..=4].map(|it| self.random.u64(it));
                spec["resources"] = json!({"memory_mb": memory, "vcores": vcores});
                spec["count"] = json!(self.random.pick(&[1, 1, 1, 2]));
                if self.random.percent(varied_localities) {
                    let avoiding = json!({"avoid": [self.random.pick(&NODES)]});
                    let any = self.random.locality();
                    spec["locality"] = self.random.pick(&[any, avoiding]);
                }
                if self.random.percent(self.mix.time_limits) {
                    spec["time_limit"] = self.random.time_limit();
                }
                if request == 0 && self.random.percent(self.mix.gangs / 2) {
                    spec["min_count"] = spec["count"].clone();
                }
                self.harness.request(&app, &format!("r{request}"), spec);
            }
            self.harness.wait(self.random.pick(&[0, 0, 0, 1]));
        }
    }

    /// Submits several apps at once, and gives their claims the time to be granted. A few such
    /// waves crowd the cluster.
    pub fn wave(&mut self) {
        (0..self.random.usize(2..6)).for_each(|_| self.submit_app());
        for seconds in [0, 5, 15] {
            self.harness.wait(seconds);
            for node in &mut self.nodes {
                node.heartbeat(&mut self.harness, &mut self.random);
                node.heartbeat(&mut self.harness, &mut self.random);
            }
            self.cycle();
        }
    }

    pub fn round(&mut self) {
        for _ in 0..self.random.usize(..4) {
            match self.random.u32(..100) {
                0..60 => self.tenants_act(),
                60..92 => self.a_node_acts(),
                92..99 => self.reconfigure(),
                _ => self.harness.restart(),
            }
        }
        if let Some(node) = self.random.choice(self.harness.cluster.cordons.keys()).cloned()
            && self.random.percent(20)
        {
            self.harness.execute(Command::Uncordon { node }).unwrap();
        }
        for node in &mut self.nodes {
            if self.random.percent(85) {
                node.heartbeat(&mut self.harness, &mut self.random);
            }
        }
        let by = Span::from_millis(self.random.pick(&[0, 500, 1_000, 5_000, 5_000, 10_000]));
        // As a rule time passes with no event, which is when the planner may skip a cycle.
        if self.random.percent(10) {
            self.harness.execute(Command::AdvanceClock { by }).unwrap();
        } else {
            self.harness.now = self.harness.now + by;
        }
        if self.random.percent(8) {
            self.harness.edit(|tx| tx.extend_grace(|_| Span::seconds(4)));
        }
        if self.random.percent(30) && self.harness.standard == Standard::BruteForce {
            self.harness.check_explanations();
        }
        self.cycle();
        if self.random.percent(20) {
            self.harness.cluster.recount();
            self.harness.check_shares();
        }
    }

    pub fn cycle(&mut self) -> Vec<Event> {
        for node in &self.nodes {
            let Some(key) = self.harness.cluster.node_key(&node.inner.id) else { continue };
            let limit = self.harness.cluster.nodes[key].unresponsive_after();
            if limit.is_some_and(|limit| self.harness.now - node.heard_at >= limit) {
                self.harness.edit(|tx| tx.mark_unresponsive(key));
            }
        }
        let cluster = &self.harness.cluster;
        let now = self.harness.now;
        let is_silent = |node: &&FaultyNode| {
            cluster.node_key(&node.inner.id).is_some()
                && cluster.config.node_timeout.has_passed(node.heard_at, now)
        };
        let silent: Vec<_> =
            self.nodes.iter().filter(is_silent).map(|node| node.inner.id.clone()).collect();
        let events = self.harness.cycle(&silent);
        self.assert_nothing_overfilled(&events);
        events
    }

    /// This reads the state after the cycle, so that it relies on none of the checker's sums.
    fn assert_nothing_overfilled(&self, events: &[Event]) {
        let cluster = &self.harness.cluster;
        for event in events {
            let Event::ContainerPlaced(placed) = event else { continue };
            let (node, container) = cluster.container(&placed.container).unwrap();
            let node = &cluster.nodes[node];
            for kind in container.size.kinds {
                assert!(node.load.usage[kind] <= node.capacity[kind], "{placed:?}");
                for &queue in cluster.leaf(container.app().unwrap()).path.iter() {
                    let usage = cluster.queues[queue].load.usage[kind];
                    assert!(usage as f64 <= cluster.shares()[queue].max[kind], "{placed:?}");
                }
            }
        }
    }

    /// Picks one of the latest apps, or the next one, which is not registered yet.
    fn some_app(&mut self) -> Name {
        Name::known(&format!("app{}", self.random.usize(self.apps.saturating_sub(7)..=self.apps)))
    }

    /// Sends a random tenant's command. Some are refused, as for an app that has finished.
    fn tenants_act(&mut self) {
        let app = self.some_app();
        let request = Name::known(self.random.pick(&["r0", "r1", "r2"]));
        let cluster = &self.harness.cluster;
        let known = cluster.app_key(&app);
        let command = match (self.random.u32(..100), known) {
            (0..15, _) | (_, None) => return self.submit_app(),
            (15..25, _) => Command::FinishApp { app },
            (25..35, _) => Command::WithdrawRequest { app, request },
            (35..42, Some(key)) => {
                let mut spec = cluster.apps[key].spec.clone();
                spec.weight = parse(self.random.weight());
                spec.priority = self.priority();
                Command::PutApp { app, spec }
            }
            (42..52, Some(key)) => {
                let own: Vec<_> = cluster.containers_of(key).map(|(_, c)| c.id.clone()).collect();
                let Some(container) = self.random.choice(own) else { return };
                Command::ReleaseContainer { container, of: None }
            }
            _ => {
                let known = cluster.request_key(&app, &request);
                let known = known.map(|key| RequestSpec::clone(&cluster.requests[key].sent));
                let mut spec: RequestSpec = parse(self.request(&request));
                if let Some(known) = known {
                    let min_count = self.random.pick(&[spec.min_count, known.min_count]);
                    let count = spec.count.max(min_count);
                    spec = RequestSpec { count, min_count, priority: spec.priority, ..known };
                }
                Command::PutRequest { app, request, spec }
            }
        };
        _ = self.harness.execute(command);
    }

    /// Cancels an app with a grace, submits one that comes after others, or splits a leaf by user.
    pub fn a_lab_acts(&mut self) {
        let (app, other) = (self.some_app(), self.some_app());
        match self.random.u32(..100) {
            0..25 => _ = self.harness.execute(Command::CancelApp { app }),
            25..90 => {
                let next = Name::known(&format!("app{}", self.apps));
                let mut some = |app: Name| {
                    BTreeSet::from_iter((app != next && self.random.percent(60)).then_some(app))
                };
                let (after, after_any) = (some(app), some(other));
                self.submit_app_after(after, after_any);
            }
            _ => self.split_a_leaf(),
        }
    }

    fn split_a_leaf(&mut self) {
        let leaf = self.leaves.swap_remove(self.random.usize(..self.leaves.len()));
        self.leaves.push(format!("{leaf}.ann"));
        let config = parse(self.random.config(&self.leaves));
        self.harness.execute(Command::Configure { config, if_version: None }).unwrap();
        self.harness.cluster.recount();
    }

    fn submit_app(&mut self) {
        self.submit_app_after(BTreeSet::new(), BTreeSet::new());
    }

    fn submit_app_after(&mut self, after: BTreeSet<Name>, after_any: BTreeSet<Name>) {
        let app = format!("app{}", self.apps);
        self.apps += 1;
        let weight = if self.random.percent(25) { self.random.weight() } else { json!(1) };
        let queue = self.random.pick(&self.leaves);
        let done = self.random.percent(30);
        let form = parse(json!({
            "queue": self.random.percent(85).then_some(queue),
            "user": self.random.pick(&["ann", "bo"]),
            "groups": self.random.pick(&[json!([]), json!(["a"]), json!(["staff"])]),
            "weight": weight,
            "priority": self.priority(),
            "finish_when_done": done,
            "after": after,
            "after_any": after_any,
        }));
        let spec = self.harness.cluster.map_to_queue(form, None).unwrap();
        self.harness.execute(Command::PutApp { app: Name::known(&app), spec }).unwrap();
        // An app that it comes after may have failed already.
        if self.harness.cluster.app_key(&app).is_none() {
            return;
        }
        let first = self.request("r0");
        let has_second = first.get("min_count").is_some() && self.random.percent(40);
        self.harness.request(&app, "r0", first);
        if has_second {
            let (app, request, spec) = (Name::known(&app), Name::known("r1"), self.request("r1"));
            // It is refused if the two disagree on `same`.
            _ = self.harness.execute(Command::PutRequest { app, request, spec: parse(spec) });
        }
    }

    fn a_node_acts(&mut self) {
        let app = self.some_app();
        let now = self.harness.now;
        let random = &mut self.random;
        let node = random.choice(&mut self.nodes).unwrap();
        let containers = &mut node.inner.running;
        match random.u32(..100) {
            0..12 => {
                if let Some(own) = random.choice(containers) {
                    own.report.checkpointed_at = Some(now + Span::seconds(random.i64(-30..5)));
                }
            }
            12..45 => {
                if let Some(id) = random.choice(&*containers).map(|own| own.report.id.clone()) {
                    node.inner.stop(&id, random.pick(&[0, 0, 1]));
                }
            }
            45..70 => {
                // There are so few ids that two nodes sometimes report the same one.
                let id = format!("stray{}", random.u32(..12));
                let stray = parse(json!({
                    "id": id,
                    "app": app,
                    "resources": random.percent(90).then(|| random.size()),
                    "master": random.percent(20),
                    "started_at": now + Span::seconds(random.i64(-100..10)),
                }));
                node.start_stray(stray, now);
            }
            // As after a restore, the service does not know a container that it once started.
            70..75 => {
                let report = random.choice(containers).map(|own| &mut own.report);
                if let Some(own) = report.filter(|own| own.request.is_some()) {
                    own.id = Name::known(&format!("restored{}", random.u64(..)));
                    own.index = Some(random.u32(..4));
                }
            }
            75..84 => node.silent_until = now + Span::seconds(random.pick(&[20, 70, 90])),
            84..90 => node.reconfigure(random),
            // The command is refused for a node that has not joined.
            90..96 => {
                let cordon = Cordon { drain: random.bool(), reason: None };
                _ = self.harness.execute(Command::Cordon { node: node.inner.id.clone(), cordon });
            }
            _ => self.harness.execute(Command::RemoveNode { node: node.inner.id.clone() }).unwrap(),
        }
    }

    /// A new tree keeps the leaves of unfinished apps, and moves the apps if it gives one children.
    fn reconfigure(&mut self) {
        let mut leaves = self.leaves.clone();
        if self.random.percent(30) {
            let apps = self.harness.cluster.apps.iter().filter(|(_, app)| app.finished.is_none());
            let taken = apps.map(|(_, app)| app.spec.queue.to_string());
            let taken = taken.filter(|queue| !self.harness.cluster.is_on_demand(queue));
            let all: BTreeSet<_> = taken.chain(self.random.leaves()).collect();
            let is_leaf = |name: &&String| !all.iter().any(|q| q.starts_with(&format!("{name}.")));
            leaves = all.iter().filter(is_leaf).cloned().collect();
        }
        let config = parse(self.random.config(&leaves));
        if self.harness.execute(Command::Configure { config, if_version: None }).is_ok() {
            self.leaves = leaves;
        }
    }

    /// With obedient nodes and nothing else happening, preemption must come to an end.
    pub fn run_until_stable(&mut self) {
        for node in &mut self.nodes {
            node.drop_rate = 0;
            node.silent_until = self.harness.now;
        }
        let mut last_claim = self.harness.now;
        for _ in 0..MAX_ROUNDS_TO_SETTLE {
            self.harness.wait(self.random.pick(&[5, 20, 40]));
            for node in &mut self.nodes {
                node.heartbeat(&mut self.harness, &mut self.random);
                node.heartbeat(&mut self.harness, &mut self.random);
            }
            self.cycle();
            if !self.harness.cluster.claims.is_empty() {
                last_claim = self.harness.now;
            } else if self.harness.now - last_claim > QUIET_PERIOD {
                return;
            }
        }
        panic!("preemption does not come to an end");
    }
}

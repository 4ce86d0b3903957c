//! Seeded random histories, with the thorough checker after every cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde_json::json;

use super::support::generator::{Dice, FLOORS, NODES, for_each_seed, seeds_are_usual};
use super::support::harness::{Rig, parse};
use super::support::node::Agent;
use crate::cluster::command::Command;
use crate::cluster::{Cordon, Event, Name, RequestSpec, Span};

const ROUNDS: usize = 40;
const ROUNDS_PER_IMAGE: usize = 4;
/// Longer than any wait that the dice or the defaults can set.
const CALM: Span = Span::seconds(100);
const ROUNDS_TO_CALM: usize = 300;

#[test]
fn random_histories_follow_the_rules() {
    let seen = Mutex::new(BTreeMap::<_, usize>::new());
    for_each_seed(40, |dice| {
        let mut history = History::new(dice);
        for round in 1..=ROUNDS {
            history.round();
            if round % ROUNDS_PER_IMAGE == 0 {
                history.rig.restart_from_image();
            }
        }
        history.come_to_rest();
        history.rig.restart();
        history.rig.check_histories();
        for (_, event) in &history.rig.log {
            *seen.lock().unwrap().entry(sort_of(event)).or_default() += 1;
        }
    });
    let seen = seen.into_inner().unwrap();
    println!("{seen:#?}");
    if seeds_are_usual() {
        let rare = ["request_blocked patience", "claim_made in pass 3"];
        for kind in Event::KINDS.iter().chain(&rare) {
            assert!(seen.keys().any(|sort| sort.starts_with(kind)), "no history has {kind}");
        }
    }
}

#[test]
fn a_rewind_to_any_event_can_be_explained() {
    for_each_seed(6, |dice| {
        let mut history = History::new(dice);
        let mut config = history.dice.config(&history.leaves);
        config["queues"]["root"]["max_running_apps"] = json!(3);
        history.rig.configure(config);
        (0..ROUNDS).for_each(|_| history.round());
        history.rig.ask_at_every_event();
    });
}

/// Every app wants more than it can have, starves at once, and asks again for what it loses.
#[test]
fn no_container_is_taken_back_and_forth() {
    for_each_seed(15, |dice| {
        let mut history = History::new(dice);
        let mut config = history.dice.eager_config(&history.leaves);
        config["preemption"] = json!({});
        config["queues"]["root"]["floor"] = json!(history.dice.pick(&FLOORS));
        for (_, queue) in config["queues"].as_object_mut().unwrap().iter_mut().skip(1) {
            let kept = ["weight", "min", "max", "policy"];
            queue.as_object_mut().unwrap().retain(|name, _| kept.contains(&name.as_str()));
        }
        history.rig.configure(config);
        for app in 0..history.dice.usize(2..7) {
            let app = format!("app{app}");
            history.rig.app(&app, &history.dice.pick(&history.leaves));
            for request in &["r0", "r1", "r2"][..history.dice.usize(1..=3)] {
                let (size, count) = (history.dice.size(), history.dice.pick(&[1, 1, 2, 3, 10]));
                let spec = json!({"resources": size, "count": count, "requeue": true});
                history.rig.request(&app, request, spec);
            }
            history.come_to_rest();
        }
    });
}

/// For a tally of what the histories reach, which `--nocapture` shows.
fn sort_of(event: &Event) -> String {
    let detail = match event {
        Event::ClaimMade(made) => {
            let pass = made.choice.pass.map_or(0, u8::from);
            format!("in pass {pass} with {} victims", made.choice.victims.min(4))
        }
        Event::VictimWarned(warned) => format!("for {}", warned.reason.kind),
        Event::ClaimDropped(dropped) => dropped.cause.to_string(),
        Event::VictimSpared(spared) => spared.cause.to_string(),
        Event::ReservationEnded(ended) => ended.cause.to_string(),
        Event::RequestBlocked(blocked) => blocked.reason.to_string(),
        _ => return event.kind().into(),
    };
    format!("{} {detail}", event.kind())
}

struct History {
    rig: Rig,
    dice: Dice,
    agents: Vec<Agent>,
    leaves: Vec<String>,
    /// How many apps there have been.
    apps: usize,
}

impl History {
    fn new(mut dice: Dice) -> Self {
        let leaves = dice.leaves();
        let rig = Rig::new(dice.config(&leaves));
        let nodes = &NODES[..dice.usize(1..=NODES.len())];
        let agents = nodes.iter().map(|id| Agent::new(id, &mut dice, rig.now)).collect();
        Self { rig, dice, agents, leaves, apps: 0 }
    }

    fn round(&mut self) {
        for _ in 0..self.dice.usize(..4) {
            match self.dice.u32(..100) {
                0..60 => self.tenants_act(),
                60..92 => self.a_node_acts(),
                92..99 => self.reconfigure(),
                _ => self.rig.restart(),
            }
        }
        if let Some(node) = self.dice.choice(self.rig.cluster.cordons.keys()).cloned()
            && self.dice.percent(20)
        {
            self.rig.execute(Command::Uncordon { node }).unwrap();
        }
        for agent in &mut self.agents {
            if self.dice.percent(85) {
                agent.beat(&mut self.rig, &mut self.dice);
            }
        }
        let by = Span::from_millis(self.dice.pick(&[0, 500, 1_000, 5_000, 5_000, 10_000]));
        // As a rule time passes with no event, which is when the planner may skip a cycle.
        if self.dice.percent(10) {
            self.rig.execute(Command::AdvanceClock { by }).unwrap();
        } else {
            self.rig.now = self.rig.now + by;
        }
        if self.dice.percent(8) {
            self.rig.edit(|journal| journal.extend_grace(|_| Span::seconds(4)));
        }
        if self.dice.percent(30) {
            self.rig.check_explanations();
        }
        self.cycle();
        if self.dice.percent(20) {
            self.rig.cluster.recount();
            self.rig.check_shares();
        }
    }

    fn cycle(&mut self) -> Vec<Event> {
        for agent in &self.agents {
            let Some(node) = self.rig.cluster.node_key(&agent.id) else { continue };
            let limit = self.rig.cluster.nodes[node].unresponsive_after();
            if limit.is_some_and(|limit| self.rig.now - agent.heard_at >= limit) {
                self.rig.edit(|journal| journal.mark_unresponsive(node));
            }
        }
        let (cluster, now) = (&self.rig.cluster, self.rig.now);
        let is_silent = |agent: &&Agent| {
            cluster.node_key(&agent.id).is_some()
                && cluster.config.node_timeout.has_passed(agent.heard_at, now)
        };
        let silent: Vec<_> = self.agents.iter().filter(is_silent).map(|a| a.id.clone()).collect();
        let events = self.rig.cycle(&silent);
        self.assert_nothing_overfilled(&events);
        events
    }

    /// Read from the state after the cycle, so that it rests on none of the checker's sums.
    fn assert_nothing_overfilled(&self, events: &[Event]) {
        let cluster = &self.rig.cluster;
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

    /// One of the latest apps, or the next one, which is not registered yet.
    fn some_app(&mut self) -> Name {
        Name::known(&format!("app{}", self.dice.usize(self.apps.saturating_sub(7)..=self.apps)))
    }

    /// Some of these are refused, as for an app that has finished.
    fn tenants_act(&mut self) {
        let (app, request) = (self.some_app(), Name::known(self.dice.pick(&["r0", "r1", "r2"])));
        let cluster = &self.rig.cluster;
        let known = cluster.app_key(&app);
        let command = match (self.dice.u32(..100), known) {
            (0..15, _) | (_, None) => return self.submit_app(),
            (15..25, _) => Command::FinishApp { app },
            (25..35, _) => Command::WithdrawRequest { app, request },
            (35..42, Some(key)) => {
                let mut spec = cluster.apps[key].spec.clone();
                spec.weight = parse(self.dice.weight());
                Command::PutApp { app, spec }
            }
            (42..52, Some(key)) => {
                let own: Vec<_> = cluster.containers_of(key).map(|(_, c)| c.id.clone()).collect();
                let Some(container) = self.dice.choice(own) else { return };
                Command::ReleaseContainer { container, of: None }
            }
            _ => {
                let mut spec: RequestSpec = parse(self.dice.request());
                if let Some(key) = cluster.request_key(&app, &request) {
                    let (count, priority) = (spec.count, spec.priority);
                    spec = RequestSpec { count, priority, ..(*cluster.requests[key].spec).clone() };
                }
                Command::PutRequest { app, request, spec }
            }
        };
        _ = self.rig.execute(command);
    }

    fn submit_app(&mut self) {
        let app = format!("app{}", self.apps);
        self.apps += 1;
        let weight = if self.dice.percent(25) { self.dice.weight() } else { json!(1) };
        let (queue, done) = (self.dice.pick(&self.leaves), self.dice.percent(30));
        let form = parse(json!({
            "queue": self.dice.percent(85).then_some(queue),
            "user": self.dice.pick(&["ann", "bo"]),
            "groups": self.dice.pick(&[json!([]), json!(["a"]), json!(["staff"])]),
            "weight": weight,
            "finish_when_done": done,
        }));
        let spec = self.rig.cluster.place_app(form, None).unwrap();
        self.rig.execute(Command::PutApp { app: Name::known(&app), spec }).unwrap();
        self.rig.request(&app, "r0", self.dice.request());
    }

    fn a_node_acts(&mut self) {
        let (app, now, dice) = (self.some_app(), self.rig.now, &mut self.dice);
        let agent = dice.choice(&mut self.agents).unwrap();
        let containers = &mut agent.report.containers;
        match dice.u32(..100) {
            0..12 => {
                if let Some(own) = dice.choice(containers) {
                    own.checkpointed_at = Some(now + Span::seconds(dice.i64(-30..5)));
                }
            }
            12..45 => {
                if let Some(id) = dice.choice(&*containers).map(|own| own.id.clone()) {
                    agent.stop(&id, dice.pick(&[0, 0, 1]));
                }
            }
            45..70 => {
                // So few ids that two nodes sometimes report the same one.
                let id = format!("stray{}", dice.u32(..12));
                agent.report.exited.retain(|exit| *exit.id != id);
                containers.retain(|own| *own.id != id);
                containers.push(parse(json!({
                    "id": id,
                    "app": app,
                    "resources": dice.percent(90).then(|| dice.size()),
                    "master": dice.percent(20),
                    "started_at": now + Span::seconds(dice.i64(-100..10)),
                })));
            }
            // As after a restore, the service does not know a container that it once started.
            70..75 => {
                if let Some(own) = dice.choice(containers).filter(|own| own.request.is_some()) {
                    own.id = Name::known(&format!("restored{}", dice.u64(..)));
                    own.index = Some(dice.u32(..4));
                }
            }
            75..84 => agent.silent_until = now + Span::seconds(dice.pick(&[20, 70, 90])),
            84..90 => agent.refit(dice),
            // Refused for a node that is not there.
            90..96 => {
                let cordon = Cordon { drain: dice.bool(), reason: None };
                _ = self.rig.execute(Command::Cordon { node: agent.id.clone(), cordon });
            }
            _ => self.rig.execute(Command::RemoveNode { node: agent.id.clone() }).unwrap(),
        }
    }

    /// A new tree keeps the leaves of unfinished apps, and is refused if it gives one children.
    fn reconfigure(&mut self) {
        let mut leaves = self.leaves.clone();
        if self.dice.percent(30) {
            let apps = self.rig.cluster.apps.iter().filter(|(_, app)| app.finished.is_none());
            let taken = apps.map(|(_, app)| app.spec.queue.to_string());
            let taken = taken.filter(|queue| !self.rig.cluster.is_on_demand(queue));
            let all: BTreeSet<_> = taken.chain(self.dice.leaves()).collect();
            let is_leaf = |name: &&String| !all.iter().any(|q| q.starts_with(&format!("{name}.")));
            leaves = all.iter().filter(is_leaf).cloned().collect();
        }
        let config = parse(self.dice.config(&leaves));
        if self.rig.execute(Command::Configure { config, if_version: None }).is_ok() {
            self.leaves = leaves;
        }
    }

    /// With obedient nodes and nothing else happening, preemption must come to an end.
    fn come_to_rest(&mut self) {
        for agent in &mut self.agents {
            (agent.sloth, agent.silent_until) = (0, self.rig.now);
        }
        let mut last_claim = self.rig.now;
        for _ in 0..ROUNDS_TO_CALM {
            self.rig.wait(self.dice.pick(&[5, 20, 40]));
            for agent in &mut self.agents {
                agent.beat(&mut self.rig, &mut self.dice);
                agent.beat(&mut self.rig, &mut self.dice);
            }
            self.cycle();
            if !self.rig.cluster.claims.is_empty() {
                last_claim = self.rig.now;
            } else if self.rig.now - last_claim > CALM {
                return;
            }
        }
        panic!("preemption does not come to an end");
    }
}

//! Plays the cases in `tests/cases`. Its README gives their format.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::support::{Service, assert_has, list, text};

const RESOURCES: [(&str, f64); 3] = [("memory_mb", 1024.0), ("vcores", 1.0), ("gpu", 1.0)];

const APP_FIELDS: [&str; 2] = ["queue", "priority"];

macro_rules! files {
    ($($file:ident),*) => {$(
        #[test]
        fn $file() {
            play_file(include_str!(concat!("../../cases/", stringify!($file), ".yaml")));
        }
    )*};
}

files!(
    defaults, floors, gangs, hierarchy, lifecycle, limits, locality, priorities, protection,
    victims
);

/// Apps and nodes are in the order written, since the older wins a tie.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    title: String,
    /// Whether the timeouts and the grace are left at their defaults.
    #[serde(default)]
    defaults: bool,
    config: Value,
    #[serde(default)]
    apps: yaml_serde::Mapping,
    nodes: yaml_serde::Mapping,
    steps: Vec<Value>,
}

#[test]
fn each_yarn_bug_that_the_rules_name_has_a_case_and_is_listed_with_it() {
    let read = |path| std::fs::read_to_string(path).expect(path);
    let rules = read("docs/reference/rules.md");
    let listed = read("docs/guides/coming-from-yarn.md");
    for (at, _) in rules.match_indices("YARN-") {
        let bug = &rules[at..at + "YARN-0000".len()];
        let row = listed.lines().find(|row| row.starts_with(&format!("| {bug} "))).expect(bug);
        let file = row.rsplit('`').nth(1).expect(bug);
        let cases = std::fs::read_to_string(format!("tests/cases/{file}")).expect(bug);
        assert!(cases.lines().any(|line| line.starts_with("title") && line.contains(bug)), "{bug}");
    }
}

fn play_file(yaml: &str) {
    for document in yaml_serde::Deserializer::from_str(yaml) {
        let case = Case::deserialize(document).unwrap();
        // The test runner shows these lines only for a failure, where the last one names it.
        println!("{}", case.title);
        let mut runner = CaseRunner::new(&case);
        for step in &case.steps {
            println!("  {step}");
            match fields(step).next() {
                Some((verb, argument)) => runner.step(verb, argument),
                None => runner.step(text(step), &Value::Null),
            }
        }
    }
}

struct Node {
    id: String,
    rack: Value,
    capacity: Value,
    running: Vec<Value>,
}

struct CaseRunner {
    service: Service,
    keeps_defaults: bool,
    nodes: Vec<Node>,
}

impl CaseRunner {
    fn new(case: &Case) -> Self {
        let mut runner =
            Self { service: Service::manual(), keeps_defaults: case.defaults, nodes: Vec::new() };
        runner.configure(&case.config);
        let now = runner.service.advance("0s");
        for (app, written) in &case.apps {
            let written =
                if written.is_string() { json!({"queue": written}) } else { json!(written) };
            runner.put_app(&with_overrides(json!({"app": app}), &written));
        }
        for (id, node) in &case.nodes {
            runner.join(id.as_str().unwrap(), &json!(node), now);
        }
        runner
    }

    fn step(&mut self, verb: &str, argument: &Value) {
        let service = &self.service;
        match verb {
            "ask" => self.ask(argument),
            "app" => self.put_app(argument),
            "submit" => {
                self.put_app(argument);
                let mut request = with_overrides(json!({"requeue": true}), argument);
                request.as_object_mut().unwrap().retain(|key, _| !APP_FIELDS.contains(&&**key));
                self.ask(&request);
            }
            "done" => {
                let own: Vec<_> = self.containers_of(argument).map(|it| it["id"].clone()).collect();
                self.exit(&own);
                self.step("finish", argument);
            }
            "checkpoint" => {
                let now = service.advance("0s");
                self.containers_of(argument).for_each(|it| it["checkpointed_at"] = json!(now));
                self.exit(&[]);
            }
            "run" => self.run(text(argument)),
            "withdraw" => {
                drop(service.delete(&format!("/v1/apps/{}/requests/main", text(argument))))
            }
            "finish" => drop(service.delete(&format!("/v1/apps/{}", text(argument)))),
            "config" => self.configure(argument),
            "advance" => _ = service.advance(text(argument)),
            "node" => self.join(text(&argument["id"]), argument, service.advance("0s")),
            "silence" => self.nodes.retain(|node| node.id != text(argument)),
            "exit" => self.exit(list(argument)),
            "end" => self.end(argument),
            "plan" | "dry_run" => {
                let plan = service.post("/v1/plans", json!({"dry_run": verb == "dry_run"}));
                check_plan(&plan, argument);
            }
            "obey" => _ = self.obey(),
            "settle" => self.settle(),
            "restart" => self.service.restart(),
            "expect" => fields(argument).for_each(|(what, wanted)| self.expect(what, wanted)),
            _ => panic!("there is no step {verb}"),
        }
    }

    fn configure(&self, written: &Value) {
        let at_once = json!({"fair_share_timeout": "0s", "min_share_timeout": "0s", "grace": "0s"});
        let root = if self.keeps_defaults { json!({}) } else { at_once };
        let mut config = with_overrides(json!({"node_timeout": "never"}), written);
        config["queues"]["root"] = with_overrides(root, &written["queues"]["root"]);
        self.service.put("/v1/config", config);
    }

    fn put_app(&self, written: &Value) {
        let own = fields(written).filter(|(key, _)| APP_FIELDS.contains(&key.as_str()));
        let body: Value = own.map(|(key, value)| (key, value.clone())).collect();
        self.service.put(&format!("/v1/apps/{}", text(&written["app"])), body);
    }

    fn ask(&self, written: &Value) {
        let mut body = with_overrides(json!({"id": "main", "count": 1}), written);
        let [app, id, size] =
            ["app", "id", "size"].map(|key| body.as_object_mut().unwrap().remove(key).unwrap());
        body["resources"] = resources(&size);
        self.service.put(&format!("/v1/apps/{}/requests/{}", text(&app), text(&id)), body);
    }

    fn join(&mut self, id: &str, written: &Value, now: Timestamp) {
        let written = with_overrides(json!({"rack": "r1", "running": []}), written);
        let groups = list(&written["running"]).iter();
        let each =
            groups.flat_map(|group| vec![group; group["count"].as_u64().unwrap_or(1) as usize]);
        let running = each.zip(1..).map(|(group, number)| {
            let own = with_overrides(
                json!({"id": format!("{id}-{number}"), "age": 60, "master": false}),
                group,
            );
            json!({
                "id": own["id"], "app": own["app"], "master": own["master"],
                "resources": resources(&own["size"]),
                "started_at": now - SignedDuration::from_secs(own["age"].as_i64().unwrap()),
            })
        });
        let (rack, capacity) = (written["rack"].clone(), resources(&written["size"]));
        let node = Node { id: id.into(), rack, capacity, running: running.collect() };
        node.heartbeat(&self.service);
        self.nodes.push(node);
    }

    fn containers_of(&mut self, app: &Value) -> impl Iterator<Item = &mut Value> {
        let all = self.nodes.iter_mut().flat_map(|node| &mut node.running);
        all.filter(move |container| container["app"] == *app)
    }

    fn exit(&mut self, containers: &[Value]) {
        for node in &mut self.nodes {
            node.running.retain(|container| !containers.contains(&container["id"]));
            node.heartbeat(&self.service);
        }
    }

    fn end(&mut self, unit: &Value) {
        let is_it = |it: &mut Value| (&it["app"], &it["index"]) == (&unit["app"], &unit["index"]);
        for node in &mut self.nodes {
            let ended = node.running.extract_if(.., is_it);
            let exited =
                ended.map(|it| json!({"id": it["id"], "exit_code": unit["code"]})).collect();
            node.report(&self.service, exited);
        }
    }

    /// Returns how many orders there were.
    fn obey(&mut self) -> usize {
        self.nodes.iter_mut().map(|node| node.obey(&self.service)).sum()
    }

    fn run(&mut self, duration: &str) {
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let millis = duration.parse::<jiff::Span>().unwrap().to_duration(days).unwrap().as_millis();
        let steps = (millis / 10_000).min(40);
        for step in 0..steps + 2 {
            self.service.plan();
            self.obey();
            if step < steps {
                self.service.advance(&format!("{}ms", millis / steps));
            }
        }
    }

    fn settle(&mut self) {
        let mut quiet = 0;
        for _ in 0..20 {
            self.service.plan();
            quiet = if self.obey() == 0 { quiet + 1 } else { 0 };
            if quiet == 2 {
                return;
            }
            self.service.advance("20s");
        }
        panic!("still preempting or placing after 20 cycles");
    }

    fn expect(&self, what: &str, wanted: &Value) {
        let service = &self.service;
        match what {
            "fair_share" | "steady_share" | "usage" => {
                assert_sizes(&service.items("/v1/queues"), "name", what, wanted);
            }
            "running" => {
                let containers = self.nodes.iter().flat_map(|node| &node.running);
                assert_eq!(tally(containers.map(|container| text(&container["app"]))), *wanted);
            }
            "outcomes" => {
                let records = service.items("/v1/preemptions");
                assert_eq!(tally(records.iter().map(|record| text(&record["outcome"]))), *wanted);
            }
            "ended" => {
                let events = service.items("/v1/events?type=container_ended");
                assert_eq!(tally(events.iter().map(|it| text(&it["data"]["cause"]))), *wanted);
            }
            "kills" => {
                let kills = service.items("/v1/preemptions?outcome=killed").len() as f64;
                assert!(
                    (amount(&wanted[0])..=amount(&wanted[1])).contains(&kills),
                    "{kills} kills"
                );
            }
            "orders" => {
                let replies: Vec<_> =
                    self.nodes.iter().map(|node| node.heartbeat(service)).collect();
                assert_eq!(tally(replies.iter().flat_map(verbs)), *wanted);
            }
            "waiting" => {
                for (app, reason) in fields(wanted) {
                    let explained = service.get(&format!("/v1/apps/{app}/explain"));
                    assert_has(&explained["requests"], json!([{"reason": reason}]));
                }
            }
            _ => panic!("there is no expectation {what}"),
        }
    }
}

impl Node {
    fn heartbeat(&self, service: &Service) -> Value {
        self.report(service, Vec::new())
    }

    fn report(&self, service: &Service, exited: Vec<Value>) -> Value {
        let Self { rack, capacity, running, .. } = self;
        let report =
            json!({"rack": rack, "capacity": capacity, "containers": running, "exited": exited});
        service.post(&format!("/v1/nodes/{}/heartbeat", self.id), report)
    }

    fn obey(&mut self, service: &Service) -> usize {
        let orders = self.heartbeat(service);
        for order in list(&orders["start"]) {
            let kept = ["id", "app", "index", "resources"].map(|key| (key, order[key].clone()));
            self.running.push(kept.into_iter().collect());
            for (name, capacity) in fields(&self.capacity) {
                let used: f64 = self.running.iter().map(|c| amount(&c["resources"][name])).sum();
                assert!(used <= amount(capacity), "{} is overfilled in {name}", self.id);
            }
        }
        for order in list(&orders["kill"]) {
            self.running.retain(|container| container["id"] != order["id"]);
        }
        self.heartbeat(service);
        verbs(&orders).count()
    }
}

fn check_plan(plan: &Value, written: &Value) {
    let (records, placements) = (list(&plan["preemptions"]), list(&plan["placements"]));
    for record in records {
        let claim =
            list(&plan["claims"]).iter().find(|claim| claim["id"] == record["claim"]).unwrap();
        let has_gang = claim["members"].is_array() || record["victim"]["gang"] == true;
        assert!(has_gang || claim["node"] == record["node"], "a claim's victims span nodes");
        assert!(!text(&record["reason"]["text"]).is_empty(), "a preemption has no reason in words");
    }
    let victims = |field| records.iter().map(move |record| text(&record["victim"][field]));
    for (what, wanted) in fields(&with_overrides(json!({"victims": {}, "placed": {}}), written)) {
        match what.as_str() {
            "victims" => assert_eq!(tally(victims("app")), *wanted, "victims"),
            "placed" => assert_eq!(tally(placements.iter().map(|p| text(&p["app"]))), *wanted),
            "containers" => {
                assert_eq!(tally(victims("container")), tally(list(wanted).iter().map(text)))
            }
            "nodes" => {
                let nodes = records.iter().chain(placements).map(|each| text(&each["node"]));
                assert_eq!(json!(nodes.collect::<BTreeSet<_>>()), *wanted);
            }
            "reason" => {
                records.iter().for_each(|r| assert_has(&r["reason"], wanted.clone()));
            }
            "protected" => assert_sizes(list(&plan["protected"]), "queue", "excess", wanted),
            _ => panic!("a plan has no {what}"),
        }
    }
}

/// For each queue in `wanted`, the item whose `key` names it has that size in its `field`.
fn assert_sizes(items: &[Value], key: &str, field: &str, wanted: &Value) {
    for (queue, size) in fields(wanted) {
        let item = items.iter().find(|item| item[key] == **queue);
        let found = &item.unwrap_or_else(|| panic!("{queue} is not listed"))[field];
        for (name, wanted) in fields(&resources(size)) {
            let (off, wanted) = (amount(&found[name]) - amount(wanted), amount(wanted));
            assert!(off.abs() <= (wanted * 1e-4).max(0.01), "{field} of {queue} is {found}");
        }
    }
}

/// `[GiB, vcores, gpu]` as the API spells it.
fn resources(size: &Value) -> Value {
    let amounts = RESOURCES.iter().zip(list(size));
    amounts.map(|((name, unit), count)| (*name, unit * amount(count))).collect()
}

fn amount(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default()
}

/// The verb of each order in the answer to a heartbeat.
fn verbs(orders: &Value) -> impl Iterator<Item = &str> {
    ["start", "warn", "kill"].into_iter().flat_map(|verb| vec![verb; list(&orders[verb]).len()])
}

fn tally<'a>(names: impl Iterator<Item = &'a str>) -> Value {
    let mut counts = BTreeMap::<_, u32>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    json!(counts)
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flat_map(Map::iter)
}

/// `defaults`, with the fields of `written` in their place.
fn with_overrides(mut defaults: Value, written: &Value) -> Value {
    fields(written).for_each(|(name, value)| defaults[name] = value.clone());
    defaults
}

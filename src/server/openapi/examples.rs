//! The examples of the OpenAPI document, which follow one scenario. The replies come from running
//! it through the real scheduler, so they cannot drift from what the service says.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::{
    AdviceView, AppView, ClaimView, ContainerView, CordonView, EventView, Explanations,
    MirrorStatus, NextRead, NodeViews, OutputChunk, QueueView, RequestView, ReservationView,
    Submission, Verification,
};
use crate::audit::report::{
    Bill, Export, GroupBy, HistoryItem, ResolvedPreemption, Summary, usage_csv,
};
use crate::cluster::command::{Command, Finished};
use crate::cluster::{
    AuditRow, Blocked, Cluster, Config, IdGenerator, Meter, Name, Plan, Preemption, Span, Time,
    Timeout, Transaction,
};
use crate::planner;
use crate::server::http::extract::LATEST;
use crate::server::routes::monitoring::metrics::Scrape;
use crate::server::routes::scheduling::plans::with_sentences;
use crate::server::routes::workload::resource_requests::{Outstanding, ResourceRequests};
use crate::service::InstanceRole;
use crate::store::{Head, LoggedCycle, MeteredDay, Replay, Window};
use crate::yarn::rows::{self, AskTable};

#[derive(Default)]
pub struct Example {
    /// The ids in the path, in order.
    pub ids: Vec<String>,
    pub bodies: Vec<Body>,
    /// There is one reply for each media type.
    pub replies: Vec<Value>,
}

pub struct Body {
    pub media_type: &'static str,
    /// It has one if it is among several of its media type.
    pub title: Option<&'static str>,
    pub value: Value,
}

impl Body {
    fn json(title: Option<&'static str>, value: Value) -> Self {
        Self { media_type: "application/json", title, value }
    }
}

const CONFIG_AS_TOML: &str = r#"[queues.root]
fair_share_timeout = "0s"
grace = "30s"

[queues."root.batch"]
[queues."root.research"]
"#;

const CONFIG_AS_XML: &str = r#"<allocations>
  <defaultFairSharePreemptionTimeout>0</defaultFairSharePreemptionTimeout>
  <defaultFairSharePreemptionThreshold>1.0</defaultFairSharePreemptionThreshold>
  <queue name="batch"/>
  <queue name="research"/>
</allocations>
"#;

/// The examples, by operation id.
pub type Examples = BTreeMap<&'static str, Example>;

struct Scenario<'a> {
    tx: Transaction<'a>,
    examples: Examples,
}

fn read<T: DeserializeOwned>(body: &Value) -> T {
    serde_json::from_value(body.clone()).expect("the example is well formed")
}

fn list(items: impl Serialize) -> Value {
    json!({"items": items, "next": null})
}

pub fn all() -> Examples {
    let mut cluster = Cluster::new();
    let now: Time = "2026-01-05T10:00:00Z".parse().expect("it is a time");
    let mut scenario =
        Scenario { tx: Transaction::new(&mut cluster, now), examples: Examples::new() };
    scenario.set_up();
    scenario.show_advice_and_reservations();
    scenario.schedule();
    scenario.show_state();
    scenario.show_cordons();
    scenario.tear_down();
    scenario.examples
}

impl Scenario<'_> {
    fn run(&mut self, command: Command) {
        self.tx.execute(command, &Finished::new()).expect("the example is accepted");
    }

    fn show(&mut self, operation: &'static str, ids: &[&str], body: Option<Value>, reply: Value) {
        let ids = ids.iter().map(|id| id.to_string()).collect();
        let bodies = body.into_iter().map(|body| Body::json(None, body)).collect();
        self.examples.insert(operation, Example { ids, bodies, replies: vec![reply] });
    }

    fn add_bodies(&mut self, operation: &'static str, bodies: [Body; 2]) {
        self.examples.entry(operation).or_default().bodies.extend(bodies);
    }

    fn app(&self, id: &str) -> Value {
        json!(self.tx.app_key(id).map(|app| AppView::live(&self.tx, app)))
    }

    fn set_up(&mut self) {
        self.show("get_config", &[], None, json!(self.tx.config));
        let body = json!({"queues": {
            "root": {"fair_share_timeout": "0s", "grace": "30s"},
            "root.batch": {},
            "root.research": {},
        }});
        self.run(Command::Configure { config: read(&body), if_version: None });
        self.show("put_config", &[], Some(body), json!(self.tx.config));
        let files = [("application/toml", CONFIG_AS_TOML), ("application/xml", CONFIG_AS_XML)];
        let file = |(media_type, text)| Body { media_type, title: None, value: json!(text) };
        self.add_bodies("put_config", files.map(file));

        let body =
            json!({"id": "hog", "app": {"queue": "root.batch", "user": "etl"}, "requests": {}});
        let Submission { app: spec, requests, .. } = read(&body);
        let spec = self.tx.map_to_queue(spec, None).expect("the example names its queue");
        self.run(Command::Submit { app: Name::known("hog"), spec, requests });
        self.show("submit_app", &[], Some(body), self.app("hog"));

        let body = json!({"queue": "root.research", "user": "training", "priority": 5});
        self.run(Command::PutApp { app: Name::known("newcomer"), spec: read(&body) });
        self.show("put_app", &["newcomer"], Some(body), self.app("newcomer"));
        let body = json!({"priority": 5});
        self.show("put_priority", &["newcomer"], Some(body), self.app("newcomer"));

        let container = |id, started_at| json!({"id": id, "app": "hog", "resources": {"memory_mb": 4096, "vcores": 4}, "started_at": started_at});
        let body = json!({
            "rack": "r1",
            "address": "10.0.0.7",
            "capacity": {"memory_mb": 8192, "vcores": 8},
            "containers": [container("hog-1", "2026-01-05T08:00:00Z"), container("hog-2", "2026-01-05T09:45:00Z")],
        });
        self.run(Command::Heartbeat { node: Name::known("n1"), report: read(&body) });
        self.show("heartbeat", &["n1"], None, json!(self.tx.orders("n1")));
        let mut later = body.clone();
        later["containers"] = json!([{"id": "hog-1"}]);
        later["exited"] = json!([{"id": "hog-2", "exit_code": 143}]);
        let joins = Body::json(Some("1. The node joins, full of hog's containers"), body);
        let obeys = Body::json(Some("2. The victim has been warned, and has stopped"), later);
        self.add_bodies("heartbeat", [joins, obeys]);
    }

    fn show_advice_and_reservations(&mut self) {
        let (cluster, plan) = self.dry_run(4, |config| config.preemption.observe_only = true);
        let advice = AdviceView { seq: cluster.seq, at: plan.at, advice: plan.advice[0].clone() };
        self.show("list_advice", &[], None, list([advice]));

        let at_once = Timeout::after(Span::ZERO);
        let (cluster, _) = self.dry_run(8, |config| config.reserve_after = at_once);
        let reservation = cluster.reservations.values().next().expect("it has no victims");
        self.show(
            "list_reservations",
            &[],
            None,
            list([ReservationView::new(&cluster, reservation, cluster.now)]),
        );
    }

    /// Runs a cycle on a copy of the state, with changed settings and a request for `vcores` cores.
    fn dry_run(&self, vcores: u64, change: impl FnOnce(&mut Config)) -> (Cluster, Plan) {
        let mut cluster = Cluster::clone(&self.tx);
        let mut config = Config::clone(&self.tx.config);
        change(&mut config);
        let tx = Transaction::new(&mut cluster, self.tx.now);
        let mut copy = Scenario { tx, examples: Examples::new() };
        copy.run(Command::Configure { config, if_version: None });
        let [app, request] = ["newcomer", "workers"].map(Name::known);
        let body = json!({"resources": {"memory_mb": 1024 * vcores, "vcores": vcores}, "count": 1});
        copy.run(Command::PutRequest { app, request, spec: read(&body) });
        let plan = planner::cycle(&mut copy.tx, &[], &mut IdGenerator::from_seed(1));
        (cluster, with_sentences(plan))
    }

    fn schedule(&mut self) {
        let ids = ["newcomer", "workers"];
        let [app, request] = ids.map(Name::known);
        let body = json!({"resources": {"memory_mb": 4096, "vcores": 4}, "count": 1});
        self.run(Command::PutRequest { app, request, spec: read(&body) });
        let request = &self.tx.requests[self.tx.request_key(ids[0], ids[1]).expect("it was made")];
        let view = RequestView::from(request);
        let waits = Explanations::page(&self.tx, self.tx.now, request.app, Window::first(1));
        self.show("put_request", &ids, Some(body), json!(view));
        self.show("list_requests", &ids, None, list([&view]));
        self.show_resource_requests();
        self.show("explain_app", &ids, None, json!(waits));

        let before = Cluster::clone(&self.tx);
        let start = self.tx.position();
        let plan =
            with_sentences(planner::cycle(&mut self.tx, &[], &mut IdGenerator::from_seed(1)));
        let record = &plan.preemptions[0];
        self.show("make_plan", &[], None, json!(plan));
        let more = json!({"app": "newcomer", "resources": {"vcores": 2}, "count": 1});
        let what_if = json!({"dry_run": true, "advance": "5m", "requests": [more]});
        let bodies = [
            Body::json(Some("Run a cycle"), json!({"dry_run": false})),
            Body::json(Some("What if newcomer asked for more, and 5 minutes passed?"), what_if),
        ];
        self.add_bodies("make_plan", bodies);
        self.show("list_plans", &[], None, list([&plan]));
        self.show("get_plan", &[LATEST], None, json!(plan));
        let waiting = json!({"app": "newcomer", "request": "workers", "reason": "patience"});
        self.show("list_blocked", &[LATEST], None, list([read::<Blocked>(&waiting)]));
        self.show("list_preemptions", &[], None, list([record]));
        self.show("get_preemption", &[LATEST], None, json!(record));
        self.query_history(before, start.events, record);
        let entry = Head::default().extend(self.tx.now, "anonymous", &self.tx.events[0]);
        let event = EventView::from(entry);
        self.show("list_events", &[], None, list([&event]));
        self.show("stream_events", &[], None, json!(format!("id: 1\ndata: {}\n\n", json!(event))));
        self.report(record);
    }

    /// This works on a copy of the state, so that the scenario keeps a single claimant.
    fn show_resource_requests(&mut self) {
        let row = |name| json!({"priority": 1, "resourceName": name, "capability": {"memory": 8192, "vCores": 8}, "numContainers": 1, "relaxLocality": true});
        let body = json!({"resourceRequests": [row("n1"), row("r1"), row("*")]});
        let table = AskTable::checked(&read::<ResourceRequests>(&body).resource_requests);
        let mut cluster = Cluster::clone(&self.tx);
        let app = Name::known("hog");
        let mut tx = Transaction::new(&mut cluster, self.tx.now);
        let asked = table.and_then(|it| rows::replace(&mut tx, &app, &it, &Finished::new()));
        asked.expect("the example is accepted");
        let reply = json!(Outstanding::of(&cluster, &app));
        self.show("put_resource_requests", &[&app], Some(body), reply);
    }

    fn report(&mut self, record: &Preemption) {
        let file = |it: Export| json!(it.heading() + &it.lines(std::slice::from_ref(record)));
        let listed = self.examples.entry("list_preemptions").or_default();
        listed.replies.extend([Export::Ndjson, Export::Csv].map(file));

        let mut head = Head::default();
        let entries = self.tx.events.iter().map(|it| head.extend(self.tx.now, "", it));
        let own = entries.filter(|it| it.seq < record.seq && it.app.as_deref() == Some("newcomer"));
        let items =
            own.map(|entry| HistoryItem::of_event(&entry, None).expect("it is about the app"));
        let history: Vec<_> =
            items.chain([HistoryItem::of_caused_preemption(record.clone())]).collect();
        self.show("get_history", &["newcomer"], None, list(history));

        let mut summary = Summary::new(GroupBy::VictimQueue);
        summary
            .add(&ResolvedPreemption { record: record.clone(), lost: None, claim_outcome: None })
            .expect("one group");
        self.show("report_preemptions", &[], None, json!(summary.report()));
        self.report_usage();
    }

    /// Reports on the first hour, as if nothing changed in it.
    fn report_usage(&mut self) {
        let now = self.tx.now;
        let last = self.tx.audit_rows.iter().rev().find_map(|audit_row| match audit_row {
            AuditRow::Meter(meter) => Some(Meter::clone(meter)),
            _ => None,
        });
        let Meter { account, reading: closing, .. } = last.expect("containers were adopted");
        let mut bill = Bill::new(&Default::default(), Default::default(), now + Span::minutes(60));
        bill.add(MeteredDay { account, day: now.midnight(), opening: None, closing });
        let report = bill.report().expect("one group");
        let replies = vec![json!(report), json!(usage_csv(&report))];
        self.examples.insert("report_usage", Example { replies, ..Example::default() });
    }

    /// The cycle that made `record` began in the state `before`, after `earlier` events.
    fn query_history(&mut self, before: Cluster, earlier: usize, record: &Preemption) {
        let events = self.tx.events.clone();
        let alternatives = crate::explain::alternatives(&before, &events[earlier..], record);
        self.show("get_alternatives", &[LATEST], None, json!(alternatives));

        let mut head = Head::default();
        let mut entry = |event| (head.clone(), head.extend(self.tx.now, "anonymous", event));
        let (heads, entries): (Vec<_>, _) = events.iter().map(&mut entry).skip(earlier).unzip();
        let cycle =
            LoggedCycle { before: Replay { cluster: before, head: heads[0].clone() }, entries };
        let verification = Verification::of_decision(&self.tx.preemptions[&record.id], &cycle);
        self.show("get_verification", &[LATEST], None, json!(verification));
    }

    fn show_state(&mut self) {
        let cluster = Cluster::clone(&self.tx);
        let (node, victim) = cluster.container("hog-2").expect("it was adopted");
        let claims: Vec<_> =
            cluster.claims.values().map(|claim| ClaimView::new(&cluster, claim)).collect();
        let queues = QueueView::list(&cluster, cluster.index.queues.values().copied(), cluster.now);
        self.show("list_apps", &[], None, list([self.app("newcomer")]));
        self.show("get_app", &["hog"], None, self.app("hog"));
        let caller = json!({"actor": "anonymous", "role": "admin", "user": null, "queues": null});
        self.show("get_caller", &[], None, caller);
        self.show("list_queues", &[], None, list(queues));
        let victim = ContainerView::live(&cluster, node, victim);
        self.show("list_containers", &["hog"], None, list([&victim]));
        self.show("list_claims", &[], None, list(claims));
        self.show("get_container", &["hog-2"], None, json!(victim));
        self.show("get_named", &["hog-2"], None, json!({"container": "hog-2", "app": "hog"}));
        let chunk = OutputChunk { offset: 0, data: b"epoch 1\n".into(), size: 8 };
        self.show("get_output", &[LATEST], None, json!(chunk));
        self.show("deliver_output", &["n1"], Some(json!({})), json!(NextRead { next: None }));
        let node =
            json!(NodeViews::new(&cluster, cluster.now).of(node, Some(Span::from_millis(420))));
        self.show("list_nodes", &[], None, list([&node]));
        self.show("get_node", &["n1"], None, node);
        let mut scrape = Scrape::default();
        scrape.instance(InstanceRole::Leader, Some(cluster.seq), &cluster);
        self.show("metrics", &[], None, json!(scrape.encode()));
        let source = Some("http://rm:8088/".into());
        let status =
            MirrorStatus { source, as_of: cluster.now, age_seconds: 2.5, ..Default::default() };
        self.show("get_mirror", &[], None, json!(status));
        self.show("health", &[], None, json!("ok"));
        self.show("readiness", &[], None, json!("ready"));
        self.show("leadership", &[], None, json!("leader"));
        self.run(Command::AdvanceClock { by: Span::seconds(30) });
        self.show(
            "advance_clock",
            &[],
            Some(json!({"advance": "30s"})),
            json!({"now": self.tx.now}),
        );
    }

    fn show_cordons(&mut self) {
        let node = Name::known("n1");
        let body = json!({"drain": false, "reason": "new disks"});
        self.run(Command::Cordon { node: node.clone(), cordon: read(&body) });
        let cordon = json!(CordonView::of(&self.tx, &node));
        self.show("list_cordons", &[], None, list([&cordon]));
        self.show("put_cordon", &[&node], Some(body), cordon);
        self.show("remove_cordon", &[&node], None, Value::Null);
    }

    fn tear_down(&mut self) {
        self.show("finish_app", &["hog"], None, Value::Null);
        self.show("withdraw_request", &["newcomer", "workers"], None, Value::Null);
        self.show("release_container", &["hog-1"], None, Value::Null);
        self.show("remove_node", &["n1"], None, Value::Null);
        self.run(Command::RemoveNode { node: Name::known("n1") });
        let ended = self.tx.audit_rows.iter().filter_map(|audit_row| match audit_row {
            AuditRow::Container(ended) => Some(ContainerView::from((**ended).clone())),
            _ => None,
        });
        self.show("list_ended_containers", &["hog"], None, list(ended.collect::<Vec<_>>()));
    }
}

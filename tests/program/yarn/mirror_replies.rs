//! The mirror reads the replies of every generation of Hadoop.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::external::resource_manager::{
    Answer, App, CONFIG, ResourceManager, body, cluster,
};
use crate::support::{assert_has, list, pluck, text};

const NODE: &str = "host:8041";
const ETL: App = App { id: "etl", queue: "a", containers: &[("c1", NODE)], wants: 0 };

fn typed(memory: i64, vcores: i64, gpus: i64) -> Value {
    let gpus =
        json!({"name": "yarn.io/gpu", "value": gpus, "units": "", "resourceType": "COUNTABLE"});
    json!({"memory": memory, "vCores": vcores, "resourceInformations": {"resourceInformation": [gpus]}})
}

#[test]
fn an_empty_list_has_many_spellings() {
    let yarn = ResourceManager::new(Default::default());
    let mirror = yarn.mirror(CONFIG, &[]);
    for empty in [r#"{"Xs":null}"#, r#"{"Xs":{}}"#, r#"{"Xs":{"X":[]}}"#, "{}", "null"] {
        yarn.show(cluster(&[NODE], &[ETL]));
        let list = |kind: &str| (format!("{kind}s"), Answer::Body(empty.replace('X', kind)));
        yarn.show(["node", "app"].map(list).into());
        assert!(
            mirror.items("/v1/nodes").is_empty() && mirror.items("/v1/apps").is_empty(),
            "{empty}"
        );
    }
}

#[test]
fn a_node_has_its_capacity_in_every_shape_and_a_dead_one_is_left_out() {
    let nodes = json!([
        {"id": "2.6", "state": "RUNNING", "usedMemoryMB": 0, "availMemoryMB": "4096", "availableVirtualCores": 4},
        {"id": "2.9", "state": "RUNNING", "availMemoryMB": 4096, "availableVirtualCores": 4, "usedGPUs": 1, "availableGPUs": 1},
        {"id": "3.1", "state": "DECOMMISSIONING", "usedResource": typed(5120, 1, 0), "availableResource": typed(-1024, 3, 2)},
        {"id": "3.3", "state": "RUNNING", "totalResource": typed(4096, 4, 2)},
        {"id": "lost", "state": "LOST", "availMemoryMB": 4096},
    ]);
    let mut answers = cluster(&[], &[]);
    answers.insert("nodes".into(), body(json!({"nodes": {"node": nodes}})));
    let nodes = ResourceManager::new(answers).mirror(CONFIG, &[]).items("/v1/nodes");
    let (plain, gpu) = (
        json!({"memory_mb": 4096, "vcores": 4}),
        json!({"memory_mb": 4096, "vcores": 4, "gpu": 2}),
    );
    assert_has(&pluck(&nodes, "/capacity"), json!([plain, gpu, gpu, gpu]));
}

#[test]
fn a_container_is_read_in_every_shape_and_follows_a_resize() {
    let yarn = ResourceManager::new(cluster(&[NODE], &[ETL]));
    let mirror = yarn.mirror(CONFIG, &[]);
    let shapes = [
        (r#"{"container":ONE}"#, r#"{"entry":[CORES,GPUS]}"#),
        (r#"{"container":[ONE]}"#, r#"{"entry":GPUS,"entry":CORES}"#),
        (r#"{"containers":{"container":[ONE]}}"#, "[CORES,GPUS]"),
        (r#"{"containers":{"container":ONE}}"#, r#"{"vcores":1,"yarn.io/gpu":COUNT}"#),
    ];
    for (gpus, (reply, resources)) in (1..).zip(shapes) {
        let one = r#"{"containerId":"c1","nodeId":"host:8041","allocatedMB":"1024","allocatedResources":SIZE}"#;
        let reply = (reply.replace("ONE", one).replace("SIZE", resources))
            .replace("CORES", r#"{"key":"vcores","value":"1"}"#)
            .replace("GPUS", r#"{"key":"yarn.io/gpu","value":"COUNT"}"#)
            .replace("COUNT", &gpus.to_string());
        let mut answers = cluster(&[NODE], &[ETL]);
        answers.insert("apps/etl/appattempts/second/containers".into(), Answer::Body(reply));
        yarn.show(answers);
        let size = json!({"memory_mb": 1024, "vcores": 1, "gpu": gpus});
        assert_has(&mirror.get("/v1/containers/c1"), json!({"resources": size, "master": true}));
    }
}

#[test]
fn before_hadoop_2_9_usage_is_exact_and_its_place_is_estimated() {
    let etl = App { containers: &[("c1", NODE), ("c2", "other:1"), ("c3", "other:1")], ..ETL };
    let mut answers = cluster(&[NODE, "other:1"], &[etl]);
    let attempts = json!({"appAttempts": {"appAttempt": [{"id": 1, "containerId": "c1"}]}});
    answers.insert("apps/etl/appattempts".into(), body(attempts));
    let mirror = ResourceManager::new(answers).mirror(CONFIG, &[]);
    assert_has(&mirror.get("/v1/apps/etl")["usage"], json!({"memory_mb": 3072, "vcores": 3}));
    assert_eq!(pluck(&mirror.items("/v1/nodes"), "/usage/vcores"), json!([1, 2]));
    assert!(mirror.get("/v1/mirror")["gaps"].to_string().contains("from 2.9 on"));
}

#[test]
fn asks_are_read_in_every_shape_and_one_that_makes_no_sense_spoils_no_other() {
    let row = |priority: Value, name: &str, count: u32| {
        json!({"priority": priority, "resourceName": name, "numContainers": count,
            "capability": {"memory": 1024, "virtualCores": 1}, "relaxLocality": true, "newer": 1})
    };
    let rows = json!([
        row(json!({"priority": 1}), "host", 8),
        row(json!({"priority": 1}), "/r1", 14),
        row(json!({"priority": 1}), "*", 14),
        row(json!(2), "*", 2),
        row(json!("2"), "*", 3),
        row(json!(3), "host", 1),
        {"priority": 4, "capability": typed(1024, 1, 1), "numContainers": 1, "relaxLocality": false, "placementConstraint": "notin,node,zk"},
        {"priority": 5, "resourceName": "*", "capability": typed(1024, 1, 0), "numContainers": 1, "executionTypeRequest": {"executionType": "OPPORTUNISTIC"}},
    ]);
    let apps = json!([
        {"id": "etl", "queue": "a", "state": "RUNNING", "unmanagedApplication": true, "resourceRequests": rows},
        {"id": "over", "queue": "a", "state": "FINISHED"},
    ]);
    let mut answers = cluster(&[NODE], &[]);
    answers.insert("apps".into(), body(json!({"apps": {"app": apps}})));
    let mirror = ResourceManager::new(answers).mirror(CONFIG, &[]);
    let requests = json!([
        {"pending": 14, "master": false, "locality": {"nodes": [NODE], "racks": ["/r1"], "relax_to": "any"}},
        {"pending": 5},
        {"pending": 1, "resources": {"gpu": 1}},
    ]);
    assert_has(&json!(mirror.items("/v1/apps")), json!([{"requests": requests}]));
    let gaps = mirror.get("/v1/mirror")["gaps"].to_string();
    assert!(gaps.contains("has no * row") && gaps.contains("placementConstraint"), "{gaps}");
}

/// A file from a real ResourceManager, whose cluster was full while three apps asked for more.
fn recorded(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/yarn/hadoop-3.4.1");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap()
}

fn recorded_cluster() -> ResourceManager {
    let files: BTreeMap<String, String> = serde_json::from_str(&recorded("index.json")).unwrap();
    let answer = |(call, file): (&String, &String)| {
        let path = call.trim_start_matches("/ws/v1/cluster/").split('?').next().unwrap();
        (path.into(), Answer::Body(recorded(file)))
    };
    ResourceManager::new(files.iter().map(answer).collect())
}

#[test]
fn usage_and_shares_are_those_of_a_real_fair_scheduler() {
    let mirror = recorded_cluster().mirror(&recorded("fair-scheduler.xml"), &[]);
    assert_eq!(mirror.get("/v1/mirror")["gaps"], json!([]));
    let ours = mirror.items("/v1/queues");
    let scheduler: Value = serde_json::from_str(&recorded("scheduler.json")).unwrap();
    let mut unvisited = vec![&scheduler["scheduler"]["schedulerInfo"]["rootQueue"]];
    let mut compared = 0;
    while let Some(theirs) = unvisited.pop() {
        unvisited.extend(theirs["childQueues"]["queue"].as_array().into_iter().flatten());
        let queue = ours.iter().find(|queue| queue["name"] == theirs["queueName"]).unwrap();
        // YARN's shares are whole numbers.
        for (field, yarn_field, rounding) in [
            ("usage", "usedResources", 0.0),
            ("fair_share", "fairResources", 0.5),
            ("steady_share", "steadyFairResources", 0.5),
        ] {
            for amount in list(&theirs[yarn_field]["resourceInformations"]["resourceInformation"]) {
                let found = &queue[field][text(&amount["name"]).replace('-', "_")];
                let off = found.as_f64().unwrap() - amount["value"].as_f64().unwrap();
                assert!(off.abs() <= rounding, "{field} of {}: {found}, {amount}", queue["name"]);
                compared += 1;
            }
        }
    }
    assert_eq!(compared, 7 * 3 * 3, "queues, fields and resources");
}

#[test]
fn on_a_real_cluster_it_would_take_from_the_queue_that_is_over_its_share() {
    let yarn = recorded_cluster();
    let mirror = yarn.mirror(&recorded("fair-scheduler.xml"), &[]);
    let mut config = mirror.get("/v1/config");
    config["preemption"]["enabled"] = json!(true);
    let supposed = json!({"dry_run": true, "config": config, "advance": "5s"});
    let plan = mirror.unlogged(|| {
        yarn.await_poll();
        mirror.post("/v1/plans", supposed)
    });
    let claimants = pluck(list(&plan["preemptions"]), "/claimant/queue");
    assert!(list(&claimants).contains(&json!("root.prod.etl")), "{plan}");
    for record in list(&plan["preemptions"]) {
        assert_has(&record["victim"], json!({"queue": "root.research", "master": false}));
    }
}

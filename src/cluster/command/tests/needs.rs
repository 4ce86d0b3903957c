//! Which requests are waiting, as nodes come and go.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::support::{configured, execute, finish, parse, submit};
use crate::cluster::command::Command;
use crate::cluster::{Cluster, Name};

fn report(node: &str, report: Value) -> Command {
    Command::Heartbeat { node: Name::known(node), report: parse(report) }
}

fn some_node(random: &mut Rng) -> String {
    format!("n{}", random.u8(..6))
}

/// Two special names out of twenty, so that their positions are taken over by others.
fn some_size(random: &mut Rng) -> Value {
    let mut size = json!({"memory_mb": random.u8(1..4), "vcores": random.u8(..3)});
    for _ in 0..2 {
        size[format!("x{}", random.u8(..20))] = json!(u8::from(random.u8(..4) == 0));
    }
    size
}

fn some_locality(random: &mut Rng) -> Value {
    let nodes = [some_node(random), some_node(random)];
    let mut locality = match random.u8(..5) {
        0 => json!({"nodes": nodes, "relax_to": "node"}),
        1 => json!({"nodes": nodes, "relax_to": "rack"}),
        2 => json!({"racks": ["r0"], "nodes": [nodes[0]], "relax_to": "rack"}),
        _ => json!({"nodes": nodes}),
    };
    let labels = [json!({}), json!({"a": ["0"]}), json!({"a": ["1", "2"], "b": ["0"]})];
    locality["labels"] = random.choice(labels).unwrap();
    locality["avoid"] = (0..random.u8(..3)).map(|_| some_node(random)).collect();
    locality
}

fn some_command(random: &mut Rng, step: usize) -> Command {
    let node = Name::known(&some_node(random));
    match random.u8(..10) {
        0..3 => {
            let (resources, locality) = (some_size(random), some_locality(random));
            let request = json!({"resources": resources, "count": 1, "locality": locality});
            submit(&format!("a{step}"), "root.default", None, json!({"r": request, "s": request}))
        }
        3 => finish(&format!("a{}", random.usize(..=step))),
        4 => Command::RemoveNode { node },
        5 if random.bool() => Command::Cordon { node, cordon: parse(json!({})) },
        5 => Command::Uncordon { node },
        _ => {
            let rack = random.choice([None, Some("r0"), Some("r1"), Some("r2")]).unwrap();
            let labels = json!({"a": random.u8(..3).to_string(), "b": random.u8(..2).to_string()});
            let capacity = some_size(random);
            report(
                &node,
                json!({"capacity": capacity, "rack": rack, "labels": labels, "containers": []}),
            )
        }
    }
}

#[test]
fn a_request_is_waiting_exactly_while_some_node_could_hold_it() {
    for seed in 0..15 {
        let mut random = Rng::with_seed(seed);
        let mut cluster = configured(json!({}));
        for step in 0..150 {
            // An app or a node that is not there is refused, which does no harm here.
            _ = execute(&mut cluster, some_command(&mut random, step));
            cluster.recount();
        }
    }
}

#[test]
fn a_node_that_changes_nothing_for_a_request_does_not_touch_its_need() {
    let host = |name: &str, model: &str| {
        let capacity = json!({"memory_mb": 8, name: 1});
        report(name, json!({"capacity": capacity, "labels": {"model": model}, "containers": []}))
    };
    let asks = [
        (1, json!({"labels": {"model": ["absent"]}})),
        (1, json!({"nodes": ["absent"], "relax_to": "node"})),
        (1, json!({"racks": ["absent"], "relax_to": "rack"})),
        (1, json!({"avoid": ["absent"]})),
        (9, json!({"labels": {"model": ["new"]}})),
    ];
    let request = |(number, (memory_mb, locality)): (usize, (u8, Value))| {
        let spec = json!({"resources": {"memory_mb": memory_mb}, "count": 1, "locality": locality});
        (number.to_string(), spec)
    };
    let requests: Map<_, _> = asks.into_iter().enumerate().map(request).collect();
    let mut cluster = configured(json!({}));
    execute(&mut cluster, host("first", "old")).unwrap();
    execute(&mut cluster, submit("app", "root.default", None, requests.into())).unwrap();

    let before: Cluster = cluster.clone();
    let node = || Name::known("second");
    let cordon = Command::Cordon { node: node(), cordon: parse(json!({})) };
    for command in [host("second", "new"), cordon, Command::RemoveNode { node: node() }] {
        execute(&mut cluster, command).unwrap();
    }
    assert_eq!(cluster.index.needs.len(), 5);
    assert_eq!(cluster.index.needs.written_since(&before.index.needs).count(), 0);
}

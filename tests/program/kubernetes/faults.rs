//! Whatever is killed or frozen, no node is overfilled and no pod is deleted without an order.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::cluster::objects::{pod, with};
use super::rig::Rig;
use crate::support::{eventually, list};

const NODES: usize = 6;

/// The pods that the service counts, which must come to be those that run.
fn await_agreement(rig: &Rig, count: usize) {
    eventually("the service to have the pods that run", || {
        let nodes = rig.service.items("/v1/nodes");
        let containers = nodes.iter().flat_map(|node| list(&node["containers"]));
        let running = containers.filter(|it| it["state"] == "running" && it["queue"].is_string());
        let mut ids: Vec<_> =
            running.filter_map(|it| it["id"].as_str()?.split('@').next()).collect();
        ids.sort_unstable();
        (ids.len() == count && ids == rig.seen().running("")).then_some(())
    });
}

#[test]
#[ignore = "needs Kubernetes"]
fn faults_in_the_midst_of_binding_and_preempting_do_no_harm() {
    let mut rig = Rig::new(NODES, json!({}));
    let mut standby = None;
    let mut random = fastrand::Rng::with_seed(17);
    let faults =
        ["kill the adapter", "kill the service", "freeze the adapter", "kill the API server"];
    for (round, fault) in faults.into_iter().enumerate() {
        // Each round's newcomers take half of the cluster from those of the round before.
        let (newcomer, hog) =
            if round % 2 == 0 { ("vision", "speech") } else { ("speech", "vision") };
        let before = list(&rig.service.logged("container_placed")).len();
        rig.create((0..4 * NODES).map(|it| pod(&format!("{newcomer}/r{round}-{it}"), 1)));
        eventually("a placement", || {
            (list(&rig.service.logged("container_placed")).len() > before).then_some(())
        });
        std::thread::sleep(Duration::from_millis(random.u64(0..1_000)));
        match fault {
            "kill the adapter" => rig.adapter = Some(rig.start_adapter(&[])),
            "kill the service" => rig.service.restart_in_place(),
            "freeze the adapter" => {
                rig.adapter.as_ref().unwrap().signal(Signal::STOP);
                standby = Some(rig.start_adapter(&[]));
            }
            _ => rig.cluster.start_api_server(),
        }
        rig.await_running(&format!("{newcomer}/"), if round == 0 { 4 * NODES } else { 2 * NODES });
        rig.adapter.as_ref().unwrap().signal(Signal::CONT);
        await_agreement(&rig, 4 * NODES);
        let leavers = rig.seen().running(hog);
        leavers.iter().for_each(|pod| rig.finish(pod, "Succeeded"));
        rig.await_running(&format!("{newcomer}/"), 4 * NODES);
        await_agreement(&rig, 4 * NODES);
    }
    assert_eq!(rig.seen().stopped.len(), 3 * 2 * NODES);
    rig.assert_sound(&[]);
    drop(standby);
}

#[test]
#[ignore = "needs Kubernetes"]
fn running_pods_are_adopted_and_outlast_an_outage_that_loses_their_nodes() {
    let mut rig = Rig::without_adapter(2, json!({"node_timeout": "5s"}));
    rig.create([
        with(pod("vision/old", 3), json!({"spec": {"nodeName": "n0"}})),
        pod("speech/new", 3),
    ]);
    let mut adapter = rig.start_adapter(&[]);
    await_agreement(&rig, 2);
    assert!(adapter.terminate().success());
    eventually("the nodes to be given up", || {
        rig.service.items("/v1/nodes").is_empty().then_some(())
    });
    rig.adapter = Some(rig.start_adapter(&[]));
    await_agreement(&rig, 2);
    assert!(
        rig.seen().stopped.is_empty() && list(&rig.service.logged("container_rejected")).is_empty()
    );
    rig.assert_sound(&[]);
}

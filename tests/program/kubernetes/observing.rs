//! `--observe`, with read-only rights.

use rustix::process::Signal;
use serde_json::json;

use super::cluster::ControlPlane;
use super::cluster::objects::{namespace, node, pod, with};
use crate::support::{Service, assert_says, client_command, eventually, output};

#[test]
#[ignore = "needs Kubernetes"]
fn an_observer_shows_who_starves_and_what_would_be_preempted_even_after_its_watch_expires() {
    let mut cluster = ControlPlane::start();
    let _scheduler = cluster.kube_scheduler(None);
    let theirs = |name: &str, gpus| {
        with(pod(name, gpus), json!({"spec": {"schedulerName": "default-scheduler"}}))
    };
    cluster.create([namespace("vision"), namespace("speech"), node("n0", 4)]);
    cluster.create((0..4).map(|it| theirs(&format!("vision/hog-{it}"), 1)));
    eventually("the hogs", || (cluster.seen().running("").len() == 4).then_some(()));
    cluster.create([theirs("speech/starved", 2)]);

    let kubeconfig = cluster.kubeconfig_of("observer");
    let mirror =
        Service::with(&["kube", "--observe", "--kubeconfig", kubeconfig.to_str().unwrap()]);
    let queue = |name| mirror.items("/v1/queues").into_iter().find(|it| it["name"] == name);
    eventually("the shares", || queue("root.speech").filter(|it| it["fair_share"]["gpu"] == 2.0));
    let plan = output(&mut client_command(&mirror.url, "plan --advance 2m"));
    assert_says(
        &plan,
        &["2 containers would be preempted", "vision/hog-", "root.speech had been short"],
    );

    // A restarted API server cannot resume a watch from before it.
    mirror.process.signal(Signal::STOP);
    cluster.kubectl(&["delete", "pod", "-n", "speech", "starved"]);
    cluster.start_api_server();
    mirror.process.signal(Signal::CONT);
    eventually("the pod to leave the picture", || queue("root.speech").is_none().then_some(()));
    assert!(mirror.log().contains("too old resource version"), "{}", mirror.log());
    assert!(cluster.seen().stopped.is_empty());
}

//! How pods become apps and containers, and what stays pending.

use reqwest::Method;
use serde_json::{Value, json};

use super::cluster::objects::{node, pod, priority_class, with};
use super::rig::{Rig, job};
use crate::support::{assert_has, assert_says, eventually, list};

#[test]
#[ignore = "needs Kubernetes"]
fn a_job_is_an_app_in_its_namespaces_queue_from_its_first_pod_to_its_last() {
    let rig = Rig::new(1, json!({"queues": {"root.speech": {"parent": true}}}));
    rig.create([priority_class("high", 7)]);
    let spec = json!({"completions": 3, "activeDeadlineSeconds": 3_600, "template": {"spec": {"priorityClassName": "high"}}});
    let labelled = json!({"metadata": {"labels": {"evenhand/queue": "vision"}}});
    rig.create([
        with(job("vision/train", 2, 1), json!({"spec": spec})),
        with(pod("speech/own", 0), labelled),
        pod("speech/plain", 0),
    ]);
    let first = rig.await_running("vision/", 2);
    rig.await_running("speech/", 2);

    let app = rig.service.items("/v1/apps?queue=vision").remove(0);
    assert_has(&app, json!({"queue": "root.vision", "user": "vision", "priority": 7}));
    let size = json!({"gpu": 1, "memory_mb": 1_024, "millicores": 250, "pods": 1});
    assert_has(&app["requests"][0], json!({"resources": size, "time_limit": "3600s"}));
    assert_says(&rig.why("speech/own"), &["in root.speech.vision"]);
    assert_says(&rig.why("speech/plain"), &["in root.speech.default"]);

    first.iter().for_each(|pod| rig.finish(pod, "Succeeded"));
    let last = eventually("the third pod", || {
        rig.seen().running("vision/").into_iter().find(|it| !first.contains(it))
    });
    rig.finish(&last, "Succeeded");
    let finished =
        eventually("the app's end", || rig.service.items("/v1/apps?finished=true").pop());
    assert_has(
        &finished,
        json!({"id": app["id"], "result": "succeeded", "units": {"succeeded": 3}}),
    );
    rig.delete(&last);
    assert_says(&rig.why(&last), &["it exited (exit code 0)", "on n0"]);
    rig.assert_sound(&[]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_pod_stays_pending_for_as_long_as_something_that_it_names_is_in_the_way() {
    let rig = Rig::new(1, json!({}));
    let spec = |name, gpus, spec: Value| with(pod(name, gpus), json!({"spec": spec}));
    let mut ported = pod("vision/ported", 0);
    ported["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    rig.create([spec("speech/foreign", 3, json!({"schedulerName": "other", "nodeName": "n0"}))]);
    rig.create([
        ported,
        pod("vision/large", 2),
        spec("vision/gated", 0, json!({"schedulingGates": [{"name": "example.com/gate"}]})),
        spec("vision/picky", 0, json!({"nodeSelector": {"model": "h100"}})),
        spec(
            "vision/stored",
            0,
            json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}),
        ),
    ]);
    rig.await_description("vision/ported", "cannot honour spec.containers[].ports[].hostPort");
    rig.await_reason("vision/picky", "1 by spec.nodeSelector");
    rig.await_reason("vision/stored", "the claim data does not exist");
    rig.await_description(
        "vision/large",
        &format!("More: {}/apps/vision%2Flarge@", rig.service.url),
    );
    assert_says(&rig.why("vision/large"), &["waiting"]);
    assert_eq!(rig.service.get("/v1/nodes/n0")["capacity"]["gpu"], 1);
    assert!(rig.service.items("/v1/apps?id_contains=gated").is_empty());

    rig.kubectl(&["cordon", "n0"]);
    eventually("the cordon", || rig.service.items("/v1/cordons").pop());
    rig.finish("speech/foreign", "Succeeded");
    rig.patch("vision/gated", "", json!({"spec": {"schedulingGates": null}}));
    rig.await_reason("vision/gated", "spec.unschedulable");
    rig.kubectl(&["uncordon", "n0"]);
    rig.create([with(node("n1", 0), json!({"metadata": {"labels": {"model": "h100"}}}))]);
    assert_eq!(rig.await_running("vision/", 3), ["vision/gated", "vision/large", "vision/picky"]);

    rig.kubectl(&["delete", "node", "n1"]);
    eventually("n1 to leave", || (rig.service.items("/v1/nodes").len() == 1).then_some(()));
    rig.assert_sound(&[]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_binding_that_fails_gives_the_room_back_and_is_tried_again() {
    let rig = Rig::new(1, json!({}));
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/evenhand";
    let rules = rig.call(Method::GET, path, &Value::Null).unwrap()["rules"].to_string();
    let allow = |rules: &str| {
        rig.call(Method::PATCH, path, &json!({"rules": rules.parse::<Value>().unwrap()})).unwrap()
    };
    allow(&rules.replace("pods/binding", "pods/nothing"));
    rig.create([pod("vision/one", 4)]);
    rig.await_reason("vision/one", "Its binding to n0 failed");
    assert_has(&list(&rig.service.logged("container_ended"))[0], json!({"cause": "refused"}));
    allow(&rules);
    rig.await_running("vision/one", 1);
    rig.assert_sound(&[]);
}

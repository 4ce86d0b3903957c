//! Warnings, kills and disruption budgets.

use reqwest::Method;
use serde_json::{Value, json};

use super::cluster::objects::{pod, priority_class, with};
use super::rig::{Rig, condition, job};
use crate::support::{assert_has, assert_says, eventually, list};

fn warned(rig: &Rig) -> Vec<String> {
    let seen = rig.seen();
    let pods = seen
        .pods
        .iter()
        .filter(|(_, pod)| pod["metadata"]["annotations"]["evenhand/warned-until"].is_string());
    pods.map(|(name, _)| name.clone()).collect()
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_warning_can_be_lifted_and_a_kill_is_no_failure_of_the_job() {
    let rig = Rig::new(
        1,
        json!({"queues": {"root.vision": {"grace": "1h"}, "root.speech": {"weight": 1}}}),
    );
    let grace = json!({"spec": {"template": {"spec": {"terminationGracePeriodSeconds": 77}}}});
    rig.create([with(job("vision/sweep", 4, 1), grace)]);
    rig.await_running("vision/", 4);
    rig.create([pod("speech/secret", 1)]);
    let victim = eventually("a warning", || warned(&rig).pop());
    let described = rig.await_description(&victim, "unless this warning is lifted");
    assert!(described.contains("/preemptions/") && !described.contains("speech"), "{described}");
    rig.delete("speech/secret");
    rig.await_description(&victim, "WarningLifted");
    eventually("the annotation to go", || warned(&rig).is_empty().then_some(()));

    let config =
        with(rig.service.get("/v1/config"), json!({"queues": {"root.vision": {"grace": "2s"}}}));
    rig.service.put("/v1/config", config);
    rig.create([pod("speech/secret", 2)]);
    rig.await_running("speech/", 1);
    let stopped = rig.seen().stopped.clone();
    assert_eq!(stopped.len(), 2);
    for (name, pod) in &stopped {
        assert_eq!(pod["metadata"]["deletionGracePeriodSeconds"], 77);
        assert_has(
            condition(pod, "DisruptionTarget"),
            json!({"status": "True", "reason": "PreemptionByScheduler"}),
        );
        eventually("the pod to go", || rig.pod(name).is_null().then_some(()));
        assert_says(&rig.why(name), &["it was preempted", "root.speech"]);
    }
    let waits = |(_, pod): &(&String, &Value)| pod["spec"]["nodeName"].is_null();
    let next = eventually("the Job's next pod", || {
        rig.seen().pods.iter().find(waits).map(|it| it.0.clone())
    });
    assert!(!rig.await_description(&next, "FailedScheduling").contains("speech"));
    let job =
        rig.call(Method::GET, "/apis/batch/v1/namespaces/vision/jobs/sweep", &Value::Null).unwrap();
    assert_eq!(job["status"]["failed"], Value::Null);
    rig.assert_sound(&[]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn nobody_dies_for_a_claim_that_a_budget_would_block() {
    let rig = Rig::new(1, json!({}));
    let labels = json!({"app": "web"});
    rig.create((0..4).map(|it| {
        with(pod(&format!("vision/web-{it}"), 1), json!({"metadata": {"labels": labels}}))
    }));
    rig.create([json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"namespace": "vision", "name": "web"},
        "spec": {"minAvailable": 3, "selector": {"matchLabels": labels}},
    })]);
    rig.await_running("vision/", 4);
    let protected = || {
        list(&rig.service.get("/v1/nodes/n0")["containers"])
            .iter()
            .filter(|it| it["protected"] == true)
            .count()
    };
    eventually("three pods to be protected", || (protected() == 3).then_some(()));
    rig.create([pod("speech/pair", 2)]);
    rig.await_reason("speech/pair", "disruption budget");
    assert!(rig.service.items("/v1/preemptions").is_empty());

    rig.delete("speech/pair");
    rig.create([pod("speech/one", 1), pod("speech/two", 1)]);
    let winner = rig.await_running("speech/", 1);
    rig.await_reason(
        if winner == ["speech/one"] { "speech/two" } else { "speech/one" },
        "disruption budget",
    );
    assert_eq!(rig.seen().stopped.len(), 1);
    rig.assert_sound(&[]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn priority_preempts_within_a_namespace_unless_the_pod_never_does_or_the_victim_is_critical() {
    let rig = Rig::new(1, json!({}));
    rig.create([
        priority_class("high", 10),
        with(priority_class("polite", 20), json!({"preemptionPolicy": "Never"})),
    ]);
    let of_class =
        |name, gpus, class| with(pod(name, gpus), json!({"spec": {"priorityClassName": class}}));
    rig.create([pod("vision/low", 1), of_class("speech/critical", 3, "system-cluster-critical")]);
    rig.await_running("", 2);
    rig.create([of_class("vision/polite", 1, "polite")]);
    rig.await_reason("vision/polite", "never to preempt");
    rig.delete("vision/polite");
    rig.create([of_class("vision/high", 1, "high")]);
    rig.await_running("vision/high", 1);
    assert_eq!(rig.seen().stopped.keys().collect::<Vec<_>>(), ["vision/low"]);
    let critical = rig.service.get("/v1/names/speech%2Fcritical")["container"]
        .as_str()
        .unwrap()
        .replace('/', "%2F");
    assert_eq!(rig.service.get(&format!("/v1/containers/{critical}"))["protected"], true);
    rig.assert_sound(&[]);
}

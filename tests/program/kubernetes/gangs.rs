//! Gangs, by each marker.

use serde_json::json;

use super::cluster::objects::{pod, with};
use super::rig::{Rig, job};
use crate::support::eventually;

#[test]
#[ignore = "needs Kubernetes"]
fn a_group_of_kueue_or_volcano_starts_whole_or_not_at_all() {
    let rig = Rig::new(2, json!({}));
    let kueue = json!({"labels": {"kueue.x-k8s.io/pod-group-name": "k"}, "annotations": {"kueue.x-k8s.io/pod-group-total-count": "3"}});
    let volcano = json!({"annotations": {"scheduling.k8s.io/group-name": "v", "scheduling.volcano.sh/group-min-member": "2"}});
    let unsized_group = json!({"annotations": {"scheduling.k8s.io/group-name": "w"}});
    let member =
        |name, gpus, marker: &serde_json::Value| with(pod(name, gpus), json!({"metadata": marker}));
    rig.create([
        member("vision/k0", 1, &kueue),
        member("vision/k1", 2, &kueue),
        member("vision/w", 0, &unsized_group),
    ]);
    rig.await_reason("vision/k0", "Its gang has 2 of its 3 pods");
    rig.await_reason("vision/w", "scheduling.volcano.sh/group-min-member must give");
    rig.create([member("vision/k2", 2, &kueue)]);
    rig.await_running("vision/k", 3);

    rig.create([member("vision/v0", 3, &volcano), member("vision/v1", 3, &volcano)]);
    rig.await_reason("vision/v0", "More: ");
    assert!(rig.seen().running("vision/v").is_empty(), "one of the two would fit");
    ["vision/k0", "vision/k1", "vision/k2"].iter().for_each(|pod| rig.finish(pod, "Succeeded"));
    rig.await_running("vision/v", 2);
    rig.create([member("vision/v2", 1, &volcano)]);
    rig.await_running("vision/v", 3);
    rig.assert_sound(&[]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_job_that_is_a_gang_is_preempted_whole_and_starts_again_whole() {
    let rig = Rig::new(
        2,
        json!({"queues": {"root.speech": {"min": {"gpu": 4}, "min_share_timeout": "0s"}}}),
    );
    rig.create([with(
        job("vision/train", 2, 4),
        json!({"metadata": {"annotations": {"evenhand/gang": "true"}}}),
    )]);
    let first = rig.await_running("vision/", 2);
    rig.create([pod("speech/urgent", 4)]);
    rig.await_running("speech/", 1);
    assert_eq!(rig.seen().stopped.keys().cloned().collect::<Vec<_>>(), first);

    let is_pending = || {
        rig.service
            .items("/v1/apps?queue=vision")
            .iter()
            .any(|it| it["gang"]["state"] == "pending" && it["gang"]["members"] == 2)
    };
    eventually("the next gang", || is_pending().then_some(()));
    assert!(rig.seen().running("vision/").is_empty(), "one of the two would fit");
    rig.finish("speech/urgent", "Succeeded");
    rig.await_running("vision/", 2);
    rig.assert_sound(&[]);
}

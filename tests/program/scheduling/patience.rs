//! What the records, reports and explanations say of passes, patience, checkpoints and back-off.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::support::fixtures::clusters::{container, report};
use crate::support::{Service, assert_has, list, pluck, text};

/// `root.a` fills a node with an app for each GPU, which have run for 10, 20, 30 and 40 hours.
fn one_job_for_each_gpu(root: Value, b: Value) -> (Service, Vec<Value>) {
    let service = Service::manual();
    let queues = json!({"root": root, "root.a": {}, "root.b": b});
    service.put("/v1/config", json!({"node_timeout": "never", "queues": queues}));
    let now = service.advance("0s");
    let job = |number: i64| {
        let app = format!("job{number}");
        service.register(&app, "root.a");
        let mut job = container(&app, &app, 1);
        job["started_at"] = json!(now - SignedDuration::from_hours(10 * number));
        job
    };
    let jobs: Vec<_> = (1..=4).map(job).collect();
    service.heartbeat("n1", &jobs);
    service.register("new", "root.b");
    (service, jobs)
}

#[track_caller]
fn assert_says(wait: &Value, reason: &str, phrases: &[&str]) {
    assert_eq!(wait["reason"], reason, "{wait}");
    for phrase in phrases {
        assert!(text(&wait["text"]).contains(phrase), "{phrase:?} is not in {}", wait["text"]);
    }
}

#[test]
fn a_patient_request_is_told_when_it_will_claim_and_does_so_then() {
    let (service, _) = one_job_for_each_gpu(json!({}), json!({}));
    service.ask("new", 1, 1);
    service.plan();
    let due = service.advance("60s") + SignedDuration::from_secs(3_940);
    service.plan();
    assert_says(&service.wait_of("new"), "patience", &["lose 10 h of work", &format!("{due:.3}")]);

    service.advance("3939s");
    assert_eq!(service.plan()["preemptions"], json!([]));
    service.advance("1s");
    let record = &service.plan()["preemptions"][0];
    let floors = json!([{"app": "job1", "crossed": true, "waived": true}, {"crossed": false}]);
    assert_has(record, json!({"choice": {"pass": 2, "lost_work": 10_000}, "floors": floors}));
    let other = service.get(&format!("/v1/preemptions/{}/alternatives", text(&record["id"])));
    assert_has(&other["next_best"], json!({"victims": [{"app": "job2"}], "choice": {"pass": 2}}));
    let page = service.send(&format!("GET /preemptions/{}", text(&record["id"])), &[], "").text;
    assert!(page.contains("floor waived"));
    service.assert_verifies();
}

#[test]
fn a_request_whose_wait_can_never_be_worth_the_loss_is_told_so() {
    let (service, _) = one_job_for_each_gpu(json!({"patience": 1}), json!({}));
    service.ask("new", 1, 1);
    service.plan();
    service.advance("60s");
    assert_says(&service.wait_of("new"), "patience", &["it will not claim"]);
}

#[test]
fn only_the_work_since_a_checkpoint_is_at_stake_and_lost() {
    let root = json!({"grace": "0s", "min_share_timeout": "0s"});
    let (service, mut jobs) = one_job_for_each_gpu(root, json!({"min": {"gpu": 1}}));
    let now = service.advance("0s");
    // The node's clock is a day ahead.
    jobs[3]["checkpointed_at"] = json!(now + SignedDuration::from_hours(24));
    service.heartbeat("n1", &jobs);
    service.advance("100s");
    service.unlogged(|| service.heartbeat("n1", &jobs));

    service.ask("new", 1, 1);
    let victim = json!({"app": "job4", "checkpointed_at": format!("{now:.3}")});
    let expected = json!([{"victim": victim, "choice": {"lost_work": 25}}]);
    assert_has(&service.plan()["preemptions"], expected);
    service.heartbeat("n1", &jobs[..3]);
    let totals = &service.get("/v1/reports/preemptions")["totals"];
    assert_has(totals, json!({"lost_resource_seconds": {"gpu": 100}}));
    let metrics = service.send("GET /metrics", &[], "").text;
    assert!(
        metrics.contains(r#"lost_resource_seconds_total{queue="root.a",resource="gpu"} 100.0"#)
    );
    service.assert_verifies();
}

#[test]
fn a_floor_in_the_way_is_named_with_a_setting_that_a_dry_run_bears_out() {
    let service = Service::manual();
    let mut config = json!({"node_timeout": "never", "queues": {"root.a": {}, "root.b": {}}});
    service.put("/v1/config", config.clone());
    service.register("large", "root.a");
    service.heartbeat("n1", &[container("c", "large", 4)]);
    service.register("small", "root.b");
    service.ask("small", 1, 1);
    service.plan();
    service.advance("2m");
    service.plan();
    let obstacle = "root.a runs 4 GPUs against a fair share of 2 GPUs, and making room for 1 GPU \
                    would leave it with 0 GPUs";
    assert_says(&service.wait_of("small"), "victim_floor", &[obstacle, "min.gpu = 1 on root.b"]);

    config["queues"]["root.b"] = json!({"min": {"gpu": 1}});
    let plan =
        service.post("/v1/plans", json!({"dry_run": true, "config": config, "advance": "30s"}));
    assert_has(&plan["preemptions"], json!([{"victim": {"app": "large"}, "choice": {"pass": 3}}]));
}

#[test]
fn a_queue_at_its_share_is_named_and_no_setting_is_when_none_would_help() {
    let (service, jobs) = one_job_for_each_gpu(json!({"fair_share_timeout": "0s"}), json!({}));
    service.register("fifth", "root.a");
    service.ask("fifth", 1, 2);
    service.heartbeat("n1", &jobs);
    service.plan();
    let wait = service.wait_of("fifth");
    let satisfied = "root.a runs 4 GPUs against a fair share of 4 GPUs, so no queue beside it owes";
    assert_says(&wait, "victim_floor", &[satisfied, "An app in root.a runs 1 GPU"]);
    assert!(!text(&wait["text"]).contains("dry run") && !text(&wait["text"]).contains("job"));
}

#[test]
fn a_request_with_no_node_is_told_which_label_resource_or_cordon_is_the_cause() {
    let service = Service::manual();
    let mut node = report(&[]);
    node["labels"] = json!({"gpu_model": "a100"});
    service.post("/v1/nodes/n1/heartbeat", node);
    service.put("/v1/nodes/n1/cordon", json!({"drain": true, "reason": "new disks"}));
    let cases = [
        (json!({"gpus": 1}), json!({}), "no node has the resource gpus. The nodes have gpu."),
        (
            json!({"gpu": 1}),
            json!({"labels": {"gpu_model": ["a10"]}}),
            "values of gpu_model are a100.",
        ),
        (json!({"gpu": 1}), json!({"labels": {"model": ["a100"]}}), "label model=a100, which none"),
        (json!({"gpu": 1}), json!({"nodes": ["n2"], "relax_to": "node"}), "confines it to n2"),
        (json!({"gpu": 1}), json!({"avoid": ["n1"]}), "on its avoid list"),
        (json!({"gpu": 5}), json!({}), "the most that any has of each is 4 GPUs"),
        (json!({"gpu": 1}), json!({}), "n1 is cordoned for a drain (new disks)"),
    ];
    for (number, (resources, locality, phrase)) in cases.into_iter().enumerate() {
        let app = format!("app{number}");
        service.register(&app, "root.default");
        let request = json!({"resources": resources, "count": 1, "locality": locality});
        service.put(&format!("/v1/apps/{app}/requests/main"), request);
        assert_says(&service.wait_of(&app), "no_node", &[phrase]);
    }
}

#[test]
fn an_app_that_soon_loses_what_it_won_backs_off_also_across_a_restart() {
    let mut service = Service::manual();
    let configure = |service: &Service, favoured: &str| {
        let root = json!({"grace": "0s", "min_share_timeout": "0s"});
        let mut queues = json!({"root": root, "root.a": {}, "root.b": {}});
        queues[favoured] = json!({"min": {"gpu": 4}});
        service.put("/v1/config", json!({"node_timeout": "never", "queues": queues}));
    };
    // Returns the app that runs after the node has obeyed two cycles.
    let settle = |service: &Service| {
        service.plan();
        service.heartbeat("n1", &[]);
        service.plan();
        let started = list(&service.heartbeat("n1", &[])["start"])[0].clone();
        service.heartbeat("n1", &[json!({"id": started["id"]})]);
        started["app"].clone()
    };
    let request = json!({"resources": {"gpu": 4}, "count": 1, "requeue": true});
    configure(&service, "root.b");
    service.heartbeat("n1", &[]);
    for (app, queue) in [("a", "root.a"), ("b", "root.b")] {
        service.register(app, queue);
        service.put(&format!("/v1/apps/{app}/requests/main"), request.clone());
        assert_eq!(settle(&service), app);
    }
    configure(&service, "root.a");
    assert_eq!(settle(&service), "a");

    configure(&service, "root.b");
    service.restart();
    service.advance("59s");
    assert_eq!(pluck(list(&service.plan()["blocked"]), "/reason"), json!(["backoff"]));
    assert_says(&service.wait_of("b"), "backoff", &["for another 1 s"]);
    service.advance("1s");
    assert_eq!(settle(&service), "b");
    service.assert_verifies();
}

#[test]
fn a_reservation_timeout_of_zero_logs_nothing_while_no_time_passes() {
    let (service, _) = one_job_for_each_gpu(json!({}), json!({}));
    let queues = json!({"root": {"fair_share_timeout": "0s"}, "root.a": {}, "root.b": {}});
    let config = json!({"reserve_after": "0s", "reservation_timeout": "0s", "queues": queues});
    service.put("/v1/config", config);
    service.ask("new", 1, 2);
    service.plan();
    assert_has(&service.wait_of("new"), json!({"reason": "patience", "reserved": "n1"}));
    service.unlogged(|| service.plan());
}

use serde_json::json;

use crate::support::fixtures::clusters::container;
use crate::support::fixtures::yarn_files::{YarnFiles, assert_warns, root_with};
use crate::support::{Service, assert_has};

const DOMINANT: &str =
    "resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
const NESTED: [&str; 13] = [
    "root.queues=prod, dev",
    "root.prod.capacity=40",
    "root.dev.capacity=60",
    "root.dev.maximum-capacity=75",
    "root.dev.disable_preemption=true",
    "root.dev.queues=eng,lab",
    "root.dev.eng.capacity=3w",
    "root.dev.lab.capacity=1w",
    "root.dev.lab.maximum-capacity=50",
    "root.dev.lab.disable_preemption=false",
    "root.dev.lab.ordering-policy=fair",
    "root.prod.user-limit-factor=2",
    "root.gone.capacity=5",
];

#[test]
fn capacities_are_of_the_parent_and_maximums_of_its_maximum() {
    let (config, warnings) = YarnFiles::capacity(&NESTED).converted();
    let memory = |percent| json!({"memory_mb": percent});
    let queues = json!({
        "root": root_with(json!({"floor": "queue", "max_master_share": 0.1})),
        "root.prod": {"weight": 40.0, "min": memory("40%"), "policy": "fifo"},
        "root.dev": {"weight": 60.0, "min": memory("60%"), "max": memory("75%"), "preemptable": false},
        "root.dev.eng": {"weight": 3.0, "min": memory("45%"), "policy": "fifo"},
        "root.dev.lab": {"weight": 1.0, "min": memory("15%"), "max": memory("37.5%"), "preemptable": true},
    });
    assert_eq!(config["queues"], queues);
    assert_warns(
        &warnings,
        &[(1, "never to preempt"), (12, "no counterpart"), (13, "does not list")],
    );
}

#[test]
fn absolute_capacities_take_units_and_mix_with_the_other_modes() {
    let (config, warnings) = YarnFiles::capacity(&[
        DOMINANT,
        "root.queues=a,b",
        "root.a.capacity=[memory=3Gi,vcores=8,yarn.io/gpu=2]",
        "root.a.maximum-capacity=[memory=0,vcores=20]",
        "root.b.capacity=[memory=1024,vcores=1]",
        "root.b.maximum-capacity=-1",
        "root.a.queues=x,y",
        "root.a.x.capacity=[memory=50%,vcores=2,yarn.io/gpu=1w]",
        "root.a.y.capacity=[memory=1w,vcores=50%,yarn.io/gpu=1w]",
    ])
    .converted();
    let queues = json!({
        "root": {"policy": "drf"},
        "root.a": {"weight": 75, "min": {"memory_mb": 3072, "vcores": 8, "gpu": 2},
                   "max": {"memory_mb": null, "vcores": 20}},
        "root.b": {"weight": 25, "max": null},
        "root.a.x": {"min": {"memory_mb": 1536, "vcores": 2, "gpu": 1}},
        "root.a.y": {"min": {"memory_mb": 1536, "vcores": 3, "gpu": 1}},
    });
    assert_has(&config["queues"], queues);
    assert!(warnings.lines().all(|line| line.starts_with("in.xml:1: ")), "{warnings}");
    for bad in ["101", "-5", "2W", "50%", "[memory=1GB]", "[memory]", "${share}"] {
        let capacity = format!("root.a.capacity={bad}");
        YarnFiles::capacity(&["root.queues=a", &capacity]).assert_refused("at line 2");
    }
}

#[test]
fn capacities_over_the_whole_are_scaled_down() {
    let lines =
        ["root.queues=a,b", "root.a.capacity=10", "root.a.capacity=100", "root.b.capacity=25"];
    let (config, warnings) = YarnFiles::capacity(&lines).converted();
    assert_eq!(config["queues"]["root.a"]["min"], json!({"memory_mb": "80%"}));
    assert_warns(&warnings, &[(1, "total 125%"), (2, "given again on line 3")]);
}

#[test]
fn limits_and_mappings_carry_over() {
    let (config, warnings) = YarnFiles::capacity(&[
        "root.queues=homes",
        "root.homes.capacity=100",
        "root.homes.auto-queue-creation-v2.enabled=true",
        "root.homes.max-parallel-apps=9",
        "user.max-parallel-apps=2",
        "user.etl.max-parallel-apps=4",
        "queue-mappings=g:ops:homes.ops,u:x:homes,u:%user:homes.%user",
        "queue-mappings-override.enable=true",
        "root.homes.state=STOPPED",
    ])
    .converted();
    let wanted = json!({
        "queues": {"root.homes": {"parent": true, "stopped": true, "max_running_apps": 9}},
        "max_running_apps_per_user": 2,
        "users": {"etl": {"max_running_apps": 4}},
        "placement": [{"rule": "default", "groups": ["ops"], "queue": "root.homes.ops", "create": true},
                      {"rule": "user", "create": true, "parent": {"queue": "root.homes"}},
                      {"rule": "specified"}],
    });
    assert_has(&config, wanted);
    assert_warns(&warnings, &[(7, "\"u:x:homes\" names no leaf")]);
}

#[test]
fn apps_go_where_yarn_would_put_them() {
    let (config, _) = YarnFiles::capacity(&[
        "root.queues=people,robots,old",
        "root.people.queues=default,web,twin",
        "root.robots.queues=etl,twin",
        "root.old.queues=batch",
        "root.old.state=STOPPED",
        "queue-mappings=u:loader:etl,g:staff:people.web",
    ])
    .converted();
    let service = Service::manual();
    service.put("/v1/config", config);
    for (app, queue) in [
        (json!({"user": "loader", "groups": ["staff"], "queue": "default"}), "root.robots.etl"),
        (json!({"user": "ada", "groups": ["users", "staff"]}), "root.people.web"),
        (json!({"user": "loader", "queue": "web"}), "root.people.web"),
        (json!({"user": "ada"}), "root.people.default"),
        (json!({"queue": "twin"}), "root.people.default"),
    ] {
        assert_eq!(service.put(&format!("/v1/apps/{}", uuid::Uuid::new_v4()), app)["queue"], queue);
    }
    let refused = service.call("PUT /v1/apps/late", &json!({"queue": "batch"})).problem(422);
    assert!(refused.to_string().contains("root.old is stopped"), "{refused}");
}

#[test]
fn only_the_dominant_calculator_counts_cores() {
    for (calculator, placed) in [("root.a.state=RUNNING", 32), (DOMINANT, 8)] {
        let lines = ["root.queues=a", "root.a.capacity=100", calculator];
        let service = Service::manual();
        service.put("/v1/config", YarnFiles::capacity(&lines).converted().0);
        let node = json!({"capacity": {"memory_mb": 65536, "vcores": 8}, "containers": []});
        service.post("/v1/nodes/n1/heartbeat", node);
        service.register("etl", "a");
        for count in [20, 40] {
            let request = json!({"resources": {"memory_mb": 2048, "vcores": 1}, "count": count});
            service.put("/v1/apps/etl/requests/main", request);
        }
        assert_eq!(service.place().len(), placed);
    }
}

#[test]
fn an_app_may_repeat_its_rows_after_the_calculator_has_changed() {
    let service = Service::manual();
    for (calculator, count) in [("root.a.state=RUNNING", 1), (DOMINANT, 2)] {
        let lines = ["root.queues=a", "root.a.capacity=100", calculator];
        service.put("/v1/config", YarnFiles::capacity(&lines).converted().0);
        service.register("etl", "a");
        let capability = json!({"memory": 1024, "vCores": 1});
        let row = json!({"priority": 0, "resourceName": "*", "capability": capability, "numContainers": count});
        service.put("/v1/apps/etl/resource-requests", json!([row]));
        assert_has(&service.get("/v1/apps/etl")["requests"], json!([{"count": count}]));
    }
}

#[test]
fn a_warning_that_is_repeated_for_many_queues_is_given_once() {
    let mut lines = vec!["root.queues=a".to_owned(), "root.a.capacity=100".to_owned()];
    lines.extend((0..9).map(|queue| format!("root.q{queue}.acl_submit_applications=ops")));
    lines.push("root.a.user-limit-factor=2".into());
    let (_, warnings) =
        YarnFiles::capacity(&Vec::from_iter(lines.iter().map(String::as_str))).converted();
    assert_warns(
        &warnings,
        &[(3, "(8 more like it, on lines 4, 5, 6, 7, 8 and later)"), (12, "user-limit")],
    );
    assert_eq!(warnings.matches("acl_").count(), 1);
}

#[test]
fn with_the_monitor_on_a_queue_gets_its_capacity_back_and_no_more() {
    let site = [
        "resourcemanager.scheduler.monitor.enable=true",
        "resourcemanager.monitor.capacity.preemption.max_wait_before_kill=5000",
    ];
    let lines = [DOMINANT, "root.queues=a,b", "root.a.capacity=75", "root.b.capacity=25"];
    let (config, _) = YarnFiles::capacity(&lines).with_site(&site).converted();
    let root = json!({"min_share_timeout": "3s", "fair_share_timeout": "never", "grace": "5s"});
    assert_has(&config["queues"]["root"], root);

    let service = Service::manual();
    service.put("/v1/config", config);
    service.register("greedy", "a");
    service.register("starving", "b");
    let held: Vec<_> = (1..=4).map(|n| container(&format!("g{n}"), "greedy", 1)).collect();
    service.heartbeat("n1", &held);
    service.ask("starving", 4, 1);
    service.plan();
    assert!(service.items("/v1/preemptions").is_empty());
    service.advance("3s");
    service.plan();
    assert_eq!(service.items("/v1/preemptions").len(), 1);

    let (config, warnings) = YarnFiles::capacity(&lines).with_site(&[]).converted();
    assert_eq!(config["preemption"]["enabled"], false);
    assert_warns(&warnings, &[(1, "nothing will be preempted")]);
}

#[test]
fn a_monitor_that_only_observes_or_spares_siblings_does_so_here() {
    let converted = |switches: &[&str]| {
        let on = |it| format!("resourcemanager.monitor.capacity.preemption.{it}=true");
        let switches: Vec<_> = switches.iter().map(on).collect();
        let mut site = vec!["resourcemanager.scheduler.monitor.enable=true"];
        site.extend(switches.iter().map(String::as_str));
        YarnFiles::capacity(&["root.queues=a", "root.a.capacity=100"])
            .with_site(&site)
            .converted()
            .0
    };
    assert_has(&converted(&["observe_only"])["preemption"], json!({"observe_only": true}));
    let balance = "preemption-to-balance-queue-after-satisfied.enabled";
    assert_eq!(converted(&[balance])["queues"]["root"]["preempt_within_leaf"], false);
    let both = converted(&[balance, "intra-queue-preemption.enabled"]);
    assert_eq!(both["queues"]["root"]["preempt_within_leaf"], true);
}

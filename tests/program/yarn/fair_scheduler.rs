use serde_json::json;

use crate::support::assert_has;
use crate::support::fixtures::yarn_files::{YarnFiles, assert_warns, root_with};

fn queue_with(element: &str, value: &str) -> YarnFiles {
    YarnFiles::fair(&format!("<queue name=\"q\">\n<{element}>{value}</{element}></queue>"))
}

#[test]
fn every_spelling_of_resources_is_read() {
    let small = json!({"memory_mb": 10, "vcores": 2});
    let parts = json!({"memory_mb": "10.9%", "vcores": "25%"});
    for (spelling, max, warning) in [
        ("10 mb, 2 vcores", &small, "custom resources at 0"),
        ("2vcores,10MB,", &small, "custom"),
        ("10mb2vcores", &small, "custom"),
        ("10 mbytes 2 vcores", &small, "custom"),
        ("10.9 mb, 2.5 vcores", &small, "10.9 is read as 10"),
        ("10,000 mb, 2 vcores", &json!({"memory_mb": 10000, "vcores": 2}), "read as 10000"),
        ("10 mb, 0 vcores", &json!({"memory_mb": 10, "vcores": 0}), "allows no vcores"),
        ("150 %", &json!({"memory_mb": "150%", "vcores": "150%", "gpu": "150%"}), ""),
        ("25 % CPU,10.9% Memory", &parts, "custom"),
        ("vcores = 9 , memory-mb=10,vcores=2", &small, ""),
        ("memory-mb=10.9%,vcores=25 %", &parts, ""),
        (
            "memory-mb=10, yarn.io/gpu=3",
            &json!({"memory_mb": 10, "gpu": 3}),
            "vcores are unlimited",
        ),
        ("fpga=30%", &json!({"fpga": "30%"}), "not known to be a resource"),
    ] {
        let (config, warnings) = queue_with("maxResources", spelling).converted();
        assert_eq!(&config["queues"]["root.q"]["max"], max, "{spelling}");
        match warning {
            "" => assert!(!warnings.contains("in.xml:2"), "{warnings}"),
            _ => assert_warns(&warnings, &[(2, warning)]),
        }
    }
}

#[test]
fn a_bad_value_is_refused_with_its_line() {
    let resources = "10 mb|1 gb, 2 vcores|1 mb, 1 vcore|1 mb, 1 vcores, 1 mb|-1 mb, 2 vcores|\
        10,5 mb, 2 vcores|50% memory|50% memory 25% cpu|25% vcores|.5%|99999%|Vcores=2|\
        memory-mb=1Gi|vcores=1.5|vcores=-1|vcores=1 memory-mb=1|vcores=1,memory-mb=5%|a b=1|";
    let others = [
        ("weight", ""),
        ("weight", "NaN"),
        ("weight", "1,5"),
        ("weight", "1e9"),
        ("maxRunningApps", "2.5"),
        ("schedulingPolicy", "lifo"),
        ("minSharePreemptionTimeout", "5s"),
        ("queue", ""),
    ];
    for (element, value) in resources.split('|').map(|it| ("minResources", it)).chain(others) {
        queue_with(element, value).assert_refused("at line 2");
    }
    YarnFiles::fair(r#"<queue name="a.b"/>"#).assert_refused("no dot");
    YarnFiles::fair(r#"<queue name="root"/><queue name="a"/>"#)
        .assert_refused("inside the queue named");
}

#[test]
fn what_yarn_inherits_is_inherited_and_nothing_else() {
    let (config, warnings) = YarnFiles::fair(
        r#"<defaultQueueSchedulingMode>DRF</defaultQueueSchedulingMode>
        <fairSharePreemptionTimeout>9</fairSharePreemptionTimeout>
        <defaultFairSharePreemptionTimeout>90</defaultFairSharePreemptionTimeout>
        <queueMaxAppsDefault>7</queueMaxAppsDefault>
        <queueMaxResourcesDefault>vcores=8</queueMaxResourcesDefault>
        <pool name=" a "><schedulingMode>fair</schedulingMode><maxAMShare>0.1</maxAMShare>
          <allowPreemptionFrom>no</allowPreemptionFrom>
          <maxChildResources>vcores=2</maxChildResources>
          <queue name="b"><allowPreemptionFrom>true</allowPreemptionFrom>
            <minResources>vcores=9</minResources><maxAMShare>-1</maxAMShare></queue>
          <queue name="c" type="parent"><schedulingPolicy>fifo</schedulingPolicy></queue></pool>
        <user name="etl"><maxRunningApps>3</maxRunningApps></user>
        <userMaxAppsDefault>5</userMaxAppsDefault>"#,
    )
    .converted();
    let (eight, nine) = (json!({"vcores": 8}), json!({"vcores": 9}));
    let made = json!({"weight": 1.0, "max": eight, "max_running_apps": 7});
    let queues = json!({
        "root": root_with(json!({"max": eight, "max_running_apps": 7, "policy": "drf",
                                 "on_demand": made, "fair_share_timeout": "90s"})),
        "root.a": {"max": eight, "max_running_apps": 7, "policy": "fair", "preemptable": false,
                   "weight": 1.0, "on_demand": {"weight": 1.0, "max": {"vcores": 2},
                                                "max_running_apps": 7, "policy": "drf"}},
        "root.a.b": {"min": nine, "max": nine, "max_running_apps": 7, "policy": "drf",
                     "weight": 1.0, "max_master_share": 1.0},
        "root.a.c": {"max": eight, "max_running_apps": 7, "policy": "drf", "parent": true,
                     "weight": 1.0, "on_demand": made},
    });
    assert_eq!(config["queues"], queues);
    let users = json!({"max_running_apps_per_user": 5, "users": {"etl": {"max_running_apps": 3}}});
    assert_has(&config, users);
    let wanted = [
        (2, "gives way to the one on line 3"),
        (6, "leaves only"),
        (7, "read as false"),
        (9, "no effect"),
        (9, "drf queue under a fair one"),
        (10, "raised"),
        (11, "fifo is for leaves"),
    ];
    assert_warns(&warnings, &wanted);
}

#[test]
fn oddities_are_read_with_a_warning_each() {
    let (config, warnings) = YarnFiles::fair(
        r#"<queue name="a"><weight>2</weight>
          <minSharePreemptionTimeout>-1</minSharePreemptionTimeout>
          <fairSharePreemptionTimeout>9223372036854775807</fairSharePreemptionTimeout>
          <fairSharePreemptionThreshold>7</fairSharePreemptionThreshold>
          <minResources>memory-mb=10%</minResources>
          <minMaps>5</minMaps></queue>
        <queue name="a" colour="red"><weight unit="kg">-4</weight>
          <ue name="b"/></queue>
        <defaultFairSharePreemptionTimeout>5</defaultFairSharePreemptionTimeout>"#,
    )
    .converted();
    let a = json!({"weight": 0.0, "min": {"memory_mb": "10%"}, "min_share_timeout": "0s",
                   "fair_share_timeout": "never", "fair_share_threshold": 1.0});
    assert_eq!(
        (&config["queues"]["root.a"], &config["queues"]["root.a.b"]),
        (&a, &json!({"weight": 1.0}))
    );
    let wanted = [
        (1, "given again on line 7"),
        (2, "at once"),
        (3, "overflows"),
        (4, "read as 1"),
        (5, "we guarantee it"),
        (6, "minMaps: YARN ignores"),
        (7, "merged"),
        (7, "colour"),
        (7, "unit"),
        (7, "read as 0"),
        (8, "<queue>"),
    ];
    assert_warns(&warnings, &wanted);
    assert!(!warnings.contains("nothing will be preempted"), "{warnings}");
}

#[test]
fn placement_rules_keep_their_order_and_nesting() {
    let policy =
        |rules| YarnFiles::fair(&format!("<queuePlacementPolicy>{rules}</queuePlacementPolicy>"));
    let (config, warnings) = policy(
        r#"<rule name="specified" create="false"/><rule name="secondaryGroupExistingQueue"/>
        <rule name="nestedUserQueue"><rule name="primaryGroup"/></rule>
        <rule name="default" queue="a.b" create="false"/><rule name="reject"/>"#,
    )
    .converted();
    let rules = json!([
        {"rule": "specified"},
        {"rule": "secondary_group"},
        {"rule": "user", "create": true, "parent": {"rule": "primary_group", "create": true}},
        {"rule": "default", "queue": "root.a.b"},
        {"rule": "reject"},
    ]);
    assert_eq!(config["placement"], rules);
    assert_warns(
        &warnings,
        &[(3, "after one that always answers"), (3, "root.a.b is not declared")],
    );
    policy(r#"<rule name="random"/>"#).assert_refused("no rule named \"random\"");
    policy(r#"<rule name="nestedUserQueue"/>"#).assert_refused("needs a nested rule");
    policy(r#"<rule name="user"><rule name="reject"/></rule>"#).assert_refused("cannot reject");
    policy("").assert_refused("has no rules");
}

#[test]
fn the_site_file_sets_the_switches_and_the_implicit_placement() {
    let (config, warnings) = queue_with("maxResources", "50%")
        .with_site(&[
            "scheduler.fair.preemption=true",
            "scheduler.fair.preemption.cluster-utilization-threshold=0.25",
            "scheduler.fair.waitTimeBeforeKill=2000",
            "scheduler.fair.am.preemption=false",
            "scheduler.fair.allow-undeclared-pools=false",
            "scheduler.fair.sizebasedweight=true",
            "resource-types=fpga",
            "log-aggregation-enable=true",
        ])
        .converted();
    let wanted = json!({
        "preemption": {"enabled": true, "utilization_threshold": 0.25, "protect_masters": true},
        "queues": {"root": {"grace": "2s"}, "root.q": {"max": {"fpga": "50%"}}},
        "placement": [{"rule": "specified", "create": null}, {"rule": "user", "create": null},
                      {"rule": "default", "create": true}],
    });
    assert_has(&config, wanted);
    let of_site: Vec<_> = warnings.lines().filter(|it| it.starts_with("site.xml")).collect();
    let only =
        "site.xml:6: yarn.scheduler.fair.sizebasedweight: has no counterpart, and is left out";
    assert_eq!(of_site, [only]);

    let (config, warnings) = YarnFiles::fair("").with_site(&[]).converted();
    assert_eq!(config["preemption"]["enabled"], false);
    assert_warns(&warnings, &[(1, "does not turn preemption on")]);
}

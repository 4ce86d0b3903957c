//! YARN's scheduler files: `evenhand yarn convert`, and XML wherever a configuration is read.

use std::fs;

use serde_json::json;

use crate::support::fixtures::yarn_files::{YarnFiles, assert_warns, properties, root_with, run};
use crate::support::{Service, assert_has, list, text};

const XML: (&str, &str) = ("content-type", "application/xml");
const TEAMS: &str = r#"<allocations>
  <queue name="prod"><weight>3</weight><minResources>2048 mb, 2 vcores</minResources></queue>
  <queue name="dev"><aclSubmitApps>ops</aclSubmitApps></queue>
</allocations>"#;

#[test]
fn standard_output_is_the_configuration_alone_with_yarns_defaults_written_out() {
    let (toml, warnings) = run(&mut YarnFiles::of(TEAMS).convert());
    let wanted = r#"kill_timeout = "5m"
locality_wait = "0s"
node_timeout = "10m"
reservation_timeout = "30m"
reserve_after = "5m"
start_timeout = "10m"
usage_half_life = "7d"

[preemption]
enabled = true
observe_only = false
protect_masters = false
utilization_threshold = 0.8

[queues.root]
weight = 1.0
policy = "fair"
default_time_limit = "never"
fair_share_threshold = 0.5
fair_share_timeout = "never"
floor = "app"
grace = "15s"
max_master_share = 0.5
max_time_limit = "never"
min_runtime = "0s"
min_share_timeout = "never"
on_demand = { weight = 1.0 }
patience = 0.0
preempt_within_leaf = true
preemptable = true
rank_by = "usage"

[queues."root.dev"]
weight = 1.0

[queues."root.prod"]
weight = 3.0
min = { memory_mb = 2048, vcores = 2 }

[[placement]]
rule = "specified"
create = true

[[placement]]
rule = "user"
create = true
"#;
    assert_eq!(toml, wanted);
    assert_warns(
        &warnings,
        &[(1, "default is never"), (1, "no yarn-site.xml"), (3, "aclSubmitApps")],
    );
    assert_eq!(warnings.lines().count(), 3);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let wanted = YarnFiles::of(TEAMS).converted();
    let utf16 = format!("\u{feff}<?xml version=\"1.0\" encoding=\"UTF-16\"?>{TEAMS}");
    for saved in [
        format!("\u{feff}{TEAMS}").into_bytes(),
        TEAMS.replace('\n', "\r\n").into_bytes(),
        TEAMS.replace('\n', "\r").into_bytes(),
        TEAMS.replace("2048 mb", "\u{a0}2048\u{a0}mb").into_bytes(),
        TEAMS.replace(">3<", "><!-- was 2 --><![CDATA[3]]><").into_bytes(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(YarnFiles::of(saved).converted(), wanted);
    }
}

#[test]
fn what_is_not_plain_xml_is_refused_with_its_place_and_cause() {
    let entity = "\n<!DOCTYPE a [<!ENTITY x SYSTEM \"in.xml\">]><allocations>&x;</allocations>";
    for (xml, cause) in [
        ("<allocations>\n <queue>\n</allocations>", "not 'allocations' at line 3 column 1"),
        ("<allocations>\n<queue name=\"a\"/>", "never closed at line 2 column 18"),
        ("<?xml version=\"1.0\">\n<allocations/>", "at line 1 column 20"),
        ("<allocations>\n<queue name=“a”/>", "line 2 column 13; that line has U+201C"),
        ("<allocations>\n<queue\u{a0}name=\"a\"/>", "that line has U+00A0"),
        (entity, "entities are never expanded at line 2 column 1"),
        ("", "in.xml: not valid XML"),
        ("<queues/>", "must be <allocations> or <configuration>"),
        (&properties("yarn.", &["acl.enable=true"]), "is no capacity-scheduler.xml"),
        (&format!("{}{}", "<a>".repeat(99_999), "</a>".repeat(99_999)), "more than 64 elements"),
        (&format!("<a>{}</a>", "<a/>".repeat(500_000)), "more than 500000 nodes"),
        (&" ".repeat(5 << 20), "over the limit of 4194304 bytes"),
    ] {
        YarnFiles::of(xml).assert_refused(cause);
    }
    YarnFiles::of(b"<allocations>\n<!-- \xe9 -->").assert_refused("line 2 is not UTF-8");
    let site = ["acl.enable=true", "scheduler.fair.waitTimeBeforeKill=soon"];
    YarnFiles::of(TEAMS).with_site(&site).assert_refused(
        "site.xml: yarn.scheduler.fair.waitTimeBeforeKill: \"soon\" is not a whole number, at line 2",
    );
}

#[test]
fn a_put_of_xml_answers_with_warnings_beside_a_configuration_that_can_be_sent_back() {
    let service = Service::manual();
    let reply = service.send("PUT /v1/config", &[XML], TEAMS).ok();
    let config = service.get("/v1/config");
    assert_eq!((&reply["config"], &config), (&config, &YarnFiles::of(TEAMS).converted().0));
    let last = list(&reply["warnings"]).last().unwrap();
    assert!(last["line"] == 3 && text(&last["text"]).starts_with("aclSubmitApps: "), "{last}");
    assert_eq!(service.put("/v1/config", config.clone()), config);
    assert_eq!(service.put("/v1/apps/a", json!({"user": "etl"}))["queue"], "root.etl");

    service.unlogged(|| {
        let put = |xml: &str| service.send("PUT /v1/config", &[("content-type", "text/xml")], xml);
        assert!(text(&put("<allocations>").problem(400)["detail"]).contains("line 1 column 14"));
        assert!(put(&TEAMS.replace(">3<", ">x<")).text.contains("at line 2"));
    });
}

#[test]
fn every_command_that_reads_a_configuration_takes_xml() {
    let files = YarnFiles::of(TEAMS);
    let path = files.0.path().join("in.xml");
    let service = Service::with(&["--manual", "--config", path.to_str().unwrap()]);
    assert_has(&service.get("/v1/config"), json!({"queues": {"root.prod": {"weight": 3}}}));
    assert_eq!(service.get("/v1/config")["queues"]["root"], root_with(json!({})));
    assert!(service.log().contains("in.xml:3: aclSubmitApps"), "{}", service.log());

    fs::write(&path, TEAMS.replace(">3<", ">4<")).unwrap();
    for args in ["config check in.xml", "plan --config in.xml", "config apply in.xml"] {
        let (_, warnings) = run(files.command(args).env("EVENHAND_URL", &service.url));
        assert_warns(&warnings, &[(3, "aclSubmitApps")]);
    }
    assert_has(&service.get("/v1/config"), json!({"queues": {"root.prod": {"weight": 4}}}));
}

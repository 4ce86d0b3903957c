//! Taking one preemption further: deciding it again, and handing it to someone with no access.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::config;
use crate::support::fixtures::tenants::two_tenants;
use crate::support::{
    Service, assert_says, client_command, eventually, failure, json_output, output, text,
};

/// A preemption that only the passing of time brought about, and its record.
fn after_a_timeout() -> (Service, Value) {
    let service = Service::with(&["--cycle", "50ms"]);
    let mut config = config();
    config["queues"]["root"]["fair_share_timeout"] = json!("1s");
    service.contend(config);
    let record = eventually("a preemption", || service.items("/v1/preemptions").pop());
    (service, record)
}

#[test]
fn a_plan_before_a_preemption_takes_its_victim_unless_the_configuration_would_spare_it() {
    let (service, record) = after_a_timeout();
    let before = format!("plan --before {}", text(&record["id"]));
    let plan = json_output(&mut client_command(&service.url, &before));
    assert_eq!(plan["at"], record["decided_at"]);
    assert_eq!(plan["preemptions"][0]["victim"], record["victim"]);

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("what-if.toml");
    for (timeout, fate) in [("1s", "would still be preempted"), ("1h", "would not be preempted")] {
        let queues = "[queues.'root.a']\n[queues.'root.b']";
        std::fs::write(&file, format!("[queues.root]\nfair_share_timeout = '{timeout}'\n{queues}"))
            .unwrap();
        let said = output(client_command(&service.url, &before).arg("--config").arg(&file));
        assert_says(
            &said,
            &[&format!("{} of greedy {fate}", text(&record["victim"]["container"]))],
        );
    }

    let id = &record["id"];
    for (order, status, cause) in [
        (json!({"before": id}), 422, "dry_run"),
        (json!({"dry_run": true, "before": id, "at": 1}), 422, "cannot be used with at"),
        (json!({"dry_run": true, "before": record["claim"]}), 404, "preemption"),
    ] {
        let problem = service.call("POST /v1/plans", &order).problem(status);
        assert!(text(&problem["detail"]).contains(cause), "{problem}");
    }
}

#[test]
fn an_exported_case_stands_alone_and_has_only_what_the_token_may_see() {
    let tenants = two_tenants();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("case.html");
    let export = |token: &str, id: &str| {
        let mut command = client_command(&tenants.service.url, &format!("why {id} --export"));
        command.arg(&file).env("EVENHAND_TOKEN", token);
        command
    };
    assert!(failure(&mut export(&tenants.carol, "alice-app")).contains("none that you may see"));
    assert!(failure(&mut export(&tenants.bob, "bob-app")).contains("never preempted"));
    assert!(!file.exists());

    for (token, id, sees_bob) in [
        (&tenants.admin, "alice-4", true),
        (&tenants.alice, "alice-4", false),
        (&tenants.alice, "alice-app", false),
    ] {
        assert_says(&output(&mut export(token, id)), &["Wrote preemption", "case.html"]);
        let page = std::fs::read_to_string(&file).unwrap();
        assert_says(&page, &["alice-app", "<style>", "no legal set cost less"]);
        assert_eq!(page.contains("bob"), sees_bob);
        for outside in ["<script", "<link", "<form", " src=", "href=\"/", "href=\"http", token] {
            assert!(!page.contains(outside), "{outside}");
        }
    }
}

//! Executes every example in the real Swagger UI, untouched, from the top of the page to the bottom.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::external::chromium::Browser;
use crate::support::{Service, assert_has, list, text};

/// Returns the body of the last reply to each call.
fn tour(service: &Service, browser: &mut Browser) -> BTreeMap<String, Value> {
    browser.open("/docs/");
    browser.eval(include_str!("swagger_ui.js"));
    let count = browser.eval("tour.until(() => tour.operations().length)").as_u64().unwrap();
    let mut replies = BTreeMap::new();
    for position in 0..count {
        let operation = browser.eval(&format!("tour.open({position})"));
        let call = text(&operation["call"]);
        // The first media type goes last, since the rest of the tour builds on it.
        let mut choices: Vec<_> = list(&operation["mediaTypes"]).iter().rev().map(Some).collect();
        if !list(&operation["examples"]).is_empty() {
            choices = list(&operation["examples"]).iter().map(Some).collect();
        } else if choices.is_empty() {
            choices.push(None);
        }
        for choice in choices {
            choice.iter().for_each(|it| _ = browser.eval(&format!("tour.choose(...{it})")));
            let reply = browser.eval("tour.execute()");
            assert!(
                matches!(reply["status"].as_u64(), Some(200 | 204)),
                "{call} {choice:?}: {reply}"
            );
            replies.insert(
                call.into(),
                serde_json::from_str(text(&reply["body"])).unwrap_or_default(),
            );
            // No reader is quicker than a cycle.
            service.plan();
        }
        browser.eval("tour.close()");
    }
    replies
}

#[test]
#[ignore = "needs Chromium"]
fn every_example_works_as_it_is_offered_and_the_preemption_completes() {
    let service = Service::with(&[]);
    let replies = tour(&service, &mut Browser::at(&service.url));
    let record = &replies["GET /v1/preemptions/{preemption}"];
    assert_has(record, json!({"outcome": "released", "victim": {"container": "hog-2"}}));
    assert!(record["claimant"]["granted_at"].is_string(), "{record}");
    assert_eq!(replies["GET /v1/reports/preemptions"]["totals"]["preemptions"], 1);
    assert!(!list(&replies["POST /v1/plans"]["shares"]).is_empty(), "the last one is a what-if");
    assert_eq!(
        list(&service.logged("configured")).len(),
        3,
        "the first, the XML, and TOML or JSON"
    );
    for call in ["GET /v1/preemptions", "GET /v1/events", "GET /v1/apps"] {
        assert!(!list(&replies[call]["items"]).is_empty(), "{call}");
    }
}

#[test]
fn no_filter_is_filled_in_and_each_event_type_has_a_schema() {
    let service = Service::manual();
    let document = service.get("/openapi.json");
    let schemas = &document["components"]["schemas"];
    let paths = document["paths"].as_object().unwrap().values();
    let operations = paths.flat_map(|methods| methods.as_object().unwrap().values());
    let parameters = operations.flat_map(|it| it["parameters"].as_array().into_iter().flatten());
    for parameter in parameters.filter(|it| it["in"] == "query" && it["name"] != "follow") {
        let name = parameter["schema"]["$ref"].as_str().and_then(|it| it.rsplit('/').next());
        let schema = name.map_or(&parameter["schema"], |name| &schemas[name]);
        let values = [&parameter["example"], &schema["example"], &schema["default"]];
        assert_eq!(values, [&Value::Null; 3], "{parameter}");
    }
    assert!(document["paths"]["/v1/mirror"].is_null(), "this is no mirror");
    let warned = &schemas["Event_victim_warned"]["allOf"][1]["properties"]["data"];
    assert!(warned["properties"]["kill_at"].is_object(), "{warned}");
    let mapped = &schemas["Event"]["discriminator"]["mapping"]["victim_warned"];
    assert_eq!(mapped, "#/components/schemas/Event_victim_warned");
}

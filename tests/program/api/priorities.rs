//! Changing an app's priority.

use serde_json::json;

use crate::support::fixtures::bodies::assert_names;
use crate::support::fixtures::clusters::{config, idle};
use crate::support::{Service, assert_has, client_command, failure, output};

#[test]
fn a_new_priority_changes_nothing_else_of_an_app_that_rules_placed() {
    let (service, mut config) = (Service::manual(), config());
    config["placement"] = json!([{"rule": "primary_group"}]);
    service.put("/v1/config", config.clone());
    let form = json!({"user": "ada", "groups": ["b"], "weight": 3, "finish_when_done": true});
    let mut app = service.put("/v1/apps/job", form);
    config["placement"] = json!([{"rule": "reject"}]);
    service.put("/v1/config", config);

    let change = || output(&mut client_command(&service.url, "priority job -5"));
    assert_eq!(change(), "job has priority -5 in root.b\n");
    service.unlogged(change);
    app["priority"] = json!(-5);
    assert_eq!(service.get("/v1/apps/job"), app);

    service.delete("/v1/apps/job");
    assert_has(&service.get("/v1/apps/job"), json!({"state": "finished", "priority": -5}));
}

#[test]
fn a_bad_change_of_priority_names_the_cause_and_changes_nothing() {
    let service = idle();
    service.register("done", "root.a");
    service.delete("/v1/apps/done");
    service.unlogged(|| {
        for (body, field, cause) in [
            (json!({}), "priority", "missing"),
            (json!({"priority": 1.5}), "priority", "invalid type"),
            (json!({"priority": 1, "weight": 2}), "weight", "unknown field"),
        ] {
            let problem = service.call("PUT /v1/apps/etl/priority", &body).problem(422);
            assert_names(&problem, field, cause);
        }
        for (args, cause) in [
            ("priority typo 1", "there is no app \"typo\""),
            ("priority done 1", "done has finished"),
            ("priority etl high", "<N>"),
        ] {
            let said = failure(&mut client_command(&service.url, args));
            assert!(said.contains(cause), "{args}: {said}");
        }
    });
}

//! Time limits, as requests ask for them, queues bound them and nodes are told of them.

use serde_json::{Value, json};

use crate::support::fixtures::bodies::{INVALID, REQUEST, SUBMIT, assert_names, good, with};
use crate::support::fixtures::clusters::{config, idle};
use crate::support::{
    Service, assert_has, assert_says, client_command, failure, output, text, time,
};

fn limited() -> Service {
    let (service, mut config) = (idle(), config());
    config["queues"]["root.a"] = json!({"default_time_limit": "1h", "max_time_limit": "1d"});
    service.put("/v1/config", config);
    service
}

#[test]
fn a_request_shows_the_limit_that_it_sent_and_the_one_in_force() {
    let service = limited();
    let own = service.call(REQUEST, &with(REQUEST, "time_limit", json!("24h"))).ok();
    assert_has(&own, json!({"time_limit": "24h", "effective_time_limit": "24h"}));
    let implied = service.put("/v1/apps/etl/requests/other", good(REQUEST));
    assert_has(&implied, json!({"time_limit": null, "effective_time_limit": "1h"}));
    assert_says(&output(&mut client_command(&service.url, "apps")), &[" 0 24h -"]);
}

#[test]
fn a_container_shows_its_limit_and_its_node_is_told_why_it_is_warned() {
    let service = limited();
    service.ask("etl", 1, 1);
    let id = service.place().remove(0);
    let running = [json!({"id": id})];
    service.heartbeat("n1", &running);
    let limit_at = time(&service.get(&format!("/v1/containers/{id}"))["limit_at"]);
    assert_eq!(service.advance("1h"), limit_at);
    service.heartbeat("n1", &running);
    service.plan();
    let warning = json!({"id": id, "cause": "time_limit", "preemption": null});
    assert_has(&service.heartbeat("n1", &running)["warn"], json!([warning]));
}

#[test]
fn a_limit_over_the_queues_maximum_is_refused() {
    let service = limited();
    let over = "25h is over root.a's max_time_limit of 1d";
    let request = |limit: Value| with(REQUEST, "time_limit", limit);
    service.unlogged(|| {
        for (limit, cause) in [(json!("25h"), over), (json!("0s"), "longer"), (json!(60), "unit")] {
            let problem = service.call(REQUEST, &request(limit)).problem(INVALID);
            assert_names(&problem, "time_limit", cause);
        }
        let submission = with(SUBMIT, "requests", json!({"r": request(json!("25h"))}));
        let problem = service.call(SUBMIT, &submission).problem(INVALID);
        assert_eq!(text(&problem["field"]), "requests.r.time_limit");
        let submit = "submit --queue a --resources gpu=1 --time 1-01:00:00 -- true";
        assert_says(&failure(&mut client_command(&service.url, submit)), &["time_limit", over]);
    });
}

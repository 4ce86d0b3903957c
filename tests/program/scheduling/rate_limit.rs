//! The limit on victims, and preemption that only observes.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{config, greedy, no_orders, singles};
use crate::support::fixtures::tenants::two_tenants;
use crate::support::tokens::{call, get};
use crate::support::{
    Service, assert_has, assert_metrics, assert_says, client_command, json_output, list, output,
    text,
};

fn braked(preemption: Value) -> Value {
    let mut config = config();
    config["preemption"] = preemption;
    config
}

#[test]
fn no_more_victims_are_warned_in_a_minute_than_the_limit() {
    let mut service = Service::manual();
    service.put("/v1/config", braked(json!({"max_victims_per_minute": 1})));
    service.register("greedy", "root.a");
    service.register("starving", "root.b");
    service.heartbeat("n1", &singles("g", "greedy", 4));
    service.ask("starving", 2, 1);
    assert_has(
        &service.plan(),
        json!({"preemptions": [{}], "blocked": [{"reason": "rate_limit"}]}),
    );
    service.page("/").says(&["Preemption is limited to 1 victim a minute"]);

    service.advance("59s");
    service.restart();
    assert_has(&service.plan(), json!({"preemptions": []}));
    assert!(text(&service.wait_of("starving")["text"]).contains("That allows it in 1 s"));
    service.advance("1s");
    assert_has(&service.plan(), json!({"preemptions": [{}], "blocked": []}));
    service.assert_verifies();
}

#[test]
fn observing_records_once_what_it_would_take_and_takes_nothing() {
    let service = Service::manual();
    service.contend(braked(json!({"observe_only": true})));
    assert_says(
        &output(&mut client_command(&service.url, "plan")),
        &["But for observe_only would stop g"],
    );
    let plan = service.plan();
    let advice = &plan["advice"][0];
    assert_has(advice, json!({"app": "starving", "node": "n1", "victims": [{"app": "greedy"}]}));
    let sentence = text(&advice["reason"]["text"]);
    assert!(sentence.contains("would have given starving room for 2 GPUs"), "{sentence}");
    assert_eq!(service.get(&format!("/v1/plans/{}", text(&plan["id"])))["advice"], plan["advice"]);

    let later = service.advance("1m");
    service.plan();
    assert_eq!(service.heartbeat("n1", &greedy()), no_orders());
    assert!(service.items("/v1/preemptions").is_empty() && service.items("/v1/claims").is_empty());
    let listed = json!(service.items("/v1/advice"));
    assert_has(&listed, json!([advice]));
    assert_eq!(listed[0]["at"], plan["at"]);
    let (from, to) = (format!("from={later}"), format!("to={later}"));
    for (query, found) in [("app=starving", 1), ("app=greedy", 0), (&from, 0), (&to, 1)] {
        assert_eq!(service.items(&format!("/v1/advice?{query}")).len(), found, "{query}");
    }
    assert_eq!(json_output(&mut client_command(&service.url, "advice --app starving")), listed);
    assert_says(
        &output(&mut client_command(&service.url, "advice")),
        &["of greedy in root.a: 2 GPUs", sentence],
    );
    service.page("/").says(&["Preemption only observes", sentence]);
    assert_metrics(&service, &[("advice_total", 1.0)]);

    service.put("/v1/config", config());
    assert_has(&service.plan()["preemptions"], json!([{"victim": advice["victims"][0]}]));
    service.assert_verifies();
}

#[test]
fn advice_names_no_tenant_to_another() {
    let it = two_tenants();
    let write = |line, body| call(&it.service, &it.admin, line, body).ok();
    let mut config = write("GET /v1/config", Value::Null);
    config["preemption"]["observe_only"] = json!(true);
    config["queues"]["root"]["floor"] = json!("none");
    config["queues"]["root.ab"]["preemptable"] = json!(false);
    write("PUT /v1/config", config);
    write("PUT /v1/apps/carol-app", json!({"queue": "root.A"}));
    write(
        "PUT /v1/apps/carol-app/requests/carol-ask",
        json!({"resources": {"gpu": 2}, "count": 1}),
    );
    let plan = write("POST /v1/plans", json!({}));
    assert_eq!(list(&plan["advice"])[0]["victims"][0]["app"], "alice-app");

    for (token, path, other) in [
        (&it.carol, "/v1/apps/carol-app/history", "alice"),
        (&it.carol, "/", "alice"),
        (&it.alice, "/", "carol"),
    ] {
        let seen = get(&it.service, token, path).text;
        assert!(seen.contains("would have given") && !seen.contains(other), "{seen}");
    }
    get(&it.service, &it.bob, "/").says(&["would have been preempted There is none to show"]);
}

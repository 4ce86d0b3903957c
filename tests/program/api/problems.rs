//! The codes of problems, and the refusals that every route shares.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{idle, report};
use crate::support::fixtures::tenants::{Tenants, two_tenants};
use crate::support::tokens::{call, get};
use crate::support::{list, text};

#[test]
fn each_kind_of_problem_has_a_code_that_the_document_lists() {
    let Tenants { service, admin, alice, _file, .. } = two_tenants();
    let own = json!({"queue": "a.x"});
    call(&service, &alice, "PUT /v1/apps/done", own.clone()).ok();
    call(&service, &alice, "DELETE /v1/apps/done", Value::Null).ok();
    let deep = json!({"resources": {"gpu": 1}, "count": 1, "min_count": 2});
    let listed =
        service.get("/openapi.json")["components"]["schemas"]["ProblemCode"]["enum"].take();
    for (token, line, body, status, code) in [
        ("", "GET /v1/apps", Value::Null, 401, "unknown_token"),
        (&alice, "GET /v1/config", Value::Null, 403, "wrong_role"),
        (&alice, "PUT /v1/apps/x", json!({"queue": "ab"}), 403, "not_owner"),
        (&alice, "GET /v1/apps/bob-app", Value::Null, 404, "unknown_id"),
        (&alice, "GET /v1/nothing", Value::Null, 404, "no_route"),
        (&alice, "PUT /v1/apps/bob-app", own.clone(), 409, "id_taken"),
        (&alice, "PUT /v1/apps/done", own.clone(), 409, "app_finished"),
        (&alice, "PUT /v1/apps/alice-app", own, 409, "differs"),
        (&admin, "PUT /v1/config", json!({}), 409, "leaf_in_use"),
        (&alice, "PUT /v1/apps/alice-app/requests/r", deep, 422, "invalid"),
    ] {
        let token = if token.is_empty() { "evenhand_0" } else { token };
        assert_eq!(call(&service, token, line, body).problem(status)["code"], code, "{line}");
        assert!(list(&listed).contains(&json!(code)));
    }
    assert_eq!(service.call("GET /v1/apps", &Value::Null).problem(401)["code"], "no_token");
    for path in ["/v1/preemptions/latest", "/v1/preemptions?format=csv", "/v1/nothing"] {
        assert_eq!(get(&service, &alice, path).header("cache-control"), "no-store", "{path}");
    }
}

#[test]
fn a_write_with_an_unknown_parameter_changes_nothing() {
    let service = idle();
    for (line, body) in [
        ("DELETE /v1/apps/etl", Value::Null),
        ("DELETE /v1/nodes/n1", Value::Null),
        ("PUT /v1/apps/new", json!({"queue": "a"})),
        ("PUT /v1/apps/etl/priority", json!({"priority": 1})),
        ("PUT /v1/nodes/n1/cordon", json!({})),
        ("POST /v1/nodes/n2/heartbeat", report(&[])),
        ("POST /v1/plans", Value::Null),
    ] {
        for query in ["dry_run=true", "limit=1"] {
            let refusal = service.unlogged(|| service.call(&format!("{line}?{query}"), &body));
            assert!(text(&refusal.problem(422)["detail"]).contains(&query[..5]), "{refusal:?}");
        }
    }
}

#[test]
fn a_period_that_ends_before_it_begins_is_refused() {
    let service = idle();
    for path in [
        "preemptions",
        "reports/preemptions",
        "reports/usage",
        "events",
        "events/stream",
        "advice",
        "apps",
    ] {
        let line = format!("GET /v1/{path}?from=2026-01-02T00:00:00Z&to=2026-01-01T00:00:00Z");
        assert_eq!(service.call(&line, &Value::Null).problem(422)["field"], "from", "{path}");
    }
}

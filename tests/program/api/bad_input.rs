//! Bad input on every route: the error names the field and the cause, and nothing is logged.

use serde_json::{Value, json};

use crate::support::JSON;
use crate::support::fixtures::bodies::{
    APP, CLOCK, CONFIG, HEARTBEAT, INVALID, PLAN, REQUEST, SUBMIT, assert_names, assert_refused,
    good,
};
use crate::support::fixtures::clusters::{container, idle};

const NO_UUID: &str = "00000000-0000-0000-0000-000000000000";

#[test]
fn a_bad_configuration() {
    let queue = |settings: Value| json!({"root.a": settings});
    assert_refused(
        CONFIG,
        &[
            ("queus", json!({}), "queus", "unknown field"),
            ("preemption", json!([]), "preemption", "expected an object"),
            ("queues", queue(json!([])), "root.a", "expected an object"),
            ("queues", queue(json!({"on_demand": []})), "on_demand", "expected an object"),
            ("placement", json!([["user"]]), "placement[0]", "expected an object"),
            ("node_timeout", json!(600), "node_timeout", "with its unit"),
            ("kill_timeout", json!("-1s"), "kill_timeout", "negative"),
            ("locality_wait", json!("never"), "locality_wait", "not a duration"),
            (
                "preemption",
                json!({"utilization_threshold": 80}),
                "utilization_threshold",
                "from 0 to 1",
            ),
            ("queues", json!([]), "queues", "expected a map"),
            ("queues", json!({"prod": {}}), "queues.prod", "root.prod"),
            ("queues", json!({"root..a": {}}), "queues.root..a", "empty"),
            ("queues", json!({"root": {"policy": "fifo"}, "root.a": {}}), "policy", "leaves only"),
            ("queues", queue(json!({"wieght": 1})), "wieght", "unknown field"),
            ("queues", queue(json!({"weight": -1})), "weight", "must be 0, or from"),
            ("queues", queue(json!({"policy": "lottery"})), "policy", "drf"),
            ("queues", queue(json!({"floor": "cellar"})), "floor", "queue"),
            (
                "queues",
                queue(json!({"fair_share_threshold": 1.5})),
                "fair_share_threshold",
                "from 0 to 1",
            ),
            ("queues", queue(json!({"min": {"gpu": "half"}})), "min.gpu", "percentage"),
        ],
    );
}

#[test]
fn a_bad_app() {
    assert_refused(
        APP,
        &[
            ("nice", json!(1), "nice", "unknown field"),
            ("priority", json!(1_i64 << 31), "priority", "invalid value"),
            ("queue", json!("root.nowhere"), "queue", "no queue"),
            ("queue", json!("nowhere"), "queue", "root.nowhere"),
            ("queue", json!("root"), "queue", "leaves only"),
            ("queue", json!(7), "queue", "expected a string"),
            ("user", json!(""), "user", "empty"),
            ("user", json!("two\nlines"), "user", "control character"),
            ("weight", json!("1"), "weight", "invalid type"),
            ("finish_when_done", json!("yes"), "finish_when_done", "boolean"),
        ],
    );
}

#[test]
fn a_bad_request() {
    assert_refused(
        REQUEST,
        &[
            ("size", json!(1), "size", "unknown field"),
            ("resources", json!({"gpu": 0}), "resources", "at least one"),
            ("resources", json!({"gpu": -1}), "resources.gpu", "whole number"),
            ("resources", json!({"gpu": 0.5}), "resources.gpu", "whole number"),
            ("resources", json!({"gpu": u64::MAX}), "resources.gpu", "whole number"),
            ("resources", json!({"gpu": "50%"}), "resources.gpu", "whole number"),
            ("resources", json!({"my gpu": 1}), "resources", "not a resource name"),
            ("count", json!(-1), "count", "-1"),
            ("priority", json!(1u64 << 31), "priority", "2147483648"),
            ("locality", json!({"racks": ["r1"], "relax_to": "node"}), "locality", "racks"),
            ("locality", json!({"relax_to": "rack"}), "locality", "needs nodes or racks"),
            ("locality", json!({"relax_to": "planet"}), "locality.relax_to", "any"),
        ],
    );
}

#[test]
fn a_submission_with_one_bad_part_registers_nothing() {
    let empty = json!({"resources": {}, "count": 1});
    assert_refused(
        SUBMIT,
        &[
            ("id", json!(""), "id", "empty"),
            ("app", json!({"queue": "root"}), "queue", "leaves only"),
            ("requests", json!({"a": good(REQUEST), "b": empty}), "b.resources", "at least one"),
        ],
    );
}

#[test]
fn a_bad_heartbeat() {
    let sound = container("c", "etl", 1);
    assert_refused(
        HEARTBEAT,
        &[
            ("capacity", json!({"gpu": -4}), "capacity.gpu", "whole number"),
            ("rack", json!(7), "rack", "expected a string"),
            ("seq", json!(-1), "seq", "-1"),
            ("containers", Value::Null, "containers", "null"),
            ("containers", json!([sound, sound]), "containers[1].id", "twice"),
            (
                "containers",
                json!([sound, {"id": "\u{0}"}]),
                "containers[1].id",
                "control character",
            ),
            (
                "containers",
                json!([{"id": "c", "started_at": "noon"}]),
                "[0].started_at",
                "RFC 3339",
            ),
            (
                "exited",
                json!([{"id": "c", "exit_code": "0"}]),
                "exited[0].exit_code",
                "invalid type",
            ),
        ],
    );
}

#[test]
fn a_bad_plan_or_clock() {
    assert_refused(
        PLAN,
        &[
            ("dryrun", json!(true), "dryrun", "unknown field"),
            ("dry_run", json!("true"), "dry_run", "boolean"),
        ],
    );
    assert_refused(
        CLOCK,
        &[
            ("advance", json!("-1s"), "advance", "negative"),
            ("advance", json!("30"), "advance", "not a duration"),
        ],
    );
}

#[test]
fn a_missing_field_is_named() {
    let service = idle();
    for (call, field) in [
        (APP, "queue"),
        (SUBMIT, "app"),
        (REQUEST, "resources"),
        (REQUEST, "count"),
        (HEARTBEAT, "capacity"),
        (HEARTBEAT, "containers"),
        (CLOCK, "advance"),
    ] {
        let mut body = good(call);
        body.as_object_mut().unwrap().remove(field);
        assert_names(
            &service.unlogged(|| service.call(call, &body)).problem(INVALID),
            field,
            "missing",
        );
    }
}

#[test]
fn a_body_that_is_not_a_json_object() {
    let service = idle();

    service.unlogged(|| {
        for call in [CONFIG, APP, SUBMIT, REQUEST, HEARTBEAT, PLAN, CLOCK] {
            let trailing = format!("{} x", good(call));
            for body in [&b"{"[..], b"{'a': 1}", b"{\"\xff\": 1}", b"7", b"[]", trailing.as_bytes()]
            {
                service.send(call, &[JSON], body).problem(400);
            }
            service
                .send(call, &[("content-type", "text/plain")], good(call).to_string())
                .problem(415);
        }
    });
}

#[test]
fn a_bad_path_or_query() {
    let service = idle();
    let long = format!("GET /v1/apps/{}", "x".repeat(257));
    service.unlogged(|| {
        for (call, field, cause) in [
            (&*long, "app", "256"),
            ("GET /v1/apps/a%0Ab/explain", "app", "control character"),
            ("DELETE /v1/apps/etl/requests/%00", "request", "control character"),
            ("DELETE /v1/nodes/%00", "node", "control character"),
            ("DELETE /v1/containers/%00", "container", "control character"),
            ("GET /v1/preemptions?outcome=dead", "outcome", "killed"),
            ("GET /v1/preemptions?kind=unfair", "kind", "fair_share"),
            ("GET /v1/preemptions?from=yesterday", "from", "RFC 3339"),
            ("GET /v1/preemptions?order=random", "order", "desc"),
            ("GET /v1/preemptions?vicitm=etl", "vicitm", "unknown"),
            ("GET /v1/preemptions?format=xlsx", "format", "ndjson"),
            ("GET /v1/preemptions?format=csv&limit=5", "limit", "no pages"),
            ("GET /v1/preemptions?format=ndjson&cursor=5", "cursor", "no pages"),
            ("GET /v1/reports/preemptions?group_by=week", "group_by", "claimant_queue"),
            ("GET /v1/reports/preemptions?limit=5", "limit", "unknown"),
            ("GET /v1/events?after=-1", "after", "invalid"),
            ("GET /v1/events?type=killed", "type", "container_placed, container_adopted"),
            ("GET /v1/events/stream?order=desc", "order", "unknown"),
        ] {
            assert_names(&service.send(call, &[], "").problem(INVALID), field, cause);
        }
        service.send("DELETE /v1/apps/%FF", &[], "").problem(400);
        for name in ["nodes", "apps", "queues", "claims", "plans", "preemptions", "events"] {
            for (field, value) in
                [("limit", "0"), ("limit", "1001"), ("limit", "x"), ("cursor", "!")]
            {
                let reply = service.send(&format!("GET /v1/{name}?{field}={value}"), &[], "");
                assert_eq!(reply.problem(INVALID)["field"], field, "{}", reply.call);
            }
        }
    });
}

#[test]
fn what_does_not_exist() {
    let service = idle();
    service.unlogged(|| {
        for call in [
            "GET /v2/apps",
            "GET /v1/plans/latest",
            "GET /v1/preemptions/7",
            "GET /v1/nodes/nobody",
            "GET /v1/apps/nobody",
            "GET /v1/apps/nobody/explain",
            "DELETE /v1/apps/nobody",
            "DELETE /v1/apps/etl/requests/nobody",
            "GET /v1/containers/nobody",
            "DELETE /v1/containers/nobody",
            &format!("GET /v1/plans/{NO_UUID}"),
            &format!("GET /v1/preemptions/{NO_UUID}"),
        ] {
            service.send(call, &[], "").problem(404);
        }
        service.call("PUT /v1/apps/nobody/requests/main", &good(REQUEST)).problem(404);
        service.send("DELETE /v1/events", &[], "").problem(405);
    });
}

//! A queue that is made on demand is named after its user, whom other tenants must not learn of.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{container, report};
use crate::support::tokens::{TokenFile, call, get};
use crate::support::{assert_says, list, pluck};

#[test]
fn a_foreign_queue_is_named_only_as_far_as_it_is_declared() {
    let file = TokenFile::new();
    let admin = file.run("--name ops --role admin");
    let alice = file.run("--name alice --role client --queue root.vision --user alice");
    let bob = file.run("--name bob --role client --queue root.speech --user bob");
    let service = file.serve();
    let write = |token, line, body| call(&service, token, line, body).ok();
    let config = |min_runtime| {
        let root = json!({"fair_share_timeout": "0s", "min_runtime": min_runtime});
        json!({
            "queues": {"root": root, "root.vision": {"parent": true}, "root.speech": {"parent": true}},
            "placement": [{"rule": "user", "create": true, "parent": {"rule": "specified"}}],
        })
    };
    write(&admin, "PUT /v1/config", config("1h"));
    write(&alice, "PUT /v1/apps/a", json!({}));
    write(
        &admin,
        "POST /v1/nodes/n1/heartbeat",
        report(&[container("c1", "a", 2), container("c2", "a", 2)]),
    );
    write(&bob, "PUT /v1/apps/b", json!({}));
    write(&bob, "PUT /v1/apps/b/requests/r", json!({"resources": {"gpu": 2}, "count": 1}));
    let waits = get(&service, &bob, "/v1/apps/b/explain").text;
    assert_says(&waits, &["would have to come from root.vision.(withheld)"]);

    write(&admin, "PUT /v1/config", config("0s"));
    write(&admin, "POST /v1/plans", Value::Null);
    for (token, app, other, hidden) in
        [(&alice, "a", "bob", "root.speech"), (&bob, "b", "alice", "root.vision")]
    {
        for path in [
            "/v1/preemptions/latest",
            "/v1/preemptions/latest/alternatives",
            "/v1/preemptions/latest/verification",
            "/v1/preemptions?format=csv",
            "/v1/reports/preemptions?group_by=claimant_queue",
            "/v1/reports/preemptions",
            &format!("/v1/apps/{app}/history"),
            "/v1/queues",
            "/v1/nodes",
            "/v1/events",
        ] {
            let reply = get(&service, token, path);
            assert!(reply.status == 200 && !reply.text.contains(other), "{reply:?}");
        }
        assert_says(
            &get(&service, token, "/v1/preemptions").text,
            &[&format!("{hidden}.(withheld)")],
        );
    }
    let found = |token, query: &str| {
        list(&get(&service, token, &format!("/v1/preemptions?{query}")).ok()["items"]).len()
    };
    assert_eq!([found(&bob, "queue=vision"), found(&bob, "queue=vision.alice")], [1, 0]);
    assert_eq!(found(&admin, "queue=vision.alice"), 1);
    let queues = pluck(list(&get(&service, &bob, "/v1/queues").ok()["items"]), "/name");
    assert_eq!(queues, json!(["root", "root.speech", "root.speech.bob", "root.vision"]));
}

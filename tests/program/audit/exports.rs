//! The preemptions as a file.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{self, container};
use crate::support::{Service, assert_has, pluck, sql};

fn rows(service: &Service, query: &str) -> Vec<Value> {
    let reply = service.send(&format!("GET /v1/preemptions?format=csv&{query}"), &[], "");
    assert_eq!(reply.header("content-type"), "text/csv; charset=utf-8");
    assert_eq!(reply.header("content-disposition"), r#"attachment; filename="preemptions.csv""#);
    assert!(reply.text.starts_with("id,seq,"), "{reply:?}");
    let rows = csv::Reader::from_reader(reply.text.as_bytes()).into_deserialize();
    rows.map(|row: csv::Result<BTreeMap<String, String>>| json!(row.unwrap())).collect()
}

/// More victims than are read at a time: 110 claims of five each.
fn crowded() -> Service {
    let service = Service::manual();
    let mut config = clusters::config();
    config["queues"]["root.a"]["weight"] = json!(0);
    service.put("/v1/config", config);
    service.register("greedy", "root.a");
    service.register("starving", "root.b");
    for node in 0..110 {
        let five: Vec<_> = (0..5).map(|n| container(&format!("{node}-{n}"), "greedy", 1)).collect();
        let report = json!({"capacity": {"gpu": 5}, "containers": five});
        service.post(&format!("/v1/nodes/n{node}/heartbeat"), report);
    }
    service.ask("starving", 110, 5);
    while service.plan()["preemptions"] != json!([]) {}
    service
}

#[test]
fn an_export_is_the_whole_list_or_it_breaks() {
    let service = crowded();
    let all = service.items("/v1/preemptions?limit=1000");
    assert_eq!(all.len(), 550);
    let period = "from=2000-01-01T00:00:00Z&to=2999-01-01T00:00:00Z";
    for query in [period, &format!("order=desc&{period}"), "node=n7", "node=none"] {
        let listed = service.items(&format!("/v1/preemptions?limit=1000&{query}"));
        let reply = service.send(&format!("GET /v1/preemptions?format=ndjson&{query}"), &[], "");
        assert_eq!(reply.header("content-type"), "application/x-ndjson");
        let lines = reply.text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert!(lines.eq(listed.iter().cloned()), "{query}");
        assert_eq!(pluck(&rows(&service, query), "/id"), pluck(&listed, "/id"), "{query}");
    }
    let totals = json!({"totals": {"preemptions": 550, "claims": 110}});
    assert_has(&service.get("/v1/reports/preemptions"), totals);

    let last = &all[549]["seq"];
    sql(&service.database, &format!("UPDATE preemptions SET record = '' WHERE seq = {last}"));
    for format in ["csv", "ndjson"] {
        let call = format!("GET /v1/preemptions?format={format}");
        let reply = service.begin(&call, &[], "");
        assert_eq!(reply.status(), 200);
        assert!(service.wait(reply.text()).is_err(), "{format}");
        service.send(&format!("{call}&order=desc"), &[], "").problem(500);
    }
}

#[test]
fn no_name_becomes_a_formula() {
    let service = Service::manual();
    service.put("/v1/config", clusters::config());
    service.put("/v1/apps/=1+1", json!({"queue": "root.a", "user": "  @SUM(A1)"}));
    service.put("/v1/apps/+b", json!({"queue": "root.b", "user": "é\",=1"}));
    service.heartbeat("-n", &[container("-1", "=1+1", 2), container("-2", "=1+1", 2)]);
    service.ask("+b", 1, 2);
    let record = service.plan()["preemptions"][0].clone();
    let wanted = json!([{
        "victim_app": "'=1+1", "victim_user": "'  @SUM(A1)", "victim_resources": "gpu=2",
        "claimant_app": "'+b", "claimant_user": "é\",=1", "node": "'-n", "outcome": "warned",
        "claimant_granted_at": "", "reason_text": record["reason"]["text"],
    }]);
    assert_has(&json!(rows(&service, "")), wanted);
}

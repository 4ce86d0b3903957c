//! One node that reports nonsense does no harm to the others.

use serde_json::{Value, json};

use crate::support::fixtures::bodies::{INVALID, assert_names};
use crate::support::{Service, list};

fn report(service: &Service, node: &str, capacity: &Value) {
    let body = json!({"capacity": capacity, "containers": []});
    service.post(&format!("/v1/nodes/{node}/heartbeat"), body);
}

#[track_caller]
fn assert_refused(service: &Service, body: Value, field: &str, cause: &str) {
    let reply = service.unlogged(|| service.call("POST /v1/nodes/faulty/heartbeat", &body));
    assert_names(&reply.problem(INVALID), field, cause);
}

fn capacity(service: &Service, node: &str) -> Value {
    service.get(&format!("/v1/nodes/{node}"))["capacity"].clone()
}

fn odd_names(count: usize) -> Value {
    (0..count).map(|number| (format!("odd{number}"), 1)).collect()
}

fn kubernetes_node() -> Value {
    json!({
        "memory_mb": 24 << 20, "vcores": 448_000, "nvidia.com/gpu": 8, "pods": 110,
        "ephemeral-storage": 900_000_000_000_u64, "hugepages-1Gi": 64, "hugepages-2Mi": 4_096,
        "rdma/hca": 1_000, "nvidia.com/mig-1g.5gb": 7, "nvidia.com/mig-1g.10gb": 4,
        "nvidia.com/mig-2g.10gb": 3, "nvidia.com/mig-3g.20gb": 2, "nvidia.com/mig-4g.20gb": 1,
        "nvidia.com/mig-7g.40gb": 1,
    })
}

#[test]
fn an_absurd_amount_is_refused_and_a_large_real_node_is_not() {
    const ABSURD: u64 = 1_000_000_000_000;
    let service = Service::manual();
    let with = |capacity| json!({"capacity": capacity, "containers": []});
    assert_refused(&service, with(json!({"gpu": ABSURD})), "capacity", "of gpu; the limit for");
    for node in ["small-1", "small-2"] {
        report(&service, node, &json!({"memory_mb": 512, "vcores": 1, "fpga": 2}));
    }
    assert_refused(&service, with(json!({"fpga": ABSURD})), "capacity", "100000 times the 2");
    let container = json!({"id": "c", "resources": {"gpu": ABSURD}});
    let body = json!({"capacity": {"gpu": 8}, "containers": [container]});
    assert_refused(&service, body, "containers", "of gpu");

    report(&service, "large", &kubernetes_node());
    assert_eq!(capacity(&service, "large"), kubernetes_node());
}

#[test]
fn names_that_nobody_uses_make_way_for_those_of_other_nodes() {
    let mut service = Service::manual();
    report(&service, "faulty", &odd_names(14));
    service.register("app", "default");
    service.put("/v1/apps/app/requests/odd", json!({"resources": {"odd0": 1}, "count": 1}));
    service.ask("app", 1, 1);

    report(&service, "gpu", &json!({"gpu": 8}));
    report(&service, "large", &json!({"gpu": 8, "rdma/hca": 1}));
    assert_eq!(list(&service.plan()["placements"]).len(), 2);
    assert_eq!(capacity(&service, "faulty").as_object().unwrap().len(), 12);
    service.restart();
    service.unlogged(|| report(&service, "faulty", &odd_names(14)));

    service.delete("/v1/apps/app");
    service.delete("/v1/nodes/gpu");
    service.delete("/v1/nodes/large");
    report(&service, "faulty", &odd_names(14));
    assert_eq!(capacity(&service, "faulty"), odd_names(14));
    service.assert_verifies();
}

#[test]
fn a_real_node_with_many_names_has_them_whether_it_comes_before_or_after_a_faulty_one() {
    let service = Service::manual();
    report(&service, "real", &kubernetes_node());
    let body = json!({"capacity": odd_names(14), "containers": []});
    assert_refused(&service, body, "capacity", "16 resource names");

    service.delete("/v1/nodes/real");
    for _ in 0..2 {
        report(&service, "faulty", &odd_names(14));
        report(&service, "real", &kubernetes_node());
        assert_eq!(capacity(&service, "real"), kubernetes_node());
    }
}

#[test]
fn containers_cannot_use_up_the_names() {
    let service = Service::manual();
    let holding = |names| {
        let container = json!({"id": "c", "resources": odd_names(names)});
        json!({"capacity": {"vcores": 1}, "containers": [container]})
    };
    assert_refused(&service, holding(5), "containers", "more than 4 resources that no node has");
    service.post("/v1/nodes/faulty/heartbeat", holding(4));
}

//! What the sentences say where it is easy to say something untrue.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{config, container};
use crate::support::{Service, text};

/// `big` in `root.a` and `new` in `root.b`, with these settings for the two queues.
fn cluster(a: Value, b: Value, running: &[Value]) -> Service {
    let (service, mut config) = (Service::manual(), config());
    (config["queues"]["root.a"], config["queues"]["root.b"]) = (a, b);
    service.put("/v1/config", config);
    for (app, queue) in [("big", "root.a"), ("small", "root.a"), ("new", "root.b")] {
        service.register(app, queue);
    }
    service.heartbeat("n1", running);
    service
}

#[test]
fn a_victim_that_crosses_its_floor_is_told_so() {
    let running = [container("c1", "big", 2), container("c2", "small", 2)];
    let service = cluster(json!({"floor": "queue"}), json!({}), &running);
    service.ask("new", 1, 2);
    let record = &service.plan()["preemptions"][0];
    let app = text(&record["victim"]["app"]);
    let expected = format!(
        "root.b had been short of its fair share of 2 GPUs for 0 s, and was running 0 GPUs. Stopping \
         this container of {app} on n1 gives new room for 2 GPUs; root.a keeps 2 GPUs against a share of \
         2 GPUs. App {app} in root.a falls below its own share of 1 GPU, as its floor setting allows."
    );
    assert_eq!(record["reason"]["text"], expected);
}

#[test]
fn explain_offers_only_remedies_that_can_work() {
    let full = [container("c1", "big", 4)];
    for (b, gpus, ending) in [
        (json!({"max": {"gpu": 2}}), 4, "has a max of 2 GPUs. Ask for less, or raise the max."),
        (
            json!({"fair_share_threshold": 0}),
            1,
            "it never starves. It waits for other work to end.",
        ),
        (
            json!({}),
            5,
            "the most that any has of each is 4 GPUs. Ask for less, or add a larger node.",
        ),
    ] {
        let service = cluster(json!({}), b, &full);
        service.ask("new", 1, gpus);
        let said = &service.get("/v1/apps/new/explain")["requests"][0]["text"];
        let reason = text(said).trim_end_matches(" Its app is the only one in line in root.b.");
        assert!(reason.ends_with(ending), "{said}");
    }
}

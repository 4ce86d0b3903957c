//! Presses "Try it out" on every operation of the OpenAPI document, from the top of Swagger UI to
//! the bottom.

use serde::Deserialize;
use serde_json::{Value, json};
use yaml_serde::Mapping;

use crate::support::{Reply, Service, list, text};

struct Operation {
    method: String,
    path: String,
    described: Value,
}

/// In the order of the page: by tag, and then as written, which a `Value` would forget.
fn operations(document: &Reply) -> Vec<Operation> {
    #[derive(Deserialize)]
    struct Document {
        tags: Vec<Value>,
        paths: Mapping,
    }
    let Document { tags, paths } = serde_json::from_str(&document.text).unwrap();
    let mut operations = Vec::new();
    for (path, methods) in &paths {
        operations.extend(methods.as_mapping().unwrap().iter().map(|(method, described)| {
            Operation {
                method: method.as_str().unwrap().to_uppercase(),
                path: path.as_str().unwrap().into(),
                described: json!(described),
            }
        }));
    }
    operations.sort_by_key(|operation| {
        tags.iter().position(|tag| tag["name"] == operation.described["tags"][0]).unwrap()
    });
    operations
}

impl Operation {
    /// The call as Swagger UI fills it in.
    fn try_out(&self, service: &Service) -> Reply {
        let (mut path, mut query) = (self.path.clone(), Vec::new());
        for parameter in self.described["parameters"].as_array().into_iter().flatten() {
            let (name, place) = (text(&parameter["name"]), text(&parameter["in"]));
            let example = match &parameter["example"] {
                Value::Null if place != "path" => continue,
                Value::Number(number) => number.to_string(),
                example => text(example).into(),
            };
            match place {
                "path" => path = path.replace(&format!("{{{name}}}"), &example),
                "query" => query.push(format!("{name}={example}")),
                _ => panic!("{name} would be sent in a {place}"),
            }
        }
        let body = &self.described["requestBody"]["content"]["application/json"]["example"];
        service.call(&format!("{} {path}?{}", self.method, query.join("&")), body)
    }
}

#[test]
fn the_examples_run_from_top_to_bottom_and_end_in_a_preemption() {
    let service = Service::with(&[]);
    let mut trail = Value::Null;
    for operation in operations(&service.send("GET /openapi.json", &[], "")) {
        let reply = operation.try_out(&service);
        // No example can know an id that the service makes, and the clock needs `--manual`.
        // Only a mirror has a status as one.
        let may_be_missing =
            ["/{plan}", "/{preemption}", "/{container}/output", "/clock", "/mirror"]
                .iter()
                .any(|end| operation.path.contains(end));
        let as_expected = reply.status < 300 || (may_be_missing && reply.status == 404);
        assert!(as_expected, "{}: {} {}", reply.call, reply.status, reply.text);
        assert!(
            operation.described["responses"][reply.status.to_string()].is_object(),
            "{reply:?}"
        );
        if operation.path == "/v1/preemptions" {
            trail = reply.ok();
        }
    }
    let record = list(&trail["items"]).first().expect("the examples preempted nothing");
    assert!(!text(&record["reason"]["text"]).is_empty());
}

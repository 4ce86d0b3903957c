//! The commands go on working with a service of a later release, whose replies have new words.

use axum::extract::Request;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::support::fixtures::clusters::contended;
use crate::support::{assert_says, client_command, json_output, output};

const FIELDS: [&str; 8] =
    ["state", "outcome", "kind", "reason", "cause", "policy", "floor", "rank_by"];

fn reword(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(reword),
        Value::Object(fields) => {
            for (name, value) in fields.iter_mut() {
                match value {
                    Value::String(word) if FIELDS.contains(&name.as_str()) => {
                        *word = format!("new_{name}");
                    }
                    _ => reword(value),
                }
            }
        }
        _ => {}
    }
}

async fn relay(service: String, call: Request) -> impl IntoResponse {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let reply = http.get(format!("{service}{}", call.uri())).send().await.unwrap();
    let status = reply.status();
    let mut body: Value = reply.json().await.unwrap();
    reword(&mut body);
    (status, axum::Json(body))
}

#[test]
fn a_word_that_a_command_does_not_know_is_printed_as_it_came() {
    let service = contended();
    service.plan();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let later = format!("http://{}", listener.local_addr().unwrap());
    let url = service.url.clone();
    let router = axum::Router::new().fallback(move |call| relay(url.clone(), call));
    runtime.spawn(axum::serve(listener, router).into_future());

    let run = |args: &str| output(&mut client_command(&later, args));
    assert_says(&run("preemptions"), &["new_outcome"]);
    assert_says(&run("queues"), &["root.a"]);
    assert_says(&run("nodes"), &["n1"]);
    let record = &service.items("/v1/preemptions")[0];
    for id in [&record["id"], &record["victim"]["container"], &record["claimant"]["app"]] {
        assert!(!run(&format!("why {}", id.as_str().unwrap())).is_empty());
    }
    assert_eq!(json_output(&mut client_command(&later, "apps"))[0]["state"], json!("new_state"));
}

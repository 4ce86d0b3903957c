//! Filtering the apps, unfinished and finished.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::container;
use crate::support::{
    Service, assert_says, client_command, failure, json_output, list, pluck, text,
};

/// Each app's id, queue and user. They are registered an hour apart.
const APPS: [(&str, &str, &str); 5] = [
    ("train_1", "root.a.x", "ana"),
    ("train-2", "root.a.y", "bo"),
    ("100%", "root.ab", "ana"),
    ("Train-4", "root.a.x", "ana"),
    ("eval", "root.ab", "bo"),
];

/// Returns the times of the registrations too.
fn registered() -> (Service, Vec<jiff::Timestamp>) {
    let service = Service::manual();
    let queues = json!({"root.a.x": {}, "root.a.y": {}, "root.ab": {}});
    service.put("/v1/config", json!({"queues": queues}));
    let times = APPS.map(|(id, queue, user)| {
        let now = service.advance("1h");
        let app = json!({"queue": queue, "user": user});
        service.post("/v1/apps", json!({"id": id, "app": app, "requests": {}}));
        now
    });
    (service, times.into())
}

/// `train_1` and `eval` succeed, and the others are cancelled.
fn finish_all(service: &Service) {
    service.heartbeat("n1", &[container("c1", "train_1", 1), container("c2", "eval", 1)]);
    service.heartbeat("n1", &[]);
    for (id, ..) in APPS.iter().rev() {
        service.delete(&format!("/v1/apps/{}", id.replace('%', "%25")));
    }
}

/// Reads pages of one app, forwards and backwards.
#[track_caller]
fn assert_finds(service: &Service, query: &str, wanted: &[usize]) {
    let ids =
        |order| pluck(&service.items(&format!("/v1/apps?limit=1&order={order}&{query}")), "/id");
    let wanted = || wanted.iter().map(|&app| APPS[app].0);
    assert_eq!(ids("asc"), Value::from_iter(wanted()), "{query}");
    assert_eq!(ids("desc"), Value::from_iter(wanted().rev()), "{query}");
}

#[test]
fn every_filter_finds_the_same_apps_before_and_after_they_finish() {
    let (service, times) = registered();
    let period = format!("from={}&to={}", times[1], times[3]);
    let queries: [(&str, &[usize]); 13] = [
        ("queue=root", &[0, 1, 2, 3, 4]),
        ("user=ana", &[0, 2, 3]),
        ("user=Ana", &[]),
        ("queue=root.a", &[0, 1, 3]),
        ("queue=a.x", &[0, 3]),
        ("queue=root.a&user=ana", &[0, 3]),
        ("id_contains=rain", &[0, 1, 3]),
        ("id_contains=train&queue=root.a", &[0, 1]),
        ("id_contains=_", &[0]),
        ("id_contains=%25&user=ana", &[2]),
        ("id_contains='%3F", &[]),
        (&period, &[1, 2]),
        (&format!("{period}&queue=root.ab"), &[2]),
    ];
    queries.iter().for_each(|(query, wanted)| assert_finds(&service, query, wanted));
    finish_all(&service);
    for (query, wanted) in queries {
        assert_finds(&service, query, &[]);
        assert_finds(&service, &format!("finished=true&{query}"), wanted);
    }
    assert_finds(&service, "state=finished&user=bo", &[1, 4]);
    assert_finds(&service, "result=succeeded", &[0, 4]);
    assert_finds(&service, "result=cancelled&user=ana", &[2, 3]);
    assert_finds(&service, "result=cancelled&queue=root.a", &[1, 3]);
    assert_finds(&service, "result=failed", &[]);
}

#[test]
fn the_command_filters_by_what_an_app_does_and_by_how_it_ended() {
    let (service, _) = registered();
    service.heartbeat("n1", &[container("c1", "train_1", 1)]);
    service.ask("eval", 1, 4);
    assert_finds(&service, "state=active", &[0, 4]);
    let ids = |args| pluck(list(&json_output(&mut client_command(&service.url, args))), "/id");
    assert_eq!(ids("apps --state running"), json!(["train_1"]));
    assert_eq!(ids("apps --state waiting"), json!(["eval"]));
    assert_eq!(ids("apps --state idle --user ana --queue a"), json!(["Train-4"]));

    service.delete("/v1/apps/eval/requests/main");
    finish_all(&service);
    assert_eq!(ids("apps --result succeeded --id-contains val"), json!(["eval"]));
    assert_eq!(ids("apps --all -n 2 --user ana"), json!(["100%", "Train-4"]));
    assert_eq!(ids("apps --state finished --to 2001-01-01"), json!([]));
}

#[test]
fn filters_that_contradict_each_other_are_refused() {
    let service = Service::manual();
    for (query, cause) in [
        ("finished=false&result=failed", "finished: is for unfinished apps, and result asks"),
        ("finished=true&state=idle", "state: is for unfinished apps"),
        ("finished=true&at=1", "at: is for unfinished apps"),
        ("from=2026-02-01T00:00:00Z&to=2026-01-01T00:00:00Z", "is after to"),
        ("result=lost", "expected one of `succeeded`"),
        ("usr=ana", "unknown field"),
    ] {
        let problem = service.call(&format!("GET /v1/apps?{query}"), &Value::Null).problem(422);
        assert_says(text(&problem["detail"]), &[cause]);
    }
    let said = failure(&mut client_command(&service.url, "apps --state idle --result failed"));
    assert_says(&said, &["--result is for finished apps"]);
}

//! Searching the log, and following it.

use serde_json::{Value, json};

use crate::support::external::postgres::Postgres;
use crate::support::fixtures::clusters::{self, contended};
use crate::support::fixtures::tenants::{Tenants, two_tenants};
use crate::support::tokens::{TokenFile, call, get};
use crate::support::{Api, JSON, Service, eventually, list, pluck, text};

/// A reader of server-sent events, with a client of its own.
struct Stream {
    reply: reqwest::Response,
    api: Api,
    unread: String,
    /// The id that it opened with.
    start: usize,
}

impl Stream {
    fn open(service: &Api, query: &str, headers: &[(&str, &str)]) -> Self {
        let api = Api::at(&service.url);
        let reply = api.begin(&format!("GET /v1/events/stream?{query}"), headers, "");
        assert_eq!(reply.headers()["content-type"], "text/event-stream", "{reply:?}");
        let mut stream = Self { reply, api, unread: String::new(), start: 0 };
        stream.start = stream.message().unwrap().strip_prefix("id: ").unwrap().parse().unwrap();
        stream
    }

    /// `None` at a clean end.
    fn message(&mut self) -> Option<String> {
        while !self.unread.contains("\n\n") {
            let chunk = self.api.wait(self.reply.chunk()).unwrap()?;
            self.unread += str::from_utf8(&chunk).unwrap();
        }
        let (message, rest) = self.unread.split_once("\n\n").unwrap();
        let message = message.to_owned();
        self.unread = rest.into();
        if message.starts_with(':') { self.message() } else { Some(message) }
    }
}

impl Iterator for Stream {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let message = self.message()?;
        let (id, data) = message.split_once("\ndata: ").unwrap();
        let event: Value = serde_json::from_str(data).unwrap();
        assert_eq!(id, format!("id: {}", event["seq"]));
        Some(event)
    }
}

#[test]
fn every_filter_selects_its_events_in_a_list_and_in_a_stream() {
    let service = contended();
    service.advance("1m");
    let then = text(&service.plan()["at"]).to_owned();
    service.advance("1m");
    service.heartbeat("n2", &[]);
    let end = service.advance("1m");
    let all = service.events();
    let before_end = &all[..all.len() - 1];

    type Test<'a> = &'a dyn Fn(&Value) -> bool;
    let greedy = |it: &Value| it["data"]["app"] == "greedy";
    let filters: [(String, Test); 6] = [
        ("app=greedy".into(), &greedy),
        ("node=n1".into(), &|it| it["data"]["node"] == "n1"),
        ("type=node_joined".into(), &|it| it["type"] == "node_joined"),
        (format!("from={then}"), &|it| text(&it["at"]) >= &*then),
        (format!("app=greedy&from={then}"), &|it| greedy(it) && text(&it["at"]) >= &*then),
        ("app=greedy&node=n1&type=victim_warned".into(), &|it| it["type"] == "victim_warned"),
    ];
    for (filter, matches) in filters {
        let query = format!("{filter}&to={end}");
        let mut wanted: Vec<_> = before_end.iter().filter(|it| matches(it)).cloned().collect();
        assert!((1..before_end.len()).contains(&wanted.len()), "{query}");
        assert_eq!(service.items(&format!("/v1/events?{query}&limit=2")), wanted, "{query}");
        let streamed: Vec<_> = Stream::open(&service, &format!("{query}&after=0"), &[]).collect();
        assert_eq!(streamed, wanted, "{query}");
        wanted.reverse();
        assert_eq!(service.items(&format!("/v1/events?{query}&order=desc&limit=2")), wanted);
    }
    assert!(service.items("/v1/events?from=2999-01-01T00:00:00Z").is_empty());
}

#[test]
fn a_stream_begins_where_it_is_told_and_ends_with_the_service() {
    let mut service = contended();
    let now = service.events().len();
    let streams = [
        (Stream::open(&service, "", &[]), now),
        (Stream::open(&service, "after=2", &[]), 2),
        (Stream::open(&service, "from=2000-01-01T00:00:00Z", &[]), 0),
        (Stream::open(&service, "after=2", &[("last-event-id", "4")]), 4),
    ];
    let bad = service.send("GET /v1/events/stream", &[("last-event-id", "x")], "").problem(422);
    assert_eq!(bad["field"], "Last-Event-ID");

    // More events in one commit than a stream reads at a time.
    let crowd: Vec<_> =
        (0..450).map(|n| clusters::container(&format!("c{n}"), "greedy", 1)).collect();
    service.heartbeat("n2", &crowd);
    let all = service.events();
    let streams = streams.map(|(mut stream, start)| {
        assert_eq!(stream.start, start);
        assert_eq!(stream.by_ref().take(all.len() - start).collect::<Vec<_>>(), all[start..]);
        stream
    });
    assert_eq!(service.process.terminate().code(), Some(0));
    assert_eq!(streams.map(Iterator::count), [0; 4]);
}

#[test]
fn a_stream_ends_when_its_token_is_revoked() {
    let file = TokenFile::new();
    let [kept, revoked] = ["kept", "revoked"]
        .map(|name| format!("Bearer {}", file.run(&format!("--name {name} --role admin"))));
    let service = file.serve();
    let [mut stays, mut ends] =
        [&kept, &revoked].map(|token| Stream::open(&service, "", &[("authorization", token)]));
    let cookie = service.sign_in(&kept.replace("Bearer ", ""));
    let mut in_browser = Stream::open(&service, "", &[("cookie", &cookie)]);
    file.run("--revoke revoked");
    assert_eq!(ends.next(), None);
    let headers = [("authorization", &*kept), JSON];
    service.send("POST /v1/clock", &headers, r#"{"advance": "1s"}"#).ok();
    assert_eq!(stays.next().unwrap()["type"], "clock_advanced");
    assert_eq!(in_browser.next().unwrap()["type"], "clock_advanced");
    service.send("POST /sign-out", &[("cookie", &cookie)], "");
    assert_eq!(in_browser.next(), None);
}

#[test]
fn streams_are_bounded_and_leave_the_database_to_others() {
    let service = contended();
    let call = "GET /v1/events/stream?after=0";
    let mut open: Vec<_> = (0..64).map(|_| service.begin(call, &[], "")).collect();
    assert!(open.iter().all(|reply| reply.status() == 200));
    assert!(text(&service.send(call, &[], "").problem(503)["detail"]).contains("64 streams"));
    assert!(!service.events().is_empty());
    open.pop();
    eventually("a free place", || (service.send(call, &[], "").status == 200).then_some(()));
}

#[test]
#[ignore = "needs Postgres"]
fn a_standby_streams_what_the_leader_logs() {
    Postgres::require();
    let leader = Service::manual();
    let standby = leader.beside(&["--manual"]);
    let mut stream = Stream::open(&standby, "type=victim_warned", &[]);
    leader.contend(clusters::config());
    let record = &leader.plan()["preemptions"][0];
    assert_eq!(stream.next().unwrap()["data"]["preemption"], record["id"]);
}

#[test]
fn several_types_are_merged_in_the_order_of_the_log() {
    let service = contended();
    service.plan();
    let is_wanted = |it: &Value| ["victim_warned", "app_registered"].contains(&text(&it["type"]));
    let mut wanted: Vec<_> = service.events().into_iter().filter(is_wanted).collect();
    assert_eq!(wanted.len(), 3);
    let path = "/v1/events?type=victim_warned,app_registered&limit=2";
    assert_eq!(service.items(path), wanted);
    wanted.reverse();
    assert_eq!(service.items(&format!("{path}&order=desc")), wanted);
    service.call("GET /v1/events?type=victim_warned,nothing", &Value::Null).problem(422);
}

#[test]
fn a_client_reads_and_follows_the_events_of_its_own_apps() {
    let Tenants { service, admin, alice, bob, carol, _file, .. } = two_tenants();
    let read = |token, query: &str| {
        list(&get(&service, token, &format!("/v1/events?{query}")).ok()["items"]).to_vec()
    };
    let own = read(&alice, "");
    assert_eq!(pluck(&own, "/seq"), pluck(&read(&admin, "app=alice-app"), "/seq"));
    assert!(!json!(own).to_string().contains("bob") && own[0]["hash"] == "");
    assert!(read(&carol, "").is_empty() && read(&alice, "app=bob-app").is_empty());
    assert_eq!(read(&alice, "order=desc&limit=1"), own[own.len() - 1..]);
    let warning = &read(&alice, "type=victim_warned")[0]["data"];
    let record =
        get(&service, &alice, &format!("/v1/preemptions/{}", text(&warning["preemption"])));
    assert_eq!(warning["kill_at"], record.ok()["kill_at"]);

    let bearer = format!("Bearer {alice}");
    let open = || Stream::open(&service, "", &[("authorization", &bearer)]);
    let mut streams: Vec<_> = (0..8).map(|_| open()).collect();
    assert_eq!(get(&service, &alice, "/v1/events/stream").problem(503)["code"], "overloaded");
    call(&service, &bob, "PUT /v1/apps/bob-2", json!({"queue": "ab"})).ok();
    call(&service, &alice, "PUT /v1/apps/alice-2", json!({"queue": "a.x"})).ok();
    assert_eq!(streams[0].next().unwrap()["data"]["app"], "alice-2");
}

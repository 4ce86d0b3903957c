//! An HTTP client for the API, and mock servers for the program to call.

use std::net::SocketAddr;

use axum::Router;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::json::{list, text, time};
use crate::support::wait::{WAIT_TIMEOUT, eventually};

pub const JSON: (&str, &str) = ("content-type", "application/json");

#[derive(Debug)]
pub struct Reply {
    pub call: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The body of a success, or `null` if it has none.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {} {}", self.call, self.status, self.text);
        if self.text.is_empty() { Value::Null } else { serde_json::from_str(&self.text).unwrap() }
    }

    /// The body of an error, which must be an RFC 9457 problem with that status.
    #[track_caller]
    pub fn problem(&self, status: u16) -> Value {
        let found = (self.status, self.header("content-type"));
        assert_eq!(
            found,
            (status, "application/problem+json"),
            "{}: {:.300}",
            self.call,
            self.text
        );
        let problem: Value = serde_json::from_str(&self.text).unwrap();
        assert_eq!(problem["status"], status, "{problem}");
        assert!(!text(&problem["title"]).is_empty() && !text(&problem["detail"]).is_empty());
        problem
    }
}

/// A blocking client. The shorthands panic on anything but success.
pub struct Api {
    pub url: String,
    http: reqwest::Client,
    runtime: Runtime,
}

impl Api {
    pub fn at(url: &str) -> Self {
        // A standby's redirect is for the test to see.
        let policy = reqwest::redirect::Policy::custom(|redirect| {
            if redirect.status() == 307 { redirect.stop() } else { redirect.follow() }
        });
        Self::redirected(url, policy)
    }

    pub fn redirected(url: &str, policy: reqwest::redirect::Policy) -> Self {
        // This fails if another test has already installed it.
        #[allow(deprecated, reason = "it is the provider that the program uses")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(WAIT_TIMEOUT);
        let http = http.redirect(policy);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { url: url.into(), http: http.build().unwrap(), runtime }
    }

    /// `call` is a method and a path, as in `GET /v1/nodes`. A stream of events is left unread.
    pub fn send(&self, call: &str, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Reply {
        let reply = self.begin(call, headers, body);
        let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
        let text = if headers.get("content-type").is_some_and(|it| it == "text/event-stream") {
            String::new()
        } else {
            self.wait(reply.text()).expect(call)
        };
        Reply { call: call.into(), status, headers, text }
    }

    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Returns as soon as the headers have come.
    pub fn begin(
        &self,
        call: &str,
        headers: &[(&str, &str)],
        body: impl Into<Vec<u8>>,
    ) -> reqwest::Response {
        let (method, path) = call.split_once(' ').unwrap();
        let mut request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url));
        for (name, value) in headers {
            request = request.header(*name, value.as_bytes());
        }
        self.wait(async { request.body(body.into()).send().await }).expect(call)
    }

    /// Sends `body` as JSON, unless it is `null`.
    pub fn call(&self, call: &str, body: &Value) -> Reply {
        match body {
            Value::Null => self.send(call, &[], ""),
            body => self.send(call, &[JSON], body.to_string()),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), &Value::Null).ok()
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: Value) -> Value {
        self.call(&format!("PUT {path}"), &body).ok()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.call(&format!("POST {path}"), &body).ok()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Value {
        self.call(&format!("DELETE {path}"), &Value::Null).ok()
    }

    /// Every item of a list, page after page.
    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        let (mut items, mut page) = (Vec::new(), self.get(path));
        loop {
            items.extend_from_slice(list(&page["items"]));
            let Some(cursor) = page["next"].as_str() else { return items };
            let joint = if path.contains('?') { '&' } else { '?' };
            page = self.get(&format!("{path}{joint}cursor={cursor}"));
        }
    }

    pub fn leads(&self) -> bool {
        self.send("GET /readyz/leader", &[], "").status == 200
    }

    pub fn await_lead(&self) {
        eventually("the lead", || self.leads().then_some(()));
    }

    pub fn events(&self) -> Vec<Value> {
        self.items("/v1/events?limit=1000")
    }

    /// Runs `calls`, and fails if they logged anything.
    #[track_caller]
    pub fn unlogged<T>(&self, calls: impl FnOnce() -> T) -> T {
        let last = self.events().len();
        let result = calls();
        let logged = self.items(&format!("/v1/events?after={last}"));
        assert!(logged.is_empty(), "these were logged: {logged:?}");
        result
    }

    /// Moves the manual clock, and returns the new time.
    pub fn advance(&self, by: &str) -> jiff::Timestamp {
        time(&self.post("/v1/clock", json!({"advance": by}))["now"])
    }

    pub fn plan(&self) -> Value {
        self.post("/v1/plans", json!({"dry_run": false}))
    }
}

/// Serves `router` on loopback until `runtime` is dropped.
pub fn mock_server(runtime: &Runtime, router: Router) -> SocketAddr {
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(axum::serve(listener, router).into_future());
    address
}

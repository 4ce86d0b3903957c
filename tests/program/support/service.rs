//! Starts the real program on loopback and calls it over HTTP.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::postgres_server::{Postgres, SHARED};

/// Only a test that is about to fail waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const ANY_PORT: &str = "127.0.0.1:0";
pub const JSON: (&str, &str) = ("content-type", "application/json");

/// The URL of a new, empty database. Every test gets its own from here.
pub fn database(folder: &Path) -> String {
    SHARED.as_ref().map_or_else(|| sqlite(folder), Postgres::database)
}

/// For a test that is about SQLite, whichever database the others run on.
pub fn sqlite(folder: &Path) -> String {
    format!("sqlite://{}", folder.join("log.db").display())
}

/// Runs statements behind the service's back, and returns the first column of their rows as text.
pub fn sql(database: &str, statements: &str) -> Vec<String> {
    macro_rules! run {
        ($connection:ty) => {{
            let mut connection = <$connection>::connect(database).await.unwrap();
            let rows =
                sqlx::raw_sql(AssertSqlSafe(statements)).fetch_all(&mut connection).await.unwrap();
            connection.close().await.unwrap();
            let text = rows.iter().map(|row| row.try_get(0).map_err(|_| row.get::<i64, _>(0)));
            text.map(|text| text.unwrap_or_else(|number| number.to_string())).collect()
        }};
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        if database.starts_with("sqlite:") { run!(SqliteConnection) } else { run!(PgConnection) }
    })
}

/// The program, with none of the caller's `EVENHAND_*` variables.
pub fn evenhand() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_evenhand"));
    command.env_clear().stdin(Stdio::null());
    command
}

/// Runs a command that must fail without a panic, and returns its message.
#[track_caller]
pub fn failure(command: &mut Command) -> String {
    let mut process =
        Process(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let status = process.exit();
    let message = std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap();
    assert!(matches!(status.code(), Some(1 | 2)), "{status}: {message}");
    message
}

/// Why the service does not start on a database.
#[track_caller]
pub fn serve_failure(database: &str) -> String {
    failure(evenhand().args(["serve", "--listen", "127.0.0.1:0", "--database", database]))
}

/// Asks again and again until there is an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A child that does not outlive its test.
pub struct Process(pub Child);

impl Process {
    /// As `kill -9` does.
    pub fn kill(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.exit()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn exit(&mut self) -> ExitStatus {
        eventually("the program to exit", || self.0.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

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
        // Another test may have been first.
        #[allow(deprecated, reason = "it is the provider that the program uses")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
        let http = http.redirect(policy);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { url: url.into(), http: http.build().unwrap(), runtime }
    }

    /// `call` is a method and a path, as in `GET /v1/nodes`. A stream of events is left unread.
    pub fn send(&self, call: &str, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Reply {
        let reply = self.begin(call, headers, body);
        let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
        let text = match headers.get("content-type").is_some_and(|it| it == "text/event-stream") {
            true => String::new(),
            false => self.wait(reply.text()).expect(call),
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

/// `evenhand serve` on a database of its own.
pub struct Service {
    pub process: Process,
    api: Api,
    flags: Vec<String>,
    pub database: String,
    folder: TempDir,
}

impl std::ops::Deref for Service {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Service {
    pub fn manual() -> Self {
        Self::with(&["--manual"])
    }

    pub fn with(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let database = database(folder.path());
        Self::on(folder, database, flags)
    }

    pub fn on(folder: TempDir, database: String, flags: &[&str]) -> Self {
        let service = Self::start(folder, database, flags);
        service.await_lead();
        service
    }

    /// Another instance on the same database, which stands by.
    pub fn beside(&self, flags: &[&str]) -> Self {
        Self::start(tempfile::tempdir().unwrap(), self.database.clone(), flags)
    }

    /// Ready to serve reads, but not sure to lead.
    pub fn start(folder: TempDir, database: String, flags: &[&str]) -> Self {
        let flags: Vec<_> = flags.iter().map(|flag| flag.to_string()).collect();
        let (process, api) = serve(folder.path(), &database, &flags, ANY_PORT);
        Self { process, api, flags, database, folder }
    }

    /// `kill -9`, then a start on the same database.
    pub fn restart(&mut self) {
        self.restart_on(ANY_PORT);
    }

    /// The same, for callers that know its address.
    pub fn restart_in_place(&mut self) {
        self.restart_on(&self.url.replace("http://", ""));
    }

    fn restart_on(&mut self, listen: &str) {
        self.process.kill();
        (self.process, self.api) = serve(self.folder.path(), &self.database, &self.flags, listen);
        self.await_lead();
    }

    #[track_caller]
    pub fn assert_verifies(&self) {
        let output = evenhand().args(["verify", "--database", &self.database]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// What it has written to standard error, over all its starts.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("stderr")).unwrap()
    }
}

/// Flags that begin with `yarn mirror` start that in place of `serve`.
fn serve(folder: &Path, database: &str, flags: &[String], listen: &str) -> (Process, Api) {
    let log = folder.join("stderr");
    let mut command = evenhand();
    command.args(flags.first().is_none_or(|first| first != "yarn").then_some("serve")).args(flags);
    command.args(["--listen", listen, "--database", database]);
    command.stderr(File::options().create(true).append(true).open(&log).unwrap());
    let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());

    let mut line = String::new();
    BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let Some(url) = line.trim().strip_prefix("listening on ") else {
        panic!("the service did not start: {line}{}", fs::read_to_string(log).unwrap());
    };
    let api = Api::at(url);
    eventually("readiness", || (api.send("GET /readyz", &[], "").status == 200).then_some(()));
    (process, api)
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

#[track_caller]
pub fn time(value: &Value) -> jiff::Timestamp {
    text(value).parse().unwrap()
}

/// The list of what each item has at `pointer`, such as `/victim/app`.
pub fn pluck(items: &[Value], pointer: &str) -> Value {
    items.iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// Fails unless `found` has all that `wanted` has. Objects may have more fields, as replies may.
#[track_caller]
pub fn assert_has(found: &Value, wanted: Value) {
    fn has(found: &Value, wanted: &Value) -> bool {
        match (found, wanted) {
            (Value::Object(_), Value::Object(fields)) => {
                fields.iter().all(|(name, wanted)| has(&found[name], wanted))
            }
            (Value::Array(found), Value::Array(wanted)) => {
                found.len() == wanted.len() && found.iter().zip(wanted).all(|(f, w)| has(f, w))
            }
            (Value::Number(found), Value::Number(wanted)) => found.as_f64() == wanted.as_f64(),
            _ => found == wanted,
        }
    }
    assert!(has(found, &wanted), "\n found: {found}\nwanted: {wanted}");
}

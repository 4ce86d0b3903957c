//! The real program, serving on loopback.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use sqlx::{Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;

use crate::support::database::database;
use crate::support::http::Api;
use crate::support::program::{Process, evenhand};
use crate::support::wait::eventually;

const ANY_PORT: &str = "127.0.0.1:0";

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

    /// Starts another instance on the same database, as a standby.
    pub fn beside(&self, flags: &[&str]) -> Self {
        Self::start(tempfile::tempdir().unwrap(), self.database.clone(), flags)
    }

    /// Returns once the service is ready for reads. It may not be the leader.
    pub fn start(folder: TempDir, database: String, flags: &[&str]) -> Self {
        let flags: Vec<_> = flags.iter().map(|flag| flag.to_string()).collect();
        let (process, api) = serve(folder.path(), &database, &flags, ANY_PORT);
        Self { process, api, flags, database, folder }
    }

    /// Kills the service with SIGKILL, and starts it on the same database.
    pub fn restart(&mut self) {
        self.restart_on(ANY_PORT);
    }

    /// Like `restart`, but on the same address, for agents and clients that are still running.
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
        let output = evenhand()
            .args(["verify", "--thorough", "--database", &self.database])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// What it has written to standard error, over all its starts.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("stderr")).unwrap()
    }
}

/// Flags that begin with `yarn` or `kube` start that in place of `serve`.
fn serve(folder: &Path, database: &str, flags: &[String], listen: &str) -> (Process, Api) {
    let log = folder.join("stderr");
    let mut command = evenhand();
    command
        .args(
            flags.first().is_none_or(|first| first != "yarn" && first != "kube").then_some("serve"),
        )
        .args(flags);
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
pub fn assert_metrics(service: &Service, wanted: &[(&str, f64)]) {
    let scrape = service.send("GET /metrics", &[], "").text;
    for (series, value) in wanted {
        let prefix = format!("evenhand_{series} ");
        let found = scrape.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok());
        assert_eq!(found, Some(*value), "{series} in\n{scrape}");
    }
}

/// Holds up every commit of the service while `calls` run.
pub fn with_commits_blocked<T>(service: &Service, calls: impl FnOnce() -> T) -> T {
    macro_rules! locked {
        ($connection:ty, $lock:literal) => {{
            let mut connection = service.wait(<$connection>::connect(&service.database)).unwrap();
            service.wait(sqlx::raw_sql($lock).execute(&mut connection)).unwrap();
            let result = calls();
            service.wait(connection.close()).unwrap();
            result
        }};
    }
    if service.database.starts_with("sqlite:") {
        locked!(SqliteConnection, "BEGIN IMMEDIATE")
    } else {
        locked!(PgConnection, "BEGIN; LOCK TABLE events IN SHARE MODE")
    }
}

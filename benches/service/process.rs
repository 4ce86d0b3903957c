//! A server in a process of its own, and what it has used.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::http::{Connection, request};

/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// The process is killed when this is dropped.
pub struct Process {
    child: Child,
    pub address: SocketAddr,
}

impl Process {
    pub fn service(program: &Path, database: &str, flags: &[&str]) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(["serve", "--listen", "127.0.0.1:0", "--database", database]).args(flags);
        Self::start(command.env("RUST_LOG", "warn,sqlx::query=error"))
    }

    pub fn bare() -> Result<Self> {
        Self::start(Command::new(std::env::current_exe()?).arg("--bare"))
    }

    /// Returns once the server is listening.
    fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        let address = line.trim().strip_prefix("listening on http://");
        Ok(Self { address: address.context("the server did not start")?.parse()?, child })
    }

    /// Makes a call that is not measured, on a new connection.
    pub async fn call(&self, call: &str, body: impl ToString) -> Result<Value> {
        let mut connection = Connection::open(self.address).await?;
        Ok(serde_json::from_slice(connection.call(&request(call, &body.to_string())).await?)?)
    }

    /// How many events the database holds.
    pub async fn logged(&self) -> Result<u64> {
        let last = self.call("GET /v1/events?order=desc&limit=1", "").await?;
        last["items"][0]["seq"].as_u64().context("the log is empty")
    }

    /// The sum of the series whose names and labels pass `wanted`.
    pub async fn metric(&self, wanted: impl Fn(&str) -> bool) -> Result<f64> {
        let mut connection = Connection::open(self.address).await?;
        let text = str::from_utf8(connection.call(&request("GET /metrics", "")).await?)?;
        let series = text.lines().filter_map(|line| line.rsplit_once(' '));
        series.filter(|(name, _)| wanted(name)).map(|(_, value)| Ok(value.parse::<f64>()?)).sum()
    }

    /// The CPU time in user and kernel mode, on all threads.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = self.proc("stat")?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        Ok(TICK * fields.skip(11).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?)
    }

    pub fn peak_megabytes(&self) -> Result<u64> {
        let status = self.proc("status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(peak.context("no peak")?.trim().parse::<u64>()? * 1_024 / 1_000_000)
    }

    fn proc(&self, file: &str) -> Result<String> {
        Ok(std::fs::read_to_string(format!("/proc/{}/{file}", self.child.id()))?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

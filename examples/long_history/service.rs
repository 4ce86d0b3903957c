//! The real program, serving on loopback.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub const CONTAINERS_PER_NODE: u64 = 100;

pub struct Service {
    process: Child,
    url: String,
    http: reqwest::Client,
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Service {
    /// Returns once it is ready.
    pub fn start(program: &Path, database: &str) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let mut process = Command::new(program)
            .args(["serve", "--manual", "--listen", "127.0.0.1:0", "--database", database])
            .env("RUST_LOG", "warn,evenhand::store=debug")
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        let url = line.trim().strip_prefix("listening on ").context("the service did not start")?;
        Ok(Self { process, url: url.into(), http })
    }

    pub async fn call(&self, method: &str, path: &str, body: impl ToString) -> Result<Vec<u8>> {
        let request = self.http.request(method.parse()?, format!("{}/v1/{path}", self.url));
        let request = request.header("content-type", "application/json").body(body.to_string());
        let reply = request.send().await?;
        let (status, bytes) = (reply.status(), reply.bytes().await?);
        ensure!(status.is_success(), "{method} {path}: {}", String::from_utf8_lossy(&bytes));
        Ok(bytes.into())
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&self.call("GET", path, "").await?)?)
    }

    /// Reports a node that runs `count` containers of `app`, each with one unit of `resource`.
    pub async fn report(&self, node: &str, resource: &str, app: &str, count: u64) -> Result<()> {
        let container = |n| {
            format!(r#"{{"id":"{app}.{node}.{n}","app":"{app}","resources":{{"{resource}":1}}}}"#)
        };
        let containers = (0..count).map(container).collect::<Vec<_>>().join(",");
        let capacity = json!({resource: CONTAINERS_PER_NODE});
        let report = format!(r#"{{"capacity":{capacity},"containers":[{containers}]}}"#);
        self.call("POST", &format!("nodes/{node}/heartbeat"), report).await.map(drop)
    }

    pub fn resident_mebibytes(&self) -> Result<u64> {
        let pid = self.process.id().to_string();
        let output = Command::new("ps").args(["-o", "rss=", "-p", &pid]).output()?;
        Ok(String::from_utf8(output.stdout)?.trim().parse::<u64>()? / 1024)
    }

    /// The processor time that it has used since its start.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = procfs::process::Process::new(self.process.id().try_into()?)?.stat()?;
        Ok(Duration::from_millis((stat.utime + stat.stime) * 1_000 / procfs::ticks_per_second()))
    }
}

//! Measures whether a long history slows the service down. See `benches/README.md`.
//!
//! It drives the real program over HTTP. The live state stays the same while day after day of
//! preemptions is added, and at each length it times a start and some audit queries.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::{Value, json};

const CONTAINERS_PER_NODE: u64 = 100;
/// Each day one app fills these, and another takes half of them.
const CONTESTED_NODES: u64 = 10;
const PREEMPTIONS_PER_DAY: u64 = CONTESTED_NODES * CONTAINERS_PER_NODE / 2;
const TEAMS: u64 = 10;

const PAGES: [&str; 6] = [
    "order=desc",
    "app=hog-100",
    "queue=root.team3&order=desc",
    "user=user5&outcome=killed",
    "node=contested-3&claimant_queue=root.team7",
    "kind=fair_share&outcome=killed&order=desc",
];

#[derive(Parser)]
struct Args {
    /// The program to measure
    #[arg(long, default_value = "target/release/evenhand")]
    program: PathBuf,
    /// An empty database
    #[arg(long)]
    database: String,
    /// How many containers run throughout
    #[arg(long, default_value_t = 100_000)]
    containers: u64,
    /// Measure at each of these numbers of preemptions. Each preemption comes with ten events
    #[arg(default_values_t = [100_000, 1_000_000])]
    preemptions: Vec<u64>,
}

struct Service {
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
    fn start(args: &Args) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let mut process = Command::new(&args.program)
            .args(["serve", "--manual", "--listen", "127.0.0.1:0", "--database", &args.database])
            .env("RUST_LOG", "warn,evenhand::store=debug")
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", args.program.display()))?;
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        let url = line.trim().strip_prefix("listening on ").context("the service did not start")?;
        Ok(Self { process, url: url.into(), http })
    }

    async fn call(&self, method: &str, path: &str, body: impl ToString) -> Result<Vec<u8>> {
        let request = self.http.request(method.parse()?, format!("{}/v1/{path}", self.url));
        let request = request.header("content-type", "application/json").body(body.to_string());
        let reply = request.send().await?;
        let (status, bytes) = (reply.status(), reply.bytes().await?);
        ensure!(status.is_success(), "{method} {path}: {}", String::from_utf8_lossy(&bytes));
        Ok(bytes.into())
    }

    async fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&self.call("GET", path, "").await?)?)
    }

    /// Reports a node that runs `count` containers of `app`, each with one unit of `resource`.
    async fn report(&self, node: &str, resource: &str, app: &str, count: u64) -> Result<()> {
        let container = |n| {
            format!(r#"{{"id":"{app}.{node}.{n}","app":"{app}","resources":{{"{resource}":1}}}}"#)
        };
        let containers = (0..count).map(container).collect::<Vec<_>>().join(",");
        let capacity = json!({resource: CONTAINERS_PER_NODE});
        let report = format!(r#"{{"capacity":{capacity},"containers":[{containers}]}}"#);
        self.call("POST", &format!("nodes/{node}/heartbeat"), report).await.map(drop)
    }

    fn resident_mebibytes(&self) -> Result<u64> {
        let pid = self.process.id().to_string();
        let output = Command::new("ps").args(["-o", "rss=", "-p", &pid]).output()?;
        Ok(String::from_utf8(output.stdout)?.trim().parse::<u64>()? / 1024)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    #[allow(deprecated, reason = "it is the provider that the program uses")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let args = Args::parse();
    populate(&Service::start(&args)?, args.containers).await?;
    let mut days = 0;
    for preemptions in &args.preemptions {
        let service = Service::start(&args)?;
        while days < preemptions / PREEMPTIONS_PER_DAY {
            live_a_day(&service, days).await?;
            days += 1;
        }
        drop(service);
        println!("{} preemptions", days * PREEMPTIONS_PER_DAY);
        measure(&args).await?;
    }
    Ok(())
}

async fn populate(service: &Service, containers: u64) -> Result<()> {
    ensure!(service.get("events?limit=1").await?["items"] == json!([]), "the log is not empty");
    let mut queues = json!({
        "root": {"fair_share_threshold": 1, "fair_share_timeout": "0s", "grace": "0s"},
        "root.steady": {"weight": 0, "preemptable": false},
    });
    for team in 0..TEAMS {
        queues[format!("root.team{team}.batch")] = json!({});
        queues[format!("root.team{team}.urgent")] = json!({});
    }
    service.call("PUT", "config", json!({"node_timeout": "never", "queues": queues})).await?;
    for n in 0..containers / CONTAINERS_PER_NODE {
        let app = format!("steady-{n}");
        service.call("PUT", &format!("apps/{app}"), json!({"queue": "root.steady"})).await?;
        service.report(&format!("node-{n}"), "vcores", &app, CONTAINERS_PER_NODE).await?;
    }
    Ok(())
}

/// Leaves the live state as it found it.
async fn live_a_day(service: &Service, day: u64) -> Result<()> {
    let (hog, claimant) = (format!("hog-{day}"), format!("claimant-{day}"));
    let nodes: Vec<_> = (0..CONTESTED_NODES).map(|n| format!("contested-{n}")).collect();
    for (app, team, leaf) in [(&hog, day, "batch"), (&claimant, day + 1, "urgent")] {
        let queue = format!("root.team{}.{leaf}", team % TEAMS);
        let spec = json!({"queue": queue, "user": format!("user{}", day % 37)});
        service.call("PUT", &format!("apps/{app}"), spec).await?;
    }
    let request = json!({"resources": {"gpu": 1}, "count": PREEMPTIONS_PER_DAY});
    service.call("PUT", &format!("apps/{claimant}/requests/main"), request).await?;

    // The first cycle kills, and the second grants.
    for running in [CONTAINERS_PER_NODE, 0] {
        for node in &nodes {
            service.report(node, "gpu", &hog, running).await?;
        }
        service.call("POST", "plans", json!({"dry_run": false})).await?;
    }
    for node in &nodes {
        service.call("DELETE", &format!("nodes/{node}"), "").await?;
    }
    for app in [hog, claimant] {
        service.call("DELETE", &format!("apps/{app}"), "").await?;
    }
    service.call("POST", "clock", json!({"advance": "1d"})).await.map(drop)
}

async fn measure(args: &Args) -> Result<()> {
    let start = median(5, async || Service::start(args).map(drop)).await?;
    let service = Service::start(args)?;
    println!("  start: {start:.0?}\n  memory: {} MiB", service.resident_mebibytes()?);
    println!("  events: {}", service.get("events?order=desc&limit=1").await?["items"][0]["seq"]);
    for filter in PAGES {
        let path = format!("preemptions?limit=100&{filter}");
        let found = service.get(&path).await?["items"].as_array().map_or(0, Vec::len);
        let time = median(51, async || service.call("GET", &path, "").await.map(drop)).await?;
        println!("  {found} of {filter}: {time:.1?}");
    }
    Ok(())
}

async fn median(runs: usize, work: impl AsyncFn() -> Result<()>) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..runs {
        let began = Instant::now();
        work().await?;
        times.push(began.elapsed());
    }
    times.sort();
    Ok(times[runs / 2])
}

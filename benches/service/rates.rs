//! Calls a second from 64 clients, each of which sends its next as soon as it has an answer.

use std::fmt;
use std::iter::Cycle;
use std::slice;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::json;

use crate::http::{Connection, request};
use crate::median;
use crate::node::{Node, app, size};
use crate::process::Process;

const CLIENTS: usize = 64;
const NODES: usize = 16 * CLIENTS;
const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_millis(1_500);

/// The requests that one client sends, over and over.
type Script = Vec<Vec<u8>>;

pub async fn heartbeats(service: &Process) -> Result<()> {
    let scripts = unchanged_heartbeats(service).await?;
    let before = service.logged().await?;
    compare("Unchanged heartbeats", service, &scripts, &scripts).await?;
    ensure!(service.logged().await? == before, "a heartbeat changed something");
    Ok(())
}

/// Each client has an app, and keeps changing how many containers that asks for.
pub async fn writes(database: &str, service: &Process) -> Result<()> {
    let heartbeats = unchanged_heartbeats(service).await?;
    let mut scripts = Vec::new();
    for app in (0..CLIENTS).map(app) {
        let call = format!("PUT /v1/apps/{app}/requests/main");
        let ask = |count| json!({"resources": size(1), "count": count}).to_string();
        service.call(&call, ask(1)).await?;
        scripts.push(vec![request(&call, &ask(2)), request(&call, &ask(1))]);
    }
    // The cluster is full. Once a cycle has logged that, the only events are those of the calls.
    service.call("POST /v1/plans", json!({"dry_run": false})).await?;
    let before = service.logged().await?;
    let work = format!("Durable writes on {database}");
    let calls = compare(&work, service, &scripts, &heartbeats).await?;
    let logged = service.logged().await? - before;
    ensure!(logged == calls, "{calls} writes were answered, and {logged} events logged");
    Ok(())
}

/// Fills a cluster, and deals its nodes' next heartbeats out to the clients.
async fn unchanged_heartbeats(service: &Process) -> Result<Vec<Script>> {
    let root = json!({"fair_share_threshold": 0, "fair_share_timeout": "never"});
    service.call("PUT /v1/config", json!({"queues": {"root": root, "root.a": {}}})).await?;
    for app in (0..CLIENTS).map(app) {
        service.call(&format!("PUT /v1/apps/{app}"), json!({"queue": "root.a"})).await?;
    }
    let mut nodes = Node::join_all(service.address, NODES, CLIENTS).await?;
    let script = |nodes: &mut [Node]| nodes.iter_mut().map(Node::heartbeat).collect();
    Ok(nodes.chunks_mut(NODES / CLIENTS).map(script).collect())
}

/// Loads the service and the bare route by turns. Returns how many calls the service answered.
async fn compare(
    work: &str,
    service: &Process,
    scripts: &[Script],
    heartbeats: &[Script],
) -> Result<u64> {
    let bare = Process::bare()?;
    let mut subject = Load::on(service, scripts).await?;
    let mut ceiling = Load::on(&bare, heartbeats).await?;
    let mut ratios = Vec::new();
    for _ in 0..ROUNDS {
        ratios.push(subject.round().await? / ceiling.round().await?);
    }
    println!("| {work} | {subject} | {ceiling} | {:.0}% |", 100.0 * median(ratios));
    Ok(subject.calls)
}

struct Load<'a> {
    server: &'a Process,
    clients: Vec<(Connection, Cycle<slice::Iter<'a, Vec<u8>>>)>,
    rates: Vec<f64>,
    calls: u64,
    cpu_time: Duration,
}

impl<'a> Load<'a> {
    async fn on(server: &'a Process, scripts: &'a [Script]) -> Result<Self> {
        let mut clients = Vec::new();
        for script in scripts {
            clients.push((Connection::open(server.address).await?, script.iter().cycle()));
        }
        Ok(Self { server, clients, rates: Vec::new(), calls: 0, cpu_time: Duration::ZERO })
    }

    /// Returns the calls a second.
    async fn round(&mut self) -> Result<f64> {
        let began = Instant::now();
        let cpu_time = self.server.cpu_time()?;
        let clients = self.clients.iter_mut().map(async |(connection, script)| {
            let mut calls = 0;
            while began.elapsed() < ROUND {
                connection.call(script.next().expect("a script has no end")).await?;
                calls += 1;
            }
            anyhow::Ok(calls)
        });
        let calls: u64 = try_join_all(clients).await?.iter().sum();
        let rate = calls as f64 / began.elapsed().as_secs_f64();
        self.rates.push(rate);
        self.calls += calls;
        self.cpu_time += self.server.cpu_time()? - cpu_time;
        Ok(rate)
    }
}

impl fmt::Display for Load<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rate = median(self.rates.clone());
        let cpu_time = self.cpu_time / self.calls as u32;
        write!(f, "{rate:.0} a second, {cpu_time:.0?} of CPU each")
    }
}

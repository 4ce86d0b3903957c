//! Measures whether a long history slows the service down. See `benches/README.md`.
//!
//! It drives the real program over HTTP. The live state stays the same while day after day of
//! preemptions and jobs is added, and at each length it times a start and some queries.

mod jobs;
mod service;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use serde_json::json;

use self::jobs::TEAMS;
use self::service::{CONTAINERS_PER_NODE, Service};

/// Each day one app fills these, and another takes half of them.
const CONTESTED_NODES: u64 = 10;
const PREEMPTIONS_PER_DAY: u64 = CONTESTED_NODES * CONTAINERS_PER_NODE / 2;

const PAGES: [&str; 6] = [
    "order=desc",
    "app=hog-10",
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
    /// The program that writes the history, such as an earlier release [default: the one measured]
    #[arg(long)]
    writer: Option<PathBuf>,
    /// An empty database
    #[arg(long)]
    database: String,
    /// How many containers run throughout
    #[arg(long, default_value_t = 100_000)]
    containers: u64,
    /// How many short jobs run each day, in which there are 500 preemptions
    #[arg(long, default_value_t = 0)]
    jobs_per_day: u64,
    /// Measure at each of these numbers of preemptions. Each preemption comes with ten events
    #[arg(default_values_t = [100_000, 1_000_000])]
    preemptions: Vec<u64>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    #[allow(deprecated, reason = "it is the provider that the program uses")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let args = Args::parse();
    let writer = args.writer.as_ref().unwrap_or(&args.program);
    populate(&Service::start(writer, &args.database)?, args.containers).await?;
    let mut days = 0;
    for preemptions in &args.preemptions {
        let service = Service::start(writer, &args.database)?;
        while days < preemptions / PREEMPTIONS_PER_DAY {
            live_a_day(&service, days).await?;
            jobs::run_for_a_day(&service, days, args.jobs_per_day).await?;
            days += 1;
        }
        println!("{} preemptions, {} jobs", days * PREEMPTIONS_PER_DAY, days * args.jobs_per_day);
        println!("  CPU time of the writer: {:.1?}", service.cpu_time()?);
        drop(service);
        measure(&args).await?;
    }
    Ok(())
}

async fn populate(service: &Service, containers: u64) -> Result<()> {
    // A start logs the defaults.
    ensure!(
        service.get("events?after=1&limit=1").await?["items"] == json!([]),
        "the log is not empty"
    );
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
    Ok(())
}

async fn measure(args: &Args) -> Result<()> {
    let start_service = || Service::start(&args.program, &args.database);
    // After another release, a start reads the whole log until there is a new snapshot.
    let starts = if args.writer.is_some() { 1 } else { 5 };
    let (mut times, mut running) = (Vec::new(), None);
    for _ in 0..starts {
        drop(running.take());
        let began = Instant::now();
        running = Some(start_service()?);
        times.push(began.elapsed());
    }
    let service = running.expect("it was started");
    println!("  start: {:.1?}, with {:.1?} of CPU time", median(times), service.cpu_time()?);
    println!("  memory: {} MiB", service.resident_mebibytes()?);
    let last = service.get("events?order=desc&limit=1").await?["items"][0].take();
    println!("  events: {}", last["seq"]);

    let mut paths = Vec::from(PAGES.map(|filter| format!("preemptions?limit=100&{filter}")));
    if args.jobs_per_day > 0 {
        paths.extend(jobs::queries(serde_json::from_value(last["at"].clone())?));
    }
    // The queries take turns, so that other work on the machine slows them all alike.
    let mut times = vec![Vec::new(); paths.len()];
    for _ in 0..51 {
        for (path, times) in paths.iter().zip(&mut times) {
            let began = Instant::now();
            service.call("GET", path, "").await?;
            times.push(began.elapsed());
        }
    }
    for (path, times) in paths.iter().zip(times) {
        let reply = service.get(path).await?;
        let found = reply["items"].as_array().or(reply["groups"].as_array()).map_or(0, Vec::len);
        println!("  {found} of {path}: {:.1?}", median(times));
    }
    Ok(())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

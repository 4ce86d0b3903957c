//! Measures how long one tenant's small write takes while others load the service.

mod cluster;
mod loads;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use self::cluster::Cluster;
use self::loads::Load;
use crate::http::{Connection, request};
use crate::process::Process;
use crate::{quantile, sqlite};

/// A small write is due this often.
const PERIOD: Duration = Duration::from_millis(10);
const IDLE: Duration = Duration::from_secs(3);
const LOADED: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
pub struct Options {
    /// A load of `stall` to run. May be repeated [default: all]
    #[arg(long = "load", value_name = "NAME")]
    loads: Vec<Load>,
    /// Divide the sizes in `stall` by this, to try it out quickly
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=100))]
    shrink: u8,
}

pub async fn measure(program: &Path, Options { loads, shrink }: &Options) -> Result<()> {
    println!("\n| Load | Idle p99 | Loaded p99 | Ratio | Longest | Events | Victims | Peak |");
    println!("|---|---|---|---|---|---|---|---|");
    for load in if loads.is_empty() { Load::value_variants() } else { loads } {
        let folder = tempfile::tempdir()?;
        let service = Process::service(program, &sqlite(folder.path(), "stall"), &[])?;
        let cluster = Cluster::fill(service, load.occupants(), usize::from(*shrink)).await?;
        let service = &cluster.service;
        let idle = quantile(small_writes(service, IDLE, async { Ok(()) }).await?.0, 0.99);

        let running = load.prepare(&cluster, LOADED).await?;
        let before = service.logged().await?;
        let (delays, writes) = small_writes(service, LOADED, running).await?;
        let events = service.logged().await? - before - writes;
        let [p99, longest] = [0.99, 1.0].map(|fraction| quantile(delays.clone(), fraction));
        println!(
            "| `{}` | {idle:.1?} | {p99:.1?} | {:.1} | {longest:.1?} | {events} | {} | {} MB |",
            load.to_possible_value().expect("no load is hidden").get_name(),
            p99.div_duration_f64(idle),
            service.metric(|name| name.contains(r#"outcome="warned""#)).await?,
            service.peak_megabytes()?,
        );
    }
    Ok(())
}

/// Keeps changing the weight of an idle app for `length`, beside `load`. Returns the delays, and how
/// many writes were sent.
///
/// The writes that fall due during a stall are sent as one, and the delay of each counts from when
/// it was due. So a stall counts against every write that it holds up.
async fn small_writes(
    service: &Process,
    length: Duration,
    load: impl Future<Output = Result<()>>,
) -> Result<(Vec<Duration>, u64)> {
    let write = |weight| {
        request("PUT /v1/apps/small", &json!({"queue": "root.small", "weight": weight}).to_string())
    };
    let mut connection = Connection::open(service.address).await?;
    connection.call(&write(1)).await?;
    let writing = async {
        let mut due = Instant::now();
        let end = due + length;
        let (mut delays, mut writes) = (Vec::new(), 0);
        while due < end {
            if Instant::now() < due {
                sleep_until(due).await;
                due = Instant::now();
            }
            let sent = Instant::now();
            writes += 1;
            connection.call(&write(1 + writes)).await?;
            while due <= sent.min(end) {
                delays.push(due.elapsed());
                due += PERIOD;
            }
        }
        Ok((delays, writes))
    };
    Ok(tokio::try_join!(writing, load)?.0)
}

//! Measures the real program over HTTP, each figure beside its ceiling.
//!
//! `cargo bench --bench service`, on Linux. `docs/performance.md` has the figures and the method.

mod bare;
mod fleet;
mod http;
mod node;
mod process;
mod rates;
mod restart;
mod stall;

#[allow(dead_code)]
#[path = "../../tests/program/support/external/postgres.rs"]
mod postgres;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::fleet::Fleet;
use crate::postgres::Postgres;
use crate::process::Process;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// The program to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_evenhand"))]
    program: PathBuf,
    /// For how long the large cluster is measured
    #[arg(long, default_value_t = 60)]
    seconds: u32,
    #[command(flatten)]
    stall: stall::Options,
    /// Be the bare route
    #[arg(long, hide = true)]
    bare: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Heartbeats,
    Writes,
    Cluster,
    Restart,
    Stall,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if args.bare {
        return bare::serve();
    }
    // Each node needs a connection, both here and in the service.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    measure(&args)
}

/// Runs on one thread, since the load shares the cores with what it measures.
#[tokio::main(flavor = "current_thread")]
async fn measure(Args { parts, program, seconds, stall, .. }: &Args) -> Result<()> {
    let wants = |part| parts.is_empty() || parts.contains(&part);
    let folder = tempfile::tempdir()?;
    let serve = |database: &str| Process::service(program, database, &[]);
    if parts[..] != [Part::Stall] {
        println!("| Work | Evenhand | Ceiling | Ratio |\n|---|---|---|---|");
    }

    if wants(Part::Heartbeats) {
        rates::heartbeats(&serve(&sqlite(folder.path(), "heartbeats"))?).await?;
    }
    if wants(Part::Writes) {
        rates::writes("SQLite", &serve(&sqlite(folder.path(), "writes"))?).await?;
        if Postgres::is_configured() {
            let postgres = Postgres::private();
            rates::writes("Postgres", &serve(&durable_database(&postgres)?)?).await?;
        } else {
            eprintln!("skipped Postgres: {} is not set", postgres::VARIABLE);
        }
    }
    if wants(Part::Cluster) || wants(Part::Restart) {
        let database = sqlite(folder.path(), "cluster");
        let service = serve(&database)?;
        let fleet = Fleet::join(&service).await?;
        if wants(Part::Cluster) {
            fleet.run(&service, *seconds).await?;
        }
        drop(service);
        if wants(Part::Restart) {
            restart::measure(program, &database).await?;
        }
    }
    if wants(Part::Stall) {
        stall::measure(program, stall).await?;
    }
    Ok(())
}

fn sqlite(folder: &Path, name: &str) -> String {
    format!("sqlite://{}/{name}.db", folder.display())
}

/// Restarts the tests' server with `fsync` on, which they leave off, and makes a database on it.
fn durable_database(postgres: &Postgres) -> Result<String> {
    postgres.run("pg_ctl", "stop -D data");
    postgres.start("-c fsync=on");
    let url = postgres.database();
    ensure!(postgres.sql(&url, "SHOW fsync") == "on", "Postgres does not sync");
    Ok(url)
}

/// The value that `fraction` of them do not exceed.
fn quantile<T: Copy + PartialOrd>(values: impl IntoIterator<Item = T>, fraction: f64) -> T {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(|one, other| one.partial_cmp(other).expect("a measurement is a number"));
    values[((values.len() - 1) as f64 * fraction).ceil() as usize]
}

fn median<T: Copy + PartialOrd>(values: impl IntoIterator<Item = T>) -> T {
    quantile(values, 0.5)
}

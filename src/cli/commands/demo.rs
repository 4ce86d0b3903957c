//! `evenhand demo`: the real service, with simulated nodes and tenants calling it.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::cli::demo::{self, Story};
use crate::cli::signals;
use crate::client::Client;
use crate::cluster::{Span, limits};
use crate::server::auth::Access;
use crate::server::{Options, Server};
use crate::service::Mode;
use crate::sim::trace::{Format, Reading, Trace};
use crate::sim::{self, TraceJob, TraceTime};

const DEFAULT_PORT: u16 = 8080;
const CYCLE: Span = Span::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen [default: 127.0.0.1:8080, or any free port if that is taken]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Allow an address that is not loopback. Whoever connects can do everything
    #[arg(long)]
    no_auth: bool,
    /// An empty database in which to keep the log [default: a scratch file, removed on exit]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Stop when the story or the trace is over, instead of staying up
    #[arg(long)]
    exit: bool,

    /// Play this Philly trace (CSV: timestamp, duration, num_gpus, cluster) instead of the story
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Leave out jobs that arrive before this date, such as 2017-10-16
    #[arg(long, value_name = "DATE", requires = "trace")]
    from: Option<TraceTime>,
    /// Leave out jobs that arrive on or after this date
    #[arg(long, value_name = "DATE", requires = "trace")]
    to: Option<TraceTime>,
    /// How many nodes of 8 GPUs run the trace
    #[arg(long, default_value_t = 60, requires = "trace")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=limits::NODES as i64))]
    nodes: u32,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let jobs = args.trace.as_deref().map(|path| args.jobs(path)).transpose()?;
    let interrupted = signals::interrupted();
    let scratch = tempfile::tempdir().context("cannot make a scratch directory")?;
    let in_scratch = || format!("sqlite://{}", scratch.path().join("demo.db").display());
    let server = Server::start(Options {
        listen: args.listen.unwrap_or_else(free_address),
        database: args.database.clone().unwrap_or_else(in_scratch),
        access: Access::without_tokens(args.no_auth),
        advertise: None,
        config: None,
        snapshot_every: None,
        mode: if jobs.is_some() { Mode::Manual } else { Mode::Cycling(CYCLE.into()) },
    })
    .await?;
    let url = server.url();
    let outcome = tokio::select! {
        outcome = args.show(&url, jobs.as_deref()) => outcome,
        () = interrupted => Ok(()),
    };
    outcome.and(server.stop().await)
}

impl Args {
    fn jobs(&self, path: &Path) -> anyhow::Result<Vec<TraceJob>> {
        let node = sim::gpus(demo::GPUS_PER_NODE);
        let reading = Reading { format: Some(Format::Philly), node, ..Reading::default() };
        let mut trace = Trace::from_file(path, &reading)?;
        trace.cut(self.from, self.to)?;
        Ok(trace.jobs)
    }

    async fn show(&self, url: &str, jobs: Option<&[TraceJob]>) -> anyhow::Result<()> {
        let client = Client::new(url, None)?;
        // A new log has one event, which records the defaults.
        let is_empty = client.events_after(1).await?.is_empty();
        ensure!(is_empty, "--database already holds a log, and the demo needs an empty one");
        let mut story = Story::new(client.clone());
        match jobs {
            Some(jobs) => demo::play_trace(&client, jobs, self.nodes).await?,
            None => story.tell().await?,
        }
        if self.exit {
            return Ok(());
        }
        demo::show_links(&client, url).await?;
        story.keep_nodes_alive().await
    }
}

fn free_address() -> SocketAddr {
    let usual = SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_PORT));
    if TcpListener::bind(usual).is_ok() { usual } else { (Ipv4Addr::LOCALHOST, 0).into() }
}

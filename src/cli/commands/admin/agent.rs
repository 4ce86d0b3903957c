//! `evenhand agent` makes this machine a node.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use rustix::process::geteuid;

use crate::agent::output::Retention;
use crate::agent::work_dir::{self, WorkDir};
use crate::agent::{Agent, Gpus, Policy, machine};
use crate::cli::logging::{LogFormat, start_logging};
use crate::cli::remote::Connection;
use crate::cli::signals;
use crate::cluster::command::{Heartbeat, check_address};
use crate::cluster::{Labels, Name, Span};
use crate::support::input::amounts::{self, GPU, Offer};
use crate::support::quantity;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    service: Connection,
    /// The name of this node [default: the host name]
    #[arg(long, value_name = "NAME")]
    node: Option<Name>,
    /// The host name or IP address at which other nodes reach this one [default: the host name]
    #[arg(long, value_name = "HOST", value_parser = address)]
    address: Option<Name>,
    /// What to offer, such as memory=60GiB,vcores=16,gpu=4 or gpu=auto. Memory and cores are found if left out
    #[arg(long, value_name = "AMOUNTS", value_parser = amounts::offer)]
    capacity: Option<Offer>,
    /// Something that jobs may require, such as gpu_model=a100. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(Name, Name)>,
    /// The rack that it stands in
    #[arg(long, value_name = "NAME")]
    rack: Option<Name>,
    /// Where output and state are kept [default: under ~/.local/state/evenhand, or /var/lib/evenhand-agent with --run-as-submitter]
    #[arg(long, value_name = "DIRECTORY")]
    work_dir: Option<PathBuf>,
    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    retention: Retention,
    /// How long containers have between their warning and the kill when the agent is stopped
    #[arg(long, default_value = "2s", value_name = "DURATION")]
    stop_grace: Span,
    /// How to write the log lines on standard error. RUST_LOG sets their level
    #[arg(long, env = "EVENHAND_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args {
        service,
        node,
        address,
        capacity,
        labels,
        rack,
        work_dir,
        policy,
        retention,
        stop_grace,
        log_format,
    } = args;
    let interrupted = signals::interrupted();
    start_logging(log_format);
    if policy.run_as_submitter {
        ensure!(geteuid().is_root(), "--run-as-submitter needs root");
        ensure!(
            !std::env::args_os()
                .any(|it| it == "--token" || it.as_bytes().starts_with(b"--token=")),
            "every job could read --token from the list of processes; give it in EVENHAND_TOKEN"
        );
    }
    let client = service.client()?.loopback_only()?;
    let node = node.map_or_else(host_name, Ok)?;
    let address = address.or_else(|| host_name().ok().filter(|it| check_address(it).is_ok()));
    let Offer { mut amounts, finds_gpus } = capacity.unwrap_or_default();
    let gpu_count = amounts.entry(Name::known(GPU)).or_default();
    let gpus = if finds_gpus { Gpus::find() } else { Gpus::new(*gpu_count) }?;
    *gpu_count = gpus.count();
    let capacity = machine::capacity(amounts)?;
    let labels = each_once(labels)?;
    let path = work_dir.or_else(|| work_dir::usual(&node, client.address(), policy));
    let path = path.context("there is no home directory; give --work-dir")?;
    let work_dir = WorkDir::open(&path, policy)?;

    tracing::info!(%node, work_dir = %path.display(), "offering {}", quantity::resources(&capacity));
    let description = Heartbeat { capacity, address, labels, rack, ..Heartbeat::default() };
    let mut agent = Agent::new(client, node, description, gpus, policy, work_dir)?;
    agent.keep_output(retention)?;
    tokio::select! {
        served = agent.run() => served?,
        () = interrupted => {}
    }
    // A second signal cuts the grace short.
    let grace = tokio::time::timeout(stop_grace.into(), signals::interrupted());
    agent.stop(async { _ = grace.await }).await;
    Ok(())
}

fn host_name() -> anyhow::Result<Name> {
    let name = whoami::hostname().ok().and_then(|name| name.parse().ok());
    name.ok_or_else(|| anyhow!("cannot find this machine's name; give --node"))
}

fn address(text: &str) -> Result<Name, String> {
    check_address(text).and_then(|()| text.parse())
}

pub fn label(text: &str) -> Result<(Name, Name), String> {
    let (key, value) = text.split_once('=').ok_or("write a label as in gpu_model=a100")?;
    let part = |text: &str, what| text.trim().parse().map_err(|why| format!("its {what} {why}"));
    Ok((part(key, "key")?, part(value, "value")?))
}

/// Refuses a repeated key, and a value with a comma, which `submit` would split and so could never
/// ask for.
fn each_once(given: Vec<(Name, Name)>) -> anyhow::Result<Labels> {
    let mut labels = Labels::new();
    for (key, value) in given {
        ensure!(!value.contains(','), "--label {key} has a comma; give each label its own flag");
        ensure!(labels.insert(key.clone(), value).is_none(), "--label {key} is given twice");
    }
    Ok(labels)
}

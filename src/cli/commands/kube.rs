//! `evenhand kube` schedules the pods of a Kubernetes cluster, or observes it.

use std::path::PathBuf;
use std::time::Duration;

use crate::cli::hosting::{Hosting, base_url, host};
use crate::cli::{config_file, remote, signals};
use crate::kubernetes::{self, Connection, Observer, Options};
use crate::mirror::Mirror;
use crate::service::Mode;

/// The pause between two pictures of an observed cluster.
const OBSERVE_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// The cluster and the credentials [default: as kubectl finds them, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Use only the nodes that this selects, written as for `kubectl get nodes --selector`
    #[arg(long, env = "EVENHAND_NODE_SELECTOR", value_name = "SELECTOR")]
    node_selector: Option<String>,
    /// Schedule the pods that have this schedulerName. It also names the Lease
    #[arg(long, default_value = "evenhand", value_name = "NAME", conflicts_with = "observe")]
    scheduler_name: String,
    /// Where users reach the console, for the links in Events [default: --url]
    #[arg(long, env = "EVENHAND_CONSOLE_URL", value_name = "URL", value_parser = base_url)]
    console_url: Option<String>,
    #[command(flatten)]
    service: remote::Connection,
    /// Schedule nothing, and serve a read-only mirror of what another scheduler does
    #[arg(long, help_heading = "Observing")]
    observe: bool,
    /// The queues to judge it by [default: one for each namespace]
    #[arg(long, value_name = "FILE", requires = "observe", help_heading = "Observing")]
    config: Option<PathBuf>,
    /// Where the mirror's own log is kept: sqlite://FILE, created if missing, or postgres://...
    #[arg(
        long,
        env = "EVENHAND_DATABASE",
        default_value = "sqlite://evenhand-mirror.db",
        value_name = "URL",
        hide_env_values = true,
        help_heading = "Observing"
    )]
    database: String,
    #[command(flatten, next_help_heading = "Observing")]
    hosting: Hosting,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let connect = || Connection::open(args.kubeconfig.as_deref(), args.node_selector.clone());
    if args.observe {
        let config =
            args.config.as_deref().map(|file| config_file::read(file, None)).transpose()?;
        let config = config.unwrap_or_else(kubernetes::default_config);
        let options = args.hosting.options(args.database, Mode::Mirror)?;
        let observer = Observer::new(connect().await?);
        return host(options, async |service| {
            Ok(Mirror::new(service, observer, config, OBSERVE_EVERY).await?.run())
        })
        .await;
    }
    let stop = signals::interrupted();
    args.hosting.start_logging();
    let service = args.service.client()?.loopback_only()?;
    let console = args.console_url.as_deref().unwrap_or(service.address()).parse()?;
    let connection = connect().await?;
    kubernetes::schedule(
        Options { service, connection, scheduler_name: args.scheduler_name, console },
        stop,
    )
    .await
}

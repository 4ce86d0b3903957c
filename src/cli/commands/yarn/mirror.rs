//! `evenhand yarn mirror` serves a read-only mirror of a live YARN cluster.

use std::path::PathBuf;

use anyhow::ensure;
use url::Url;

use crate::cli::config_file;
use crate::cli::hosting::{Hosting, base_url, host};
use crate::cluster::Span;
use crate::mirror::Mirror;
use crate::service::Mode;
use crate::yarn::mirror::{ResourceManagers, YarnCluster};

#[derive(clap::Args)]
pub struct Args {
    /// The ResourceManager's web address, such as http://rm:8088. Name each one of an HA pair
    #[arg(
        long,
        env = "EVENHAND_RESOURCE_MANAGER",
        value_name = "URL",
        required = true,
        num_args = 1..,
        value_delimiter = ',',
        hide_env_values = true
    )]
    resource_manager: Vec<String>,
    /// The cluster's fair-scheduler.xml or capacity-scheduler.xml, or a TOML configuration
    #[arg(long, env = "EVENHAND_CONFIG", value_name = "FILE")]
    config: PathBuf,
    /// The cluster's yarn-site.xml
    #[arg(long, env = "EVENHAND_SITE", value_name = "FILE")]
    site: Option<PathBuf>,
    /// The pause between polls
    #[arg(long, env = "EVENHAND_POLL", default_value = "5s", value_name = "DURATION")]
    poll: Span,
    /// How long one call to the ResourceManager may take. A whole poll may take ten times that
    #[arg(long, env = "EVENHAND_YARN_TIMEOUT", default_value = "30s", value_name = "DURATION")]
    timeout: Span,
    /// The user to call as, under Hadoop's simple authentication. It must be able to view all apps
    #[arg(long, env = "EVENHAND_YARN_USER", value_name = "NAME")]
    user: Option<String>,
    /// A file of `Name: value` headers to send, such as a Cookie. It is read before each poll
    #[arg(long, env = "EVENHAND_YARN_HEADERS", value_name = "FILE")]
    headers: Option<PathBuf>,
    /// Where the mirror's own log is kept: sqlite://FILE, created if missing, or postgres://...
    #[arg(
        long,
        env = "EVENHAND_DATABASE",
        default_value = "sqlite://evenhand-mirror.db",
        value_name = "URL",
        hide_env_values = true
    )]
    database: String,
    #[command(flatten)]
    hosting: Hosting,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args { resource_manager, config, site, poll, timeout, user, headers, database, hosting } =
        args;
    ensure!(poll.min(timeout) > Span::ZERO, "--poll and --timeout must be longer than 0s");
    let addresses = resource_manager.iter().map(|it| address(it)).collect::<Result<_, _>>()?;
    let resource_managers = ResourceManagers::new(addresses, user, headers, timeout.into())?;
    let config = config_file::read(&config, site.as_deref())?;
    let options = hosting.options(database, Mode::Mirror)?;
    host(options, async |service| {
        Ok(Mirror::new(service, YarnCluster::new(resource_managers), config, poll.into())
            .await?
            .run())
    })
    .await
}

/// The address is not left to clap, which would repeat a password in its error message.
fn address(text: &str) -> anyhow::Result<Url> {
    let why = "--resource-manager must look like http://rm:8088, with no user, query or fragment";
    Ok(base_url(text).map_err(|_| anyhow::anyhow!(why))?.parse()?)
}

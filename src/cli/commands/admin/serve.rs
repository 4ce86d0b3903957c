//! `evenhand serve` runs the scheduler and its REST API.

use std::path::PathBuf;

use anyhow::ensure;
use clap::builder::BoolishValueParser;

use crate::cli::config_file;
use crate::cli::database::Database;
use crate::cli::hosting::{Hosting, base_url, host};
use crate::cluster::Span;
use crate::server::Options;
use crate::service::Mode;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: Database,
    /// The URL of this instance, to which standbys redirect writes while it leads
    #[arg(long, env = "EVENHAND_ADVERTISE", value_name = "URL", value_parser = base_url)]
    #[arg(hide_env_values = true)]
    advertise: Option<String>,
    /// A configuration in TOML or YARN's XML, applied if it differs from the file last applied this way
    #[arg(long, env = "EVENHAND_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// How often a cycle runs
    #[arg(long, env = "EVENHAND_CYCLE", default_value = "500ms", value_name = "DURATION")]
    cycle: Span,
    /// Run cycles only on POST /v1/plans, and move time only on POST /v1/clock
    #[arg(long, env = "EVENHAND_MANUAL", value_parser = BoolishValueParser::new())]
    manual: bool,
    #[command(flatten)]
    hosting: Hosting,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args { database: Database { database }, advertise, config, cycle, manual, hosting } = args;
    ensure!(cycle > Span::ZERO, "--cycle must be longer than 0s");
    let config = config.as_deref().map(|file| config_file::read(file, None)).transpose()?;
    let mode = if manual { Mode::Manual } else { Mode::Cycling(cycle.into()) };
    let options = Options { advertise, config, ..hosting.options(database, mode)? };
    host(options, async |_| Ok(std::future::pending())).await
}

//! `evenhand yarn convert` prints a YARN scheduler's XML as a configuration.

use std::path::PathBuf;

use crate::cli::config_file;
use crate::support::terminal;
use crate::yarn::convert::to_toml;

#[derive(clap::Args)]
pub struct Args {
    /// A fair-scheduler.xml or a capacity-scheduler.xml
    file: PathBuf,
    /// The cluster's yarn-site.xml, which says whether YARN preempts
    #[arg(long, value_name = "FILE")]
    site: Option<PathBuf>,
    /// Print the body for PUT /v1/config in place of TOML
    #[arg(long)]
    json: bool,
}

pub fn run(Args { file, site, json }: Args) -> anyhow::Result<()> {
    let config = config_file::read(&file, site.as_deref())?;
    if json { terminal::json(&config) } else { terminal::line(to_toml(&config)?.trim_end()) }
}

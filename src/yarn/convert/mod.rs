//! Turns a `fair-scheduler.xml` or a `capacity-scheduler.xml` into our configuration.
//!
//! Every setting is taken out of a [`setting::Unread`] by the code that knows it. Whatever is left
//! there gets a warning, so nothing can be dropped in silence.

mod capacity;
mod defaults;
mod diagnostics;
mod fair;
mod queues;
mod setting;
mod site;
mod summary;
mod write;
mod xml;

use self::diagnostics::{Result, Unconvertible};
pub use self::diagnostics::{Source, Warning};
use self::queues::{child_name, declare, queue_name};
use self::site::Site;
pub use self::write::to_toml;
use crate::cluster::Config;

/// A YARN file as a configuration.
pub struct Converted {
    pub config: Config,
    /// What has no counterpart, or is read differently, in the order of the file.
    pub warnings: Vec<Warning>,
}

/// `site` is the cluster's `yarn-site.xml`.
pub fn convert(scheduler: &str, site: Option<&str>) -> Result<Converted> {
    let mut warnings = Vec::new();
    let top = xml::parse(scheduler, Source::Scheduler)?;
    let site_top = site.map(|text| xml::parse(text, Source::Site)).transpose()?;
    let mut site = Site::read(site_top.as_ref(), &mut warnings)?;
    let mut config = match top.name.as_str() {
        "allocations" => fair::convert(&top, &mut site, &mut warnings)?,
        "configuration" => capacity::convert(&top, &mut site, &mut warnings)?,
        _ => return Err(top.refuse("the top element must be <allocations> or <configuration>")),
    };
    site.finish(&mut config, &mut warnings)?;
    defaults::write_out(&mut config).map_err(|why| top.refuse(why))?;
    Ok(Converted { config, warnings: summary::summarize(warnings) })
}

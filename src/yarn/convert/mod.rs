//! Turning a `fair-scheduler.xml` or a `capacity-scheduler.xml` into our configuration.
//!
//! Every setting is taken out of a [`setting::Unread`] by the code that knows it. Whatever is left
//! there gets a warning, so nothing can be dropped in silence.

mod capacity;
mod defaults;
mod fair;
mod setting;
mod site;
mod write;
mod xml;

use serde::Serialize;
use utoipa::ToSchema;

use crate::cluster::config::queue_mapping::{Rule, RuleKind};
use crate::cluster::config::{QueueConfig, check_queue_name, full_name};
use crate::cluster::{Config, Name, limits};
use crate::support::input::BadInput;
use setting::Setting;
use site::Site;
pub use write::to_toml;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Scheduler,
    Site,
}

/// A YARN file as a configuration.
pub struct Converted {
    pub config: Config,
    /// What has no counterpart, or is read differently, in the order of the file.
    pub warnings: Vec<Warning>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[schema(as = ConversionWarning)]
pub struct Warning {
    #[serde(skip)]
    pub source: Source,
    pub line: usize,
    pub text: String,
}

#[derive(Debug)]
pub struct Unconvertible {
    pub source: Source,
    pub why: BadInput,
}

type Result<T> = std::result::Result<T, Unconvertible>;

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
    warnings.sort();
    warnings.dedup();
    Ok(Converted { config, warnings })
}

/// The full name of the queue that `setting` declares under `parent`.
fn child_name(parent: &str, child: &str, setting: &Setting) -> Result<Name> {
    if child.is_empty() || child.contains('.') {
        return Err(setting.refuse("a queue needs a name, with no dot in it"));
    }
    queue_name(&format!("{parent}.{child}"), setting)
}

/// YARN adds a missing `root.`.
fn queue_name(written: &str, setting: &Setting) -> Result<Name> {
    let name = full_name(written);
    check_queue_name("the queue's name", &name).map_err(|why| setting.refuse(why))?;
    name.parse().map_err(|why| setting.refuse(format!("the queue's name {why}")))
}

fn declare(config: &mut Config, name: &Name, queue: QueueConfig, at: &Setting) -> Result<()> {
    if config.queues.len() == limits::QUEUES {
        return Err(at.refuse(format!("there are more than {} queues", limits::QUEUES)));
    }
    config.queues.insert(name.clone(), queue);
    Ok(())
}

fn rule(rule: RuleKind, create: bool) -> Rule {
    Rule { rule, create, queue: None, parent: None }
}

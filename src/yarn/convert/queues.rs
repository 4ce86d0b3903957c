//! Names and declares queues, for both schedulers' files.

use super::Result;
use super::setting::Setting;
use crate::cluster::config::{QueueConfig, check_queue_name, full_name};
use crate::cluster::{Config, Name, limits};

/// Returns the full name of the queue that `setting` declares under `parent`.
pub fn child_name(parent: &str, child: &str, setting: &Setting) -> Result<Name> {
    if child.is_empty() || child.contains('.') {
        return Err(setting.refuse("a queue needs a name, with no dot in it"));
    }
    queue_name(&format!("{parent}.{child}"), setting)
}

/// Validates a queue's name, after adding a missing `root.` as YARN does.
pub fn queue_name(written: &str, setting: &Setting) -> Result<Name> {
    let name = full_name(written);
    check_queue_name("the queue's name", &name).map_err(|why| setting.refuse(why))?;
    name.parse().map_err(|why| setting.refuse(format!("the queue's name {why}")))
}

pub fn declare(config: &mut Config, name: &Name, queue: QueueConfig, at: &Setting) -> Result<()> {
    if config.queues.len() == limits::QUEUES {
        return Err(at.refuse(format!("there are more than {} queues", limits::QUEUES)));
    }
    config.queues.insert(name.clone(), queue);
    Ok(())
}

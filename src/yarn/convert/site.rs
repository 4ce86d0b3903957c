//! Reads what `yarn-site.xml` adds to either scheduler's file.

use super::setting::{NO_COUNTERPART, Setting, Unread};
use super::{Result, Warning};
use crate::cluster::{Config, MEMORY, Name, Timeout, VCORES, limits};
use crate::support::input::amounts::GPU;
use crate::yarn::resource_name::from_yarn;

/// Only unread keys with these prefixes get a warning. The rest are about addresses, logs and the
/// like.
const ABOUT_SCHEDULING: [&str; 4] = [
    "yarn.scheduler.",
    "yarn.resource-types.",
    "yarn.resourcemanager.monitor.capacity.",
    "yarn.resourcemanager.scheduler.monitor.",
];

pub struct Site {
    pub is_given: bool,
    pub unread: Unread,
    /// The resources that a percentage covers when it names none.
    pub resources: Vec<Name>,
}

impl Site {
    pub fn read(top: Option<&Setting>, warnings: &mut Vec<Warning>) -> Result<Self> {
        let mut unread = match top {
            Some(top) if top.name == "configuration" => Unread::properties(top, warnings),
            Some(top) => return Err(top.refuse("a yarn-site.xml begins with <configuration>")),
            None => Unread::default(),
        };
        // GPUs are often declared in a file that we are not shown, resource-types.xml.
        let mut resources = [MEMORY, VCORES, GPU].map(Name::known).to_vec();
        if let Some(types) = unread.take("yarn.resource-types") {
            for name in types.items() {
                let name = types.name_of("resource", from_yarn(name))?;
                if !resources.contains(&name) {
                    resources.push(name);
                }
                if resources.len() > limits::RESOURCE_NAMES {
                    return Err(
                        types.refuse(format!("has more than {} names", limits::RESOURCE_NAMES))
                    );
                }
            }
        }
        Ok(Self { is_given: top.is_some(), unread, resources })
    }

    pub fn expect_scheduler(&mut self, class: &str, warnings: &mut Vec<Warning>) {
        let named = self.unread.take("yarn.resourcemanager.scheduler.class");
        if let Some(other) = named.filter(|named| !named.value.ends_with(class)) {
            warnings.push(other.warning(format!("is not {class}, whose file was converted")));
        }
    }

    pub fn finish(mut self, config: &mut Config, warnings: &mut Vec<Warning>) -> Result<()> {
        for (key, timeout) in [
            ("yarn.nm.liveness-monitor.expiry-interval-ms", &mut config.node_timeout),
            (
                "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms",
                &mut config.start_timeout,
            ),
        ] {
            *timeout = self.unread.read(key, Setting::millis)?.map_or(*timeout, Timeout::after);
        }
        let matters = |it: &&Setting| ABOUT_SCHEDULING.iter().any(|key| it.name.starts_with(key));
        warnings.extend(self.unread.iter().filter(matters).map(|it| it.warning(NO_COUNTERPART)));
        Ok(())
    }
}

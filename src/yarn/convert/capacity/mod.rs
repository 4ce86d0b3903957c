//! Converts the queue tree and the limits of a `capacity-scheduler.xml`.

mod guarantee;
mod mappings;
mod monitor;

use super::setting::{NO_ACLS, NO_COUNTERPART, Setting, Unread};
use super::site::Site;
use super::{Result, Warning, child_name, declare, defaults};
use crate::cluster::config::{QueueConfig, ROOT, UserConfig};
use crate::cluster::{Bound, Bounds, Config, MEMORY, Name, Policy, VCORES};
use guarantee::Allotment;

const PREFIX: &str = "yarn.scheduler.capacity.";
const NO_USER_LIMITS: &str = "there are no user limits here: one user may fill a queue to its \
    maximum, where YARN by default stops at its capacity";

struct CapacityConverter<'a> {
    config: Config,
    unread: Unread,
    warnings: &'a mut Vec<Warning>,
    /// This is `fair` if the resource calculator counts memory alone, and otherwise `drf`.
    policy: Policy,
    /// The resources that a percentage or a weight covers.
    resources: Vec<Name>,
    max_running_apps: Option<u32>,
    max_master_share: f64,
    /// Whether any parent creates queues on demand.
    creates_queues: bool,
}

pub fn convert(top: &Setting, site: &mut Site, warnings: &mut Vec<Warning>) -> Result<Config> {
    site.expect_scheduler("CapacityScheduler", warnings);
    let mut converter = CapacityConverter::new(top, site, warnings)?;
    let everything = converter.resources.iter().map(|name| (name.clone(), Bound::Percent(100.0)));
    let everything = Bounds(everything.collect());
    let root = Allotment { weight: 1.0, min: everything.clone() };
    converter.read_queue(&Name::known(ROOT), top, root, &everything)?;
    converter.read_users()?;
    converter.read_mappings()?;
    monitor::read(top, site, &mut converter.config, converter.warnings)?;
    converter.warnings.push(top.note(NO_USER_LIMITS));
    converter.warn_of_unread();
    Ok(converter.config)
}

fn key(queue: &str, name: &str) -> String {
    format!("{PREFIX}{queue}.{name}")
}

fn global(name: &str) -> String {
    format!("{PREFIX}{name}")
}

impl<'a> CapacityConverter<'a> {
    fn new(top: &Setting, site: &Site, warnings: &'a mut Vec<Warning>) -> Result<Self> {
        let mut unread = Unread::properties(top, warnings);
        if !unread.iter().any(|property| property.name.starts_with(PREFIX)) {
            let why =
                format!("is no capacity-scheduler.xml, as no name in it begins with {PREFIX}");
            return Err(top.refuse(why.trim_end_matches('.')));
        }
        let calculator = unread.take(&global("resource-calculator"));
        let is = |class| calculator.as_ref().is_some_and(|it| it.value.ends_with(class));
        let (policy, resources) = if is("DominantResourceCalculator") {
            (Policy::Drf, site.resources.clone())
        } else {
            (Policy::Fair, vec![Name::known(MEMORY)])
        };
        if policy == Policy::Fair && !is("DefaultResourceCalculator") {
            warnings
                .extend(calculator.map(|it| it.warning(format!("this class {NO_COUNTERPART}"))));
        }
        // That calculator fills a node by memory, however many cores its containers ask for.
        let ignored_resources = (policy == Policy::Fair).then(|| Name::known(VCORES));
        let ignored_resources = ignored_resources.into_iter().collect();
        Ok(Self {
            max_running_apps: unread.read(&global("max-parallel-apps"), |it| it.count(warnings))?,
            max_master_share: unread
                .read(&global("maximum-am-resource-percent"), |it| it.master_share(warnings))?
                .unwrap_or(0.1),
            config: Config { ignored_resources, ..defaults::cluster() },
            creates_queues: false,
            unread,
            warnings,
            policy,
            resources,
        })
    }

    /// `listed` is where the queue is named, and `ceiling` is its parent's maximum.
    fn read_queue(
        &mut self,
        name: &Name,
        listed: &Setting,
        allotment: Allotment,
        ceiling: &Bounds,
    ) -> Result<()> {
        let list = self.unread.take(&key(name, "queues"));
        let children = list.as_ref().map(|it| children(name, it)).transpose()?.unwrap_or_default();
        let is_root = &**name == ROOT;
        if is_root {
            self.check_root(listed, children.is_empty());
        }
        let is_parent = self.auto_creates_queues(name) || is_root || !children.is_empty();
        let max = self.maximum(name, &allotment.min, ceiling)?;
        let queue = QueueConfig {
            weight: Some(allotment.weight),
            min: (!is_root).then(|| allotment.min.clone()),
            max: Some(max.clone()),
            parent: (is_parent && !is_root && children.is_empty()).then_some(true),
            ..self.plain_settings(name, is_parent)?
        };
        declare(&mut self.config, name, queue, listed)?;

        let Some(list) = list else { return Ok(()) };
        let ceiling = Bounds(ceiling.0.clone().into_iter().chain(max.0).collect());
        let allotments = self.divide(&allotment.min, &children, &list)?;
        let mut children = children.iter().zip(allotments);
        children
            .try_for_each(|(child, allotment)| self.read_queue(child, &list, allotment, &ceiling))
    }

    fn check_root(&mut self, top: &Setting, is_bare: bool) {
        let capacity = self.unread.take(&key(ROOT, "capacity"));
        if let Some(other) = capacity.filter(|it| it.number().ok() != Some(100.0)) {
            self.warnings.push(other.warning("is ignored, as root always has the whole cluster"));
        }
        if is_bare {
            let why = "root lists no queues, which YARN refuses; here it has root.default";
            self.warnings.push(top.note(why));
        }
    }

    fn auto_creates_queues(&mut self, queue: &str) -> bool {
        let switches = ["auto-create-child-queue.enabled", "auto-queue-creation-v2.enabled"];
        let switches = switches.map(|name| self.unread.take(&key(queue, name)));
        let Some(on) = switches.iter().flatten().find(|it| it.flag(self.warnings)) else {
            return false;
        };
        self.warnings
            .push(on.warning("queues are made on demand below every parent, not only this"));
        self.creates_queues = true;
        true
    }

    fn plain_settings(&mut self, queue: &str, is_parent: bool) -> Result<QueueConfig> {
        let state =
            self.unread.read(&key(queue, "state"), |it| match &*it.value.to_ascii_uppercase() {
                "RUNNING" => Ok(false),
                "STOPPED" | "DRAINING" => Ok(true),
                _ => Err(it.is_not("RUNNING or STOPPED")),
            })?;
        let mut max_master_share = None;
        if !is_parent {
            let key = key(queue, "maximum-am-resource-percent");
            max_master_share = self.unread.read(&key, |it| it.master_share(self.warnings))?;
        }
        Ok(QueueConfig {
            policy: Some(if is_parent { self.policy } else { self.leaf_policy(queue) }),
            preemptable: self
                .unread
                .flag(&key(queue, "disable_preemption"), self.warnings)
                .map(|is_disabled| !is_disabled),
            max_running_apps: self
                .unread
                .read(&key(queue, "max-parallel-apps"), |it| it.count(self.warnings))?
                .or(self.max_running_apps),
            stopped: state.filter(|&is_stopped| is_stopped),
            max_master_share: max_master_share.or(Some(self.max_master_share)),
            ..QueueConfig::default()
        })
    }

    fn leaf_policy(&mut self, queue: &str) -> Policy {
        let Some(setting) = self.unread.take(&key(queue, "ordering-policy")) else {
            return Policy::Fifo;
        };
        match setting.value.rsplit('.').next().unwrap_or_default() {
            "fair" | "FairOrderingPolicy" => return self.policy,
            "fifo" | "FifoOrderingPolicy" => {}
            _ => self.warnings.push(setting.warning("has no counterpart, and is read as fifo")),
        }
        Policy::Fifo
    }

    fn read_users(&mut self) -> Result<()> {
        self.config.max_running_apps_per_user =
            self.unread.read(&global("user.max-parallel-apps"), |it| it.count(self.warnings))?;
        let prefix = global("user.");
        let suffix = ".max-parallel-apps";
        let users = self.unread.iter().filter_map(|property| {
            let user = property.name.strip_prefix(&prefix)?.strip_suffix(suffix)?;
            Some(property.name_of("user", user))
        });
        for user in users.collect::<Result<Vec<_>>>()? {
            let key = format!("{prefix}{user}{suffix}");
            let max_running_apps = self.unread.read(&key, |it| it.count(self.warnings))?;
            self.config.users.insert(user, UserConfig { max_running_apps });
        }
        Ok(())
    }

    fn warn_of_unread(&mut self) {
        for property in self.unread.iter() {
            let path = property.name.strip_prefix(PREFIX).and_then(|it| it.rsplit_once('.'));
            self.warnings.push(property.warning(match path {
                Some((_, name)) if name.starts_with("acl_") => NO_ACLS,
                Some((queue, _)) if self.is_unlisted(queue) => {
                    "is for a queue that its parent does not list, and is ignored"
                }
                _ => NO_COUNTERPART,
            }));
        }
    }

    /// Whether `path` names a queue that was not declared. A property's own name may have dots too,
    /// but then it also has hyphens.
    fn is_unlisted(&self, path: &str) -> bool {
        path.starts_with("root.") && !path.contains('-') && !self.config.queues.contains_key(path)
    }
}

fn children(parent: &str, list: &Setting) -> Result<Vec<Name>> {
    let names = list.items().map(|child| child_name(parent, child, list));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.sort();
    names.dedup();
    Ok(names)
}

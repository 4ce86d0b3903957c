//! Converts the top-level settings of a `fair-scheduler.xml`, and its keys in `yarn-site.xml`.

mod placement;
mod queue;
mod resources;

use super::setting::{IGNORED, NO_ACLS, NO_COUNTERPART, Setting, Unread};
use super::site::Site;
use super::{Result, Warning, defaults};
use crate::cluster::config::{QueueConfig, ROOT, UserConfig};
use crate::cluster::{Bounds, Config, Name, Policy, Span, Timeout, limits};

const NO_SITE: &str = "no yarn-site.xml was read, so preemption is left enabled, from YARN's \
    default of 80% utilization; in YARN it is off unless that file turns it on";
const NEVER: &str = "no preemption timeout is set, and YARN's default is never, so nothing will \
    be preempted; set fair_share_timeout or min_share_timeout to change that";
const OFF: &str = "yarn-site.xml does not turn preemption on, so nothing will be preempted";

struct FairConverter<'a> {
    config: Config,
    defaults: QueueDefaults,
    site: &'a mut Site,
    warnings: &'a mut Vec<Warning>,
    /// The warning about maximums in the old spelling is given only once.
    warned_of_old_maximum: bool,
}

/// The file's defaults for every queue. They apply whatever the queue's parent has.
#[derive(Default)]
struct QueueDefaults {
    policy: Option<Policy>,
    max: Option<Bounds>,
    max_running_apps: Option<u32>,
    max_master_share: Option<f64>,
}

pub fn convert(top: &Setting, site: &mut Site, warnings: &mut Vec<Warning>) -> Result<Config> {
    site.expect_scheduler("FairScheduler", warnings);
    warnings.extend(top.ignored_content(&[]));
    let config = defaults::cluster();
    let defaults = QueueDefaults::default();
    let mut fair = FairConverter { config, defaults, site, warnings, warned_of_old_maximum: false };
    let mut unread = fair.settings_in(&[top], |name| matches!(name, "queue" | "pool" | "user"));
    fair.read_defaults(&mut unread)?;
    fair.read_queues(top)?;
    fair.read_preemption(top, &mut unread)?;
    fair.read_users(top, &mut unread)?;
    fair.read_placement(unread.take("queuePlacementPolicy"))?;
    fair.warn_of_unread(&unread);
    Ok(fair.config)
}

impl FairConverter<'_> {
    /// Collects the children of `elements` under their current names, except the nested elements
    /// that are read elsewhere.
    fn settings_in(&mut self, elements: &[&Setting], is_nested: fn(&str) -> bool) -> Unread {
        let mut unread = Unread::default();
        let children = elements.iter().flat_map(|element| &element.children);
        for setting in children.filter(|child| !is_nested(&child.name)) {
            let name = match setting.name.as_str() {
                "schedulingMode" => "schedulingPolicy",
                "defaultQueueSchedulingMode" => "defaultQueueSchedulingPolicy",
                name => name,
            };
            if !setting.value.is_empty() && name != "queuePlacementPolicy" {
                let extras = setting.attributes.iter().chain(&setting.children);
                self.warnings.extend(extras.map(|it| it.warning(IGNORED)));
            }
            unread.put(name, setting.clone(), self.warnings);
        }
        unread
    }

    fn warn_of_unread(&mut self, unread: &Unread) {
        self.warnings.extend(unread.iter().map(|setting| {
            setting.warning(match setting.name.as_str() {
                "aclSubmitApps" | "aclAdministerApps" => NO_ACLS,
                "maxContainerAllocation"
                | "aclAdministerReservations"
                | "aclListReservations"
                | "aclSubmitReservations"
                | "reservation-agent"
                | "reservation-policy"
                | "reservation-planner" => NO_COUNTERPART,
                _ => IGNORED,
            })
        }));
    }

    fn read_defaults(&mut self, unread: &mut Unread) -> Result<()> {
        let policy = unread.take("defaultQueueSchedulingPolicy");
        self.defaults = QueueDefaults {
            policy: policy.as_ref().map(|it| self.policy(it)).transpose()?.flatten(),
            max: unread.read("queueMaxResourcesDefault", |it| self.maximum(it))?,
            max_running_apps: unread.read("queueMaxAppsDefault", |it| it.count(self.warnings))?,
            max_master_share: unread
                .read("queueMaxAMShareDefault", |it| it.master_share(self.warnings))?,
        };
        if let (Some(setting), Some(Policy::Fifo)) = (policy, self.defaults.policy) {
            let why = "YARN refuses fifo here; it goes to the leaves, and parents are fair";
            self.warnings.push(setting.warning(why));
        }
        Ok(())
    }

    fn read_preemption(&mut self, top: &Setting, unread: &mut Unread) -> Result<()> {
        let mut fair = unread.take("defaultFairSharePreemptionTimeout");
        if let Some(alias) = unread.take("fairSharePreemptionTimeout") {
            let line = fair.get_or_insert(alias.clone()).line;
            if fair.as_ref().is_some_and(|winner| winner.name != alias.name) {
                self.warnings.push(alias.warning(format!("gives way to the one on line {line}")));
            }
        }
        let fair = fair.map(|it| self.timeout(&it)).transpose()?;
        let min = unread.read("defaultMinSharePreemptionTimeout", |it| self.timeout(it))?;
        let threshold =
            unread.read("defaultFairSharePreemptionThreshold", |it| it.fraction(self.warnings))?;
        let grace = self.read_site()?;

        let root = self.config.queues.entry(Name::known(ROOT)).or_default();
        root.fair_share_timeout = root.fair_share_timeout.or(fair);
        root.min_share_timeout = root.min_share_timeout.or(min);
        root.fair_share_threshold = root.fair_share_threshold.or(threshold);
        root.grace = grace;

        let timeouts = |it: &QueueConfig| [it.fair_share_timeout, it.min_share_timeout];
        let never =
            self.config.queues.values().flat_map(timeouts).flatten().all(|it| it.0.is_none());
        let notes = [
            (never, NEVER),
            (!self.site.is_given, NO_SITE),
            (!self.config.preemption.enabled, OFF),
        ];
        self.warnings.extend(notes.iter().filter(|(is_so, _)| *is_so).map(|(_, it)| top.note(it)));
        Ok(())
    }

    /// Sets the cluster's preemption switches, and returns the victims' grace.
    fn read_site(&mut self) -> Result<Option<Span>> {
        let key = |name| format!("yarn.scheduler.fair.{name}");
        let site = &mut self.site.unread;
        let preemption = &mut self.config.preemption;
        site.take(&key("allocation.file"));
        preemption.enabled =
            site.flag(&key("preemption"), self.warnings).unwrap_or(!self.site.is_given);
        preemption.protect_masters = site.flag(&key("am.preemption"), self.warnings) == Some(false);
        preemption.utilization_threshold = site
            .read(&key("preemption.cluster-utilization-threshold"), |it| {
                it.fraction(self.warnings)
            })?
            .unwrap_or(0.8);
        site.read(&key("waitTimeBeforeKill"), Setting::millis)
    }

    fn read_users(&mut self, top: &Setting, unread: &mut Unread) -> Result<()> {
        self.config.max_running_apps_per_user =
            unread.read("userMaxAppsDefault", |it| it.count(self.warnings))?;
        for user in top.children.iter().filter(|child| child.name == "user") {
            let name = user.name_of("user", user.attribute("name").map_or("", |it| &it.value))?;
            self.warnings.extend(user.ignored_content(&["name"]));
            let mut unread = self.settings_in(&[user], |_| false);
            let max_running_apps = unread.read("maxRunningApps", |it| it.count(self.warnings))?;
            if max_running_apps.is_some()
                && self.config.users.insert(name, UserConfig { max_running_apps }).is_some()
            {
                self.warnings.push(user.warning("replaces the earlier limit of this user"));
            }
            self.warn_of_unread(&unread);
        }
        Ok(())
    }

    /// Returns `None` for a custom policy class.
    fn policy(&mut self, setting: &Setting) -> Result<Option<Policy>> {
        let name = setting.value.to_lowercase();
        Ok(match name.rsplit('.').next().unwrap_or_default() {
            "fair" | "fairsharepolicy" => Some(Policy::Fair),
            "drf" | "dominantresourcefairnesspolicy" => Some(Policy::Drf),
            "fifo" | "fifopolicy" => Some(Policy::Fifo),
            _ if name.contains('.') => {
                self.warnings.push(setting.warning(format!("this class {NO_COUNTERPART}")));
                None
            }
            _ => return Err(setting.is_not("fair, drf or fifo")),
        })
    }

    fn timeout(&mut self, setting: &Setting) -> Result<Timeout> {
        const LONGEST: i64 = limits::DURATION_DAYS * Span::DAY.millis() / 1000;
        let (timeout, why) = match setting.whole()? {
            seconds @ 0..=LONGEST => return Ok(Timeout::after(Span::seconds(seconds))),
            ..0 => (Timeout::after(Span::ZERO), "a negative timeout means at once, as in YARN"),
            i64::MAX => (Timeout::NEVER, "is read as never; in YARN it overflows to mean at once"),
            _ => (Timeout::NEVER, "is so long that it is read as never"),
        };
        self.warnings.push(setting.warning(why));
        Ok(timeout)
    }
}

//! Converts the settings of the Capacity Scheduler's preemption monitor, which are in
//! `yarn-site.xml`.

use crate::cluster::config::ROOT;
use crate::cluster::{Config, Floor, Name, Span, Timeout};
use crate::yarn::convert::setting::Setting;
use crate::yarn::convert::site::Site;
use crate::yarn::convert::{Result, Warning};

const NO_SITE: &str = "no yarn-site.xml was read, and YARN's default is never to preempt, so both \
    timeouts are never; set min_share_timeout to enforce the capacities";
const OFF: &str = "yarn-site.xml does not have the monitor preempt, so nothing will be preempted";

fn key(name: &str) -> String {
    format!("yarn.resourcemanager.monitor.capacity.preemption.{name}")
}

pub fn read(
    top: &Setting,
    site: &mut Site,
    config: &mut Config,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let unread = &mut site.unread;
    let mut is_on = |key: &str| unread.flag(key, warnings) == Some(true);
    let monitors = is_on("yarn.resourcemanager.scheduler.monitor.enable");
    let only_observes = is_on(&key("observe_only"));
    let within_queues = is_on(&key("intra-queue-preemption.enabled"));
    let balances = is_on(&key("preemption-to-balance-queue-after-satisfied.enabled"));
    let interval = unread.read(&key("monitoring_interval"), Setting::millis)?;
    let one_round = Timeout::after(interval.unwrap_or(Span::seconds(3)));
    let if_so = |is_so| Some(if monitors && is_so { one_round } else { Timeout::NEVER });

    let root = config.queues.entry(Name::known(ROOT)).or_default();
    root.min_share_timeout = if_so(true);
    root.fair_share_timeout = if_so(within_queues || balances);
    // Apps starve only by the fair-share timeout, so without one there is nothing to turn off.
    root.preempt_within_leaf = (monitors && balances && !within_queues).then_some(false);
    root.grace = unread.read(&key("max_wait_before_kill"), Setting::millis)?;
    // The monitor takes from a queue that is over its capacity, whatever its apps' shares.
    root.floor = Some(Floor::Queue);
    config.preemption.enabled = !site.is_given || monitors;
    config.preemption.observe_only = monitors && only_observes;

    let policies = unread.take("yarn.resourcemanager.scheduler.monitor.policies");
    let is_usual = |class: &str| class.ends_with("ProportionalCapacityPreemptionPolicy");
    if let Some(policies) = policies.filter(|it| !it.items().all(is_usual)) {
        warnings.push(policies.warning("is read as ProportionalCapacityPreemptionPolicy alone"));
    }
    if !site.is_given {
        warnings.push(top.note(NO_SITE));
    } else if !config.preemption.enabled {
        warnings.push(top.note(OFF));
    }
    Ok(())
}

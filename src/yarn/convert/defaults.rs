//! YARN's values for what its files do not say.
//!
//! They are written out, so that a converted file keeps its meaning when our defaults change.

use crate::cluster::config::{PreemptionConfig, QueueConfig, ROOT, parent_of};
use crate::cluster::{Bounds, Config, Floor, Name, Policy, RankBy, Refusal, Span, Timeout};

const WEIGHT: f64 = 1.0;

/// Returns the configuration that a conversion starts from. The settings that YARN lacks are fixed
/// at today's defaults.
pub fn cluster() -> Config {
    Config {
        node_timeout: Timeout::after(Span::minutes(10)),
        start_timeout: Timeout::after(Span::minutes(10)),
        locality_wait: Span::ZERO,
        preemption: PreemptionConfig {
            enabled: false,
            utilization_threshold: 0.0,
            protect_masters: false,
            max_victims_per_minute: None,
            observe_only: false,
        },
        ..Config::default()
    }
}

/// Gives root every inherited setting, and leaves the other queues those in which they differ.
macro_rules! write_out_inherited {
    ($config:ident, $($field:ident: $value:expr,)*) => {
        // The pattern has no `..`, so a new setting does not compile until it has a value here.
        let QueueConfig {
            weight: _, min: _, max: _, max_running_apps: _, parent: _, stopped: _, on_demand: _,
            $($field,)*
        } = $config.queues.entry(Name::known(ROOT)).or_default();
        $($field.get_or_insert($value);)*

        let tree = $config.tree()?;
        for (name, queue) in &mut $config.queues {
            let Some(parent) = parent_of(name) else { continue };
            $(queue.$field.take_if(|own| *own == tree[parent].$field);)*
        }
    };
}

pub fn write_out(config: &mut Config) -> Result<(), Refusal> {
    write_out_inherited!(
        config,
        policy: Policy::Fair,
        preemptable: true,
        floor: Floor::App,
        patience: 0.0,
        rank_by: RankBy::Usage,
        preempt_within_leaf: true,
        fair_share_threshold: 0.5,
        fair_share_timeout: Timeout::NEVER,
        min_share_timeout: Timeout::NEVER,
        grace: Span::seconds(15),
        min_runtime: Span::ZERO,
        max_master_share: 0.5,
        default_time_limit: Timeout::NEVER,
        max_time_limit: Timeout::NEVER,
    );
    for (name, queue) in &mut config.queues {
        queue.min.take_if(|min| *min == Bounds::default());
        queue.max.take_if(|max| *max == Bounds::default());
        queue.weight.get_or_insert(WEIGHT);
        if &**name == ROOT {
            queue.on_demand.get_or_insert_default();
        }
        if let Some(on_demand) = &mut queue.on_demand {
            on_demand.weight.get_or_insert(WEIGHT);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use toml::Table;

    use crate::cluster::event::Configured;
    use crate::cluster::{Cluster, Config, Defaults, Event, Settings, Time, Transaction};
    use crate::yarn::convert::{convert, to_toml};

    const FAIR: &str = r#"<allocations>
      <defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>
      <queue name="a"><fairSharePreemptionThreshold>1</fairSharePreemptionThreshold>
        <queue name="b"><maxAMShare>-1</maxAMShare></queue></queue></allocations>"#;
    const CAPACITY: &str = r#"<configuration>
      <property name="yarn.scheduler.capacity.root.queues" value="a"/>
      <property name="yarn.scheduler.capacity.root.a.capacity" value="100"/></configuration>"#;

    fn converted(xml: &str) -> String {
        to_toml(&convert(xml, None).unwrap().config).unwrap()
    }

    fn settings_under(defaults: Defaults, config: &Config) -> Vec<Settings> {
        let event = json!({"config": config, "defaults": defaults, "from_file": false});
        let event: Configured = serde_json::from_value(event).unwrap();
        let mut cluster = Cluster::new();
        Transaction::new(&mut cluster, Time::default()).record(Event::Configured(event.into()));
        let settings =
            |name| Settings::clone(&cluster.queues[cluster.queue_key(name).unwrap()].settings);
        config.queues.keys().map(|name| settings(name)).collect()
    }

    #[test]
    fn a_converted_file_means_the_same_under_any_defaults() {
        let contrary = json!({
            "weight": 7, "policy": "fair", "preemptable": false, "floor": "none", "patience": 7,
            "rank_by": "history", "preempt_within_leaf": false, "fair_share_threshold": 0.7,
            "fair_share_timeout": "7s", "min_share_timeout": "7s", "grace": "7s",
            "min_runtime": "7s", "max_master_share": 0.7, "default_time_limit": "7s",
            "max_time_limit": "7s",
        });
        let contrary: Defaults = serde_json::from_value(contrary).unwrap();
        for xml in ["<allocations/>", FAIR, CAPACITY] {
            let config: Config = toml::from_str(&converted(xml)).unwrap();
            let today = settings_under(Defaults::CURRENT, &config);
            assert_eq!(settings_under(Defaults::default(), &config), today, "{xml}");
            assert_eq!(settings_under(contrary.clone(), &config), today, "{xml}");
        }
    }

    #[test]
    fn a_converted_file_has_every_setting_of_the_cluster() {
        let written = json!(toml::from_str::<Table>(&converted(CAPACITY)).unwrap());
        let keys = |table: &Value| table.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        let all = json!(Config::default());
        for table in ["", "/preemption"] {
            let written = written.pointer(table).unwrap();
            let all = all.pointer(table).unwrap();
            assert!(keys(all).iter().all(|key| written.get(key).is_some()), "{written}");
        }
    }
}

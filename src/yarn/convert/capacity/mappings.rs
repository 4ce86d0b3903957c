//! Converts `queue-mappings` into placement rules.

use super::{CapacityConverter, global};
use crate::cluster::config::parent_of;
use crate::cluster::config::queue_mapping::{Rule, RuleKind};
use crate::cluster::{Name, excerpt};
use crate::yarn::convert::setting::{NO_COUNTERPART, Setting};
use crate::yarn::convert::{Result, queue_name, rule};

const FULL_PATHS: &str = "apps must name a nested leaf by its path, as in dev.eng, where YARN \
    also takes eng alone";

impl CapacityConverter<'_> {
    pub fn read_mappings(&mut self, top: &Setting) -> Result<()> {
        let mut rules = Vec::new();
        if let Some(mappings) = self.unread.take(&global("queue-mappings")) {
            for mapping in mappings.items() {
                match self.mapping(mapping, &mappings)? {
                    Some(rule) => rules.push(rule),
                    None => {
                        let why = format!("{} {NO_COUNTERPART}", excerpt(mapping));
                        self.warnings.push(mappings.warning(why));
                    }
                }
            }
        }
        let overrides = self.unread.flag(&global("queue-mappings-override.enable"), self.warnings);
        let place = if overrides == Some(true) { rules.len() } else { 0 };
        rules.insert(place, rule(RuleKind::Specified, self.creates_queues));
        rules.push(rule(RuleKind::Default, false));
        self.config.placement = rules;
        if self.config.queues.keys().any(|name| parent_of(name).and_then(parent_of).is_some()) {
            self.warnings.push(top.note(FULL_PATHS));
        }
        Ok(())
    }

    /// Our rules are for everyone, so a mapping for one user or group gives `None`.
    fn mapping(&self, mapping: &str, at: &Setting) -> Result<Option<Rule>> {
        let parts: Vec<_> = mapping.split(':').map(str::trim).collect();
        let ["u", "%user", target] = parts[..] else { return Ok(None) };
        self.target(target, at)
    }

    fn target(&self, path: &str, at: &Setting) -> Result<Option<Rule>> {
        if !path.contains('%') {
            let queue = Some(self.by_last_part(path).map_or_else(|| queue_name(path, at), Ok)?);
            return Ok(Some(Rule { queue, ..rule(RuleKind::Default, false) }));
        }
        let (above, last) = path.rsplit_once('.').unwrap_or(("root", path));
        let mut rule = match last {
            "%user" => rule(RuleKind::User, self.creates_queues),
            "%primary_group" => rule(RuleKind::PrimaryGroup, self.creates_queues),
            "%secondary_group" => rule(RuleKind::SecondaryGroup, false),
            _ => return Ok(None),
        };
        if above != "root" {
            queue_name(above, at)?;
            let Some(parent) = self.target(above, at)? else { return Ok(None) };
            rule.parent = Some(Box::new(parent));
        }
        Ok(Some(rule))
    }

    /// Returns the queue whose name ends in `part`, if there is exactly one.
    fn by_last_part(&self, part: &str) -> Option<Name> {
        let mut found = self.config.queues.keys().filter(|it| it.rsplit('.').next() == Some(part));
        found.next().filter(|_| found.next().is_none()).cloned()
    }
}

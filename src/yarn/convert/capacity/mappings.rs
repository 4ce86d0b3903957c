//! Converts `queue-mappings` into placement rules.

use super::{CapacityConverter, global};
use crate::cluster::config::queue_mapping::{Rule, RuleKind};
use crate::cluster::config::{DEFAULT_LEAF, parent_of};
use crate::cluster::{Name, excerpt};
use crate::yarn::convert::setting::{NO_COUNTERPART, Setting};
use crate::yarn::convert::{Result, queue_name};

impl CapacityConverter<'_> {
    pub fn read_mappings(&mut self) -> Result<()> {
        let mut rules = Vec::new();
        if let Some(mappings) = self.unread.take(&global("queue-mappings")) {
            for mapping in mappings.items() {
                let why = match self.mapping(mapping, &mappings)? {
                    Some(rule) if self.may_answer(&rule) => {
                        rules.push(rule);
                        continue;
                    }
                    Some(_) => "names no leaf, or several, and is left out",
                    None => NO_COUNTERPART,
                };
                self.warnings.push(mappings.warning(format!("{} {why}", excerpt(mapping))));
            }
        }
        let overrides = self.unread.flag(&global("queue-mappings-override.enable"), self.warnings);
        let place = if overrides == Some(true) { rules.len() } else { 0 };
        let specified = Rule::new(RuleKind::Specified, self.creates_queues);
        rules.insert(place, Rule { short_names: true, ..specified });
        rules.extend(self.closing_rule());
        self.config.placement = rules;
        Ok(())
    }

    /// An app that names no queue asks for `default`, which may be a leaf at any depth, or none.
    fn closing_rule(&self) -> Option<Rule> {
        let rule = Rule::new(RuleKind::Default, false);
        if self.config.queues.len() == 1 || self.is_leaf(DEFAULT_LEAF) {
            return Some(rule);
        }
        let leaf = self.by_last_part("default", |name| self.is_leaf(name))?;
        Some(Rule { queue: Some(leaf), ..rule })
    }

    fn mapping(&self, mapping: &str, at: &Setting) -> Result<Option<Rule>> {
        let parts: Vec<_> = mapping.split(':').map(str::trim).collect();
        let [kind, name, target] = parts[..] else { return Ok(None) };
        let Some(mut rule) = self.target(target, true, at)? else { return Ok(None) };
        match (kind, name) {
            ("u", "%user") => {}
            ("u", user) => _ = rule.users.insert(at.name_of("user", user)?),
            ("g", group) => _ = rule.groups.insert(at.name_of("group", group)?),
            _ => return Ok(None),
        }
        Ok(Some(rule))
    }

    /// Returns the rule that answers with `path`, which is to be a leaf or else a parent.
    fn target(&self, path: &str, is_leaf: bool, at: &Setting) -> Result<Option<Rule>> {
        let (above, last) = path.rsplit_once('.').unwrap_or(("root", path));
        if !path.contains('%') {
            let queue = self.resolve(path, is_leaf, at)?;
            let is_new = is_leaf && path.contains('.') && !self.config.queues.contains_key(&queue);
            let rule = Rule::new(RuleKind::Default, is_new && self.creates_queues);
            return Ok(Some(Rule { queue: Some(queue), ..rule }));
        }
        let mut rule = match last {
            "%user" => Rule::new(RuleKind::User, self.creates_queues),
            "%primary_group" => Rule::new(RuleKind::PrimaryGroup, self.creates_queues),
            "%secondary_group" => Rule::new(RuleKind::SecondaryGroup, false),
            _ => return Ok(None),
        };
        if above != "root" {
            queue_name(above, at)?;
            let Some(parent) = self.target(above, false, at)? else { return Ok(None) };
            rule.parent = Some(Box::new(parent));
        }
        Ok(Some(rule))
    }

    /// A path may begin at any queue whose last part no other has.
    fn resolve(&self, path: &str, is_leaf: bool, at: &Setting) -> Result<Name> {
        let from_root = queue_name(path, at)?;
        if self.config.queues.contains_key(&from_root) && self.is_leaf(&from_root) == is_leaf {
            return Ok(from_root);
        }
        let (first, rest) = path.split_at(path.find('.').unwrap_or(path.len()));
        let begins_at_leaf = is_leaf && rest.is_empty();
        match self.by_last_part(first, |name| self.is_leaf(name) == begins_at_leaf) {
            Some(top) => queue_name(&format!("{top}{rest}"), at),
            None => Ok(from_root),
        }
    }

    fn may_answer(&self, rule: &Rule) -> bool {
        rule.create || rule.queue.as_ref().is_none_or(|queue| self.is_leaf(queue))
    }

    fn is_leaf(&self, name: &str) -> bool {
        let queues = &self.config.queues;
        queues.get(name).is_some_and(|queue| queue.parent != Some(true))
            && queues.keys().all(|other| parent_of(other) != Some(name))
    }

    /// Returns the queue whose name ends in `part` and that `is_wanted`, if there is exactly one.
    fn by_last_part(&self, part: &str, is_wanted: impl Fn(&str) -> bool) -> Option<Name> {
        let names = self.config.queues.keys();
        let mut found = names.filter(|it| it.rsplit('.').next() == Some(part) && is_wanted(it));
        found.next().filter(|_| found.next().is_none()).cloned()
    }
}

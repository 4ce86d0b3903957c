//! Converts `<queuePlacementPolicy>`, or the policy that YARN has without one.

use super::FairConverter;
use crate::cluster::config::queue_mapping::{Rule, RuleKind};
use crate::cluster::config::{DEFAULT_LEAF, parent_of};
use crate::cluster::{excerpt, limits};
use crate::yarn::convert::setting::Setting;
use crate::yarn::convert::{Result, queue_name};

impl FairConverter<'_> {
    pub fn read_placement(&mut self, policy: Option<Setting>) -> Result<()> {
        let mut switch = |name| {
            self.site.unread.flag(&format!("yarn.scheduler.fair.{name}"), self.warnings)
                != Some(false)
        };
        let by_user = switch("user-as-default-queue");
        let create = switch("allow-undeclared-pools");
        self.config.placement = match policy {
            Some(policy) => self.rules(&policy)?,
            None => {
                let user = by_user.then(|| Rule::new(RuleKind::User, create));
                let default = (!by_user || !create).then(|| Rule::new(RuleKind::Default, true));
                [Some(Rule::new(RuleKind::Specified, create)), user, default]
                    .into_iter()
                    .flatten()
                    .collect()
            }
        };
        Ok(())
    }

    fn rules(&mut self, policy: &Setting) -> Result<Vec<Rule>> {
        self.warnings.extend(policy.ignored_content(&[]));
        if policy.children.is_empty() {
            return Err(policy.refuse("has no rules"));
        }
        if policy.children.len() > limits::PLACEMENT_RULES {
            return Err(policy.refuse(format!("has more than {} rules", limits::PLACEMENT_RULES)));
        }
        let mut rules: Vec<Rule> = Vec::new();
        for element in &policy.children {
            if rules.last().is_some_and(is_terminal) {
                let why = "YARN refuses a rule after one that always answers; it is kept";
                self.warnings.push(element.warning(why));
            }
            let rule = self.rule(element)?;
            self.check_default(&rule, element);
            rules.push(rule);
        }
        if !rules.last().is_some_and(is_terminal) {
            let why = "YARN refuses a policy that may give no answer; here such an app is refused";
            self.warnings.push(policy.warning(why));
        }
        Ok(rules)
    }

    fn rule(&mut self, element: &Setting) -> Result<Rule> {
        use RuleKind::*;
        self.warnings.extend(element.ignored_content(&["name", "create", "queue"]));
        let name = rule_name(element);
        let kind = match name {
            "specified" => Specified,
            "user" | "nestedUserQueue" => User,
            "primaryGroup" => PrimaryGroup,
            "secondaryGroupExistingQueue" => SecondaryGroup,
            "default" => Default,
            "reject" => Reject,
            _ => return Err(element.refuse(format!("there is no rule named {}", excerpt(name)))),
        };
        let create = element.attribute("create").is_none_or(|it| it.flag(self.warnings));
        let mut rule = Rule::new(kind, create && !matches!(kind, SecondaryGroup | Reject));
        match (element.attribute("queue"), kind) {
            (Some(queue), Default) => rule.queue = Some(queue_name(&queue.value, queue)?),
            (Some(queue), _) => self.warnings.push(queue.warning("is for the default rule only")),
            (None, _) => {}
        }
        rule.parent = match (&element.children[..], kind) {
            ([], _) if name == "nestedUserQueue" => {
                return Err(element.refuse("needs a nested rule"));
            }
            ([], _) => None,
            ([nested], _) if rule_name(nested) == "reject" || !nested.children.is_empty() => {
                return Err(nested.refuse("a nested rule cannot reject, or nest another"));
            }
            ([nested], User | PrimaryGroup | SecondaryGroup) => Some(Box::new(self.rule(nested)?)),
            ([.., last], _) => {
                return Err(last.refuse(format!("{name} has no place for this rule")));
            }
        };
        Ok(rule)
    }

    fn check_default(&mut self, rule: &Rule, element: &Setting) {
        if rule.rule != RuleKind::Default {
            return;
        }
        let name = rule.queue.as_deref().unwrap_or(DEFAULT_LEAF);
        let queues = &self.config.queues;
        let has_children = || queues.keys().any(|queue| parent_of(queue) == Some(name));
        let why = match queues.get(name) {
            Some(queue) if queue.parent == Some(true) || has_children() => "is a parent",
            None if !rule.create => "is not declared",
            _ => return,
        };
        self.warnings.push(element.warning(format!("{name} {why}, so this rule places no app")));
    }
}

fn rule_name(element: &Setting) -> &str {
    element.attribute("name").map_or("", |name| &name.value)
}

/// Whether YARN considers that the rule answers for every app.
fn is_terminal(rule: &Rule) -> bool {
    match rule.rule {
        RuleKind::Reject => true,
        RuleKind::Specified | RuleKind::SecondaryGroup => false,
        _ => rule.create && rule.parent.as_deref().is_none_or(is_terminal),
    }
}

//! The `placement` rules of the configuration, which map a new app to a queue.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::queue_name::{check_queue_name, full_name};
use crate::cluster::types::{Name, Refusal, limits, words};

/// One way of choosing an app's queue. A rule that has no answer passes to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = PlacementRule)]
pub struct Rule {
    pub rule: RuleKind,
    /// Whether it may answer with a queue that is not declared, which is then made on demand.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create: bool,
    /// If this or `groups` is given, the rule is only for the apps of these users and groups.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub users: BTreeSet<Name>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: BTreeSet<Name>,
    /// For `specified`: whether an app may name a leaf by its last part, if no other leaf has that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub short_names: bool,
    /// For `default`: its answer, if not `root.default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<Name>,
    /// For the user and group rules: the rule that names the queue above theirs, if not `root`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(no_recursion)]
    pub parent: Option<Box<Rule>>,
}

words! {
    RuleKind as "PlacementRuleKind" {
        /// The queue that the app names, unless that is `default`.
        Specified = "specified",
        /// A queue named after its user.
        User = "user",
        /// A queue named after the first of its groups.
        PrimaryGroup = "primary_group",
        /// The first of its groups that names a declared queue.
        SecondaryGroup = "secondary_group",
        /// One fixed queue.
        Default = "default",
        /// Refuses the app.
        Reject = "reject",
    }
}

/// How an app came to be in its queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlacedBy {
    pub rule: RuleKind,
    /// The queue that the app named, if any.
    pub asked: Option<Name>,
}

pub(super) fn check_mapping_rules(rules: &[Rule]) -> Result<(), Refusal> {
    if rules.len() > limits::PLACEMENT_RULES {
        let why = format!("has more than {} rules", limits::PLACEMENT_RULES);
        return Err(Refusal::invalid("placement", why));
    }
    let within = |index| move |refusal: Refusal| refusal.within(&format!("placement[{index}]"));
    rules.iter().enumerate().try_for_each(|(index, rule)| rule.check().map_err(within(index)))
}

impl Rule {
    pub fn new(rule: RuleKind, create: bool) -> Self {
        let (users, groups, short_names, queue, parent) = Default::default();
        Self { rule, create, users, groups, short_names, queue, parent }
    }

    pub fn applies_to(&self, user: Option<&Name>, groups: &[Name]) -> bool {
        (self.users.is_empty() && self.groups.is_empty())
            || user.is_some_and(|user| self.users.contains(user))
            || groups.iter().any(|group| self.groups.contains(group))
    }

    fn check(&self) -> Result<(), Refusal> {
        use RuleKind::*;
        if self.short_names && self.rule != Specified {
            return Err(Refusal::invalid("short_names", "is for the specified rule only"));
        }
        match &self.queue {
            Some(queue) if self.rule == Default => check_queue_name("queue", &full_name(queue))?,
            Some(_) => return Err(Refusal::invalid("queue", "is for the default rule only")),
            None => {}
        }
        let why = match self.parent.as_deref() {
            None => return Ok(()),
            Some(_) if !matches!(self.rule, User | PrimaryGroup | SecondaryGroup) => {
                "is for the user and group rules only"
            }
            Some(parent) if parent.rule == Reject => "cannot be the reject rule",
            Some(parent) if parent.parent.is_some() => "cannot have a parent of its own",
            Some(parent) if !parent.applies_to(None, &[]) => "cannot have users or groups",
            Some(parent) => return parent.check().map_err(|refusal| refusal.within("parent")),
        };
        Err(Refusal::invalid("parent", why))
    }
}

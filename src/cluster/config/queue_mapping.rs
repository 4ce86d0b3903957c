//! Placement rules: which queue an app goes to.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DEFAULT_LEAF, ROOT, check_queue_name, full_name};
use crate::cluster::types::limits;
use crate::cluster::{AppForm, AppSpec, Cluster, Name, Refusal};

/// One way of choosing an app's queue. A rule that has no answer passes to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = PlacementRule)]
pub struct Rule {
    pub rule: RuleKind,
    /// Whether it may answer with a queue that is not declared, which is then made on demand.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create: bool,
    /// For `default`: its answer, if not `root.default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<Name>,
    /// For the user and group rules: the rule that names the queue above theirs, if not `root`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(no_recursion)]
    pub parent: Option<Box<Rule>>,
}

/// Later releases may add values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = PlacementRuleKind)]
pub enum RuleKind {
    /// The queue that the app names, unless that is `default`.
    Specified,
    /// A queue named after its user.
    User,
    /// A queue named after the first of its groups.
    PrimaryGroup,
    /// The first of its groups that names a declared queue.
    SecondaryGroup,
    /// One fixed queue.
    Default,
    /// Refuses the app.
    Reject,
}

/// How an app came to be in its queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlacedBy {
    pub rule: RuleKind,
    /// The queue that the app named, if any.
    pub asked: Option<Name>,
}

pub(in crate::cluster) fn check(rules: &[Rule]) -> Result<(), Refusal> {
    if rules.len() > limits::PLACEMENT_RULES {
        let why = format!("has more than {} rules", limits::PLACEMENT_RULES);
        return Err(Refusal::invalid("placement", why));
    }
    let within = |index| move |refusal: Refusal| refusal.within(&format!("placement[{index}]"));
    rules.iter().enumerate().try_for_each(|(index, rule)| rule.check().map_err(within(index)))
}

impl Rule {
    fn check(&self) -> Result<(), Refusal> {
        use RuleKind::*;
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
            Some(parent) => return parent.check().map_err(|refusal| refusal.within("parent")),
        };
        Err(Refusal::invalid("parent", why))
    }
}

impl Cluster {
    /// Settles an app's queue. `known` is the app if it is registered already, which stays where it
    /// is on a repeated call, whatever the rules have become.
    pub fn map_to_queue(&self, form: AppForm, known: Option<&AppSpec>) -> Result<AppSpec, Refusal> {
        let is_repeated = |known: &&AppSpec| {
            known.placed_by.as_ref().is_some_and(|placed| placed.asked == form.queue)
                || form.queue.as_ref().is_some_and(|asked| full_name(asked) == *known.queue)
        };
        let (queue, placed_by) = match known.filter(is_repeated) {
            Some(known) => (known.queue.clone(), known.placed_by.clone()),
            None => self.choose_queue(&form)?,
        };
        let AppForm { user, weight, finish_when_done, .. } = form;
        Ok(AppSpec { queue, user, weight, finish_when_done, placed_by })
    }

    fn choose_queue(&self, form: &AppForm) -> Result<(Name, Option<PlacedBy>), Refusal> {
        let refuse = |why: String| Refusal::invalid("queue", why);
        if self.config.placement.is_empty() {
            let why = || refuse("is missing, and the configuration has no placement rules".into());
            let queue = full_name(form.queue.as_ref().ok_or_else(why)?);
            return Ok((queue.parse().map_err(refuse)?, None));
        }
        let subject = match (&form.queue, &form.user) {
            (Some(queue), _) => format!("an app that asks for {queue:?}"),
            (None, Some(user)) => format!("an app of {user:?} that names no queue"),
            (None, None) => "an app that names no queue and no user".into(),
        };
        for (number, rule) in (1..).zip(&self.config.placement) {
            if rule.rule == RuleKind::Reject {
                return Err(refuse(format!("placement rule {number} rejects {subject}")));
            }
            if let Some(queue) = self.answer(rule, form) {
                let placed_by = PlacedBy { rule: rule.rule, asked: form.queue.clone() };
                return Ok((queue.parse().map_err(refuse)?, Some(placed_by)));
            }
        }
        Err(refuse(format!("no placement rule has a queue for {subject}")))
    }

    fn answer(&self, rule: &Rule, form: &AppForm) -> Option<String> {
        let is_leaf = |name: &str| self.queue_key(name).is_some_and(|q| self.queues[q].is_leaf());
        let parent = match &rule.parent {
            Some(parent) => self.answer(parent, form).filter(|name| !is_leaf(name))?,
            None => ROOT.into(),
        };
        let named_after = |name: &Name| format!("{parent}.{}", name.replace('.', "_dot_"));
        let is_declared =
            |name: &String| self.queue_key(name).is_some() && !self.is_on_demand(name);
        let queue = match rule.rule {
            RuleKind::Specified => {
                form.queue.as_deref().filter(|it| *it != "default").map(full_name)
            }
            RuleKind::User => form.user.as_ref().map(named_after),
            RuleKind::PrimaryGroup => form.groups.first().map(named_after),
            RuleKind::SecondaryGroup => form.groups.iter().map(named_after).find(is_declared),
            RuleKind::Default => Some(full_name(rule.queue.as_deref().unwrap_or(DEFAULT_LEAF))),
            RuleKind::Reject => None,
        };
        queue.filter(|name| rule.create || is_declared(name))
    }
}

//! Chooses a new app's queue by the `placement` rules of the configuration.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::config::queue_mapping::{PlacedBy, Rule, RuleKind};
use crate::cluster::config::{Config, DEFAULT_LEAF, ROOT, full_name};
use crate::cluster::log::{AppSpec, default_weight, is_default};
use crate::cluster::state::Cluster;
use crate::cluster::state::model::App;
use crate::cluster::types::{Name, Refusal};

/// An app as it is sent.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = AppSpec)]
pub struct AppForm {
    /// A leaf queue, with or without `root.`. It may be left out if there are placement rules.
    #[serde(default)]
    pub queue: Option<Name>,
    /// Who owns it: for the audit trail, placement rules and limits on running apps. A token that
    /// is bound to a user may name no other, and need name none.
    #[serde(default)]
    pub user: Option<Name>,
    /// Its user's groups, the primary one first, for placement rules.
    #[serde(default)]
    pub groups: Vec<Name>,
    /// Its part of the leaf's share, relative to the other apps there.
    #[serde(default = "default_weight")]
    #[schema(default = 1, minimum = 0, maximum = 1_000_000)]
    pub weight: f64,
    /// Higher goes first in its leaf, and may preempt lower there. It buys nothing elsewhere.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// Whether it finishes by itself once nothing of it is pending or running.
    #[serde(default)]
    pub finish_when_done: bool,
    /// It is held until these apps have succeeded, and is cancelled if one does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: BTreeSet<Name>,
    /// It is held until these apps have ended, in whatever way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after_any: BTreeSet<Name>,
}

impl Default for AppForm {
    fn default() -> Self {
        let (queue, user, groups, priority, finish_when_done, after, after_any) =
            Default::default();
        Self {
            queue,
            user,
            groups,
            weight: default_weight(),
            priority,
            finish_when_done,
            after,
            after_any,
        }
    }
}

impl From<AppSpec> for AppForm {
    fn from(spec: AppSpec) -> Self {
        let AppSpec { queue, user, weight, priority, finish_when_done, after, after_any, .. } =
            spec;
        let groups = Vec::new();
        Self {
            queue: Some(queue),
            user,
            groups,
            weight,
            priority,
            finish_when_done,
            after,
            after_any,
        }
    }
}

impl Cluster {
    /// Chooses an app's queue. `known` is the app's spec if it is already registered. A repeated
    /// call leaves such an app where it is, even if the rules have changed.
    pub fn map_to_queue(&self, form: AppForm, known: Option<&AppSpec>) -> Result<AppSpec, Refusal> {
        let is_repeated = |known: &&AppSpec| {
            known.placed_by.as_ref().is_some_and(|placed| placed.asked == form.queue)
                || form.queue.as_ref().is_some_and(|asked| full_name(asked) == *known.queue)
        };
        let (queue, placed_by) = match known.filter(is_repeated) {
            Some(known) => (known.queue.clone(), known.placed_by.clone()),
            None => self.choose_queue(&form)?,
        };
        let AppForm { user, weight, priority, finish_when_done, after, after_any, .. } = form;
        Ok(AppSpec {
            user,
            weight,
            priority,
            finish_when_done,
            placed_by,
            after,
            after_any,
            ..AppSpec::in_queue(queue)
        })
    }

    /// The apps whose leaf `config` makes a parent, each with the child that is named after its user.
    /// That child must be declared, or there must be a rule that makes queues for users.
    pub(super) fn moves_under(&self, config: &Config) -> Result<BTreeMap<Name, Name>, Refusal> {
        let tree = config.tree()?;
        let is_parent = |queue: &Name| tree.get(queue).is_some_and(|it| it.is_parent);
        if !self.queues.iter().any(|(_, queue)| queue.app_count > 0 && is_parent(&queue.name)) {
            return Ok(BTreeMap::new());
        }
        let makes_queues =
            |rule: &Rule| rule.rule == RuleKind::User && rule.create && rule.parent.is_some();
        let may_be_made = config.placement.iter().any(makes_queues);
        let apps = self.apps.iter().map(|(_, app)| app).filter(|app| app.finished.is_none());
        let moved = apps.filter(|app| is_parent(&app.spec.queue));
        let moves = moved.filter_map(|App { id, spec, .. }| {
            let child = child_named(&spec.queue, spec.user.as_deref().unwrap_or("default"));
            let child: Name = child.parse().ok()?;
            (may_be_made || tree.contains_key(&child)).then(|| (id.clone(), child))
        });
        Ok(moves.collect())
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
        let applies = |(_, rule): &(_, &Rule)| rule.applies_to(form.user.as_ref(), &form.groups);
        for (number, rule) in (1..).zip(&self.config.placement).filter(applies) {
            if rule.rule == RuleKind::Reject {
                return Err(refuse(format!("placement rule {number} rejects {subject}")));
            }
            if let Some(queue) = self.queue_by_rule(rule, form) {
                let placed_by = PlacedBy { rule: rule.rule, asked: form.queue.clone() };
                return Ok((queue.parse().map_err(refuse)?, Some(placed_by)));
            }
        }
        Err(refuse(format!("no placement rule has a queue for {subject}")))
    }

    /// The full name of the leaf that is so named below `root`, or else of the only leaf that has
    /// `queue` as its last part.
    pub fn by_short_name(&self, queue: &str) -> String {
        let under_root = full_name(queue);
        if self.leaf_key(&under_root).is_some() || under_root == queue {
            return under_root;
        }
        let leaves = self.queues.iter().map(|(_, it)| it).filter(|it| it.is_leaf());
        let mut alike = leaves.filter(|leaf| leaf.name.rsplit('.').next() == Some(queue));
        match (alike.next(), alike.next()) {
            (Some(only), None) => only.name.to_string(),
            _ => under_root,
        }
    }

    fn queue_by_rule(&self, rule: &Rule, form: &AppForm) -> Option<String> {
        let is_leaf = |name: &str| self.leaf_key(name).is_some();
        let parent = match &rule.parent {
            Some(parent) => self.queue_by_rule(parent, form).filter(|name| !is_leaf(name))?,
            None => ROOT.into(),
        };
        let named_after = |name: &Name| child_named(&parent, name);
        let is_declared =
            |name: &String| self.queue_key(name).is_some() && !self.is_on_demand(name);
        let queue = match rule.rule {
            RuleKind::Specified => {
                let asked = form.queue.as_deref().filter(|it| *it != "default");
                asked
                    .map(|it| if rule.short_names { self.by_short_name(it) } else { full_name(it) })
            }
            RuleKind::User => form.user.as_ref().map(named_after),
            RuleKind::PrimaryGroup => form.groups.first().map(named_after),
            RuleKind::SecondaryGroup => form.groups.iter().map(named_after).find(is_declared),
            RuleKind::Default => Some(full_name(rule.queue.as_deref().unwrap_or(DEFAULT_LEAF))),
            RuleKind::Reject | RuleKind::Unrecognized(_) => None,
        };
        queue.filter(|name| rule.create || is_declared(name))
    }
}

fn child_named(parent: &str, name: &str) -> String {
    format!("{parent}.{}", name.replace('.', "_dot_"))
}

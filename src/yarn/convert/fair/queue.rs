//! Converts the tree of `<queue>` elements.

use std::collections::BTreeMap;

use super::FairConverter;
use crate::cluster::config::{OnDemand, QueueConfig, ROOT, check_weight};
use crate::cluster::{Bound, Bounds, Name, Policy};
use crate::yarn::convert::setting::{Setting, Unread};
use crate::yarn::convert::{Result, child_name, declare};

/// What a queue needs to know of its parent.
#[derive(Default)]
struct ParentSettings {
    policy: Option<Policy>,
    is_protected: bool,
    on_demand: OnDemand,
}

/// YARN tests whether "queue" ends with the tag, where it means to compare them.
fn is_queue(tag: &str) -> bool {
    tag == "pool" || "queue".ends_with(tag)
}

fn written_name(queue: &Setting) -> &str {
    queue.attribute("name").map_or("", |name| &name.value)
}

impl FairConverter<'_> {
    pub fn read_queues(&mut self, top: &Setting) -> Result<()> {
        let queues = top.children.iter().filter(|it| matches!(&*it.name, "queue" | "pool"));
        let (roots, others): (Vec<_>, Vec<_>) = queues.partition(|it| written_name(it) == ROOT);
        if let (Some(_), Some(other)) = (roots.first(), others.first()) {
            return Err(other.refuse("must be inside the queue named root, since there is one"));
        }
        let children = others.into_iter().cloned();
        let implied = Setting {
            name: top.name.clone(),
            value: String::new(),
            attributes: Vec::new(),
            children: children.collect(),
            ..*top
        };
        let elements = if roots.is_empty() { vec![&implied] } else { roots };
        self.read_queue(&Name::known(ROOT), &elements, &ParentSettings::default())
    }

    /// `elements` are the siblings that have this name, which YARN merges.
    fn read_queue(
        &mut self,
        name: &Name,
        elements: &[&Setting],
        parent: &ParentSettings,
    ) -> Result<()> {
        let children = self.children(name, elements)?;
        let mut unread = self.settings_in(elements, is_queue);
        let is_root = &**name == ROOT;
        let is_parent =
            self.is_marked_parent(elements, &mut unread) || is_root || !children.is_empty();
        let (min, max) = self.min_and_max(&mut unread)?;
        let policy = self.queue_policy(&mut unread, is_parent, parent, elements[0])?;
        let is_protected = self.is_protected(&mut unread, parent);
        let on_demand = self.on_demand(&mut unread, is_parent, policy)?;
        let queue = QueueConfig {
            weight: unread.read("weight", |it| self.weight(it))?,
            min,
            max,
            policy: Some(policy),
            preemptable: Some(!is_protected),
            parent: (is_parent && !is_root && children.is_empty()).then_some(true),
            max_running_apps: unread
                .read("maxRunningApps", |it| it.count(self.warnings))?
                .or(self.defaults.max_running_apps),
            max_master_share: Some(self.master_share(&mut unread, is_parent)?),
            on_demand: Some(on_demand.clone()).filter(|it| is_parent && *it != parent.on_demand),
            fair_share_threshold: unread
                .read("fairSharePreemptionThreshold", |it| it.fraction(self.warnings))?,
            fair_share_timeout: unread.read("fairSharePreemptionTimeout", |it| self.timeout(it))?,
            min_share_timeout: unread.read("minSharePreemptionTimeout", |it| self.timeout(it))?,
            ..QueueConfig::default()
        };
        self.warn_of_unread(&unread);
        declare(&mut self.config, name, queue, elements[0])?;
        let parent = ParentSettings { policy: Some(policy), is_protected, on_demand };
        children.iter().try_for_each(|(name, elements)| self.read_queue(name, elements, &parent))
    }

    fn children<'a>(
        &mut self,
        parent: &str,
        elements: &[&'a Setting],
    ) -> Result<BTreeMap<Name, Vec<&'a Setting>>> {
        for (index, element) in elements.iter().enumerate() {
            self.warnings.extend(element.ignored_content(&["name", "type"]));
            if index > 0 {
                let why = format!("is merged with the {parent} of line {}", elements[0].line);
                self.warnings.push(element.warning(why));
            }
        }
        let mut children: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for child in elements.iter().flat_map(|it| &it.children).filter(|it| is_queue(&it.name)) {
            if !matches!(&*child.name, "queue" | "pool") {
                self.warnings.push(child.warning("YARN takes this for <queue>, and so do we"));
            }
            children
                .entry(child_name(parent, written_name(child), child)?)
                .or_default()
                .push(child);
        }
        Ok(children)
    }

    fn is_marked_parent(&mut self, elements: &[&Setting], unread: &mut Unread) -> bool {
        let types = elements.iter().filter_map(|element| element.attribute("type"));
        let (parents, others): (Vec<_>, Vec<_>) = types.partition(|it| it.value == "parent");
        let ignored = "YARN ignores any type but \"parent\", and so do we";
        self.warnings.extend(others.iter().map(|it| it.warning(ignored)));
        let reservation = unread.take("reservation");
        let why = "reservations have no counterpart; the queue is a parent, as in YARN";
        self.warnings.extend(reservation.as_ref().map(|it| it.warning(why)));
        reservation.is_some() || !parents.is_empty()
    }

    fn weight(&mut self, setting: &Setting) -> Result<f64> {
        let weight = setting.number()?;
        if weight < 0.0 {
            self.warnings.push(setting.warning("is read as 0, which is how YARN treats it"));
            return Ok(0.0);
        }
        check_weight("the value", weight).map_err(|why| setting.refuse(why))?;
        Ok(weight)
    }

    fn min_and_max(&mut self, unread: &mut Unread) -> Result<(Option<Bounds>, Option<Bounds>)> {
        let max = unread.read("maxResources", |it| self.maximum(it))?;
        let mut max = max.or_else(|| self.defaults.max.clone());
        let Some(setting) = unread.take("minResources") else { return Ok((None, max)) };
        let min = self.minimum(&setting)?;
        for (resource, most) in max.iter_mut().flat_map(|max| &mut max.0) {
            let Some(&least) = min.0.get(resource) else { continue };
            let why = match (least, *most) {
                (Bound::Amount(_), Bound::Percent(_)) | (Bound::Percent(_), Bound::Amount(_)) => {
                    "if a change in the cluster's size puts it over the maximum, the maximum \
                     holds; YARN would raise it"
                        .into()
                }
                _ if least.of(100) > most.of(100) => {
                    *most = least;
                    format!("is over the maximum in {resource}, which is raised to it, as in YARN")
                }
                _ => continue,
            };
            self.warnings.push(setting.warning(why));
        }
        Ok((Some(min), max))
    }

    fn queue_policy(
        &mut self,
        unread: &mut Unread,
        is_parent: bool,
        parent: &ParentSettings,
        element: &Setting,
    ) -> Result<Policy> {
        let setting = unread.take("schedulingPolicy");
        let own = setting.as_ref().map(|it| self.policy(it)).transpose()?.flatten();
        let at = setting.as_ref().unwrap_or(element);
        let fits = |policy: &Policy| !is_parent || *policy != Policy::Fifo;
        if own.is_some_and(|own| !fits(&own)) {
            self.warnings.push(at.warning("fifo is for leaves, so this parent has the default"));
        }
        let policy = own.into_iter().chain(self.defaults.policy).find(fits).unwrap_or(Policy::Fair);
        if (parent.policy, policy) == (Some(Policy::Fair), Policy::Drf) {
            let why = "YARN does not make a drf queue under a fair one; here it is made";
            self.warnings.push(at.warning(why));
        }
        Ok(policy)
    }

    fn is_protected(&mut self, unread: &mut Unread, parent: &ParentSettings) -> bool {
        let Some(setting) = unread.take("allowPreemptionFrom") else { return parent.is_protected };
        let allows = setting.flag(self.warnings);
        if allows && parent.is_protected {
            self.warnings.push(setting.warning("has no effect below a queue that says false"));
        }
        parent.is_protected || !allows
    }

    fn master_share(&mut self, unread: &mut Unread, is_parent: bool) -> Result<f64> {
        let default = self.defaults.max_master_share.unwrap_or(0.5);
        match unread.take("maxAMShare") {
            Some(setting) if is_parent => {
                self.warnings.push(setting.warning("is for leaves only, and is left out"));
                Ok(default)
            }
            Some(setting) => setting.master_share(self.warnings),
            None => Ok(default),
        }
    }

    fn on_demand(&mut self, unread: &mut Unread, is_parent: bool, own: Policy) -> Result<OnDemand> {
        let setting = unread.take("maxChildResources");
        if let (Some(setting), false) = (&setting, is_parent) {
            self.warnings.push(setting.warning("has no effect on a leaf, and is left out"));
        }
        let max = setting.map(|it| self.maximum(&it)).transpose()?;
        Ok(OnDemand {
            max: max.or_else(|| self.defaults.max.clone()),
            max_running_apps: self.defaults.max_running_apps,
            policy: Some(self.defaults.policy.unwrap_or(Policy::Fair))
                .filter(|policy| *policy != own),
            ..OnDemand::default()
        })
    }
}

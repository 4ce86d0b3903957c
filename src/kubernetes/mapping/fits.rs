//! Tells the service where pods may run, by labels.
//!
//! A request cannot change, and its `locality` has no OR, no negation and no taints. So each distinct
//! set of constraints is a label: the request requires it, and we give it to the nodes that meet those
//! constraints. When a node changes, only its heartbeat does.

use foldhash::HashMap;

use super::constraints::Constraints;
use crate::cluster::{Name, limits};
use crate::kubernetes::objects::digest;
use crate::kubernetes::view::View;

/// A change of labels is logged for each node, so up to this many stay on for the next pod.
const UNUSED_KEPT: usize = 32;

#[derive(Default)]
pub struct Fits {
    by_label: HashMap<Name, Fit>,
    /// The labels of each node, oldest first.
    by_node: HashMap<String, Vec<Name>>,
    made: u64,
}

struct Fit {
    constraints: Constraints,
    number: u64,
    users: usize,
}

impl Fits {
    /// Returns the label for these constraints, and counts one more user of it.
    pub fn take(&mut self, constraints: Constraints, view: &View) -> Name {
        let label = Name::known(&format!("evenhand/fits-{}", digest(&constraints)));
        let fit = self.by_label.entry(label.clone()).or_insert_with(|| {
            for (name, _) in
                view.nodes().filter(|(name, node)| constraints.obstacle(name, node).is_none())
            {
                self.by_node.entry(name.into()).or_default().push(label.clone());
            }
            self.made += 1;
            Fit { constraints, number: self.made, users: 0 }
        });
        fit.users += 1;
        label
    }

    pub fn release(&mut self, label: &Name) {
        self.by_label.get_mut(label).expect("a label in use is kept").users -= 1;
    }

    pub fn constraints(&self, label: &Name) -> &Constraints {
        &self.by_label[label].constraints
    }

    pub fn relabel(&mut self, name: &str, view: &View) {
        let Some(node) = view.node(name) else {
            self.by_node.remove(name);
            return;
        };
        let mut met: Vec<_> = self.by_label.iter().collect();
        met.retain(|(_, fit)| fit.constraints.obstacle(name, node).is_none());
        met.sort_by_key(|(_, fit)| fit.number);
        self.by_node.insert(name.into(), met.into_iter().map(|(label, _)| label.clone()).collect());
    }

    pub fn prune(&mut self) {
        if self.by_label.values().filter(|fit| fit.users == 0).count() > UNUSED_KEPT {
            self.by_label.retain(|_, fit| fit.users > 0);
            self.by_node
                .values_mut()
                .for_each(|it| it.retain(|label| self.by_label.contains_key(label)));
        }
    }

    /// If a node has too many, the oldest in use get its places, all but the adapter's own.
    pub fn labels_of(&self, node: &str) -> impl Iterator<Item = &Name> {
        let labels = self.by_node.get(node).into_iter().flatten();
        let used = labels.clone().filter(|&label| self.by_label[label].users > 0);
        used.chain(labels.filter(|&label| self.by_label[label].users == 0)).take(limits::LABELS - 1)
    }
}

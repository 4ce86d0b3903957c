//! The nodes that a search looks at for one locality level of a request.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use crate::cluster::{Cluster, Level, Node, NodeKey, Reach, Request, WantedLabels};

/// A level that has more than one in so many of the cluster's nodes is searched by way of what all
/// requests share. Skipping the other nodes then costs no more than a few looks at its own.
const FEW: usize = 16;

pub struct Scope<'a> {
    request: &'a Request,
    level: Level,
    /// The widest level needs none.
    reach: Option<Rc<Reach>>,
}

impl Scope<'_> {
    /// The nodes of the level, if they are few enough to look at one by one.
    pub fn few_nodes(&self, cluster: &Cluster) -> Option<Vec<NodeKey>> {
        let reach = self.reach.as_ref()?;
        let are_few = reach.count(cluster, self.level) <= cluster.nodes.len().div_ceil(FEW);
        are_few.then(|| reach.nodes(cluster, self.level))
    }

    /// Whether a node is within the level, and is not avoided. Labels are not considered.
    pub fn includes(&self, node: &Node) -> bool {
        !self.request.spec.locality.avoid.contains(&node.id)
            && self.reach.as_ref().is_none_or(|reach| reach.level_of(node) <= self.level)
    }
}

/// Looks up the names in each locality once.
#[derive(Default)]
pub struct Scopes {
    /// The key is the address of the request's spec, which its reach keeps from being reused.
    reaches: HashMap<usize, Rc<Reach>>,
    label_sets: HashMap<WantedLabels, LabelSet>,
    pub steps: u64,
}

/// Stands for the labels that a request wants, as a cache key. The default is no labels.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct LabelSet(usize);

impl Scopes {
    pub fn of<'a>(&mut self, cluster: &Cluster, request: &'a Request, level: Level) -> Scope<'a> {
        let reach = (level != Level::Any).then(|| {
            let known = self.reaches.entry(Arc::as_ptr(&request.spec).addr());
            Rc::clone(known.or_insert_with(|| {
                let locality = &request.spec.locality;
                self.steps += 4 + 3 * (locality.nodes.len() + locality.racks.len()) as u64;
                Rc::new(cluster.reach(request))
            }))
        });
        Scope { request, level, reach }
    }

    pub fn label_set(&mut self, request: &Request) -> LabelSet {
        let labels = &request.spec.locality.labels;
        if labels.is_empty() {
            return LabelSet::default();
        }
        self.steps += labels.values().map(|values| values.len() as u64).sum::<u64>();
        self.label_sets.get(labels).copied().unwrap_or_else(|| {
            let new = LabelSet(self.label_sets.len() + 1);
            self.label_sets.insert(labels.clone(), new);
            new
        })
    }
}

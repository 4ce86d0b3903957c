//! What pending requests need of a node, and which changes of the nodes can matter to them.
//!
//! A request is waiting if some node could hold it when empty. To ask that again of every request
//! whenever a node changes would cost requests times nodes. So requests with equal terms share one
//! [`Need`], and a need is looked at again only when something happens that it [watches](Watch).
//! One that is met watches a single node that meets it. One that is not watches the fewest changes
//! through which it could come to be met.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::keys::{NodeKey, RequestKey};
use super::node::Node;
use crate::cluster::log::{Level, RequestSpec};
use crate::cluster::types::{Name, Resources, Seq, Size};

#[derive(Clone, Debug)]
pub struct Need {
    pub terms: Arc<NeedTerms>,
    /// The pending requests with these terms, but for those of held apps. There is at least one.
    pub requests: OrdSet<RequestKey>,
    pub is_met: bool,
    pub watches: Vec<Watch>,
}

/// The part of a request that decides which nodes could hold it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct NeedTerms {
    resources: Resources,
    labels: BTreeMap<Name, BTreeSet<Name>>,
    avoid: BTreeSet<Name>,
    /// The nodes, and also the racks if it may use any. It is `None` if they are only preferred.
    confined_to: Option<(BTreeSet<Name>, Option<BTreeSet<Name>>)>,
}

impl NeedTerms {
    pub fn of(spec: &RequestSpec) -> Self {
        let locality = &spec.locality;
        Self {
            resources: spec.resources.clone(),
            labels: locality.labels.clone(),
            avoid: locality.avoid.clone(),
            confined_to: match locality.relax_to {
                Level::Node => Some((locality.nodes.clone(), None)),
                Level::Rack => Some((locality.nodes.clone(), Some(locality.racks.clone()))),
                Level::Any => None,
            },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Watch {
    /// The node of this name joins, changes or leaves.
    Node(Name),
    /// A node joins this rack, or changes in it.
    Rack(Name),
    /// A node joins this pool, or changes in it.
    Pool(Pool),
    /// This pool gets a node whose capacity fits in none of its others.
    LargerNode(Pool),
}

/// A set of schedulable nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pool {
    All,
    /// The nodes that have this label with this value.
    Labelled(Name, Name),
}

impl Pool {
    /// The pools that a node is in.
    pub fn of(node: &Node) -> impl Iterator<Item = Self> {
        let labels = node.labels.iter();
        let labelled = labels.map(|(label, value)| Self::Labelled(label.clone(), value.clone()));
        labelled.chain([Self::All]).filter(|_| node.is_schedulable())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PoolNodes {
    pub count: usize,
    by_capacity: OrdMap<Arc<Size>, OrdMap<Seq, NodeKey>>,
}

impl PoolNodes {
    pub fn insert(&mut self, key: NodeKey, node: &Node) {
        self.count += 1;
        self.by_capacity.entry(node.capacity.clone()).or_default().insert(node.seq, key);
    }

    pub fn remove(&mut self, node: &Node) {
        self.count -= 1;
        self.by_capacity[&node.capacity].remove(&node.seq);
        if self.by_capacity[&node.capacity].is_empty() {
            self.by_capacity.remove(&node.capacity);
        }
    }

    /// The nodes of each capacity that `size` fits in. Larger ones tend to come first.
    pub fn large_enough(&self, size: &Size) -> impl Iterator<Item = &OrdMap<Seq, NodeKey>> {
        let groups = self.by_capacity.iter().rev();
        groups.filter(|(capacity, _)| size.fits_in(capacity)).map(|(_, nodes)| nodes)
    }
}

//! Applies the events of nodes, and registers the resource names that they report.

use std::sync::Arc;

use super::error::{ApplyResult, Inconsistent, ensure};
use super::gangs::NodeChange;
use crate::cluster::log::event::{NodeDescribed, NodeHeard, NodeRef, NodeRemoved};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Load, Node, NodeKey};
use crate::cluster::types::{Dimensions, Name, ResourceMask, Resources, Size, limits};

/// How many distinct sizes are shared before the set is started afresh.
const SHARED_SIZES: usize = 4_096;

impl Cluster {
    pub(super) fn node_joined(&mut self, event: &NodeDescribed) -> ApplyResult {
        ensure(self.node_key(&event.node).is_none(), "the node is already there")?;
        let capacity = self.register_resources(&event.capacity)?;
        self.insert_node(Node {
            id: event.node.clone(),
            seq: self.seq,
            joined_at: self.now,
            rack: event.rack.clone(),
            capacity,
            labels: Arc::new(event.labels.clone()),
            cordoned: self.cordons.contains_key(&event.node),
            interval: event.interval,
            instance: event.instance.clone(),
            address: event.address.clone(),
            unresponsive: false,
            reserved_for: None,
            beat: None,
            load: Load::default(),
            containers: Vec::new(),
            claims: 0,
        });
        self.departed_racks.remove(&event.node);
        self.reconsider_gangs(NodeChange::Joined);
        Ok(())
    }

    pub(in crate::cluster) fn insert_node(&mut self, node: Node) -> NodeKey {
        let id = node.id.clone();
        let seq = node.seq;
        let key = self.nodes.insert(|_| node);
        self.index.node_ids.insert(id, key);
        self.index.nodes.insert(seq, key);
        self.index_node(key);
        key
    }

    pub(super) fn node_changed(&mut self, event: &NodeDescribed) -> ApplyResult {
        let key = self.require_node(&event.node)?;
        let capacity = self.register_resources(&event.capacity)?;
        self.edit_node(key, |node| {
            node.rack = event.rack.clone();
            node.capacity = capacity;
            node.labels = Arc::new(event.labels.clone());
            node.interval = event.interval;
            node.instance.clone_from(&event.instance);
            node.address.clone_from(&event.address);
        });
        Ok(())
    }

    pub(super) fn set_unresponsive(&mut self, event: &NodeRef, unresponsive: bool) -> ApplyResult {
        let key = self.require_node(&event.node)?;
        ensure(self.nodes[key].unresponsive != unresponsive, "the node is so already")?;
        self.edit_node(key, |node| node.unresponsive = unresponsive);
        Ok(())
    }

    /// Changes a node, then updates the indexes and which requests are waiting.
    pub(super) fn edit_node(&mut self, key: NodeKey, edit: impl FnOnce(&mut Node)) {
        self.unindex_node(key);
        edit(&mut self.nodes[key]);
        self.index_node(key);
        self.reconsider_gangs(NodeChange::Edited);
    }

    pub(super) fn node_heard(&mut self, event: &NodeHeard) -> ApplyResult {
        let key = self.require_node(&event.node)?;
        self.nodes[key].beat = Some(event.beat.clone());
        Ok(())
    }

    pub(super) fn node_removed(&mut self, event: &NodeRemoved) -> ApplyResult {
        let key = self.require_node(&event.node)?;
        let node = &self.nodes[key];
        let is_empty = node.containers.is_empty() && node.claims == 0;
        ensure(is_empty && node.reserved_for.is_none(), "the node is still in use")?;
        self.unindex_node(key);
        let node = self.nodes.remove(key);
        self.index.node_ids.remove(&node.id);
        self.index.nodes.remove(&node.seq);
        if let Some(rack) = &node.rack {
            self.departed_racks.insert(&node.id, self.now, rack.clone());
        }
        self.note_node_gone(&node.id);
        if self.departed_racks.by_name.len() > limits::NODES
            && let Some(oldest) = self.departed_racks.oldest().cloned()
        {
            self.departed_racks.remove(&oldest);
            self.note_node_gone(&oldest);
        }
        self.reconsider_gangs(NodeChange::Left);
        Ok(())
    }

    fn index_node(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        self.capacity += &node.capacity;
        for (name, amount) in node.capacity.named.special() {
            self.index.providers.insert(name, (amount, key));
        }
        if !node.is_schedulable() {
            self.index.unschedulable.insert(node.seq, key);
        }
        if let Some(rack) = &node.rack {
            self.index.racks.entry(rack.clone()).or_default().insert(node.seq, key);
        }
        self.shares = Arc::default();
        self.enter_pools(key);
    }

    fn unindex_node(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        self.capacity -= &node.capacity;
        for (name, amount) in node.capacity.named.special() {
            self.index.providers.remove(name, &(amount, key));
        }
        self.index.unschedulable.remove(&node.seq);
        if let Some(rack) = &node.rack {
            self.index.racks[rack].remove(&node.seq);
            if self.index.racks[rack].is_empty() {
                self.index.racks.remove(rack);
            }
        }
        self.shares = Arc::default();
        self.leave_pools(key);
    }

    /// The dimensions once `names` are among them, or `None` if that is past the limit.
    fn dimensions_with<'a>(
        &self,
        names: impl Iterator<Item = &'a Name> + Clone,
    ) -> Option<Arc<Dimensions>> {
        let mut dimensions = self.dimensions.clone();
        let mut taken: Vec<_> =
            names.clone().filter_map(|name| dimensions.position(name)).collect();
        for name in names {
            if dimensions.position(name).is_none() {
                let in_use = self.resources_in_use().into_iter().chain(taken.iter().copied());
                taken.push(Arc::make_mut(&mut dimensions).add(name, in_use.collect())?);
            }
        }
        Some(dimensions)
    }

    /// The special resources whose position may not be given to another name.
    pub(in crate::cluster) fn resources_in_use(&self) -> ResourceMask {
        let held = &self.queues[self.root()].load.settled;
        let used = |&kind: &usize| self.capacity[kind] + self.usage[kind] + held[kind] > 0;
        (self.dimensions.all() & ResourceMask::SPECIAL).into_iter().filter(used).collect()
    }

    /// Adds any new resource names to the dimensions, and returns the size of `resources`.
    pub(super) fn register_resources(
        &mut self,
        resources: &Resources,
    ) -> Result<Arc<Size>, Inconsistent> {
        let size = self.shared_size(resources);
        if size.is_known() {
            return Ok(size);
        }
        let after = self.dimensions_with(resources.names());
        let after = after.ok_or(Inconsistent("it has too many resource names".into()))?;
        let before = std::mem::replace(&mut self.dimensions, after.clone());
        self.index.sizes.clear();
        self.shares = Arc::default();
        for name in after.names_not_in(&before).chain(before.names_not_in(&after)) {
            for key in self.index.askers.get(name).cloned().unwrap_or_default() {
                self.requests[key].ask = self.shared_size(&self.requests[key].ask.named.clone());
            }
        }
        Ok(self.shared_size(resources))
    }

    pub(in crate::cluster) fn shared_size(&mut self, resources: &Resources) -> Arc<Size> {
        if let Some(size) = self.index.sizes.get(resources) {
            return size.clone();
        }
        if self.index.sizes.len() == SHARED_SIZES {
            self.index.sizes.clear();
        }
        let size = Arc::new(self.dimensions.size(resources));
        self.index.sizes.insert(resources.clone(), size.clone());
        size
    }
}

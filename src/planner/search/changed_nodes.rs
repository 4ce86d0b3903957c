//! The nodes that have changed in a cycle, for caches that catch up only when they are next used.

use crate::cluster::NodeKey;

#[derive(Default)]
pub struct ChangedNodes {
    log: Vec<NodeKey>,
    /// By node slot, how long the log was after that node's last change.
    generations: Vec<u32>,
}

impl ChangedNodes {
    pub fn push(&mut self, node: NodeKey) {
        self.log.push(node);
        self.generations.resize(self.generations.len().max(node.slot() + 1), 0);
        self.generations[node.slot()] = self.log.len() as u32;
    }

    /// How many changes there have been.
    pub fn count(&self) -> usize {
        self.log.len()
    }

    /// What was worked out about another generation of a node no longer holds.
    pub fn generation(&self, node: NodeKey) -> u32 {
        self.generations.get(node.slot()).copied().unwrap_or(0)
    }

    /// Each node that is new to a reader who has `seen` so many changes, once.
    pub fn since(&self, seen: usize) -> impl Iterator<Item = NodeKey> {
        let changes = self.log[seen..].iter().zip(seen as u32 + 1..);
        changes.filter(|&(&node, count)| self.generation(node) == count).map(|(&node, _)| node)
    }
}

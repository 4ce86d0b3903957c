//! Draws queues as a tree.

use std::collections::BTreeMap;

use crate::cluster::config::{lineage, parent_of};

/// Puts each queue under its parent, and gives it a label: its branch and its full name.
pub fn draw<'a, T>(queues: impl IntoIterator<Item = (&'a str, T)>) -> Vec<(String, T)> {
    let mut queues: Vec<_> = queues.into_iter().collect();
    // Sorted by the whole name, root.a-b would come between root.a and root.a.x.
    queues.sort_by(|(one, _), (other, _)| one.split('.').cmp(other.split('.')));
    let last_child: BTreeMap<_, _> =
        queues.iter().map(|&(name, _)| (parent_of(name), name)).collect();
    let label = |name: &str| {
        let below_root = lineage(name).filter(|queue| parent_of(queue).is_some());
        below_root.fold(name.to_string(), |label, queue| {
            let is_last = last_child.get(&parent_of(queue)) == Some(&queue);
            let branch = match (queue == name, is_last) {
                (true, true) => "└─ ",
                (true, false) => "├─ ",
                (false, true) => "   ",
                (false, false) => "│  ",
            };
            format!("{branch}{label}")
        })
    };
    queues.into_iter().map(|(name, queue)| (label(name), queue)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn children_follow_their_parent() {
        let names = ["root", "root.a", "root.a-b", "root.a-b.y", "root.a.x"];
        let drawn = super::draw(names.map(|name| (name, ())));
        let labels: Vec<_> = drawn.into_iter().map(|(label, ())| label).collect();
        assert_eq!(
            labels,
            ["root", "├─ root.a", "│  └─ root.a.x", "└─ root.a-b", "   └─ root.a-b.y"]
        );
    }
}

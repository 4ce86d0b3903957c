//! Why no node could hold an ask, in words.

use crate::cluster::{Cordon, Name};
use crate::explain::no_node::NoNode;
use crate::support::quantity::{amount, counted, list};

/// How many names a sentence gives before it counts the rest.
const NAMED: usize = 5;

pub fn no_node(why: &NoNode, ask: &str) -> String {
    match why {
        NoNode::EmptyCluster => "The cluster has no node. It waits for one to join.".into(),
        NoNode::Resource { resource, known } => format!(
            "It asks for {ask}, and no node has the resource {resource}. The nodes have {}.",
            some_of(known.iter())
        ),
        NoNode::OutOfReach { named } => format!(
            "Its locality confines it to {}, where no node is live. It waits for one to join.",
            some_of(named.iter())
        ),
        NoNode::Label { label, wanted, values, known } => {
            let wanted: Vec<_> = wanted.iter().take(NAMED).map(Name::to_string).collect();
            let there_are = if !values.is_empty() {
                format!("Their values of {label} are {}.", some_of(values.iter()))
            } else if !known.is_empty() {
                format!("Their labels are {}.", some_of(known.iter()))
            } else {
                "They have no labels.".into()
            };
            format!(
                "It needs the label {label}={}, which none of the nodes that it could otherwise use \
                 has. {there_are}",
                wanted.join("|")
            )
        }
        NoNode::Avoided => "Every node that it could use is on its avoid list.".into(),
        NoNode::TooSmall { nodes, most } => format!(
            "It asks for {ask}, which none of the {} that it may run on could hold even when \
             empty: the most that any has of each is {}. Ask for less, or add a larger node.",
            counted(*nodes as u32, "node"),
            list(most.iter().map(|(name, most)| amount(name, *most as f64))),
        ),
        NoNode::Unschedulable(nodes) => format!(
            "Every node that could hold {ask} is out of use: {}. It waits for one to come back.",
            some_of(nodes.iter().map(|(node, cordon)| out_of_use(node, cordon.as_ref())))
        ),
    }
}

fn out_of_use(node: &Name, cordon: Option<&Cordon>) -> String {
    let Some(Cordon { drain, reason }) = cordon else { return format!("{node} is unresponsive") };
    let state = if *drain { "cordoned for a drain" } else { "cordoned" };
    let reason = reason.as_ref().map_or(String::new(), |reason| format!(" ({reason})"));
    format!("{node} is {state}{reason}")
}

fn some_of(names: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let rest = (names.len() > NAMED).then(|| format!("{} more", names.len() - NAMED));
    list(names.take(NAMED).map(|name| name.to_string()).chain(rest))
}

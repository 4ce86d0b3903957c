//! Why no node could hold an ask, or the nodes a gang, in words.

use super::phrase::{Ask, NAMED, some_of, together};
use crate::cluster::{Cordon, Locality, Name};
use crate::explain::no_domain::{NoDomain, Shortfall};
use crate::explain::no_node::NoNode;
use crate::support::quantity::{amount, counted, in_order, list, resources};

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

pub fn no_domain(why: &NoDomain, gang: &Ask) -> String {
    let (domains, unschedulable) = match why {
        NoDomain::Member { request, ask, why } => {
            let why = no_node(why, &resources(ask));
            return format!("Its gang cannot start without a member of request {request}. {why}");
        }
        NoDomain::Short { domains, unschedulable } => (domains, *unschedulable as u32),
    };
    let short = match (&gang.same, &domains[..]) {
        (None, _) => {
            let has: String = domains.iter().map(|(_, it)| shortfall(it)).collect();
            format!("Even when empty, the nodes could not hold {gang}: they have {has}.")
        }
        (Some(same), []) => format!(
            "Its gang must run {}, and no node in use has {}.",
            together(same),
            if **same == *Locality::RACK { "a rack" } else { "that label" },
        ),
        (Some(same), _) => {
            let each = domains.iter().take(NAMED).filter_map(|(name, lacks)| {
                Some(format!("{same} {} has {}", name.as_ref()?, shortfall(lacks)))
            });
            let rest = (domains.len() > NAMED)
                .then(|| format!("the other {} come no closer", domains.len() - NAMED));
            let each = each.chain(rest).collect::<Vec<_>>().join("; ");
            format!("Even when empty, the nodes could not hold {gang} {}: {each}.", together(same))
        }
    };
    let left_out = match unschedulable {
        0 => String::new(),
        nodes => format!(" That leaves out {}.", counted(nodes, "cordoned or unresponsive node")),
    };
    format!("{short}{left_out} Ask for less, or add nodes.")
}

fn shortfall(shortfall: &Shortfall) -> String {
    match shortfall {
        Shortfall::Members { ask, wanted, room } => {
            format!("room for {room} of the {wanted} members that need {}", resources(ask))
        }
        Shortfall::Total(has) => {
            format!("only {}", in_order(has.iter().map(|(name, has)| (name, *has as f64))))
        }
    }
}

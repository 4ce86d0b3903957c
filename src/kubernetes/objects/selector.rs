//! The expressions by which pods and volumes choose nodes, and by which pods repel others.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, PodAffinityTerm};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Serialize;

pub type Labels = BTreeMap<String, String>;

/// A node must meet one of these terms.
#[derive(Clone, PartialEq, Serialize)]
pub struct NodeTerms(pub Vec<NodeSelectorTerm>);

impl NodeTerms {
    pub fn admit(&self, name: &str, labels: &Labels) -> bool {
        self.0.iter().any(|term| {
            let of_labels = term.match_expressions.iter().flatten();
            let of_labels = of_labels.map(|it| (it, labels.get(&it.key).map(String::as_str)));
            // The only field that can be matched is `metadata.name`.
            let of_name = term.match_fields.iter().flatten().map(|it| (it, Some(name)));
            let mut tests = of_labels.chain(of_name).peekable();
            tests.peek().is_some() && tests.all(|(requirement, value)| is_met(requirement, value))
        })
    }
}

fn is_met(requirement: &NodeSelectorRequirement, value: Option<&str>) -> bool {
    let values = requirement.values.as_deref().unwrap_or_default();
    let is_listed = values.iter().any(|it| Some(it.as_str()) == value);
    let numbers = || Some((value?.parse::<i64>().ok()?, values.first()?.parse::<i64>().ok()?));
    match requirement.operator.as_str() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers().is_some_and(|(own, bound)| own < bound),
        _ => false,
    }
}

/// A selector that is missing, or cannot be read, selects nothing.
pub(super) fn parse(selector: Option<LabelSelector>) -> Option<Selector> {
    selector?.try_into().ok()
}

/// A bound pod's demand that certain others keep out of its node, zone or the like.
#[derive(Clone, PartialEq)]
pub struct AntiAffinity {
    pub topology_key: String,
    pods: Option<Selector>,
    namespaces: Vec<String>,
    namespace_labels: Option<Selector>,
}

impl AntiAffinity {
    pub(super) fn new(term: PodAffinityTerm, own_namespace: &str) -> Self {
        let mut namespaces = term.namespaces.unwrap_or_default();
        if namespaces.is_empty() && term.namespace_selector.is_none() {
            namespaces.push(own_namespace.into());
        }
        Self {
            topology_key: term.topology_key,
            pods: parse(term.label_selector),
            namespaces,
            namespace_labels: parse(term.namespace_selector),
        }
    }

    /// A namespace whose labels are not known yet is taken to match.
    pub fn repels(&self, labels: &Labels, namespace: &str, its_labels: Option<&Labels>) -> bool {
        let is_selected = |selector: &Selector| its_labels.is_none_or(|it| selector.matches(it));
        self.pods.as_ref().is_some_and(|selector| selector.matches(labels))
            && (self.namespaces.iter().any(|it| it == namespace)
                || self.namespace_labels.as_ref().is_some_and(is_selected))
    }
}

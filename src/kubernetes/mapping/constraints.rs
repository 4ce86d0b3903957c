//! Which nodes a pod may run on, room aside. A Binding checks none of this.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Toleration;
use serde::Serialize;

use crate::kubernetes::objects::{Labels, Node, NodeTerms, Pod};
use crate::kubernetes::view::View;
use crate::support::quantity::list;

#[derive(Serialize)]
pub struct Constraints {
    tolerations: Vec<Toleration>,
    node_selector: Labels,
    node_affinity: Option<NodeTerms>,
    volumes: Vec<NodeTerms>,
    /// The labels, with their values, of the nodes from which other pods repel it.
    shunned: BTreeSet<(String, String)>,
}

impl Constraints {
    /// The error is a sentence that names the field in the way.
    pub fn of(pod: &Pod, view: &View) -> Result<Self, String> {
        let needs = pod.needs.as_deref().ok_or("It does not wait.")?;
        if let Some(field) = needs.unsupported {
            return Err(format!(
                "Evenhand cannot honour {field}. Remove it, or use another scheduler."
            ));
        }
        let mut volumes = Vec::new();
        for name in &needs.claims {
            let claim =
                view.claims.get(&format!("{}/{name}", pod.namespace)).ok_or("does not exist");
            let volume = claim.and_then(|it| it.volume.as_deref().map_err(|why| *why));
            let volume = volume.and_then(|it| view.volumes.get(it).ok_or("has lost its volume"));
            let volume =
                volume.map_err(|why| format!("In spec.volumes, the claim {name} {why}."))?;
            volumes.extend(volume.reach.iter().cloned());
        }
        Ok(Self {
            tolerations: needs.tolerations.clone(),
            node_selector: needs.node_selector.clone(),
            node_affinity: needs.node_affinity.clone(),
            volumes,
            shunned: shunned(pod, view),
        })
    }

    /// The first thing that rules a node out.
    pub fn obstacle(&self, name: &str, node: &Node) -> Option<&'static str> {
        let has = |key: &String, value| node.labels.get(key) == Some(value);
        let admit = |terms: &NodeTerms| terms.admit(name, &node.labels);
        if !self.node_selector.iter().all(|(key, value)| has(key, value)) {
            Some("spec.nodeSelector")
        } else if !self.node_affinity.iter().all(admit) {
            Some("spec.affinity.nodeAffinity")
        } else if !self.volumes.iter().all(admit) {
            Some("the node affinity of spec.volumes")
        } else if self.shunned.iter().any(|(key, value)| has(key, value)) {
            Some("another pod's podAntiAffinity")
        } else if node.closed_by.is_none() && !node.is_tolerated(&self.tolerations) {
            Some("a taint that spec.tolerations lacks")
        } else {
            node.closed_by
        }
    }

    /// Says what rules the nodes out, if all of them are.
    pub fn why_no_node(&self, view: &View) -> Option<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        for (name, node) in view.nodes() {
            *counts.entry(self.obstacle(name, node)?).or_default() += 1;
        }
        if counts.is_empty() {
            return Some("Evenhand has no node to schedule on.".into());
        }
        let causes = counts.iter().map(|(obstacle, count)| format!("{count} by {obstacle}"));
        Some(format!("Every node is ruled out: {}.", list(causes)))
    }
}

fn shunned(pod: &Pod, view: &View) -> BTreeSet<(String, String)> {
    let namespace_labels = view.namespaces.get(&pod.namespace);
    let terms = view
        .pods
        .repelling()
        .flat_map(|other| other.anti_affinities.iter().map(move |it| (other, it)));
    let repelling =
        terms.filter(|(_, term)| term.repels(&pod.labels, &pod.namespace, namespace_labels));
    let domains = repelling.filter_map(|(other, term)| {
        let node = view.all_nodes.get(other.node.as_ref()?)?;
        Some((term.topology_key.clone(), node.labels.get(&term.topology_key)?.clone()))
    });
    domains.collect()
}

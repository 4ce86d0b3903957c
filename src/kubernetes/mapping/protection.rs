//! Which pods may be no victims: the critical ones, and those that a disruption budget needs.
//!
//! The service judges each victim alone. So of the pods under a budget, only as many are exposed as may
//! go, and any set of victims then keeps it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::cluster::Name;
use crate::kubernetes::objects::{Budget, Pod};
use crate::kubernetes::view::View;

/// What the service has ordered for a pod.
#[derive(Clone, Copy, PartialEq)]
pub enum Leaving {
    Warned,
    Killed,
}

#[derive(Default)]
pub struct Protection {
    by_namespace: HashMap<String, HashSet<Name>>,
}

impl Protection {
    pub fn covers(&self, pod: &Pod) -> bool {
        pod.is_critical()
            || self.by_namespace.get(&pod.namespace).is_some_and(|it| it.contains(&pod.id))
    }

    pub fn refresh(
        &mut self,
        namespaces: &BTreeSet<String>,
        view: &View,
        leaving: &HashMap<Name, Leaving>,
    ) {
        for namespace in namespaces {
            let needed = view.budgets.in_namespace(namespace).flat_map(|budget| {
                let pods = view.pods.in_namespace(namespace).filter(|pod| budget.covers(pod));
                needed_by(budget, pods, leaving)
            });
            let needed: HashSet<_> = needed.map(|pod| pod.id.clone()).collect();
            if needed.is_empty() {
                self.by_namespace.remove(namespace);
            } else {
                self.by_namespace.insert(namespace.clone(), needed);
            }
        }
    }
}

fn needed_by<'a>(
    budget: &Budget,
    pods: impl Iterator<Item = &'a Pod>,
    leaving: &HashMap<Name, Leaving>,
) -> Vec<&'a Pod> {
    let stays = |pod: &&Pod| {
        pod.occupies().is_some()
            && !pod.is_terminating()
            && leaving.get(&pod.id) != Some(&Leaving::Killed)
    };
    let (mut healthy, unready): (Vec<_>, Vec<_>) = pods.filter(stays).partition(|pod| pod.is_ready);
    let count = healthy.len();
    healthy.retain(|pod| pod.is_ours && !pod.is_critical());

    // A warned pod keeps its place. The rest go to the node with the youngest pod, since that costs
    // least and a claim's victims are on one node.
    let mut youngest = HashMap::default();
    for &pod in &healthy {
        let latest = youngest.entry(&pod.node).or_insert(pod.bound_at);
        *latest = pod.bound_at.max(*latest);
    }
    let rank = |pod: &&'a Pod| {
        (
            !leaving.contains_key(&pod.id),
            Reverse(youngest[&pod.node]),
            &pod.node,
            Reverse(pod.bound_at),
        )
    };
    healthy.sort_by_key(rank);
    let unready = unready.into_iter().filter(|_| !budget.allows_unready(count));
    healthy.into_iter().skip(budget.allowed(count)).chain(unready).collect()
}

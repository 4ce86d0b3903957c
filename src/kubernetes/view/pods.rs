//! Every pod of the cluster, with the indexes that spare a scan.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::Changes;
use super::table::{Update, within};
use crate::cluster::Name;
use crate::kubernetes::objects::Pod;
use crate::support::clock::system_time;

#[derive(Default)]
pub struct Pods {
    by_id: BTreeMap<Name, Pod>,
    by_node: HashMap<Name, BTreeSet<Name>>,
    waiting: BTreeSet<Name>,
    /// The pods that take room, and have a required anti-affinity.
    repelling: BTreeSet<Name>,
    pub(super) changes: Changes,
}

impl Pods {
    pub fn get(&self, id: &str) -> Option<&Pod> {
        self.by_id.get(id)
    }

    pub fn ours(&self) -> impl Iterator<Item = &Pod> {
        self.by_id.values().filter(|pod| pod.is_ours)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Pod> + use<'_> {
        within(&self.by_id, namespace)
    }

    /// The pods that take room on a node, in the order of their ids.
    pub fn on(&self, node: &str) -> impl Iterator<Item = &Pod> + use<'_> {
        self.by_node.get(node).into_iter().flatten().map(|id| &self.by_id[id])
    }

    pub fn waiting(&self) -> impl Iterator<Item = &Pod> {
        self.waiting.iter().map(|id| &self.by_id[id])
    }

    pub fn repelling(&self) -> impl Iterator<Item = &Pod> {
        self.repelling.iter().map(|id| &self.by_id[id])
    }

    /// Takes note of a binding that the watch has yet to show.
    pub fn note_bound(&mut self, id: &str, node: Name) {
        if let Some(pod) = self.get(id).filter(|pod| pod.node.is_none()) {
            let (node, bound_at) = (Some(node), Some(system_time()));
            self.put(Pod { node, bound_at, needs: None, ..pod.clone() });
        }
    }

    pub(super) fn apply(&mut self, update: Update<Pod>) {
        match update {
            Update::Put(_, pod) => self.put(pod),
            Update::Remove(_, pod) => self.remove(pod),
            Update::Replace(pods) => {
                let listed: HashSet<_> = pods.iter().map(|(_, pod)| &pod.id).collect();
                let gone = self.by_id.values().filter(|pod| !listed.contains(&pod.id));
                gone.cloned().collect::<Vec<_>>().into_iter().for_each(|pod| self.remove(pod));
                pods.into_iter().for_each(|(_, pod)| self.put(pod));
            }
        }
    }

    fn put(&mut self, pod: Pod) {
        let known = self.by_id.get(&pod.id);
        // A binding is never undone, so a state without it is older than the one that we have.
        if known.is_some_and(|known| *known == pod || (known.node.is_some() && pod.node.is_none()))
        {
            return;
        }
        let repelled = self.unindex(&pod.id);
        let repels = pod.occupies().is_some() && !pod.anti_affinities.is_empty();
        self.changes.has_context |= repelled != repels;
        self.repelling.extend(repels.then(|| pod.id.clone()));
        self.waiting.extend(pod.needs.as_ref().map(|_| pod.id.clone()));
        if let Some(node) = pod.occupies() {
            self.by_node.entry(node.clone()).or_default().insert(pod.id.clone());
        }
        self.changes.namespaces.insert(pod.namespace.clone());
        self.changes.pods.extend(pod.is_ours.then(|| (pod.id.clone(), None)));
        self.by_id.insert(pod.id.clone(), pod);
    }

    fn remove(&mut self, last: Pod) {
        self.changes.has_context |= self.unindex(&last.id);
        self.by_id.remove(&last.id);
        self.changes.namespaces.insert(last.namespace.clone());
        self.changes.pods.extend(last.is_ours.then(|| (last.id.clone(), Some(last))));
    }

    /// Returns whether the pod was repelling others.
    fn unindex(&mut self, id: &Name) -> bool {
        if let Some(node) = self.by_id.get(id).and_then(Pod::occupies)
            && let Some(pods) = self.by_node.get_mut(node)
            && pods.remove(id)
            && pods.is_empty()
        {
            self.by_node.remove(node);
        }
        self.waiting.remove(id);
        self.repelling.remove(id)
    }
}

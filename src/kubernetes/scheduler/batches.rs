//! Sorts new pods into the apps and requests that they will be sent as.

use std::collections::{BTreeMap, BTreeSet};

use super::books::GENERATION;
use super::state::Scheduler;
use crate::cluster::{Name, RequestSpec};
use crate::kubernetes::mapping::gangs::{self, Division, Group, Member};
use crate::kubernetes::mapping::{Want, Workload};
use crate::kubernetes::objects::{Pod, namespace_of};

/// An app frees its requests only when it finishes, so after this many the workload gets a new one.
const REQUESTS_PER_APP: usize = 5_000;

/// The pods to be added to one app, which is new unless it is named.
pub struct Batch {
    pub workload: Workload,
    pub app: Option<Name>,
    pub requests: BTreeMap<Name, RequestSpec>,
    pub wants: BTreeMap<Name, Want>,
    /// These are bound already.
    pub adopted: Vec<Name>,
}

impl Batch {
    fn new(workload: Workload, app: Option<Name>) -> Self {
        Self {
            workload,
            app,
            requests: BTreeMap::new(),
            wants: BTreeMap::new(),
            adopted: Vec::new(),
        }
    }

    pub fn is_gang(&self) -> bool {
        self.requests.values().any(|it| it.min_count > 0)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Name> {
        self.wants.keys().chain(&self.adopted)
    }
}

pub fn fresh(id: &Name) -> Name {
    Name::known(&format!("{id}{GENERATION}{:08x}", fastrand::u32(..)))
}

impl Scheduler {
    pub(super) fn batches(&mut self, ids: &[Name]) -> Vec<Batch> {
        let (mut singles, mut groups) = (Vec::new(), BTreeSet::new());
        for id in ids {
            self.gang_waits.remove(id);
            let Some(pod) = self.view.pods.get(id) else { continue };
            if let Some(app) = self.books.app_of(id).filter(|app| !app.is_gang) {
                app.job_uid = pod.job_uid().cloned();
            }
            match Group::of(pod, &self.view)
                .filter(|_| pod.node.is_none() || self.books.entry(id).is_some())
            {
                Some(Ok(group)) => _ = groups.insert(group),
                Some(Err(why)) => {
                    self.gang_waits.extend(pod.needs.as_ref().map(|_| (id.clone(), why)))
                }
                None => singles.push(pod),
            }
        }
        let (mut batches, mut waits) = (Vec::new(), Vec::new());
        for (group, pods) in self.pods_of(&groups) {
            let (present, is_starting, ready) = self.count_members(pods);
            let mut wait = |why: String| {
                waits.extend(ready.iter().map(|(pod, _)| (pod.id.clone(), why.clone())))
            };
            wait("It waits for its gang to start.".into());
            match group.divide(present, ready.clone()) {
                _ if is_starting => {}
                Division::Short(has) => {
                    wait(format!("Its gang has {has} of its {} pods.", group.size))
                }
                Division::Singles(more) => singles.extend(more.into_iter().map(|(pod, _)| pod)),
                Division::Gang(members) => batches.push(Batch {
                    requests: gangs::requests(&members),
                    wants: members
                        .iter()
                        .map(|&(pod, want)| (pod.id.clone(), want.clone()))
                        .collect(),
                    ..Batch::new(group.workload(members[0].0), None)
                }),
            }
        }
        singles.sort_by_key(|pod| pod.created_at);
        batches.extend(self.batches_of_singles(singles));
        self.gang_waits.extend(waits);
        batches
    }

    /// One pass over their namespaces serves all the groups.
    fn pods_of(&self, groups: &BTreeSet<Group>) -> BTreeMap<Group, Vec<&Pod>> {
        let namespaces: BTreeSet<_> = groups.iter().map(|group| namespace_of(&group.id)).collect();
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for pod in namespaces.into_iter().flat_map(|it| self.view.pods.in_namespace(it)) {
            if pod.is_ours
                && let Some(Ok(group)) = Group::of(pod, &self.view)
                && groups.contains(&group)
            {
                members.entry(group).or_default().push(pod);
            }
        }
        members
    }

    /// How many of a group are present, whether some are asked for as a gang, and which could be.
    fn count_members<'a>(&'a self, pods: Vec<&'a Pod>) -> (usize, bool, Vec<Member<'a>>) {
        let (mut present, mut is_starting, mut ready) = (0, false, Vec::new());
        for pod in pods {
            let app = self.books.entry(&pod.id).and_then(|entry| self.books.app(&entry.app));
            let is_doomed = self.leaving.contains_key(&pod.id)
                || app.is_some_and(|it| it.is_broken && !pod.has_ended);
            present += usize::from(gangs::is_present(pod) && !is_doomed);
            is_starting |= pod.needs.is_some() && app.is_some_and(|app| app.is_gang);
            ready.extend(self.new_want(pod).map(|want| (pod, want)));
        }
        (present, is_starting, ready)
    }

    fn may_enter(&self, pod: &Pod) -> bool {
        self.books.entry(&pod.id).is_none()
            && !self.binding.contains_key(&pod.id)
            && self.setbacks.get(&pod.id).is_none_or(|it| it.until.is_none())
    }

    fn new_want(&self, pod: &Pod) -> Option<&Want> {
        self.demand.want(&pod.id)?.ok().filter(|_| self.may_enter(pod))
    }

    /// A new app comes with all of its requests in one call. Any other takes a call for each.
    fn batches_of_singles(&self, pods: Vec<&Pod>) -> Vec<Batch> {
        let (mut batches, mut new_apps) = (Vec::<Batch>::new(), BTreeMap::new());
        for pod in pods.into_iter().filter(|pod| self.may_enter(pod)) {
            let want = self.new_want(pod);
            if want.is_none() && pod.occupies().is_none_or(|node| self.view.node(node).is_none()) {
                continue;
            }
            let workload = Workload::of(pod);
            let current = self
                .books
                .current(&workload.id)
                .filter(|(_, it)| it.requests_made < REQUESTS_PER_APP);
            let position = match current {
                Some(_) => batches.len(),
                None => *new_apps.entry(workload.id.clone()).or_insert(batches.len()),
            };
            if position == batches.len() {
                batches.push(Batch::new(workload, current.map(|(id, _)| id.clone())));
            }
            let batch = &mut batches[position];
            if let Some(want) = want {
                batch.requests.insert(fresh(&pod.id), want.request(vec![pod.id.clone()]));
                batch.wants.insert(pod.id.clone(), want.clone());
            } else {
                batch.adopted.push(pod.id.clone());
            }
        }
        batches
    }
}

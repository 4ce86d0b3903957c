//! Which pods must start together, and whether enough of them are there.

use std::collections::BTreeMap;

use super::app::Workload;
use super::demand::Want;
use crate::cluster::{Name, RequestSpec};
use crate::kubernetes::objects::{GangSize, Pod, digest, id};
use crate::kubernetes::view::View;

/// The pods that one marker names.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub id: Name,
    pub size: usize,
}

impl Group {
    /// The error is a sentence that names the marker.
    pub fn of(pod: &Pod, view: &View) -> Option<Result<Self, String>> {
        let job = view.job_of(pod);
        let marker = pod.gang.as_ref().or(job.and_then(|job| job.gang.as_ref()))?;
        let field = marker.field;
        let id = match (&marker.name, &pod.owner) {
            (Some(name), _) => id(&pod.namespace, name, &digest(&name)),
            (None, Some(owner)) => id(&pod.namespace, &owner.name, &digest(&owner.uid)),
            (None, None) => return Some(Err(format!("{field} is for pods that have an owner."))),
        };
        Some(match (marker.size, job) {
            (GangSize::Of(size), _) => Ok(Self { id, size }),
            (GangSize::WholeJob, Some(job)) => Ok(Self { id, size: job.width }),
            _ => Err(format!("{field} must give the number of pods in its gang.")),
        })
    }

    /// Splits the pods that are ready to be asked for. So many members are `present` already.
    pub fn divide<'a>(&self, present: usize, mut ready: Vec<Member<'a>>) -> Division<'a> {
        let missing = self.size.saturating_sub(present);
        ready.sort_by_key(|(pod, _)| (pod.created_at, &pod.id));
        match missing {
            0 => Division::Singles(ready),
            _ if ready.len() < missing => Division::Short(present + ready.len()),
            _ => {
                ready.truncate(missing);
                Division::Gang(ready)
            }
        }
    }

    /// A gang has an app of its own, in the queue and at the priority of its first member.
    pub fn workload(&self, first: &Pod) -> Workload {
        let mut workload = Workload::of(first);
        (workload.id, workload.job_uid) = (self.id.clone(), None);
        workload
    }
}

pub type Member<'a> = (&'a Pod, &'a Want);

pub enum Division<'a> {
    /// The gang is whole without them.
    Singles(Vec<Member<'a>>),
    /// These make it whole. Any others wait until they have started.
    Gang(Vec<Member<'a>>),
    /// It has only so many.
    Short(usize),
}

/// Whether a pod counts towards its group without being asked for: it runs, or has done its part.
pub fn is_present(pod: &Pod) -> bool {
    pod.exit_code == Some(0) || (pod.occupies().is_some() && !pod.is_terminating())
}

/// One request for each kind of member, named after the first of that kind.
pub fn requests(members: &[Member]) -> BTreeMap<Name, RequestSpec> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    members.iter().for_each(|(pod, want)| kinds.entry(*want).or_default().push(pod.id.clone()));
    let never_preempts = kinds.keys().any(|want| want.never_preempts);
    let requests = kinds.into_iter().map(|(want, pods)| {
        let (first, min_count) = (pods[0].clone(), pods.len() as u32);
        (first, RequestSpec { min_count, never_preempts, ..want.request(pods) })
    });
    requests.collect()
}

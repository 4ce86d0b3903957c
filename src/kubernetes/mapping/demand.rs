//! What each waiting pod asks of the service.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::constraints::Constraints;
use super::fits::Fits;
use crate::api::RequestView;
use crate::cluster::{
    Locality, MEMORY, Name, RequestSpec, Resources, Span, Totals, check_resource_name, limits,
};
use crate::kubernetes::objects::Pod;
use crate::kubernetes::objects::resources::{MILLICORES, PODS};
use crate::kubernetes::view::{Changes, View};
use crate::support::input::amounts::GPU;

const ALWAYS_OFFERED: [&str; 4] = [MEMORY, MILLICORES, GPU, PODS];
/// The service keeps a place for `vcores` among its resources, though we have none.
const FURTHER_RESOURCES: usize = limits::RESOURCE_NAMES - ALWAYS_OFFERED.len() - 1;
pub(super) const YES: &str = "yes";

/// A pod's request, but for its id.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Want {
    pub resources: Resources,
    /// The label of the nodes where it may run.
    fit: Name,
    time_limit: Option<Span>,
    pub(super) never_preempts: bool,
}

impl Want {
    /// Reads back what [`Self::request`] made.
    pub fn of_request(request: &RequestView) -> Option<Self> {
        Some(Self {
            resources: request.resources.clone(),
            fit: request.locality.labels.keys().next()?.clone(),
            time_limit: request.time_limit,
            never_preempts: request.never_preempts,
        })
    }

    /// Whether the two need the same of a node. The members of a gang share the rest.
    pub fn is_placed_as(&self, other: &Self) -> bool {
        (&self.resources, &self.fit) == (&other.resources, &other.fit)
    }

    /// A pod that is stopped never runs again, so nothing is requeued. Its owner makes another.
    pub fn request(&self, pods: Vec<Name>) -> RequestSpec {
        let labels = [(self.fit.clone(), [Name::known(YES)].into())].into();
        let plain = RequestSpec::new(self.resources.clone(), pods.len() as u32);
        RequestSpec {
            time_limit: self.time_limit,
            never_preempts: self.never_preempts,
            container_ids: pods,
            locality: Locality { labels, ..Locality::default() },
            ..plain
        }
    }
}

#[derive(Default)]
pub struct Demand {
    /// For each waiting pod, its want or why it can have none.
    wants: HashMap<Name, Result<Want, String>>,
    pub(super) fits: Fits,
    /// The service counts few resources, so nodes offer the others only once a pod of ours asks.
    further_resources: BTreeSet<Name>,
}

impl Demand {
    pub fn want(&self, pod: &str) -> Option<Result<&Want, &String>> {
        self.wants.get(pod).map(Result::as_ref)
    }

    /// Returns the pods that have changed, or whose wants may have.
    pub fn refresh(&mut self, view: &View, changes: &Changes) -> BTreeSet<Name> {
        changes.nodes.iter().for_each(|node| self.fits.relabel(node, view));
        let mut touched: BTreeSet<_> = changes.pods.keys().cloned().collect();
        if changes.has_context {
            touched.extend(view.pods.waiting().map(|pod| pod.id.clone()));
        }
        for id in &touched {
            let pod = view.pods.get(id);
            pod.filter(|pod| !pod.has_ended).inspect(|pod| self.offer(&pod.size));
            let old =
                match pod.filter(|pod| pod.needs.is_some()).map(|pod| self.work_out(pod, view)) {
                    Some(want) => self.wants.insert(id.clone(), want),
                    None => self.wants.remove(id),
                };
            old.into_iter().flatten().for_each(|old| self.fits.release(&old.fit));
        }
        if !touched.is_empty() {
            self.fits.prune();
        }
        touched
    }

    /// Whether a node meets the constraints of a waiting pod, as they are now.
    pub fn admits(&self, pod: &str, node: &str, view: &View) -> bool {
        let want = self.want(pod).and_then(Result::ok);
        want.zip(view.node(node)).is_some_and(|(want, state)| {
            self.fits.constraints(&want.fit).obstacle(node, state).is_none()
        })
    }

    pub fn why_no_node(&self, want: &Want, view: &View) -> Option<String> {
        self.fits.constraints(&want.fit).why_no_node(view)
    }

    pub(super) fn is_offered(&self, resource: &Name) -> bool {
        ALWAYS_OFFERED.contains(&&**resource) || self.further_resources.contains(resource)
    }

    fn offer(&mut self, size: &Totals) {
        for name in size.keys() {
            if !self.is_offered(name)
                && self.further_resources.len() < FURTHER_RESOURCES
                && check_resource_name(name).is_ok()
            {
                self.further_resources.insert(name.clone());
            }
        }
    }

    fn work_out(&mut self, pod: &Pod, view: &View) -> Result<Want, String> {
        let constraints = Constraints::of(pod, view)?;
        let job = view.job_of(pod);
        if pod.job_uid().is_some() && job.is_none() {
            return Err("Its Job has not been seen yet.".into());
        }
        let is_beyond =
            |(name, amount): &(&Name, &u64)| !self.is_offered(name) || **amount > limits::AMOUNT;
        if let Some((name, _)) = pod.size.iter().find(is_beyond) {
            return Err(format!(
                "In resources.requests, {name} is past Evenhand's limits on resources."
            ));
        }
        let needs = pod.needs.as_deref().expect("the pod waits");
        let deadlines = [needs.deadline_seconds, job.and_then(|job| job.deadline_seconds)];
        let longest = Span::days(limits::DURATION_DAYS).millis() / 1_000;
        let deadline =
            deadlines.into_iter().flatten().min().filter(|it| (1..=longest).contains(it));
        Ok(Want {
            resources: pod.size.clone().into_iter().collect(),
            fit: self.fits.take(constraints, view),
            time_limit: deadline.map(Span::seconds),
            never_preempts: needs.never_preempts,
        })
    }
}

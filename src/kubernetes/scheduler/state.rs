//! The state of one term, and how it takes in what has happened since the last step.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use futures_util::{StreamExt, stream};

use super::books::Books;
use super::errands::{Done, Errands, ORDERS_AT_ONCE};
use super::lease::Term;
use super::pod_api::PodApi;
use crate::client::Client;
use crate::cluster::Name;
use crate::kubernetes::mapping::{Demand, Leaving, Protection};
use crate::kubernetes::view::View;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

pub struct Scheduler {
    pub service: Client,
    pub api: PodApi,
    pub errands: Errands,
    pub view: View,
    pub demand: Demand,
    pub protection: Protection,
    pub books: Books,
    /// The pods whose place in the books may be out of date.
    pub unsynced: BTreeSet<Name>,
    /// The requests to withdraw, each with its app.
    pub unwanted: BTreeSet<(Name, Name)>,
    pub setbacks: HashMap<Name, Setback>,
    /// Why pods wait for the rest of their gang.
    pub gang_waits: HashMap<Name, String>,
    /// The node to which each pod is being bound.
    pub binding: HashMap<Name, Name>,
    pub warning: HashSet<Name>,
    pub leaving: HashMap<Name, Leaving>,
    /// The namespaces in which `leaving` has changed.
    pub disturbed: BTreeSet<String>,
    /// The exit codes of deleted pods, until their nodes have reported them.
    pub deleted: HashMap<Name, Option<i64>>,
    pub told: HashMap<Name, Told>,
    /// The `boot` of every heartbeat, and the `seq` of the last ones.
    pub boot: Option<Name>,
    pub seq: u64,
    pub last_heartbeats: Option<Instant>,
    pub last_reasons: Option<Instant>,
    /// Why the service refuses each node that it does, so that this is logged once.
    pub refused_nodes: HashMap<Name, String>,
}

/// A refusal by the service, or a binding that failed.
pub struct Setback {
    pub why: String,
    /// It is `None` once the pod may try again.
    pub until: Option<Instant>,
    pause: Duration,
}

/// What a waiting pod has been told.
pub struct Told {
    pub since: Instant,
    /// It is `None` while the pod is being told.
    pub next: Option<Instant>,
    pub event: Option<String>,
}

impl Scheduler {
    pub fn new(service: Client, api: PodApi, term: &Term, view: View, errands: Errands) -> Self {
        Self {
            service,
            api,
            errands,
            view,
            boot: term.boot(),
            seq: term.first_seq(),
            demand: Demand::default(),
            protection: Protection::default(),
            books: Books::default(),
            unsynced: BTreeSet::new(),
            unwanted: BTreeSet::new(),
            setbacks: HashMap::default(),
            gang_waits: HashMap::default(),
            binding: HashMap::default(),
            warning: HashSet::default(),
            leaving: HashMap::default(),
            disturbed: BTreeSet::new(),
            deleted: HashMap::default(),
            told: HashMap::default(),
            last_heartbeats: None,
            last_reasons: None,
            refused_nodes: HashMap::default(),
        }
    }

    /// Makes sure that no binding of an earlier term lands after this one has given the room away.
    pub async fn fence_waiting_pods(&mut self) {
        let api = &self.api;
        let fences = stream::iter(self.view.pods.waiting()).map(async |pod| {
            let why = pod.waits_because.as_deref().unwrap_or("It waits for Evenhand.");
            Some((pod.id.clone(), api.fence(&pod.into(), why).await?))
        });
        let bound: Vec<_> = fences.buffer_unordered(ORDERS_AT_ONCE).collect().await;
        bound.into_iter().flatten().for_each(|(pod, node)| self.view.pods.note_bound(&pod, node));
    }

    pub fn open_books(&mut self, books: Books) {
        self.books = books;
        let ours = self.view.pods.ours().map(|pod| &pod.id);
        self.unsynced.extend(ours.chain(self.books.pods()).cloned());
    }

    pub fn take_changes(&mut self) {
        while let Some(done) = self.errands.next_done() {
            self.note(done);
        }
        let mut changes = self.view.take_changes();
        self.unsynced.extend(self.demand.refresh(&self.view, &changes));
        changes.namespaces.append(&mut self.disturbed);
        self.protection.refresh(&changes.namespaces, &self.view, &self.leaving);
        for (id, last) in changes.pods {
            if self.view.pods.get(&id).is_none_or(|pod| pod.has_ended) {
                self.setbacks.remove(&id);
                self.leaving.remove(&id);
            }
            if let Some(last) = last.filter(|last| self.books.holds(last)) {
                self.deleted.insert(id, last.exit_code);
            }
        }
        let now = Instant::now();
        for (id, setback) in &mut self.setbacks {
            self.unsynced.extend(setback.until.take_if(|until| *until <= now).map(|_| id.clone()));
        }
    }

    fn note(&mut self, done: Done) {
        match done {
            Done::Bind(pod, bound) => {
                self.binding.remove(&pod);
                match bound {
                    Ok(node) => {
                        self.setbacks.remove(&pod);
                        self.view.pods.note_bound(&pod, node);
                    }
                    Err(why) => {
                        self.forget(&pod);
                        self.set_back(pod, why);
                    }
                }
            }
            Done::Warn(pod) => _ = self.warning.remove(&pod),
            Done::NotStopped(pod) => _ = self.leaving.insert(pod, Leaving::Warned),
            Done::Stop => {}
            Done::Tell(pods) => {
                pods.into_iter().for_each(|(pod, event)| self.note_told(&pod, event))
            }
            Done::AppGone(app, pods) => {
                pods.iter().for_each(|pod| self.note_told(pod, None));
                self.note_app_gone(&app);
            }
        }
    }

    /// Keeps a pod from asking again for a while, which doubles each time.
    pub fn set_back(&mut self, pod: Name, why: String) {
        if self.view.pods.get(&pod).is_none() {
            return;
        }
        let last = self.setbacks.get(&pod);
        if last.is_none_or(|last| last.why != why) {
            tracing::warn!(%pod, "{why}");
        }
        let pause = last.map_or(FIRST_RETRY, |last| (last.pause * 2).min(LONGEST_RETRY));
        self.setbacks.insert(pod, Setback { why, until: Some(Instant::now() + pause), pause });
    }

    /// Takes a pod out of the books, and its request back. A gang that has not started goes whole.
    pub fn forget(&mut self, pod: &Name) {
        let mut pods = vec![pod.clone()];
        if self.books.unit(pod).is_some()
            && let Some(app) = self.books.app_of(pod).filter(|app| app.is_gang)
        {
            app.is_broken = true;
            let waits =
                |id: &&Name| self.demand.want(id).is_some() && !self.binding.contains_key(*id);
            pods.extend(app.pods.iter().filter(waits).cloned());
        }
        for pod in pods {
            let entry = self.books.remove(&pod);
            self.unwanted.extend(entry.and_then(|it| Some((it.app, it.unit?.request))));
            self.unsynced.insert(pod);
        }
    }

    /// An operator may cancel an app. The pods of it that wait are still there, and ask again.
    pub fn note_app_gone(&mut self, app: &Name) {
        for pod in self.books.remove_app(app) {
            if self.demand.want(&pod).is_some() && !self.binding.contains_key(&pod) {
                self.forget(&pod);
            }
        }
    }

    /// The longer a pod has waited, the less often its reason is looked up.
    fn note_told(&mut self, pod: &Name, event: Option<String>) {
        if let Some(told) = self.told.get_mut(pod) {
            let pause =
                told.since.elapsed().clamp(Duration::from_secs(5), Duration::from_secs(300));
            (told.next, told.event) = (Some(Instant::now() + pause), event);
        }
    }
}

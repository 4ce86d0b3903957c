//! What the service has of our pods, as far as we know. It can always be read back.

use std::collections::BTreeSet;

use anyhow::ensure;
use foldhash::HashMap;

use crate::api::{ContainerState, Named};
use crate::client::Client;
use crate::cluster::{Name, Resources};
use crate::kubernetes::mapping::{ADAPTER_LABEL, Want, is_our_cordon};
use crate::kubernetes::objects::{Pod, namespace_of};

/// In an id, this comes before what makes it new. No id of an app or of a request is used twice.
pub const GENERATION: char = '~';

#[derive(Default)]
pub struct Books {
    entries: HashMap<Name, Entry>,
    apps: HashMap<Name, App>,
    /// The app that takes each workload's next pod.
    current: HashMap<Name, Name>,
    /// The apps that have no pod.
    pub idle: BTreeSet<Name>,
    /// The containers of each node that the service has, with the sizes that it knows them by.
    pub nodes: HashMap<Name, HashMap<Name, Resources>>,
    /// The nodes that we have cordoned.
    pub cordoned: BTreeSet<Name>,
}

/// The app of one pod.
#[derive(Clone)]
pub struct Entry {
    pub app: Name,
    /// It is kept until a heartbeat has listed the pod. A pod that is adopted has none.
    pub unit: Option<Unit>,
}

#[derive(Clone)]
pub struct Unit {
    pub request: Name,
    pub index: u32,
    pub want: Want,
}

#[derive(Default)]
pub struct App {
    pub pods: BTreeSet<Name>,
    /// The service keeps every request for as long as its app lives.
    pub requests_made: usize,
    /// It lives on between the pods of this Job.
    pub job_uid: Option<String>,
    pub is_gang: bool,
    /// It has lost a member, so the service will stop the rest.
    pub is_broken: bool,
}

pub fn workload_of(app: &str) -> &str {
    app.split(GENERATION).next().unwrap_or_default()
}

impl Books {
    pub async fn read(service: &Client) -> anyhow::Result<Self> {
        let mut books = Self::default();
        let mut starting = BTreeSet::new();
        let mut running = Vec::new();
        for node in service.nodes().await? {
            ensure!(
                node.labels.contains_key(ADAPTER_LABEL),
                "the service has the node {}, which is not of Kubernetes; give the cluster a service of its own",
                node.id
            );
            let held = books.nodes.entry(node.id).or_default();
            for container in node.containers {
                if container.state == ContainerState::Starting {
                    starting.insert(container.id);
                } else {
                    running.extend(
                        container.queue.and(container.app).map(|app| (container.id.clone(), app)),
                    );
                    held.insert(container.id, container.resources);
                }
            }
        }
        for mut app in service.latest_apps(usize::MAX, false, &[("", ""); 0]).await? {
            if app.user.as_deref() != Some(namespace_of(&app.id))
                || !app.id.contains(Named::SEPARATOR)
            {
                continue;
            }
            service.complete(&mut app).await?;
            let known = App {
                requests_made: app.requests.len(),
                is_gang: app.gang.is_some(),
                ..App::default()
            };
            books.add_app(app.id.clone(), known);
            for request in app.requests.iter().filter(|it| !it.withdrawn) {
                let Some(want) = Want::of_request(request) else { continue };
                for (index, pod) in (0..).zip(&request.container_ids) {
                    if request.pending > 0 || starting.contains(pod) {
                        let unit = Unit { request: request.id.clone(), index, want: want.clone() };
                        books.enter(pod.clone(), Entry { app: app.id.clone(), unit: Some(unit) });
                    }
                }
            }
        }
        running.into_iter().for_each(|(pod, app)| books.enter(pod, Entry { app, unit: None }));
        let cordons = service.cordons().await?.into_iter();
        books.cordoned =
            cordons.filter(|it| is_our_cordon(it.reason.as_deref())).map(|it| it.node).collect();
        Ok(books)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Name> {
        self.entries.keys()
    }

    pub fn entry(&self, pod: &str) -> Option<&Entry> {
        self.entries.get(pod)
    }

    pub fn unit(&self, pod: &str) -> Option<&Unit> {
        self.entry(pod)?.unit.as_ref()
    }

    /// Whether the service has the pod on its node.
    pub fn holds(&self, pod: &Pod) -> bool {
        let held = pod.node.as_ref().and_then(|node| self.nodes.get(node));
        held.is_some_and(|held| held.contains_key(&pod.id))
    }

    pub fn app(&self, id: &str) -> Option<&App> {
        self.apps.get(id)
    }

    pub fn app_of(&mut self, pod: &str) -> Option<&mut App> {
        self.apps.get_mut(&self.entries.get(pod)?.app)
    }

    pub fn current(&self, workload: &str) -> Option<(&Name, &App)> {
        self.apps.get_key_value(self.current.get(workload)?)
    }

    pub fn add_app(&mut self, id: Name, app: App) {
        self.current.insert(Name::known(workload_of(&id)), id.clone());
        self.idle.insert(id.clone());
        self.apps.insert(id, app);
    }

    /// Returns the pods that it still had.
    pub fn remove_app(&mut self, id: &Name) -> BTreeSet<Name> {
        if self.current.get(workload_of(id)) == Some(id) {
            self.current.remove(workload_of(id));
        }
        self.idle.remove(id);
        self.apps.remove(id).unwrap_or_default().pods
    }

    /// The app may have finished, if the pod is on its way out.
    pub fn enter(&mut self, pod: Name, entry: Entry) {
        self.remove(&pod);
        if let Some(app) = self.apps.get_mut(&entry.app) {
            app.pods.insert(pod.clone());
            self.idle.remove(&entry.app);
        }
        self.entries.insert(pod, entry);
    }

    pub fn note_listed(&mut self, pod: &str) {
        if let Some(entry) = self.entries.get_mut(pod) {
            entry.unit = None;
        }
    }

    pub fn remove(&mut self, pod: &str) -> Option<Entry> {
        let entry = self.entries.remove(pod)?;
        if let Some(app) = self.apps.get_mut(&entry.app)
            && app.pods.remove(pod)
            && app.pods.is_empty()
        {
            self.idle.insert(entry.app.clone());
        }
        Some(entry)
    }
}

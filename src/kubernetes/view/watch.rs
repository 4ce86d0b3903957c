//! Connecting to the API server, and the watches that keep a view current.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::future::ready;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use futures_util::stream::{BoxStream, SelectAll};
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::policy::v1 as policy;
use kube::api::ListParams;
use kube::config::Kubeconfig;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::View;
use super::table::Update;
use crate::kubernetes::objects::{Pod, Whose};

const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Connection {
    pub client: kube::Client,
    pub address: String,
    node_selector: Option<String>,
}

impl Connection {
    /// Without a file, this finds the cluster as `kubectl` does, or else as a pod's service account.
    pub async fn open(
        kubeconfig: Option<&Path>,
        node_selector: Option<String>,
    ) -> anyhow::Result<Self> {
        crate::client::install_crypto();
        let config = match kubeconfig {
            Some(path) => {
                let name = || path.display().to_string();
                let file = Kubeconfig::read_from(path).with_context(name)?;
                kube::Config::from_custom_kubeconfig(file, &Default::default())
                    .await
                    .with_context(name)?
            }
            None => {
                kube::Config::infer().await.context("cannot find a cluster; give --kubeconfig")?
            }
        };
        let address = config.cluster_url.to_string();
        let connection = Self { client: config.try_into()?, address, node_selector };
        connection
            .check()
            .await
            .with_context(|| format!("cannot list the nodes of {}", connection.address))?;
        Ok(connection)
    }

    /// Fails unless the API server answers, and accepts both our credentials and the node selector.
    pub async fn check(&self) -> anyhow::Result<()> {
        let nodes = Api::<core::Node>::all(self.client.clone());
        let one =
            ListParams { label_selector: self.node_selector.clone(), ..ListParams::default() }
                .limit(1);
        match tokio::time::timeout(CHECK_TIMEOUT, nodes.list_metadata(&one))
            .await
            .context("no answer")?
        {
            Err(kube::Error::Api(status)) => anyhow::bail!("{}", status.message),
            listed => Ok(listed.map(drop)?),
        }
    }
}

/// One change to the view, from the watch of this number.
type Edit = (usize, Box<dyn FnOnce(&mut View) + Send>);

pub struct Watches {
    client: kube::Client,
    streams: SelectAll<BoxStream<'static, Edit>>,
}

impl Watches {
    /// Returns once every kind has been listed, so the view is no older than this call.
    pub async fn start(connection: &Connection, whose: Whose) -> (Self, View) {
        let mut watches = Self { client: connection.client.clone(), streams: SelectAll::new() };
        watches.add(None, uid, move |pod| Pod::new(pod, &whose), |view, it| view.pods.apply(it));
        watches.add(None, name, core::Node::into, |view, it| view.all_nodes.apply(it));
        watches.add(None, uid, batch::Job::into, |view, it| view.jobs.apply(it));
        watches.add(None, full_name, policy::PodDisruptionBudget::into, |view, it| {
            view.budgets.apply(it)
        });
        watches.add(None, full_name, core::PersistentVolumeClaim::into, |view, it| {
            view.claims.apply(it)
        });
        watches.add(None, name, core::PersistentVolume::into, |view, it| view.volumes.apply(it));
        let labels = |namespace: core::Namespace| namespace.metadata.labels.unwrap_or_default();
        watches.add(None, name, labels, |view, it| view.namespaces.apply(it));
        // The API server reads the selector, so all of its syntax works.
        if let selector @ Some(_) = connection.node_selector.clone() {
            watches.add(selector, name, drop::<core::Node>, |view, it| {
                view.selected.get_or_insert_default().apply(it)
            });
        }

        let mut view = View::default();
        let mut listed = BTreeSet::new();
        while listed.len() < watches.streams.len() {
            let (number, edit) = watches.streams.next().await.expect("a watch never ends");
            edit(&mut view);
            listed.insert(number);
        }
        (watches, view)
    }

    /// Applies what has arrived, and then whatever arrives for so long.
    pub async fn follow(&mut self, view: &mut View, for_how_long: Duration) {
        let apply = (&mut self.streams).for_each(|(_, edit)| {
            edit(view);
            ready(())
        });
        _ = tokio::time::timeout(for_how_long, apply).await;
    }

    fn add<K, T>(
        &mut self,
        labels: Option<String>,
        key: fn(&K) -> String,
        read: impl Fn(K) -> T + Send + 'static,
        apply: fn(&mut View, Update<T>),
    ) where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
        T: Send + 'static,
    {
        let number = self.streams.len();
        let config = watcher::Config { label_selector: labels, ..watcher::Config::default() };
        let mut listed = Vec::new();
        let update = move |event| match event {
            Ok(Event::Apply(object)) => Some(Update::Put(key(&object), read(object))),
            Ok(Event::Delete(object)) => Some(Update::Remove(key(&object), read(object))),
            Ok(Event::Init) => {
                listed.clear();
                None
            }
            Ok(Event::InitApply(object)) => {
                listed.push((key(&object), read(object)));
                None
            }
            Ok(Event::InitDone) => Some(Update::Replace(std::mem::take(&mut listed))),
            Err(error) => {
                tracing::warn!("the watch of {} starts again: {error}", K::plural(&()));
                None
            }
        };
        let edit = move |update| -> Edit { (number, Box::new(move |view| apply(view, update))) };
        let events = watcher(Api::<K>::all(self.client.clone()), config).default_backoff();
        self.streams.push(events.map(update).filter_map(ready).map(edit).boxed());
    }
}

fn name(object: &impl ResourceExt) -> String {
    object.name_any()
}

fn full_name(object: &impl ResourceExt) -> String {
    format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}

fn uid(object: &impl ResourceExt) -> String {
    object.uid().unwrap_or_default()
}

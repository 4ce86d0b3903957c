//! A cluster that another scheduler runs, as the source of a mirror. It only lists and watches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::mapping::gangs::{self, Division, Group, Member};
use super::mapping::{self, Demand, Protection, Workload};
use super::objects::{Pod, Whose, digest};
use super::view::{Connection, View, Watches};
use crate::cluster::command::{Command, Finished, Heartbeat};
use crate::cluster::{AppSpec, Cluster, Cordon, Name, Refusal, RequestSpec, Time, Transaction};
use crate::mirror::{AppIds, Picture, Source, Warnings};

/// How long each look gives the watches to deliver.
const CATCH_UP: Duration = Duration::from_millis(500);

pub struct Observer {
    connection: Connection,
    watched: Option<(Watches, View)>,
    demand: Demand,
    protection: Protection,
}

impl Observer {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            watched: None,
            demand: Demand::default(),
            protection: Protection::default(),
        }
    }
}

impl Source for Observer {
    async fn look(
        &mut self,
        warnings: &mut Warnings,
    ) -> anyhow::Result<(String, Arc<dyn Picture>)> {
        // A watch is silent both when nothing happens and when the API server is gone.
        self.connection.check().await?;
        if self.watched.is_none() {
            self.watched = Some(Watches::start(&self.connection, Whose::Workloads).await);
        }
        let (watches, view) = self.watched.as_mut().expect("the watches have started");
        watches.follow(view, CATCH_UP).await;
        let changes = view.take_changes();
        self.demand.refresh(view, &changes);
        self.protection.refresh(&changes.namespaces, view, &HashMap::default());

        let mut seen = Seen::default();
        seen.add_nodes(view, &self.demand, &self.protection);
        seen.add_waiting(view, &self.demand, warnings);
        seen.order = seen.apps.keys().cloned().collect();
        seen.order.sort_by_key(|id| seen.apps[id].since);
        Ok((self.connection.address.clone(), Arc::new(seen)))
    }
}

#[derive(Default)]
struct Seen {
    apps: BTreeMap<Name, App>,
    /// The apps, oldest first.
    order: Vec<Name>,
    reports: BTreeMap<Name, Heartbeat>,
    cordons: BTreeMap<Name, Cordon>,
}

struct App {
    workload: Workload,
    since: Time,
    requests: BTreeMap<Name, RequestSpec>,
}

impl Seen {
    fn app(&mut self, workload: Workload, pod: &Pod) -> &mut App {
        let (id, since) = (workload.id.clone(), pod.created_at);
        let app = self.apps.entry(id).or_insert(App { workload, since, requests: BTreeMap::new() });
        app.since = app.since.min(since);
        app
    }

    fn add_nodes(&mut self, view: &View, demand: &Demand, protection: &Protection) {
        for (name, node) in view.nodes() {
            let report = mapping::heartbeat(name, node, (view, demand), |pod| {
                let app = pod.is_ours.then(|| &self.app(Workload::of(pod), pod).workload.id)?;
                Some(mapping::container(pod, app, node, demand, protection))
            });
            self.reports.insert(Name::known(name), report);
            self.cordons.extend(mapping::cordon(node).map(|it| (Name::known(name), it)));
        }
    }

    fn add_waiting(&mut self, view: &View, demand: &Demand, warnings: &mut Warnings) {
        let mut groups = BTreeMap::<Group, (usize, Vec<Member>)>::new();
        let mut singles = Vec::new();
        for pod in view.pods.ours() {
            match (demand.want(&pod.id), Group::of(pod, view)) {
                (Some(Err(why)), _) => warnings.add(&pod.id, format!("left out: {why}")),
                (Some(_), Some(Err(why))) => warnings.add(&pod.id, format!("left out: {why}")),
                (Some(Ok(want)), None) => singles.push((pod, want)),
                (Some(Ok(want)), Some(Ok(group))) => {
                    groups.entry(group).or_default().1.push((pod, want))
                }
                (None, Some(Ok(group))) if gangs::is_present(pod) => {
                    groups.entry(group).or_default().0 += 1
                }
                (None, _) => {}
            }
        }
        for (group, (present, ready)) in groups {
            match group.divide(present, ready) {
                Division::Singles(more) => singles.extend(more),
                Division::Gang(members) => {
                    let (first, _) = members[0];
                    self.app(group.workload(first), first).requests = gangs::requests(&members);
                }
                Division::Short(_) => {}
            }
        }
        for (pod, want) in singles {
            self.app(Workload::of(pod), pod)
                .requests
                .insert(pod.id.clone(), want.request(vec![pod.id.clone()]));
        }
    }
}

impl Picture for Seen {
    fn apps(&self) -> Vec<Name> {
        self.order.clone()
    }

    fn spec(&self, cluster: &Cluster, position: usize) -> Result<AppSpec, Refusal> {
        let is_parent = |spec: &AppSpec| {
            cluster.queue_key(&spec.queue).is_some_and(|it| !cluster.queues[it].is_leaf())
        };
        let mut forms = self.apps[&self.order[position]].workload.forms();
        let spec = cluster.map_to_queue(forms.next().expect("a workload has a form"), None)?;
        match forms.next().filter(|_| is_parent(&spec)) {
            Some(child) => cluster.map_to_queue(child, None),
            None => Ok(spec),
        }
    }

    fn reports(&self, ids: &AppIds, _: &mut Warnings) -> BTreeMap<Name, Heartbeat> {
        let mut reports = self.reports.clone();
        for container in reports.values_mut().flat_map(|report| &mut report.containers) {
            container.app = container.app.as_ref().and_then(|app| ids.get(app)).cloned();
        }
        reports
    }

    fn complete(
        &self,
        tx: &mut Transaction,
        ids: &AppIds,
        warnings: &mut Warnings,
    ) -> Result<(), Refusal> {
        let lifted = tx.cordons.keys().filter(|&node| !self.cordons.contains_key(node));
        let mut commands: Vec<_> =
            lifted.map(|node| (node.clone(), Command::Uncordon { node: node.clone() })).collect();
        for (node, cordon) in self.cordons.clone() {
            commands.push((node.clone(), Command::Cordon { node, cordon }));
        }
        for (seen, app) in self.apps.iter().filter_map(|(id, seen)| Some((seen, ids.get(id)?))) {
            // A request cannot change, so its id depends on all of it.
            let id = |(first, spec): (&Name, &RequestSpec)| {
                Name::known(&format!("{first}~{}", digest(spec)))
            };
            let wanted: Vec<_> = seen.requests.iter().map(id).collect();
            let kept: BTreeSet<_> = wanted.iter().collect();
            let pending = tx.app_key(app).into_iter().flat_map(|it| tx.apps[it].pending.values());
            for request in
                pending.map(|&it| tx.requests[it].id.clone()).filter(|it| !kept.contains(it))
            {
                commands
                    .push((app.clone(), Command::WithdrawRequest { app: app.clone(), request }));
            }
            for (request, spec) in wanted.into_iter().zip(seen.requests.values().cloned()) {
                commands
                    .push((app.clone(), Command::PutRequest { app: app.clone(), request, spec }));
            }
        }
        for (subject, command) in commands {
            if let Err(refusal) = tx.execute(command, &Finished::new()) {
                warnings.add(subject, format!("not brought up to date: {refusal}"));
            }
        }
        Ok(())
    }
}

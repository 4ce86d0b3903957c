//! Reports each node to the service, and keeps its nodes and cordons in step with the cluster's.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};

use super::requests::{CALLS_AT_ONCE, is_about_content};
use super::state::Scheduler;
use crate::client::Error;
use crate::cluster::command::{Exit, Heartbeat, Reported};
use crate::cluster::{Name, Span};
use crate::kubernetes::mapping;
use crate::kubernetes::objects::Node;

const PERIOD: Duration = Duration::from_secs(1);
/// Ten of these make a node unresponsive, which is longer than a standby needs to take over.
const PROMISED: Span = Span::seconds(2);

impl Scheduler {
    pub async fn send_heartbeats(&mut self) -> Result<(), Error> {
        if self.last_heartbeats.is_some_and(|at| at.elapsed() < PERIOD) {
            return Ok(());
        }
        self.last_heartbeats = Some(Instant::now());
        self.seq += 1;
        self.remove_lost_nodes().await?;

        let calls = stream::iter(self.view.nodes()).map(async |(name, node)| {
            let report = self.report(name, node);
            (Name::known(name), self.service.heartbeat(name, &report).await, report)
        });
        for (node, orders, report) in
            calls.buffer_unordered(CALLS_AT_ONCE).collect::<Vec<_>>().await
        {
            match orders {
                Ok(orders) => {
                    self.note_reported(&node, report);
                    self.obey(&node, orders);
                }
                Err(error) if is_about_content(&error) => {
                    if self.refused_nodes.insert(node.clone(), error.to_string())
                        != Some(error.to_string())
                    {
                        tracing::warn!(%node, "{error}");
                    }
                }
                Err(error) => return Err(error),
            }
        }
        self.sync_cordons().await?;
        self.withdraw_unwanted().await?;
        self.finish_idle_apps().await
    }

    /// A pod is listed only once it is bound. Until then its start is repeated, also to the next term.
    fn report(&self, name: &str, node: &Node) -> Heartbeat {
        let held = self.books.nodes.get(name);
        let mut report = mapping::heartbeat(name, node, (&self.view, &self.demand), |pod| {
            let entry = self.books.entry(&pod.id)?;
            let container =
                mapping::container(pod, &entry.app, node, &self.demand, &self.protection);
            Some(Reported {
                request: entry.unit.as_ref().map(|unit| unit.request.clone()),
                index: entry.unit.as_ref().map(|unit| unit.index),
                resources: held
                    .and_then(|it| it.get(&pod.id))
                    .cloned()
                    .or(container.resources.clone()),
                ..container
            })
        });
        let is_listed =
            |id: &Name| report.containers.binary_search_by_key(&id, |it| &it.id).is_ok();
        let is_coming = |id: &Name| self.binding.get(id).is_some_and(|node| **node == *name);
        let gone =
            held.into_iter().flat_map(|it| it.keys()).filter(|id| !is_listed(id) && !is_coming(id));
        report.exited = gone.map(|id| self.exit(id, name)).collect();
        Heartbeat {
            interval: Some(PROMISED),
            boot: self.boot.clone(),
            seq: Some(self.seq),
            ..report
        }
    }

    fn exit(&self, id: &Name, node: &str) -> Exit {
        let pod = self.view.pods.get(id).filter(|pod| pod.node.as_deref() == Some(node));
        let ran = pod.map(|pod| pod.exit_code).or(self.deleted.get(id).copied());
        Exit { refused: ran.is_none(), ..Exit::with_code(id.clone(), ran.flatten()) }
    }

    fn note_reported(&mut self, node: &Name, report: Heartbeat) {
        self.refused_nodes.remove(node);
        let held = self.books.nodes.entry(node.clone()).or_default();
        report.exited.iter().for_each(|exit| _ = held.remove(&exit.id));
        held.extend(
            report.containers.iter().filter_map(|it| Some((it.id.clone(), it.resources.clone()?))),
        );
        report.containers.iter().for_each(|it| self.books.note_listed(&it.id));
        for Exit { id, exit_code, refused, .. } in report.exited {
            // A start that was refused may be for a pod that has asked again, or runs elsewhere.
            let pod = self.view.pods.get(&id);
            if refused
                && pod.is_some_and(|pod| pod.occupies().is_some() || self.books.unit(&id).is_some())
            {
                continue;
            } else if !refused {
                self.books.note_listed(&id);
            }
            if let Some(app) = self.books.app_of(&id) {
                app.is_broken |= app.is_gang && exit_code != Some(0);
            }
            self.deleted.remove(&id);
            self.forget(&id);
        }
    }

    async fn remove_lost_nodes(&mut self) -> Result<(), Error> {
        let lost = self.books.nodes.keys().filter(|node| self.view.node(node).is_none());
        for node in lost.cloned().collect::<Vec<_>>() {
            self.service.remove_node(&node).await?;
            for pod in self.books.nodes.remove(&node).unwrap_or_default().keys() {
                self.deleted.remove(pod);
                self.forget(pod);
            }
        }
        // The pods of a node that is new to the service may all need adopting.
        let new = self.view.nodes().filter(|(name, _)| !self.books.nodes.contains_key(*name));
        let pods = new.flat_map(|(name, _)| self.view.pods.on(name));
        self.unsynced.extend(
            pods.filter(|it| it.is_ours && self.books.entry(&it.id).is_none())
                .map(|it| it.id.clone()),
        );
        Ok(())
    }

    /// A cordon that an operator has set in Evenhand is neither replaced nor lifted.
    async fn sync_cordons(&mut self) -> Result<(), Error> {
        let closed = self.view.nodes().filter(|(name, node)| {
            node.closed_by.is_some() && self.books.nodes.contains_key(*name)
        });
        let closed: BTreeSet<_> = closed.map(|(name, _)| Name::known(name)).collect();
        if closed == self.books.cordoned {
            return Ok(());
        }
        let cordons = self.service.cordons().await?;
        for lifted in cordons
            .iter()
            .filter(|it| mapping::is_our_cordon(it.reason.as_deref()) && !closed.contains(&it.node))
        {
            self.service.uncordon(&lifted.node).await?;
        }
        let cordoned: BTreeSet<_> = cordons.into_iter().map(|it| it.node).collect();
        for node in closed.difference(&cordoned) {
            if let Some(cordon) = self.view.node(node).and_then(mapping::cordon) {
                self.service.cordon(node, &cordon).await?;
            }
        }
        self.books.cordoned = closed;
        Ok(())
    }
}

//! Turns the observed state of a YARN cluster into our apps, heartbeats and requests.

use std::collections::BTreeMap;

use super::observed::{App, ObservedState};
use crate::cluster::command::{Command, Finished, Heartbeat, Reported};
use crate::cluster::{AppSpec, Cluster, Cordon, Name, Refusal, Transaction};
use crate::mirror::{AppIds, MAX_SPENT_REQUESTS, Picture, Warnings};
use crate::yarn::locality::Topology;
use crate::yarn::rows;

impl Picture for ObservedState {
    fn apps(&self) -> Vec<Name> {
        self.apps.iter().map(|app| app.id.clone()).collect()
    }

    fn spec(&self, cluster: &Cluster, position: usize) -> Result<AppSpec, Refusal> {
        let app = &self.apps[position];
        let queue = cluster.by_short_name(&app.queue).parse();
        let queue = queue.map_err(|why: String| Refusal::invalid("queue", why))?;
        Ok(AppSpec { user: app.user.clone(), ..AppSpec::in_queue(queue) })
    }

    fn reports(&self, ids: &AppIds, warnings: &mut Warnings) -> BTreeMap<Name, Heartbeat> {
        let mut reports = BTreeMap::new();
        for (id, node) in &self.nodes {
            match node.capacity.resources() {
                Ok(capacity) => {
                    let report =
                        Heartbeat { rack: node.rack.clone(), capacity, ..Default::default() };
                    reports.insert(id.clone(), report);
                }
                Err(why) => warnings.add(id, format!("left out for its capacity: {why}")),
            }
        }
        for (id, container) in &self.containers {
            let Some(report) = reports.get_mut(&container.node) else { continue };
            match container.size.resources() {
                Ok(size) if size.is_empty() => warnings.add(id, "left out, having no size"),
                Ok(size) => report.containers.push(Reported {
                    app: container.app.as_ref().and_then(|app| ids.get(app)).cloned(),
                    resources: Some(size),
                    master: container.master,
                    started_at: container.started_at,
                    ..Reported::by_id(id.clone())
                }),
                Err(why) => warnings.add(id, format!("left out for its size: {why}")),
            }
        }
        reports
    }

    fn complete(
        &self,
        tx: &mut Transaction,
        ids: &AppIds,
        warnings: &mut Warnings,
    ) -> Result<(), Refusal> {
        reconcile_cordons(tx, self)?;
        let topology = Topology::of(tx);
        for (app, id) in self.apps.iter().filter_map(|app| Some((app, ids.get(&app.id)?))) {
            if app.is_running {
                tx.admit_if_held(id);
            }
            reconcile_asks(tx, app, id, &topology, warnings)?;
        }
        Ok(())
    }
}

/// YARN starts nothing on a node that it is decommissioning, so room there is of no use.
fn reconcile_cordons(tx: &mut Transaction, observed: &ObservedState) -> Result<(), Refusal> {
    for (id, seen) in &observed.nodes {
        let node = id.clone();
        let command = match (seen.is_decommissioning, tx.cordons.contains_key(id)) {
            (true, false) if tx.node_key(id).is_some() => {
                let reason = Some("YARN is decommissioning it".parse().expect("it is short"));
                Command::Cordon { node, cordon: Cordon { drain: false, reason } }
            }
            (false, true) => Command::Uncordon { node },
            _ => continue,
        };
        tx.execute(command, &Finished::new())?;
    }
    Ok(())
}

fn reconcile_asks(
    tx: &mut Transaction,
    app: &App,
    id: &Name,
    topology: &Topology,
    warnings: &mut Warnings,
) -> Result<(), Refusal> {
    let mut wanted = Vec::new();
    for ask in app.rows.asks(topology) {
        let checked = ask.and_then(|requests| {
            requests.iter().try_for_each(|(_, spec)| spec.check()).map(|()| requests)
        });
        match checked {
            Ok(requests) => wanted.extend(requests),
            Err(refusal) => warnings.add(&app.id, format!("an ask is left out: {refusal}")),
        }
    }
    if wanted.len() > MAX_SPENT_REQUESTS {
        warnings.add(&app.id, format!("only the first {MAX_SPENT_REQUESTS} asks are shown"));
        wanted.truncate(MAX_SPENT_REQUESTS);
    }
    for (request, spec) in wanted.iter_mut().filter(|_| app.awaits_master) {
        (*request, spec.master) = (Name::known(&format!("{request}:master")), true);
    }
    rows::set_outstanding(tx, id, wanted, &Finished::new())
}

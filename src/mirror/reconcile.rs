//! Logs the events that make our state match the observed state.
//!
//! The order of the steps keeps kills out of the log. A container ends before its app finishes,
//! before its node leaves and before its id is seen elsewhere, so none is ever ordered killed,
//! given up or rejected.

use std::collections::BTreeMap;

use super::warnings::Warnings;
use crate::cluster::command::{Command, Finished, Heartbeat, finished_in};
use crate::cluster::{
    AppKey, AppSpec, Cluster, Config, FinishCause, Name, NodeKey, Refusal, Seq, Transaction,
};

/// When an app is registered again, this separates the cluster's id from the number that makes ours new.
const GENERATION_SEPARATOR: char = '~';
/// An app keeps every request that it ever made. Once this many are no longer pending, it is
/// registered again.
pub const MAX_SPENT_REQUESTS: usize = 5_000;

/// Our id of each app, by the cluster's.
pub type AppIds = BTreeMap<Name, Name>;

/// What a cluster was seen to hold.
pub trait Picture: Send + Sync {
    /// The cluster's ids of its apps, oldest first.
    fn apps(&self) -> Vec<Name>;
    /// How the app at this position is to be registered.
    fn spec(&self, cluster: &Cluster, position: usize) -> Result<AppSpec, Refusal>;
    /// The heartbeat that each node would send, with its containers in the order of their ids.
    fn reports(&self, ids: &AppIds, warnings: &mut Warnings) -> BTreeMap<Name, Heartbeat>;
    /// Logs the requests and whatever else it has, once the apps and the nodes are up to date.
    fn complete(
        &self,
        tx: &mut Transaction,
        ids: &AppIds,
        warnings: &mut Warnings,
    ) -> Result<(), Refusal>;
}

pub fn reconcile(
    tx: &mut Transaction,
    observed: &dyn Picture,
    finished: &Finished,
    warnings: &mut Warnings,
) -> Result<(), Refusal> {
    let ids = reconcile_apps(tx, observed, finished, warnings);
    let reports = observed.reports(&ids, warnings);
    end_changed_containers(tx, &reports);
    let nodes = tx.index.nodes.values().map(|&node| tx.nodes[node].id.clone());
    for node in nodes.filter(|node| !reports.contains_key(node)).collect::<Vec<_>>() {
        tx.execute(Command::RemoveNode { node }, finished)?;
    }
    for (node, report) in reports {
        let heartbeat = Command::Heartbeat { node: node.clone(), report };
        if let Err(refusal) = tx.execute(heartbeat, finished) {
            warnings.add(node, format!("not brought up to date: {refusal}"));
        }
    }
    observed.complete(tx, &ids, warnings)
}

/// Applies the configuration. If that takes an app's leaf away, all apps finish, and their ids are
/// returned. The next reconciliation registers them again.
pub fn configure(tx: &mut Transaction, config: &Config) -> Result<Finished, Refusal> {
    let mut retired = Finished::new();
    let command = || Command::ConfigureFromFile { config: config.clone() };
    if tx.execute(command(), &retired).is_err() {
        for (_, app) in tx.index.apps.clone() {
            retire(tx, app, &mut retired);
        }
        tx.execute(command(), &retired)?;
    }
    Ok(retired)
}

fn retire(tx: &mut Transaction, app: AppKey, finished: &mut Finished) {
    let start = tx.position();
    for (container, node) in tx.apps[app].containers.clone() {
        tx.container_left(node, container, None);
    }
    tx.finish_app(app, FinishCause::Done);
    finished.extend(finished_in(&tx.audit_rows[start.audit_rows..]));
}

/// Finishes the apps that have gone or moved, and registers those that are new or have moved.
fn reconcile_apps(
    tx: &mut Transaction,
    observed: &dyn Picture,
    finished: &Finished,
    warnings: &mut Warnings,
) -> AppIds {
    let apps = observed.apps();
    let positions: BTreeMap<&str, usize> = apps.iter().map(|id| &**id).zip(0..).collect();
    let mut ids = AppIds::new();
    let mut used = finished.clone();
    for (_, key) in tx.index.apps.clone() {
        let known = &tx.apps[key];
        let is_current = |&&position: &&usize| {
            observed.spec(tx, position).is_ok_and(|spec| spec.queue == known.spec.queue)
                && known.requests.len() < known.pending.len() + MAX_SPENT_REQUESTS
        };
        let seen_as = known.id.split(GENERATION_SEPARATOR).next().unwrap_or_default();
        match positions.get(seen_as).filter(is_current) {
            Some(&position) => _ = ids.insert(apps[position].clone(), known.id.clone()),
            None => retire(tx, key, &mut used),
        }
    }
    for (position, app) in apps.iter().enumerate() {
        if !ids.contains_key(app) {
            match observed.spec(tx, position).and_then(|spec| register(tx, app, spec, &used)) {
                Ok(id) => _ = ids.insert(app.clone(), id),
                Err(refusal) => warnings.add(app, format!("counted for no queue: {refusal}")),
            }
        }
    }
    ids
}

/// An app cannot change its queue or reuse a finished app's id, so it gets a new id when it is
/// registered again.
fn register(
    tx: &mut Transaction,
    app: &Name,
    spec: AppSpec,
    used: &Finished,
) -> Result<Name, Refusal> {
    let id: Name = if used.contains_key(app) {
        let id = format!("{app}{GENERATION_SEPARATOR}{}", tx.seq + 1);
        id.parse().map_err(|why: String| Refusal::invalid("id", why))?
    } else {
        app.clone()
    };
    tx.register_in(id.clone(), spec, used)?;
    Ok(id)
}

/// A container that was resized, or is seen in any other way than before, ends and is adopted anew.
fn end_changed_containers(tx: &mut Transaction, reports: &BTreeMap<Name, Heartbeat>) {
    let mut ended: Vec<(NodeKey, Seq)> = Vec::new();
    for &key in tx.index.nodes.values() {
        let node = &tx.nodes[key];
        let listed = reports.get(&node.id).map_or(&[][..], |report| &report.containers);
        for known in &node.containers {
            let found = listed.binary_search_by_key(&&known.id, |it| &it.id).map(|at| &listed[at]);
            let is_same = found.is_ok_and(|seen| {
                seen.resources.as_ref().is_some_and(|it| tx.config.counted(it) == known.size.named)
                    && (seen.app.as_ref(), seen.master) == (tx.app_id(known), known.master)
            });
            ended.extend((!is_same).then_some((key, known.seq)));
        }
    }
    ended.into_iter().for_each(|(node, container)| tx.container_left(node, container, None));
}

//! Logs the events that make our state match the observed state.
//!
//! The order of the steps keeps kills out of the log. A container ends before its app finishes,
//! before its node leaves and before its id is seen elsewhere, so none is ever ordered killed,
//! given up or rejected.

use std::collections::BTreeMap;

use super::observed::{App, ObservedState};
use super::warnings::Warnings;
use crate::cluster::command::{Command, Finished, Heartbeat, Reported, finished_in};
use crate::cluster::config::full_name;
use crate::cluster::{
    AppKey, AppSpec, Cluster, Config, FinishCause, Name, NodeKey, QueueKey, Refusal, Seq,
    Transaction,
};
use crate::yarn::locality::Topology;
use crate::yarn::rows;

/// When an app is registered again, this separates YARN's id from the number that makes ours new.
const GENERATION_SEPARATOR: char = '~';
/// An app keeps every request that it ever made. Once this many are no longer pending, it is
/// registered again.
const MAX_SPENT_REQUESTS: usize = 5_000;

/// Our id of each app, by YARN's.
type AppIds<'a> = BTreeMap<&'a Name, Name>;

pub fn reconcile(
    tx: &mut Transaction,
    observed: &ObservedState,
    finished: &Finished,
    warnings: &mut Warnings,
) -> Result<(), Refusal> {
    let ids = reconcile_apps(tx, observed, finished, warnings);
    let reports = reports(observed, &ids, warnings);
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
    let topology = Topology::of(tx);
    for (app, id) in observed.apps.iter().filter_map(|app| Some((app, ids.get(&app.id)?))) {
        if app.is_running {
            tx.admit_if_held(id);
        }
        reconcile_asks(tx, app, id, &topology, warnings)?;
    }
    Ok(())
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
fn reconcile_apps<'a>(
    tx: &mut Transaction,
    observed: &'a ObservedState,
    finished: &Finished,
    warnings: &mut Warnings,
) -> AppIds<'a> {
    let seen: BTreeMap<&str, _> = observed.apps.iter().map(|app| (&*app.id, app)).collect();
    let mut ids = AppIds::new();
    let mut used = finished.clone();
    for (_, key) in tx.index.apps.clone() {
        let known = &tx.apps[key];
        let is_current = |app: &&&App| {
            *known.spec.queue == resolve_queue(tx, &app.queue)
                && known.requests.len() < known.pending.len() + MAX_SPENT_REQUESTS
        };
        match seen
            .get(known.id.split(GENERATION_SEPARATOR).next().unwrap_or_default())
            .filter(is_current)
        {
            Some(app) => _ = ids.insert(&app.id, known.id.clone()),
            None => retire(tx, key, &mut used),
        }
    }
    for app in &observed.apps {
        if !ids.contains_key(&app.id) {
            match register(tx, app, &used) {
                Ok(id) => _ = ids.insert(&app.id, id),
                Err(refusal) => warnings.add(&app.id, format!("counted for no queue: {refusal}")),
            }
        }
    }
    ids
}

/// An app cannot change its queue or reuse a finished app's id, so it gets a new id when it is
/// registered again.
fn register(tx: &mut Transaction, app: &App, used: &Finished) -> Result<Name, Refusal> {
    let parse = |field, text: String| text.parse().map_err(|why| Refusal::invalid(field, why));
    let id: Name = if used.contains_key(&app.id) {
        parse("id", format!("{}{GENERATION_SEPARATOR}{}", app.id, tx.seq + 1))?
    } else {
        app.id.clone()
    };
    let queue = parse("queue", resolve_queue(tx, &app.queue))?;
    let spec = AppSpec { user: app.user.clone(), ..AppSpec::in_queue(queue) };
    tx.register_in(id.clone(), spec, used)?;
    Ok(id)
}

/// YARN may leave out `root.`, and the Capacity Scheduler may give only a leaf's last part.
fn resolve_queue(cluster: &Cluster, queue: &str) -> String {
    let under_root = full_name(queue);
    let is_leaf = |key: QueueKey| cluster.queues[key].is_leaf();
    if under_root == queue || cluster.queue_key(&under_root).is_some_and(is_leaf) {
        return under_root;
    }
    let leaves = cluster.queues.iter().map(|(_, it)| it).filter(|it| it.is_leaf());
    let mut alike = leaves.filter(|leaf| leaf.name.rsplit('.').next() == Some(queue));
    match (alike.next(), alike.next()) {
        (Some(only), None) => only.name.to_string(),
        _ => under_root,
    }
}

/// Returns the heartbeat that each node would send.
fn reports(
    observed: &ObservedState,
    ids: &AppIds,
    warnings: &mut Warnings,
) -> BTreeMap<Name, Heartbeat> {
    let mut reports = BTreeMap::new();
    for (id, node) in &observed.nodes {
        match node.capacity.resources() {
            Ok(capacity) => {
                let report = Heartbeat { rack: node.rack.clone(), capacity, ..Default::default() };
                reports.insert(id.clone(), report);
            }
            Err(why) => warnings.add(id, format!("left out for its capacity: {why}")),
        }
    }
    for (id, container) in &observed.containers {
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

/// A container that was resized, or is seen in any other way than before, ends and is adopted anew.
fn end_changed_containers(tx: &mut Transaction, reports: &BTreeMap<Name, Heartbeat>) {
    let mut ended: Vec<(NodeKey, Seq)> = Vec::new();
    for &key in tx.index.nodes.values() {
        let node = &tx.nodes[key];
        let listed = reports.get(&node.id).map_or(&[][..], |report| &report.containers);
        for known in &node.containers {
            let found = listed.binary_search_by_key(&&known.id, |it| &it.id).map(|at| &listed[at]);
            let is_same = found.is_ok_and(|seen| {
                seen.resources.as_ref() == Some(&known.size.named)
                    && (seen.app.as_ref(), seen.master) == (tx.app_id(known), known.master)
            });
            ended.extend((!is_same).then_some((key, known.seq)));
        }
    }
    ended.into_iter().for_each(|(node, container)| tx.container_left(node, container, None));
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

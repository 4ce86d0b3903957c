//! Builds one consistent state from replies that were given at different moments.
//!
//! A node's own figure for its usage is trusted. Whatever the listed containers do not explain goes
//! to placeholder containers, so that room which is taken never looks free.

use std::collections::BTreeMap;

use super::poll::{ContainerListing, PollReplies};
use super::replies;
use crate::cluster::{MEMORY, Name, Time, VCORES, excerpt};
use crate::mirror::Warnings;
use crate::yarn::rows::AskTable;
use crate::yarn::wire::SignedAmounts;

/// Containers that start or end during a poll leave less than one part in so many of the nodes'
/// usage without an app.
const UNOWNED_AT_MOST: i64 = 10;

#[derive(Default)]
pub struct ObservedState {
    pub nodes: BTreeMap<Name, Node>,
    /// The apps, oldest first.
    pub apps: Vec<App>,
    pub containers: BTreeMap<Name, Container>,
}

pub struct Node {
    pub rack: Option<Name>,
    pub capacity: SignedAmounts,
    pub is_decommissioning: bool,
    /// The part of the node's usage that no observed container explains.
    unexplained: SignedAmounts,
}

pub struct App {
    pub id: Name,
    /// The queue's name as YARN spells it.
    pub queue: String,
    pub user: Option<Name>,
    pub is_running: bool,
    pub awaits_master: bool,
    pub rows: AskTable,
}

#[derive(Clone)]
pub struct Container {
    pub node: Name,
    pub app: Option<Name>,
    pub size: SignedAmounts,
    pub master: bool,
    pub started_at: Option<Time>,
    is_placeholder: bool,
}

impl ObservedState {
    pub fn of(
        PollReplies { nodes, mut apps, .. }: PollReplies,
        last: &Self,
        warnings: &mut Warnings,
    ) -> Self {
        let mut observed = Self::default();
        nodes.iter().for_each(|node| observed.add_node(node, warnings));
        apps.sort_by(|(a, _), (b, _)| (a.started_time, &a.id).cmp(&(b.started_time, &b.id)));
        apps.dedup_by(|(one, _), (other, _)| one.id == other.id);

        warn_of_hidden_apps(&nodes, &apps, warnings);
        warn_of_missing_asks(&apps, warnings);

        let mut unlisted = Vec::new();
        for (app, listing) in &apps {
            match listing {
                ContainerListing::Gone => continue,
                ContainerListing::Listed { containers, master } => {
                    let master = master.as_deref();
                    containers.iter().for_each(|it| observed.add_listed(app, it, master, warnings));
                }
                ContainerListing::Unsupported => {
                    unlisted.push((app, "Hadoop lists containers only from 2.9 on"));
                }
                ContainerListing::Unavailable(why) => unlisted.push((app, why)),
            }
            observed.apps.push(App::of(app, warnings));
        }
        observed.add_unlisted(unlisted, last, warnings);
        observed.add_unowned_placeholders();
        observed
    }

    fn add_node(&mut self, node: &replies::Node, warnings: &mut Warnings) {
        let Ok(id) = node.id.parse() else {
            return warnings.add(excerpt(&node.id), "left out, since it cannot be a node's id");
        };
        let rack = node.rack.as_ref().and_then(|rack| rack.parse().ok());
        let (capacity, unexplained) = (node.capacity(), node.used());
        let is_decommissioning = node.is_decommissioning();
        self.nodes.insert(id, Node { rack, capacity, is_decommissioning, unexplained });
    }

    fn add_listed(
        &mut self,
        app: &replies::App,
        listed: &replies::Container,
        master: Option<&str>,
        warnings: &mut Warnings,
    ) {
        let id = &listed.container_id;
        let Some(node) = listed.node().filter(|node| self.nodes.contains_key(*node)) else {
            return warnings.add(id, "left out, being on a node that was not listed as running");
        };
        let container = Container {
            node: node.clone(),
            app: Some(app.id.clone()),
            size: listed.size(),
            master: master == Some(id),
            started_at: Some(listed.started_time.0).filter(|it| *it > 0).map(Time::from_millis),
            is_placeholder: false,
        };
        self.add(id.clone(), container);
    }

    fn add(&mut self, id: Name, container: Container) {
        if let Some(node) = self.nodes.get_mut(&container.node)
            && !self.containers.contains_key(&id)
        {
            node.unexplained.add(&container.size, -1);
            self.containers.insert(id, container);
        }
    }

    /// An app whose containers could not be listed keeps its last ones, for as long as they add up
    /// to its usage. Otherwise its usage is spread over the nodes that have some unexplained.
    fn add_unlisted(
        &mut self,
        unlisted: Vec<(&replies::App, &str)>,
        last: &Self,
        warnings: &mut Warnings,
    ) {
        let mut known = BTreeMap::<_, Vec<_>>::new();
        for (id, container) in last.containers.iter().filter(|(_, it)| !it.is_placeholder) {
            known.entry(container.app.as_ref()).or_default().push((id, container));
        }
        let mut estimated = Vec::new();
        for (app, why) in unlisted {
            let known = known.remove(&Some(&app.id)).unwrap_or_default();
            let mut rest = app.usage();
            known.iter().for_each(|(_, container)| rest.add(&container.size, -1));
            if [MEMORY, VCORES].iter().all(|name| rest.0[*name] == 0) {
                known.into_iter().for_each(|(id, it)| self.add(id.clone(), it.clone()));
                warnings.add(&app.id, format!("shown with the containers last seen, as {why}"));
            } else {
                estimated.push(app);
                warnings.add(&app.id, format!("usage is known, but where is estimated, as {why}"));
            }
        }
        estimated.into_iter().for_each(|app| self.estimate(app));
    }

    fn estimate(&mut self, app: &replies::App) {
        let mut rest = app.usage();
        let mut pieces = Vec::new();
        for (id, node) in &self.nodes {
            let piece = rest.overlap(&node.unexplained);
            if !piece.0.is_empty() {
                rest.add(&piece, -1);
                pieces.push((id.clone(), piece));
            }
        }
        for (node, size) in pieces {
            self.add_placeholder(
                &format!("estimated:{}@{node}", app.id),
                node,
                Some(&app.id),
                size,
            );
        }
    }

    /// These placeholders belong to no app, and so count for no queue and are never victims.
    fn add_unowned_placeholders(&mut self) {
        let rest = |(id, node): (&Name, &Node)| (id.clone(), node.unexplained.clone());
        for (node, size) in self.nodes.iter().map(rest).collect::<Vec<_>>() {
            self.add_placeholder(&format!("unlisted@{node}"), node, None, size);
        }
    }

    fn add_placeholder(&mut self, id: &str, node: Name, app: Option<&Name>, size: SignedAmounts) {
        if let Ok(id) = id.parse()
            && size.0.values().any(|amount| *amount > 0)
        {
            let app = app.cloned();
            let master = false;
            let started_at = None;
            self.add(id, Container { node, app, size, master, started_at, is_placeholder: true });
        }
    }
}

fn warn_of_hidden_apps(
    nodes: &[replies::Node],
    apps: &[(replies::App, ContainerListing)],
    warnings: &mut Warnings,
) {
    let add_memory = |sum: i64, it: SignedAmounts| sum.saturating_add(it.0[MEMORY].max(0));
    let used = nodes.iter().map(replies::Node::used).fold(0, add_memory);
    let owned = apps.iter().map(|(app, _)| app.usage()).fold(0, add_memory);
    if used - owned > used / UNOWNED_AT_MOST {
        let cause = "they use memory that no listed app has; with filter-entity-list-by-user, \
            the mirror's user sees only the apps that it may view";
        warnings.add("the nodes", cause);
    }
}

/// An app with no asks looks the same as one whose asks are not sent. But an app that awaits its
/// master has one, and only an old Hadoop sends none at all.
fn warn_of_missing_asks(apps: &[(replies::App, ContainerListing)], warnings: &mut Warnings) {
    let is_suspect = |(app, listing): &(replies::App, _)| {
        app.awaits_master() || matches!(listing, ContainerListing::Unsupported)
    };
    if apps.iter().all(|(app, _)| app.resource_requests.0.is_empty()) && apps.iter().any(is_suspect)
    {
        let cause = "no asks are listed, so no queue seems to wait; Hadoop 2.6 never lists them";
        warnings.add("the apps", cause);
    }
}

impl App {
    fn of(app: &replies::App, warnings: &mut Warnings) -> Self {
        if app.is_hidden() {
            warnings.add(
                &app.id,
                "running with no usage shown; the mirror's user may lack view rights",
            );
        }
        let mut rows = AskTable::default();
        let wanted = app.resource_requests.0.iter().filter(|row| row.is_wanted());
        for row in wanted.filter(|row| !row.is_opportunistic()) {
            if let Some(field) = row.constraint() {
                warnings.add(&app.id, format!("an ask is shown without its {field}"));
            }
            if let Err(refusal) = rows.add(row) {
                warnings.add(&app.id, format!("an ask is left out: {refusal}"));
            }
        }
        Self {
            id: app.id.clone(),
            queue: app.queue.clone().unwrap_or_default(),
            user: app.user.as_ref().and_then(|user| user.parse().ok()),
            is_running: app.is_running(),
            awaits_master: app.awaits_master(),
            rows,
        }
    }
}

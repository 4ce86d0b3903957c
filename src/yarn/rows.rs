//! Turns YARN's `ResourceRequest` rows into our requests.
//!
//! The rows of one priority, allocation request id and capability are one ask, told three times:
//! by host, by rack, and in total under `*`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::locality::{ANYWHERE, Ask, RowValue, Topology};
use super::wire::{Capability, Flag, Number, Unknown};
use crate::cluster::command::{Command, Finished};
use crate::cluster::{
    Cluster, Locality, Name, Refusal, Request, RequestSpec, Resources, Transaction, limits,
};

/// The id of every request that comes from rows begins with this.
const PREFIX: &str = "yarn:";

/// One of YARN's `ResourceRequest`s. Numbers may be strings, and names may be in snake case.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ResourceRequest)]
pub struct Row {
    /// Lower is served first. Also read as `{"priority": 1}`.
    #[serde(default)]
    #[schema(value_type = i32)]
    priority: Priority,
    #[serde(default, alias = "allocation_request_id")]
    #[schema(value_type = i64)]
    allocation_request_id: Number,
    /// `*`, a rack or a host.
    #[serde(alias = "resource_name")]
    #[schema(required, value_type = String)]
    resource_name: Option<Name>,
    capability: Capability,
    /// How many are still wanted, besides those already granted.
    #[serde(alias = "num_containers")]
    #[schema(value_type = u32, maximum = 1_000_000)]
    num_containers: Number,
    /// Whether the ask may be relaxed to this row's level.
    #[serde(alias = "relax_locality")]
    #[schema(value_type = Option<bool>, default = true)]
    relax_locality: Option<Flag>,
    /// Must be empty: YARN's partitions are not modelled.
    #[serde(alias = "node_label_expression")]
    node_label_expression: Option<String>,
    /// Its `executionType` must be `GUARANTEED`.
    #[serde(alias = "execution_type_request")]
    #[schema(value_type = Option<Object>)]
    execution_type_request: Option<Execution>,
    #[serde(flatten)]
    #[schema(ignore)]
    unknown: Unknown,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a whole number")]
enum Priority {
    Flat(Number),
    /// Hadoop wrote this form until 2.8.
    Nested {
        priority: Number,
    },
}

impl Default for Priority {
    fn default() -> Self {
        Self::Flat(Number(0))
    }
}

#[derive(Clone, Debug, Deserialize)]
struct Execution {
    #[serde(rename = "executionType", alias = "execution_type")]
    kind: Option<String>,
}

impl Row {
    pub(super) fn is_wanted(&self) -> bool {
        self.num_containers.0 > 0
    }

    /// Opportunistic containers use room that is idle, and count against no share.
    pub(super) fn is_opportunistic(&self) -> bool {
        let kind = self.execution_type_request.as_ref().and_then(|it| it.kind.as_deref());
        kind.is_some_and(|kind| kind != "GUARANTEED")
    }

    /// Returns the field, if any, that narrows the ask in a way that has no counterpart here.
    pub(super) fn constraint(&self) -> Option<&'static str> {
        let has_label = self.node_label_expression.as_ref().is_some_and(|it| !it.trim().is_empty());
        let constraints = [
            (has_label, "nodeLabelExpression"),
            (self.unknown.contains_key("placementConstraint"), "placementConstraint"),
        ];
        constraints.into_iter().find_map(|(applies, field)| applies.then_some(field))
    }

    /// Validates an API caller's row. A ResourceManager's rows are not held to this.
    fn check(&self) -> Result<(), Refusal> {
        let is_unknown = |field: &&String| {
            !matches!(field.as_str(), "enforceExecutionType" | "enforce_execution_type")
        };
        let refuse = |field: &str, why| Err(Refusal::invalid(field, why));
        if let Some(field) = self.constraint() {
            refuse(field, "has no counterpart here; name hosts or racks")
        } else if let Some(field) = self.unknown.keys().find(is_unknown) {
            refuse(&shortened(field), "is not a field of a resource request")
        } else if let Some(field) = self.capability.unknown.keys().next() {
            let why = "is not a field of a capability; other resources go in resourceInformations";
            refuse(&format!("capability.{}", shortened(field)), why)
        } else if self.is_opportunistic() {
            refuse("executionTypeRequest", "only GUARANTEED containers are scheduled")
        } else if self.resource_name.is_none() {
            refuse("resourceName", "is needed: *, a rack or a host")
        } else {
            Ok(())
        }
    }

    fn key(&self) -> Result<AskKey, Refusal> {
        let (Priority::Flat(priority) | Priority::Nested { priority }) = self.priority;
        let priority = i32::try_from(priority.0)
            .map_err(|_| Refusal::invalid("priority", "does not fit in 32 bits"))?;
        let amounts = self.capability.amounts();
        let size = amounts.resources().map_err(|why| Refusal::invalid("capability", why))?;
        if amounts.0.values().any(|amount| *amount < 0) || (size.is_empty() && self.is_wanted()) {
            let why = "must ask for some of at least one resource, and for no negative amount";
            return Err(Refusal::invalid("capability", why));
        }
        Ok(AskKey { priority, allocation: self.allocation_request_id.0, size })
    }

    fn count(&self) -> Result<u32, Refusal> {
        let most = limits::UNITS_PER_REQUEST;
        let count = u32::try_from(self.num_containers.0).ok().filter(|count| *count <= most);
        count.ok_or_else(|| Refusal::invalid("numContainers", format!("must be from 0 to {most}")))
    }
}

fn shortened(field: &str) -> String {
    field.chars().take(limits::NAME_BYTES).collect()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct AskKey {
    priority: i32,
    allocation: i64,
    size: Resources,
}

/// The rows of one app, by ask and then by host, rack or `*`.
#[derive(Default)]
pub struct AskTable(BTreeMap<AskKey, BTreeMap<Name, RowValue>>);

impl AskTable {
    /// Validates and reads an API caller's rows.
    pub fn checked(rows: &[Row]) -> Result<Self, Refusal> {
        let mut table = Self::default();
        for (index, row) in rows.iter().enumerate() {
            let added = row.check().and_then(|()| {
                if table.add(row)? {
                    Ok(())
                } else {
                    Err(Refusal::invalid("resourceName", "is given twice for this ask"))
                }
            });
            added.map_err(|refusal| refusal.within(&format!("resourceRequests[{index}]")))?;
        }
        Ok(table)
    }

    /// Returns false if there already was such a row. Their counts are then added, since older
    /// ResourceManagers leave out the allocation request id that tells them apart.
    pub(super) fn add(&mut self, row: &Row) -> Result<bool, Refusal> {
        let key = row.key()?;
        let count = row.count()?;
        // An ask with a placement constraint has no name, and its flag means nothing.
        let relax = row.resource_name.is_none() || row.relax_locality.is_none_or(|flag| flag.0);
        let name = row.resource_name.clone().unwrap_or_else(|| Name::known(ANYWHERE));
        let values = self.0.entry(key).or_default();
        let is_new = !values.contains_key(&name);
        let value = values.entry(name).or_default();
        *value = RowValue { count: value.count.saturating_add(count), relax: value.relax || relax };
        Ok(is_new)
    }

    fn has_locality(&self) -> bool {
        self.0.values().flat_map(BTreeMap::keys).any(|name| **name != *ANYWHERE)
    }

    /// Returns the requests of each ask. Their `count` is what is still outstanding.
    pub fn asks(
        &self,
        topology: &Topology,
    ) -> impl Iterator<Item = Result<Vec<(Name, RequestSpec)>, Refusal>> {
        self.0.iter().map(move |(key, values)| {
            let localities = Ask::of(values, topology).localities(topology).map_err(|why| {
                let AskKey { priority, allocation, .. } = key;
                let ask = format!("priority {priority} and allocationRequestId {allocation}");
                Refusal::invalid("resourceRequests", format!("the ask with {ask} {why}"))
            })?;
            Ok(localities
                .into_iter()
                .map(|(locality, count)| key.request(locality, count))
                .collect())
        })
    }
}

impl AskKey {
    /// A request's size and locality cannot change, so they are part of its id.
    fn request(&self, locality: Locality, count: u32) -> (Name, RequestSpec) {
        let fixed = serde_json::to_vec(&(&self.size, &locality)).expect("these are plain data");
        let digest = hex::encode(&Sha256::digest(fixed)[..6]);
        let id = Name::known(&format!("{PREFIX}{}:{}:{digest}", self.priority, self.allocation));
        let spec = RequestSpec {
            priority: self.priority.saturating_neg(),
            locality,
            ..RequestSpec::new(self.size.clone(), count)
        };
        (id, spec)
    }
}

/// Makes `wanted` all that is outstanding of an app's rows. Its other requests are left alone.
pub fn set_outstanding(
    tx: &mut Transaction,
    app: &Name,
    wanted: Vec<(Name, RequestSpec)>,
    finished: &Finished,
) -> Result<(), Refusal> {
    let kept: BTreeSet<_> = wanted.iter().map(|(id, _)| id.clone()).collect();
    // Requests are put before any is withdrawn, or an app that finishes when done would finish in
    // between.
    for (request, mut spec) in wanted {
        let known = tx.request_key(app, &request).map(|key| &tx.requests[key]);
        spec.count = spec.count.saturating_add(known.map_or(0, |known| known.granted()));
        // Its id holds its size, of which other resources may have been ignored when it was made.
        spec.resources = known.map_or(spec.resources, |known| known.sent.resources.clone());
        tx.execute(Command::PutRequest { app: app.clone(), request, spec }, finished)?;
    }
    if tx.app_key(app).is_none() && !finished.contains_key(app) {
        return Err(Refusal::unknown("app", app));
    }
    let active_requests = active_requests(tx, app).map(|request| request.id.clone());
    for request in active_requests.filter(|id| !kept.contains(id)).collect::<Vec<_>>() {
        // Withdrawing the one before may have finished the app.
        if tx.app_key(app).is_some() {
            tx.execute(Command::WithdrawRequest { app: app.clone(), request }, finished)?;
        }
    }
    Ok(())
}

/// Returns the requests of an app that its last rows asked for.
pub fn active_requests<'a>(
    cluster: &'a Cluster,
    app: &str,
) -> impl Iterator<Item = &'a Request> + use<'a> {
    let keys = cluster.app_key(app).into_iter().flat_map(|app| cluster.apps[app].requests.values());
    keys.map(|&key| &cluster.requests[key]).filter(|it| !it.withdrawn && it.id.starts_with(PREFIX))
}

/// Replaces an app's rows with a caller's.
pub fn replace(
    tx: &mut Transaction,
    app: &Name,
    table: &AskTable,
    finished: &Finished,
) -> Result<(), Refusal> {
    let topology = if table.has_locality() { Topology::of(tx) } else { Topology::default() };
    let wanted = table.asks(&topology).collect::<Result<Vec<_>, _>>()?.concat();
    set_outstanding(tx, app, wanted, finished)
}

//! The resources that a configuration guarantees or limits, and that no node has.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use utoipa::ToSchema;

use crate::cluster::{Config, MEMORY, Name, VCORES};
use crate::support::input::amounts::GPU;

/// The text names this many fields, and counts the rest.
const FIELDS_NAMED: usize = 3;

/// A resource that no node has, in a `min` or a `max`.
#[derive(Serialize, ToSchema)]
pub struct AbsentResource {
    pub resource: Name,
    /// Every setting that names it, such as `queues.root.a.max.gpus`.
    pub fields: Vec<String>,
    pub text: String,
}

/// Warns of each resource that `config` bounds and that is not in `present`, the resources of the
/// nodes. Until a node has joined, the usual resources are expected.
pub fn absent_resources(config: &Config, present: &BTreeSet<&str>) -> Vec<AbsentResource> {
    let usual = BTreeSet::from([MEMORY, VCORES, GPU]);
    let (expected, lead) = if present.is_empty() {
        (&usual, "No node has joined yet, and the usual resources are")
    } else {
        (present, "The nodes have")
    };
    let names = Vec::from_iter(expected.iter().copied()).join(", ");
    let absent =
        fields_by_resource(config).into_iter().filter(|(it, _)| !expected.contains(&***it));
    let warning = |(resource, fields): (&Name, Vec<String>)| {
        let mut named = fields[..fields.len().min(FIELDS_NAMED)].join(", ");
        if fields.len() > FIELDS_NAMED {
            named += &format!(" and {} more", fields.len() - FIELDS_NAMED);
        }
        let text = format!(
            "{named}: no node has the resource {resource}, so nothing is guaranteed or limited by \
             it. {lead} {names}."
        );
        AbsentResource { resource: resource.clone(), fields, text }
    };
    absent.map(warning).collect()
}

fn fields_by_resource(config: &Config) -> BTreeMap<&Name, Vec<String>> {
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    for (name, queue) in &config.queues {
        let on_demand = queue.on_demand.as_ref();
        for (setting, bounds) in [
            ("min", queue.min.as_ref()),
            ("max", queue.max.as_ref()),
            ("on_demand.min", on_demand.and_then(|table| table.min.as_ref())),
            ("on_demand.max", on_demand.and_then(|table| table.max.as_ref())),
        ] {
            for resource in bounds.into_iter().flat_map(|bounds| bounds.0.keys()) {
                let field = format!("queues.{name}.{setting}.{resource}");
                fields.entry(resource).or_default().push(field);
            }
        }
    }
    fields
}

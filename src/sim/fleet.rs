//! The nodes of a simulation: their labels and racks, and when they are drained.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use anyhow::ensure;

use super::time::TraceTime;
use crate::cluster::{Labels, Locality, Name, Resources, Time};

/// For each label, the values of which a node must have one.
pub type RequiredLabels = BTreeMap<Name, BTreeSet<Name>>;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeSpec {
    pub size: Resources,
    pub labels: Labels,
    pub rack: Option<Name>,
}

impl NodeSpec {
    pub fn can_fit(&self, size: &Resources, required: &RequiredLabels) -> bool {
        let has = |(label, values): (&Name, &BTreeSet<Name>)| {
            self.labels.get(label).is_some_and(|value| values.contains(value))
        };
        size.iter().all(|(name, amount)| amount <= self.size.get(name)) && required.iter().all(has)
    }

    /// Its rack, or its value of a label, as `same` names them.
    pub(super) fn domain(&self, same: &str) -> Option<&Name> {
        if same == Locality::RACK { self.rack.as_ref() } else { self.labels.get(same) }
    }
}

/// One `--node-label LABEL=VALUE[:COUNT]`.
#[derive(Clone)]
pub struct LabelAssignment {
    label: Name,
    value: Name,
    count: Option<usize>,
}

impl FromStr for LabelAssignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (label, rest) = text.split_once('=')?;
            let counted = rest.rsplit_once(':');
            let counted = counted.and_then(|(value, count)| Some((value, count.parse().ok()?)));
            let (value, count) = counted.map_or((rest, None), |(value, it)| (value, Some(it)));
            Some(Self { label: label.parse().ok()?, value: value.parse().ok()?, count })
        };
        read().ok_or("it must look like gpu_model=a100, or gpu_model=a100:4 for four nodes")
    }
}

/// Applies the assignments in order. Each takes the first nodes that no earlier one has given its
/// label. The label `rack` also names their rack.
pub fn label(nodes: &mut [NodeSpec], assignments: &[LabelAssignment]) -> anyhow::Result<()> {
    for spec in nodes.iter_mut() {
        spec.labels.retain(|label, _| assignments.iter().all(|it| it.label != *label));
    }
    for LabelAssignment { label, value, count } in assignments {
        let unlabelled: Vec<_> =
            nodes.iter_mut().filter(|it| !it.labels.contains_key(label)).collect();
        let left = unlabelled.len();
        ensure!(count.unwrap_or(1) <= left, "too few nodes are left for {label}={value}: {left}");
        for spec in unlabelled.into_iter().take(count.unwrap_or(left)) {
            spec.labels.insert(label.clone(), value.clone());
        }
    }
    if assignments.iter().any(|it| *it.label == *Locality::RACK) {
        nodes.iter_mut().for_each(|spec| spec.rack = spec.labels.get(Locality::RACK).cloned());
    }
    Ok(())
}

/// One `--drain NODE@FROM[..TO]`. `T` is [`TraceTime`] as it is parsed, and [`Time`] in a run.
#[derive(Clone)]
pub struct Drain<T = Time> {
    /// The number of the node, counted from 1.
    pub node: usize,
    pub from: T,
    pub to: Option<T>,
}

impl<T: Copy> Drain<T> {
    pub fn map<U>(&self, convert: impl Fn(T) -> U) -> Drain<U> {
        Drain { node: self.node, from: convert(self.from), to: self.to.map(convert) }
    }
}

impl Drain {
    pub fn covers(&self, now: Time) -> bool {
        self.from <= now && self.to.is_none_or(|to| now < to)
    }
}

impl FromStr for Drain<TraceTime> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let usage = "it must look like node-3@2h..6h, or node-3@2h for good";
        let (node, times) = text.split_once('@').ok_or(usage)?;
        let node = node.strip_prefix("node-").unwrap_or(node).parse().map_err(|_| usage)?;
        let (from, to) = times.split_once("..").map_or((times, None), |(it, to)| (it, Some(to)));
        let parse_time =
            |text: &str| text.parse::<TraceTime>().map_err(|why| format!("{text:?} {why}"));
        Ok(Self { node, from: parse_time(from)?, to: to.map(parse_time).transpose()? })
    }
}

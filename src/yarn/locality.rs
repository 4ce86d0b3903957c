//! Works out where the units of one ask may run, from its rows for hosts, racks and `*`.
//!
//! A row's `relaxLocality` lets the ask widen to that row's level, so a host's widens nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::{Cluster, Level, Locality, Name, limits};

pub const ANYWHERE: &str = "*";

/// The `numContainers` and `relaxLocality` of one row.
#[derive(Clone, Copy, Default)]
pub struct RowValue {
    pub count: u32,
    pub relax: bool,
}

/// The live nodes, by the names that rows use.
#[derive(Default)]
pub struct Topology {
    hosts: BTreeMap<String, Vec<Name>>,
    racks: BTreeMap<Name, Vec<Name>>,
}

impl Topology {
    pub fn of(cluster: &Cluster) -> Self {
        let mut topology = Self::default();
        for (_, node) in cluster.nodes.iter() {
            let host = node.id.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
            let host = host.map_or(&*node.id, |(host, _)| host);
            topology.hosts.entry(host.into()).or_default().push(node.id.clone());
            if let Some(rack) = &node.rack {
                topology.racks.entry(rack.clone()).or_default().push(node.id.clone());
            }
        }
        topology
    }

    fn is_rack(&self, name: &str) -> bool {
        name.starts_with('/') || (self.racks.contains_key(name) && !self.hosts.contains_key(name))
    }

    /// Returns the nodes on a host. A name that is no live node's host is taken for a node's id.
    fn nodes_on<'a>(&'a self, host: &'a Name) -> &'a [Name] {
        self.hosts.get(&**host).map_or(std::slice::from_ref(host), Vec::as_slice)
    }
}

/// The rows of one ask that want something, by level.
pub struct Ask<'a> {
    total: Option<RowValue>,
    hosts: Vec<(&'a Name, u32)>,
    /// The racks that the ask may be relaxed to. A rack whose row does not relax is closed.
    open_racks: Vec<(&'a Name, u32)>,
    has_closed_rack: bool,
}

impl<'a> Ask<'a> {
    pub fn of(values: &'a BTreeMap<Name, RowValue>, topology: &Topology) -> Self {
        let total = values.get(ANYWHERE).copied();
        let mut ask =
            Self { total, hosts: Vec::new(), open_racks: Vec::new(), has_closed_rack: false };
        for (name, value) in values.iter().filter(|(name, it)| ***name != *ANYWHERE && it.count > 0)
        {
            match (topology.is_rack(name), value.relax) {
                (false, _) => ask.hosts.push((name, value.count)),
                (true, true) => ask.open_racks.push((name, value.count)),
                (true, false) => ask.has_closed_rack = true,
            }
        }
        ask
    }

    /// Returns how many units may run in which locality. The error completes a sentence about the
    /// ask.
    pub fn localities(&self, topology: &Topology) -> Result<Vec<(Locality, u32)>, &'static str> {
        let has_no_target = self.hosts.is_empty() && self.open_racks.is_empty();
        let total = match self.total {
            None if has_no_target && !self.has_closed_rack => return Ok(Vec::new()),
            None => return Err("has no * row, which holds its total"),
            Some(RowValue { count: 0, .. }) => return Ok(Vec::new()),
            Some(total) => total,
        };
        let on_hosts = |hosts: &[(&Name, u32)]| -> BTreeSet<Name> {
            hosts.iter().flat_map(|(host, _)| topology.nodes_on(host)).cloned().collect()
        };
        let mut nodes = on_hosts(&self.hosts);
        let racks = self.open_racks.iter().map(|it| it.0.clone());
        let stays_on_hosts = self.has_closed_rack && !self.hosts.is_empty();
        let strictly = |nodes| Locality { nodes, relax_to: Level::Node, ..Locality::default() };

        if total.relax && !stays_on_hosts {
            // These are only preferences, so those past the limit can be dropped.
            let racks: BTreeSet<_> = racks.take(limits::LOCALITY_NAMES).collect();
            let nodes = nodes.into_iter().take(limits::LOCALITY_NAMES - racks.len()).collect();
            return Ok(vec![(Locality { nodes, racks, ..Locality::default() }, total.count)]);
        }
        if has_no_target {
            return Err("can run nowhere: its * row does not relax, and no host or rack takes it");
        }
        if self.open_racks.is_empty() && sum(&self.hosts) <= total.count {
            // No unit names two hosts, so each host's count is exact.
            return Ok(self.hosts.iter().map(|&it| (strictly(on_hosts(&[it])), it.1)).collect());
        }
        if !stays_on_hosts && !self.open_racks.is_empty() {
            let locality = Locality {
                nodes,
                racks: racks.collect(),
                relax_to: Level::Rack,
                ..Locality::default()
            };
            return Ok(vec![(locality, total.count.min(sum(&self.open_racks)))]);
        }
        // A locality cannot open one rack and close another, so an open rack's nodes are listed.
        nodes.extend(racks.filter_map(|rack| topology.racks.get(&rack)).flatten().cloned());
        let room = sum(&self.hosts).saturating_add(sum(&self.open_racks));
        Ok(vec![(strictly(nodes), total.count.min(room))])
    }
}

fn sum(rows: &[(&Name, u32)]) -> u32 {
    rows.iter().fold(0, |sum, (_, count)| sum.saturating_add(*count))
}

//! Why the nodes could not hold a whole gang, even when empty.

use super::no_node::{NoNode, no_node};
use crate::cluster::{Amounts, Cluster, Name, NodeKey, Reach, Request, Resources, Totals};

pub enum NoDomain {
    /// No node could hold even one member of this request.
    Member { request: Name, ask: Resources, why: NoNode },
    /// What each domain lacks, with the one that comes closest first.
    Short { domains: Vec<(Option<Name>, Shortfall)>, unschedulable: usize },
}

pub enum Shortfall {
    /// Of the members that ask for at least `ask`, only `room` fit.
    Members { ask: Resources, wanted: u64, room: u64 },
    /// All that the nodes have of the resources that they have too little of.
    Total(Totals),
}

/// One request of the gang, with the members that need at least as much of the same nodes.
struct Part<'a> {
    request: &'a Request,
    reach: Reach,
    wanted: u64,
}

impl Part<'_> {
    fn room_on(&self, cluster: &Cluster, nodes: impl Iterator<Item = NodeKey>) -> u64 {
        let usable = nodes.map(|it| &cluster.nodes[it]).filter(|it| self.reach.may_run_on(it));
        usable.map(|node| self.request.ask.times_in(&node.capacity.amounts)).sum()
    }
}

pub fn no_domain(cluster: &Cluster, lead: &Request) -> NoDomain {
    let requests = cluster.largest_first(lead.app);
    let rivals = |request: &Request| {
        let others = requests.iter().map(|&(_, other)| other).filter(|other| {
            request.ask.fits_in(&other.ask) && other.spec.locality == request.spec.locality
        });
        others.map(|other| u64::from(other.pending_members())).sum()
    };
    let parts = requests.iter().map(|&(_, request)| Part {
        request,
        reach: cluster.reach(request),
        wanted: rivals(request),
    });
    let parts: Vec<_> = parts.collect();
    let all_nodes = || cluster.nodes.iter().map(|(node, _)| node);
    let has_no_node =
        |part: &&Part| !part.request.ask.is_known() || part.room_on(cluster, all_nodes()) == 0;
    if let Some(&Part { request, .. }) = parts.iter().find(has_no_node) {
        let (ask, why) = (request.spec.resources.clone(), no_node(cluster, request));
        return NoDomain::Member { request: request.id.clone(), ask, why };
    }

    let same = cluster.demand_of(lead).and_then(|demand| demand.shape.same.as_ref());
    let lacks = |nodes: Vec<NodeKey>| {
        let name = same.and_then(|same| cluster.nodes[nodes[0]].domain(same)).cloned();
        (name, shortfall(cluster, lead, &parts, &nodes))
    };
    let mut domains: Vec<_> = cluster.domains(lead).into_iter().map(lacks).collect();
    domains.sort_by_key(|(_, shortfall)| match shortfall {
        Shortfall::Members { wanted, room, .. } => wanted - room,
        Shortfall::Total(_) => 0,
    });
    NoDomain::Short { domains, unschedulable: cluster.index.unschedulable.len() }
}

fn shortfall(cluster: &Cluster, lead: &Request, parts: &[Part], nodes: &[NodeKey]) -> Shortfall {
    let members = parts.iter().find_map(|part @ &Part { request, wanted, .. }| {
        let room = part.room_on(cluster, nodes.iter().copied());
        let ask = || request.spec.resources.clone();
        (room < wanted).then(|| Shortfall::Members { ask: ask(), wanted, room })
    });
    members.unwrap_or_else(|| {
        let capacities = nodes.iter().map(|&node| &cluster.nodes[node].capacity);
        let has = capacities.fold(Amounts::default(), |sum, capacity| sum + capacity);
        let ask = cluster.ask_of(lead);
        let short = ask.kinds.into_iter().filter(|&kind| has[kind] < ask[kind]).collect();
        Shortfall::Total(cluster.dimensions.totals(&has, short))
    })
}

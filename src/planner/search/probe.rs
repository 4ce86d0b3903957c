//! Made-up requests that bound a group: none of its members is easier, or harder, to serve.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cluster::{Cluster, Level, Locality, Name, Request, RequestSpec, Span};
use crate::planner::backlog::{Extremes, Likeness, Subtree};

/// Both have the least and the most of each resource that any member wants. They may run wherever
/// any member may, and prefer no node. The least has the shortest time limit, and the most none.
/// The members must want the same resources.
pub fn bounds(cluster: &Cluster, member: &Request, members: &Subtree) -> Extremes<Request> {
    let own = &member.spec.locality;
    let mut locality = match (members.likeness() >= Likeness::Site, own.relax_to) {
        (false, _) => Locality::default(),
        (true, Level::Any) => Locality { labels: own.labels.clone(), ..Locality::default() },
        (true, Level::Node | Level::Rack) => own.clone(),
    };
    locality.avoid = members.group.avoided_by_all.iter().cloned().collect();
    let probe = |amount: fn(&Extremes<u64>) -> u64, time_limit| {
        let names = member.ask.kinds.into_iter().map(|kind| cluster.dimensions.name(kind).clone());
        let resources = names.zip(members.group.ask.iter().map(amount)).collect();
        let ask = Arc::new(cluster.dimensions.size(&resources));
        let spec = RequestSpec { resources, locality: locality.clone(), ..(*member.spec).clone() };
        Request { ask, spec: Arc::new(spec), ..like(member, time_limit) }
    };
    Extremes {
        least: probe(|amounts| amounts.least, members.group.shortest_limit),
        most: probe(|amounts| amounts.most, None),
    }
}

/// A copy of a probe that avoids these nodes too.
pub fn avoiding(probe: &Request, nodes: &BTreeSet<Name>) -> Request {
    let mut spec = (*probe.spec).clone();
    spec.locality.avoid.extend(nodes.iter().cloned());
    Request { spec: Arc::new(spec), ..probe.clone() }
}

/// No real request has the `seq` 0, so a probe is never taken for one.
pub fn like(member: &Request, time_limit: Option<Span>) -> Request {
    Request { seq: 0, time_limit, ..member.clone() }
}

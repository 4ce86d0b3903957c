//! When the room that is claimed or reserved will be there, and whom a reservation keeps out.

use foldhash::HashMap;

use super::sentence::ReservationNote;
use crate::cluster::{
    Amounts, Claim, Cluster, Container, Name, NodeKey, Phase, Request, RequestKey, Reservation,
    Role, Time, room_by_node,
};
use crate::planner::policy::backfill::gone_by;
use crate::planner::policy::room::UsageBasis;
use crate::planner::search::victims::gang;
use crate::planner::{lapses_at, starts_at};

/// The name of each of the nodes once, in the order in which they first appear.
pub fn node_names(cluster: &Cluster, nodes: impl Iterator<Item = NodeKey>) -> Vec<Name> {
    let mut seen = foldhash::HashSet::default();
    nodes.filter(|&node| seen.insert(node)).map(|node| cluster.nodes[node].id.clone()).collect()
}

/// When the grace of a claim's victims ends, and that of the others whose room it needs.
pub fn end_of_grace(cluster: &Cluster, claim: &Claim) -> Time {
    let deadline = |container: &Container| match &container.phase {
        Phase::Running => None,
        Phase::Warned(preemption) => Some(cluster.preemptions[preemption].kill_at),
        Phase::Stopping { kill_at, .. } => Some(*kill_at),
        Phase::Killing(kill) => (!kill.stuck).then_some(kill.since),
    };
    let mut end = claim.kill_at;
    for (node, room) in room_by_node(&claim.holds) {
        let node = &cluster.nodes[node];
        let leaving = node.containers.iter().filter_map(|it| Some((deadline(it)?, &it.size)));
        let mut leaving: Vec<_> = leaving.collect();
        leaving.sort_by_key(|&(at, _)| at);
        let mut usage = node.load.usage;
        for (at, size) in leaving {
            if room.positive().any(|kind| usage[kind] + room[kind] > node.capacity[kind]) {
                end = end.max(at);
            }
            usage -= size;
        }
    }
    end
}

/// Works out the start time of each reservation once for all the requests of a page.
pub struct Reservations<'a> {
    cluster: &'a Cluster,
    now: Time,
    start_times: HashMap<RequestKey, Option<Time>>,
}

impl<'a> Reservations<'a> {
    pub fn new(cluster: &'a Cluster, now: Time) -> Self {
        Self { cluster, now, start_times: HashMap::default() }
    }

    pub fn note(&mut self, request: &Request) -> Option<ReservationNote> {
        match self.cluster.reservation(request) {
            Some(own) => Some(self.own(own)),
            None => self.in_the_way(request),
        }
    }

    fn own(&self, reservation: &Reservation) -> ReservationNote {
        let (cluster, rooms) = (self.cluster, reservation.rooms());
        let mut lacking = Amounts::default();
        for (node, room) in &rooms {
            let node = &cluster.nodes[*node];
            for kind in room.positive() {
                let wanted = node.load.settled[kind] + room[kind];
                lacking[kind] += wanted.saturating_sub(node.capacity[kind]);
            }
        }
        ReservationNote::Reserves {
            nodes: node_names(cluster, rooms.iter().map(|&(node, _)| node)),
            lacking: cluster.dimensions.totals(&lacking, lacking.positive()),
            starts_at: starts_at(cluster, reservation, self.now),
            lapses_at: lapses_at(cluster, reservation),
        }
    }

    fn in_the_way(&mut self, request: &Request) -> Option<ReservationNote> {
        let (cluster, now) = (self.cluster, self.now);
        let nodes = self.room_but_for_reservations(request)?;
        let holders = nodes.iter().filter_map(|&node| cluster.nodes[node].reserved_for);
        let holders: Vec<_> = holders.collect();
        // A reservation without a start time is the least, and takes no backfill.
        let start = holders.iter().map(|&holder| self.start_time(holder)).min()?;
        if start.zip(gone_by(cluster, request, now)).is_some_and(|(start, gone)| gone <= start) {
            return None;
        }
        let latest_end = start.map(|start| start - cluster.leaf(request.app).settings.grace);
        Some(ReservationNote::ReservedByAnother {
            nodes: node_names(cluster, nodes.into_iter()),
            is_for_gang: holders.iter().all(|&it| cluster.requests[it].role == Role::Lead),
            longest_limit: latest_end.filter(|&end| end > now).map(|end| end - now),
        })
    }

    /// The reserved nodes that the request would use, if they were open to it.
    fn room_but_for_reservations(&self, request: &Request) -> Option<Vec<NodeKey>> {
        let cluster = self.cluster;
        if cluster.reservations.is_empty() {
            return None;
        } else if request.role == Role::Lead {
            let (_, holds) = gang::place(cluster, request, |_| true)?;
            let nodes = holds.iter().map(|hold| hold.node);
            return Some(nodes.filter(|&it| cluster.nodes[it].reserved_for.is_some()).collect());
        }
        let reach = cluster.reach(request);
        let mut holds = cluster.reservations.values().flat_map(|it| &it.holds);
        let roomy = holds.find(|hold| {
            let node = &cluster.nodes[hold.node];
            UsageBasis::Now.fits(&node.load, &request.ask, &node.capacity) && reach.may_run_on(node)
        });
        Some(vec![roomy?.node])
    }

    fn start_time(&mut self, holder: RequestKey) -> Option<Time> {
        let (cluster, now) = (self.cluster, self.now);
        let start = || starts_at(cluster, cluster.reservation(&cluster.requests[holder])?, now);
        *self.start_times.entry(holder).or_insert_with(start)
    }
}

//! When and where nodes are kept for a starved request that has no victims, so that smaller work
//! stops refilling them.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::iter::repeat_n;

use super::backfill::{free_from, starts_at};
use super::preemption::PreemptionRequest;
use super::room::{UsageBasis, lacking};
use crate::cluster::{
    Amounts, Cluster, Container, Entity, Hold, Holds, Level, Node, NodeKey, Request, RequestKey,
    Reservation, Role, Size, Span, Time, WaitReason, room_by_node,
};
use crate::planner::quantize::quantize;

/// After this many lapses, another no longer doubles the time that a reservation is given.
const DOUBLINGS: u32 = 12;
/// A shorter timeout counts as this, since doubling zero would never slow the lapses down.
const LEAST_TIMEOUT: Span = Span::seconds(1);

/// A tenth of the nodes may be reserved, besides those of the largest gang.
#[derive(Clone, Copy)]
pub struct Quota {
    most: usize,
    reserved: usize,
    largest_gang: usize,
}

impl Quota {
    pub fn unused(cluster: &Cluster) -> Self {
        Self { most: (cluster.nodes.len() / 10).max(1), reserved: 0, largest_gang: 0 }
    }

    pub fn of(cluster: &Cluster) -> Self {
        let reservations = cluster.reservations.values();
        reservations.fold(Self::unused(cluster), |quota, it| quota.with(&it.holds, it.is_for_gang))
    }

    pub fn with(self, holds: &[Hold], is_for_gang: bool) -> Self {
        self.with_nodes(if is_for_gang { room_by_node(holds).len() } else { 1 }, is_for_gang)
    }

    fn with_nodes(self, nodes: usize, is_for_gang: bool) -> Self {
        let largest_gang = self.largest_gang.max(if is_for_gang { nodes } else { 0 });
        Self { reserved: self.reserved + nodes, largest_gang, ..self }
    }

    pub fn is_kept(self) -> bool {
        self.reserved - self.largest_gang <= self.most
    }

    pub fn has_a_node_left(self, for_gang: bool) -> bool {
        self.with_nodes(1, for_gang).is_kept()
    }
}

/// When a reservation lapses, unless something ends on its nodes first.
pub fn lapses_at(cluster: &Cluster, reservation: &Reservation) -> Option<Time> {
    let lapses = cluster.requests[reservation.request].waited.lapses.min(DOUBLINGS);
    let timeout = cluster.config.reservation_timeout.0?.max(LEAST_TIMEOUT);
    let has_no_start = starts_at(cluster, reservation, cluster.now).is_none();
    has_no_start.then(|| reservation.progress_at + timeout * (1 << lapses))
}

/// Whether a request that is blocked for this reason waits for room that no victim makes.
pub fn may_reserve(reason: WaitReason) -> bool {
    use WaitReason::{Patience, PreemptionOff, Protected, RateLimit, VictimFloor};
    matches!(reason, VictimFloor | Patience | Protected | RateLimit | PreemptionOff)
}

/// A reservation yields to a claimant that has a cause against its holder, from another leaf or by
/// priority, unless it is closed to that claimant.
pub fn yields(cluster: &Cluster, holder: RequestKey, preemption: &PreemptionRequest) -> bool {
    let (claimant, app) = (preemption.request.app, cluster.requests[holder].app);
    let lca_depth = cluster.lca_depth(claimant, app);
    if lca_depth < cluster.leaf(claimant).depth() {
        return preemption.causes.contains(lca_depth) && !is_closed_to(cluster, holder, preemption);
    }
    preemption.allowances[lca_depth].precedence.is_some_and(|it| it.is_over(cluster, app))
}

/// Whether a claim may put no unit on a gang's reserved nodes, even in place of victims.
///
/// The idle room leaves some queue below its share, and backfill is the cheapest victim. So a cause
/// alone would let small jobs refill the nodes for ever.
pub fn is_closed_to(cluster: &Cluster, key: RequestKey, preemption: &PreemptionRequest) -> bool {
    let (claimant, holder) = (preemption.request.app, &cluster.requests[key]);
    if holder.role != Role::Lead || holder.app == claimant {
        return false;
    }
    let lca_depth = cluster.lca_depth(claimant, holder.app);
    match cluster.branch(holder.app, lca_depth).next() {
        Some(top @ Entity::Queue(_)) => {
            !preemption.allowances[lca_depth].covered
                && !cluster.fair_share(top).is_above(&cluster.ask_of(holder).amounts)
        }
        _ => !yields(cluster, key, preemption),
    }
}

/// Finds room for one unit on a node whose reservation yields to it.
pub fn yielding(cluster: &Cluster, preemption: &PreemptionRequest) -> Option<(Level, NodeKey)> {
    let request = preemption.request;
    let reach = LazyCell::new(|| cluster.reach(request));
    let has_room = |hold: &Hold| {
        let node = &cluster.nodes[hold.node];
        (UsageBasis::Settled.fits(&node.load, &request.ask, &node.capacity)
            && reach.may_run_on(node)
            && node.has_slot_for(&request.ask))
        .then(|| (reach.level_of(node), node.seq, hold.node))
    };
    let yielding =
        cluster.reservations.values().filter(|it| yields(cluster, it.request, preemption));
    let best = yielding.flat_map(|it| &it.holds).filter_map(has_room).min();
    best.map(|(level, _, node)| (level, node))
}

/// How good some nodes are to reserve. The least is best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Prospect {
    starts_at: Time,
    lapses: u32,
    /// What has to end, as the largest fraction of any resource of the cluster.
    lacking: u64,
}

impl Prospect {
    fn of(cluster: &Cluster, request: &Request, rooms: &[(NodeKey, Amounts)], now: Time) -> Self {
        let (mut starts_at, mut lapses, mut lacking) = (now, 0, 0.0);
        for (node, room) in rooms {
            let node = &cluster.nodes[*node];
            let lacks =
                |kind| (node.load.settled[kind] + room[kind]).saturating_sub(node.capacity[kind]);
            let part = |kind| lacks(kind) as f64 / cluster.capacity[kind] as f64;
            starts_at = starts_at.max(free_from(cluster, node, room, now).unwrap_or(Time::LAST));
            lapses += request.waited.lapsed_on.get(&node.id).unwrap_or(&0);
            lacking += room.positive().into_iter().map(part).fold(0.0, f64::max);
        }
        Self { starts_at, lapses, lacking: quantize(lacking) }
    }
}

/// What a request would reserve, if its app had no reservation.
pub fn choose(cluster: &Cluster, key: RequestKey, now: Time) -> Option<Holds> {
    let request = &cluster.requests[key];
    let (quota, is_for_gang) = (Quota::of(cluster), request.role == Role::Lead);
    let is_within_max =
        UsageBasis::Now.fits_every_max(cluster, request.app, &cluster.ask_of(request));
    if !is_within_max || !quota.has_a_node_left(is_for_gang) {
        return None;
    } else if is_for_gang {
        return choose_for_gang(cluster, request, now).filter(|it| quota.with(it, true).is_kept());
    }
    let rank = |&node: &NodeKey| {
        (
            Prospect::of(cluster, request, &[(node, request.ask.amounts)], now),
            cluster.nodes[node].seq,
        )
    };
    let node = open_nodes(cluster, request).min_by_key(rank)?;
    let hold = || [Hold { request: key, node, ask: request.ask.clone() }].into();
    could_be_refilled(&cluster.nodes[node], &request.ask).then(hold)
}

/// A gang that needs nearly all of its nodes might never find them unreserved. So failing that, it
/// displaces the single units that were blocked after it.
fn choose_for_gang(cluster: &Cluster, lead: &Request, now: Time) -> Option<Holds> {
    let (parts, domains) = (cluster.largest_first(lead.app), cluster.domains(lead));
    let among = |is_open: &dyn Fn(RequestKey) -> bool| {
        let choices = domains.iter().filter_map(|nodes| {
            let open = nodes
                .iter()
                .copied()
                .filter(|&it| cluster.nodes[it].reserved_for.is_none_or(is_open));
            fill_empty(cluster, lead, &parts, &Vec::from_iter(open), now)
        });
        choices.min_by_key(|holds| Prospect::of(cluster, lead, &room_by_node(holds), now))
    };
    let is_later = |holder: RequestKey| {
        let holder = &cluster.requests[holder];
        holder.role == Role::Single && holder.waited.since > lead.waited.since
    };
    among(&|_| false).or_else(|| among(&is_later))
}

/// Puts as many members on each node as it could hold when empty, so that few nodes are kept idle.
fn fill_empty(
    cluster: &Cluster,
    lead: &Request,
    parts: &[(RequestKey, &Request)],
    nodes: &[NodeKey],
    now: Time,
) -> Option<Holds> {
    let mut holds = Holds::new();
    for &(request, part) in parts {
        let (reach, ask) = (cluster.reach(part), &part.ask);
        let taken: BTreeMap<_, _> = room_by_node(&holds).into_iter().collect();
        let mut left = part.pending_members() as usize;
        let offer = |&key: &NodeKey| {
            let (node, taken) = (&cluster.nodes[key], taken.get(&key).copied().unwrap_or_default());
            let free = Amounts::over(ask.kinds, |it| node.capacity[it].saturating_sub(taken[it]));
            let units = left.min(ask.times_in(&free) as usize);
            (units > 0 && reach.may_run_on(node)).then(|| {
                let room = repeat_n(ask, units).fold(taken, |room, ask| room + ask);
                let is_new = taken == Amounts::default();
                let prospect = Prospect::of(cluster, lead, &[(key, room)], now);
                (is_new, node.reserved_for.is_some(), prospect, node.seq, key, units)
            })
        };
        let mut offers: Vec<_> = nodes.iter().filter_map(offer).collect();
        offers.sort_unstable();
        for (.., node, units) in offers {
            let units = units.min(left);
            holds.extend(repeat_n(Hold { request, node, ask: ask.clone() }, units));
            left -= units;
        }
        if left > 0 {
            return None;
        }
    }
    Some(holds)
}

/// This is false if no single unit between `least` and an ask of `most` would reserve any node.
pub fn could_choose_node(cluster: &Cluster, least: &Request, most: &Size) -> bool {
    UsageBasis::Now.fits_every_max(cluster, least.app, &least.ask)
        && open_nodes(cluster, least).any(|node| could_be_refilled(&cluster.nodes[node], most))
}

fn open_nodes<'a>(cluster: &'a Cluster, request: &'a Request) -> impl Iterator<Item = NodeKey> {
    let locality = &request.spec.locality;
    cluster.reach(request).nodes(cluster, locality.relax_to).into_iter().filter(move |&key| {
        let node = &cluster.nodes[key];
        node.reserved_for.is_none() && request.ask.fits_in(&node.capacity) && node.suits(locality)
    })
}

/// If any one container's end makes the room, nothing can refill it first, so fair order is enough.
fn could_be_refilled(node: &Node, ask: &Size) -> bool {
    let lacking = lacking(node, ask);
    let is_too_small =
        |it: &Container| !it.is_leaving() && ask.kinds.any(|kind| it.size[kind] < lacking[kind]);
    node.containers.iter().any(is_too_small)
}

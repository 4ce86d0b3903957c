//! Logging a placement, the start of a gang, or a claim with its victims.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use uuid::Uuid;

use crate::cluster::event::{ClaimMade, ContainerPlaced, GangStarted, Member, VictimWarned};
use crate::cluster::{
    AppKey, Cluster, Event, Hold, IdGenerator, NodeKey, Phase, RequestKey, Time, Transaction,
    room_by_node,
};
use crate::planner::policy::cause::ClaimantPath;
use crate::planner::policy::ledger::Ledger;
use crate::planner::policy::preemption::Selection;
use crate::planner::policy::starvation::StarvationTimers;

/// The ports of gangs lie below those that Linux picks for outgoing connections.
const GANG_PORTS: Range<u16> = 20_000..30_000;

pub fn place(
    tx: &mut Transaction,
    key: RequestKey,
    node: NodeKey,
    claim: Option<Uuid>,
    ids: &mut IdGenerator,
) {
    let request = &tx.requests[key];
    let named = request.spec.container_ids.get(request.next_index() as usize);
    let named = named.filter(|id| tx.container(id).is_none()).cloned();
    tx.record(Event::ContainerPlaced(ContainerPlaced {
        container: named.unwrap_or_else(|| ids.next(tx.now).into()),
        node: tx.nodes[node].id.clone(),
        app: tx.apps[request.app].id.clone(),
        request: request.id.clone(),
        index: request.next_index(),
        claim,
    }));
}

/// Places every member of the gang that `lead` leads.
pub fn start_gang(
    tx: &mut Transaction,
    lead: RequestKey,
    holds: &[Hold],
    claim: Option<Uuid>,
    ids: &mut IdGenerator,
) {
    let lead = &tx.requests[lead];
    let by_rank = tx
        .gang_parts(lead.app)
        .flat_map(|(part, _)| holds.iter().filter(move |it| it.request == part));
    let address = |hold: &Hold| {
        let node = &tx.nodes[hold.node];
        node.address.as_ref().unwrap_or(&node.id).clone()
    };
    let same = tx.demand_of(lead).and_then(|demand| demand.shape.same.as_ref());
    tx.record(Event::GangStarted(Arc::new(GangStarted {
        app: tx.apps[lead.app].id.clone(),
        peers: by_rank.map(address).collect(),
        port: free_port(tx, holds),
        domain: same.and_then(|same| tx.nodes[holds[0].node].domain(same)).cloned(),
    })));
    holds.iter().for_each(|hold| place(tx, hold.request, hold.node, claim, ids));
}

/// A port that no gang on these nodes has. The search begins anew for each gang, so that nodes
/// which share a host, and a gang's next attempt, are unlikely to get the same.
fn free_port(cluster: &Cluster, holds: &[Hold]) -> u16 {
    let containers =
        room_by_node(holds).into_iter().flat_map(|(node, _)| &cluster.nodes[node].containers);
    let taken: HashSet<_> =
        containers.filter_map(|it| Some(cluster.gang_of(it)?.started.as_ref()?.port)).collect();
    let first = GANG_PORTS.start + (cluster.seq % GANG_PORTS.len() as u64) as u16;
    let mut ports = (first..GANG_PORTS.end).chain(GANG_PORTS.start..first);
    ports.find(|port| !taken.contains(port)).unwrap_or(first)
}

/// The holds of a gang, as the log names them.
pub fn members(cluster: &Cluster, holds: &[Hold]) -> Vec<Member> {
    let member = |hold: &Hold| Member {
        request: cluster.requests[hold.request].id.clone(),
        node: cluster.nodes[hold.node].id.clone(),
    };
    holds.iter().map(member).collect()
}

/// Records a claim and its victims, each with the numbers as they stood before it. Returns the
/// victims' apps.
pub fn claim(
    tx: &mut Transaction,
    timers: &StarvationTimers,
    key: RequestKey,
    selection: &Selection,
    plan: Uuid,
    ids: &mut IdGenerator,
) -> Vec<AppKey> {
    let now = tx.now;
    let id = ids.next(now);
    let request = &tx.requests[key];
    let victims: Vec<_> = selection.victims(tx).collect();
    let kill_at = kill_at(tx, selection, now);

    let mut events = vec![Event::ClaimMade(Box::new(ClaimMade {
        claim: id,
        plan,
        node: tx.nodes[selection.node].id.clone(),
        app: tx.apps[request.app].id.clone(),
        request: request.id.clone(),
        kill_at,
        choice: selection.choice,
        members: members(tx, &selection.members),
    }))];
    let claimant_path = ClaimantPath::of(tx, request);
    let allowances = claimant_path.allowances(tx, timers);
    let checks = Ledger::of(tx, request.app, &victims).checks(tx, &allowances, selection.pass());
    for (&(app, victim), node) in victims.iter().zip(selection.victim_nodes()) {
        let cause =
            claimant_path.cause_against(tx, timers, app).expect("a victim is taken for a cause");
        let upwards = tx.branch(app, tx.lca_depth(request.app, app)).rev();
        events.push(Event::VictimWarned(Box::new(VictimWarned {
            preemption: ids.next(now),
            claim: id,
            container: victim.id.clone(),
            node: tx.nodes[node].id.clone(),
            app: tx.apps[app].id.clone(),
            kill_at: Some(kill_at),
            reason: cause.reason(tx),
            floors: upwards.map(|entity| checks[&entity].clone()).collect(),
        })));
    }
    let apps = victims.iter().map(|&(app, _)| app).collect();
    events.into_iter().for_each(|event| tx.record(event));
    apps
}

/// A gang kills nobody while it counts on the victims of another claim, who may yet be spared.
fn kill_at(cluster: &Cluster, selection: &Selection, now: Time) -> Time {
    let own = selection.victims(cluster).map(|(app, _)| now + cluster.leaf(app).settings.grace);
    let containers = room_by_node(&selection.members)
        .into_iter()
        .flat_map(|(node, _)| &cluster.nodes[node].containers);
    let others = containers.filter_map(|container| match &container.phase {
        Phase::Warned(preemption) => Some(cluster.preemptions[preemption].kill_at),
        _ => None,
    });
    own.chain(others).fold(now, Time::max)
}

//! Why this victim and not another, worked out afterwards from the state at the claim.

use super::comparison::{Alternatives, ContainerCounts, NextBest, NodeCounts};
use super::sentence;
use crate::cluster::{Cluster, Event, Pass, Preemption, Victim, expiry_len};
use crate::planner::policy::eligibility::{Eligibility, Exclusion};
use crate::planner::policy::preemption::{PreemptionRequest, Selection};
use crate::planner::policy::starvation::StarvationTimers;
use crate::planner::search::allocator::Allocator;
use crate::planner::search::victims::{PlainSearch, first_found};

/// `events` are those of the cycle that made the record, and `before` is the state as it began.
/// There is no answer if they do not lead to that preemption, which `verify` would report.
pub fn alternatives(
    before: &Cluster,
    events: &[Event],
    record: &Preemption,
) -> Option<Alternatives> {
    let mut cluster = before.clone();
    let now = record.decided_at;
    let is_claim =
        |event: &Event| matches!(event, Event::ClaimMade(made) if made.claim == record.claim);
    let earlier = &events[..events.iter().position(is_claim)?];
    let (expired, decided) = earlier.split_at(expiry_len(earlier));
    let replay = |cluster: &mut Cluster, events: &[Event]| {
        events.iter().try_for_each(|event| cluster.apply(now, event, &mut Vec::new())).ok()
    };
    replay(&mut cluster, expired)?;
    let timers = StarvationTimers::read_all(&cluster, now);
    replay(&mut cluster, decided)?;

    let request = cluster.request_key(&record.claimant.app, &record.claimant.request)?;
    let preemption =
        Allocator::new(&timers, before.seq).preemption(&cluster, &cluster.requests[request])?;
    let pass = record.choice.pass.unwrap_or(Pass::KeepFloors);
    let eligibility = |pass| Eligibility::new(pass, now, before.seq);
    let (nodes, containers) = count(&cluster, &preemption, eligibility(pass));
    let victim = cluster.container(&record.victim.container)?.1.seq;
    let search = |pass| PlainSearch::new(&cluster, &preemption, eligibility(pass)).without(victim);
    let passes = Pass::ALL.into_iter().filter(|&later| later >= pass);
    let next_best = first_found(passes.map(|pass| search(pass).cheapest()));
    let next_best = next_best.map(|selection| describe(&cluster, &selection));
    let mut alternatives =
        Alternatives { chosen: record.choice, next_best, nodes, containers, text: String::new() };
    alternatives.text = sentence::alternatives(&alternatives);
    Some(alternatives)
}

fn count(
    cluster: &Cluster,
    preemption: &PreemptionRequest,
    eligibility: Eligibility,
) -> (NodeCounts, ContainerCounts) {
    let mut search = PlainSearch::new(cluster, preemption, eligibility);
    let mut nodes = NodeCounts::default();
    let mut containers = ContainerCounts::default();
    let reach = cluster.reach(preemption.request);
    for (key, node) in cluster.nodes.iter() {
        if !reach.may_run_on(node) {
            nodes.locality += 1;
            continue;
        }
        if !preemption.request.ask.fits_in(&node.capacity) {
            nodes.too_small += 1;
            continue;
        }
        if search.has_victims_on(key) {
            nodes.possible += 1;
        } else {
            nodes.not_enough += 1;
        }
        for container in node.containers.iter() {
            match eligibility.judge(cluster, preemption, container) {
                Err(Exclusion::Unavailable) => containers.unavailable += 1,
                Err(Exclusion::NoCause) => containers.no_cause += 1,
                Err(Exclusion::Protected) => containers.protected += 1,
                Err(Exclusion::Floor) => containers.floor += 1,
                Ok(_) => containers.eligible += 1,
            }
        }
    }
    (nodes, containers)
}

fn describe(cluster: &Cluster, selection: &Selection) -> NextBest {
    let victim = |(app, container)| Victim::new(cluster, app, container);
    NextBest {
        node: cluster.nodes[selection.node].id.clone(),
        victims: selection.victims(cluster).map(victim).collect(),
        choice: selection.choice,
    }
}

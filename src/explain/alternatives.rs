//! Why this victim and not another, worked out afterwards from the state at the claim.

use foldhash::HashSet;

use super::comparison::{Alternatives, ContainerCounts, NextBest, NodeCounts};
use super::held_room::node_names;
use super::sentence;
use super::whole_gangs::Judge;
use crate::cluster::{Cluster, Event, Node, Pass, Preemption, Request, Role, Victim, expiry_len};
use crate::planner::policy::eligibility::{Eligibility, Exclusion};
use crate::planner::policy::preemption::{PreemptionRequest, Selection};
use crate::planner::policy::room::UsageBasis;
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
    let (nodes, usable) = count_nodes(&cluster, &preemption, eligibility(pass));
    let containers = count_containers(&cluster, &preemption, eligibility(pass), &usable);
    let victim = cluster.container(&record.victim.container)?.1.seq;
    let search = |pass| PlainSearch::new(&cluster, &preemption, eligibility(pass)).without(victim);
    let passes = Pass::ALL.into_iter().filter(|&later| later >= pass);
    let next_best = first_found(passes.map(|pass| search(pass).cheapest()));
    let next_best = next_best.map(|selection| describe(&cluster, &selection));
    let mut alternatives =
        Alternatives { chosen: record.choice, next_best, nodes, containers, text: String::new() };
    alternatives.text = sentence::alternatives(&alternatives, record.claimant.members.is_some());
    Some(alternatives)
}

/// Also returns the nodes that the claimant could use. A gang is counted for one member on each.
fn count_nodes<'a>(
    cluster: &'a Cluster,
    whole: &PreemptionRequest,
    eligibility: Eligibility,
) -> (NodeCounts, Vec<&'a Node>) {
    let (lead, is_gang) = (whole.request, whole.request.role == Role::Lead);
    let same = cluster.demand_of(lead).and_then(|demand| demand.shape.same.as_ref());
    let parts = units(cluster, whole);
    let mut searches: Vec<_> = parts
        .iter()
        .map(|it| {
            (it.request, cluster.reach(it.request), PlainSearch::new(cluster, it, eligibility))
        })
        .collect();
    let (mut counts, mut usable) = (NodeCounts::default(), Vec::new());
    for (key, node) in cluster.nodes.iter() {
        if !node.is_schedulable() {
            counts.unschedulable += 1;
            continue;
        }
        let is_in_a_domain = same.is_none_or(|same| node.domain(same).is_some());
        let mut searches: Vec<_> =
            searches.iter_mut().filter(|(_, reach, _)| reach.may_run_on(node)).collect();
        if searches.is_empty() || !is_in_a_domain {
            counts.locality += 1;
            continue;
        }
        searches.retain(|(part, ..)| part.ask.fits_in(&node.capacity));
        if searches.is_empty() {
            counts.too_small += 1;
            continue;
        }
        let has_room =
            |it: &Request| is_gang && UsageBasis::Settled.fits(&node.load, &it.ask, &node.capacity);
        if searches.iter_mut().any(|(part, _, search)| has_room(part) || search.has_victims_on(key))
        {
            counts.possible += 1;
        } else {
            counts.not_enough += 1;
        }
        usable.push(node);
    }
    (counts, usable)
}

/// One unit of the request, or of each request of its gang. No one member has to meet a `max`.
fn units<'a>(cluster: &'a Cluster, whole: &PreemptionRequest<'a>) -> Vec<PreemptionRequest<'a>> {
    let unit = |request, over_max| PreemptionRequest {
        request,
        causes: whole.causes,
        allowances: whole.allowances.clone(),
        over_max,
    };
    if whole.request.role == Role::Lead {
        cluster.gang_parts(whole.request.app).map(|(_, part)| unit(part, Vec::new())).collect()
    } else {
        vec![unit(whole.request, whole.over_max.clone())]
    }
}

fn count_containers(
    cluster: &Cluster,
    preemption: &PreemptionRequest,
    eligibility: Eligibility,
    usable: &[&Node],
) -> ContainerCounts {
    let mut judge = Judge::new(cluster, preemption, eligibility);
    let (mut counts, mut gangs) = (ContainerCounts::default(), HashSet::default());
    for container in usable.iter().flat_map(|node| &node.containers) {
        match judge.with_floors(container) {
            Err(Exclusion::Unavailable) => counts.unavailable += 1,
            Err(Exclusion::NoCause) => counts.no_cause += 1,
            Err(Exclusion::Protected) => counts.protected += 1,
            Err(Exclusion::Floor) => counts.floor += 1,
            Ok(taken) => {
                counts.eligible += 1;
                gangs.extend(taken.is_gang.then_some(taken.app));
            }
        }
    }
    let counted: HashSet<_> = usable.iter().map(|node| node.seq).collect();
    let taken_along = gangs.into_iter().flat_map(|app| cluster.gang_containers(app));
    let elsewhere = taken_along
        .filter(|(node, it)| !it.is_leaving() && !counted.contains(&cluster.nodes[*node].seq));
    counts.eligible += elsewhere.count() as u32;
    counts
}

fn describe(cluster: &Cluster, selection: &Selection) -> NextBest {
    let victim = |(app, container)| Victim::new(cluster, app, container);
    NextBest {
        node: cluster.nodes[selection.node].id.clone(),
        nodes: node_names(cluster, selection.victim_nodes()),
        victims: selection.victims(cluster).map(victim).collect(),
        choice: selection.choice,
    }
}

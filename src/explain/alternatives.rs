//! Why this victim and not another, worked out afterwards from the state at the claim.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::sentence;
use crate::cluster::{
    Choice, Cluster, Container, Event, Name, NodeKey, Pass, Preemption, Seq, Time, Victim,
    expiry_len,
};
use crate::planner::policy::floors::{self, Candidate};
use crate::planner::policy::starvation::StarvationTimers;
use crate::planner::search::allocator::Allocator;
use crate::planner::search::victims::{PreemptionRequest, Protection, Search, Selection};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alternatives {
    /// What was taken.
    pub chosen: Choice,
    /// The best legal set that spares this container, from the same pass or a later one, or null if there was none.
    pub next_best: Option<NextBest>,
    pub nodes: NodeCounts,
    /// On the nodes that the request could use.
    pub containers: ContainerCounts,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NextBest {
    pub node: Name,
    pub victims: Vec<Victim>,
    pub choice: Choice,
}

/// Each live node, under the first that applies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NodeCounts {
    /// The request may not run there.
    pub locality: u32,
    /// It could not hold the ask even when empty.
    pub too_small: u32,
    /// What may be taken there does not make enough room.
    pub not_enough: u32,
    /// It had a legal set of victims. The chosen node is one of these.
    pub possible: u32,
}

/// Each container, under the first that applies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ContainerCounts {
    /// It was the claimant's own, had no app, was already leaving or had just been placed.
    pub unavailable: u32,
    /// Its side of the tree owed the claimant nothing.
    pub no_cause: u32,
    /// By `preemptable`, `min_runtime` or `protect_masters`.
    pub protected: u32,
    /// Even alone, it would have taken its app or a queue below a floor.
    pub floor: u32,
    /// It could have been taken. The victims are among these.
    pub eligible: u32,
}

/// `events` are those of the cycle that made the record, and `before` is the state as it began.
/// `None` if they do not lead to that preemption, which `verify` would report.
pub fn alternatives(
    before: &Cluster,
    events: &[Event],
    record: &Preemption,
) -> Option<Alternatives> {
    let (mut cluster, now) = (before.clone(), record.decided_at);
    let is_claim =
        |event: &Event| matches!(event, Event::ClaimMade(made) if made.claim == record.claim);
    let earlier = &events[..events.iter().position(is_claim)?];
    let (expired, decided) = earlier.split_at(expiry_len(earlier));
    let replay = |cluster: &mut Cluster, events: &[Event]| {
        events.iter().try_for_each(|event| cluster.apply(now, event, &mut Vec::new())).ok()
    };
    replay(&mut cluster, expired)?;
    let timers = StarvationTimers::first(&cluster, now);
    replay(&mut cluster, decided)?;

    let request = cluster.request_key(&record.claimant.app, &record.claimant.request)?;
    let preemption =
        Allocator::new(&timers, before.seq).preemption(&cluster, &cluster.requests[request])?;
    let pass = record.choice.pass.unwrap_or(Pass::KeepFloors);
    let scene = Scene {
        cluster: &cluster,
        preemption: &preemption,
        pass,
        now,
        last_before_cycle: before.seq,
    };
    let (nodes, containers) = scene.count();
    let spared = cluster.container(&record.victim.container)?.1.seq;
    let next_best = Pass::ALL.into_iter().filter(|&later| later >= pass).find_map(|pass| {
        let mut search = scene.search(pass);
        search.spare(spared);
        search.cheapest(&cluster, &preemption).map(|selection| scene.describe(&selection))
    });
    let mut alternatives =
        Alternatives { chosen: record.choice, next_best, nodes, containers, text: String::new() };
    alternatives.text = sentence::alternatives(&alternatives);
    Some(alternatives)
}

struct Scene<'a> {
    cluster: &'a Cluster,
    preemption: &'a PreemptionRequest<'a>,
    /// The pass that found the victims.
    pass: Pass,
    now: Time,
    last_before_cycle: Seq,
}

impl Scene<'_> {
    fn search(&self, pass: Pass) -> Search {
        Search::new(pass, Protection::Honoured, self.now, self.last_before_cycle)
    }

    fn count(&self) -> (NodeCounts, ContainerCounts) {
        let (cluster, request) = (self.cluster, self.preemption.request);
        let (mut nodes, mut containers, mut search) =
            (NodeCounts::default(), ContainerCounts::default(), self.search(self.pass));
        let mut is_possible = |node: NodeKey| search.is_possible_on(cluster, self.preemption, node);
        for (key, node) in cluster.nodes.iter() {
            if !cluster.may_run_on(request, node) {
                nodes.locality += 1;
            } else if !request.ask.fits_in(&node.capacity) {
                nodes.too_small += 1;
            } else {
                *if is_possible(key) { &mut nodes.possible } else { &mut nodes.not_enough } += 1;
                node.containers
                    .iter()
                    .for_each(|container| *self.counter(container, &mut containers) += 1);
            }
        }
        (nodes, containers)
    }

    fn counter<'c>(&self, container: &Container, counts: &'c mut ContainerCounts) -> &'c mut u32 {
        let (cluster, claimant) = (self.cluster, self.preemption.request.app);
        let app = floors::available(container, self.last_before_cycle);
        let Some(app) = app.filter(|&app| app != claimant) else {
            return &mut counts.unavailable;
        };
        let prey =
            Candidate { app, lca_depth: cluster.lca_depth(claimant, app), size: &container.size };
        if !self.preemption.causes.contains(prey.lca_depth) {
            &mut counts.no_cause
        } else if floors::is_protected(cluster, cluster.leaf(app), container, self.now) {
            &mut counts.protected
        } else if !floors::broken(cluster, &[prey], &self.preemption.leeway, self.pass).is_empty() {
            &mut counts.floor
        } else {
            &mut counts.eligible
        }
    }

    fn describe(&self, selection: &Selection) -> NextBest {
        let victims = selection.victims(self.cluster);
        NextBest {
            node: self.cluster.nodes[selection.node].id.clone(),
            victims: victims
                .map(|(app, container)| Victim::new(&self.cluster.apps[app], container))
                .collect(),
            choice: selection.choice,
        }
    }
}

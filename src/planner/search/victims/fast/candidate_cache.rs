//! The containers of each node that some claimant might take, gathered once for all claimants.
//!
//! The cheapest victims nearly always have little time at stake, so a node is first judged by its
//! last few containers. Most nodes are never looked at further.

use super::floor_cache::FloorCache;
use crate::cluster::{Amounts, Cluster, NodeKey};
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::search::victims::candidate::{Ancestry, Appraiser, Candidate};

/// A partial look takes in this many containers of a node, and a sixteenth of them all.
const FIRST_FEW: usize = 4;

/// How many of a node's containers have been looked at.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Partial,
    Full,
}

pub struct NodeCandidates {
    /// The candidate with the least time at stake comes first.
    pub list: Vec<Candidate>,
    pub rest: Rest,
    /// How often the floors had tightened when the first of the list was judged.
    tightenings: u32,
}

/// What else is known about a node's candidates.
pub enum Rest {
    /// The node's first `count` containers have not been looked at. None has less time at stake.
    Unseen { count: usize, seconds_at_stake: f64 },
    /// The list is whole. No candidate holds more of a resource, or has less work at stake.
    Extremes { largest: Box<Amounts>, least_work: f64 },
}

impl NodeCandidates {
    pub fn extent(&self) -> Extent {
        match self.rest {
            Rest::Unseen { .. } => Extent::Partial,
            Rest::Extremes { .. } => Extent::Full,
        }
    }
}

pub struct CandidateCache {
    pub appraiser: Appraiser,
    pub floors: FloorCache,
    pub steps: u64,
    by_node_slot: Vec<Option<NodeCandidates>>,
}

impl CandidateCache {
    pub fn new(eligibility: Eligibility) -> Self {
        let floors = FloorCache::new(eligibility.pass);
        Self { appraiser: Appraiser::new(eligibility), floors, steps: 0, by_node_slot: Vec::new() }
    }

    pub fn of(&mut self, cluster: &Cluster, node: NodeKey, extent: Extent) -> &NodeCandidates {
        self.steps += 3;
        self.by_node_slot.resize_with(cluster.nodes.slots(), || None);
        if self.by_node_slot[node.slot()].as_ref().is_none_or(|known| known.extent() < extent) {
            self.gather(cluster, node, extent);
        }
        self.by_node_slot[node.slot()].as_ref().expect("they have been gathered")
    }

    /// Applies those rules of `Eligibility::judge` that do not depend on the claimant.
    pub fn judge(
        &mut self,
        cluster: &Cluster,
        node: NodeKey,
        position: usize,
    ) -> Option<Candidate> {
        self.steps += 3;
        let container = &cluster.nodes[node].containers[position];
        let eligibility = self.appraiser.eligibility;
        let app = eligibility.app_if_available(container)?;
        // The floors judge a gang whole, and its size is not known yet.
        let (ancestry, min_lca_depth) =
            if cluster.index.gang_members > 0 && cluster.gang_of(container).is_some() {
                (Ancestry::of(cluster, app), 0)
            } else {
                self.floors.min_lca_depth(cluster, app, &container.size)?
            };
        if eligibility.protects(cluster, &cluster.queues[ancestry.leaf], container) {
            return None;
        }
        let mut candidate = self.appraiser.candidate(cluster, (node, position), app, ancestry)?;
        candidate.min_lca_depth = match candidate.gang {
            Some(_) => self.floors.min_lca_depth_of(cluster, &candidate)?,
            None => min_lca_depth,
        };
        Some(candidate)
    }

    pub fn forget(&mut self, node: NodeKey) {
        if let Some(candidates) = self.by_node_slot.get_mut(node.slot()) {
            *candidates = None;
        }
    }

    /// Applies the floors that have tightened since the node was judged, and tells whether that has
    /// ruled anything out.
    pub fn tighten(&mut self, cluster: &Cluster, node: NodeKey) -> bool {
        let Some(Some(known)) = self.by_node_slot.get_mut(node.slot()) else { return false };
        let mut has_changed = false;
        if known.tightenings != self.floors.tightenings {
            known.tightenings = self.floors.tightenings;
            self.steps += known.list.len() as u64;
            known.list.retain_mut(|it| {
                let depth = self.floors.min_lca_depth_of(cluster, it);
                has_changed |= depth != Some(it.min_lca_depth);
                it.min_lca_depth = depth.unwrap_or(0);
                depth.is_some()
            });
        }
        has_changed
    }

    fn gather(&mut self, cluster: &Cluster, node: NodeKey, extent: Extent) {
        let containers = &cluster.nodes[node].containers;
        let (mut list, unseen_before, tightenings) = match self.by_node_slot[node.slot()].take() {
            Some(NodeCandidates { list, rest: Rest::Unseen { count, .. }, tightenings }) => {
                (list, count, tightenings)
            }
            _ => (Vec::new(), containers.len(), self.floors.tightenings),
        };
        let count = match extent {
            Extent::Partial => unseen_before.saturating_sub(FIRST_FEW + unseen_before / 16),
            Extent::Full => 0,
        };
        list.reserve_exact(unseen_before - count);
        list.extend((count..unseen_before).rev().filter_map(|at| self.judge(cluster, node, at)));
        let rest = match containers[..count].last() {
            Some(next) => {
                let seconds_at_stake =
                    next.time_at_stake(self.appraiser.eligibility.now).as_seconds();
                Rest::Unseen { count, seconds_at_stake }
            }
            None => extremes(&list),
        };
        self.by_node_slot[node.slot()] = Some(NodeCandidates { list, rest, tightenings });
    }
}

fn extremes(candidates: &[Candidate]) -> Rest {
    let mut largest = Box::<Amounts>::default();
    for Candidate { size, .. } in candidates {
        size.kinds.into_iter().for_each(|kind| largest[kind] = largest[kind].max(size[kind]));
    }
    let least_work = candidates.iter().map(|it| it.cost.work).fold(f64::INFINITY, f64::min);
    Rest::Extremes { largest, least_work }
}

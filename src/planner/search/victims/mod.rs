//! The search for victims. `docs/internals/victim-search.md` explains it.
//!
//! `node_problem` finds the cheapest legal set on one node. `plain` asks it about every node, and
//! caches nothing. `fast` gives the same answers from far fewer nodes, under a contract.
//! `gang` asks either of them about one member after another.

mod best;
mod candidate;
mod earlier;
mod fast;
pub mod gang;
mod node_problem;
mod plain;
mod set_cover;
mod useful;

use self::best::Answer;
pub use self::best::first_found;
use self::fast::FastSearch;
pub use self::plain::PlainSearch;
use super::allocated::Allocated;
use crate::cluster::Cluster;
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::policy::preemption::PreemptionRequest;

/// Which of the legal victims are taken. The service always takes the cheapest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum VictimStrategy {
    #[default]
    Cheapest,
    /// The victims are the same as for `Cheapest`, but the fast path is left out.
    CheapestByPlainSearch,
    /// Most schedulers take the youngest, so the simulator has this as a baseline.
    Youngest,
}

/// The search of one pass, for all the claims of one cycle.
pub struct VictimSearch {
    eligibility: Eligibility,
    fast: FastSearch,
    plain_steps: u64,
}

impl VictimSearch {
    pub fn new(eligibility: Eligibility) -> Self {
        Self { eligibility, fast: FastSearch::new(eligibility), plain_steps: 0 }
    }

    /// A count of all the work done so far, in which one step takes very roughly 50 ns.
    pub fn steps(&self) -> u64 {
        self.fast.steps() + self.plain_steps
    }

    /// A kind of claim that breaks the contract of the fast path must go to the plain one here.
    pub fn find(
        &mut self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
        strategy: VictimStrategy,
    ) -> Answer {
        let mut plain = || {
            self.plain_steps += PlainSearch::steps(cluster);
            PlainSearch::new(cluster, preemption, self.eligibility)
        };
        match strategy {
            VictimStrategy::Cheapest => self.fast.cheapest(cluster, preemption),
            VictimStrategy::CheapestByPlainSearch => plain().cheapest(),
            VictimStrategy::Youngest => Answer::of(plain().youngest()),
        }
    }

    pub fn start_over(&mut self) {
        *self = Self::new(self.eligibility);
    }

    pub fn note_change(&mut self, cluster: &Cluster, allocated: &Allocated) {
        self.fast.note_change(cluster, allocated);
    }
}

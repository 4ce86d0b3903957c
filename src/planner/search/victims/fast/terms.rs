//! What a ranking is for: the terms of one claim, or looser ones that many claims share.
//!
//! A set that is legal for a claim is also legal for a smaller ask, with fewer labels, with a wider
//! allowance and with no `max` to meet. So a node's cost on looser terms is a bound for the claim.

use crate::cluster::{Amounts, Pass};
use crate::planner::policy::floors::{Allowance, Allowances};
use crate::planner::policy::room::Overflow;
use crate::planner::search::scope::LabelSet;
use crate::planner::search::victims::node_problem::NodeProblem;

/// How many leading bits of each amount the loosened asks keep, from the loosest on.
const BITS: [u32; 6] = [1, 1, 3, 5, 7, 9];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Terms {
    pub ask: Amounts,
    pub labels: LabelSet,
    pub allowances: Allowances,
    pub over_max: Vec<Overflow>,
}

impl Terms {
    /// How many grades of looser terms there are. The grade after them is the terms themselves.
    pub const LOOSER: usize = BITS.len();

    /// Grade 0 is the loosest, and the only one that leaves out labels and widens the allowances.
    pub fn at_grade(&self, grade: usize, pass: Pass) -> Self {
        let Some(&bits) = BITS.get(grade) else { return self.clone() };
        let widest = |own: &Allowance| Allowance {
            precedence: own.precedence,
            ..Allowance::WIDEST.in_pass(pass)
        };
        let (labels, allowances) = match grade {
            0 => (LabelSet::default(), self.allowances.iter().map(widest).collect()),
            _ => (self.labels, self.allowances.clone()),
        };
        let ask = Amounts::over(self.ask.positive(), |kind| leading_bits(self.ask[kind], bits));
        Self { ask, labels, allowances, over_max: Vec::new() }
    }

    /// The problem of a claim, on these terms in place of its own.
    pub fn apply_to<'a>(&'a self, mut problem: NodeProblem<'a>) -> NodeProblem<'a> {
        problem.ask = &self.ask;
        problem.heeds_labels = self.labels != LabelSet::default();
        problem.allowances = &self.allowances;
        problem.over_max = &self.over_max;
        problem
    }
}

fn leading_bits(amount: u64, bits: u32) -> u64 {
    let dropped = (amount.ilog2() + 1).saturating_sub(bits);
    amount >> dropped << dropped
}

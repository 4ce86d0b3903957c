//! What a set of victims costs, which decides between the legal sets.

use std::cmp::Ordering;
use std::iter::Sum;
use std::ops::Add;

use crate::planner::quantize::quantize;

/// Fewer masters is cheaper, then less outranking, then less lost work, then fewer victims.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub masters: u32,
    pub outranking: u32,
    pub work: f64,
    pub victims: u32,
}

impl Ord for Cost {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |cost: &Self| (cost.masters, cost.outranking, quantize(cost.work), cost.victims);
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Cost {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cost {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cost {}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            masters: self.masters + other.masters,
            outranking: self.outranking.saturating_add(other.outranking),
            work: self.work + other.work,
            victims: self.victims + other.victims,
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

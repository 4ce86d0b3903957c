//! What happens to a run from outside, and when.

use std::collections::BTreeSet;

use super::Setup;
use crate::cluster::Time;

/// Jobs and groups are given by position. Inputs that are due together apply in this order.
#[derive(Clone, Copy)]
pub enum Input {
    /// A drain of the node with this number begins or ends.
    DrainChange {
        node: usize,
    },
    Arrival {
        job: usize,
        group: usize,
    },
    PriorityChange {
        job: usize,
        priority: i32,
    },
    Withdrawal {
        job: usize,
        group: usize,
    },
    Cancellation {
        job: usize,
    },
}

impl Input {
    fn stage(&self) -> u8 {
        match self {
            Self::DrainChange { .. } => 0,
            Self::Arrival { .. } => 1,
            Self::PriorityChange { .. } => 2,
            Self::Withdrawal { .. } => 3,
            Self::Cancellation { .. } => 4,
        }
    }
}

/// The inputs that are yet to come. The next one is last.
pub struct Inputs(Vec<(Time, Input)>);

impl Inputs {
    pub fn of(setup: &Setup) -> Self {
        let drains = setup.drains.iter().flat_map(|drain| {
            [Some(drain.from), drain.to].into_iter().flatten().map(|at| (at, drain.node))
        });
        let drains = BTreeSet::from_iter(drains).into_iter();
        let mut inputs: Vec<_> =
            drains.map(|(at, node)| (at, Input::DrainChange { node })).collect();
        for (job, it) in setup.jobs.iter().enumerate() {
            for (group, units) in it.groups.iter().enumerate() {
                inputs.push((units.arrival, Input::Arrival { job, group }));
                let withdrawn_at = units.withdrawn_at.map(|at| at.max(units.arrival));
                inputs.extend(withdrawn_at.map(|at| (at, Input::Withdrawal { job, group })));
            }
            for &(at, priority) in &it.priority_changes {
                inputs.push((at, Input::PriorityChange { job, priority }));
            }
            inputs.extend(it.cancelled_at.map(|at| (at, Input::Cancellation { job })));
        }
        inputs.sort_by_key(|&(at, _)| at);
        inputs.reverse();
        Self(inputs)
    }

    pub fn next_at(&self) -> Option<Time> {
        self.0.last().map(|&(at, _)| at)
    }

    pub fn take_due(&mut self, now: Time) -> Vec<Input> {
        let due = std::iter::from_fn(|| self.0.pop_if(|(at, _)| *at <= now));
        let mut due: Vec<_> = due.map(|(_, input)| input).collect();
        due.sort_by_key(Input::stage);
        due
    }
}

//! Follows each claim to its end, to tell what its kills gained.

use foldhash::HashSet;

use super::Attempt;
use crate::cluster::event::ClaimMade;
use crate::cluster::{DropCause, Name, Pass, Time};

#[derive(Clone, Copy)]
pub struct KillRecord {
    /// The job whose claim caused the kill. `claimant_start` is when that claim was granted.
    pub claimant: usize,
    pub claimant_start: Option<Time>,
    pub effect: KillEffect,
    /// The pass of the victim search that chose the victim.
    pub pass: Option<Pass>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum KillEffect {
    /// The claimant started on the nodes that it had claimed, or where the victim had been.
    ClaimantStarted,
    NoGain,
    ClaimWithdrawn,
}

pub struct OpenClaim {
    /// What its kills have in common.
    kill: KillRecord,
    /// The positions of the attempts that were killed for it.
    killed: Vec<usize>,
    claimed_nodes: HashSet<Name>,
    granted_nodes: HashSet<Name>,
    units_left: usize,
}

impl OpenClaim {
    pub fn new(made: &ClaimMade, claimant: usize) -> Self {
        let pass = made.choice.pass;
        let nodes = made.members.iter().map(|member| &member.node).chain([&made.node]);
        Self {
            kill: KillRecord { claimant, claimant_start: None, effect: KillEffect::NoGain, pass },
            killed: Vec::new(),
            claimed_nodes: nodes.cloned().collect(),
            granted_nodes: HashSet::default(),
            units_left: made.members.len().max(1),
        }
    }

    pub fn add_kill(&mut self, attempts: &mut [Attempt], victim: usize) {
        attempts[victim].kill = Some(self.kill);
        self.killed.push(victim);
    }

    /// Notes that one of its units has started, and returns whether that was the last.
    pub fn start_unit(&mut self, node: &Name) -> bool {
        self.granted_nodes.insert(node.clone());
        self.units_left -= 1;
        self.units_left == 0
    }

    /// A victim on another node goes with its gang, so a grant as claimed has needed every kill.
    pub fn close_granted(self, attempts: &mut [Attempt], now: Time) {
        let is_as_claimed = self.granted_nodes == self.claimed_nodes;
        for &victim in &self.killed {
            let victim = &mut attempts[victim];
            let gave_room = victim.node.as_ref().is_some_and(|it| self.granted_nodes.contains(it));
            let has_gained = is_as_claimed || gave_room;
            let effect = if has_gained { KillEffect::ClaimantStarted } else { KillEffect::NoGain };
            victim.kill = Some(KillRecord { claimant_start: Some(now), effect, ..self.kill });
        }
    }

    pub fn close_dropped(self, attempts: &mut [Attempt], cause: DropCause) {
        let withdrew = cause == DropCause::Unwanted;
        let effect = if withdrew { KillEffect::ClaimWithdrawn } else { KillEffect::NoGain };
        for victim in self.killed {
            attempts[victim].kill = Some(KillRecord { effect, ..self.kill });
        }
    }
}

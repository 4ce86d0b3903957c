//! A whole claim in words, with all of its victims.

use super::phrase::{dropped, party};
use super::preemption::{ask, concessions};
use crate::cluster::{DropCause, Preemption, Time};
use crate::support::quantity::{counted, duration};

/// What has become of a claim.
#[derive(Clone, Copy)]
pub enum Ending {
    Standing,
    Granted(Time),
    Dropped(Time, DropCause),
}

/// `record` is any one of the claim's.
pub fn gain(record: &Preemption, victim_nodes: usize, held_nodes: usize) -> String {
    let Preemption { claimant, choice, .. } = record;
    format!(
        "Stopping {} on {} gives {} room for {} on {}.{}",
        counted(choice.victims, "container"),
        counted(victim_nodes as u32, "node"),
        party(&claimant.app, &claimant.queue),
        ask(claimant),
        counted(held_nodes as u32, "node"),
        concessions(choice),
    )
}

pub fn ending(ending: Ending, record: &Preemption) -> String {
    let after = |at| duration(at - record.decided_at);
    let whole = record.claimant.members.map_or("", |_| " whole");
    match ending {
        Ending::Standing => "The room is held until every victim has left.".into(),
        Ending::Granted(at) => format!("It was granted{whole} after {}.", after(at)),
        Ending::Dropped(at, cause) => {
            format!("It was dropped{whole} after {}, because {}.", after(at), dropped(cause))
        }
    }
}

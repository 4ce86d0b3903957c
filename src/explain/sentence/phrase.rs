//! The phrases that several kinds of sentence share.

use std::fmt::{self, Display, Formatter};

use crate::cluster::{
    DropCause, Locality, Name, Portion, ReasonKind, ReservationEnd, Resources, Totals,
};
use crate::support::quantity::{counted, in_order, list, resources, totals};

/// This stands in a record for a name that the reader may not see.
pub const WITHHELD: &str = "(withheld)";

/// How many names a sentence gives before it counts the rest.
pub const NAMED: usize = 5;

/// What one unit asks for, or a whole gang.
pub struct Ask {
    pub resources: Resources,
    /// A single unit has none.
    pub members: Option<u32>,
    pub same: Option<Name>,
}

impl Display for Ask {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let size = resources(&self.resources);
        match self.members {
            None => f.write_str(&size),
            Some(members) => write!(f, "a gang of {} ({size} in all)", counted(members, "member")),
        }
    }
}

/// The containers that a claim would stop.
pub struct Victims {
    pub count: u32,
    pub nodes: Vec<Name>,
    pub gangs: u32,
}

impl Display for Victims {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} on {}", counted(self.count, "container"), some_of(self.nodes.iter()))?;
        match self.gangs {
            0 => Ok(()),
            gangs => write!(f, " (which takes {})", counted(gangs, "whole gang")),
        }
    }
}

pub fn some_of(names: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let rest = (names.len() > NAMED).then(|| format!("{} more", names.len() - NAMED));
    list(names.take(NAMED).map(|name| name.to_string()).chain(rest))
}

/// What an app waits for, as in "a and b to succeed".
pub fn awaited(after: &[Name], after_any: &[Name]) -> String {
    let parts = [(after, "succeed"), (after_any, "end")].into_iter().filter(|it| !it.0.is_empty());
    let parts: Vec<_> =
        parts.map(|(apps, verb)| format!("{} to {verb}", some_of(apps.iter()))).collect();
    parts.join(" and for ")
}

/// Where `locality.same` keeps a gang.
pub fn together(same: &str) -> String {
    if same == Locality::RACK {
        "in one rack".into()
    } else {
        format!("within one value of the label {same}")
    }
}

pub fn is_nothing(share: &Portion) -> bool {
    share.values().all(|&amount| amount == 0.0)
}

/// What is held of the resources of a share. It names them even at zero, since "nothing" would be
/// untrue of an app that holds other resources.
pub fn part_of(held: &Totals, share: &Portion) -> String {
    if held.values().all(|&amount| amount == 0) {
        in_order(share.iter().filter(|(_, amount)| **amount > 0.0).map(|(name, _)| (name, 0.0)))
    } else {
        totals(held)
    }
}

pub fn unreserved(cause: ReservationEnd) -> &'static str {
    match cause {
        ReservationEnd::Served => "its unit got room",
        ReservationEnd::Unwanted => "it no longer waited for want of victims",
        ReservationEnd::NoProgress => "nothing had ended there for too long",
        ReservationEnd::NodeUnavailable => "it could no longer run there",
        ReservationEnd::TooMany => "the cluster had shrunk, and had too many reservations",
        ReservationEnd::Displaced => "a gang that had waited longer needed the node",
        ReservationEnd::Unrecognized(word) => word.as_str(),
    }
}

pub fn dropped(cause: DropCause) -> &'static str {
    match cause {
        DropCause::PlacedElsewhere => "the claimant found room without it",
        DropCause::Unwanted => "the claimant no longer wanted the room",
        DropCause::NotEnough => "the victims no longer made enough room",
        DropCause::PreemptionOff => "preemption was turned off",
        DropCause::NotStarved => "the claimant was no longer owed the room",
        DropCause::Protected => "a victim had become protected",
        DropCause::VictimFloor => "a victim's app or queue would have fallen below its share",
        DropCause::VictimStuck => "another victim would not die",
        DropCause::NodeLost => "the node was lost",
        DropCause::Unrecognized(word) => word.as_str(),
    }
}

pub fn guarantee(kind: ReasonKind) -> &'static str {
    match kind {
        ReasonKind::FairShare | ReasonKind::Priority => "fair share",
        ReasonKind::MinShare => "guaranteed minimum",
        ReasonKind::Unrecognized(word) => word.as_str(),
    }
}

pub fn entity(queue: &Name, app: Option<&Name>, word_for_app: &str) -> String {
    match app.map(|app| &**app) {
        None => queue.to_string(),
        Some(WITHHELD) if word_for_app == "App" => format!("An app in {queue}"),
        Some(WITHHELD) => format!("an app in {queue}"),
        Some(app) => format!("{word_for_app} {app} in {queue}"),
    }
}

/// An app by its name, or by its queue if the name is withheld.
pub fn party(app: &Name, queue: &Name) -> String {
    if &**app == WITHHELD { entity(queue, Some(app), "app") } else { app.to_string() }
}

//! The phrases that several kinds of sentence share.

use crate::cluster::{DropCause, Name, Portion, ReasonKind, ReservationEnd, Totals};
use crate::support::quantity::{in_order, totals};

/// This stands in a record for a name that the reader may not see.
pub const WITHHELD: &str = "(withheld)";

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
    }
}

pub fn guarantee(kind: ReasonKind) -> &'static str {
    match kind {
        ReasonKind::FairShare | ReasonKind::Priority => "fair share",
        ReasonKind::MinShare => "guaranteed minimum",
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

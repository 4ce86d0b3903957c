//! When a pending unit will start, or where it stands, in words.

use super::phrase::{Ask, some_of};
use super::wait::{Wait, reason};
use crate::cluster::{Name, Span, Time, Totals};
use crate::explain::line::{MOST_AHEAD, Place};
use crate::support::quantity::{duration, totals};

/// What an explanation adds to its reason.
pub struct Outlook {
    pub reservation: Option<ReservationNote>,
    pub outranked: Option<Outranked>,
    pub place: Option<Place>,
}

pub enum ReservationNote {
    Reserves {
        nodes: Vec<Name>,
        lacking: Totals,
        starts_at: Option<Time>,
        lapses_at: Option<Time>,
    },
    ReservedByAnother {
        nodes: Vec<Name>,
        is_for_gang: bool,
        /// The longest time limit with which the request would be backfill there.
        longest_limit: Option<Span>,
    },
}

/// An app that has no share, since its leaf has an active app of a higher priority.
pub struct Outranked {
    pub queue: Name,
    pub own: i32,
    pub highest: i32,
}

pub fn waiting(wait: &Wait, outlook: &Outlook, ask: &Ask, now: Time) -> String {
    let mut sentences = vec![reason(wait, ask, now)];
    sentences.extend(outlook.outranked.as_ref().map(|Outranked { queue, own, highest }| {
        format!(
            "At priority {own}, its app has no share while one of priority {highest} runs or waits \
             in {queue}."
        )
    }));
    match &outlook.reservation {
        Some(own @ ReservationNote::Reserves { .. }) => sentences.push(reservation(own, now)),
        Some(others) => sentences.insert(0, reservation(others, now)),
        None => {}
    }
    sentences.extend(outlook.place.as_ref().map(place));
    sentences.join(" ")
}

fn reservation(note: &ReservationNote, now: Time) -> String {
    match note {
        ReservationNote::Reserves { nodes, starts_at: Some(at), .. } => format!(
            "It has reserved {}, and {}. Only work that ends by then is placed there.",
            some_of(nodes.iter()),
            if *at > now {
                let within = duration(*at - now);
                format!("starts by {at}, in {within}, when what is in its way is due to have ended")
            } else {
                "starts as soon as the room is reported free".into()
            },
        ),
        ReservationNote::Reserves { nodes, lacking, lapses_at, .. } => format!(
            "It has reserved {}, where nothing else is placed, and starts once {} has ended there{}.",
            some_of(nodes.iter()),
            if lacking.is_empty() { "what is leaving".into() } else { totals(lacking) + " more" },
            lapses_at.map_or(String::new(), |at| format!(
                "; if nothing ends for {} it tries {}",
                duration(at - now),
                if nodes.len() > 1 { "other nodes" } else { "another node" },
            )),
        ),
        ReservationNote::ReservedByAnother { nodes, is_for_gang, longest_limit } => format!(
            "The room for it on {} is reserved for {}{}.",
            some_of(nodes.iter()),
            if *is_for_gang { "a gang" } else { "a larger request" },
            longest_limit.map_or(String::new(), |limit| format!(
                ", and open only to work with a time limit of up to {}",
                rounded_down(limit)
            )),
        ),
    }
}

/// A limit that was rounded up would be too long.
fn rounded_down(limit: Span) -> String {
    match limit.millis() / 1_000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..36_000 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3_600),
    }
}

fn place(Place { queue, ahead, waiting }: &Place) -> String {
    match (ahead, waiting) {
        (_, 1) => format!("Its app is the only one in line in {queue}."),
        (&MOST_AHEAD, _) => {
            format!("At least {ahead} of the {waiting} apps in line in {queue} are ahead of it.")
        }
        _ => format!("Its app is number {} of {waiting} in line in {queue}.", ahead + 1),
    }
}

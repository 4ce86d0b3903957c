//! Why this victim and not another, in words.

use std::cmp::Ordering;

use super::phrase::some_of;
use crate::cluster::Choice;
use crate::explain::comparison::Alternatives;
use crate::planner::quantize;
use crate::support::quantity::{counted, number};

/// The sentence names no app, so that every tenant may read it.
pub fn alternatives(alternatives: &Alternatives, is_for_gang: bool) -> String {
    let Alternatives { chosen, next_best, nodes, containers, .. } = alternatives;
    let all = containers.unavailable
        + containers.no_cause
        + containers.protected
        + containers.floor
        + containers.eligible;
    let eligible = format!(
        "The rules allowed {} of {} to be taken, and that made enough room{} on {}.",
        containers.eligible,
        counted(all, "container"),
        if is_for_gang { " for a member" } else { "" },
        counted(nodes.possible, "node"),
    );
    match next_best {
        // The search for a gang is greedy, and so proves nothing by finding nothing.
        None if is_for_gang => {
            format!("{eligible} No way was found to make room for the gang without this container.")
        }
        None => format!("{eligible} Every way of making the room needed this container."),
        Some(next) => format!(
            "{eligible} The best way{} to spare this one was to stop {} on {}, which {}.",
            if is_for_gang { " found" } else { "" },
            counted(next.choice.victims, "container"),
            some_of(next.nodes.iter()),
            drawback(chosen, &next.choice, is_for_gang),
        ),
    }
}

/// The first thing in the order of costs that tells the other set from the chosen one.
fn drawback(chosen: &Choice, other: &Choice, is_for_gang: bool) -> String {
    let missed = if is_for_gang {
        "is cheaper, and was missed as a gang's members are served one by one"
    } else {
        "the search did not reach within its budget"
    };
    match quantize(other.lost_work).cmp(&quantize(chosen.lost_work)) {
        _ if chosen.pass.is_some() && other.pass > chosen.pass => {
            "takes an app or a queue below a share that this choice leaves it".into()
        }
        _ if other.masters > chosen.masters => {
            format!("kills {}", counted(other.masters, "master"))
        }
        _ if other.locality > chosen.locality => {
            "is further from where the claimant asked to run".into()
        }
        _ if other.masters < chosen.masters || other.outranking < chosen.outranking => {
            missed.into()
        }
        _ if other.outranking > chosen.outranking => {
            "takes more work that is above the lowest priority in its queue".into()
        }
        Ordering::Greater if chosen.lost_work == 0.0 => {
            "loses work where this choice lost none".into()
        }
        Ordering::Greater if other.lost_work < chosen.lost_work * 1.01 => {
            "loses slightly more work".into()
        }
        Ordering::Greater if other.lost_work > chosen.lost_work * 1_000.0 => {
            "loses over a thousand times as much work".into()
        }
        Ordering::Greater => {
            format!("loses {} times as much work", number(other.lost_work / chosen.lost_work))
        }
        Ordering::Equal => match other.victims.cmp(&chosen.victims) {
            Ordering::Greater => "loses the same work with more victims".into(),
            Ordering::Equal => "costs exactly the same; a fixed order broke the tie".into(),
            Ordering::Less => missed.into(),
        },
        Ordering::Less => missed.into(),
    }
}

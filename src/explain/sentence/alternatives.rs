//! Why this victim and not another, in words.

use std::cmp::Ordering;

use crate::explain::comparison::Alternatives;
use crate::planner::quantize;
use crate::support::quantity::{counted, number};

/// The sentence names no app, so that every tenant may read it.
pub fn alternatives(alternatives: &Alternatives) -> String {
    let Alternatives { chosen, next_best, nodes, containers, .. } = alternatives;
    let all = containers.unavailable
        + containers.no_cause
        + containers.protected
        + containers.floor
        + containers.eligible;
    let eligible = format!(
        "The rules allowed {} of {} to be taken, and that made enough room on {}.",
        containers.eligible,
        counted(all, "container"),
        counted(nodes.possible, "node"),
    );
    let Some(next) = next_best else {
        return format!("{eligible} Every way of making the room needed this container.");
    };
    let other = next.choice;
    let drawback = match quantize(other.lost_work).cmp(&quantize(chosen.lost_work)) {
        _ if chosen.pass.is_some() && other.pass > chosen.pass => {
            "takes an app or a queue below a share that this choice leaves it".into()
        }
        _ if other.masters > chosen.masters => {
            format!("kills {}", counted(other.masters, "master"))
        }
        _ if other.locality > chosen.locality => {
            "is further from where the claimant asked to run".into()
        }
        Ordering::Greater if chosen.lost_work == 0.0 => {
            "loses work where this choice lost none".into()
        }
        Ordering::Greater if other.lost_work < chosen.lost_work * 1.01 => {
            "loses slightly more work".into()
        }
        Ordering::Greater => {
            format!("loses {} times as much work", number(other.lost_work / chosen.lost_work))
        }
        Ordering::Equal if other.victims > chosen.victims => {
            "loses the same work with more victims".into()
        }
        Ordering::Equal => "costs exactly the same; a fixed order broke the tie".into(),
        Ordering::Less => "the search did not reach within its budget".into(),
    };
    let victims = counted(other.victims, "container");
    format!(
        "{eligible} The best way to spare this one was to stop {victims} on {}, which {drawback}.",
        next.node
    )
}

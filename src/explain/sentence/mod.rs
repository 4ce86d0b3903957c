//! Every reason in words. Nothing else in the program phrases a decision.

mod no_node;
pub mod story;
mod wait;

use std::cmp::Ordering;

pub(super) use self::wait::{Aside, Floored, Shield, Standing, Wait, waiting};
use super::Alternatives;
use crate::cluster::{
    Advice, DropCause, FloorCheck, Name, Outcome, Pass, Portion, Preemption, ReasonKind,
    ReservationEnd, Totals,
};
use crate::support::quantity::{counted, duration, in_order, number, portion, resources, totals};

/// Stands in a record for a name that the reader may not see.
pub const WITHHELD: &str = "(withheld)";

impl Preemption {
    /// The record with its sentence filled in.
    pub fn worded(mut self) -> Self {
        self.reason.text = preemption(&self);
        self
    }
}

pub fn preemption(record: &Preemption) -> String {
    let Preemption { reason, victim, claimant, choice, node, .. } = record;
    let starved = format!(
        "{} had been short of its {} of {} for {}, and was running {}.",
        entity(&reason.queue, reason.app.as_ref(), "App"),
        guarantee(reason.kind),
        portion(&reason.target),
        duration(record.decided_at - reason.since),
        part_of(&reason.usage, &reason.target),
    );
    let owner = party(&victim.app, &victim.queue);
    let stopped = match choice.victims.saturating_sub(1) {
        0 => format!("this container of {owner}"),
        others => format!("this container of {owner} and {}", counted(others, "other")),
    };
    let kept = record.floors.last().map_or(String::new(), |floor| format!("; {}", keeps(floor)));
    let below_top = record.floors.iter().rev().skip(1);
    let crossed = below_top.filter(|floor| floor.crossed).map(|floor| {
        let who = entity(&floor.queue, floor.app.as_ref(), "App");
        format!(
            " {who} falls below its own share of {}, as its floor setting allows.",
            portion(&floor.share)
        )
    });
    let crossed: String = crossed.collect();
    let (ask, app) = (resources(&claimant.resources), party(&claimant.app, &claimant.queue));
    let pass = match choice.pass {
        Some(Pass::WaiveApps) => " The room could not be made with every app keeping its share.",
        Some(Pass::CrossQueues) => {
            " The room could not be made with every queue keeping its share."
        }
        Some(Pass::KeepFloors) | None => "",
    };
    format!(
        "{starved} Stopping {stopped} on {node} gives {app} room for {ask}{kept}.{crossed}{pass}"
    )
}

impl Advice {
    /// The same with its sentence filled in. It names no victim.
    pub fn worded(mut self) -> Self {
        let Self { app, queue, node, reason, victims, resources: ask, .. } = &self;
        self.reason.text = format!(
            "{} was short of its {} of {}, and was running {}. Stopping {} on {node} would have given \
             {} room for {}. Nothing was stopped, as preemption only observes.",
            entity(&reason.queue, reason.app.as_ref(), "App"),
            guarantee(reason.kind),
            portion(&reason.target),
            part_of(&reason.usage, &reason.target),
            counted(victims.len() as u32, "container"),
            party(app, queue),
            resources(ask),
        );
        self
    }
}

fn unreserved(cause: ReservationEnd) -> &'static str {
    match cause {
        ReservationEnd::Served => "its unit got room",
        ReservationEnd::Unwanted => "it no longer waited for want of victims",
        ReservationEnd::NoProgress => "nothing had ended there for too long",
        ReservationEnd::NodeUnavailable => "it could no longer run there",
        ReservationEnd::TooMany => "the cluster had shrunk, and had too many reservations",
    }
}

fn keeps(floor: &FloorCheck) -> String {
    let who = entity(&floor.queue, floor.app.as_ref(), "app");
    if is_nothing(&floor.share) {
        return format!("{who} has no share of its own, and runs only on room that others leave");
    }
    let allowed = if floor.crossed { ", as its floor setting allows" } else { "" };
    format!(
        "{who} keeps {} against a share of {}{allowed}",
        part_of(&floor.after, &floor.share),
        portion(&floor.share)
    )
}

fn is_nothing(share: &Portion) -> bool {
    share.values().all(|&amount| amount == 0.0)
}

/// What is held of the resources of a share. "Nothing" would be untrue of one who runs others.
fn part_of(held: &Totals, share: &Portion) -> String {
    match held.values().all(|&amount| amount == 0) {
        true => {
            in_order(share.iter().filter(|(_, amount)| **amount > 0.0).map(|(name, _)| (name, 0.0)))
        }
        false => totals(held),
    }
}

/// What a victim had at stake, if that was not simply the time that it had run.
pub fn at_stake(record: &Preemption) -> Option<String> {
    let (victim, now) = (&record.victim, record.decided_at);
    let saved = victim
        .checkpointed_at
        .map(|at| format!("{} since its last checkpoint", duration(now - at)));
    saved.or_else(|| {
        let (ran, lost) = (duration(now - victim.started_at), duration(victim.lost_before?));
        Some(format!("{ran} of this attempt, and {lost} lost to earlier preemptions"))
    })
}

/// How a preemption has turned out so far.
pub fn outcome(record: &Preemption) -> String {
    match (record.outcome, record.cause) {
        (Outcome::Warned, _) => format!("It is warned, and has until {} to leave.", record.kill_at),
        (Outcome::Killing, _) => "Its grace is over, and its node is told to kill it.".into(),
        (Outcome::Stuck, _) => "Its node was told to kill it, and has not done so in time.".into(),
        (Outcome::Killed, _) => "It was killed.".into(),
        (Outcome::Released, _) => "It left during its grace.".into(),
        (Outcome::Lost, _) => "It was lost with its node.".into(),
        (Outcome::Spared, None) => "It was spared.".into(),
        (Outcome::Spared, Some(cause)) => format!("It was spared, because {}.", dropped(cause)),
    }
}

/// Names no app, so that every tenant may read it.
pub(super) fn alternatives(alternatives: &Alternatives) -> String {
    let Alternatives { chosen, next_best, nodes, containers, .. } = alternatives;
    let all = containers.unavailable
        + containers.no_cause
        + containers.protected
        + containers.floor
        + containers.eligible;
    let field = format!(
        "The rules allowed {} of {} to be taken, and that made enough room on {}.",
        containers.eligible,
        counted(all, "container"),
        counted(nodes.possible, "node"),
    );
    let Some(next) = next_best else {
        return format!("{field} Every way of making the room needed this container.");
    };
    let other = next.choice;
    let drawback = match crate::planner::quantize(other.lost_work)
        .cmp(&crate::planner::quantize(chosen.lost_work))
    {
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
        "{field} The best way to spare this one was to stop {victims} on {}, which {drawback}.",
        next.node
    )
}

fn dropped(cause: DropCause) -> &'static str {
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

fn guarantee(kind: ReasonKind) -> &'static str {
    match kind {
        ReasonKind::FairShare => "fair share",
        ReasonKind::MinShare => "guaranteed minimum",
    }
}

fn entity(queue: &Name, app: Option<&Name>, word_for_app: &str) -> String {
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

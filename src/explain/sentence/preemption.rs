//! Why a container was preempted, in words.

use super::phrase::{dropped, entity, guarantee, is_nothing, part_of, party};
use crate::cluster::{Advice, FloorCheck, Outcome, Pass, Preemption};
use crate::support::quantity::{counted, duration, portion, resources};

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
    /// The advice with its sentence filled in. It names no victim.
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

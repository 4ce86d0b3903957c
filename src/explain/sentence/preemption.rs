//! Why a container was preempted, in words.

use super::phrase::{Ask, dropped, entity, guarantee, is_nothing, part_of, party, some_of};
use crate::cluster::{
    Advice, Choice, Claimant, FloorCheck, Outcome, Pass, Preemption, Reason, ReasonKind,
};
use crate::support::quantity::{counted, duration, portion};

impl Preemption {
    /// The record with its sentence filled in.
    pub fn worded(mut self) -> Self {
        self.reason.text = preemption(&self);
        self
    }
}

pub fn preemption(record: &Preemption) -> String {
    let Preemption { victim, claimant, choice, node, .. } = record;
    let this = format!("this container of {}", party(&victim.app, &victim.queue));
    let is_on_one_node = !victim.gang && claimant.members.is_none() && claimant.node.is_none();
    let stopped = match choice.victims.saturating_sub(1) {
        0 => format!("{this} on {node}"),
        others if is_on_one_node => format!("{this} and {} on {node}", counted(others, "other")),
        others => format!("{this} on {node}, and {},", counted(others, "other")),
    };
    let place = claimant.node.as_ref().map_or(String::new(), |node| format!(" on {node}"));
    let along = match (victim.gang, &claimant.node) {
        (_, Some(_)) => " The container runs on another node, and goes with its gang.",
        (true, None) => " The container is a member of a gang, which is taken whole.",
        (false, None) => "",
    };
    format!(
        "{} Stopping {stopped} gives {} room for {}{place}{}{along}{}",
        owed(record),
        party(&claimant.app, &claimant.queue),
        ask(claimant),
        floors(record),
        concessions(choice),
    )
}

/// Why the claimant was owed the room of this victim.
pub fn owed(Preemption { reason, victim, claimant, decided_at, .. }: &Preemption) -> String {
    let who = entity(&reason.queue, reason.app.as_ref(), "App");
    let waited = duration(*decided_at - reason.since);
    match reason.kind {
        ReasonKind::Priority => format!(
            "{who} had priority {} against {} for the victim, and had waited for {waited}.",
            claimant.priority, victim.priority,
        ),
        ReasonKind::FairShare | ReasonKind::MinShare | ReasonKind::Unrecognized(_) => format!(
            "{who} had been short of its {} of {} for {waited}, and was running {}.",
            guarantee(reason.kind),
            portion(&reason.target),
            part_of(&reason.usage, &reason.target),
        ),
    }
}

pub fn ask(claimant: &Claimant) -> String {
    Ask { resources: claimant.resources.clone(), members: claimant.members, same: None }.to_string()
}

/// Ends the sentence on the victim with what its side kept.
fn floors(record: &Preemption) -> String {
    if record.reason.kind == ReasonKind::Priority {
        return "; a lower priority has no floor against a higher one.".into();
    }
    let kept = record.floors.last().map_or(String::new(), |floor| format!("; {}", keeps(floor)));
    let below_top = record.floors.iter().rev().skip(1);
    let crossed = below_top.filter(|floor| floor.crossed).map(|floor| {
        let who = entity(&floor.queue, floor.app.as_ref(), "App");
        format!(
            " {who} falls below its own share of {}, as its floor setting allows.",
            portion(&floor.share)
        )
    });
    format!("{kept}.{}", crossed.collect::<String>())
}

/// What the choice of a claim's victims had to give up. Each sentence has a space before it.
pub fn concessions(choice: &Choice) -> String {
    let pass = match choice.pass {
        Some(Pass::WaiveApps) => " The room could not be made with every app keeping its share.",
        Some(Pass::CrossQueues) => {
            " The room could not be made with every queue keeping its share."
        }
        Some(Pass::KeepFloors) | None => "",
    };
    let outranking = match choice.outranking {
        0 => "",
        _ => {
            " The claim takes work above the lowest priority in a queue, which counted against it."
        }
    };
    format!("{pass}{outranking}")
}

impl Advice {
    /// The advice with its sentence filled in. It names no victim.
    pub fn worded(mut self) -> Self {
        let Self { app, queue, node, nodes, reason, victims, members, resources, .. } = &self;
        let stopped = counted(victims.len() as u32, "container");
        let whom = party(app, queue);
        let ask = Ask { resources: resources.clone(), members: *members, same: None };
        let has_gang = victims.iter().any(|victim| victim.gang);
        let gain = if members.is_none() && !has_gang {
            format!("{stopped} on {node} would have given {whom} room for {ask}")
        } else {
            format!(
                "{stopped}{} would have given {whom} room for {ask} on {}",
                if has_gang { ", with every member of a gang," } else { "" },
                if nodes.is_empty() { node.to_string() } else { some_of(nodes.iter()) },
            )
        };
        self.reason.text = format!(
            "{} Stopping {gain}. Nothing was stopped, as preemption only observes.",
            would_be_owed(reason),
        );
        self
    }
}

fn would_be_owed(reason: &Reason) -> String {
    let who = entity(&reason.queue, reason.app.as_ref(), "App");
    match reason.kind {
        ReasonKind::Priority => format!("{who} had a higher priority than work that ran there."),
        ReasonKind::FairShare | ReasonKind::MinShare | ReasonKind::Unrecognized(_) => format!(
            "{who} was short of its {} of {}, and was running {}.",
            guarantee(reason.kind),
            portion(&reason.target),
            part_of(&reason.usage, &reason.target),
        ),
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
        (Outcome::Released, _) => {
            "It stopped during its grace: the warning signal or its owner ended it, or it finished."
                .into()
        }
        (Outcome::Lost, _) => "It was lost with its node.".into(),
        (Outcome::Unrecognized(word), _) => format!("Its outcome is {word}."),
        (Outcome::Spared, None) => "It was spared.".into(),
        (Outcome::Spared, Some(cause)) => format!("It was spared, because {}.", dropped(cause)),
    }
}

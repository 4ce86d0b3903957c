//! Why a unit is pending, in words.

use super::no_node::{no_domain, no_node};
use super::phrase::{
    Ask, Victims, awaited, entity, guarantee, is_nothing, part_of, some_of, together,
};
use crate::cluster::{
    AppLimitReached, Backoff, Fate, Floor, Level, LimitScope, Name, Portion, ReasonKind,
    SlotLimitReached, Span, Time, Totals,
};
use crate::explain::no_domain::NoDomain;
use crate::explain::no_node::NoNode;
use crate::explain::remedy::Remedy;
use crate::planner::policy::eligibility::Protection;
use crate::support::quantity::{amount, counted, duration, number, portion};

/// What an entity runs, against its fair share or its min target.
pub struct ShareStatus {
    pub queue: Name,
    pub app: Option<Name>,
    pub kind: ReasonKind,
    pub usage: Totals,
    pub target: Portion,
    /// The priority of an app. It is 0 for a queue.
    pub priority: i32,
    /// Whether it is an app whose leaf has an active one of a higher priority.
    pub is_outranked: bool,
}

/// An entity whose floor is in the way, and what making room would leave it with.
pub struct FloorInTheWay {
    pub status: ShareStatus,
    pub left: Totals,
}

/// Why a unit is pending, with the numbers. It names no other tenant's app.
pub enum Wait {
    Claimed {
        /// The nodes of its first claim.
        nodes: Vec<Name>,
        has_victims: bool,
        starts_at: Time,
        claims: u32,
    },
    GangPending,
    GangStopping(Fate),
    Dependency {
        after: Vec<Name>,
        after_any: Vec<Name>,
    },
    Held(AppLimitReached),
    LetIn,
    NoNode(NoNode),
    NoDomain(NoDomain),
    SlotShare(SlotLimitReached),
    MasterShare {
        queue: Name,
        resource: Name,
        taken: u64,
        cap: f64,
    },
    Fits(Vec<Name>),
    RoomIsComing(Vec<Name>),
    MayClaim(Victims),
    Locality {
        level: Level,
        until: Time,
    },
    QueueMax {
        queue: Name,
        resource: Name,
        committed: u64,
        max: f64,
        starves: Option<Time>,
    },
    AskOverMax {
        queue: Name,
        resource: Name,
        max: f64,
    },
    Backoff(Backoff),
    Patience {
        status: ShareStatus,
        victims: Victims,
        at_stake: Span,
        waited: Span,
        patience: f64,
        until: Option<Time>,
    },
    RateLimit {
        victims: u32,
        limit: u32,
        until: Option<Time>,
    },
    Disabled,
    NeverPreempts,
    Observing,
    Underused {
        utilization: f64,
        threshold: f64,
    },
    NeedsMaster {
        request: Name,
    },
    Clock {
        status: ShareStatus,
        until: Time,
    },
    NeverStarves {
        status: ShareStatus,
    },
    AlreadyServed {
        status: ShareStatus,
    },
    SparesSiblings {
        status: ShareStatus,
    },
    NotStarved {
        status: ShareStatus,
        trigger: Portion,
    },
    Protected {
        status: ShareStatus,
        queue: Name,
        protection: Protection,
        is_of_gang: bool,
    },
    VictimFloor {
        status: ShareStatus,
        /// The highest queue above the claimant that has its share.
        satisfied: Option<Box<ShareStatus>>,
        floored: Option<Box<FloorInTheWay>>,
        remedy: Option<Remedy>,
    },
}

fn victim_floor(
    satisfied: Option<&ShareStatus>,
    floored: Option<&FloorInTheWay>,
    ask: &Ask,
) -> String {
    let satisfied = satisfied
        .map_or(String::new(), |status| format!("{status}, so no queue beside it owes it room. "));
    let floored = match floored {
        Some(FloorInTheWay { status, left }) => format!(
            "{status}, and making room for {ask} would leave it with {}, which its floor forbids.",
            part_of(left, &status.target)
        ),
        None if ask.members.is_some() => {
            format!("What may be taken does not make room for all of {ask}{}.", within_domain(ask))
        }
        None => format!("No one node has enough that may be taken to free {ask}."),
    };
    satisfied + &floored
}

fn within_domain(ask: &Ask) -> String {
    ask.same.as_ref().map_or(String::new(), |same| format!(" {}", together(same)))
}

fn claimed(nodes: &[Name], has_victims: bool, starts_at: Time, now: Time) -> String {
    let left =
        || format!("{} of grace left, so it starts by {starts_at}", duration(starts_at - now));
    match (starts_at > now, nodes) {
        (true, _) if has_victims => format!("Its victims have {}", left()),
        (true, _) => format!("The containers that are leaving there have {}", left()),
        (false, [_]) => "It starts as soon as the node reports the room free".into(),
        (false, _) => "It starts as soon as the nodes report the room free".into(),
    }
}

fn remedy(remedy: &Remedy) -> String {
    let (setting, queue) = match remedy {
        Remedy::Floor { queue, floor } => {
            let floor = if *floor == Floor::Auto { "auto" } else { "none" };
            (format!("floor = \"{floor}\""), queue)
        }
        Remedy::Min { queue, resource, amount } => (format!("min.{resource} = {amount}"), queue),
    };
    format!(" A dry run with {setting} on {queue} gets it the room.")
}

pub fn reason(wait: &Wait, ask: &Ask, now: Time) -> String {
    let (free, full) = match ask.members {
        None => (format!("{ask} free"), format!("No node open to it has {ask} free")),
        Some(_) => {
            let free = format!("room for all of {ask}{}", within_domain(ask));
            (free.clone(), format!("The nodes open to it do not have {free}"))
        }
    };
    let within = |until: &Time| duration(*until - now);
    match wait {
        Wait::Claimed { nodes, has_victims, starts_at, claims } => format!(
            "Room is held for {} on {}. {}.",
            match ask.members {
                None => format!("{} of {ask}, the first", counted(*claims, "unit")),
                Some(_) => ask.to_string(),
            },
            some_of(nodes.iter()),
            claimed(nodes, *has_victims, *starts_at, now),
        ),
        Wait::Dependency { after, after_any } => {
            format!("It waits for {}, and earns no share until then.", awaited(after, after_any))
        }
        Wait::Held(AppLimitReached { of, running, limit }) => format!(
            "{} has {} running against a max_running_apps of {limit}. This app earns no share until \
             it is let in: earliest first, as others finish or the limit is raised.",
            match of {
                LimitScope::Queue(queue) => queue.to_string(),
                LimitScope::User(user) => format!("User {user}"),
            },
            counted(*running, "app"),
        ),
        Wait::SlotShare(SlotLimitReached { queue, taken, limit, slots }) => format!(
            "{queue} has {}, and its part of the cluster's {slots} slots is {limit}. Each takes a \
             slot however small it is, so this waits until some end or the queue's share grows.",
            counted(*taken, "container"),
        ),
        Wait::MasterShare { queue, resource, taken, cap } => format!(
            "The masters in {queue} have {} of the {} that its max_master_share allows, which leaves \
             no room for {ask}. It waits until one of them ends, or the queue's share grows.",
            amount(resource, *taken as f64),
            amount(resource, *cap),
        ),
        Wait::LetIn => "Its max_running_apps has room again, and it is about to be let in.".into(),
        Wait::NoNode(why) => no_node(why, &ask.to_string()),
        Wait::NoDomain(why) => no_domain(why, ask),
        Wait::GangPending => {
            "It is no member of its app's gang, and the app is served nothing else until that has \
             started.".into()
        }
        Wait::GangStopping(fate) => format!(
            "Its app's gang is stopping, and the app is served nothing until all of it has ended. {}.",
            match fate {
                Fate::Requeued => "The gang then waits again, whole",
                Fate::Undecided => "The gang may then be requeued, whole",
                Fate::Failed => "The gang is not due to run again",
            },
        ),
        Wait::Fits(nodes) => format!(
            "{} {} room for {ask}, so the next cycle can place it.",
            some_of(nodes.iter()),
            if nodes.len() > 1 { "have" } else { "has" },
        ),
        Wait::RoomIsComing(nodes) => format!(
            "Room for {ask} is coming free on {}, or reserved there for a request that must yield, so \
             the next cycle can claim it.",
            some_of(nodes.iter()),
        ),
        Wait::MayClaim(victims) => {
            format!("It is starved, so the next cycle can make room for {ask} by stopping {victims}.")
        }
        Wait::Locality { level, until } => format!(
            "The places it prefers do not have {free}. There is room {}, which it takes in {} \
             unless it starves first.",
            if *level == Level::Rack { "in one of its racks" } else { "outside its racks" },
            within(until),
        ),
        Wait::AskOverMax { queue, resource, max } => format!(
            "It asks for {ask}, and {queue} has a max of {}. Ask for less, or raise the max.",
            amount(resource, *max),
        ),
        Wait::QueueMax { queue, resource, committed, max, starves } => format!(
            "{queue} has {} in use or held against a max of {}, which leaves no room for {ask}. \
             It waits until work there ends, or the max is raised{}.",
            amount(resource, *committed as f64),
            amount(resource, *max),
            starves.map_or(String::new(), |at| format!(
                "; in {} it starves, and may preempt work there",
                within(&at)
            )),
        ),
        Wait::Backoff(Backoff { until, .. }) => format!(
            "It is starved, but its app has just lost room that it had won by preemption, and backs \
             off for another {}. Until then it takes only free room.",
            within(until),
        ),
        Wait::Patience { status, victims, at_stake, waited, patience, until } => format!(
            "{status}. Stopping {victims} would make room for {ask}, but would take another \
             below its share and lose {}{} of work, and this request has waited {}. With a patience \
             of {patience} {}.",
            if victims.count > 1 { "up to " } else { "" },
            duration(*at_stake),
            duration(*waited),
            until.map_or(
                "it will not claim, as that work grows faster than its wait makes up for; it waits \
                 for work to end or to be saved".into(),
                |at| format!("it expects to claim in {}, at {at}", within(&at)),
            ),
        ),
        Wait::RateLimit { victims, limit, until } => format!(
            "It is starved, and stopping {} would make room for {ask}, but max_victims_per_minute is \
             {limit}. {}.",
            counted(*victims, "container"),
            until.map_or("It waits for work to end, or for a higher limit".into(), |at| {
                format!("That allows it in {}, unless others claim first", within(&at))
            }),
        ),
        Wait::Observing => format!(
            "{full}, and with observe_only what would be preempted is only recorded. It waits for \
             other work to end."
        ),
        Wait::NeverPreempts => {
            format!("{full}, and it is set never to preempt. It waits for other work to end.")
        }
        Wait::Disabled => {
            format!("{full}, and preemption is turned off. It waits for other work to end.")
        }
        Wait::Underused { utilization, threshold } => format!(
            "{full}, and nothing is preempted while the cluster is {}% used, which is under the \
             utilization_threshold of {}%.",
            number(utilization * 100.0),
            number(threshold * 100.0),
        ),
        Wait::NeedsMaster { request } => format!(
            "{full}, and nothing is preempted for it until its app's master, request {request}, has \
             a container."
        ),
        Wait::Clock { status, until } if status.kind == ReasonKind::Priority => {
            format!("{full}. {status}, and may preempt them in {}.", within(until))
        }
        Wait::Clock { status, until } => {
            format!("{full}. {status}, and may preempt in {} if that lasts.", within(until))
        }
        Wait::NeverStarves { status } => format!(
            "{full}. {status}, but its fair_share_timeout is never, so it waits for other work \
             to end."
        ),
        Wait::SparesSiblings { status } => format!(
            "{full}. {status}, but no other queue owes it room, and preempt_within_leaf is off. It \
             waits for other work to end."
        ),
        Wait::AlreadyServed { status } => format!(
            "{full}. {status}, but the room already held for it reaches that share. The rest \
             waits for other work to end."
        ),
        Wait::NotStarved { status, .. } if is_nothing(&status.target) => {
            format!("{full}. {status}. It waits for other work to end.")
        }
        Wait::NotStarved { status, trigger } if is_nothing(trigger) => format!(
            "{full}. {status}, but with a fair_share_threshold of 0 it never starves. It waits for other work to end."
        ),
        Wait::NotStarved { status, trigger } => format!(
            "{full}. {status}, and starves only under {}. It waits for other work to end.",
            portion(trigger),
        ),
        Wait::Protected { status, queue, protection, is_of_gang } => {
            let protection = match protection {
                Protection::NotPreemptable => "which is not preemptable".into(),
                Protection::ByNode => {
                    "where a container's node protects it, as for a disruption budget".into()
                }
                Protection::Master => "whose master is safe under protect_masters".into(),
                Protection::MinRuntime { until } => {
                    format!("whose min_runtime protects it for another {}", within(until))
                }
            };
            let whole = if *is_of_gang { " A gang is taken whole or not at all." } else { "" };
            format!(
                "{status}, but room for {ask} would have to come from {queue}, {protection}.{whole}"
            )
        }
        Wait::VictimFloor { status, satisfied, floored, remedy: helps } => format!(
            "{} {status}, and waits for other work to end.{}",
            victim_floor(satisfied.as_deref(), floored.as_deref(), ask),
            helps.as_ref().map_or(String::new(), remedy),
        ),
    }
}

impl std::fmt::Display for ShareStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let who = entity(&self.queue, self.app.as_ref(), "App");
        if self.kind == ReasonKind::Priority {
            return write!(f, "{who} has priority {}, above others that run there", self.priority);
        } else if self.is_outranked {
            return write!(f, "{who} has no share at present");
        } else if is_nothing(&self.target) {
            return write!(
                f,
                "{who} has no share at present, for its weight, a max, others' mins or an earlier fifo app"
            );
        }
        let (usage, target) = (part_of(&self.usage, &self.target), portion(&self.target));
        write!(f, "{who} runs {usage} against a {} of {target}", guarantee(self.kind))
    }
}

//! The events of one app in words. "It" is the app.

use foldhash::HashSet;

use super::phrase::{WITHHELD, awaited, dropped, party, some_of, together, unreserved};
use super::preemption::outcome;
use crate::cluster::event::{
    AppFinished, AppRegistered, ClaimDropped, ClaimMade, ContainerAdopted, ContainerEnded,
    ContainerPlaced, ContainerRef, ContainerRejected, GangStarted, KillOrdered, Member,
    RequestChanged, RequestMade, ReservationMade, StarvationChanged, StopWarned, VictimSpared,
};
use crate::cluster::{
    Advice, Among, Blocked, BlockingChanged, EndCause, Event, FinishCause, KillCause, Name,
    Preemption, ReservationEnd, WaitReason,
};
use crate::support::quantity::{counted, duration, number, resources, totals};

/// `record` is the preemption that the event is a step of, as the reader may see it. `members` are
/// those of the gang's claim or reservation that it is a later step of. An event that is about no
/// app has no words.
pub fn event(event: &Event, record: Option<&Preemption>, members: &[Member]) -> Option<String> {
    Some(match event {
        Event::AppRegistered(AppRegistered { spec, held, awaits, .. }) => {
            let user = spec.user.as_ref().map_or(String::new(), |user| format!(" for {user}"));
            let placed = if spec.placed_by.is_some() { ", by a placement rule" } else { "" };
            let (after, after_any): (Vec<_>, Vec<_>) =
                awaits.iter().cloned().partition(|id| spec.after.contains(id));
            let held = match held {
                _ if !awaits.is_empty() => {
                    format!(" It had to wait for {}.", awaited(&after, &after_any))
                }
                true => " A max_running_apps held it back.".into(),
                false => String::new(),
            };
            let priority = match spec.priority {
                0 => String::new(),
                priority => format!(" at priority {priority}"),
            };
            format!("It was registered in {}{user}{priority}{placed}.{held}", spec.queue)
        }
        Event::DependencyMet(it) => format!("It no longer had to wait for {}.", it.dependency),
        Event::AppAdmitted(_) => "It was let in, and no longer held back.".into(),
        Event::AppReweighted(it) => format!("Its weight was set to {}.", number(it.weight)),
        Event::AppReprioritized(it) => format!("Its priority was set to {}.", it.priority),
        Event::AppFinished(AppFinished { dependency: Some(dependency), .. }) => {
            format!("It was cancelled, because {dependency} did not succeed.")
        }
        Event::AppFinished(AppFinished { cause, .. }) => match cause {
            FinishCause::Deleted | FinishCause::Dependency => "It was deleted.".into(),
            FinishCause::Done => "It finished, with nothing left pending or running.".into(),
            FinishCause::Unrecognized(word) => format!("It finished: {word}."),
        },
        Event::RequestMade(made) => asked(made),
        Event::RequestChanged(RequestChanged { request, count, priority, min_count, .. }) => {
            let (count, gang) = (counted(*count, "container"), in_gang(*min_count));
            format!(
                "Request {request} was changed to {count} in all, at priority {priority}.{gang}"
            )
        }
        Event::RequestWithdrawn(it) => format!("Request {} was withdrawn.", it.request),
        Event::RequestBlocked(Blocked { request, reason, .. }) => {
            blocking(&format!("Request {request} was"), Some(*reason))
        }
        Event::RequestUnblocked(it) => blocking(&format!("Request {} was", it.request), None),
        Event::BlockingChanged(changed) => class(changed, &[]),
        Event::StarvationChanged(clocks) => starving(clocks),
        Event::ClaimMade(made) => claimed(made),
        Event::GangStarted(started) => gang_started(started),
        Event::ClaimDue(it) => {
            format!("The grace for its claim on {} ran out.", nodes(&it.node, members))
        }
        Event::ClaimDropped(ClaimDropped { node, cause, .. }) => {
            format!(
                "Its claim on {} was dropped, because {}.",
                nodes(node, members),
                dropped(*cause)
            )
        }
        Event::PreemptionAdvised(advice) => Advice::clone(advice).worded().reason.text,
        Event::ReservationMade(ReservationMade { node, request, lacking, members, .. }) => format!(
            "It reserved {} for {}, where {} had to end first.",
            nodes(node, members),
            purpose(request, members),
            totals(lacking)
        ),
        Event::ReservationEnded(it) => {
            let why = match it.cause {
                ReservationEnd::Served if !members.is_empty() => "its gang got room",
                cause => unreserved(cause),
            };
            format!("Its reservation of {} ended, because {why}.", nodes(&it.node, members))
        }
        _ => return container(event, record),
    })
}

fn container(event: &Event, record: Option<&Preemption>) -> Option<String> {
    let for_whom = record.map_or(String::new(), |Preemption { claimant, .. }| {
        format!(" to make room for {}", party(&claimant.app, &claimant.queue))
    });
    let (container, node, what) = match event {
        Event::ContainerPlaced(ContainerPlaced { container, node, request, claim, .. }) => {
            let room = if claim.is_some() { ", which met its claim" } else { "" };
            (container, node, format!("was placed for request {request}{room}."))
        }
        Event::ContainerAdopted(ContainerAdopted { container, node, resources: size, .. }) => {
            (container, node, format!("was found running with {}, and adopted.", resources(size)))
        }
        Event::ContainerRejected(ContainerRejected { container, node, .. }) => {
            (container, node, "was found running, and could not be adopted.".into())
        }
        Event::ContainerStarted(ContainerRef { container, node, .. }) => {
            (container, node, "started.".into())
        }
        Event::VictimWarned(it) => {
            let why = record.map_or(String::new(), |record| {
                format!(
                    ", and had until {} to leave. {}",
                    record.first_kill_at.unwrap_or(record.kill_at),
                    record.reason.text
                )
            });
            (&it.container, &it.node, format!("was warned{why}"))
        }
        Event::VictimSpared(VictimSpared { container, node, cause, .. }) => {
            (container, node, format!("was spared, because {}.", dropped(*cause)))
        }
        Event::DrainWarned(it) => {
            let why = format!("was warned of a drain, and had until {} to leave.", it.kill_at);
            (&it.container, &it.node, why)
        }
        Event::StopWarned(StopWarned { container, node, cause, kill_at, .. }) => {
            let why = match cause {
                KillCause::TimeLimit => "it had reached its time limit",
                KillCause::AppFinished => "the app was cancelled",
                _ => "its gang was stopping",
            };
            (container, node, format!("was warned that {why}, and had until {kill_at} to leave."))
        }
        Event::GraceExtended(it) => {
            let why = "as the service could not reach its node for a while";
            (&it.container, &it.node, format!("had its grace extended to {}, {why}.", it.kill_at))
        }
        Event::KillProlonged(it) => (
            &it.container,
            &it.node,
            format!("was given until {} to exit by its node.", it.gone_by),
        ),
        Event::ContainerProtected(it) => {
            let verb = if it.protected { "became" } else { "was no longer" };
            (&it.container, &it.node, format!("{verb} protected by its node."))
        }
        Event::ContainerCheckpointed(it) => {
            (&it.container, &it.node, format!("saved its work at {}.", it.checkpointed_at))
        }
        Event::KillOrdered(KillOrdered { container, node, cause, .. }) => {
            let why = match cause {
                KillCause::Preempted => &for_whom,
                KillCause::AppFinished => ", because the app had finished",
                KillCause::Released => ", because the app released it",
                KillCause::Drained => ", because its node was being drained",
                KillCause::TimeLimit => ", because it had reached its time limit",
                KillCause::Gang => ", because its gang was stopping",
                KillCause::Unknown => ", because it could not be adopted",
                KillCause::Unrecognized(_) => "",
            };
            (container, node, format!("was ordered killed{why}."))
        }
        Event::ContainerStuck(ContainerRef { container, node, .. }) => {
            (container, node, "had not died within kill_timeout.".into())
        }
        Event::ContainerEnded(it) => (&it.container, &it.node, ended(it, record, &for_whom)),
        _ => return None,
    };
    Some(format!("Container {container} on {node} {what}"))
}

/// `own` are the app's requests in the class, if those are known.
pub fn class(
    BlockingChanged { among, reason, count, .. }: &BlockingChanged,
    own: &[Name],
) -> String {
    let who = match (own, among) {
        ([], Among::Leaf { queue, .. }) => format!("In its queue {queue}, {count} requests were"),
        ([], _) => format!("Of its requests, {count} were"),
        ([request], _) => format!("Request {request} was"),
        ([others @ .., last], _) => format!("Requests {} and {last} were", others.join(", ")),
    };
    blocking(&who, *reason)
}

fn blocking(who_was: &str, reason: Option<WaitReason>) -> String {
    match reason {
        Some(reason) => format!("{who_was} starved and had to wait, because {}.", blocked(reason)),
        None => format!("{who_was} no longer blocked."),
    }
}

/// A preemption, as its claimant is told of it.
pub fn taken(record: &Preemption) -> String {
    let Preemption { victim, node, reason, .. } = record;
    let container = match &*victim.container {
        WITHHELD => "A container".into(),
        container => format!("Container {container}"),
    };
    let (owner, outcome) = (party(&victim.app, &victim.queue), outcome(record));
    format!("{container} of {owner} on {node} was chosen to make room. {outcome} {}", reason.text)
}

fn asked(RequestMade { request, spec, default_time_limit, .. }: &RequestMade) -> String {
    let count = counted(spec.count, if spec.master { "master" } else { "container" });
    let same =
        spec.locality.same.as_ref().map(|it| format!(" The gang had to run {}.", together(it)));
    let limit = match (spec.time_limit, default_time_limit) {
        (Some(own), _) => format!(" Each had a time limit of {}.", duration(own)),
        (None, Some(limit)) => {
            format!(" Its queue gave each a time limit of {}.", duration(*limit))
        }
        (None, None) => String::new(),
    };
    format!(
        "It asked for {count} of {}, as request {request}.{}{}{limit}",
        resources(&spec.resources),
        in_gang(spec.min_count),
        same.unwrap_or_default(),
    )
}

fn in_gang(min_count: u32) -> String {
    match min_count {
        0 => String::new(),
        members => format!(" That gave its gang {}.", counted(members, "member")),
    }
}

fn gang_started(GangStarted { peers, port, domain, .. }: &GangStarted) -> String {
    format!(
        "Its gang of {} was placed whole{}{}.",
        counted(peers.len() as u32, "member"),
        domain.as_ref().map_or(String::new(), |domain| format!(" in {domain}")),
        peers.first().map_or(String::new(), |first| format!(", to meet at {first} on port {port}")),
    )
}

fn claimed(ClaimMade { node, request, choice, kill_at, members, .. }: &ClaimMade) -> String {
    let from = match choice.victims {
        0 => "containers that were already leaving".into(),
        victims => format!("{} with grace until {kill_at}", counted(victims, "victim")),
    };
    let (nodes, purpose) = (nodes(node, members), purpose(request, members));
    format!("It claimed room on {nodes} for {purpose}, from {from}.")
}

/// The nodes of a gang's members, or else the node of a single unit.
fn nodes(node: &Name, members: &[Member]) -> String {
    let mut seen = HashSet::default();
    let all = std::iter::once(node).chain(members.iter().map(|member| &member.node));
    some_of(all.filter(|&node| seen.insert(node)).collect::<Vec<_>>().into_iter())
}

fn purpose(request: &Name, members: &[Member]) -> String {
    match members.len() as u32 {
        0 => format!("request {request}"),
        members => format!("its gang of {}", counted(members, "member")),
    }
}

fn starving(clocks: &StarvationChanged) -> String {
    match (clocks.fair_share, clocks.min_share) {
        (None, None) => "Its starvation clock stopped.".into(),
        (Some(since), _) => format!("It had been short of its fair share since {since}."),
        (None, Some(since)) => format!("It had been short of its minimum since {since}."),
    }
}

fn ended(event: &ContainerEnded, record: Option<&Preemption>, for_whom: &str) -> String {
    let how = match event.cause {
        EndCause::Exited => "exited".into(),
        EndCause::Preempted => format!("was preempted{for_whom}"),
        EndCause::AppFinished => "ended with the app".into(),
        EndCause::Released => "ended after the app released it".into(),
        EndCause::Unknown => "was killed as a stray".into(),
        EndCause::Drained => "was stopped to drain its node".into(),
        EndCause::TimeLimit => "was stopped at its time limit".into(),
        EndCause::MemoryLimit => "was killed for using more memory than it asked for".into(),
        EndCause::Gang => "was stopped with its gang".into(),
        EndCause::Refused => "was refused by its node".into(),
        EndCause::Interrupted => "was interrupted by its node".into(),
        EndCause::NodeLost => "was lost with its node".into(),
        EndCause::StartTimeout => "was given up, because it never started".into(),
        EndCause::Unrecognized(word) => format!("ended: {word}"),
    };
    let code = event.exit_code.map_or(String::new(), |code| format!(", with exit code {code}"));
    let goes_with_gang = event.cause == EndCause::Gang || record.is_some_and(|it| it.victim.gang);
    let again = match (event.requeued, goes_with_gang) {
        (true, true) => " It was requeued with its gang, which starts again whole.",
        (true, false) => " Its unit was pending again.",
        (false, _) => "",
    };
    format!("{how}{code}.{again}")
}

fn blocked(reason: WaitReason) -> &'static str {
    match reason {
        WaitReason::Claimed => "the room held for it was not free yet",
        WaitReason::Dependency => "the app waited for another",
        WaitReason::MaxRunningApps => "a max_running_apps held the app back",
        WaitReason::NeedsGang => "the app's gang was not running",
        WaitReason::SlotShare => "its queue had as many containers as its share allows",
        WaitReason::MasterShare => "the masters of its queue were at their max_master_share",
        WaitReason::NoNode => "no node that it may run on was large enough",
        WaitReason::NextCycle => "its turn was in the next cycle",
        WaitReason::LocalityWait => "the places that it prefers were full",
        WaitReason::Backoff => "the app had just lost room that it had won, and was backing off",
        WaitReason::Patience => "it had not waited long enough for the work that would be lost",
        WaitReason::RateLimit => "max_victims_per_minute had been reached",
        WaitReason::QueueMax => "the max of a queue was in the way",
        WaitReason::PreemptionOff => "preemption was off, or the cluster under its threshold",
        WaitReason::NeedsMaster => "the app's master had no container",
        WaitReason::Timeout => "its timeout had not passed",
        WaitReason::NotStarved => "nobody owed it room",
        WaitReason::Protected => "the containers that could make room were protected",
        WaitReason::VictimFloor => "making room would have taken others below their own share",
        WaitReason::Unrecognized(word) => word.as_str(),
    }
}

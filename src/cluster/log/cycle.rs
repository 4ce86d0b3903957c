//! Which events come from a cycle, and from which part of it.
//!
//! The log marks only where a cycle ends, by `plan_made`. Whoever reads a cycle back learns the rest
//! here.

use super::event::Event;
use super::words::{DropCause, KillCause};

/// What can log an event.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// Only a command logs it.
    Command,
    /// A command logs it, and so does the Expire step.
    CommandOrExpire,
    /// Only the Expire step logs it.
    Expire,
    /// A command logs it, and so do the steps after Expire.
    CommandOrLaterStep,
    /// Only the steps after Expire log it.
    LaterStep,
}

impl Event {
    /// The match names every kind, so that a new one cannot be forgotten.
    fn source(&self) -> Source {
        use Event::*;
        let of_drop = |cause| match cause {
            DropCause::NodeLost => Source::CommandOrExpire,
            DropCause::VictimStuck => Source::Expire,
            _ => Source::LaterStep,
        };
        match self {
            Configured(_) | ClockAdvanced(_) | QueueMade(_) => Source::Command,
            NodeJoined(_) | NodeChanged(_) | NodeHeard(_) => Source::Command,
            NodeUnresponsive(_) | NodeResponded(_) => Source::Command,
            NodeCordoned(_) | NodeUncordoned(_) | GraceExtended(_) => Source::Command,
            AppRegistered(_) | AppReweighted(_) | AppReprioritized(_) => Source::Command,
            RequestMade(_) | RequestChanged(_) | RequestWithdrawn(_) => Source::Command,
            ContainerAdopted(_) | ContainerRejected(_) | KillProlonged(_) => Source::Command,
            ContainerStarted(_) | ContainerCheckpointed(_) | ContainerProtected(_) => {
                Source::Command
            }

            ContainerEnded(_) | NodeRemoved(_) | QueueRemoved(_) => Source::CommandOrExpire,
            AppFinished(_) | DependencyMet(_) | AppAdmitted(_) => Source::CommandOrExpire,
            StopWarned(warned) if warned.cause == KillCause::AppFinished => Source::Command,
            ContainerStuck(_) | DrainWarned(_) | StopWarned(_) => Source::Expire,

            VictimSpared(spared) => of_drop(spared.cause),
            ClaimDropped(dropped) => of_drop(dropped.cause),
            KillOrdered(kill) => match kill.cause {
                KillCause::Drained | KillCause::TimeLimit | KillCause::Gang => Source::Expire,
                KillCause::Preempted => Source::LaterStep,
                KillCause::AppFinished => Source::CommandOrExpire,
                KillCause::Released | KillCause::Unknown | KillCause::Unrecognized(_) => {
                    Source::Command
                }
            },

            // A mirror keeps the starvation timers, and runs no cycle.
            StarvationChanged(_) | ReservationEnded(_) => Source::CommandOrLaterStep,
            ContainerPlaced(_) | ClaimMade(_) | VictimWarned(_) | ClaimDue(_) => Source::LaterStep,
            GangStarted(_) | ReservationMade(_) | PreemptionAdvised(_) => Source::LaterStep,
            RequestBlocked(_) | RequestUnblocked(_) | BlockingChanged(_) => Source::LaterStep,
            PlanMade(_) => Source::LaterStep,
        }
    }

    /// Whether it only notes which requests are blocked, and decides nothing.
    pub fn is_about_blocking(&self) -> bool {
        matches!(
            self,
            Self::RequestBlocked(_) | Self::RequestUnblocked(_) | Self::BlockingChanged(_)
        )
    }

    /// Whether only a cycle can log it, so that a sound log has it inside a plan.
    pub fn needs_a_plan(&self) -> bool {
        matches!(self.source(), Source::Expire | Source::LaterStep)
    }
}

/// How many of a cycle's first events are from its Expire step.
pub fn expiry_len(cycle: &[Event]) -> usize {
    let is_from_expire = |&position: &usize| match &cycle[position..] {
        // Expire ends a reservation only just before its node or its app goes.
        [Event::ReservationEnded(_), next, ..] => {
            matches!(next, Event::NodeRemoved(_) | Event::AppFinished(_))
        }
        rest => matches!(rest[0].source(), Source::Expire | Source::CommandOrExpire),
    };
    (0..cycle.len()).take_while(is_from_expire).count()
}

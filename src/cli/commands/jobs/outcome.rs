//! How a finished job ended as a whole, from how each of its containers did.

use std::collections::BTreeMap;

use crate::api::{AppView, ContainerView};
use crate::cli::results;
use crate::cluster::{AppResult, EndCause, RequestSpec, Time, UnitOutcome};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Succeeded,
    Failed(u8),
    TimedOut,
    Cancelled,
}

/// A unit's last attempt.
struct Attempt {
    /// It has none if it was stopped for another's sake.
    outcome: Option<Outcome>,
    requeued: bool,
    ended_at: Option<Time>,
}

impl Outcome {
    /// `containers` are all that the request has had, oldest first.
    pub fn of(request: &RequestSpec, containers: &[ContainerView]) -> Self {
        let attempts = containers.iter().filter_map(|it| Some((it.index?, Attempt::of(it))));
        let attempts: BTreeMap<_, _> = attempts.collect();
        let last = |index| attempts.get(&index).filter(|attempt| !attempt.requeued);
        let first_setback = |count| {
            let mut outcomes = (0..count).map(|it| last(it).and_then(|attempt| attempt.outcome));
            outcomes.find(|&it| it != Some(Self::Succeeded)).map(|it| it.unwrap_or(Self::Cancelled))
        };
        if request.min_count == 0 {
            return first_setback(request.count).unwrap_or(Self::Succeeded);
        } else if (0..request.min_count).any(|member| last(member).is_none()) {
            return Self::Cancelled;
        }
        // One failure soon makes the peers fail too, so the earliest is the one that says why.
        let earliest_setback = |units: std::ops::Range<u32>| {
            let attempts = attempts.range(units).map(|(_, it)| it).filter(|it| !it.requeued);
            let setbacks = attempts.filter(|it| it.outcome.is_some_and(|it| it != Self::Succeeded));
            setbacks.min_by_key(|it| it.ended_at.unwrap_or(Time::LAST))?.outcome
        };
        earliest_setback(0..request.min_count)
            .or_else(|| first_setback(request.min_count))
            .or_else(|| earliest_setback(request.min_count..u32::MAX))
            .unwrap_or(Self::Succeeded)
    }

    /// The last line of a wait. A single unit that ended by itself has had its own line.
    pub fn summary(self, app: &AppView, containers: &[ContainerView]) -> Option<String> {
        let (id, verdict) = (&app.id, results::verdict(app)?);
        let is_array = app.units.total() > 1;
        let mut line = match app.result? {
            AppResult::Cancelled => format!("{id} was {verdict}"),
            _ if self == Self::TimedOut => format!("{id} reached its time limit, and {verdict}"),
            _ if is_array => format!("{id} {verdict}"),
            _ => return None,
        };
        if is_array && app.units.failed > 0 {
            line += &format!("; failed: {}", results::indices(results::failures(containers)));
        }
        Some(line)
    }

    pub fn status(self) -> u8 {
        match self {
            Self::Succeeded => 0,
            Self::Failed(status) => status,
            // This is the status of `timeout`.
            Self::TimedOut => 124,
            // This is the status of SIGKILL, which is what the units that had started get.
            Self::Cancelled => 137,
        }
    }
}

impl Attempt {
    fn of(container: &ContainerView) -> Self {
        let ContainerView { cause, exit_code, requeued, ended_at, .. } = *container;
        let status = exit_code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1);
        let cause = cause.unwrap_or(EndCause::AppFinished);
        let outcome = match cause {
            _ if UnitOutcome::of(cause, exit_code) == UnitOutcome::Succeeded => {
                Some(Outcome::Succeeded)
            }
            EndCause::AppFinished | EndCause::Released => Some(Outcome::Cancelled),
            EndCause::Exited | EndCause::MemoryLimit => Some(Outcome::Failed(status.max(1))),
            EndCause::TimeLimit => Some(Outcome::TimedOut),
            _ => None,
        };
        Self { outcome, requeued, ended_at }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::Outcome::{Cancelled, Failed, Succeeded, TimedOut};
    use super::*;

    /// Each container is its index, its cause and its exit code, and then `+` if it was requeued.
    /// They end in the order in which they are written.
    fn outcome(count: u32, min_count: u32, containers: &str) -> Outcome {
        let request = json!({"resources": {"gpu": 1}, "count": count, "min_count": min_count});
        let container = |(order, text): (i64, &str)| {
            let words: Vec<_> = text.split(' ').collect();
            let number = |word: usize| words[word].parse::<u32>().unwrap();
            let at = Time::from_millis(order);
            from_value(json!({
                "id": "c", "state": "ended", "node": "n", "resources": {}, "master": false,
                "started_at": at, "ended_at": at, "index": number(0), "cause": words[1],
                "exit_code": number(2), "requeued": words.len() > 3,
            }))
            .unwrap()
        };
        let containers: Vec<_> = (0..).zip(containers.split(", ")).map(container).collect();
        Outcome::of(&from_value(request).unwrap(), &containers)
    }

    #[test]
    fn separate_copies_give_the_first_setback_by_index() {
        for (containers, expected) in [
            ("0 preempted 1 +, 1 drained 0, 0 exited 0", Succeeded),
            ("1 exited 7, 0 exited 3", Failed(3)),
            ("0 time_limit 0, 1 time_limit 143", TimedOut),
            ("0 exited 0", Cancelled),
            ("0 exited 0, 1 preempted 1 +", Cancelled),
        ] {
            assert_eq!(outcome(2, 0, containers), expected, "{containers}");
        }
    }

    #[test]
    fn a_gang_gives_what_stopped_its_last_attempt() {
        for (containers, expected) in [
            ("0 exited 0, 1 exited 0", Succeeded),
            ("1 exited 7, 0 gang 143, 2 gang 143", Failed(7)),
            ("1 exited 7, 0 exited 1", Failed(7)),
            ("0 exited 1, 1 node_lost 1 +, 0 exited 0, 1 exited 0", Succeeded),
            ("0 exited 1, 1 node_lost 1 +", Cancelled),
            ("0 exited 0, 1 time_limit 143, 2 gang 143", TimedOut),
            ("1 released 137, 0 gang 143", Cancelled),
            ("2 preempted 143 +, 0 exited 0, 1 exited 0", Succeeded),
            ("2 exited 5, 0 exited 0, 1 exited 0", Failed(5)),
            ("2 exited 5, 0 exited 7, 1 gang 143", Failed(7)),
        ] {
            assert_eq!(outcome(3, 2, containers), expected, "{containers}");
        }
    }
}

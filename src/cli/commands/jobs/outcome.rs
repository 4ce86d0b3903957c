//! The exit status and the last line of a wait for a job.

use crate::api::{AppView, ContainerView};
use crate::cli::results;
use crate::cluster::{AppResult, EndCause};

/// This is the status of `timeout`.
const TIMED_OUT: u8 = 124;
/// This is the status of SIGKILL, which is what a cancel ends in.
const CANCELLED: u8 = 137;

pub struct Outcome<'a> {
    result: Option<AppResult>,
    /// The one that says why the job failed comes first.
    failures: Vec<&'a ContainerView>,
}

impl<'a> Outcome<'a> {
    /// `ended` are all of the app's containers, oldest first. One failure among the first `members`
    /// copies soon makes their peers fail too, so of those the earliest counts, and of the others
    /// the lowest index.
    pub fn of(result: Option<AppResult>, ended: &'a [ContainerView], members: u32) -> Self {
        let mut failures = results::failures(ended);
        failures.sort_by_key(|it| it.index.filter(|&index| index >= members));
        Self { result, failures }
    }

    pub fn status(&self) -> u8 {
        let code = self.failures.first().and_then(|it| u8::try_from(it.exit_code?).ok());
        match self.result {
            Some(AppResult::Succeeded) => 0,
            Some(AppResult::Cancelled) => CANCELLED,
            _ if self.is_timed_out() => TIMED_OUT,
            _ => code.unwrap_or(1).max(1),
        }
    }

    fn is_timed_out(&self) -> bool {
        self.failures.first().is_some_and(|first| first.cause == Some(EndCause::TimeLimit))
    }

    /// Reads "sweep failed (200 units: 4 failed, 196 succeeded); failed: 3, 17-19".
    pub fn summary(&self, app: &AppView) -> String {
        let (id, verdict) = (&app.id, results::verdict(app).unwrap_or_default());
        let line = match self.result {
            Some(AppResult::Cancelled) => format!("{id} was {verdict}"),
            _ if self.is_timed_out() => format!("{id} reached its time limit, and {verdict}"),
            _ => format!("{id} {verdict}"),
        };
        match &self.failures[..] {
            [] => line,
            [only] if app.units.total() == 1 => {
                only.exit_code.map_or(line.clone(), |code| format!("{line} with exit code {code}"))
            }
            several => format!("{line}; failed: {}", results::indices(several.iter().copied())),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// Each container of a failed job is its index, its cause and its exit code, and then `+` if it
    /// was requeued. They end in the order in which they are written.
    fn status(members: u32, containers: &str) -> u8 {
        let container = |(order, text): (i64, &str)| {
            let words: Vec<_> = text.split(' ').collect();
            let number = |word: usize| words[word].parse::<u32>().unwrap();
            let at = crate::cluster::Time::from_millis(order);
            from_value(json!({
                "id": "c", "state": "ended", "node": "n", "resources": {}, "master": false,
                "started_at": at, "ended_at": at, "request": "main", "index": number(0),
                "cause": words[1], "exit_code": number(2), "requeued": words.len() > 3,
            }))
            .unwrap()
        };
        let containers: Vec<_> = (0..).zip(containers.split(", ")).map(container).collect();
        Outcome::of(Some(AppResult::Failed), &containers, members).status()
    }

    #[test]
    fn separate_copies_give_the_first_failure_by_index() {
        for (containers, expected) in [
            ("1 exited 7, 0 exited 3", 3),
            ("0 preempted 1 +, 1 exited 7, 0 exited 0", 7),
            ("0 time_limit 0, 1 time_limit 143", TIMED_OUT),
            ("0 exited 0, 1 memory_limit 137", 137),
        ] {
            assert_eq!(status(0, containers), expected, "{containers}");
        }
    }

    #[test]
    fn a_gang_gives_what_stopped_its_last_attempt() {
        for (containers, expected) in [
            ("1 exited 7, 0 gang 143, 2 gang 143", 7),
            ("1 exited 7, 0 exited 1", 7),
            ("0 exited 1, 1 node_lost 1 +, 0 exited 0, 1 exited 4", 4),
            ("0 exited 0, 1 time_limit 143, 2 gang 143", TIMED_OUT),
            ("2 exited 5, 0 exited 0, 1 exited 0", 5),
            ("2 exited 5, 0 exited 7, 1 gang 143", 7),
        ] {
            assert_eq!(status(2, containers), expected, "{containers}");
        }
    }
}

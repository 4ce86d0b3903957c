//! Reads `sacct --json`, whose shape has changed from one release of Slurm to the next.

use serde::Deserialize;
use serde_json::Value;

use super::{add, has_run, values};
use crate::cluster::Span;
use crate::sim::START;
use crate::sim::trace::history::{History, PastJob};

/// Slurm writes this and the number after it for a value that is not set, or has no limit.
const NO_VALUE: i64 = 0xffff_fffe;

#[derive(Deserialize)]
struct Reply {
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    job_id: u64,
    user: Option<String>,
    account: Option<String>,
    partition: Option<String>,
    state: State,
    time: Times,
    tres: Tres,
}

#[derive(Deserialize)]
struct State {
    /// A name, or a list that begins with one.
    current: Value,
}

#[derive(Deserialize)]
struct Times {
    submission: Number,
    eligible: Option<Number>,
    start: Option<Number>,
    elapsed: Number,
    /// This is in minutes, and the others in seconds.
    limit: Option<Number>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a time must be a whole number")]
enum Number {
    Plain(i64),
    Flagged { set: bool, infinite: bool, number: i64 },
}

impl Number {
    fn seconds(&self) -> Option<Span> {
        let (Self::Plain(number) | Self::Flagged { set: true, infinite: false, number }) = *self
        else {
            return None;
        };
        (1..NO_VALUE).contains(&number).then(|| Span::seconds(number))
    }
}

#[derive(Deserialize)]
struct Tres {
    allocated: Vec<Amount>,
}

#[derive(Deserialize)]
struct Amount {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    /// This is null or negative if it is not known, as is common for energy.
    count: Option<i64>,
}

pub fn read(text: &str, history: &mut History) -> anyhow::Result<()> {
    let reply: Reply = serde_json::from_str(text)?;
    reply.jobs.iter().try_for_each(|job| add(history, job.state(), job.as_run()))
}

impl Job {
    fn state(&self) -> &str {
        self.state.current.as_str().or(self.state.current[0].as_str()).unwrap_or_default()
    }

    /// Returns `None` if the job never started.
    fn as_run(&self) -> Option<PastJob> {
        let Times { submission, eligible, start, elapsed, limit } = &self.time;
        let start = START + start.as_ref()?.seconds()?;
        let submit = eligible.as_ref().and_then(Number::seconds).or(submission.seconds());
        let duration = elapsed.seconds().unwrap_or(Span::ZERO);
        let limit = limit.as_ref().and_then(Number::seconds);
        let tres: Vec<_> = self.tres.allocated.iter().map(Amount::named).collect();
        let mut tenants = [&self.account, &self.partition, &self.user].into_iter().flatten();
        has_run(self.state(), duration).then(|| PastJob {
            id: self.job_id.to_string(),
            tenant: tenants.find(|it| !it.is_empty()).map_or("default", String::as_str).into(),
            user: self.user.clone(),
            submit: submit.map_or(start, |submit| START + submit),
            start: Some(start),
            duration,
            allocation: values::allocation(&tres),
            time_limit: limit.map(|it| it * 60),
            ..PastJob::default()
        })
    }
}

impl Amount {
    /// Names it as the text of `sacct` does.
    fn named(&self) -> (String, u64) {
        let name = match self.name.as_deref().filter(|name| !name.is_empty()) {
            Some(name) => format!("{}/{name}", self.kind),
            None => self.kind.clone(),
        };
        (name, self.count.and_then(|count| count.try_into().ok()).unwrap_or(0))
    }
}

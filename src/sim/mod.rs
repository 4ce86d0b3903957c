//! Recorded workloads, simulated nodes to run them on, and the simulator. Nothing here speaks HTTP
//! or reads a clock, so the same jobs and nodes can drive the service or a planner in process.

mod attempts;
pub mod export;
mod figures;
pub mod fleet;
mod gauges;
mod node;
mod run;
mod scenario;
pub mod show;
pub mod trace;

use std::collections::BTreeMap;

pub use self::figures::Summary;
use self::fleet::Required;
pub use self::node::Node;
use self::node::Work;
pub use self::run::Outcome;
pub use self::scenario::{Placing, Scenario, Stage};
use crate::cluster::config::QueueConfig;
use crate::cluster::{
    AppSpec, Config, Locality, Name, RequestSpec, Resources, Span, Time, Timeout,
};
pub use crate::support::input::amounts::GPU;

/// One job of a trace, whatever the format that it came in.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: Name,
    /// The full name of its tenant's queue.
    pub queue: Name,
    pub user: Option<Name>,
    pub weight: f64,
    /// In order of arrival. There is at least one.
    pub parts: Vec<Part>,
}

/// Units that are alike, and are asked for together.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub arrival: Time,
    /// How long each must run, not counting work that it loses.
    pub duration: Span,
    pub count: u32,
    pub size: Resources,
    pub priority: i32,
    pub master: bool,
    pub labels: Required,
}

impl Job {
    fn new(id: Name, queue: Name, parts: Vec<Part>) -> Self {
        Self { id, queue, user: None, weight: 1.0, parts }
    }

    pub fn arrival(&self) -> Time {
        self.parts[0].arrival
    }

    pub fn app(&self) -> AppSpec {
        let (user, weight) = (self.user.clone(), self.weight);
        AppSpec { user, weight, finish_when_done: true, ..AppSpec::in_queue(self.queue.clone()) }
    }

    pub fn requests(&self) -> BTreeMap<Name, RequestSpec> {
        (0..self.parts.len()).map(|part| self.request(part)).collect()
    }

    fn request(&self, part: usize) -> (Name, RequestSpec) {
        let Part { duration, count, ref size, priority, master, ref labels, .. } = self.parts[part];
        let payload = Some(Work { run_for: duration }.payload());
        let locality = Locality { labels: labels.clone(), ..Locality::default() };
        let spec =
            RequestSpec { payload, priority, master, locality, ..request(count, size.clone()) };
        (Name::known(&format!("part-{}", part + 1)), spec)
    }
}

impl Part {
    fn new(arrival: Time, duration: Span, count: u32, size: Resources) -> Self {
        Self { arrival, duration, count, size, priority: 0, master: false, labels: Required::new() }
    }
}

/// Where a simulation starts.
const START: Time = Time::from_millis(0);

/// The least multiple of `step` that is at least `span`.
pub fn round_up(span: Span, step: Span) -> Span {
    Span::from_millis((span.millis() + step.millis() - 1) / step.millis() * step.millis())
}

/// Containers that may run anywhere, and are queued again if they are preempted.
pub fn request(count: u32, resources: Resources) -> RequestSpec {
    RequestSpec {
        resources,
        count,
        priority: 0,
        master: false,
        requeue: true,
        locality: Locality::default(),
        payload: None,
    }
}

pub fn gpus(count: u64) -> Resources {
    Resources::from_iter([(Name::known(GPU), count)])
}

/// An equal queue for each tenant.
pub fn queue_for_each_tenant(jobs: &[Job]) -> Config {
    let leaves = jobs.iter().map(|job| (job.queue.clone(), QueueConfig::default()));
    Config {
        // A simulated node speaks only when it has news.
        node_timeout: Timeout::NEVER,
        queues: leaves.collect(),
        ..Config::default()
    }
}

/// Reads a date, year first, with or without a time of day. Without an offset it is taken as UTC.
pub fn parse_date(text: &str) -> Result<Time, String> {
    let in_utc = |_| jiff::tz::Offset::UTC.to_timestamp(text.replace('/', "-").parse()?);
    match text.parse().or_else(in_utc) {
        Ok(time) => Ok(Time::from_millis(time.as_millisecond())),
        Err(_) => Err("is not a date such as 2017-10-16 or 2017-10-16 07:01:55".into()),
    }
}

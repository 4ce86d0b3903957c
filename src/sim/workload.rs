//! The jobs of a trace, and the apps and requests that they become.

use std::collections::BTreeMap;

use super::fleet::RequiredLabels;
use super::node::SimulatedWork;
use crate::cluster::config::QueueConfig;
use crate::cluster::{
    AppSpec, Config, Locality, Name, RequestSpec, Resources, Span, Time, Timeout,
};
use crate::support::input::amounts::GPU;

/// One job of a trace, whatever the format that it came in.
#[derive(Clone, Debug, PartialEq)]
pub struct TraceJob {
    pub id: Name,
    /// The full name of its tenant's queue.
    pub queue: Name,
    pub user: Option<Name>,
    pub weight: f64,
    /// The priority of its app when it arrives, and each later one with its time.
    pub priority: i32,
    pub priority_changes: Vec<(Time, i32)>,
    /// How often each of its units saves its work.
    pub checkpoint_every: Option<Span>,
    /// The groups are in order of arrival, and there is at least one.
    pub groups: Vec<UnitGroup>,
    /// When it is stopped, however far it has come.
    pub cancelled_at: Option<Time>,
    pub recorded: Option<Recorded>,
}

/// How a job really fared.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    /// Each wait, with the number of units that had it.
    pub waits: Vec<(Span, u32)>,
    /// Only a log of our own says this.
    pub preemptions: Option<usize>,
}

/// Identical units that arrive together, and so become one request.
#[derive(Clone, Debug, PartialEq)]
pub struct UnitGroup {
    pub arrival: Time,
    /// How long each unit must run, not counting work that it loses.
    pub duration: Span,
    /// The same for its elastic units, if they differ from the members.
    pub elastic_duration: Option<Span>,
    pub count: u32,
    /// So many of the units are members of the job's gang. All its members arrive together.
    pub min_count: u32,
    /// The rack or the label that the gang's nodes must share.
    pub same: Option<Name>,
    pub time_limit: Option<Span>,
    pub size: Resources,
    /// The priority of the request, within its job.
    pub priority: i32,
    pub master: bool,
    /// Whether a unit that is cut short runs again.
    pub requeue: bool,
    /// When those of its units that are pending are given up. A gang has none.
    pub withdrawn_at: Option<Time>,
    pub labels: RequiredLabels,
}

impl TraceJob {
    pub(super) fn new(id: Name, queue: Name, groups: Vec<UnitGroup>) -> Self {
        Self {
            id,
            queue,
            user: None,
            weight: 1.0,
            priority: 0,
            priority_changes: Vec::new(),
            checkpoint_every: None,
            groups,
            cancelled_at: None,
            recorded: None,
        }
    }

    pub fn arrival(&self) -> Time {
        self.groups[0].arrival
    }

    /// The groups that have members of its gang.
    pub(super) fn gang(&self) -> impl Iterator<Item = &UnitGroup> + Clone {
        self.groups.iter().filter(|group| group.min_count > 0)
    }

    pub fn app(&self) -> AppSpec {
        AppSpec {
            user: self.user.clone(),
            weight: self.weight,
            priority: self.priority,
            finish_when_done: true,
            ..AppSpec::in_queue(self.queue.clone())
        }
    }

    pub fn requests(&self) -> BTreeMap<Name, RequestSpec> {
        (0..self.groups.len()).map(|group| self.request(group)).collect()
    }

    pub(super) fn request(&self, group: usize) -> (Name, RequestSpec) {
        let units = self.groups[group].clone();
        let work = SimulatedWork {
            run_for: units.duration,
            elastic_run_for: units.elastic_duration,
            checkpoint_every: self.checkpoint_every,
        };
        let spec = RequestSpec {
            min_count: units.min_count,
            time_limit: units.time_limit,
            priority: units.priority,
            master: units.master,
            requeue: units.requeue,
            locality: Locality { labels: units.labels, same: units.same, ..Locality::default() },
            payload: Some(work.payload()),
            ..request(units.count, units.size)
        };
        (Self::request_id(group), spec)
    }

    pub(super) fn request_id(group: usize) -> Name {
        Name::known(&format!("part-{}", group + 1))
    }
}

impl UnitGroup {
    pub(super) fn new(arrival: Time, duration: Span, count: u32, size: Resources) -> Self {
        Self {
            arrival,
            duration,
            elastic_duration: None,
            count,
            min_count: 0,
            same: None,
            time_limit: None,
            size,
            priority: 0,
            master: false,
            requeue: true,
            withdrawn_at: None,
            labels: RequiredLabels::new(),
        }
    }

    pub(super) fn duration_of(&self, is_member: bool) -> Span {
        self.elastic_duration.filter(|_| !is_member).unwrap_or(self.duration)
    }

    pub(super) fn longest_duration(&self) -> Span {
        self.duration.max(self.duration_of(false))
    }
}

/// Returns a request for containers that may run anywhere, and are requeued if they are preempted.
pub fn request(count: u32, resources: Resources) -> RequestSpec {
    RequestSpec { requeue: true, ..RequestSpec::new(resources, count) }
}

pub fn gpus(count: u64) -> Resources {
    Resources::from_iter([(Name::known(GPU), count)])
}

/// Returns a configuration with an equal queue for each tenant.
pub fn queue_for_each_tenant(jobs: &[TraceJob]) -> Config {
    let leaves = jobs.iter().map(|job| (job.queue.clone(), QueueConfig::default()));
    Config {
        // A simulated node sends a heartbeat only when it has something to report.
        node_timeout: Timeout::NEVER,
        queues: leaves.collect(),
        ..Config::default()
    }
}

//! Turns the work that an Evenhand log records into a trace.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;
use foldhash::HashMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Format, Trace, capped_duration};
use crate::cluster::event::{ContainerAdopted, ContainerEnded, ContainerPlaced};
use crate::cluster::{AppSpec, Config, EndCause, Event, Name, RequestSpec, Seq, Span, Time};
use crate::sim::fleet::NodeSpec;
use crate::sim::{TraceJob, UnitGroup};
use crate::store::{Head, Store};

const EVENTS_AT_A_TIME: Seq = 2_000;
const SQLITE_MAGIC: [u8; 16] = *b"SQLite format 3\0";

pub struct LoggedWorkload {
    pub trace: Trace,
    /// The nodes as they were when the cluster had the most.
    pub nodes: Vec<NodeSpec>,
    /// The last configuration in the log.
    pub config: Config,
}

/// Returns the URL of the database, if `source` is a log.
pub fn url(source: &Path, format: Option<Format>) -> Option<String> {
    let text = source.to_string_lossy();
    if text.contains("://") || text.starts_with("sqlite:") {
        return format.is_none_or(|format| format == Format::Log).then(|| text.into());
    }
    // Only a regular file is opened, since reading from a pipe would consume its first bytes.
    let is_sqlite = || {
        let mut start = [0; SQLITE_MAGIC.len()];
        source.is_file()
            && File::open(source).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == SQLITE_MAGIC
    };
    let is_log = format.map_or_else(is_sqlite, |format| format == Format::Log);
    is_log.then(|| format!("sqlite://{}", utf8_percent_encode(&text, NON_ALPHANUMERIC)))
}

/// `progress` is told how many events have been read, and of how many.
pub async fn read(url: &str, progress: impl Fn(Seq, Seq)) -> anyhow::Result<LoggedWorkload> {
    let store = Store::open_read_only(url).await.context("cannot open the database")?;
    let last = store.head().await?.seq;
    let mut head = Head::default();
    let mut builder = WorkloadBuilder::default();
    for first in (1..=last).step_by(EVENTS_AT_A_TIME as usize) {
        for entry in store.range(first, last.min(first + EVENTS_AT_A_TIME - 1)).await? {
            head.follow(&entry)?;
            builder.now = entry.at();
            builder.record(entry.event()?);
        }
        progress(head.seq, last);
    }
    store.close().await;
    Ok(builder.finish())
}

#[derive(Default)]
struct WorkloadBuilder {
    now: Time,
    config: Config,
    nodes: BTreeMap<Name, NodeSpec>,
    peak_nodes: Vec<NodeSpec>,
    /// The apps, in the order in which the log first mentions them.
    apps: Vec<App>,
    app_ids: HashMap<Name, usize>,
    /// The app, unit and start time of each running container, by its node and id.
    running: HashMap<(Name, Name), (usize, usize, Time)>,
}

struct App {
    id: Name,
    /// A container may be adopted for an app that never registers.
    spec: Option<AppSpec>,
    requests: BTreeMap<Name, Request>,
    units: Vec<UnitGroup>,
    /// The units that were cut short and not requeued, and when.
    awaiting_retry: Vec<(usize, Time)>,
}

struct Request {
    spec: RequestSpec,
    /// Each new maximum of the request's count, with the time at which it was reached.
    asked: Vec<(u32, Time)>,
    /// For each index of the request, the position of that unit in the app's `units`.
    units: BTreeMap<u32, usize>,
}

impl WorkloadBuilder {
    fn record(&mut self, event: Event) {
        let now = self.now;
        match event {
            Event::Configured(new) => self.config = new.config.clone(),
            Event::NodeJoined(it) | Event::NodeChanged(it) => {
                _ = self.nodes.insert(it.node, NodeSpec { size: it.capacity, labels: it.labels })
            }
            Event::NodeRemoved(removed) => {
                self.update_peak_nodes();
                self.nodes.remove(&removed.node);
            }
            Event::AppRegistered(new) => self.app(&new.app).spec = Some(new.spec),
            Event::AppReweighted(new) => {
                self.app(&new.app).spec.iter_mut().for_each(|spec| spec.weight = new.weight);
            }
            Event::RequestMade(new) => {
                let asked = vec![(new.spec.count, now)];
                let units = BTreeMap::new();
                let request = Request { spec: new.spec, asked, units };
                self.app(&new.app).requests.insert(new.request, request);
            }
            Event::RequestChanged(change) => {
                if let Some(request) = self.app(&change.app).requests.get_mut(&change.request) {
                    request.change(change.count, change.priority, now);
                }
            }
            Event::ContainerPlaced(placed) => self.placed(placed),
            Event::ContainerAdopted(adopted) => self.adopted(adopted),
            Event::ContainerEnded(ended) => self.ended(ended),
            _ => {}
        }
    }

    fn app(&mut self, id: &Name) -> &mut App {
        let position = *self.app_ids.entry(id.clone()).or_insert(self.apps.len());
        if position == self.apps.len() {
            self.apps.push(App {
                id: id.clone(),
                spec: None,
                requests: BTreeMap::new(),
                units: Vec::new(),
                awaiting_retry: Vec::new(),
            });
        }
        &mut self.apps[position]
    }

    fn update_peak_nodes(&mut self) {
        if self.nodes.len() >= self.peak_nodes.len() {
            self.peak_nodes = self.nodes.values().cloned().collect();
        }
    }

    fn placed(&mut self, placed: ContainerPlaced) {
        if let Some(unit) = self.app(&placed.app).unit_of(&placed.request, placed.index) {
            let running = (self.app_ids[&placed.app], unit, self.now);
            self.running.insert((placed.node, placed.container), running);
        }
    }

    fn adopted(&mut self, adopted: ContainerAdopted) {
        let ContainerAdopted { container, node, app, resources, master, started_at, .. } = adopted;
        let Some(app) = app else { return };
        let group = UnitGroup { master, ..UnitGroup::new(started_at, Span::ZERO, 1, resources) };
        let unit = self.app(&app).add(group);
        self.running.insert((node, container), (self.app_ids[&app], unit, started_at));
    }

    fn ended(&mut self, ended: ContainerEnded) {
        let Some((app, unit, start)) = self.running.remove(&(ended.node, ended.container)) else {
            return;
        };
        let app = &mut self.apps[app];
        let ran = capped_duration(start, self.now);
        let longest = app.units[unit].duration.max(ran);
        let cut_short = ended.requeued
            || ended.cause == EndCause::NodeLost
            || (matches!(ended.cause, EndCause::Preempted | EndCause::Drained)
                && ended.exit_code != Some(0));
        app.units[unit].duration = if ended.cause == EndCause::Exited { ran } else { longest };
        if cut_short && !ended.requeued {
            app.awaiting_retry.push((unit, self.now));
        }
    }

    fn finish(mut self) -> LoggedWorkload {
        self.update_peak_nodes();
        for &(app, unit, start) in self.running.values() {
            let duration = &mut self.apps[app].units[unit].duration;
            *duration = capped_duration(start, self.now).max(*duration);
        }
        let apps = self.apps.len();
        let mut trace = Trace::dated(self.apps.into_iter().filter_map(App::into_job).collect());
        if let left_out @ 1.. = apps - trace.jobs.len() {
            trace.notes.push(format!("apps left out, as they never ran or registered: {left_out}"));
        }
        LoggedWorkload { trace, nodes: self.peak_nodes, config: self.config }
    }
}

impl Request {
    fn change(&mut self, count: u32, priority: i32, now: Time) {
        self.spec.priority = priority;
        if self.asked.last().is_none_or(|&(most, _)| count > most) {
            self.asked.push((count, now));
        }
    }
}

impl App {
    fn unit_of(&mut self, id: &Name, index: u32) -> Option<usize> {
        let Request { spec, asked, units } = self.requests.get(id)?;
        if let Some(&unit) = units.get(&index) {
            return Some(unit);
        }
        let &(_, arrival) = asked.get(asked.partition_point(|&(count, _)| count <= index))?;
        let group = UnitGroup::new(arrival, Span::ZERO, 1, spec.resources.clone());
        let labels = spec.locality.labels.clone();
        let unit =
            self.add(UnitGroup { priority: spec.priority, master: spec.master, labels, ..group });
        self.requests.get_mut(id)?.units.insert(index, unit);
        Some(unit)
    }

    /// Adds a unit and returns its position. A unit that is asked for after one of its size was cut
    /// short counts as a retry of that one.
    fn add(&mut self, group: UnitGroup) -> usize {
        let is_replaced = |&(unit, since): &(usize, Time)| {
            since <= group.arrival && self.units[unit].size == group.size
        };
        if let Some(position) = self.awaiting_retry.iter().position(is_replaced) {
            return self.awaiting_retry.remove(position).0;
        }
        self.units.push(group);
        self.units.len() - 1
    }

    fn into_job(self) -> Option<TraceJob> {
        let AppSpec { queue, user, weight, .. } = self.spec?;
        let together = self.units.chunk_by(|one, other| one == other);
        let groups =
            together.map(|alike| UnitGroup { count: alike.len() as u32, ..alike[0].clone() });
        let job = TraceJob { id: self.id, queue, user, weight, groups: groups.collect() };
        (!job.groups.is_empty()).then_some(job)
    }
}

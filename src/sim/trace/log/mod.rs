//! Turns the work that an Evenhand log records into a trace.

mod app;
mod request;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;
use foldhash::HashMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use self::app::{App, Fate, Role, Unit};
use self::request::Request;
use super::{Format, Trace, capped_duration};
use crate::cluster::event::{
    ContainerAdopted, ContainerCheckpointed, ContainerEnded, ContainerPlaced,
};
use crate::cluster::{Config, EndCause, Event, Name, Seq, Span, Time};
use crate::sim::UnitGroup;
use crate::sim::fleet::NodeSpec;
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
    /// Whether the nodes or the configuration have changed while containers ran.
    has_changed: bool,
    /// The apps, in the order in which the log first mentions them.
    apps: Vec<App>,
    app_ids: HashMap<Name, usize>,
    /// The running containers, by node and id.
    running: HashMap<(Name, Name), Running>,
}

struct Running {
    app: usize,
    unit: usize,
    /// Its start, or its last checkpoint.
    unsaved_since: Time,
}

impl WorkloadBuilder {
    fn record(&mut self, event: Event) {
        let now = self.now;
        let is_change = matches!(
            event,
            Event::Configured(_)
                | Event::NodeJoined(_)
                | Event::NodeChanged(_)
                | Event::NodeRemoved(_)
        );
        self.has_changed |= is_change && !self.running.is_empty();
        match event {
            Event::Configured(new) => self.config = new.config.clone(),
            Event::NodeJoined(it) | Event::NodeChanged(it) => {
                let spec = NodeSpec { size: it.capacity, labels: it.labels, rack: it.rack };
                self.nodes.insert(it.node, spec);
            }
            Event::NodeRemoved(removed) => {
                self.update_peak_nodes();
                self.nodes.remove(&removed.node);
            }
            Event::AppRegistered(new) => {
                let app = self.app(&new.app);
                (app.spec, app.unmet_dependencies) = (Some(new.spec), new.awaits.len());
                // An old log may register an id again after its app has finished.
                app.ended_at = None;
            }
            Event::DependencyMet(met) => {
                let app = self.app(&met.app);
                app.ready_at = now;
                app.unmet_dependencies = app.unmet_dependencies.saturating_sub(1);
            }
            Event::AppFinished(finished) => self.app(&finished.app).ended_at = Some(now),
            Event::AppReweighted(new) => {
                self.app(&new.app).spec.iter_mut().for_each(|spec| spec.weight = new.weight);
            }
            Event::AppReprioritized(new) => {
                self.app(&new.app).priority_changes.push((now, new.priority));
            }
            Event::RequestMade(new) => {
                self.app(&new.app).requests.insert(new.request, Request::new(new.spec, now));
            }
            Event::RequestChanged(change) => {
                if let Some(request) = self.app(&change.app).requests.get_mut(&change.request) {
                    request.change(&change, now);
                }
            }
            Event::RequestWithdrawn(it) => {
                let request = self.app(&it.app).requests.get_mut(&it.request);
                request.into_iter().for_each(|request| request.withdraw(now));
            }
            Event::ContainerPlaced(placed) => self.placed(placed),
            Event::ContainerAdopted(adopted) => self.adopted(adopted),
            Event::ContainerCheckpointed(checkpoint) => self.checkpointed(checkpoint),
            Event::ContainerEnded(ended) => self.ended(ended),
            _ => {}
        }
    }

    fn app(&mut self, id: &Name) -> &mut App {
        let position = *self.app_ids.entry(id.clone()).or_insert(self.apps.len());
        if position == self.apps.len() {
            self.apps.push(App::new(id.clone()));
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
            let running = Running { app: self.app_ids[&placed.app], unit, unsaved_since: self.now };
            let app = &mut self.apps[running.app];
            let Unit { waited, pending_since, fate, .. } = &mut app.units[unit];
            let since = app.ready_at.max(*pending_since) - waited.unwrap_or(Span::ZERO);
            (*waited, *fate) = (Some(self.now - since), Fate::Wanted);
            self.running.insert((placed.node, placed.container), running);
        }
    }

    fn adopted(&mut self, adopted: ContainerAdopted) {
        let ContainerAdopted { container, node, app, resources, master, started_at, .. } = adopted;
        let Some(app) = app else { return };
        let group = UnitGroup { master, ..UnitGroup::new(started_at, Span::ZERO, 1, resources) };
        let unit = self.app(&app).add(group, Role::Single);
        let running = Running { app: self.app_ids[&app], unit, unsaved_since: started_at };
        self.running.insert((node, container), running);
    }

    fn checkpointed(&mut self, checkpoint: ContainerCheckpointed) {
        let key = (checkpoint.node, checkpoint.container);
        let Some(running) = self.running.get_mut(&key) else { return };
        let at = checkpoint.checkpointed_at.min(self.now);
        if at > running.unsaved_since {
            let app = &mut self.apps[running.app];
            let unit = &mut app.units[running.unit];
            unit.saved = running.work_done(unit.saved, at);
            app.checkpoints += 1;
            running.unsaved_since = at;
        }
    }

    fn ended(&mut self, ended: ContainerEnded) {
        let Some(running) = self.running.remove(&(ended.node, ended.container)) else { return };
        let app = &mut self.apps[running.app];
        let unit = &mut app.units[running.unit];
        let done = running.work_done(unit.saved, self.now);
        let cut_short = ended.cause == EndCause::NodeLost
            || (matches!(ended.cause, EndCause::Preempted | EndCause::Drained)
                && ended.exit_code != Some(0));
        let is_interrupted = cut_short || ended.requeued || ended.cause == EndCause::AppFinished;
        if done >= unit.group.duration || ended.cause == EndCause::Exited {
            (unit.group.duration, unit.is_unfinished) = (done, is_interrupted);
        }
        unit.pending_since = self.now;
        unit.fate = match ended.cause {
            _ if ended.requeued => Fate::Wanted,
            _ if cut_short => Fate::Dropped,
            EndCause::AppFinished => Fate::Wanted,
            _ => Fate::Ended,
        };
        app.preemptions += usize::from(ended.cause == EndCause::Preempted);
        app.ended_at = app.ended_at.map(|_| self.now);
        if cut_short && !ended.requeued && unit.role == Role::Single {
            app.awaiting_retry.push((running.unit, self.now));
        }
    }

    fn finish(mut self) -> LoggedWorkload {
        self.update_peak_nodes();
        for running in self.running.values() {
            let unit = &mut self.apps[running.app].units[running.unit];
            let done = running.work_done(unit.saved, self.now);
            if done > unit.group.duration {
                (unit.group.duration, unit.is_unfinished) = (done, false);
            }
        }
        let apps = self.apps.len();
        // What the log's last instant decided is decided in a run too.
        let end = self.now + Span::from_millis(1);
        let jobs = self.apps.into_iter().filter_map(|app| app.into_job(end));
        let mut trace = Trace::dated(jobs.collect());
        if let left_out @ 1.. = apps - trace.jobs.len() {
            trace
                .notes
                .push(format!("apps left out, as they never ran or waited for room: {left_out}"));
        }
        if self.has_changed {
            let note = "the nodes or the configuration changed during the log, and do not in a run";
            trace.notes.push(note.into());
        }
        LoggedWorkload { trace, nodes: self.peak_nodes, config: self.config }
    }
}

impl Running {
    /// The work that its unit has done by `time`, of which `saved` is saved.
    fn work_done(&self, saved: Span, time: Time) -> Span {
        capped_duration(self.unsaved_since - saved, time)
    }
}

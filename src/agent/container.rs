//! One container, as the agent sees it.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;

use anyhow::Context;
use procfs::process::Stat;
use rustix::process::Signal;
use tokio::sync::Notify;
use tracing::{info, warn};

use super::launch::Launch;
use super::processes::{self, Identity, Processes};
use super::tree::{self, Tree};
use super::warning::Warning;
use super::work_dir::{Ending, Folder, Record, WorkDir};
use crate::cluster::command::{Exit, Reported, StartOrder, WarnOrder};
use crate::cluster::{Name, Span, Time};
use crate::support::clock::system_time;

/// This very program, even if an upgrade has replaced its file.
const PROGRAM: &str = "/proc/self/exe";
const SECRETS: [&str; 2] = ["EVENHAND_TOKEN", "EVENHAND_DATABASE"];
/// The least time that a job has to answer a lifted warning, in case the clocks differ.
const LEAST_EXCUSE: Span = Span::seconds(5);

pub struct Job {
    folder: Folder,
    record: Record,
    /// The supervisor holds this file locked for as long as it lives.
    lock: File,
    /// The supervisor, unless an earlier agent started it.
    child: Option<Child>,
    /// The last warning that this agent sent, while it stands.
    sent: Option<Warning>,
    /// What was last found of it, if its supervisor was killed.
    strays: Vec<Stat>,
    is_stopping: bool,
    exit: Option<Exit>,
}

impl Job {
    /// The record is on disk before the command can run, so that no crash leaves it unknown.
    pub fn start(
        order: StartOrder,
        gpus: Vec<String>,
        work_dir: &WorkDir,
        bell: &Arc<Notify>,
    ) -> anyhow::Result<Self> {
        let output = work_dir.output(&order.app, &order.id);
        fs::create_dir_all(&output).with_context(|| format!("cannot make {}", output.display()))?;
        let folder = work_dir.make_folder(&order.id)?;
        let record =
            Record { order, gpus, output, warning: None, excused_until: None, killed: false };
        let spawned = folder.lock_file().map_err(anyhow::Error::from).and_then(|lock| {
            folder.write(&record)?;
            Ok((lock, spawn_supervisor(&folder, &record).context("cannot start a supervisor")?))
        });
        let (lock, child) = spawned.inspect_err(|_| folder.remove())?;
        let Record { order, output, .. } = &record;
        info!(container = %order.id, app = %order.app, output = %output.display(), "started");
        Ok(Self::watched(folder, record, lock, Some(child), bell))
    }

    /// `None` if the earlier agent died before anything could have run.
    pub fn recover(folder: Folder, bell: &Arc<Notify>) -> anyhow::Result<Option<Self>> {
        let Some(mut record) = folder.read::<Record>()? else {
            folder.remove();
            return Ok(None);
        };
        if record.warning.is_none() && record.excused_until == Some(Time::LAST) {
            // That agent died as it was stopping, and this one is not.
            record.excused_until = Some(system_time() + LEAST_EXCUSE);
            folder.write(&record)?;
        }
        info!(container = %record.order.id, app = %record.order.app, "found again");
        let lock = folder.lock_file()?;
        Ok(Some(Self::watched(folder, record, lock, None, bell)))
    }

    fn watched(
        folder: Folder,
        record: Record,
        lock: File,
        child: Option<Child>,
        bell: &Arc<Notify>,
    ) -> Self {
        let bell = Arc::clone(bell);
        // Without this thread, the end is noticed at the next heartbeat.
        _ = folder.lock_file().and_then(|lock| {
            std::thread::Builder::new()
                .spawn(move || lock.lock_shared().map(|()| bell.notify_one()))
        });
        Self {
            folder,
            record,
            lock,
            child,
            sent: None,
            strays: Vec::new(),
            is_stopping: false,
            exit: None,
        }
    }

    pub fn id(&self) -> &Name {
        &self.record.order.id
    }

    pub fn gpus(&self) -> &[String] {
        &self.record.gpus
    }

    pub fn exit(&self) -> Option<&Exit> {
        self.exit.as_ref()
    }

    /// It says enough for a service that has lost the container to adopt it.
    pub fn report(&self) -> Reported {
        let StartOrder { id, app, request, index, resources, .. } = self.record.order.clone();
        // The lock file is made at the start, and never written.
        let made = self.lock.metadata().and_then(|file| file.modified()).ok();
        let made = made.and_then(|time| jiff::Timestamp::try_from(time).ok());
        let started_at = made.map(|time| Time::from_millis(time.as_millisecond()));
        Reported {
            app: Some(app),
            request: Some(request),
            index: Some(index),
            resources: Some(resources),
            started_at,
            ..Reported::by_id(id)
        }
    }

    /// Finds out whether it has ended.
    pub fn poll(&mut self) {
        if self.exit.is_some() || self.is_supervised() {
            return;
        }
        if let Some(mut supervisor) = self.child.take() {
            _ = supervisor.wait();
        }
        let (exit_code, interrupted) = match self.folder.read::<Ending>() {
            Ok(Some(Ending { code, at })) => {
                (Some(code), code != 0 && Some(at) <= self.record.excused_until)
            }
            // The supervisor was killed, so nobody could learn how the command ends.
            _ if self.kill_strays() => return,
            _ => (None, true),
        };
        info!(container = %self.id(), exit_code, interrupted, "ended");
        self.exit = Some(Exit { id: self.id().clone(), exit_code, interrupted });
    }

    /// Returns whether anything of the container is left.
    fn kill_strays(&mut self) -> bool {
        let tree = self.tree();
        // In a copy of a work directory the lock is free, while the job is the original's.
        if tree.as_ref().and_then(|tree| tree.supervisor.as_ref()).is_some_and(Identity::is_alive) {
            return true;
        }
        let all = Processes::default();
        let strays = tree::strays(self.id(), tree.as_ref(), &self.strays, &all);
        processes::kill(&strays);
        self.strays = strays.into_iter().cloned().collect();
        !self.strays.is_empty()
    }

    /// Passes each warning on once, however often it is repeated or its `kill_at` is moved.
    pub fn warn(&mut self, order: WarnOrder, all: &Processes) {
        let standing = self.record.warning.as_ref();
        if let Some(standing) = standing.filter(|it| it.preemption == order.preemption) {
            if standing.kill_at != order.kill_at {
                info!(container = %self.id(), kill_at = %order.kill_at, "its grace was moved");
                self.note(Some(order), Time::LAST);
            }
            self.follow_up(all);
        } else if let Some(signal) = self.warn_signal()
            && let Some(roots) = self.roots(all)
        {
            info!(container = %self.id(), kill_at = %order.kill_at, "warned");
            self.note(Some(order), Time::LAST);
            self.sent = Some(Warning::send(signal, roots, all));
        }
    }

    fn follow_up(&mut self, all: &Processes) {
        if let Some(sent) = &mut self.sent {
            sent.follow_up(all);
        }
    }

    /// A signal cannot be taken back: the job may be saving its work, and about to exit.
    pub fn lift_warning(&mut self) {
        if let Some(WarnOrder { kill_at, .. }) = self.record.warning
            && self.exit.is_none()
        {
            info!(container = %self.id(), "its warning was lifted");
            self.sent = None;
            self.note(None, kill_at.max(system_time() + LEAST_EXCUSE));
        }
    }

    /// The agent is stopping. A job with no warning signal has nothing to wait for.
    pub fn warn_of_stop(&mut self, all: &Processes) {
        if self.exit.is_some() {
            return;
        }
        self.excuse();
        if self.is_stopping || self.record.warning.is_some() {
            return self.follow_up(all);
        }
        let Some(roots) = self.roots(all) else { return };
        match self.warn_signal() {
            Some(signal) => self.sent = Some(Warning::send(signal, roots, all)),
            None => self.kill(all),
        }
        self.is_stopping = true;
    }

    /// From now on a failure is the agent's doing, and not the job's.
    pub fn excuse(&mut self) {
        if self.exit.is_none() && self.record.excused_until != Some(Time::LAST) {
            self.note(None, Time::LAST);
        }
    }

    /// The supervisor sees to whatever escapes this by forking.
    pub fn kill(&mut self, all: &Processes) {
        let Some(roots) = self.roots(all) else { return };
        processes::kill(&all.family(roots));
        if !self.record.killed {
            self.record.killed = true;
            self.save();
        }
    }

    /// Its output stays.
    pub fn forget(self) {
        self.folder.remove();
    }

    fn note(&mut self, warning: Option<WarnOrder>, excused_until: Time) {
        (self.record.warning, self.record.excused_until) = (warning, Some(excused_until));
        self.save();
    }

    fn save(&self) {
        if let Err(error) = self.folder.write(&self.record) {
            warn!(container = %self.id(), "{error:#}");
        }
    }

    fn warn_signal(&self) -> Option<Signal> {
        Launch::of(&self.record.order).ok()?.warn_signal.signal()
    }

    fn is_supervised(&self) -> bool {
        self.lock.try_lock_shared().is_err()
    }

    /// `None` too for a moment after the start, so orders are carried out when they are repeated.
    fn roots<'a>(&self, all: &'a Processes) -> Option<Vec<&'a Stat>> {
        let tree = self.tree().filter(|_| self.is_supervised())?;
        Some(tree.roots(all)).filter(|roots| !roots.is_empty())
    }

    fn tree(&self) -> Option<Tree> {
        self.folder.read().ok().flatten()
    }
}

/// It is born holding the lock, as its standard input. So a free lock means that nothing will start.
fn spawn_supervisor(folder: &Folder, record: &Record) -> std::io::Result<Child> {
    let lock = folder.lock_file()?;
    lock.try_lock()?;
    let output = |name| File::options().create(true).append(true).open(record.output.join(name));
    let mut command = Command::new(PROGRAM);
    command.arg0("evenhand").arg("supervise").arg(&folder.0);
    for secret in SECRETS {
        command.env_remove(secret);
    }
    command.stdin(lock).stdout(output("stdout")?).stderr(output("stderr")?).spawn()
}

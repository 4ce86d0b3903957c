//! One container as the agent sees it: starting its supervisor, passing on warnings and kills, and
//! learning how it ended.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Child;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Context;
use procfs::process::Stat;
use rustix::process::Signal;
use tokio::sync::Notify;
use tracing::{info, warn};

use super::checkpoint::{Checkpoint, modified_at};
use super::container_dir::{ContainerDir, ContainerRecord, ExitRecord};
use super::launch::Launch;
use super::layout::APPS;
use super::processes::{self, ProcessIdentity, Processes};
use super::supervisor::this_program;
use super::tree::{self, ProcessTree};
use super::warning::SentWarning;
use super::work_dir::WorkDir;
use crate::api::OutputStream;
use crate::cluster::command::{Exit, Reported, StartOrder, WarnOrder};
use crate::cluster::{KillCause, Name, Span, Time};
use crate::support::clock::system_time;

const SECRET_VARIABLES: [&str; 2] = ["EVENHAND_TOKEN", "EVENHAND_DATABASE"];
/// After a warning is lifted, a failure still counts as an interruption for at least this long, in
/// case the clocks of the node and the service differ.
const MIN_INTERRUPTION_WINDOW: Span = Span::seconds(5);

pub struct Container {
    dir: ContainerDir,
    record: ContainerRecord,
    /// The supervisor holds this file locked for as long as it lives.
    lock: File,
    /// The supervisor process, unless an earlier agent started it.
    supervisor: Option<Child>,
    /// The last warning that this agent sent, until it is lifted.
    sent_warning: Option<SentWarning>,
    /// The processes that were last found running after the supervisor was killed.
    orphans: Vec<Stat>,
    is_stopping: bool,
    exit: Option<Exit>,
}

impl Container {
    /// The record is written before the command can run, so that no crash leaves an unknown
    /// process.
    pub fn start(
        record: ContainerRecord,
        work_dir: &WorkDir,
        exit_notifier: &Arc<Notify>,
    ) -> anyhow::Result<Self> {
        // This comes before the output's folder, which would otherwise pass for an ended job's.
        let dir = work_dir.make_container_dir(&record.order.id)?;
        let spawned = dir.lock_file().map_err(anyhow::Error::from).and_then(|lock| {
            let output = &record.output;
            fs::create_dir_all(output)
                .with_context(|| format!("cannot make {}", output.display()))?;
            dir.prepare_for_job(&record)?;
            dir.write(&record)?;
            Ok((lock, spawn_supervisor(&dir, &record).context("cannot start a supervisor")?))
        });
        let (lock, supervisor) = spawned.inspect_err(|_| dir.remove())?;
        let ContainerRecord { order, output, .. } = &record;
        info!(container = %order.id, app = %order.app, output = %output.display(), "started");
        Ok(Self::watch(dir, record, lock, Some(supervisor), exit_notifier))
    }

    /// Takes over a container from an earlier agent. Returns `None` if that agent died before
    /// anything could have run.
    pub fn recover(dir: ContainerDir, exit_notifier: &Arc<Notify>) -> anyhow::Result<Option<Self>> {
        let Some(mut record) = dir.read::<ContainerRecord>()? else {
            dir.remove();
            return Ok(None);
        };
        if record.warning.is_none() && record.interrupted_until == Some(Time::LAST) {
            // The earlier agent died while it was stopping. This one is not stopping, so failures
            // must soon count as the job's own again.
            record.interrupted_until = Some(system_time() + MIN_INTERRUPTION_WINDOW);
            dir.write(&record)?;
        }
        if let Err(error) = move_old_output(&dir, &mut record) {
            warn!(container = %record.order.id, "cannot move its output: {error:#}");
        }
        info!(container = %record.order.id, app = %record.order.app, "found again");
        let lock = dir.lock_file()?;
        Ok(Some(Self::watch(dir, record, lock, None, exit_notifier)))
    }

    fn watch(
        dir: ContainerDir,
        record: ContainerRecord,
        lock: File,
        supervisor: Option<Child>,
        exit_notifier: &Arc<Notify>,
    ) -> Self {
        let exit_notifier = Arc::clone(exit_notifier);
        // If the thread cannot be started, the exit is noticed at the next heartbeat.
        _ = dir.lock_file().and_then(|lock| {
            std::thread::Builder::new()
                .spawn(move || lock.lock_shared().map(|()| exit_notifier.notify_one()))
        });
        Self {
            dir,
            record,
            lock,
            supervisor,
            sent_warning: None,
            orphans: Vec::new(),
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

    /// The report says enough for a service that has lost the container to adopt it.
    pub fn report(&self) -> Reported {
        let StartOrder { id, app, request, index, resources, user, .. } = &self.record.order;
        Reported {
            app: Some(app.clone()),
            user: user.clone(),
            request: Some(request.clone()),
            index: Some(*index),
            resources: Some(resources.clone()),
            // The lock file is made at the start, and never written.
            started_at: modified_at(self.lock.metadata()),
            checkpointed_at: self.record.checkpoint.map(|it| it.saved_at),
            ..Reported::by_id(id.clone())
        }
    }

    /// Finds out whether the container has saved its work, or has ended.
    pub fn poll(&mut self) {
        if self.exit.is_some() {
            return;
        } else if self.is_supervised() {
            return self.note_checkpoint();
        }
        if let Some(mut supervisor) = self.supervisor.take() {
            _ = supervisor.wait();
        }
        let ending = self.dir.read::<ExitRecord>().ok().flatten();
        // If the supervisor was killed, nobody could learn how the command ends.
        if ending.is_none() && self.kill_orphans() {
            return;
        }
        let exit_code = ending.map(|it| it.code);
        let interrupted =
            ending.is_none_or(|it| it.code != 0 && Some(it.at) <= self.record.interrupted_until);
        info!(container = %self.id(), exit_code, interrupted, "ended");
        self.exit = Some(Exit {
            interrupted,
            // The last checkpoint decides how much work was lost, so it does not wait its minute.
            checkpointed_at: self.touched_at(),
            peak_memory_mb: ending.and_then(|it| it.peak_memory_mb),
            over_memory: ending.is_some_and(|it| it.over_memory),
            ..Exit::with_code(self.id().clone(), exit_code)
        });
    }

    fn note_checkpoint(&mut self) {
        let next = Checkpoint::after(self.record.checkpoint, self.touched_at(), system_time());
        if next.is_some() {
            self.record.checkpoint = next;
            self.save();
        }
    }

    fn touched_at(&self) -> Option<Time> {
        // A file that is made for the job bears the time zero until the job touches it.
        let file = self.dir.checkpoint_file(self.record.policy);
        modified_at(fs::metadata(file)).filter(|at| at.millis() != 0)
    }

    /// Kills what a dead supervisor left behind. Returns whether anything was still running.
    fn kill_orphans(&mut self) -> bool {
        let tree = self.tree();
        // In a copy of a work directory the lock is free, although the original's supervisor is
        // still running the container.
        let supervisor = tree.as_ref().and_then(|tree| tree.supervisor.as_ref());
        if supervisor.is_some_and(ProcessIdentity::is_alive) {
            return true;
        }
        let all = Processes::default();
        let orphans = tree::orphans(self.id(), tree.as_ref(), &self.orphans, &all);
        processes::kill(&orphans);
        self.orphans = orphans.into_iter().cloned().collect();
        !self.orphans.is_empty()
    }

    /// Passes each warning on once, however often it is repeated or its `kill_at` is moved.
    pub fn warn(&mut self, order: WarnOrder, all: &Processes) {
        let current = self.record.warning.as_ref();
        if let Some(current) = current.filter(|it| it.preemption == order.preemption) {
            if current.kill_at != order.kill_at {
                info!(container = %self.id(), kill_at = %order.kill_at, "its grace was moved");
                self.record_warning(Some(order), Time::LAST);
            }
            self.follow_up(all);
        } else if order.cause == KillCause::Gang && self.may_be_saving() {
            // A victim is spared if its claim is dropped, but its gang may have lost a member by then.
            info!(container = %self.id(), cause = %order.cause, "its warning stands");
            self.record_warning(Some(order), Time::LAST);
            self.follow_up(all);
        } else if let Some(signal) = self.warn_signal()
            && let Some(roots) = self.roots(all)
        {
            info!(container = %self.id(), cause = %order.cause, kill_at = %order.kill_at, "warned");
            self.record_warning(Some(order), Time::LAST);
            self.sent_warning = Some(SentWarning::send(signal, roots, all));
        }
    }

    /// Whether it was signalled, and the grace of that warning is not over.
    fn may_be_saving(&self) -> bool {
        Some(system_time()) <= self.record.interrupted_until
    }

    fn follow_up(&mut self, all: &Processes) {
        if let Some(sent_warning) = &mut self.sent_warning {
            sent_warning.follow_up(all);
        }
    }

    /// A signal cannot be taken back: the job may be saving its work, and about to exit.
    pub fn lift_warning(&mut self) {
        if let Some(WarnOrder { kill_at, .. }) = self.record.warning
            && self.exit.is_none()
        {
            info!(container = %self.id(), "its warning was lifted");
            self.sent_warning = None;
            self.record_warning(None, kill_at.max(system_time() + MIN_INTERRUPTION_WINDOW));
        }
    }

    /// Warns the container that the agent is stopping. One with no warning signal is killed at
    /// once, since it has nothing to wait for.
    pub fn warn_of_stop(&mut self, all: &Processes) {
        if self.exit.is_some() {
            return;
        }
        self.expect_interruption();
        if self.is_stopping || self.record.warning.is_some() {
            return self.follow_up(all);
        }
        let Some(roots) = self.roots(all) else { return };
        match self.warn_signal() {
            Some(signal) => self.sent_warning = Some(SentWarning::send(signal, roots, all)),
            None => self.kill(all),
        }
        self.is_stopping = true;
    }

    /// Makes any failure from now on count as an interruption by the agent, and not as the job's
    /// own.
    pub fn expect_interruption(&mut self) {
        if self.exit.is_none() && self.record.interrupted_until != Some(Time::LAST) {
            self.record_warning(None, Time::LAST);
        }
    }

    /// A process that escapes this kill by forking is killed by the supervisor.
    pub fn kill(&mut self, all: &Processes) {
        let Some(roots) = self.roots(all) else { return };
        processes::kill(&all.with_descendants(roots));
        if !self.record.killed {
            self.record.killed = true;
            self.save();
        }
    }

    /// Deletes the container's state files. Its output stays, and ages from now.
    pub fn forget(self) {
        _ = File::open(&self.record.output).and_then(|it| it.set_modified(SystemTime::now()));
        self.dir.remove();
    }

    fn record_warning(&mut self, warning: Option<WarnOrder>, interrupted_until: Time) {
        self.record.warning = warning;
        self.record.interrupted_until = Some(interrupted_until);
        self.save();
    }

    fn save(&self) {
        if let Err(error) = self.dir.write(&self.record) {
            warn!(container = %self.id(), "{error:#}");
        }
    }

    fn warn_signal(&self) -> Option<Signal> {
        Launch::of(&self.record.order).ok()?.warn_signal.signal()
    }

    fn is_supervised(&self) -> bool {
        self.lock.try_lock_shared().is_err()
    }

    /// The supervisor's children. There are none for a moment after the start; an order that comes
    /// then is carried out when the service repeats it.
    fn roots<'a>(&self, all: &'a Processes) -> Option<Vec<&'a Stat>> {
        let tree = self.tree().filter(|_| self.is_supervised())?;
        Some(tree.roots(all)).filter(|roots| !roots.is_empty())
    }

    fn tree(&self) -> Option<ProcessTree> {
        self.dir.read().ok().flatten()
    }
}

/// An earlier release kept output among the app's working files. A job writes on after the move.
fn move_old_output(dir: &ContainerDir, record: &mut ContainerRecord) -> anyhow::Result<()> {
    let (layout, StartOrder { id, app, index, .. }) = (dir.layout(), &record.order);
    if record.output.starts_with(layout.0.join(APPS)) {
        let output = layout.output(app, *index, id);
        fs::create_dir_all(&output)?;
        fs::rename(&record.output, &output)?;
        record.output = output;
        dir.write(record)?;
    }
    Ok(())
}

/// The supervisor inherits the held lock as its standard input. So there is no moment at which the
/// lock is free and the command may yet start.
fn spawn_supervisor(dir: &ContainerDir, record: &ContainerRecord) -> std::io::Result<Child> {
    let lock = dir.lock_file()?;
    lock.try_lock()?;
    let [stdout, stderr] = OutputStream::BOTH.map(|stream| {
        File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(record.output.join(stream.name()))
    });
    let mut command = this_program("supervise", dir);
    for secret in SECRET_VARIABLES {
        command.env_remove(secret);
    }
    command.stdin(lock).stdout(stdout?).stderr(stderr?).spawn()
}

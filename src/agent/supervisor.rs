//! The process that runs one container's command and writes down how it ended.
//!
//! Its standard output and error are the container's files, and its standard input is its lock.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use nix::sys::signal::SigSet;
use procfs::process::Process;
use rustix::process::{self, Pid, WaitOptions};
use tokio::signal::unix::{SignalKind, signal};

use super::container_dir::{ContainerDir, ContainerRecord, ExitRecord};
use super::exec::{CANNOT_RUN, REMARK};
use super::memory::MemoryMonitor;
use super::processes::{self, ProcessIdentity, Processes};
use super::tree::ProcessTree;
use crate::cluster::MEMORY;
use crate::support::clock::system_time;
use crate::support::terminal;

/// The path of the running program, which holds even if an upgrade has replaced its file.
const PROGRAM: &str = "/proc/self/exe";
/// A shell adds this to the number of the signal that ended a command.
const SIGNALLED: i64 = 128;

/// The pause between checks for leftover processes doubles, from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// One of this program's hidden commands, for one container.
pub fn this_program(hidden_command: &str, dir: &ContainerDir) -> Command {
    let mut command = Command::new(PROGRAM);
    command.arg0("evenhand").arg(hidden_command).arg(&dir.0);
    command
}

pub fn supervise(dir: PathBuf) -> anyhow::Result<()> {
    let dir = ContainerDir(dir);
    let record: ContainerRecord = dir.read()?.context("there is no container to supervise")?;
    // The supervisor leaves the agent's terminal, and becomes the parent of the command's orphans.
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    reset_signals()?;
    // A file that the agent was started with is not the job's to use.
    close_fds::set_fds_cloexec(3, &[]);

    let ask_mb = record.order.resources.get(MEMORY);
    let limit_mb = Some(ask_mb).filter(|&it| record.policy.enforce_memory && it > 0);
    let exit = match spawn(&dir, limit_mb) {
        Ok((leader, memory)) => wait_for_exit(leader, &dir, &memory)?,
        Err(error) => {
            terminal::eprint_line(&format!("{REMARK}cannot start a process: {error}"));
            let (code, at) = (CANNOT_RUN.into(), system_time());
            ExitRecord { code, at, peak_memory_mb: None, over_memory: false }
        }
    };
    // Work whose exit is not recorded would be run again, so the supervisor waits out a full disk.
    while let Err(error) = dir.write(&exit) {
        if !matches!(kind_of(&error), Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded)) {
            return Err(error);
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    Ok(())
}

/// The child's standard input closes when it becomes the command. Its memory is not the job's until
/// then.
fn spawn(dir: &ContainerDir, limit_mb: Option<u64>) -> io::Result<(Pid, Arc<MemoryMonitor>)> {
    let (own_end, childs_end) = UnixStream::pair()?;
    let memory = MemoryMonitor::start_when_closed(own_end, limit_mb)?;
    let mut child = this_program("exec-job", dir);
    child.current_dir("/").stdin(OwnedFd::from(childs_end)).process_group(0);
    Ok((Pid::from_child(&child.spawn()?), memory))
}

/// Gives the command default signal handling. A program inherits the signals that are blocked or
/// ignored, but not those that are handled, so each ignored signal gets a handler.
fn reset_signals() -> anyhow::Result<()> {
    let ignored = Process::myself()?.status()?.sigign;
    for number in (1..=64).filter(|number| ignored & (1 << (number - 1)) != 0) {
        // This fails for the C library's own signals, and for faults, which cannot be ignored.
        _ = signal(SignalKind::from_raw(number));
    }
    Ok(SigSet::empty().thread_set_mask()?)
}

fn kind_of(error: &anyhow::Error) -> Option<ErrorKind> {
    error.downcast_ref().map(io::Error::kind)
}

/// Returns once every descendant has exited, since only then are the container's resources free.
fn wait_for_exit(
    leader: Pid,
    dir: &ContainerDir,
    memory: &MemoryMonitor,
) -> anyhow::Result<ExitRecord> {
    let supervisor = Some(ProcessIdentity::of(process::getpid().as_raw_pid()));
    let tree = ProcessTree { leader: ProcessIdentity::of(leader.as_raw_pid()), supervisor };
    dir.write(&tree).inspect_err(|_| reap_descendants(&tree, || false))?;
    let status = loop {
        match process::wait(WaitOptions::empty())? {
            Some((pid, status)) if pid == leader => break status,
            _ => {}
        }
    };
    let signal = status.terminating_signal().map(|signal| SIGNALLED + i64::from(signal));
    let code = signal.or(status.exit_status().map(i64::from));
    let (code, at) = (code.context("the command has no exit status")?, system_time());
    // A wrapper script may exit at the warning, while the program under it is still saving.
    reap_descendants(&tree, || code != 0 && !memory.is_over_limit() && is_in_grace(dir));
    let (peak_memory_mb, over_memory) = (Some(memory.peak_mb()), memory.is_over_limit());
    Ok(ExitRecord { code, at, peak_memory_mb, over_memory })
}

/// Kills the descendants unless they are `spared`, and goes on until the kernel says that there are
/// none, since a list of them is out of date as soon as one forks.
fn reap_descendants(tree: &ProcessTree, spared: impl Fn() -> bool) {
    let mut pause = FIRST_PAUSE;
    while let Ok(reaped) = process::wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            if !spared() {
                let all = Processes::default();
                processes::kill(&all.with_descendants(tree.roots(&all)));
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

fn is_in_grace(dir: &ContainerDir) -> bool {
    let Ok(Some(ContainerRecord { interrupted_until, killed, .. })) = dir.read() else {
        return false;
    };
    !killed && Some(system_time()) <= interrupted_until
}

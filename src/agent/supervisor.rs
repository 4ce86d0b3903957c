//! The process that runs one container's command and writes down how it ended.
//!
//! Its standard output and error are the container's files, and its standard input is its lock.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use nix::sys::signal::SigSet;
use procfs::process::Process;
use rustix::process::{self, Pid, WaitOptions};
use tokio::signal::unix::{SignalKind, signal};

use super::environment::describe_job;
use super::launch::Launch;
use super::memory::MemoryMonitor;
use super::processes::{self, ProcessIdentity, Processes};
use super::tree::ProcessTree;
use super::work_dir::{ContainerDir, ContainerRecord, ExitRecord};
use crate::cluster::MEMORY;
use crate::support::clock::system_time;
use crate::support::terminal;

// These exit codes are the ones that a shell uses.
const CANNOT_RUN: i64 = 126;
const NOT_FOUND: i64 = 127;
const SIGNALLED: i64 = 128;

/// The pause between checks for leftover processes doubles, from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub fn supervise(dir: PathBuf) -> anyhow::Result<()> {
    let dir = ContainerDir(dir);
    let record: ContainerRecord = dir.read()?.context("there is no container to supervise")?;
    // The supervisor leaves the agent's terminal, and becomes the parent of the command's orphans.
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    reset_signals()?;

    let ask_mb = record.order.resources.get(MEMORY);
    let memory =
        MemoryMonitor::start(Some(ask_mb).filter(|&it| record.policy.enforce_memory && it > 0))?;
    let exit = match spawn(&record, &dir) {
        Ok(leader) => wait_for_exit(leader, &dir, &memory)?,
        Err(error) => {
            terminal::eprint_line(&format!("evenhand: {error:#}"));
            let is_missing = kind_of(&error) == Some(ErrorKind::NotFound);
            let code = if is_missing { NOT_FOUND } else { CANNOT_RUN };
            ExitRecord { code, at: system_time(), peak_memory_mb: None, over_memory: false }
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
    error.downcast_ref().map(std::io::Error::kind)
}

fn spawn(record: &ContainerRecord, dir: &ContainerDir) -> anyhow::Result<Pid> {
    let launch = Launch::of(&record.order)?;
    let program = &launch.command[0];
    let directory = working_directory(&launch, &record.output)?;
    let mut command = Command::new(program);
    command
        .args(&launch.command[1..])
        .current_dir(&directory)
        .envs(&launch.env)
        .env("PWD", &directory)
        .stdin(Stdio::null())
        .process_group(0);
    describe_job(&mut command, record, dir);
    Ok(Pid::from_child(&command.spawn().with_context(|| format!("cannot run {program:?}"))?))
}

/// The default is the app's directory, so that a later attempt on this node finds what an earlier
/// one saved.
fn working_directory(launch: &Launch, output: &Path) -> anyhow::Result<PathBuf> {
    let app_directory = output.parent().context("the output is in no app's directory")?;
    let Some(asked) = &launch.cwd else { return Ok(app_directory.into()) };
    let directory = app_directory.join(asked);
    if directory.is_dir() {
        return Ok(directory);
    }
    ensure!(launch.cwd_optional, "there is no directory {asked:?} on this node");
    terminal::eprint_line(&format!(
        "evenhand: this node has no {asked:?}; running in {}",
        app_directory.display()
    ));
    Ok(app_directory.into())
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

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

use super::launch::Launch;
use super::machine::VISIBLE_DEVICES;
use super::processes::{self, Identity, Processes};
use super::tree::{CONTAINER, Tree};
use super::work_dir::{Ending, Folder, Record};
use crate::support::clock::system_time;
use crate::support::terminal;

// As a shell has them.
const CANNOT_RUN: i64 = 126;
const NOT_FOUND: i64 = 127;
const SIGNALLED: i64 = 128;

/// The pause between two looks at what the command left behind doubles from the one to the other.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub fn supervise(folder: PathBuf) -> anyhow::Result<()> {
    let folder = Folder(folder);
    let record: Record = folder.read()?.context("there is no container to supervise")?;
    // Out of reach of the agent's terminal, and the parent of whatever the command leaves behind.
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    reset_signals()?;

    let ending = match spawn(&record) {
        Ok(leader) => see_out(leader, &folder)?,
        Err(error) => {
            terminal::aside(&format!("evenhand: {error:#}"));
            let is_missing = kind_of(&error) == Some(ErrorKind::NotFound);
            Ending { code: if is_missing { NOT_FOUND } else { CANNOT_RUN }, at: system_time() }
        }
    };
    // Work whose ending is lost would be run again, so a full disk is waited out.
    while let Err(error) = folder.write(&ending) {
        if !matches!(kind_of(&error), Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded)) {
            return Err(error);
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    Ok(())
}

/// A program inherits the signals that are blocked or ignored, but not those that are handled.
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

fn spawn(Record { order, gpus, output, .. }: &Record) -> anyhow::Result<Pid> {
    let launch = Launch::of(order)?;
    let (program, directory) = (&launch.command[0], working_directory(&launch, output)?);
    let child = Command::new(program)
        .args(&launch.command[1..])
        .current_dir(&directory)
        .envs(&launch.env)
        .env("PWD", &directory)
        .env(CONTAINER, &*order.id)
        .env("EVENHAND_APP", &*order.app)
        .env("EVENHAND_REQUEST", &*order.request)
        .env("EVENHAND_INDEX", order.index.to_string())
        .env(VISIBLE_DEVICES, gpus.join(","))
        .stdin(Stdio::null())
        .process_group(0)
        .spawn();
    Ok(Pid::from_child(&child.with_context(|| format!("cannot run {program:?}"))?))
}

/// By default the app's own, so that a later attempt on this node finds what an earlier one saved.
fn working_directory(launch: &Launch, output: &Path) -> anyhow::Result<PathBuf> {
    let of_app = output.parent().context("the output is in no app's directory")?;
    let Some(asked) = &launch.cwd else { return Ok(of_app.into()) };
    let directory = of_app.join(asked);
    if directory.is_dir() {
        return Ok(directory);
    }
    ensure!(launch.cwd_optional, "there is no directory {asked:?} on this node");
    terminal::aside(&format!(
        "evenhand: this node has no {asked:?}; running in {}",
        of_app.display()
    ));
    Ok(of_app.into())
}

/// Returns once every descendant has gone, since only then is the container's room free.
fn see_out(leader: Pid, folder: &Folder) -> anyhow::Result<Ending> {
    let supervisor = Some(Identity::of(process::getpid().as_raw_pid()));
    let tree = Tree { leader: Identity::of(leader.as_raw_pid()), supervisor };
    folder.write(&tree).inspect_err(|_| clear(&tree, || false))?;
    let status = loop {
        match process::wait(WaitOptions::empty())? {
            Some((pid, status)) if pid == leader => break status,
            _ => {}
        }
    };
    let signal = status.terminating_signal().map(|signal| SIGNALLED + i64::from(signal));
    let code = signal.or(status.exit_status().map(i64::from));
    let ending =
        Ending { code: code.context("the command has no exit status")?, at: system_time() };
    // A wrapper script leaves at the warning, while the program under it is still saving.
    clear(&tree, || ending.code != 0 && is_in_grace(folder));
    Ok(ending)
}

/// Kills the descendants unless they are `spared`, and goes on until the kernel says that there are
/// none, since a list of them is out of date as soon as one forks.
fn clear(tree: &Tree, spared: impl Fn() -> bool) {
    let mut pause = FIRST_PAUSE;
    while let Ok(reaped) = process::wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            if !spared() {
                let all = Processes::default();
                processes::kill(&all.family(tree.roots(&all)));
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

fn is_in_grace(folder: &Folder) -> bool {
    let Ok(Some(Record { excused_until, killed, .. })) = folder.read() else { return false };
    !killed && Some(system_time()) <= excused_until
}

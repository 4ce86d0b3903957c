//! The processes of this machine, as `/proc` shows them.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use procfs::process::{Process, Stat, all_processes};
use procfs::sys::kernel::random::boot_id;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};

/// One process, told apart from any later one that is given the same id.
#[derive(Serialize, Deserialize)]
pub struct ProcessIdentity {
    pub pid: i32,
    /// The boot and the tick at which the process started, or `None` if it had already ended.
    birth: Option<String>,
}

impl ProcessIdentity {
    pub fn of(pid: i32) -> Self {
        Self { pid, birth: birth(pid) }
    }

    pub fn is_alive(&self) -> bool {
        self.birth.is_some() && birth(self.pid) == self.birth
    }

    /// Whether the id now belongs to another process. A group outlives its leader, and its id is
    /// given to no other process until it is empty.
    pub fn is_reused(&self) -> bool {
        birth(self.pid).is_some_and(|birth| Some(birth) != self.birth)
    }
}

fn birth(pid: i32) -> Option<String> {
    let stat = Process::new(pid).and_then(|process| process.stat()).ok().filter(is_running)?;
    Some(format!("{} {}", boot_id().ok()?.trim(), stat.starttime))
}

/// A process whose first thread has exited shows as a zombie while its other threads run.
pub fn is_running(process: &Stat) -> bool {
    !matches!(process.state, 'Z' | 'X') || process.num_threads > 1
}

/// Every process. The list is read at its first use, so that many containers share one reading.
#[derive(Default)]
pub struct Processes(OnceCell<Vec<Stat>>);

impl Processes {
    pub fn all(&self) -> impl Iterator<Item = &Stat> {
        // A process that cannot be read has ended meanwhile, or is hidden as another user's.
        let read = || all_processes().into_iter().flatten().flat_map(|it| it?.stat()).collect();
        self.0.get_or_init(read).iter()
    }

    pub fn children(&self, parent: i32) -> impl Iterator<Item = &Stat> {
        self.all().filter(move |process| process.ppid == parent)
    }

    /// The processes that were seen as `earlier` and are still there.
    pub fn still_present<'a>(&'a self, earlier: &'a [Stat]) -> impl Iterator<Item = &'a Stat> {
        let is_same = |a: &Stat, b: &Stat| (a.pid, a.starttime) == (b.pid, b.starttime);
        self.all().filter(move |process| earlier.iter().any(|it| is_same(it, process)))
    }

    /// The `roots`, their descendants, and whatever shares a process group with any of those.
    pub fn with_descendants<'a>(
        &'a self,
        roots: impl IntoIterator<Item = &'a Stat>,
    ) -> Vec<&'a Stat> {
        let mut members: Vec<_> = roots.into_iter().collect();
        loop {
            let pids: BTreeSet<_> = members.iter().map(|process| process.pid).collect();
            let groups = own_groups(&members);
            let before = members.len();
            let others = self.all().filter(|it| !pids.contains(&it.pid));
            members
                .extend(others.filter(|it| pids.contains(&it.ppid) || groups.contains(&it.pgrp)));
            if members.len() == before {
                return members;
            }
        }
    }
}

/// The process groups of `members`, less any that is led by a parent from outside. A job may join
/// the group of its supervisor, which must not be signalled with it.
fn own_groups(members: &[&Stat]) -> BTreeSet<i32> {
    let pids: BTreeSet<_> = members.iter().map(|process| process.pid).collect();
    let parents: BTreeSet<_> = members.iter().map(|process| process.ppid).collect();
    let groups = members.iter().map(|process| process.pgrp);
    groups.filter(|leader| pids.contains(leader) || !parents.contains(leader)).collect()
}

/// Kills whole process groups, which also reaches a child that was forked after the list was read.
pub fn kill(processes: &[&Stat]) {
    // The newest go first, since they are the likeliest to be forking.
    own_groups(processes).into_iter().rev().for_each(|group| signal_group(group, Signal::KILL));
    processes.iter().for_each(|process| signal_one(process.pid, Signal::KILL));
}

/// A failure is ignored, since it means that the process has gone or is another user's.
pub fn signal_one(pid: i32, signal: Signal) {
    _ = Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
}

pub fn signal_group(group: i32, signal: Signal) {
    // To the system, group 1 means every process.
    _ = Pid::from_raw(group).filter(|it| !it.is_init()).map(|it| kill_process_group(it, signal));
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_process_that_only_has_the_same_id_is_another() {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let process = ProcessIdentity::of(Pid::from_child(&child).as_raw_pid());
        let earlier = ProcessIdentity { pid: process.pid, birth: Some("another boot".into()) };
        assert!(process.is_alive() && !process.is_reused());
        assert!(!earlier.is_alive() && earlier.is_reused());

        child.kill().unwrap();
        child.wait().unwrap();
        assert!(!process.is_alive() && !process.is_reused());
    }
}

//! Getting a warning signal to each process of a container, once.
//!
//! Signalling the first process group misses what runs outside it. Signalling every process gives
//! the workers of a launcher such as torchrun a second signal while they save. So a process that
//! handles the signal is left to pass it on to the groups that it started, and all others get it
//! from here.

use std::collections::BTreeSet;

use procfs::process::Stat;
use rustix::process::Signal;

use super::processes::{Processes, is_running, signal_group, signal_one};

pub struct SentWarning {
    signal: Signal,
    /// The group of the supervisor, whose members are signalled one by one so that it is spared.
    supervisor: Option<i32>,
    /// The leaders of the groups whose parents are expected to pass the signal on.
    delegated: Vec<Stat>,
}

impl SentWarning {
    pub fn send(signal: Signal, roots: Vec<&Stat>, processes: &Processes) -> Self {
        let supervisor = roots.first().map(|root| root.ppid);
        let mut warning = Self { signal, supervisor, delegated: Vec::new() };
        warning.signal_descendants(roots, processes);
        warning
    }

    /// Signals the groups whose parent has exited, since it may not have passed the signal on.
    pub fn follow_up(&mut self, processes: &Processes) {
        if self.delegated.is_empty() {
            return;
        }
        let earlier = std::mem::take(&mut self.delegated);
        let has_same_parent =
            |now: &&Stat| earlier.iter().any(|then| (then.pid, then.ppid) == (now.pid, now.ppid));
        let (kept, orphans): (Vec<_>, Vec<_>) =
            processes.still_present(&earlier).partition(has_same_parent);
        self.delegated.extend(kept.into_iter().cloned());
        self.signal_descendants(orphans, processes);
    }

    /// Signals `reached` and their descendants, except for the groups that are left to a parent.
    fn signal_descendants<'a>(&mut self, mut reached: Vec<&'a Stat>, processes: &'a Processes) {
        let mut next = 0;
        let mut wrappers = Vec::new();
        while let Some(&parent) = reached.get(next) {
            next += 1;
            let passes_it_on = handles(parent, self.signal) && !is_timeout(parent);
            for child in processes.children(parent.pid) {
                if is_timeout(parent) {
                    wrappers.push(parent);
                }
                if passes_it_on && child.pid == child.pgrp && !is_timeout(child) {
                    self.delegated.push(child.clone());
                } else {
                    reached.push(child);
                }
            }
        }

        // A group is signalled as one, which reaches a child that has only just been forked.
        let mut done: BTreeSet<_> = self.delegated.iter().map(|leader| leader.pgrp).collect();
        for process in reached.into_iter().filter(|process| is_running(process)) {
            let is_with_supervisor = Some(process.pgrp) == self.supervisor;
            if !is_with_supervisor && wrappers.iter().all(|wrapper| wrapper.pgrp != process.pgrp) {
                if done.insert(process.pgrp) {
                    signal_group(process.pgrp, self.signal);
                }
            } else if wrappers.iter().all(|wrapper| wrapper.pid != process.pid) {
                signal_one(process.pid, self.signal);
            }
        }
    }
}

fn handles(process: &Stat, signal: Signal) -> bool {
    process.sigcatch & (1 << (signal.as_raw() - 1)) != 0
}

/// `timeout` makes a group that its parent does not know of, and sends each signal on twice: to its
/// program and then to the group. So the program is signalled in its place.
fn is_timeout(process: &Stat) -> bool {
    process.comm == "timeout"
}

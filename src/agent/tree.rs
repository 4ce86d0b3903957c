//! Which processes belong to a container.
//!
//! Its supervisor is a subreaper, so every process that the command starts stays below it, whatever
//! session it joins and whichever of its parents exit.

use std::ffi::OsStr;

use procfs::process::{Process, Stat};
use serde::{Deserialize, Serialize};

use super::processes::{ProcessIdentity, Processes, is_running};

/// The variable that holds the container's id.
pub const CONTAINER_VARIABLE: &str = "EVENHAND_CONTAINER";

/// The processes at the top of a container. The supervisor writes this once the command has
/// started.
#[derive(Serialize, Deserialize)]
pub struct ProcessTree {
    /// The command's first process, whose id is that of its process group.
    #[serde(flatten)]
    pub leader: ProcessIdentity,
    pub supervisor: Option<ProcessIdentity>,
}

impl ProcessTree {
    /// The children of the supervisor, which must be alive.
    pub fn roots<'a>(&self, processes: &'a Processes) -> Vec<&'a Stat> {
        // Release 0.1.0 did not record the supervisor, which leads the command's session.
        let session = || {
            let member = processes.all().find(|process| process.pgrp == self.leader.pid);
            member.filter(|_| !self.leader.is_reused()).map(|member| member.session)
        };
        let supervisor = self.supervisor.as_ref().map(|it| it.pid).or_else(session);
        supervisor.map(|supervisor| processes.children(supervisor).collect()).unwrap_or_default()
    }
}

/// The processes that still run in a container whose supervisor was killed, and that init adopted.
///
/// They are traced from its first process, from those `found` before, and from any process that has
/// the container's id in its environment.
pub fn orphans<'a>(
    container: &str,
    tree: Option<&ProcessTree>,
    found: &'a [Stat],
    processes: &'a Processes,
) -> Vec<&'a Stat> {
    let leader = tree.map(|tree| &tree.leader).filter(|it| it.is_alive()).map(|it| it.pid);
    let is_marked = |pid| {
        let variables = Process::new(pid).and_then(|process| process.environ()).unwrap_or_default();
        variables.get(OsStr::new(CONTAINER_VARIABLE)).is_some_and(|id| id == container)
    };
    let roots = processes.all().filter(|it| Some(it.pid) == leader || is_marked(it.pid));
    let mut members = processes.with_descendants(roots.chain(processes.still_present(found)));
    members.sort_by_key(|process| process.pid);
    members.dedup_by_key(|process| process.pid);
    members.retain(|process| is_running(process));
    members
}

//! Which processes belong to a container.
//!
//! Its supervisor is a subreaper, so every process that the command starts stays below it, whatever
//! session it joins and whichever of its parents exit.

use std::ffi::OsStr;

use procfs::process::{Process, Stat};
use serde::{Deserialize, Serialize};

use super::processes::{Identity, Processes, is_running};

/// The variable that holds the container's id.
pub const CONTAINER: &str = "EVENHAND_CONTAINER";

/// The supervisor writes this once the command has started.
#[derive(Serialize, Deserialize)]
pub struct Tree {
    /// The command's first process, whose id is that of its process group.
    #[serde(flatten)]
    pub leader: Identity,
    pub supervisor: Option<Identity>,
}

impl Tree {
    /// The children of the supervisor, which must be alive.
    pub fn roots<'a>(&self, processes: &'a Processes) -> Vec<&'a Stat> {
        // The supervisor leads the session that the command starts in.
        let session = || {
            let member = processes.all().find(|process| process.pgrp == self.leader.pid);
            member.filter(|_| !self.leader.is_reused()).map(|member| member.session)
        };
        let supervisor = self.supervisor.as_ref().map(|it| it.pid).or_else(session);
        supervisor.map(|supervisor| processes.children(supervisor).collect()).unwrap_or_default()
    }
}

/// What still runs of a container whose supervisor was killed, and whose orphans went to init.
///
/// They are traced from its first process, from those `found` before, and from any process that has
/// the container's id in its environment.
pub fn strays<'a>(
    container: &str,
    tree: Option<&Tree>,
    found: &'a [Stat],
    processes: &'a Processes,
) -> Vec<&'a Stat> {
    let leader = tree.map(|tree| &tree.leader).filter(|it| it.is_alive()).map(|it| it.pid);
    let is_marked = |pid| {
        let variables = Process::new(pid).and_then(|process| process.environ()).unwrap_or_default();
        variables.get(OsStr::new(CONTAINER)).is_some_and(|id| id == container)
    };
    let roots = processes.all().filter(|it| Some(it.pid) == leader || is_marked(it.pid));
    let mut family = processes.family(roots.chain(processes.again(found)));
    family.sort_by_key(|process| process.pid);
    family.dedup_by_key(|process| process.pid);
    family.retain(|process| is_running(process));
    family
}

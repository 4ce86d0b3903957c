//! Finding this machine's memory and cores.

use std::fs;
use std::path::Path;

use anyhow::Context;

use crate::cluster::{MEMORY, Name, Resources, Totals, VCORES};

/// Adds this machine's memory and cores to the amounts that were `given`, unless they are among
/// them.
pub fn capacity(mut given: Totals) -> anyhow::Result<Resources> {
    let cannot = |what| format!("cannot find this machine's {what}; give it with --capacity");
    if !given.contains_key(MEMORY) {
        let bytes = memory(Path::new("/")).with_context(|| cannot(MEMORY))?;
        given.insert(Name::known(MEMORY), bytes >> 20);
    }
    if !given.contains_key(VCORES) {
        let cores = std::thread::available_parallelism().with_context(|| cannot(VCORES))?;
        given.insert(Name::known(VCORES), cores.get() as u64);
    }
    Ok(given.into_iter().collect())
}

/// The usable memory in bytes: what is installed, or the tightest limit on this process's cgroup
/// and those above it.
fn memory(root: &Path) -> Option<u64> {
    let read = |path: &Path| fs::read_to_string(root.join(path)).unwrap_or_default();
    let info = read(Path::new("proc/meminfo"));
    let total = info.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    let mut least = total.split_whitespace().next()?.parse::<u64>().ok()? << 10;
    for line in read(Path::new("proc/self/cgroup")).lines() {
        let (mount, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let limit = read(&Path::new(mount).join(group).join(file));
            least = least.min(limit.trim().parse().unwrap_or(u64::MAX));
        }
    }
    Some(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_the_least_of_what_is_installed_and_what_the_cgroups_allow() {
        let root = tempfile::tempdir().unwrap();
        for (file, content, expected) in [
            ("proc/meminfo", "MemTotal:       8 kB\nMemFree: 1 kB\n", 8_192),
            ("proc/self/cgroup", "4:memory:/old\n3:cpu:/\n0::/a/b\n", 8_192),
            ("sys/fs/cgroup/a/b/memory.max", "max\n", 8_192),
            ("sys/fs/cgroup/a/memory.max", "4096\n", 4_096),
            ("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "2048\n", 2_048),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
            assert_eq!(memory(root.path()), Some(expected), "{file}");
        }
    }
}

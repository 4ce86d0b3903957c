//! Taking a work directory for one agent, and keeping other users out of it.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, bail};
use procfs::sys::kernel::random::boot_id;
use sha2::{Digest, Sha256};

use super::container_dir::ContainerDir;
use super::layout::{APPS, LIVE, Layout, OUTPUT, SHARED, USERS, file_name};
use super::permissions::{self, PASSABLE, PRIVATE};
use super::policy::Policy;
use crate::cluster::Name;

const JOINED: &str = "joined";
/// Root's home is closed to the accounts that jobs run as.
const STATE_OF_ROOT: &str = "/var/lib/evenhand-agent";

pub struct WorkDir {
    pub(super) layout: Layout,
    lock: File,
}

impl WorkDir {
    pub fn open(root: &Path, policy: Policy) -> anyhow::Result<Self> {
        let cannot = || format!("cannot use {} as the work directory", root.display());
        let (root, lock) = prepare(root, policy).with_context(cannot)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { layout: Layout(root), lock }),
            Err(TryLockError::WouldBlock) => bail!("another agent is using {}", root.display()),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    /// An id for this agent, made from the boot and the lock file, which only one agent can hold at
    /// a time. An id kept in a file would be copied with the directory, or with an image of the
    /// machine.
    pub(super) fn instance(&self) -> anyhow::Result<Name> {
        let (boot, lock) = (boot_id().context("cannot read /proc")?, self.lock.metadata()?);
        let made = lock.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let made = made.unwrap_or_default().as_nanos();
        let hash = Sha256::digest(format!("{} {} {} {made}", boot.trim(), lock.dev(), lock.ino()));
        Ok(Name::known(&hex::encode(&hash[..16])))
    }

    /// Whether a service has ever accepted an agent on this directory.
    pub(super) fn has_joined(&self) -> bool {
        self.layout.0.join(JOINED).exists()
    }

    /// A failure is ignored, so that an agent on a full disk still looks after its containers.
    pub(super) fn mark_joined(&self) {
        _ = File::create(self.layout.0.join(JOINED));
    }

    pub(super) fn container_dirs(&self) -> io::Result<Vec<ContainerDir>> {
        let entries = fs::read_dir(self.layout.0.join(LIVE))?;
        entries.map(|entry| Ok(ContainerDir(entry?.path()))).collect()
    }

    pub(super) fn make_container_dir(&self, container: &str) -> anyhow::Result<ContainerDir> {
        let (path, live) = (self.layout.live(container), self.layout.0.join(LIVE));
        let made = fs::create_dir_all(&path).and_then(|()| File::open(live)?.sync_all());
        made.with_context(|| format!("cannot make {}", path.display()))?;
        Ok(ContainerDir(path))
    }
}

/// Returns the directory's real path, and its lock file.
fn prepare(root: &Path, policy: Policy) -> anyhow::Result<(PathBuf, File)> {
    let root = std::path::absolute(root)?;
    // Jobs must be able to pass through each new folder, whatever the umask is.
    let missing: Vec<_> = root.ancestors().take_while(|folder| !folder.exists()).collect();
    missing.iter().rev().try_for_each(|folder| permissions::folder(folder, 0o755))?;
    let root = root.canonicalize()?;
    if policy.run_as_submitter {
        permissions::require_safe_for_root(&root)?;
        [USERS, SHARED].iter().try_for_each(|it| permissions::folder(&root.join(it), PASSABLE))?;
    }
    [LIVE, OUTPUT, APPS].iter().try_for_each(|it| permissions::folder(&root.join(it), PRIVATE))?;
    let lock = File::create(root.join("lock"))?;
    // Whoever can open the file can lock it, and so keep the agent from starting.
    lock.set_permissions(Permissions::from_mode(0o600))?;
    Ok((root, lock))
}

/// The work directory of an agent that is given none.
pub fn usual(node: &str, service: &str, policy: Policy) -> Option<PathBuf> {
    let own = || {
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
        let state = state.filter(|path| path.is_absolute());
        Some(state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("evenhand"))
    };
    let state = if policy.run_as_submitter { STATE_OF_ROOT.into() } else { own()? };
    Some(state.join(file_name(node)).join(file_name(service)))
}

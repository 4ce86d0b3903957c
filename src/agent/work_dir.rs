//! What the agent keeps on disk.
//!
//! `apps/APP/CONTAINER` has a container's output, and stays. `live/CONTAINER` has what is known of
//! it, until the service has heard of its end.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, bail};
use procfs::sys::kernel::random::boot_id;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::checkpoint::Checkpoint;
use super::policy::Policy;
use super::tree::ProcessTree;
use crate::cluster::command::{StartOrder, WarnOrder};
use crate::cluster::{Name, Time};

/// The longest file name. With a hash after it, it is well within any file system's limit.
const LONGEST_NAME: usize = 100;
const JOINED: &str = "joined";

/// What the agent has been told of a container, and has done to it. Only the agent writes it.
#[derive(Serialize, Deserialize)]
pub struct ContainerRecord {
    pub order: StartOrder,
    pub gpus: Vec<String>,
    #[serde(default)]
    pub policy: Policy,
    pub output: PathBuf,
    /// The warning that was passed on, until it is lifted.
    pub warning: Option<WarnOrder>,
    /// A failure up to this time counts as an interruption, caused by a signal from the agent.
    #[serde(rename = "excused_until")]
    pub interrupted_until: Option<Time>,
    /// Whether the agent has killed the container, which ends any grace.
    #[serde(default)]
    pub killed: bool,
    pub checkpoint: Option<Checkpoint>,
}

/// How a container's command ended. Only the supervisor writes it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ExitRecord {
    pub code: i64,
    /// When the first process exited. Others may have outlived it.
    pub at: Time,
    pub peak_memory_mb: Option<u64>,
    /// Whether it was killed for passing its memory limit.
    #[serde(default)]
    pub over_memory: bool,
}

/// A JSON file in a container's directory.
pub trait StateFile: Serialize + DeserializeOwned {
    const FILE: &str;
}

impl StateFile for ContainerRecord {
    const FILE: &str = "record.json";
}

impl StateFile for ProcessTree {
    const FILE: &str = "leader.json";
}

impl StateFile for ExitRecord {
    const FILE: &str = "ending.json";
}

pub struct WorkDir {
    root: PathBuf,
    lock: File,
}

impl WorkDir {
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        let cannot = || format!("cannot use {} as the work directory", root.display());
        let prepare = || {
            fs::create_dir_all(root)?;
            // A payload may hold secrets.
            DirBuilder::new().recursive(true).mode(0o700).create(root.join("live"))?;
            io::Result::Ok((root.canonicalize()?, File::create(root.join("lock"))?))
        };
        let (root, lock) = prepare().with_context(cannot)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { root, lock }),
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
        self.root.join(JOINED).exists()
    }

    /// A failure is ignored, so that an agent on a full disk still looks after its containers.
    pub(super) fn mark_joined(&self) {
        _ = File::create(self.root.join(JOINED));
    }

    pub fn output(&self, app: &str, container: &str) -> PathBuf {
        self.root.join(output_within(app, container))
    }

    pub(super) fn container_dirs(&self) -> io::Result<Vec<ContainerDir>> {
        fs::read_dir(self.root.join("live"))?.map(|entry| Ok(ContainerDir(entry?.path()))).collect()
    }

    pub(super) fn make_container_dir(&self, container: &str) -> anyhow::Result<ContainerDir> {
        let live = self.root.join("live");
        let path = live.join(file_name(container));
        let made = fs::create_dir_all(&path).and_then(|()| File::open(live)?.sync_all());
        made.with_context(|| format!("cannot make {}", path.display()))?;
        Ok(ContainerDir(path))
    }
}

/// The work directory of an agent that is given none.
pub fn usual(node: &str, service: &str) -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let state = state.filter(|path| path.is_absolute());
    let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
    Some(state.join("evenhand").join(file_name(node)).join(file_name(service)))
}

pub fn output_within(app: &str, container: &str) -> PathBuf {
    Path::new("apps").join(file_name(app)).join(file_name(container))
}

/// Returns the text itself if it is a safe file name. Otherwise returns its safe parts and a hash,
/// so that different texts get different names.
fn file_name(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let parts: Vec<_> = text.split(|c| !is_plain(c)).filter(|part| !part.is_empty()).collect();
    let mut name = parts.join("-").trim_start_matches(['.', '-']).to_string();
    name.truncate(LONGEST_NAME);
    if name == text { name } else { format!("{name}+{}", hex::encode(&Sha256::digest(text)[..8])) }
}

/// One container's directory under `live`.
pub struct ContainerDir(pub PathBuf);

impl ContainerDir {
    /// Each call opens the file anew, so that its lock is independent of the others.
    pub fn lock_file(&self) -> io::Result<File> {
        File::options().create(true).append(true).open(self.0.join("lock"))
    }

    /// The job makes or touches this file once it has saved its work.
    pub fn checkpoint_file(&self) -> PathBuf {
        self.0.join("checkpoint")
    }

    pub fn peers_file(&self) -> PathBuf {
        self.0.join("peers")
    }

    pub fn write_peers(&self, peers: &[Name]) -> anyhow::Result<()> {
        let path = self.peers_file();
        fs::write(&path, peers.join("\n") + "\n")
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn read<T: StateFile>(&self) -> anyhow::Result<Option<T>> {
        let path = self.0.join(T::FILE);
        let read = || match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => anyhow::Ok(Some(serde_json::from_slice(&bytes?)?)),
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The write is atomic, and survives a power cut.
    pub fn write<T: StateFile>(&self, value: &T) -> anyhow::Result<()> {
        let path = self.0.join(T::FILE);
        let write = || {
            let mut file = NamedTempFile::new_in(&self.0)?;
            file.write_all(&serde_json::to_vec(value)?)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            File::open(&self.0)?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// If this fails, a later agent reports the same exit again, which the service ignores.
    pub fn remove(&self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_id_has_a_harmless_name_of_its_own() {
        let (long, longer) = ("x".repeat(255), "x".repeat(256));
        let ids = ["a-b", "a/b", "a b", ".", "..", "../a", "/", "-rf", "é", "ü", &long, &longer];
        let names: BTreeSet<_> = ids.into_iter().map(file_name).collect();
        assert_eq!(names.len(), ids.len());
        assert!(names.contains("a-b"));
        for name in names {
            assert!(name.len() < 128 && !name.contains('/') && !name.starts_with(['.', '-']));
        }
    }
}

//! The files by which the agent, a supervisor and a job tell each other about one container.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::Context;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::checkpoint::Checkpoint;
use super::layout::{Layout, SHARED};
use super::permissions::{self, PASSABLE};
use super::policy::Policy;
use super::tree::ProcessTree;
use crate::cluster::Time;
use crate::cluster::command::{StartOrder, WarnOrder};

/// What the agent has been told of a container, and has done to it. Only the agent writes it.
#[derive(Serialize, Deserialize)]
pub struct ContainerRecord {
    pub order: StartOrder,
    #[serde(default)]
    pub node: String,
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

impl ContainerRecord {
    pub fn new(
        order: StartOrder,
        node: &str,
        gpus: Vec<String>,
        policy: Policy,
        layout: &Layout,
    ) -> Self {
        Self {
            output: layout.output(&order.app, order.index, &order.id),
            order,
            node: node.into(),
            gpus,
            policy,
            warning: None,
            interrupted_until: None,
            killed: false,
            checkpoint: None,
        }
    }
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

/// One container's directory under `live`.
pub struct ContainerDir(pub PathBuf);

impl ContainerDir {
    /// Each call opens the file anew, so that its lock is independent of the others.
    pub fn lock_file(&self) -> io::Result<File> {
        File::options().create(true).append(true).open(self.0.join("lock"))
    }

    pub fn layout(&self) -> Layout {
        Layout(self.0.ancestors().nth(2).unwrap_or(&self.0).into())
    }

    /// The job touches this file once it has saved its work.
    pub fn checkpoint_file(&self, policy: Policy) -> PathBuf {
        self.open_to_job(policy).join("checkpoint")
    }

    pub fn peers_file(&self, policy: Policy) -> PathBuf {
        self.open_to_job(policy).join("peers")
    }

    fn open_to_job(&self, policy: Policy) -> PathBuf {
        if policy.run_as_submitter { self.shared() } else { self.0.clone() }
    }

    fn shared(&self) -> PathBuf {
        self.layout().0.join(SHARED).join(self.0.file_name().unwrap_or_default())
    }

    /// Makes the folder of the files that the job is told of, with its list of peers.
    pub fn prepare_for_job(&self, record: &ContainerRecord) -> anyhow::Result<()> {
        let (folder, peers) = (self.open_to_job(record.policy), self.peers_file(record.policy));
        let prepare = || {
            permissions::folder(&folder, PASSABLE)?;
            record.order.gang.iter().try_for_each(|gang| {
                fs::write(&peers, gang.peers.join("\n") + "\n")?;
                fs::set_permissions(&peers, Permissions::from_mode(0o644))
            })
        };
        prepare().with_context(|| format!("cannot write to {}", folder.display()))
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
        _ = fs::remove_dir_all(self.shared());
        _ = fs::remove_dir_all(&self.0);
    }
}

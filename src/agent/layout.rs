//! Where things are in a work directory.
//!
//! | Folder | Holds | Open to |
//! |---|---|---|
//! | `live/CONTAINER` | What is known of it, until the service has heard of its end | The agent |
//! | `output/APP/INDEX/CONTAINER` | Its `stdout` and `stderr` | The agent |
//! | `apps/APP` | The working files of jobs that run as the agent's user | The agent |
//! | `users/UID/APP` | Those of jobs that run as their submitter | That account |
//! | `shared/CONTAINER` | The files that such a job and the agent both use | Each file's owner |
//!
//! An agent that is root never looks into a folder that a job can write to, so no link or FIFO can
//! be put in its way.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub const LIVE: &str = "live";
pub const OUTPUT: &str = "output";
pub const APPS: &str = "apps";
pub const USERS: &str = "users";
pub const SHARED: &str = "shared";
/// The longest file name. With a hash after it, it is well within any file system's limit.
const LONGEST_NAME: usize = 100;

#[derive(Clone)]
pub struct Layout(pub PathBuf);

impl Layout {
    pub fn live(&self, container: &str) -> PathBuf {
        self.0.join(LIVE).join(file_name(container))
    }

    pub fn output(&self, app: &str, index: u32, container: &str) -> PathBuf {
        self.outputs_of(app).join(index.to_string()).join(file_name(container))
    }

    /// The folder of a container whose index is not known.
    pub fn find_output(&self, app: &str, container: &str) -> io::Result<PathBuf> {
        let mut places = folders(self.outputs_of(app)).map(|it| it.join(file_name(container)));
        places.find(|place| place.exists()).ok_or(ErrorKind::NotFound.into())
    }

    /// The output folder of every container.
    pub fn outputs(&self) -> impl Iterator<Item = PathBuf> {
        folders(self.0.join(OUTPUT)).flat_map(folders).flat_map(folders)
    }

    /// Whether the container that has this output folder may still be running.
    pub fn is_live(&self, output: &Path) -> bool {
        let live = self.0.join(LIVE).join(output.file_name().unwrap_or_default());
        live.try_exists().unwrap_or(true)
    }

    fn outputs_of(&self, app: &str) -> PathBuf {
        self.0.join(OUTPUT).join(file_name(app))
    }
}

/// The folders in a folder, without links to any. One that cannot be read has none.
fn folders(parent: PathBuf) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir())).map(|entry| entry.path())
}

/// Returns the text itself if it is a safe file name. Otherwise returns its safe parts and a hash,
/// so that different texts get different names.
pub fn file_name(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let parts: Vec<_> = text.split(|c| !is_plain(c)).filter(|part| !part.is_empty()).collect();
    let mut name = parts.join("-").trim_start_matches(['.', '-']).to_string();
    name.truncate(LONGEST_NAME);
    if name == text { name } else { format!("{name}+{}", hex::encode(&Sha256::digest(text)[..8])) }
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

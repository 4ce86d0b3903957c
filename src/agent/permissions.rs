//! Who may enter and change the agent's folders.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::ensure;

/// Only its owner may enter.
pub const PRIVATE: u32 = 0o700;
/// Others may reach what they know the name of, and may neither list nor change the folder.
pub const PASSABLE: u32 = 0o711;

const OTHERS_WRITE: u32 = 0o022;
const OTHERS_ENTER: u32 = 0o001;
const STICKY: u32 = 0o1000;

/// Makes sure that the folder is there and has this mode, whatever the umask is.
pub fn folder(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(mode).create(path)?;
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Whoever could replace a record in the work directory could have root run anything.
pub fn require_safe_for_root(work_dir: &Path) -> anyhow::Result<()> {
    for folder in work_dir.ancestors() {
        let (mode, name) = (require_roots(folder)?, folder.display());
        // In a sticky folder such as `/tmp`, nobody can move what is root's.
        let is_sticky_parent = folder != work_dir && mode & STICKY != 0;
        ensure!(mode & OTHERS_WRITE == 0 || is_sticky_parent, "others can write to {name}");
        ensure!(mode & OTHERS_ENTER != 0, "jobs could not enter {name}; it needs `chmod o+x`");
    }
    fs::read_dir(work_dir)?.try_for_each(|entry| require_roots(&entry?.path()).map(drop))
}

/// Returns the file's mode.
fn require_roots(path: &Path) -> anyhow::Result<u32> {
    let (file, name) = (fs::symlink_metadata(path)?, path.display());
    ensure!(file.uid() == 0, "{name} belongs to another user than root");
    ensure!(!file.is_symlink(), "{name} is a symbolic link");
    Ok(file.mode())
}

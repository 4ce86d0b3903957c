//! Removing the output of ended jobs, by age and by size.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tracing::{info, warn};

use crate::agent::layout::Layout;
use crate::api::OutputStream;
use crate::cluster::Span;
use crate::support::input::amounts;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// The unit in which a file's use of the disk is counted.
const BLOCK_BYTES: u64 = 512;

#[derive(Clone, Copy, clap::Args)]
pub struct Retention {
    /// How long the output of a job is kept after it has ended
    #[arg(long = "keep-output", default_value = "30d", value_name = "DURATION")]
    age: Span,
    /// How much output of ended jobs is kept in all. The oldest goes first
    #[arg(long = "keep-output-size", default_value = "10GiB", value_name = "SIZE")]
    #[arg(value_parser = amounts::bytes)]
    bytes: u64,
}

/// The output of one ended container.
struct Kept {
    folder: PathBuf,
    age: Duration,
    bytes: u64,
    account: u32,
}

impl Retention {
    /// Never returns.
    pub fn enforce(self, layout: &Layout) {
        loop {
            let ended = layout.outputs().filter(|folder| !layout.is_live(folder));
            self.excess(ended.filter_map(Kept::read).collect()).iter().for_each(Kept::remove);
            std::thread::sleep(Duration::from(self.age).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }

    /// One job or one account that writes too much must not cost the others their output. So what
    /// could never fit goes first, and then the oldest of the account that has the most.
    fn excess(self, all: Vec<Kept>) -> Vec<Kept> {
        let (mut excess, mut rest): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.age > self.age.into() || it.bytes > self.bytes);
        rest.sort_by_key(|it| it.age);
        let mut accounts = BTreeMap::<_, (u64, Vec<_>)>::new();
        for output in rest {
            let (bytes, outputs) = accounts.entry(output.account).or_default();
            *bytes += output.bytes;
            outputs.push(output);
        }
        while accounts.values().map(|(bytes, _)| bytes).sum::<u64>() > self.bytes
            && let Some((bytes, outputs)) = accounts.values_mut().max_by_key(|(bytes, _)| *bytes)
            && let Some(oldest) = outputs.pop()
        {
            *bytes -= oldest.bytes;
            excess.push(oldest);
        }
        excess
    }
}

impl Kept {
    /// The age is the folder's, since a job can set the times of its own files.
    fn read(folder: PathBuf) -> Option<Self> {
        let own = fs::metadata(&folder).ok()?;
        let files: Vec<_> = streams(&folder).iter().flat_map(fs::metadata).collect();
        Some(Self {
            age: own.modified().ok()?.elapsed().unwrap_or_default(),
            bytes: files.iter().chain([&own]).map(|it| it.blocks() * BLOCK_BYTES).sum(),
            account: files.first()?.uid(),
            folder,
        })
    }

    fn remove(&self) {
        let folder = self.folder.display();
        match streams(&self.folder).iter().filter(|it| it.exists()).try_for_each(fs::remove_file) {
            Ok(()) => info!(%folder, "removed old output"),
            Err(error) => warn!(%folder, "cannot remove old output: {error}"),
        }
        // The folders of the container, its index and its app go once they are empty.
        _ = self.folder.ancestors().take(3).try_for_each(fs::remove_dir);
    }
}

fn streams(folder: &Path) -> [PathBuf; 2] {
    OutputStream::BOTH.map(|stream| folder.join(stream.name()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_old_the_oversized_and_then_the_oldest_of_the_heaviest_account_go() {
        let retention = Retention { age: Span::seconds(100), bytes: 10 };
        let all = [
            ("expired", 101, 1, 1),
            ("light", 99, 2, 1),
            ("heavy-oldest", 30, 4, 2),
            ("heavy-older", 20, 4, 2),
            ("heavy-newest", 10, 4, 2),
            ("oversized", 0, 11, 1),
        ];
        let all = all.map(|(name, seconds, bytes, account)| Kept {
            folder: name.into(),
            age: Duration::from_secs(seconds),
            bytes,
            account,
        });
        let removed: Vec<_> =
            retention.excess(all.into()).into_iter().map(|it| it.folder).collect();
        assert_eq!(removed, ["expired", "oversized", "heavy-oldest"].map(PathBuf::from));
    }
}

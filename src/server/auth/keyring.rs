//! The tokens in force, kept in step with their file.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::json;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;

use super::caller::Caller;
use super::token_file::{Hash, Tokens, hash};
use crate::cluster::Name;

/// The file is polled because change notifications miss network mounts and swapped symbolic links.
const POLL: Duration = Duration::from_secs(1);

pub struct Keyring {
    path: PathBuf,
    holders: watch::Sender<Holders>,
}

struct Holders {
    by_hash: BTreeMap<Hash, Caller>,
    by_fingerprint: BTreeMap<String, Hash>,
    users: BTreeSet<Name>,
}

impl Holders {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let by_hash = Tokens::read(path)?.holders()?;
        let users = by_hash.values().filter_map(|it| it.user.clone()).collect();
        let by_fingerprint =
            by_hash.iter().map(|(hash, it)| (fingerprint(hash, it), *hash)).collect();
        Ok(Self { by_hash, by_fingerprint, users })
    }
}

/// Identifies a token together with what it may do, so that a change to either gives another.
fn fingerprint(token: &Hash, caller: &Caller) -> String {
    let Caller { actor, role, scope, user, .. } = caller;
    hex::encode(hash(&json!([token, actor, role, scope.queues(), user]).to_string()))
}

/// A file's inode, length and change time, which differ once it is written, replaced or removed.
type FileVersion = Option<(u64, u64, i64, i64)>;

fn file_version(path: &Path) -> FileVersion {
    path.metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}

impl Keyring {
    /// Reads the file now, and again whenever it changes or the process gets SIGHUP.
    pub fn follow(path: PathBuf) -> anyhow::Result<Arc<Self>> {
        let seen = file_version(&path);
        let holders = watch::Sender::new(Holders::read(&path)?);
        let keyring = Arc::new(Self { path, holders });
        tokio::spawn(watch_file(Arc::downgrade(&keyring), seen, signal(SignalKind::hangup())?));
        Ok(keyring)
    }

    /// Only hashes are compared, so the timing of a lookup reveals nothing about a secret.
    pub fn holder(&self, secret: &str) -> Option<Caller> {
        self.holders.borrow().by_hash.get(&hash(secret)).cloned()
    }

    /// Does what [`Self::holder`] does, and also gives the fingerprint by which a session refers to
    /// the token.
    pub fn holder_and_fingerprint(&self, secret: &str) -> Option<(Caller, String)> {
        let caller = self.holder(secret)?;
        let fingerprint = fingerprint(&hash(secret), &caller);
        Some((caller, fingerprint))
    }

    pub(super) fn holder_of_fingerprint(&self, fingerprint: &str) -> Option<Caller> {
        let holders = self.holders.borrow();
        holders.by_hash.get(holders.by_fingerprint.get(fingerprint)?).cloned()
    }

    pub fn has_token_of(&self, user: &Name) -> bool {
        self.holders.borrow().users.contains(user)
    }

    /// Returns once the secret is revoked, or its role or scope is changed.
    pub async fn revoked(&self, secret: &str, caller: &Caller) {
        let hash = hash(secret);
        _ = self.holders.subscribe().wait_for(|it| it.by_hash.get(&hash) != Some(caller)).await;
    }

    fn reload(&self) {
        match Holders::read(&self.path) {
            Ok(holders) => {
                let count = holders.by_hash.len();
                self.holders.send_replace(holders);
                tracing::info!(count, "reloaded the tokens");
            }
            Err(why) => tracing::error!("the old tokens stay in force: {why:#}"),
        }
    }
}

async fn watch_file(keyring: Weak<Keyring>, mut seen: FileVersion, mut hangups: Signal) {
    loop {
        let got_sighup = tokio::time::timeout(POLL, hangups.recv()).await.is_ok();
        let Some(keyring) = keyring.upgrade() else { return };
        let check = tokio::task::spawn_blocking(move || {
            let now = file_version(&keyring.path);
            if got_sighup || now != seen {
                keyring.reload();
            }
            now
        });
        seen = check.await.unwrap_or(seen);
    }
}

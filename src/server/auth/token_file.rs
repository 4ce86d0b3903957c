//! The token file. It holds the hash of each secret, never the secret.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::caller::{ANONYMOUS, Caller, Role};
use crate::api::Scope;
use crate::cluster::Name;
use crate::cluster::config::check_queue_name;
use crate::service::{MIRROR, SCHEDULER};
use crate::support::input;

/// The prefix lets a scanner for leaked secrets recognize one of ours.
const SECRET_PREFIX: &str = "evenhand_";

/// A secret has 256 random bits, so a salt or a slow hash would add nothing.
pub type Hash = [u8; 32];

pub fn hash(secret: &str) -> Hash {
    Sha256::digest(secret).into()
}

pub fn random_secret() -> String {
    let mut random = [0; 32];
    getrandom::fill(&mut random).expect("the system has random numbers");
    hex::encode(random)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tokens {
    /// The table is required, so that a file which an editor has just truncated does not revoke
    /// every token.
    tokens: BTreeMap<Name, Grant>,
}

/// What one token may do.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub role: Role,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queues: Vec<Name>,
    pub node: Option<Name>,
    pub user: Option<Name>,
    sha256: String,
}

impl Grant {
    /// Returns the grant together with its newly generated secret.
    pub fn new(
        role: Role,
        queues: Vec<Name>,
        node: Option<Name>,
        user: Option<Name>,
    ) -> (Self, String) {
        let secret = format!("{SECRET_PREFIX}{}", random_secret());
        (Self { role, queues, node, user, sha256: hex::encode(hash(&secret)) }, secret)
    }

    fn holder(&self, name: &Name) -> anyhow::Result<(Hash, Caller)> {
        let Self { role, queues, node, user, sha256 } = self;
        let is_reserved =
            [SCHEDULER, MIRROR, ANONYMOUS].iter().any(|it| name.eq_ignore_ascii_case(it));
        ensure!(!is_reserved, "the log uses this name for events that no token caused");
        ensure!(name.trim() == &**name, "the name begins or ends with a space");
        match (role, queues.is_empty(), node.is_some()) {
            (Role::Client, true, _) => bail!("a client needs at least one queue"),
            (Role::Node, _, false) => bail!("a node's token needs the id of its node"),
            (Role::Node | Role::Auditor | Role::Admin, false, _) => {
                bail!("only a client is limited to queues, and its role is {role}")
            }
            (Role::Client | Role::Auditor | Role::Admin, _, true) => {
                bail!("only a node is limited to a node, and its role is {role}")
            }
            _ => {}
        }
        if let Some(user) = user {
            ensure!(
                *role == Role::Client,
                "only a client is bound to a user, and its role is {role}"
            );
            ensure!(user.trim() == &**user, "the user begins or ends with a space");
        }
        for queue in queues {
            check_queue_name(&format!("queue {queue:?}"), queue)?;
        }
        let mut hash = Hash::default();
        hex::decode_to_slice(sha256, &mut hash).context("sha256 must be 64 hexadecimal digits")?;
        let scope = match role {
            Role::Node | Role::Client => Scope::under(queues),
            Role::Auditor | Role::Admin => Scope::Everything,
        };
        let caller = Caller {
            actor: name.clone(),
            role: *role,
            scope,
            node: node.clone(),
            user: user.clone(),
            is_guest: false,
            is_session: false,
        };
        Ok((hash, caller))
    }
}

impl Tokens {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
            let tokens: Self = input::toml(&fs::read(path)?)?;
            tokens.holders()?;
            Ok(tokens)
        };
        read().with_context(|| format!("cannot read the tokens in {}", path.display()))
    }

    /// Changes or creates the file atomically. A lock keeps concurrent edits from losing each
    /// other.
    pub fn edit(
        path: &Path,
        change: impl FnOnce(&mut Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let cannot_write = || format!("cannot write {}", path.display());
        // Through a symbolic link, it is the target that must be replaced.
        let path = &fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().with_context(cannot_write)?;
        // The file itself cannot carry the lock, since it is replaced.
        let lock = File::open(folder).with_context(cannot_write)?;
        lock.lock().with_context(cannot_write)?;

        let old = fs::metadata(path).ok();
        let is_new = old.as_ref().is_none_or(|old| old.is_file() && old.len() == 0);
        let mut tokens = if is_new { Self::default() } else { Self::read(path)? };
        change(&mut tokens)?;
        tokens.holders()?;

        let replace = || {
            // A temporary file is created with mode 0600.
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(toml::to_string(&tokens)?.as_bytes())?;
            // After a change by root, the service must still be able to read it.
            fchown(&file, old.map(|old| old.uid()), None)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            anyhow::Ok(lock.sync_all()?)
        };
        replace().with_context(cannot_write)
    }

    pub fn add(&mut self, name: Name, grant: Grant) -> anyhow::Result<()> {
        ensure!(!self.tokens.contains_key(&name), "there is a token {name:?} already");
        self.tokens.insert(name, grant);
        Ok(())
    }

    pub fn revoke(&mut self, name: &Name) -> anyhow::Result<()> {
        self.tokens.remove(name).map(drop).with_context(|| format!("there is no token {name:?}"))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Grant)> {
        self.tokens.iter()
    }

    /// Checks every token, and says who holds each secret.
    pub(super) fn holders(&self) -> anyhow::Result<BTreeMap<Hash, Caller>> {
        let mut holders = BTreeMap::new();
        for (name, grant) in self.iter() {
            let (hash, caller) = grant.holder(name).with_context(|| format!("token {name:?}"))?;
            if let Some(other) = holders.insert(hash, caller) {
                bail!("tokens {:?} and {name:?} have the same sha256", other.actor);
            }
        }
        Ok(holders)
    }
}

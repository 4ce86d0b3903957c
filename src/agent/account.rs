//! The local account that a job runs as, under `--run-as-submitter`.

use std::ffi::CString;
use std::fs;
use std::ops::RangeInclusive;
use std::process::Command;

use anyhow::{Context, ensure};
use nix::unistd::{Uid, User, initgroups, setgid, setuid};

use crate::cluster::Name;

const LOGIN_DEFS: &str = "/etc/login.defs";
const USUAL_UID_MIN: u32 = 1_000;
/// These are systemd's dynamic users and `nobody`, and then `nobody` on NFS.
const RESERVED_UIDS: [RangeInclusive<u32>; 2] = [61_184..=65_535, u32::MAX - 1..=u32::MAX];
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub struct Account(User);

impl Account {
    pub fn of(user: Option<&Name>) -> anyhow::Result<Self> {
        let name = user.context(
            "this node runs each job as its submitter, and no token proves whose this one is; \
             submit it with a token from `evenhand token --user`",
        )?;
        let user = User::from_name(name).with_context(|| format!("cannot look up {name:?}"))?;
        let user = user.with_context(|| format!("this node has no account {name:?}"))?;
        let login_defs = fs::read_to_string(LOGIN_DEFS).unwrap_or_default();
        ensure!(
            !is_system(user.uid.as_raw(), &login_defs),
            "{name:?} is a system account on this node (uid {}), and no job runs as one",
            user.uid
        );
        Ok(Self(user))
    }

    pub fn uid(&self) -> Uid {
        self.0.uid
    }

    /// Makes this process the account's, with its groups, for good.
    pub fn assume(&self) -> anyhow::Result<()> {
        let User { name, uid, gid, .. } = &self.0;
        initgroups(&CString::new(name.as_str())?, *gid)
            .and_then(|()| setgid(*gid))
            .and_then(|()| setuid(*uid))
            .with_context(|| format!("cannot become {name:?}"))
    }

    /// Of the agent's variables, only the language is passed on.
    pub fn reset_environment(&self, command: &mut Command) {
        let User { name, dir, shell, .. } = &self.0;
        command
            .env_clear()
            .envs([("USER", &**name), ("LOGNAME", name), ("PATH", PATH)])
            .envs([("HOME", dir), ("SHELL", shell)])
            .envs(std::env::var_os("LANG").map(|language| ("LANG", language)));
    }
}

fn is_system(uid: u32, login_defs: &str) -> bool {
    let setting = |line: &str| line.trim().strip_prefix("UID_MIN")?.trim().parse().ok();
    let uid_min = login_defs.lines().filter_map(setting).next_back().unwrap_or(USUAL_UID_MIN);
    uid == 0 || uid < uid_min || RESERVED_UIDS.iter().any(|range| range.contains(&uid))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_daemons_and_nobody_are_system_accounts() {
        for (login_defs, system, people) in [
            ("", [0, 999, 65_534], [1_000, 60_001, 1_234_567]),
            ("#UID_MIN 9\nSYS_UID_MIN 100\nUID_MIN\t\t 500", [0, 499, 61_184], [500, 999, 65_536]),
            ("UID_MIN 0", [0, 65_535, u32::MAX - 1], [1, 500, 1_000]),
        ] {
            assert_eq!(system.map(|uid| is_system(uid, login_defs)), [true; 3], "{login_defs}");
            assert_eq!(people.map(|uid| is_system(uid, login_defs)), [false; 3], "{login_defs}");
        }
    }
}

//! The supervisor's child, which prepares for a container's command and then becomes it.
//!
//! It gives up root before it acts on anything in the payload. So the directory, the output file,
//! the variables and the program are all used with the job's own rights.

use std::convert::Infallible;
use std::env::set_current_dir;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{OpenOptionsExt, chown, fchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::UNIX_EPOCH;

use anyhow::{Context, ensure};

use super::account::Account;
use super::container_dir::{ContainerDir, ContainerRecord};
use super::environment::describe_job;
use super::launch::Launch;
use super::layout::{APPS, USERS, file_name};
use super::output::pattern::{self, Job};
use super::permissions::{self, PRIVATE};
use crate::support::terminal;

// These exit codes are the ones that a shell uses.
pub const CANNOT_RUN: u8 = 126;
pub const NOT_FOUND: u8 = 127;
/// What the agent's own lines in a job's `stderr` begin with.
pub const REMARK: &str = "evenhand: ";

/// The command could not be started, though all was ready for it.
#[derive(Debug, thiserror::Error)]
#[error("cannot run {0:?}")]
struct NotRun(String, #[source] io::Error);

/// Returns only if the command cannot be started.
pub fn exec(dir: PathBuf) -> anyhow::Result<ExitCode> {
    // By the time of a failure, standard error may be the payload's file.
    let mut stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let Err(error) = become_command(&ContainerDir(dir));
    _ = writeln!(stderr, "{REMARK}{error:#}");
    let is_missing = |NotRun(_, cause): &NotRun| cause.kind() == ErrorKind::NotFound;
    Ok(if error.downcast_ref().is_some_and(is_missing) { NOT_FOUND } else { CANNOT_RUN }.into())
}

fn become_command(dir: &ContainerDir) -> anyhow::Result<Infallible> {
    let record: ContainerRecord = dir.read()?.context("there is no container to run")?;
    let ContainerRecord { order, policy, .. } = &record;
    let account = policy.run_as_submitter.then(|| Account::of(order.user.as_ref())).transpose()?;
    let apps = match &account {
        Some(account) => {
            let apps =
                hand_over(dir, &record, account).context("cannot prepare the job's files")?;
            account.assume()?;
            apps
        }
        None => dir.layout().0.join(APPS),
    };

    let launch = Launch::of(order)?;
    let directory = enter_directory(&launch, apps.join(file_name(&order.app)))?;
    let mut command = Command::new(&launch.command[0]);
    account.iter().for_each(|account| account.reset_environment(&mut command));
    command
        .args(&launch.command[1..])
        .envs(&launch.env)
        .env("PWD", &directory)
        .stdin(Stdio::null());
    describe_job(&mut command, &record, dir);
    if let Some(pattern) = &launch.output {
        let file = open_output(pattern, &directory, &record)?;
        command.stdout(file.try_clone()?).stderr(file);
    }
    Err(NotRun(launch.command[0].clone(), command.exec()).into())
}

/// Gives the account the files that its job needs, and returns its folder for working files.
fn hand_over(
    dir: &ContainerDir,
    record: &ContainerRecord,
    account: &Account,
) -> io::Result<PathBuf> {
    let owner = Some(account.uid().as_raw());
    // Only their owner can open these again, as a script does with `/dev/stderr`.
    fchown(io::stdout(), owner, None)?;
    fchown(io::stderr(), owner, None)?;

    // The job may touch this file, and cannot replace it, since the folder is root's.
    let checkpoint = dir.checkpoint_file(record.policy);
    let checkpoint = File::options().write(true).create_new(true).mode(0o600).open(checkpoint)?;
    checkpoint.set_modified(UNIX_EPOCH)?;
    fchown(checkpoint, owner, None)?;

    let apps = dir.layout().0.join(USERS).join(account.uid().to_string());
    permissions::folder(&apps, PRIVATE)?;
    chown(&apps, owner, None)?;
    Ok(apps)
}

/// The default is the app's directory, so that a later attempt on this node finds what an earlier
/// one saved.
fn enter_directory(launch: &Launch, app_directory: PathBuf) -> anyhow::Result<PathBuf> {
    let enter_default = || {
        let entered =
            fs::create_dir_all(&app_directory).and_then(|()| set_current_dir(&app_directory));
        entered.with_context(|| format!("cannot enter {}", app_directory.display()))
    };
    let Some(asked) = &launch.cwd else { return enter_default().map(|()| app_directory.clone()) };
    if Path::new(asked).is_relative() {
        enter_default()?;
    }
    let problem = match set_current_dir(asked) {
        Ok(()) => return Ok(app_directory.join(asked)),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            format!("there is no directory {asked:?} on this node")
        }
        Err(error) => format!("cannot enter {asked:?}: {error}"),
    };
    ensure!(launch.cwd_optional, problem);
    enter_default()?;
    terminal::eprint_line(&format!("{REMARK}{problem}; running in {}", app_directory.display()));
    Ok(app_directory)
}

/// The file is added to, so that no attempt destroys what an earlier one wrote.
fn open_output(pattern: &str, directory: &Path, record: &ContainerRecord) -> anyhow::Result<File> {
    let ContainerRecord { order, node, policy, .. } = record;
    let user = order.user.as_ref().map_or_else(whoami::username, |user| Ok(user.to_string()));
    let job = Job { app: &order.app, index: order.index, node, user: &user.unwrap_or_default() };
    let name = pattern::expand(pattern, &job).context("the payload's output cannot be used")?;
    let path = directory.join(name);
    // A file of the agent's user is left to the umask, or its submitter could not read it.
    let mode = if policy.run_as_submitter { 0o600 } else { 0o666 };
    let open = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        File::options().create(true).append(true).mode(mode).open(&path)
    };
    let file = open().with_context(|| format!("cannot write output to {}", path.display()))?;
    terminal::eprint_line(&format!("{REMARK}output goes to {} on {node}", path.display()));
    Ok(file)
}

//! The command line: the list of commands, and the entry point that runs one.

mod commands;
mod config_file;
mod database;
mod demo;
mod failure;
mod filters;
mod hosting;
mod logging;
mod progress;
mod remote;
mod results;
mod signals;
mod tree;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use tokio::runtime::{Builder, Runtime};

use self::commands::admin::{agent, copy, serve, token};
use self::commands::audit::{advice, preemptions, usage, verify, why};
use self::commands::cluster::{config, cordon, nodes, plan, queues};
use self::commands::jobs::output::logs;
use self::commands::jobs::{apps, cancel, priority, submit, wait};
use self::commands::{simulate, yarn};

/// A fair-share scheduler for shared clusters that can account for every preemption.
#[derive(Parser)]
#[command(name = "evenhand", version)]
enum Command {
    /// Run the scheduler and its REST API
    Serve(serve::Args),
    /// Make this machine a node, and run the commands that are placed on it
    Agent(agent::Args),
    /// Run a command on the cluster, and print its app's id
    Submit(submit::Args),
    /// Stay until these apps have ended, and exit with the status of the first that did not succeed
    Wait(wait::Args),
    /// Print what an app's jobs have written, from any machine
    Logs(logs::Args),
    /// List or search the apps, with what they run and wait for, or how they ended
    Apps(apps::Args),
    /// Change an app's rank in its queue
    Priority(priority::Args),
    /// Finish apps, and kill what they run after its grace
    Cancel(cancel::Args),
    /// List the nodes, with their usage, free room and labels
    Nodes(nodes::Args),
    /// Show the tree of queues, with usage against fair share
    Queues(queues::Args),
    /// Say why a container or an app was preempted, why it waits, or how it ended
    Why(why::Args),
    /// List preemptions, or follow them as they happen
    Preemptions(preemptions::Args),
    /// Show the resource-hours, jobs and waits of each user, queue or day
    Usage(usage::Args),
    /// Show what a cycle would do, with another configuration if you like. Changes nothing
    Plan(plan::Args),
    /// List what would have been preempted, while preemption only observes
    Advice(advice::Args),
    /// Place nothing new on these nodes
    Cordon(cordon::CordonArgs),
    /// Cordon these nodes, and stop their containers after their grace
    Drain(cordon::DrainArgs),
    /// Put these nodes back in use
    Uncordon(cordon::NodeArgs),
    /// Check a configuration file, or put it in force
    #[command(subcommand)]
    Config(config::Action),
    /// Make, list and revoke the tokens that callers show
    Token(token::Args),
    /// Copy a log to another database, hashes intact
    Copy(copy::Args),
    /// Check a log's hashes, decisions and audit tables. Changes nothing, and can run beside a service
    Verify(verify::Args),
    /// Run a recorded workload on simulated time, to see what a configuration would do
    Simulate(simulate::Args),
    /// Schedule the pods of a Kubernetes cluster, or observe it
    #[cfg(feature = "kubernetes")]
    Kube(Box<commands::kube::Args>),
    /// Schedule the pods of a Kubernetes cluster. It needs a build with `--features kubernetes`
    #[cfg(not(feature = "kubernetes"))]
    Kube {
        #[arg(hide = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
    /// Work with a Hadoop YARN cluster
    #[command(subcommand)]
    Yarn(yarn::Action),
    /// Watch preemptions happen on a simulated cluster, and read why
    Demo(commands::demo::Args),
    /// Run one container for an agent
    #[command(hide = true)]
    Supervise { folder: PathBuf },
    /// Become one container's command, for its supervisor
    #[command(hide = true)]
    ExecJob { folder: PathBuf },
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        let done = match self {
            Self::Serve(args) => serve::run(args).await,
            Self::Agent(args) => agent::run(args).await,
            Self::Submit(args) => return submit::run(args).await,
            Self::Logs(args) => return logs::run(args).await,
            Self::Wait(args) => return wait::run(args).await,
            Self::Apps(args) => apps::run(args).await,
            Self::Priority(args) => priority::run(args).await,
            Self::Cancel(args) => cancel::run(args).await,
            Self::Nodes(args) => nodes::run(args).await,
            Self::Queues(args) => queues::run(args).await,
            Self::Why(args) => why::run(args).await,
            Self::Preemptions(args) => preemptions::run(args).await,
            Self::Usage(args) => usage::run(args).await,
            Self::Plan(args) => plan::run(args).await,
            Self::Advice(args) => advice::run(args).await,
            Self::Cordon(args) => cordon::cordon(args).await,
            Self::Drain(args) => cordon::drain(args).await,
            Self::Uncordon(args) => cordon::uncordon(args).await,
            Self::Config(action) => config::run(action).await,
            Self::Token(args) => token::run(args),
            Self::Copy(args) => copy::run(args).await,
            Self::Verify(args) => verify::run(args).await,
            Self::Simulate(args) => simulate::run(args).await,
            #[cfg(feature = "kubernetes")]
            Self::Kube(args) => commands::kube::run(*args).await,
            #[cfg(not(feature = "kubernetes"))]
            Self::Kube { .. } => {
                anyhow::bail!("this build lacks `kube`; install it with `--features kubernetes`")
            }
            Self::Yarn(action) => yarn::run(action).await,
            Self::Demo(args) => commands::demo::run(args).await,
            Self::Supervise { folder } => crate::agent::supervise(folder),
            Self::ExecJob { folder } => return crate::agent::exec(folder),
        };
        done.map(|()| ExitCode::SUCCESS)
    }

    /// Commands that run beside the jobs, or once for each job, use one thread instead of one for
    /// each core.
    fn runtime(&self) -> Runtime {
        let mut builder = match self {
            Self::Agent(_) | Self::Submit(_) | Self::Supervise { .. } | Self::ExecJob { .. } => {
                Builder::new_current_thread()
            }
            _ => Builder::new_multi_thread(),
        };
        builder.enable_all().build().expect("the runtime starts")
    }
}

/// Runs the `evenhand` program on the arguments of this process.
pub fn main() -> ExitCode {
    let command = Command::try_parse()
        .unwrap_or_else(|error| failure::mask_usage_error::<Command>(error).exit());
    command.runtime().block_on(command.run()).unwrap_or_else(failure::report)
}

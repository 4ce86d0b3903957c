//! The command line.

mod copy;
mod demo;
mod serve;
mod token;

use std::process::ExitCode;

use clap::Parser;

/// A fair-share scheduler for shared clusters that can account for every preemption.
#[derive(Parser)]
#[command(name = "evenhand", version)]
enum Command {
    /// Run the scheduler and its REST API
    Serve(serve::Args),
    /// Make, list and revoke the tokens that callers show
    Token(token::Args),
    /// Copy a log to another database, hashes intact
    Copy(copy::Args),
    /// Watch preemptions happen on a simulated cluster, and read why
    Demo(demo::Args),
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Serve(args) => serve::run(args).await,
            Self::Token(args) => token::run(args),
            Self::Copy(args) => copy::run(args).await,
            Self::Demo(args) => demo::run(args).await,
        }
    }
}

/// Runs the `evenhand` program on the arguments of this process.
#[tokio::main]
pub async fn main() -> ExitCode {
    match Command::parse().run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Listens for SIGINT and SIGTERM from the moment of the call, and ends at the first.
pub fn interrupted() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let listen = |kind| signal(kind).expect("these signals can be handled");
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt()), listen(SignalKind::terminate()));
    async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

//! The subcommands of `evenhand yarn`.

mod convert;
mod mirror;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Print a YARN scheduler's XML as a configuration, and warn of what does not carry over
    Convert(convert::Args),
    /// Show a live cluster's shares and starvation, and what Evenhand would preempt. Only reads
    Mirror(mirror::Args),
}

pub async fn run(action: Action) -> anyhow::Result<()> {
    match action {
        Action::Convert(args) => convert::run(args),
        Action::Mirror(args) => mirror::run(args).await,
    }
}

//! `evenhand cancel` finishes apps, which kills what they run.

use anyhow::Context;

use crate::cli::remote::Connection;
use crate::cluster::Name;
use crate::support::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Their ids, as `submit` and `apps` print them
    #[arg(required = true, value_name = "APP")]
    apps: Vec<Name>,
    #[command(flatten)]
    service: Connection,
}

pub async fn run(Args { apps: ids, service }: Args) -> anyhow::Result<()> {
    let client = service.client()?;
    // All are looked up first, so that a mistyped id cancels nothing.
    let mut apps = Vec::new();
    for id in ids {
        let unknown = || format!("there is no app {id:?}, or none that you may see");
        apps.push(client.app(&id).await?.with_context(unknown)?);
    }
    // And all are cancelled before any is printed, since a closed pipe ends the program.
    for app in apps.iter().filter(|app| app.finished_at.is_none()) {
        client.finish_app(&app.id).await?;
    }
    apps.iter().try_for_each(|app| match app.finished_at {
        Some(_) => terminal::line(&format!("{} had finished already", app.id)),
        None => terminal::line(&format!("{} is cancelled", app.id)),
    })
}

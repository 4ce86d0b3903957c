//! Asking the service until a job has ended, through any restart of the service.

use std::time::{Duration, Instant};

use anyhow::Context;

use crate::api::{AppView, ContainerState};
use crate::client::{Client, Error};
use crate::cluster::Name;
use crate::support::terminal;

const PAUSE: Duration = Duration::from_millis(250);

/// Calls `look` until it has an answer.
pub async fn until<T>(
    mut look: impl AsyncFnMut() -> anyhow::Result<Option<T>>,
) -> anyhow::Result<T> {
    let mut is_unreachable = false;
    loop {
        let began = Instant::now();
        match look().await {
            Ok(Some(answer)) => return Ok(answer),
            Ok(None) => is_unreachable = false,
            Err(error) if !error.downcast_ref().is_some_and(Error::is_transient) => {
                return Err(error);
            }
            Err(_) if is_unreachable => {}
            Err(error) => {
                terminal::eprint_line(&format!("{error}; waiting for it"));
                is_unreachable = true;
            }
        }
        // A large app takes many pages, and is not read without a pause.
        tokio::time::sleep(PAUSE.max(began.elapsed())).await;
    }
}

pub async fn known_app(client: &Client, id: &Name) -> anyhow::Result<AppView> {
    let unknown = || format!("there is no app {id:?}, or none that you may see");
    client.app(id).await?.with_context(unknown)
}

/// A cancelled job may still be cleaning up. One that is stuck would never end.
pub fn has_ended(app: &AppView) -> bool {
    app.finished_at.is_some() && app.containers.iter().all(|it| it.state == ContainerState::Stuck)
}

//! What `submit --wait` shows of a job's output.

use std::collections::BTreeMap;

use super::tail::{Tail, pass_on, trouble_on_node};
use crate::agent::{CANNOT_RUN, NOT_FOUND, REMARK};
use crate::api::{ContainerView, OutputStream};
use crate::client::{Client, Error};
use crate::cluster::Name;
use crate::support::terminal;

pub enum Echo {
    /// All the output of a job of one copy.
    Output {
        tails: BTreeMap<Name, Tail>,
        last_warning: Option<String>,
    },
    /// Why the first of several copies that could not be started was not.
    FailureToStart,
    Nothing,
}

impl Echo {
    pub fn for_copies(count: u32) -> Self {
        match count {
            1 => Self::Output { tails: BTreeMap::new(), last_warning: None },
            _ => Self::FailureToStart,
        }
    }

    /// Fails only while the service is away, so that the call is repeated. No other trouble with
    /// the output is a reason to stop waiting for the job.
    pub async fn show(&mut self, client: &Client, container: &ContainerView) -> anyhow::Result<()> {
        let is_unstarted = |code| [CANNOT_RUN, NOT_FOUND].map(i64::from).contains(&code);
        match self {
            Self::Output { tails, last_warning } => {
                let tail = tails.entry(container.id.clone()).or_default();
                let Err(error) = tail.catch_up(client, container, pass_on).await else {
                    return Ok(());
                };
                if let Some(trouble) = trouble_on_node(&error) {
                    if last_warning.replace(trouble.into()).as_deref() != Some(trouble) {
                        terminal::eprint_line(&format!("warning: {trouble}"));
                    }
                } else if error.downcast_ref().is_some_and(Error::is_transient) {
                    return Err(error);
                } else {
                    terminal::eprint_line(&format!("warning: no more output is shown: {error}"));
                    *self = Self::Nothing;
                }
            }
            Self::FailureToStart if container.exit_code.is_some_and(is_unstarted) => {
                let stderr = client.output(&container.id, OutputStream::Stderr, 0).await;
                let stderr = stderr.unwrap_or_default().data;
                let text = String::from_utf8_lossy(&stderr);
                text.lines().filter(|it| it.starts_with(REMARK)).for_each(terminal::eprint_line);
                *self = Self::Nothing;
            }
            Self::FailureToStart | Self::Nothing => {}
        }
        Ok(())
    }
}

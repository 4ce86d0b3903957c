//! The format of a request's payload, which tells the agent what to run.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::Payload;
use crate::cluster::command::StartOrder;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// The program and its arguments. No shell reads them.
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Whether a node on which `cwd` does not exist runs the command as if none was given.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cwd_optional: bool,
    /// A pattern for the name of a file that takes both streams of output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(default)]
    pub warn_signal: WarnSignal,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "UPPERCASE")]
#[value(rename_all = "UPPER")]
pub enum WarnSignal {
    #[default]
    #[value(alias = "SIGTERM")]
    Term,
    #[value(alias = "SIGINT")]
    Int,
    #[value(alias = "SIGHUP")]
    Hup,
    #[value(alias = "SIGQUIT")]
    Quit,
    #[value(alias = "SIGUSR1")]
    Usr1,
    #[value(alias = "SIGUSR2")]
    Usr2,
    #[serde(rename = "none")]
    #[value(name = "none")]
    None,
}

impl WarnSignal {
    pub fn signal(self) -> Option<Signal> {
        Some(match self {
            Self::Term => Signal::TERM,
            Self::Int => Signal::INT,
            Self::Hup => Signal::HUP,
            Self::Quit => Signal::QUIT,
            Self::Usr1 => Signal::USR1,
            Self::Usr2 => Signal::USR2,
            Self::None => return None,
        })
    }
}

impl Launch {
    pub fn of(order: &StartOrder) -> anyhow::Result<Self> {
        let fields = match serde_json::to_value(&order.payload)? {
            command @ Value::Array(_) => json!({"command": command}),
            fields @ Value::Object(_) => fields,
            _ => bail!(r#"the payload must look like {{"command": ["program", "argument"]}}"#),
        };
        let launch: Self =
            serde_path_to_error::deserialize(fields).context("the payload cannot be read")?;
        ensure!(!launch.command.is_empty(), "the payload's command is empty");
        if let Some(name) = launch.env.keys().find(|name| name.is_empty() || name.contains('=')) {
            bail!("the payload's env has {name:?}, which cannot name a variable");
        }
        Ok(launch)
    }

    pub fn payload(&self) -> serde_json::Result<Payload> {
        serde_json::from_str(&serde_json::to_string(self)?)
    }
}

//! What callers can ask of the cluster. A command is checked in full before its first event.

mod admission;
mod apps;
mod claims;
mod containers;
mod execute;
mod grace;
mod heartbeat;
mod ids;
mod nodes;
mod on_demand;
mod queue_mapping;
mod transaction;

use std::collections::{BTreeMap, BTreeSet};

pub use self::heartbeat::{Exit, Heartbeat, Orders, Reported, StartOrder, WarnOrder};
pub use self::ids::Ids;
pub use self::queue_mapping::AppForm;
pub use self::transaction::{Position, Transaction};
use super::config::Config;
use super::log::{AppSpec, Cordon, RequestSpec};
use super::types::{Name, Seq, Span};

#[derive(Clone, Debug)]
pub enum Command {
    /// With `if_version`, only if the configuration is at one of those versions.
    Configure {
        config: Config,
        if_version: Option<Vec<Seq>>,
    },
    /// Does nothing if the file is what it was when last applied.
    ConfigureFromFile {
        config: Config,
    },
    /// Logs the configuration again under this release's defaults and rules, unless it has them.
    AdoptDefaults,
    AdvanceClock {
        by: Span,
    },
    Heartbeat {
        node: Name,
        report: Heartbeat,
    },
    RemoveNode {
        node: Name,
    },
    Cordon {
        node: Name,
        cordon: Cordon,
    },
    Uncordon {
        node: Name,
    },
    PutApp {
        app: Name,
        spec: AppSpec,
    },
    /// An app and its requests, all or none.
    Submit {
        app: Name,
        spec: AppSpec,
        requests: BTreeMap<Name, RequestSpec>,
    },
    FinishApp {
        app: Name,
    },
    PutRequest {
        app: Name,
        request: Name,
        spec: RequestSpec,
    },
    WithdrawRequest {
        app: Name,
        request: Name,
    },
    /// With `of`, only if it is that app's: a node may have used the id again for another.
    ReleaseContainer {
        container: Name,
        of: Option<Name>,
    },
}

/// The ids of finished apps, among those that [`Command::apps`] names. They have left memory,
/// so the caller looks them up.
pub type Finished = BTreeSet<Name>;

impl Command {
    /// The apps of which the command must know whether they have finished.
    pub fn apps(&self) -> Vec<&Name> {
        match self {
            Self::Heartbeat { report, .. } => {
                report.containers.iter().filter_map(|container| container.app.as_ref()).collect()
            }
            Self::PutApp { app, .. }
            | Self::Submit { app, .. }
            | Self::FinishApp { app }
            | Self::PutRequest { app, .. }
            | Self::WithdrawRequest { app, .. } => vec![app],
            Self::Configure { .. }
            | Self::ConfigureFromFile { .. }
            | Self::AdoptDefaults
            | Self::AdvanceClock { .. }
            | Self::RemoveNode { .. }
            | Self::Cordon { .. }
            | Self::Uncordon { .. }
            | Self::ReleaseContainer { .. } => Vec::new(),
        }
    }
}

//! What callers can ask of the cluster, and the events that are logged for it.
//!
//! `execute` hands each [`Command`] to a method of [`Transaction`], in the file for its subject. A
//! refused command leaves no event. The planner uses the same methods for the changes that take
//! several events, such as removing a node.

mod admission;
mod apps;
mod claims;
mod containers;
mod dependencies;
mod execute;
mod finish;
mod gangs;
mod grace;
mod heartbeat;
mod ids;
mod nodes;
mod on_demand;
mod queue_mapping;
mod quota;
mod requeue;
#[cfg(test)]
mod tests;
mod transaction;

use std::collections::BTreeMap;

pub use self::dependencies::{check_dependency_count, unknown_dependency};
pub use self::heartbeat::{
    Exit, Heartbeat, Orders, Rendezvous, Reported, StartOrder, WarnOrder, check_address,
};
pub use self::ids::IdGenerator;
pub use self::queue_mapping::AppForm;
pub use self::transaction::{Transaction, TransactionMark};
use super::config::Config;
use super::log::{AppResult, AppSpec, AuditRow, Cordon, RequestSpec};
use super::types::{Name, Seq, Span};

#[derive(Clone, Debug)]
pub enum Command {
    /// With `if_version`, the configuration must be at one of those versions.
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
    /// Registers an app with its requests, atomically.
    Submit {
        app: Name,
        spec: AppSpec,
        requests: BTreeMap<Name, RequestSpec>,
    },
    FinishApp {
        app: Name,
    },
    /// Finishes an app, and leaves its containers their grace.
    CancelApp {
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
    /// With `of`, the container must belong to that app, since a node may have reused the id.
    ReleaseContainer {
        container: Name,
        of: Option<Name>,
    },
}

/// The finished apps with their results, among those that [`Command::apps`] names. They have left memory,
/// so the caller looks them up.
pub type Finished = BTreeMap<Name, AppResult>;

/// The apps that finished in the events that gave these rows.
pub fn finished_in(rows: &[AuditRow]) -> impl Iterator<Item = (Name, AppResult)> {
    rows.iter().filter_map(|row| match row {
        AuditRow::App(app, ending) => Some((app.id.clone(), ending.result)),
        _ => None,
    })
}

impl Command {
    /// The apps that the caller must look up to build [`Finished`].
    pub fn apps(&self) -> Vec<&Name> {
        match self {
            Self::Heartbeat { report, .. } => {
                report.containers.iter().filter_map(|container| container.app.as_ref()).collect()
            }
            Self::PutApp { app, spec } | Self::Submit { app, spec, .. } => {
                spec.dependencies().chain([app]).collect()
            }
            Self::FinishApp { app }
            | Self::CancelApp { app }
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

//! What callers can ask of the cluster. A command is checked in full before its first event.

mod adoption;
mod apps;
pub mod cordon;
pub mod grace;
mod heartbeat;
pub mod on_demand;
pub mod transaction;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::heartbeat::{Exit, Heartbeat, Orders, Reported, StartOrder, WarnOrder};
use super::config::Tree;
use super::log::event::{Configured, Nothing};
use super::{
    AppSpec, Cluster, Config, Cordon, Defaults, Event, KillCause, Name, Phase, Refusal,
    RemovalCause, RequestSpec, Rules, Seq, Span, Time, Transaction,
};

/// How many apps a conflict names before it counts the rest.
const APPS_NAMED: usize = 20;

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

impl Transaction<'_> {
    pub fn execute(&mut self, command: Command, finished: &Finished) -> Result<(), Refusal> {
        self.carry_out(command, finished)?;
        self.remove_vacant_queues();
        Ok(())
    }

    fn carry_out(&mut self, command: Command, finished: &Finished) -> Result<(), Refusal> {
        match command {
            Command::Configure { config, if_version } => {
                if if_version.is_some_and(|versions| !versions.contains(&self.config_version)) {
                    return Err(Refusal::Outdated { current: self.config_version });
                }
                if !self.has_outdated_defaults() && *self.config == config {
                    return Ok(());
                }
                self.configure(config, false)
            }
            Command::ConfigureFromFile { config } => match self.config_file.as_deref() {
                Some(last) if *last == config => Ok(()),
                _ => self.configure(config, true),
            },
            Command::AdoptDefaults if !self.has_outdated_defaults() => Ok(()),
            Command::AdoptDefaults => self.configure(Config::clone(&self.config), false),
            Command::AdvanceClock { by } => self.advance_clock(by),
            Command::Heartbeat { node, report } => self.heartbeat(&node, &report, finished),
            Command::RemoveNode { node } => {
                if let Some(node) = self.node_key(&node) {
                    self.remove_node(node, RemovalCause::Deleted);
                }
                Ok(())
            }
            Command::Cordon { node, cordon } => self.cordon(node, cordon),
            Command::Uncordon { node } => self.uncordon(node),
            Command::PutApp { app, spec } => self.put_app(app, spec, finished),
            Command::Submit { app, spec, requests } => self.submit(&app, spec, requests, finished),
            Command::FinishApp { app } => self.delete_app(&app, finished),
            Command::PutRequest { app, request, spec } => {
                self.put_request(app, request, spec, finished)
            }
            Command::WithdrawRequest { app, request } => self.withdraw(app, request, finished),
            Command::ReleaseContainer { container, of } => {
                self.release(&container, of.as_ref());
                Ok(())
            }
        }
    }

    fn configure(&mut self, config: Config, from_file: bool) -> Result<(), Refusal> {
        let (defaults, rules) = (Defaults::CURRENT, Rules::CURRENT);
        self.check_apps_keep_their_leaves(&config.tree_with(&defaults, &self.on_demand)?)?;
        self.record(Event::Configured(Arc::new(Configured { config, from_file, defaults, rules })));
        self.admit_apps();
        Ok(())
    }

    fn advance_clock(&mut self, by: Span) -> Result<(), Refusal> {
        if self.now + by > Time::LAST {
            return Err(Refusal::invalid("advance", format!("goes past {}", Time::LAST)));
        }
        if by > Span::ZERO {
            self.now = self.now + by;
            self.record(Event::ClockAdvanced(Nothing {}));
        }
        Ok(())
    }

    fn release(&mut self, id: &str, of: Option<&Name>) {
        if let Some((node, container)) = self.container(id)
            && (of.is_none() || self.app_id(container) == of)
            && !matches!(&container.phase, Phase::Killing(kill) if kill.released)
        {
            self.order_kill(node, container.seq, KillCause::Released);
        }
    }
}

impl Cluster {
    pub(super) fn check_apps_keep_their_leaves(&self, tree: &Tree) -> Result<(), Refusal> {
        let apps = self.index.apps.values().map(|&app| &self.apps[app]);
        let mut stranded = apps.filter(|app| app.finished.is_none()).filter_map(|app| {
            let queue = &app.spec.queue;
            let fate = match tree.get(queue) {
                None => "be removed",
                Some(settings) if settings.is_parent => "get children",
                Some(_) => return None,
            };
            Some(format!("{} (in {queue}, which would {fate})", app.id))
        });
        let named: Vec<_> = stranded.by_ref().take(APPS_NAMED).collect();
        let rest = match stranded.count() {
            _ if named.is_empty() => return Ok(()),
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let why =
            format!("these unfinished apps would lose their leaf: {}{rest}", named.join(", "));
        Err(Refusal::conflict("queues", why))
    }
}

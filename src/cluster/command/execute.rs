//! Hands each command to the code that carries it out.

use std::sync::Arc;

use super::transaction::Transaction;
use super::{Command, Finished};
use crate::cluster::config::{Config, Defaults};
use crate::cluster::log::RemovalCause;
use crate::cluster::log::event::{Configured, Event, Nothing, Rules};
use crate::cluster::types::{Refusal, Span, Time};

impl Transaction<'_> {
    pub fn execute(&mut self, command: Command, finished: &Finished) -> Result<(), Refusal> {
        self.dispatch(command, finished)?;
        self.remove_vacant_queues();
        Ok(())
    }

    fn dispatch(&mut self, command: Command, finished: &Finished) -> Result<(), Refusal> {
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
            Command::CancelApp { app } => self.cancel_app(&app, finished),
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
        let defaults = Defaults::CURRENT;
        let rules = Rules::CURRENT;
        let moved = self.moves_under(&config)?;
        let event = Configured { config, from_file, defaults, rules, moved };
        self.tree_after(&event)?;
        self.record(Event::Configured(Arc::new(event)));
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
}

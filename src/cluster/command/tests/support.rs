//! Commands written as JSON.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cluster::command::{Command, Finished};
use crate::cluster::{Cluster, Event, Name, Refusal, Time, Transaction};

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn configured(config: Value) -> Cluster {
    let mut cluster = Cluster::new();
    execute(&mut cluster, Command::Configure { config: parse(config), if_version: None }).unwrap();
    cluster
}

pub fn execute(cluster: &mut Cluster, command: Command) -> Result<Vec<Event>, Refusal> {
    let mut tx = Transaction::new(cluster, Time::default());
    let outcome = tx.execute(command, &Finished::new());
    assert!(outcome.is_ok() || tx.events.is_empty(), "a refused command logged {:?}", tx.events);
    outcome.map(|()| tx.events)
}

/// The app is placed as by a rule, so that its queue may be made on demand.
pub fn submit(app: &str, queue: &str, user: Option<&str>, requests: Value) -> Command {
    let spec = parse(json!({"queue": queue, "user": user, "placed_by": {"rule": "specified"}}));
    Command::Submit { app: Name::known(app), spec, requests: parse(requests) }
}

pub fn finish(app: &str) -> Command {
    Command::FinishApp { app: Name::known(app) }
}

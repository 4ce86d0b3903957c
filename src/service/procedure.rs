//! Commands that depend on the state, and so are chosen inside the writer.

use super::Failure;
use crate::cluster::command::Finished;
use crate::cluster::{Name, Refusal, Transaction};

type Once = dyn FnOnce(&mut Transaction, &Finished) -> Result<(), Refusal> + Send;
type Repeatable = dyn Fn(&mut Transaction, &Finished) -> Result<(), Refusal> + Send;

enum Steps {
    Once(Option<Box<Once>>),
    Repeatable(Box<Repeatable>),
}

/// Any number of steps, of which all happen or none.
pub struct Procedure {
    /// The apps of which it must know whether they have finished.
    pub(super) apps: Vec<Name>,
    steps: Steps,
}

impl Procedure {
    /// These steps run once. If their batch has to be decided again, the caller is told to retry.
    pub fn new(
        apps: Vec<Name>,
        steps: impl FnOnce(&mut Transaction, &Finished) -> Result<(), Refusal> + Send + 'static,
    ) -> Self {
        Self { apps, steps: Steps::Once(Some(Box::new(steps))) }
    }

    /// These steps run again if the database refuses another job of their batch.
    pub fn repeatable(
        apps: Vec<Name>,
        steps: impl Fn(&mut Transaction, &Finished) -> Result<(), Refusal> + Send + 'static,
    ) -> Self {
        Self { apps, steps: Steps::Repeatable(Box::new(steps)) }
    }

    pub(super) fn run(&mut self, tx: &mut Transaction, finished: &Finished) -> Result<(), Failure> {
        Ok(match &mut self.steps {
            Steps::Once(steps) => {
                let steps = steps.take().ok_or(Failure::NotReady)?;
                tx.all_or_none(|tx| steps(tx, finished))
            }
            Steps::Repeatable(steps) => tx.all_or_none(|tx| steps(tx, finished)),
        }?)
    }
}

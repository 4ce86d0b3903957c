//! Commands that depend on the state, and so are chosen inside the writer.

use crate::cluster::command::Finished;
use crate::cluster::{Name, Refusal, Transaction};

type Steps = dyn Fn(&mut Transaction, &Finished) -> Result<(), Refusal> + Send;

/// Any number of steps, of which all happen or none.
pub struct Procedure {
    /// The writer looks up which of these apps have finished, and tells the steps.
    pub(super) apps: Vec<Name>,
    steps: Box<Steps>,
}

impl Procedure {
    /// The steps run again if the database refuses another write of their batch.
    pub fn new(
        apps: Vec<Name>,
        steps: impl Fn(&mut Transaction, &Finished) -> Result<(), Refusal> + Send + 'static,
    ) -> Self {
        Self { apps, steps: Box::new(steps) }
    }

    pub(super) fn run(&self, tx: &mut Transaction, finished: &Finished) -> Result<(), Refusal> {
        tx.atomically(|tx| (self.steps)(tx, finished))
    }
}

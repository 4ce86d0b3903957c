//! Commands that depend on the state, and so are chosen inside the writer.

use super::error::ServiceError;
use crate::cluster::command::Finished;
use crate::cluster::{Name, Refusal, Transaction};

type Steps = dyn FnMut(&mut Transaction, &Finished) -> Result<(), ServiceError> + Send;

/// Any number of steps, of which all happen or none.
pub struct Procedure {
    /// The writer looks up which of these apps have finished, and tells the steps.
    pub(super) apps: Vec<Name>,
    steps: Box<Steps>,
}

impl Procedure {
    /// These steps run once. If their batch has to be decided again, the caller is told to retry.
    pub fn new(
        apps: Vec<Name>,
        steps: impl FnOnce(&mut Transaction, &Finished) -> Result<(), Refusal> + Send + 'static,
    ) -> Self {
        let mut unused = Some(steps);
        let steps: Box<Steps> = Box::new(move |tx, finished| {
            let steps = unused.take().ok_or(ServiceError::NotReady)?;
            Ok(tx.all_or_none(|tx| steps(tx, finished))?)
        });
        Self { apps, steps }
    }

    /// These steps run again if the database refuses another write of their batch.
    pub fn repeatable(
        apps: Vec<Name>,
        steps: impl Fn(&mut Transaction, &Finished) -> Result<(), Refusal> + Send + 'static,
    ) -> Self {
        let steps: Box<Steps> =
            Box::new(move |tx, finished| Ok(tx.all_or_none(|tx| steps(tx, finished))?));
        Self { apps, steps }
    }

    pub(super) fn run(
        &mut self,
        tx: &mut Transaction,
        finished: &Finished,
    ) -> Result<(), ServiceError> {
        (self.steps)(tx, finished)
    }
}

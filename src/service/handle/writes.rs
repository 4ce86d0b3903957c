//! Handing a write to the writer, and waiting until it is durable.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::Service;
use crate::cluster::command::Command;
use crate::cluster::{Cluster, Name, Plan};
use crate::service::error::ServiceError;
use crate::service::procedure::Procedure;
use crate::service::write::{Committed, PendingWrite, WriteOp};

impl Service {
    /// Returns once the command is durable, with a state that includes it.
    pub async fn execute(
        &self,
        actor: &Name,
        command: Command,
    ) -> Result<Arc<Cluster>, ServiceError> {
        Ok(self.submit(actor, WriteOp::Command(command)).await?.cluster)
    }

    /// Does what [`Self::execute`] does, for commands that depend on the state which the writer
    /// finds.
    pub async fn perform(
        &self,
        actor: &Name,
        steps: Procedure,
    ) -> Result<Arc<Cluster>, ServiceError> {
        Ok(self.submit(actor, WriteOp::Procedure(steps)).await?.cluster)
    }

    pub async fn run_cycle(&self, actor: &Name) -> Result<Plan, ServiceError> {
        self.submit(actor, WriteOp::Cycle).await?.plan.ok_or(ServiceError::Fault)
    }

    pub(super) async fn submit(
        &self,
        actor: &Name,
        op: WriteOp,
    ) -> Result<Committed, ServiceError> {
        self.check_takes_writes()?;
        self.enqueue(actor, op).await
    }

    pub(super) async fn enqueue(
        &self,
        actor: &Name,
        op: WriteOp,
    ) -> Result<Committed, ServiceError> {
        self.lease_status()?;
        let (reply, answer) = oneshot::channel();
        self.writes.try_send(PendingWrite { actor: actor.clone(), op, reply }).map_err(|full| {
            match full {
                mpsc::error::TrySendError::Full(_) => ServiceError::Overloaded,
                mpsc::error::TrySendError::Closed(_) => ServiceError::NotReady,
            }
        })?;
        answer.await.unwrap_or(Err(ServiceError::NotReady))
    }
}

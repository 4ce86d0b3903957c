//! Handing a write to the writer, and waiting until it is durable.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::Service;
use crate::cluster::command::Command;
use crate::cluster::{Cluster, Name};
use crate::planner::UNITS_PER_CYCLE;
use crate::service::error::ServiceError;
use crate::service::procedure::Procedure;
use crate::service::write::{Committed, Cycled, PendingWrite, WriteOp};

/// A caller that asks for a plan is answered after this many cycles, even if work is left.
const CYCLES_PER_CALL: usize = 200;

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

    /// Runs cycles to the end of the round, with other writes between them, and sums them up as one
    /// plan.
    pub async fn run_round(&self, actor: &Name) -> Result<Cycled, ServiceError> {
        let mut round = self.run_cycle(actor).await?;
        for _ in 1..CYCLES_PER_CALL {
            let units = round.plan.placements.len() + round.plan.claims.len();
            if !round.has_work_left || units >= UNITS_PER_CYCLE {
                break;
            }
            let Cycled { plan, has_work_left } = self.run_cycle(actor).await?;
            round.plan.append(plan);
            round.has_work_left = has_work_left;
        }
        Ok(round)
    }

    async fn run_cycle(&self, actor: &Name) -> Result<Cycled, ServiceError> {
        let Committed { cluster, cycled } = self.submit(actor, WriteOp::Cycle).await?;
        let mut cycled = cycled.ok_or(ServiceError::Fault)?;
        cycled.plan.list_blocked(&cluster);
        Ok(cycled)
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

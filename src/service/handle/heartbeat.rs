//! Answering a heartbeat, without the writer if it changes nothing.

use super::Service;
use crate::cluster::command::{Command, Heartbeat, Orders};
use crate::cluster::{Name, Time};
use crate::service::error::ServiceError;
use crate::service::write::{SCHEDULER, WriteOp};
use crate::store::LeaseStatus;

impl Service {
    /// Most heartbeats change nothing, and are answered without the writer. But where the lease
    /// can be lost, an order goes out only after the writer has confirmed it.
    pub async fn heartbeat(
        &self,
        actor: &Name,
        node: Name,
        report: Heartbeat,
    ) -> Result<Orders, ServiceError> {
        self.check_takes_writes()?;
        let lease_status = self.lease_status()?;
        let cluster = self.cluster()?;
        let now = self.now(&cluster);
        // The writer may be taking back the starts of a node that is overdue.
        if lease_status != LeaseStatus::Doubtful
            && cluster.is_heartbeat_redundant(&node, &report)?
            && !self.liveness.is_overdue(&cluster, &node, now)
        {
            let orders = cluster.orders(&node);
            let is_confirmed = lease_status == LeaseStatus::Certain || orders == Orders::default();
            if is_confirmed && !self.has_stale_deadlines(&orders, now) {
                self.liveness.check(&node, &report)?;
                self.liveness.heard(&node, report.beat(), now);
                return Ok(orders);
            }
        }
        drop(cluster);
        let cluster =
            self.execute(actor, Command::Heartbeat { node: node.clone(), report }).await?;
        let orders = cluster.orders(&node);
        if self.has_stale_deadlines(&orders, self.now(&cluster)) {
            // The heartbeat's own batch was slow, so its warnings' deadlines are extended before
            // they go out.
            let scheduler = Name::known(SCHEDULER);
            return Ok(self.submit(&scheduler, WriteOp::ExtendGrace).await?.cluster.orders(&node));
        }
        Ok(orders)
    }

    fn has_stale_deadlines(&self, orders: &Orders, now: Time) -> bool {
        !orders.warn.is_empty() && self.grace.stall(now).is_some()
    }
}

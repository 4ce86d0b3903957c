//! Derives a node's orders from the state.

use super::protocol::{KillOrder, Orders, StartOrder, WarnOrder};
use crate::cluster::state::Cluster;
use crate::cluster::state::model::Phase;
use crate::cluster::types::limits;

impl Cluster {
    /// Start orders are left out once their payloads fill a response body. The rest are sent as the
    /// node reports the earlier ones.
    pub fn orders(&self, node: &str) -> Orders {
        let mut orders = Orders::default();
        let mut payload_bytes = 0;
        for container in self.node_key(node).iter().flat_map(|&node| &self.nodes[node].containers) {
            let id = || container.id.clone();
            match (&container.phase, container.unit()) {
                (Phase::Killing(kill), _) => orders.kill.push(KillOrder {
                    id: id(),
                    cause: kill.cause,
                    preemption: kill.preemption,
                }),
                (&Phase::Warned(preemption), _) => {
                    let kill_at = self.preemptions[&preemption].kill_at;
                    orders.warn.push(WarnOrder { id: id(), kill_at, preemption: Some(preemption) });
                }
                (&Phase::Stopping { kill_at, .. }, _) => {
                    orders.warn.push(WarnOrder { id: id(), kill_at, preemption: None });
                }
                (Phase::Running, Some(unit))
                    if !container.reported && payload_bytes < limits::BODY_BYTES =>
                {
                    let request = &self.requests[unit.request];
                    payload_bytes += request.spec.payload_bytes();
                    orders.start.push(StartOrder {
                        id: id(),
                        app: self.apps[request.app].id.clone(),
                        request: request.id.clone(),
                        index: unit.index,
                        resources: container.size.named.clone(),
                        payload: request.spec.payload.clone(),
                    });
                }
                (Phase::Running, _) => {}
            }
        }
        orders
    }
}

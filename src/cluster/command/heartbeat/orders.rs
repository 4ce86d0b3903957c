//! Derives a node's orders from the state.

use super::protocol::{KillOrder, Orders, Rendezvous, StartOrder, WarnOrder};
use crate::cluster::log::KillCause;
use crate::cluster::state::Cluster;
use crate::cluster::state::model::{Container, Phase, Request, Unit};
use crate::cluster::types::limits;

/// In JSON, each of a list of names has two quotes and a comma.
const PUNCTUATION_BYTES: usize = 3;

impl Cluster {
    /// Start orders are left out once their payloads and peers fill a response body. The rest are
    /// sent as the node reports the earlier ones.
    pub fn orders(&self, node: &str) -> Orders {
        let mut orders = Orders::default();
        let mut bytes = 0;
        for container in self.node_key(node).iter().flat_map(|&node| &self.nodes[node].containers) {
            let id = || container.id.clone();
            match (&container.phase, container.unit()) {
                (Phase::Killing(kill), _) => orders.kill.push(KillOrder {
                    id: id(),
                    cause: kill.cause,
                    preemption: kill.preemption,
                }),
                (&Phase::Warned(preemption), _) => orders.warn.push(WarnOrder {
                    id: id(),
                    kill_at: self.preemptions[&preemption].kill_at,
                    cause: KillCause::Preempted,
                    preemption: Some(preemption),
                }),
                (&Phase::Stopping { cause, kill_at, .. }, _) => {
                    orders.warn.push(WarnOrder { id: id(), kill_at, cause, preemption: None });
                }
                (Phase::Running, Some(unit))
                    if self.awaits_start(container) && bytes < limits::BODY_BYTES =>
                {
                    let order = self.start_order(container, unit);
                    let peers = order.gang.iter().flat_map(|gang| &gang.peers);
                    bytes += peers.map(|peer| peer.len() + PUNCTUATION_BYTES).sum::<usize>();
                    bytes += self.requests[unit.request].spec.payload_bytes();
                    orders.start.push(order);
                }
                (Phase::Running, _) => {}
            }
        }
        orders
    }

    /// Nothing more of a gang that is stopping is started, since the next cycle would warn it.
    fn awaits_start(&self, container: &Container) -> bool {
        !container.reported && self.gang_of(container).is_none_or(|gang| gang.fate().is_none())
    }

    fn start_order(&self, container: &Container, unit: Unit) -> StartOrder {
        let request = &self.requests[unit.request];
        let app = &self.apps[request.app];
        StartOrder {
            id: container.id.clone(),
            app: app.id.clone(),
            user: app.spec.proven_user().cloned(),
            request: request.id.clone(),
            index: unit.index,
            resources: container.size.named.clone(),
            payload: request.spec.payload.clone(),
            gang: self.rendezvous(container),
        }
    }

    fn rendezvous(&self, container: &Container) -> Option<Rendezvous> {
        let started = self.gang_of(container)?.started.as_ref()?;
        Some(Rendezvous {
            rank: self.rank_of(container)?,
            world_size: started.peers.len() as u32,
            master_addr: started.peers.first()?.clone(),
            master_port: started.port,
            peers: started.peers.clone(),
        })
    }

    /// The members are ranked by request, and then by index. The requests take turns at the ranks
    /// after those, so that no change of a `count` moves the rank of an elastic unit.
    pub fn rank_of(&self, container: &Container) -> Option<u32> {
        let Unit { request, index } = container.unit()?;
        let own = &self.requests[request];
        let parts = self.gang_of(container)?.requests.iter().map(|&part| &self.requests[part]);
        let parts = parts.filter(|part| !part.was_withdrawn_from_gang());
        let earlier = parts.clone().take_while(|part| part.seq != own.seq);
        let members = |part: &Request| part.spec.min_count;
        Some(match index.checked_sub(members(own)) {
            None => earlier.map(members).sum::<u32>() + index,
            Some(turn) => {
                let ranks_before = turn * parts.clone().count() as u32 + earlier.count() as u32;
                parts.map(members).sum::<u32>() + ranks_before
            }
        })
    }
}

impl Request {
    /// Whether it was withdrawn before its gang started, and so has no members in this attempt.
    pub fn was_withdrawn_from_gang(&self) -> bool {
        self.withdrawn && self.unissued_members > 0
    }
}

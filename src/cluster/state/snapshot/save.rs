//! Turns a state into the pieces of its snapshot.

use super::format::{
    AppSnapshot, ClaimSnapshot, ContainerDetails, ContainerRow, ContainersSnapshot,
    DEFAULT_DETAILS, Header, HoldSnapshot, NodeSnapshot, OwnerSnapshot, Piece, PieceData,
    RequestSnapshot, ReservationSnapshot,
};
use crate::cluster::log::Blocked;
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{
    App, Claim, Clocks, Container, History, Hold, LoggedAs, Node, Owner, Request, Reservation,
};

impl Cluster {
    /// The pieces are made lazily, so that no second copy of the state is ever in memory.
    pub fn snapshot(&self) -> impl Iterator<Item = Piece> {
        let queues = || self.index.queues.values().map(|&key| &self.queues[key]);
        let clocked = queues().filter(|queue| queue.clocks != Clocks::default());
        let used = queues().filter(|queue| queue.history != History::default());
        let retired_histories = self.retired_histories.by_name.clone().into_iter();
        let given_up = self.given_up.by_name.clone().into_iter();
        let departed_racks = self.departed_racks.by_name.clone().into_iter();
        let nodes = || self.index.nodes.values().map(|&key| &self.nodes[key]);
        let apps = || self.index.apps.values().map(|&key| &self.apps[key]);
        let requests = apps().flat_map(|app| app.requests.values());
        let blocked = self.blocked.clone().into_iter().map(|((app, request), (since, reason))| {
            PieceData::Blocked(since, Blocked { app, request, reason })
        });
        let classes = self.blockings.iter().filter(|(_, it)| it.logged != LoggedAs::Single);

        std::iter::once(PieceData::Header(self.header()))
            .chain(clocked.map(|queue| PieceData::QueueClocks(queue.name.clone(), queue.clocks)))
            .chain(used.map(|queue| PieceData::QueueHistory(queue.name.clone(), queue.history)))
            .chain(
                retired_histories
                    .map(|(name, (at, history))| PieceData::Retired(name, at, history)),
            )
            .chain(given_up.map(|(id, (at, size))| PieceData::GivenUp(id, at, size)))
            .chain(departed_racks.map(|(id, (at, rack))| PieceData::Departed(id, at, rack)))
            .chain(self.cordons.clone().into_iter().map(|(id, it)| PieceData::Cordon(id, it)))
            .chain(self.recent_victims.iter().map(|(&at, &n)| PieceData::RecentVictims(at, n)))
            .chain(self.meters.values().cloned().map(PieceData::Meter))
            .chain(nodes().map(|node| PieceData::Node(node_snapshot(node))))
            .chain(apps().map(|app| PieceData::App(self.app_snapshot(app).into())))
            .chain(
                requests.map(|&key| PieceData::Request(self.request_snapshot(&self.requests[key]))),
            )
            .chain(nodes().map(|node| PieceData::Containers(self.containers_snapshot(node))))
            .chain(self.claims.values().map(|claim| PieceData::Claim(self.claim_snapshot(claim))))
            .chain(self.reservations.values().map(|it| self.reservation_snapshot(it)))
            .chain(self.preemptions.values().cloned().map(PieceData::Preemption))
            .chain(blocked)
            .chain(classes.map(|(&seq, it)| PieceData::Class(seq, it.logged)))
            .map(Piece)
    }

    /// How many items a snapshot would hold, as a measure of its cost.
    pub fn live_items(&self) -> usize {
        let tables = self.nodes.len() + self.queues.len() + self.apps.len() + self.requests.len();
        tables + self.index.containers + self.preemptions.len() + self.given_up.by_name.len()
    }

    fn header(&self) -> Header {
        Header {
            seq: self.seq,
            now: self.now,
            config: self.config.clone(),
            config_version: self.config_version,
            defaults: self.defaults.clone(),
            rules: self.rules,
            config_file: self.config_file.clone(),
            on_demand: self.on_demand.clone().into_iter().collect(),
            dimensions: self.dimensions.clone(),
            protected: self.protected.clone(),
        }
    }

    fn app_snapshot(&self, app: &App) -> AppSnapshot {
        AppSnapshot {
            id: app.id.clone(),
            seq: app.seq,
            registered_at: app.registered_at,
            spec: app.spec.clone(),
            queue: self.queues[app.queue].name.clone(),
            held: app.held,
            awaits: app.awaits.iter().cloned().collect(),
            finished: app.finished,
            tally: app.tally.clone(),
            clocks: app.clocks,
            backoff: app.backoff,
            gang: app.gang.as_ref().map(|gang| (gang.phase, gang.started.clone())),
        }
    }

    fn request_snapshot(&self, request: &Request) -> RequestSnapshot {
        RequestSnapshot {
            id: request.id.clone(),
            seq: request.seq,
            made_at: request.made_at,
            app: self.apps[request.app].seq,
            spec: request.sent.clone(),
            time_limit: request.time_limit,
            issued: request.issued,
            returned: request.returned.iter().copied().collect(),
            lost: request.lost.clone().into_iter().collect(),
            withdrawn: request.withdrawn,
            waited: request.waited.clone(),
        }
    }

    fn reservation_snapshot(&self, reservation: &Reservation) -> PieceData {
        PieceData::Reservation(ReservationSnapshot {
            request: self.requests[reservation.request].seq,
            is_for_gang: reservation.is_for_gang,
            holds: self.holds_snapshot(&reservation.holds),
            made_at: reservation.made_at,
            progress_at: reservation.progress_at,
            served: reservation.served,
        })
    }

    fn holds_snapshot(&self, holds: &[Hold]) -> Vec<HoldSnapshot> {
        let seqs = |it: &Hold| HoldSnapshot(self.requests[it.request].seq, self.nodes[it.node].seq);
        holds.iter().map(seqs).collect()
    }

    fn containers_snapshot(&self, node: &Node) -> ContainersSnapshot {
        let mut sizes: Vec<_> = node.containers.iter().map(|it| &it.size.named).collect();
        sizes.sort_unstable();
        sizes.dedup();
        let row = |container: &Container| {
            let Container { id, seq, owner, size, started_at, .. } = container;
            let size = sizes.partition_point(|other| **other < size.named);
            let state = ContainerDetails {
                master: container.master,
                reported: container.reported,
                phase: container.phase.clone(),
                at_stake_since: Some(container.at_stake_since).filter(|since| since != started_at),
                reported_checkpoint: container.reported_checkpoint,
                won_by_preemption: container.won_by_preemption,
                protected: container.protected,
            };
            let owner = self.owner_snapshot(owner);
            let details = (state != DEFAULT_DETAILS).then_some(state);
            ContainerRow(id.clone(), *seq, owner, size, started_at.millis(), details)
        };
        let rows = node.containers.iter().map(row).collect();
        ContainersSnapshot { node: node.seq, sizes: sizes.into_iter().cloned().collect(), rows }
    }

    fn owner_snapshot(&self, owner: &Owner) -> OwnerSnapshot {
        match owner {
            Owner::App { unit: Some(unit), .. } => {
                OwnerSnapshot::Unit(self.requests[unit.request].seq, unit.index)
            }
            Owner::App { app, unit: None } => OwnerSnapshot::App(self.apps[*app].seq),
            Owner::Unregistered(app) => OwnerSnapshot::Unregistered(app.clone()),
            Owner::Rejected(app) => OwnerSnapshot::Rejected(app.clone()),
        }
    }

    fn claim_snapshot(&self, claim: &Claim) -> ClaimSnapshot {
        ClaimSnapshot {
            id: claim.id,
            seq: claim.seq,
            plan: claim.plan,
            made_at: claim.made_at,
            warned_at: claim.warned_at,
            kill_at: claim.kill_at,
            due: claim.due,
            request: self.requests[claim.request].seq,
            is_for_gang: claim.is_for_gang,
            holds: self.holds_snapshot(&claim.holds),
            choice: claim.choice,
            preemptions: claim.preemptions.clone(),
        }
    }
}

fn node_snapshot(node: &Node) -> NodeSnapshot {
    NodeSnapshot {
        id: node.id.clone(),
        seq: node.seq,
        joined_at: node.joined_at,
        rack: node.rack.clone(),
        beat: node.beat.clone(),
        capacity: node.capacity.named.clone(),
        labels: node.labels.clone(),
        interval: node.interval,
        instance: node.instance.clone(),
        address: node.address.clone(),
        unresponsive: node.unresponsive,
    }
}

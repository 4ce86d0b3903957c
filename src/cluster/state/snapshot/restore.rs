//! Builds a state from the pieces of its snapshot.

use imbl::OrdMap;

use super::format::{
    AppSnapshot, ClaimSnapshot, ContainerRow, ContainersSnapshot, DEFAULT_DETAILS, Header,
    HoldSnapshot, NodeSnapshot, OwnerSnapshot, Piece, PieceData, RequestSnapshot,
    ReservationSnapshot,
};
use crate::cluster::log::Blocked;
use crate::cluster::state::apply::{ApplyResult, Inconsistent, missing};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{
    Claim, Container, Gang, Hold, Holds, Load, Node, Owner, QueueKey, Request, RequestKey,
    Reservation, Unit,
};
use crate::cluster::types::{Seq, Time};

#[derive(Default)]
pub struct Restore {
    cluster: Cluster,
    requests: OrdMap<Seq, RequestKey>,
}

fn key_by_seq<K: Copy>(kind: &str, keys: &OrdMap<Seq, K>, seq: Seq) -> Result<K, Inconsistent> {
    keys.get(&seq).copied().ok_or_else(|| missing(kind, format_args!("from event {seq}")))
}

impl Restore {
    /// Adds the next piece. After an error the restore must be discarded.
    pub fn add(&mut self, Piece(data): Piece) -> ApplyResult {
        match data {
            PieceData::Header(header) => self.restore_header(header)?,
            PieceData::QueueClocks(name, clocks) => {
                let queue = self.require_queue(&name)?;
                self.cluster.queues[queue].clocks = clocks;
            }
            PieceData::QueueHistory(name, history) => {
                let queue = self.require_queue(&name)?;
                self.cluster.queues[queue].history = history;
            }
            PieceData::Retired(name, at, history) => {
                self.cluster.retired_histories.insert(&name, at, history)
            }
            PieceData::GivenUp(id, at, size) => self.cluster.given_up.insert(&id, at, size),
            PieceData::Departed(id, at, rack) => self.cluster.departed_racks.insert(&id, at, rack),
            PieceData::Cordon(node, cordoned) => _ = self.cluster.cordons.insert(node, cordoned),
            PieceData::RecentVictims(at, count) => {
                _ = self.cluster.recent_victims.insert(at, count)
            }
            PieceData::Meter(meter) => _ = self.cluster.meters.insert(meter.account.clone(), meter),
            PieceData::Node(node) => self.restore_node(node),
            PieceData::App(app) => self.restore_app(*app)?,
            PieceData::Request(request) => self.restore_request(request)?,
            PieceData::Containers(containers) => self.restore_containers(containers)?,
            PieceData::Claim(claim) => self.restore_claim(claim)?,
            PieceData::Reservation(reservation) => self.restore_reservation(reservation)?,
            PieceData::Preemption(record) => _ = self.cluster.preemptions.insert(record.id, record),
            PieceData::Blocked(since, Blocked { app, request, reason }) => {
                self.cluster.blocked.insert((app, request), (since, reason));
                self.cluster.blockings.entry(since).or_default().standing += 1;
            }
            PieceData::Class(seq, logged) => {
                let blocking = self.cluster.blockings.get_mut(&seq);
                blocking.ok_or_else(|| missing("block from event", seq))?.logged = logged;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Cluster {
        self.cluster
    }

    fn restore_header(&mut self, header: Header) -> ApplyResult {
        let Header {
            seq,
            now,
            config,
            config_version,
            defaults,
            rules,
            config_file,
            on_demand,
            dimensions,
            protected,
        } = header;
        let on_demand = on_demand.into_iter().collect();
        let tree = config
            .tree_with(&defaults, &on_demand)
            .map_err(|refusal| Inconsistent(refusal.to_string()))?;
        self.cluster = Cluster {
            seq,
            now,
            config,
            config_version,
            defaults,
            rules,
            config_file,
            on_demand,
            dimensions,
            protected,
            ..Cluster::default()
        };
        self.cluster.set_tree(tree);
        Ok(())
    }

    fn require_queue(&self, name: &str) -> Result<QueueKey, Inconsistent> {
        self.cluster.queue_key(name).ok_or_else(|| missing("queue", name))
    }

    fn restore_node(&mut self, snapshot: NodeSnapshot) {
        let node = Node {
            capacity: self.cluster.shared_size(&snapshot.capacity),
            cordoned: self.cluster.cordons.contains_key(&snapshot.id),
            id: snapshot.id,
            seq: snapshot.seq,
            joined_at: snapshot.joined_at,
            rack: snapshot.rack,
            labels: snapshot.labels,
            interval: snapshot.interval,
            instance: snapshot.instance,
            address: snapshot.address,
            unresponsive: snapshot.unresponsive,
            reserved_for: None,
            beat: snapshot.beat,
            load: Load::default(),
            containers: Vec::new(),
            claims: 0,
        };
        self.cluster.insert_node(node);
    }

    fn restore_app(&mut self, snapshot: AppSnapshot) -> ApplyResult {
        let AppSnapshot {
            id,
            seq,
            registered_at,
            spec,
            queue,
            held,
            awaits,
            finished,
            tally,
            clocks,
            backoff,
            gang,
        } = snapshot;
        let queue = self.require_queue(&queue)?;
        let key = self.cluster.insert_app(&id, seq, registered_at, &spec, queue, held);
        self.cluster.edit_app(key, |app| app.finished = finished);
        self.cluster.apps[key].tally = tally;
        self.cluster.set_awaited(key, awaits.into_iter().collect());
        self.cluster.apps[key].backoff = backoff;
        let gang = gang.map(|(phase, started)| Gang { phase, started, ..Gang::default() });
        self.cluster.apps[key].gang = gang.map(Box::new);
        self.cluster.set_app_clocks(key, clocks);
        Ok(())
    }

    fn restore_request(&mut self, snapshot: RequestSnapshot) -> ApplyResult {
        let RequestSnapshot { id, seq, made_at, spec, issued, returned, .. } = snapshot;
        let app = key_by_seq("app", &self.cluster.index.apps, snapshot.app)?;
        let ask = self.cluster.shared_size(&spec.resources);
        let returned_members = returned.iter().filter(|&&index| index < spec.min_count).count();
        let key = self.cluster.insert_request(Request {
            time_limit: snapshot.time_limit,
            unissued_members: spec.min_count.saturating_sub(issued) + returned_members as u32,
            issued,
            returned: returned.into_iter().collect(),
            lost: snapshot.lost.into_iter().collect(),
            withdrawn: snapshot.withdrawn,
            waited: snapshot.waited,
            ..Request::new(id, (seq, made_at), app, spec, ask)
        });
        self.requests.insert(seq, key);
        let parts = self.cluster.apps[app].gang.as_ref().map(|gang| gang.requests.clone());
        for part in parts.filter(|parts| parts.contains(&key)).unwrap_or_default() {
            self.cluster.confine(part);
        }
        Ok(())
    }

    fn restore_containers(
        &mut self,
        ContainersSnapshot { node, sizes, rows }: ContainersSnapshot,
    ) -> ApplyResult {
        let node = key_by_seq("node", &self.cluster.index.nodes, node)?;
        let sizes: Vec<_> = sizes.iter().map(|size| self.cluster.shared_size(size)).collect();
        self.cluster.nodes[node].containers.reserve_exact(rows.len());
        for ContainerRow(id, seq, owner, size, started_at, details) in rows {
            let state = details.unwrap_or(DEFAULT_DETAILS);
            let size = sizes.get(size).ok_or_else(|| missing("size", size))?.clone();
            let owner = self.restore_owner(owner)?;
            let started_at = Time::from_millis(started_at);
            let container = Container {
                master: state.master,
                at_stake_since: state.at_stake_since.unwrap_or(started_at),
                reported_checkpoint: state.reported_checkpoint,
                won_by_preemption: state.won_by_preemption,
                protected: state.protected,
                reported: state.reported,
                phase: state.phase,
                ..Container::new(id, seq, owner, size, started_at)
            };
            self.cluster.insert_container(node, container)?;
        }
        Ok(())
    }

    fn restore_owner(&self, snapshot: OwnerSnapshot) -> Result<Owner, Inconsistent> {
        Ok(match snapshot {
            OwnerSnapshot::Unit(request, index) => {
                let request = key_by_seq("request", &self.requests, request)?;
                let app = self.cluster.requests[request].app;
                Owner::App { app, unit: Some(Unit { request, index }) }
            }
            OwnerSnapshot::App(app) => {
                Owner::App { app: key_by_seq("app", &self.cluster.index.apps, app)?, unit: None }
            }
            OwnerSnapshot::Unregistered(app) => Owner::Unregistered(app),
            OwnerSnapshot::Rejected(app) => Owner::Rejected(app),
        })
    }

    fn restore_reservation(&mut self, snapshot: ReservationSnapshot) -> ApplyResult {
        self.cluster.insert_reservation(Reservation {
            request: key_by_seq("request", &self.requests, snapshot.request)?,
            is_for_gang: snapshot.is_for_gang,
            holds: self.restore_holds(&snapshot.holds)?,
            made_at: snapshot.made_at,
            progress_at: snapshot.progress_at,
            served: snapshot.served,
        })
    }

    fn restore_holds(&self, holds: &[HoldSnapshot]) -> Result<Holds, Inconsistent> {
        let hold = |&HoldSnapshot(request, node): &HoldSnapshot| {
            let request = key_by_seq("request", &self.requests, request)?;
            let node = key_by_seq("node", &self.cluster.index.nodes, node)?;
            Ok(Hold { request, node, ask: self.cluster.requests[request].ask.clone() })
        };
        holds.iter().map(hold).collect()
    }

    fn restore_claim(&mut self, snapshot: ClaimSnapshot) -> ApplyResult {
        let request = key_by_seq("request", &self.requests, snapshot.request)?;
        self.cluster.insert_claim(Claim {
            id: snapshot.id,
            seq: snapshot.seq,
            plan: snapshot.plan,
            made_at: snapshot.made_at,
            warned_at: snapshot.warned_at,
            kill_at: snapshot.kill_at,
            due: snapshot.due,
            app: self.cluster.requests[request].app,
            request,
            is_for_gang: snapshot.is_for_gang,
            holds: self.restore_holds(&snapshot.holds)?,
            choice: snapshot.choice,
            preemptions: snapshot.preemptions,
        });
        Ok(())
    }
}

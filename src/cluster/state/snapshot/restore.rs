//! Building a state from the pieces of its image.

use imbl::OrdMap;

use super::format::{
    AppSnapshot, ClaimSnapshot, ContainerRow, ContainersSnapshot, Content, Header, NodeSnapshot,
    OwnerSnapshot, Piece, RequestSnapshot, ReservationSnapshot, USUAL,
};
use crate::cluster::log::Blocked;
use crate::cluster::state::apply::{Applied, Inconsistent, missing};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{
    Claim, Container, Load, Node, Owner, QueueKey, Request, RequestKey, Reservation, Unit,
};
use crate::cluster::types::{Seq, Time};

#[derive(Default)]
pub struct Restore {
    cluster: Cluster,
    requests: OrdMap<Seq, RequestKey>,
}

fn known<K: Copy>(kind: &str, keys: &OrdMap<Seq, K>, seq: Seq) -> Result<K, Inconsistent> {
    keys.get(&seq).copied().ok_or_else(|| missing(kind, format_args!("from event {seq}")))
}

impl Restore {
    /// Takes the next piece. After an error the restore is of no further use.
    pub fn add(&mut self, Piece(content): Piece) -> Applied {
        match content {
            Content::Header(header) => self.header(header)?,
            Content::QueueClocks(name, clocks) => {
                let queue = self.queue(&name)?;
                self.cluster.queues[queue].clocks = clocks;
            }
            Content::QueueHistory(name, history) => {
                let queue = self.queue(&name)?;
                self.cluster.queues[queue].history = history;
            }
            Content::Retired(name, at, history) => self.cluster.retired.insert(&name, at, history),
            Content::GivenUp(id, at, size) => self.cluster.given_up.insert(&id, at, size),
            Content::Departed(id, at, rack) => self.cluster.departed.insert(&id, at, rack),
            Content::Cordon(node, cordoned) => _ = self.cluster.cordons.insert(node, cordoned),
            Content::RecentVictims(at, count) => _ = self.cluster.recent_victims.insert(at, count),
            Content::Node(node) => self.node(node),
            Content::App(app) => self.app(app)?,
            Content::Request(request) => self.request(request)?,
            Content::Containers(containers) => self.containers(containers)?,
            Content::Claim(claim) => self.claim(claim)?,
            Content::Reservation(reservation) => self.reservation(reservation)?,
            Content::Preemption(record) => _ = self.cluster.preemptions.insert(record.id, record),
            Content::Blocked(since, Blocked { app, request, reason }) => {
                self.cluster.blocked.insert((app, request), (since, reason));
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Cluster {
        self.cluster
    }

    fn header(&mut self, header: Header) -> Applied {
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

    fn queue(&self, name: &str) -> Result<QueueKey, Inconsistent> {
        self.cluster.queue_key(name).ok_or_else(|| missing("queue", name))
    }

    fn node(&mut self, snapshot: NodeSnapshot) {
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
            unresponsive: snapshot.unresponsive,
            reserved_for: None,
            beat: snapshot.beat,
            load: Load::default(),
            containers: Vec::new(),
            claims: 0,
        };
        self.cluster.insert_node(node);
    }

    fn app(&mut self, snapshot: AppSnapshot) -> Applied {
        let AppSnapshot { id, seq, registered_at, spec, queue, held, finished, clocks, backoff } =
            snapshot;
        let queue = self.queue(&queue)?;
        let key = self.cluster.insert_app(&id, seq, registered_at, &spec, queue);
        self.cluster.edit_app(key, |app| (app.held, app.finished) = (held, finished));
        self.cluster.apps[key].backoff = backoff;
        self.cluster.set_app_clocks(key, clocks);
        Ok(())
    }

    fn request(&mut self, snapshot: RequestSnapshot) -> Applied {
        let RequestSnapshot {
            id,
            seq,
            made_at,
            app,
            spec,
            issued,
            returned,
            lost,
            withdrawn,
            waited,
        } = snapshot;
        let request = Request {
            id,
            seq,
            made_at,
            app: known("app", &self.cluster.index.apps, app)?,
            ask: self.cluster.shared_size(&spec.resources),
            spec,
            issued,
            returned: returned.into_iter().collect(),
            lost: lost.into_iter().collect(),
            withdrawn,
            waiting: false,
            waited,
            claims: 0,
        };
        self.requests.insert(seq, self.cluster.insert_request(request));
        Ok(())
    }

    fn containers(
        &mut self,
        ContainersSnapshot { node, sizes, rows }: ContainersSnapshot,
    ) -> Applied {
        let node = known("node", &self.cluster.index.nodes, node)?;
        let sizes: Vec<_> = sizes.iter().map(|size| self.cluster.shared_size(size)).collect();
        self.cluster.nodes[node].containers.reserve_exact(rows.len());
        for ContainerRow(id, seq, owner, size, started_at, unusual) in rows {
            let state = unusual.unwrap_or(USUAL);
            let size = sizes.get(size).ok_or_else(|| missing("size", size))?.clone();
            let (owner, started_at) = (self.owner(owner)?, Time::from_millis(started_at));
            let container = Container {
                master: state.master,
                at_stake_since: state.at_stake_since.unwrap_or(started_at),
                reported_checkpoint: state.reported_checkpoint,
                won_by_preemption: state.won_by_preemption,
                reported: state.reported,
                phase: state.phase,
                ..Container::new(id, seq, owner, size, started_at)
            };
            self.cluster.insert_container(node, container)?;
        }
        Ok(())
    }

    fn owner(&self, snapshot: OwnerSnapshot) -> Result<Owner, Inconsistent> {
        Ok(match snapshot {
            OwnerSnapshot::Unit(request, index) => {
                let request = known("request", &self.requests, request)?;
                let app = self.cluster.requests[request].app;
                Owner::App { app, unit: Some(Unit { request, index }) }
            }
            OwnerSnapshot::App(app) => {
                Owner::App { app: known("app", &self.cluster.index.apps, app)?, unit: None }
            }
            OwnerSnapshot::Unregistered(app) => Owner::Unregistered(app),
            OwnerSnapshot::Rejected(app) => Owner::Rejected(app),
        })
    }

    fn reservation(&mut self, snapshot: ReservationSnapshot) -> Applied {
        let ReservationSnapshot { request, node, made_at, progress_at, served } = snapshot;
        let request = known("request", &self.requests, request)?;
        let node = known("node", &self.cluster.index.nodes, node)?;
        self.cluster.insert_reservation(Reservation { request, node, made_at, progress_at, served })
    }

    fn claim(&mut self, snapshot: ClaimSnapshot) -> Applied {
        let request = known("request", &self.requests, snapshot.request)?;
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
            node: known("node", &self.cluster.index.nodes, snapshot.node)?,
            ask: self.cluster.requests[request].ask.clone(),
            choice: snapshot.choice,
            preemptions: snapshot.preemptions,
        });
        Ok(())
    }
}

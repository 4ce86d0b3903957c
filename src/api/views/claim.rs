//! Room that is held for a request, or that would have been.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::api::Scope;
use crate::cluster::{
    Advice, Claim, Cluster, Hold, Name, Reservation, Resources, Seq, Time, Totals, room_by_node,
};
use crate::explain::sentence::WITHHELD;
use crate::planner;

/// Room held for one pending unit, or for a whole gang.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Claim)]
pub struct ClaimView {
    pub id: Uuid,
    pub plan: Uuid,
    pub app: Name,
    /// For a gang, this is its lead.
    pub request: Name,
    /// The first of `nodes`.
    pub node: Name,
    pub nodes: Vec<Name>,
    /// How many members it is for. Null unless it is for a gang.
    pub members: Option<u32>,
    /// What it holds on all of its nodes together.
    pub resources: Resources,
    pub made_at: Time,
    pub kill_at: Time,
    /// One for each victim.
    pub preemptions: Vec<Uuid>,
}

impl ClaimView {
    pub fn new(cluster: &Cluster, claim: &Claim) -> Self {
        Self {
            id: claim.id,
            plan: claim.plan,
            app: cluster.apps[claim.app].id.clone(),
            request: cluster.requests[claim.request].id.clone(),
            node: cluster.nodes[claim.node()].id.clone(),
            nodes: nodes_of(cluster, &claim.holds),
            members: claim.is_for_gang.then_some(claim.holds.len() as u32),
            resources: sum_of(&claim.holds),
            made_at: claim.made_at,
            kill_at: claim.kill_at,
            preemptions: claim.preemptions.clone(),
        }
    }
}

fn nodes_of(cluster: &Cluster, holds: &[Hold]) -> Vec<Name> {
    room_by_node(holds).into_iter().map(|(node, _)| cluster.nodes[node].id.clone()).collect()
}

fn sum_of(holds: &[Hold]) -> Resources {
    let mut sums = Totals::new();
    for (name, amount) in holds.iter().flat_map(|hold| hold.ask.named.iter()) {
        *sums.entry(name.clone()).or_default() += amount;
    }
    sums.into_iter().collect()
}

/// The nodes that take nothing but backfill until one unit of a starved request, or a gang, fits.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Reservation)]
pub struct ReservationView {
    /// The first of `nodes`. In a node's `reserved_for` it is that node.
    pub node: Name,
    /// It is left out of a node's `reserved_for`, where each node would repeat all the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Name>,
    pub app: Name,
    pub queue: Name,
    /// For a gang, this is its lead.
    pub request: Name,
    /// How many members it is for. Null unless it is for a gang.
    pub members: Option<u32>,
    /// What it needs on all of its nodes together.
    pub resources: Resources,
    pub since: Time,
    /// The time by which it will fit. Null unless enough of what is in its way is due to end.
    pub starts_at: Option<Time>,
    /// When it is given up, unless something ends on its nodes first. Null for never.
    pub lapses_at: Option<Time>,
}

impl ReservationView {
    pub fn new(cluster: &Cluster, reservation: &Reservation, now: Time) -> Self {
        let request = &cluster.requests[reservation.request];
        let app = &cluster.apps[request.app];
        Self {
            node: cluster.nodes[reservation.node()].id.clone(),
            nodes: nodes_of(cluster, &reservation.holds),
            app: app.id.clone(),
            queue: app.spec.queue.clone(),
            request: request.id.clone(),
            members: reservation.is_for_gang.then_some(reservation.holds.len() as u32),
            resources: sum_of(&reservation.holds),
            since: reservation.made_at,
            starts_at: planner::starts_at(cluster, reservation, now),
            lapses_at: planner::lapses_at(cluster, reservation),
        }
    }

    /// Withholds the names that another tenant chose.
    pub fn seen_from(mut self, scope: &Scope) -> Self {
        if !scope.covers(&self.queue) {
            (self.app, self.request) = (Name::known(WITHHELD), Name::known(WITHHELD));
            self.queue = scope.queue_name(&self.queue);
        }
        self
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = LoggedAdvice)]
pub struct AdviceView {
    /// Its `preemption_advised` event.
    #[schema(value_type = u64)]
    pub seq: Seq,
    pub at: Time,
    #[serde(flatten)]
    pub advice: Advice,
}

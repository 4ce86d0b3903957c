//! Room that is held for a request, or that would have been.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::api::Scope;
use crate::cluster::{Advice, Claim, Cluster, Name, Reservation, Resources, Seq, Time};
use crate::explain::sentence::WITHHELD;
use crate::planner;

/// Room held on a node for one pending unit.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Claim)]
pub struct ClaimView {
    pub id: Uuid,
    pub plan: Uuid,
    pub app: Name,
    pub request: Name,
    pub node: Name,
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
            resources: claim.holds[0].ask.named.clone(),
            made_at: claim.made_at,
            kill_at: claim.kill_at,
            preemptions: claim.preemptions.clone(),
        }
    }
}

/// A node on which nothing else is placed until one unit of a starved request fits.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Reservation)]
pub struct ReservationView {
    pub node: Name,
    pub app: Name,
    pub queue: Name,
    pub request: Name,
    pub resources: Resources,
    pub since: Time,
    /// When it is given up, unless something ends on the node first. Null for never.
    pub lapses_at: Option<Time>,
}

impl ReservationView {
    pub fn new(cluster: &Cluster, reservation: &Reservation) -> Self {
        let request = &cluster.requests[reservation.request];
        let app = &cluster.apps[request.app];
        Self {
            node: cluster.nodes[reservation.node()].id.clone(),
            app: app.id.clone(),
            queue: app.spec.queue.clone(),
            request: request.id.clone(),
            resources: request.spec.resources.clone(),
            since: reservation.made_at,
            lapses_at: planner::lapses_at(cluster, reservation),
        }
    }

    /// Withholds the names that another tenant chose.
    pub fn seen_from(mut self, scope: &Scope) -> Self {
        if !scope.covers(&self.queue) {
            (self.app, self.request) = (Name::known(WITHHELD), Name::known(WITHHELD));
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

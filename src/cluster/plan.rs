//! The summary of a cycle's events that callers see.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::log::event::{Event, Member};
use super::log::{Advice, Blocked, Preemption, ProtectedQueue};
use super::state::Cluster;
use super::types::{Name, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    /// The plan can be fetched by this id only if it decided something and was not a dry run.
    pub id: Uuid,
    pub at: Time,
    /// The containers that were placed, including those that grant a claim.
    pub placements: Vec<Placement>,
    pub claims: Vec<PlannedClaim>,
    /// One for each victim of `claims`.
    pub preemptions: Vec<Preemption>,
    /// The starved, waiting requests that were passed over: the first 1,000, by app and request.
    pub blocked: Vec<Blocked>,
    /// How many there were in all. `GET /v1/plans/{plan}/blocked` lists them.
    pub blocked_count: usize,
    /// With `observe_only`, the claims that this cycle was the first to find.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<Advice>,
    /// While a request is blocked, the leaves over their fair share that may not be preempted.
    pub protected: Vec<ProtectedQueue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Placement {
    pub container: Name,
    pub app: Name,
    pub request: Name,
    pub index: u32,
    pub node: Name,
    /// The claim that this grants, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<Uuid>,
}

/// Room held for one pending unit, or for a whole gang.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlannedClaim {
    pub id: Uuid,
    pub app: Name,
    pub request: Name,
    /// The node of its unit, or of a gang's first member.
    pub node: Name,
    /// Every member, if it is for a gang.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
    /// When the grace of its victims ends.
    pub kill_at: Time,
}

impl Plan {
    /// A plan lists at most this many blocked requests.
    pub const MOST_BLOCKED: usize = 1_000;

    pub fn empty(id: Uuid, at: Time) -> Self {
        let (placements, claims, preemptions, blocked, advice, protected) = Default::default();
        Self {
            id,
            at,
            placements,
            claims,
            preemptions,
            blocked,
            blocked_count: 0,
            advice,
            protected,
        }
    }

    /// Fills in `blocked` from the state after the plan. A cycle leaves that to whoever shows its
    /// plan, since most plans are never looked at.
    pub fn list_blocked(&mut self, after: &Cluster) {
        self.blocked = after.blocked.iter().take(Self::MOST_BLOCKED).map(Blocked::from).collect();
        self.blocked_count = after.blocked.len();
    }

    /// Adds the plan of the next cycle. The id is that of the first to place or to claim.
    pub fn append(&mut self, next: Self) {
        if self.placements.is_empty() && self.claims.is_empty() {
            (self.id, self.at) = (next.id, next.at);
        }
        self.placements.extend(next.placements);
        self.claims.extend(next.claims);
        self.preemptions.extend(next.preemptions);
        self.advice.extend(next.advice);
        (self.blocked, self.blocked_count) = (next.blocked, next.blocked_count);
        self.protected = next.protected;
    }

    /// Adds one event of the plan's cycle to the plan.
    pub fn include(&mut self, event: &Event) {
        match event {
            Event::ContainerPlaced(placed) => self.placements.push(Placement {
                container: placed.container.clone(),
                app: placed.app.clone(),
                request: placed.request.clone(),
                index: placed.index,
                node: placed.node.clone(),
                claim: placed.claim,
            }),
            Event::ClaimMade(made) => self.claims.push(PlannedClaim {
                id: made.claim,
                app: made.app.clone(),
                request: made.request.clone(),
                node: made.node.clone(),
                members: made.members.clone(),
                kill_at: made.kill_at,
            }),
            Event::PreemptionAdvised(advice) => self.advice.push(Advice::clone(advice)),
            Event::PlanMade(made) => self.protected.clone_from(&made.protected),
            _ => {}
        }
    }
}

//! An app's gang.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::{Cluster, Gang, GangPhase, Name, words};

words! {
    /// A gang that is `stopping` is then `pending` again, or has `ended`.
    GangState {
        Pending = "pending",
        Running = "running",
        Stopping = "stopping",
        Ended = "ended",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Gang)]
pub struct GangView {
    pub state: GangState,
    /// How many units start together.
    pub members: u32,
    /// Whether a claim holds room for all of them.
    pub claimed: bool,
    /// Whether it has reserved nodes.
    pub reserved: bool,
    /// The address of the node of rank 0, once it has started.
    pub master_addr: Option<Name>,
    pub master_port: Option<u16>,
    /// The rack or the label's value that `locality.same` keeps it in, once it has started.
    pub domain: Option<Name>,
}

impl GangView {
    pub fn new(cluster: &Cluster, gang: &Gang) -> Self {
        let parts = gang.requests.iter().map(|&part| &cluster.requests[part]);
        let parts = parts.filter(|part| !part.was_withdrawn_from_gang());
        let lead = gang.lead().map(|lead| &cluster.requests[lead]);
        let started = gang.started.as_deref();
        Self {
            state: match gang.phase {
                GangPhase::Pending => GangState::Pending,
                GangPhase::Running => GangState::Running,
                GangPhase::Stopping(_) => GangState::Stopping,
                GangPhase::Ended => GangState::Ended,
            },
            members: parts.map(|part| part.spec.min_count).sum(),
            claimed: lead.is_some_and(|lead| lead.claims > 0),
            reserved: lead.is_some_and(|lead| cluster.reservation(lead).is_some()),
            master_addr: started.and_then(|it| it.peers.first().cloned()),
            master_port: started.map(|it| it.port),
            domain: started.and_then(|it| it.domain.clone()),
        }
    }
}

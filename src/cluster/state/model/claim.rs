//! The two ways in which room on a node is kept for a pending unit or gang.

use std::sync::Arc;

use smallvec::SmallVec;
use uuid::Uuid;

use super::keys::{AppKey, NodeKey, RequestKey};
use crate::cluster::log::Choice;
use crate::cluster::types::{Amounts, Seq, Size, Time};

/// The room of one unit on one node.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub request: RequestKey,
    pub node: NodeKey,
    pub ask: Arc<Size>,
}

/// There is one for a single unit, and one for each member of a gang.
pub type Holds = SmallVec<[Hold; 1]>;

/// The sum of the asks on each node, in the order in which the nodes first appear.
pub fn room_by_node(holds: &[Hold]) -> Vec<(NodeKey, Amounts)> {
    let mut rooms = Vec::new();
    let mut positions = foldhash::HashMap::default();
    for hold in holds {
        let position = *positions.entry(hold.node).or_insert_with(|| {
            rooms.push((hold.node, Amounts::default()));
            rooms.len() - 1
        });
        rooms[position].1 += &hold.ask;
    }
    rooms
}

/// Room that is held for one pending unit, or for a whole gang, while its victims leave.
#[derive(Clone, Debug)]
pub struct Claim {
    pub id: Uuid,
    /// The event that made it.
    pub seq: Seq,
    pub plan: Uuid,
    pub made_at: Time,
    /// When it was made, or its grace was last extended.
    pub warned_at: Time,
    pub kill_at: Time,
    /// Whether its deadline has come and its kill is ordered.
    pub due: bool,
    pub app: AppKey,
    /// The request of its unit, or the lead of its gang.
    pub request: RequestKey,
    pub is_for_gang: bool,
    pub holds: Holds,
    pub choice: Choice,
    /// There is one preemption for each victim, including those that have left.
    pub preemptions: Vec<Uuid>,
}

impl Claim {
    /// The node of its first unit, under which its events are filed.
    pub fn node(&self) -> NodeKey {
        self.holds[0].node
    }
}

/// The nodes that are kept for one unit, or for a whole gang, until that fits.
#[derive(Clone, Debug)]
pub struct Reservation {
    /// The request of its unit, or the lead of its gang.
    pub request: RequestKey,
    pub is_for_gang: bool,
    pub holds: Holds,
    pub made_at: Time,
    /// When a resource that it needs was last freed on one of its nodes.
    pub progress_at: Time,
    /// Whether it has been placed or claimed for, anywhere.
    pub served: bool,
}

impl Reservation {
    /// The node of its first unit, under which its events are filed.
    pub fn node(&self) -> NodeKey {
        self.holds[0].node
    }

    /// Each of its nodes, with what it needs there.
    pub fn rooms(&self) -> Vec<(NodeKey, Amounts)> {
        room_by_node(&self.holds)
    }
}

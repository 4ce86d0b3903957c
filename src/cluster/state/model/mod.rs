//! The things that a cluster is made of, one to a file. They refer to each other by the keys in
//! `keys`.

mod app;
mod blocking;
mod claim;
mod container;
mod entity;
mod footprint;
mod gang;
mod history;
mod keys;
mod need;
mod node;
mod peers;
mod queue;
mod request;
mod shares;
mod tally;

pub use self::app::{App, Backoff};
pub use self::blocking::{Blocking, LoggedAs};
pub use self::claim::{Claim, Hold, Holds, Reservation, room_by_node};
pub use self::container::{Container, KillState, Owner, Phase, Unit};
pub use self::entity::{Clocks, Entity, Load};
pub use self::footprint::Footprint;
pub use self::gang::{AlikeGangs, Fate, Gang, GangDemand, GangPhase, GangShape, Role};
pub use self::history::History;
pub use self::keys::{AppKey, NeedKey, NodeKey, PeersKey, QueueKey, RequestKey};
pub use self::need::{Need, NeedTerms, Pool, PoolNodes, Watch};
pub use self::node::{Cordoned, Node};
pub use self::peers::{Peers, ShareTerms};
pub use self::queue::Queue;
pub use self::request::{Request, WaitHistory};
pub use self::shares::{QueueShares, ShareThreshold, Shares};
pub use self::tally::Tally;

//! The types that the REST API sends and receives, for the server and the client alike.

mod absent_resources;
mod app;
mod at;
mod claim;
mod container;
mod mirror;
mod node;
mod plan;
mod queue;
mod scope;
mod verification;

pub use self::absent_resources::{AbsentResource, absent_resources};
pub use self::app::{AppState, AppView, RequestView};
pub use self::at::At;
pub use self::claim::{AdviceView, ClaimView, ReservationView};
pub use self::container::{ContainerState, ContainerView};
pub use self::mirror::MirrorStatus;
pub use self::node::{CordonView, NodeView};
pub use self::plan::PlanReply;
pub use self::queue::QueueView;
pub use self::scope::Scope;
pub use self::verification::{Check, Verification};
use crate::cluster::{Amounts, Cluster, Portion, Share, Totals};

fn totals(cluster: &Cluster, amounts: &Amounts) -> Totals {
    cluster.dimensions.totals(amounts, cluster.dimensions.all())
}

fn portion(cluster: &Cluster, share: &Share) -> Portion {
    cluster.dimensions.portion(share, cluster.dimensions.all())
}

//! The state as callers see it.

mod absent_resources;
mod app;
mod claim;
mod container;
mod node;
mod queue;
mod scope;

pub use self::absent_resources::{AbsentResource, absent_resources};
pub use self::app::{AppState, AppView, RequestView};
pub use self::claim::{AdviceView, ClaimView, ReservationView};
pub use self::container::{ContainerState, ContainerView};
pub use self::node::{CordonView, NodeView};
pub use self::queue::QueueView;
pub use self::scope::Scope;
use crate::cluster::{Amounts, Cluster, Portion, Share, Totals};

fn totals(cluster: &Cluster, amounts: &Amounts) -> Totals {
    cluster.dimensions.totals(amounts, cluster.dimensions.all())
}

fn portion(cluster: &Cluster, share: &Share) -> Portion {
    cluster.dimensions.portion(share, cluster.dimensions.all())
}

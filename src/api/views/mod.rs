//! The cluster's objects as replies show them, each built from the state or from a stored row.

mod amounts;
mod app;
mod claim;
mod container;
mod event;
mod gang;
mod node;
mod queue;

pub use self::app::{AppState, AppView, RequestView};
pub use self::claim::{AdviceView, ClaimView, ReservationView};
pub use self::container::{ContainerState, ContainerView};
pub use self::event::EventView;
pub use self::gang::{GangState, GangView};
pub use self::node::{CordonView, NodeView, NodeViews};
pub use self::queue::QueueView;

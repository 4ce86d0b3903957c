//! What the cluster's objects mean to the service: apps, requests, heartbeats and protection.

mod app;
mod constraints;
mod demand;
mod fits;
pub mod gangs;
mod protection;
mod report;

pub use self::app::{Workload, default_config};
pub use self::demand::{Demand, Want};
pub use self::protection::{Leaving, Protection};
pub use self::report::{ADAPTER_LABEL, container, cordon, has_room, heartbeat, is_our_cordon};

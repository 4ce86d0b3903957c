//! Recorded workloads, simulated nodes to run them on, and the simulator. Nothing here speaks HTTP
//! or reads a clock, so the same jobs and nodes can drive the service or a planner in process.

mod attempts;
pub mod export;
mod figures;
pub mod fleet;
mod gauges;
mod node;
mod run;
mod scenario;
mod setup;
pub mod show;
mod time;
pub mod trace;
mod workload;

pub use self::figures::Summary;
pub use self::node::Node;
pub use self::run::Outcome;
pub use self::scenario::{Placing, Scenario};
pub use self::setup::Stage;
use self::time::START;
pub use self::time::{Moment, parse_date, round_up};
use self::workload::Part;
pub use self::workload::{Job, gpus, queue_for_each_tenant, request};
pub use crate::support::input::amounts::GPU;

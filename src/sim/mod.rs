//! Recorded workloads, simulated nodes to run them on, and the simulator. Nothing here speaks HTTP
//! or reads a clock, so the same jobs and nodes can drive the service or a planner in process.

mod attempts;
pub mod export;
mod figures;
pub mod fleet;
mod gauges;
mod inputs;
mod misfits;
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
pub use self::run::RunResult;
pub use self::scenario::{QueueMapping, Scenario};
pub use self::setup::{Assumptions, Setup};
use self::time::START;
pub use self::time::{TraceTime, round_up};
use self::workload::{Recorded, UnitGroup};
pub use self::workload::{TraceJob, gpus, queue_for_each_tenant, request};
pub use crate::support::input::amounts::GPU;

//! Every bound on what callers may send. `docs/reference/api.md` lists them for users.
//!
//! `AMOUNT * (CONTAINERS + NODES)` is below 2^63, so no sum of amounts can overflow.

pub const BODY_BYTES: usize = 4 << 20;
pub const NAME_BYTES: usize = 256;
pub const PAYLOAD_BYTES: usize = 64 << 10;
pub const PAYLOAD_DEPTH: usize = 48;

pub const RESOURCE_NAME_BYTES: usize = 64;
/// The limit applies to one object, and to all the nodes of the cluster together.
pub const RESOURCE_NAMES: usize = 16;
pub const AMOUNT: u64 = 1_000_000_000_000;
pub const PERCENT: f64 = 10_000.0;
pub const LEAST_WEIGHT: f64 = 0.000_001;
pub const WEIGHT: f64 = 1_000_000.0;
pub const PATIENCE: f64 = 1_000.0;
pub const DURATION_DAYS: i64 = 3_650;

pub const QUEUES: usize = 10_000;
/// The depth is counted in levels below `root`.
pub const QUEUE_DEPTH: usize = 32;
pub const PLACEMENT_RULES: usize = 100;
pub const NODES: usize = 100_000;
/// The limit applies to the labels of a node, and to those that a request requires.
pub const LABELS: usize = 64;
pub const APPS: usize = 1_000_000;
pub const REQUESTS_PER_APP: usize = 100_000;
pub const UNITS_PER_REQUEST: u32 = 1_000_000;
/// The limit applies to the nodes, racks and label values of one request together.
pub const LOCALITY_NAMES: usize = 1_000;
pub const CONTAINERS: usize = 5_000_000;
pub const CONTAINERS_PER_NODE: usize = 10_000;

const _: () = assert!((AMOUNT as u128) * ((CONTAINERS + NODES) as u128) < 1 << 63);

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
/// No real node has more of these, even where GPUs and cores are counted in thousandths.
pub const NODE_GPUS: u64 = 20_000;
pub const NODE_VCORES: u64 = 1_000_000;
pub const NODE_MEMORY_MB: u64 = 1_000_000_000;
/// Of any other resource, a node may have this many times the most that another node has.
pub const TIMES_OTHER_NODES: u64 = 100_000;
/// How many resources the containers may hold that no node has.
pub const STRAY_RESOURCE_NAMES: usize = 4;
pub const PERCENT: f64 = 10_000.0;
pub const LEAST_WEIGHT: f64 = 0.000_001;
pub const WEIGHT: f64 = 1_000_000.0;
pub const PATIENCE: f64 = 1_000.0;
pub const DURATION_DAYS: i64 = 3_650;

pub const QUEUES: usize = 10_000;
/// The depth is counted in levels below `root`.
pub const QUEUE_DEPTH: usize = 32;
pub const PLACEMENT_RULES: usize = 1_000;
pub const NODES: usize = 100_000;
/// The limit applies to the labels of a node, and to those that a request requires.
pub const LABELS: usize = 64;
/// These three limits are the whole cluster's. A queue below `root` may have only a part of each.
pub const APPS: usize = 1_000_000;
pub const REQUESTS: usize = 4_000_000;
/// The limit applies to all payloads, localities and dependencies together.
pub const REQUEST_BYTES: usize = 2 << 30;
/// What a name in a locality counts for besides its length, which is about what it takes in memory.
pub const BYTES_PER_NAME: usize = 64;
pub const DEPENDENCIES: usize = 1_000;
pub const REQUESTS_PER_APP: usize = 100_000;
pub const UNITS_PER_REQUEST: u32 = 1_000_000;
/// Each member is told of every other, so the start orders grow with the square of this.
pub const GANG_MEMBERS: u32 = 4_096;
pub const CONTAINER_IDS: usize = GANG_MEMBERS as usize;
pub const GANG_REQUESTS: usize = 64;
/// The limit applies to the nodes, racks and label values of one request together.
pub const LOCALITY_NAMES: usize = 1_000;
pub const CONTAINERS: usize = 5_000_000;
pub const CONTAINERS_PER_NODE: usize = 10_000;

const _: () = assert!((AMOUNT as u128) * ((CONTAINERS + NODES) as u128) < 1 << 63);

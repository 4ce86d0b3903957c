//! The configuration as written, and the settings that each queue inherits from it.
//!
//! `docs/internals/contributing.md` has the steps for adding a setting.

mod global;
mod queue;
pub mod queue_mapping;
mod queue_name;
mod tree;
mod validate;

pub use self::global::{Config, PreemptionConfig, UserConfig};
pub use self::queue::{Defaults, Floor, OnDemand, Policy, QueueConfig, RankBy, Settings};
pub use self::queue_name::{
    DEFAULT_LEAF, ROOT, check_queue_name, full_name, is_within, lineage, parent_of,
};
pub use self::tree::Tree;
pub use self::validate::check_weight;

//! The configuration as written, and the settings that each queue inherits from it.
//!
//! To add a setting:
//!
//! 1. Declare it. A setting of the whole cluster is a field of `Config` or `PreemptionConfig`, in
//!    `global`. One that queues inherit is a line of `inherited_settings!`, in `queue`.
//! 2. Keep old logs meaning what they did, since every configuration is stored in the log. A global
//!    setting's default, or an inherited one's value in `Defaults::default`, must give the
//!    behaviour from before the setting existed.
//! 3. Check its range in `validate`.
//! 4. If it affects decisions, teach the checker too. It works out inheritance for itself, in
//!    `checker/model/read.rs`.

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

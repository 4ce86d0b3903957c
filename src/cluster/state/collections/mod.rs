//! The collections that the state is built of. A clone of each shares its contents with the
//! original.

mod expiring_map;
mod slab;

pub use self::expiring_map::ExpiringMap;
pub use self::slab::{Key, Slab};

/// A hash map for lookups only. Nothing iterates over one, so its order cannot affect a decision.
pub type Lookup<K, V> =
    imbl::GenericHashMap<K, V, foldhash::fast::RandomState, imbl::shared_ptr::DefaultSharedPtr>;

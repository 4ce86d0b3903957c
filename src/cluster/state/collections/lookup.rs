//! The hash map of the state.

/// A hash map for lookups only. Nothing iterates over one, so its order cannot affect a decision.
pub type Lookup<K, V> =
    imbl::GenericHashMap<K, V, foldhash::fast::RandomState, imbl::shared_ptr::DefaultSharedPtr>;

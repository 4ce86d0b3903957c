//! The collections that the state is built of. A clone of each shares its contents with the
//! original.

mod expiring_map;
mod lookup;
mod multimap;
mod slab;

pub use self::expiring_map::ExpiringMap;
pub use self::lookup::Lookup;
pub use self::multimap::Multimap;
pub use self::slab::{Key, Slab};

//! The keys by which rows refer to each other. Each slab has a key type of its own.

use std::fmt;

use crate::cluster::state::collections::Key;

macro_rules! keys {
    ($($key:ident = $table:literal,)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $key(u32);

        impl $key {
            /// The position of the row, for indexing a vector that is kept beside the slab.
            pub fn slot(self) -> usize {
                self.0 as usize
            }
        }

        impl Key for $key {
            fn from_slot(slot: u32) -> Self {
                Self(slot)
            }

            fn slot(self) -> usize {
                self.slot()
            }
        }

        impl fmt::Debug for $key {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "`{} {}`", $table, self.0)
            }
        }
    )*};
}

keys! {
    NodeKey = "Node",
    QueueKey = "Queue",
    AppKey = "App",
    RequestKey = "Request",
    NeedKey = "Need",
    PeersKey = "Peers",
}

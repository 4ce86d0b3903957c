//! The one kind of change that the caches of a cycle must follow.

use crate::cluster::{Amounts, AppKey, NodeKey};

/// A unit or the gang of `app` was placed, or a claim was made for it.
pub struct Allocated<'a> {
    /// The nodes of its units and of its victims.
    pub nodes: &'a [NodeKey],
    /// The app of each victim.
    pub victims: &'a [AppKey],
    pub app: AppKey,
    /// What each entity of `cluster.branch(app, 0)` had settled before.
    pub before: &'a [Amounts],
}

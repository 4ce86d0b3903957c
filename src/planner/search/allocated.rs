//! The one kind of change that the caches of a cycle must follow.

use crate::cluster::{Amounts, AppKey, NodeKey};

/// A unit of `app` was placed on `node`, or a claim was made for it there.
pub struct Allocated<'a> {
    pub node: NodeKey,
    pub app: AppKey,
    /// What each entity of `cluster.branch(app, 0)` had settled before.
    pub before: &'a [Amounts],
}

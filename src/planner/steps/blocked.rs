//! Logging which requests are blocked, and why.

use std::collections::BTreeMap;

use crate::cluster::event::RequestRef;
use crate::cluster::{Blocked, Event, Name, Transaction, WaitReason};

/// The requests whose logged reason no longer holds, by app and request id, each with its new one.
/// A request with none is no longer blocked.
pub type Changes = BTreeMap<(Name, Name), Option<WaitReason>>;

pub fn log_blocked(tx: &mut Transaction, changes: Changes) {
    for ((app, request), reason) in changes {
        tx.record(match reason {
            Some(reason) => Event::RequestBlocked(Blocked { app, request, reason }),
            None => Event::RequestUnblocked(RequestRef { app, request }),
        });
    }
}

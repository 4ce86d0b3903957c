//! What the checker reports.

use std::fmt;

use crate::cluster::Seq;

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// The event at fault or, for something left undone, the last one before it was due.
    pub seq: Seq,
    pub rule: Rule,
    pub text: String,
}

/// The names of the variants appear in messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// An event is out of its place in the cycle, or names something that is not there.
    Sequence,
    /// A container was given up, or called stuck, before its timeout.
    Expiry,
    /// A unit was placed or claimed for although none was pending.
    Demand,
    /// A node was filled past its capacity.
    Capacity,
    /// A queue was taken past its `max`.
    QueueMax,
    /// A limit on running apps, slots, masters or victims was passed.
    Limit,
    /// Room was taken that a claim holds.
    HeldRoom,
    /// Part of a gang was started, claimed for or taken, or its start is recorded wrongly.
    Gang,
    /// A node was reserved against the rules, or its room was taken.
    Reservation,
    /// A unit went to a node that it may not use, or not yet.
    Locality,
    /// The claimant was not starved, or not for the reason recorded.
    Cause,
    /// A starved request claimed where it may not.
    Gate,
    /// A container was taken that may not be a victim.
    Protection,
    /// A victim's app or queue was taken under its floor.
    Floor,
    /// The claimant had not waited long enough for these victims, or was backing off.
    Patience,
    /// The victims are too few, too many, or not on the claim's node.
    JustEnough,
    /// A choice is called optimal, and a cheaper set was legal.
    Choice,
    /// A deadline is wrong, or a kill came without one.
    Kill,
    /// A warning outlived its claim, or a claim its warnings.
    Warning,
    /// A number in the audit trail is not true.
    Record,
    /// A starvation clock in the log is not what the rules call for.
    Clock,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "event {} breaks the rule {:?}: {}", self.seq, self.rule, self.text)
    }
}

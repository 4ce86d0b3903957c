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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// An event is out of its place in the cycle, or names something that is not there.
    Sequence,
    /// A container was given up, or called stuck, before its timeout.
    Expiry,
    /// A unit was served that nobody was waiting for.
    Demand,
    Capacity,
    QueueMax,
    /// A limit on running apps, masters or victims was passed.
    Limit,
    /// Room was taken that a claim holds.
    HeldRoom,
    /// A node was reserved against the rules, or its room was taken.
    Reservation,
    Locality,
    /// The claimant was not starved, or not for the reason recorded.
    Cause,
    /// A starved request claimed where it may not.
    Gate,
    Protection,
    Floor,
    /// The claimant had not waited long enough for these victims, or was backing off.
    Patience,
    /// The victims are too few, too many, or not on the claim's node.
    JustEnough,
    /// A deadline is wrong, or a kill came without one.
    Kill,
    /// A warning outlived its claim, or a claim its warnings.
    Warning,
    /// A number in the audit trail is not true.
    Record,
    Clock,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "event {} breaks the rule {:?}: {}", self.seq, self.rule, self.text)
    }
}

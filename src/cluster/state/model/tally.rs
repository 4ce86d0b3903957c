//! What has become of an app's units so far.

use serde::{Deserialize, Serialize};

use crate::cluster::log::{Ending, UnitCounts};
use crate::cluster::types::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// Whether the app has ever had a container.
    pub has_started: bool,
    /// When its last dependency was met. The time before that is no wait for room.
    pub ready_at: Option<Time>,
    /// The units that have ended for good, but for the members of a gang.
    pub units: UnitCounts,
    /// How many of the cancelled `units` were elastic, which a gang can do without.
    pub cancelled_elastic: u64,
    /// The members that have ended in this attempt of the gang. They run again if it is requeued.
    pub members: UnitCounts,
    /// It is set when the app finishes. Containers that end later change nothing.
    pub ending: Option<Ending>,
}

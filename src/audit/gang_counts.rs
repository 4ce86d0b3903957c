//! How many gangs there are in each state.

use crate::cluster::{Cluster, GangPhase};

#[derive(Default, PartialEq)]
pub struct GangCounts {
    pub pending: u32,
    pub running: u32,
    pub stopping: u32,
}

impl GangCounts {
    pub fn of(cluster: &Cluster) -> Self {
        let mut counts = Self::default();
        let unfinished = cluster.apps.iter().filter(|(_, app)| app.finished.is_none());
        for gang in unfinished.filter_map(|(_, app)| app.gang.as_ref()) {
            match gang.phase {
                // A gang whose requests were all withdrawn waits for nothing.
                GangPhase::Pending => counts.pending += u32::from(gang.demand.is_some()),
                GangPhase::Running => counts.running += 1,
                GangPhase::Stopping(_) => counts.stopping += 1,
                GangPhase::Ended => {}
            }
        }
        counts
    }
}

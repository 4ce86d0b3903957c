//! Whether the unit of a container that ends is pending again.

use crate::cluster::log::{EndCause, KillCause};
use crate::cluster::state::Cluster;
use crate::cluster::state::model::{Container, Fate, Phase};

impl Cluster {
    /// A member of a gang comes back with all the others, once the last of them has ended.
    pub(super) fn is_requeued(
        &self,
        container: &Container,
        cause: EndCause,
        code: Option<i64>,
    ) -> bool {
        let Some(unit) = container.unit() else { return false };
        if matches!(&container.phase, Phase::Killing(kill) if kill.released)
            || matches!(container.stop_cause(), Some(KillCause::TimeLimit | KillCause::AppFinished))
        {
            return false;
        }
        let wants_to = self.requests[unit.request].spec.requeue;
        let is_unfinished = code != Some(0);
        let is_lost = matches!(cause, EndCause::NodeLost | EndCause::Interrupted);
        match self.gang_of(container).and_then(|gang| gang.fate()) {
            Some(Fate::Requeued) => is_unfinished || self.is_member(container),
            // The others often fail before the loss of a member's node is known.
            Some(Fate::Failed) => is_lost && wants_to && self.is_member(container),
            Some(Fate::Undecided) => !container.reported || (is_unfinished && wants_to),
            None => {
                let was_stopped = matches!(cause, EndCause::Preempted | EndCause::Drained);
                !container.reported || (wants_to && (is_lost || (was_stopped && is_unfinished)))
            }
        }
    }
}

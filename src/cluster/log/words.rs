//! The outcomes, causes and reasons that are stored as one word each.

use crate::cluster::types::words;

words! {
    /// Which share the claimant was denied, or that it has a higher `priority` in the same leaf.
    ReasonKind {
        FairShare = "fair_share",
        MinShare = "min_share",
        Priority = "priority",
    }

    /// Where a preemption stands. It goes `warned`, `killing`, `killed`, with `stuck` possible
    /// before `killed`; or it ends as `released` (it stopped after the warning, before a kill was
    /// due), `spared` or `lost` (with its node).
    Outcome {
        Warned = "warned",
        Killing = "killing",
        Stuck = "stuck",
        Killed = "killed",
        Released = "released",
        Spared = "spared",
        Lost = "lost",
    }

    /// Why a claim ended without its node, sparing the victims that were only warned.
    DropCause {
        PlacedElsewhere = "placed_elsewhere",
        Unwanted = "unwanted",
        NotEnough = "not_enough",
        PreemptionOff = "preemption_off",
        NotStarved = "not_starved",
        Protected = "protected",
        VictimFloor = "victim_floor",
        VictimStuck = "victim_stuck",
        NodeLost = "node_lost",
    }

    /// Why a node is told to kill a container.
    KillCause {
        Preempted = "preempted",
        AppFinished = "app_finished",
        Released = "released",
        Unknown = "unknown",
        Drained = "drained",
        TimeLimit = "time_limit",
        Gang = "gang",
    }

    /// Why a container ended.
    EndCause {
        Exited = "exited",
        Preempted = "preempted",
        AppFinished = "app_finished",
        Released = "released",
        Unknown = "unknown",
        NodeLost = "node_lost",
        StartTimeout = "start_timeout",
        Drained = "drained",
        TimeLimit = "time_limit",
        Gang = "gang",
        Interrupted = "interrupted",
        MemoryLimit = "memory_limit",
        Refused = "refused",
    }

    /// Why a reservation ended: its unit was `served`; it was `unwanted`, as the request no longer
    /// was blocked for want of victims; it made `no_progress`; its node was lost or may not be used;
    /// the cluster shrank until there were too many; or it was `displaced` by a gang that had been
    /// blocked longer.
    ReservationEnd {
        Served = "served",
        Unwanted = "unwanted",
        NoProgress = "no_progress",
        NodeUnavailable = "node_unavailable",
        TooMany = "too_many",
        Displaced = "displaced",
    }

    /// Why an app finished: it was `deleted`; it was `done` and had `finish_when_done`; or a
    /// `dependency` that had to succeed did not.
    FinishCause {
        Deleted = "deleted",
        Done = "done",
        Dependency = "dependency",
    }

    /// How a finished app did as a whole.
    AppResult {
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
    }

    /// Why a node was given up.
    RemovalCause {
        Deleted = "deleted",
        Timeout = "timeout",
    }

    /// Why a request has a pending unit: the first of these that applies.
    WaitReason {
        Claimed = "claimed",
        Dependency = "dependency",
        MaxRunningApps = "max_running_apps",
        NeedsGang = "needs_gang",
        NoNode = "no_node",
        SlotShare = "slot_share",
        MasterShare = "master_share",
        NextCycle = "next_cycle",
        LocalityWait = "locality_wait",
        Backoff = "backoff",
        Patience = "patience",
        RateLimit = "rate_limit",
        QueueMax = "queue_max",
        PreemptionOff = "preemption_off",
        NeedsMaster = "needs_master",
        Timeout = "timeout",
        NotStarved = "not_starved",
        Protected = "protected",
        VictimFloor = "victim_floor",
    }
}

impl From<KillCause> for EndCause {
    fn from(cause: KillCause) -> Self {
        match cause {
            KillCause::Preempted => Self::Preempted,
            KillCause::AppFinished => Self::AppFinished,
            KillCause::Released => Self::Released,
            KillCause::Unknown => Self::Unknown,
            KillCause::Drained => Self::Drained,
            KillCause::TimeLimit => Self::TimeLimit,
            KillCause::Gang => Self::Gang,
            KillCause::Unrecognized(word) => Self::Unrecognized(word),
        }
    }
}

impl Outcome {
    /// Whether the container is still there as a victim.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Warned | Self::Killing | Self::Stuck)
    }
}

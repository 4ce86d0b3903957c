//! The state of a cluster, the events that change it and the commands that yield them.
//!
//! Each folder imports only from those above it in this table.
//!
//! | Folder | Holds |
//! |---|---|
//! | `types` | Names, time, resources, and the limits on input |
//! | `config` | The settings, their defaults and their inheritance. A new setting starts here. |
//! | `log` | The stored format: events and audit rows. A new event starts here. |
//! | `state` | [`Cluster`], the queries on it, `apply` and snapshots |
//! | `command` | What callers can ask for, and the [`Transaction`] that logs the events |
//!
//! `plan` summarizes the events of one cycle for callers.
//!
//! Everything here is pure: time and ids come in as values. A [`Cluster`] is built of persistent
//! structures, so a clone costs a few reference counts. That one property gives dry runs, readers
//! that never wait for the writer, and a state to fall back on when a commit fails.

pub mod command;
pub mod config;
mod log;
mod plan;
mod state;
mod types;

pub use self::command::{AppForm, IdGenerator, Transaction, TransactionMark};
pub use self::config::{Config, Defaults, Floor, Policy, RankBy, Settings};
pub use self::log::event::{Event, Rules};
pub use self::log::{
    Account, Advice, Among, AppResult, AppSpec, AuditRow, Beat, Blocked, BlockingChanged, Choice,
    Claimant, Cordon, CountedUser, DropCause, EndCause, EndedContainer, Ending, FinishCause,
    FinishedApp, FloorCheck, JobCounts, KillCause, Labels, Level, Locality, Meter, Outcome, Pass,
    Payload, Preemption, ProtectedQueue, Reading, Reason, ReasonKind, RemovalCause, RequestSpec,
    ReservationEnd, Step, UnitCounts, UnitOutcome, UserSource, Victim, WaitReason, event,
    expiry_len,
};
pub use self::plan::Plan;
pub use self::state::model::{
    App, AppKey, Backoff, Claim, Clocks, Container, Cordoned, Entity, Fate, Gang, GangPhase, Hold,
    Holds, Load, Node, NodeKey, Owner, Phase, Queue, QueueKey, Request, RequestKey, Reservation,
    Role, ShareThreshold, room_by_node,
};
pub use self::state::{
    AppLimitReached, Cluster, LimitScope, Reach, SlotLimitReached, WantedLabels, snapshot,
};
pub(crate) use self::types::words;
pub use self::types::{
    Amounts, Bound, Bounds, ConflictKind, MEMORY, Name, NewWord, Portion, Refusal, ResourceMask,
    Resources, Seq, Share, Size, Span, Time, Timeout, Totals, VCORES, WordEnum, WordVisitor,
    check_resource_name, each_once, excerpt, limits, tolerating_new_words,
};

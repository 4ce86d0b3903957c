//! The stored format: every event, the values in events, and the audit rows that follow from them.
//!
//! Users' logs hold these types, and those of `config`. Add event types and optional fields, and
//! change nothing that is there. `docs/internals/contributing.md` has the steps.

mod app;
mod audit_row;
mod blocked;
mod class;
mod cycle;
pub mod event;
mod meter;
mod node;
mod omitted;
mod payloads;
mod preemption;
mod request;
mod result;
mod words;

pub use self::app::{AppSpec, CountedUser, UserSource, default_weight};
pub use self::audit_row::{
    AuditRow, BlockSpan, ClassMember, EndedContainer, FinishedApp, LargeClass, PlanSpan,
};
pub use self::blocked::{Advice, Blocked, ProtectedQueue};
pub use self::class::{Among, BlockingChanged};
pub use self::cycle::expiry_len;
pub use self::meter::{Account, JobCounts, Meter, Reading};
pub use self::node::{Beat, Cordon, Labels};
pub use self::omitted::is_default;
pub use self::preemption::{Choice, Claimant, FloorCheck, Pass, Preemption, Reason, Step, Victim};
pub use self::request::{Level, Locality, Payload, RequestSpec};
pub use self::result::{Ending, UnitCounts, UnitOutcome};
pub use self::words::{
    AppResult, DropCause, EndCause, FinishCause, KillCause, Outcome, ReasonKind, RemovalCause,
    ReservationEnd, WaitReason,
};

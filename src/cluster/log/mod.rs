//! The stored format: every event, the values in events, and the audit rows that follow from them.
//!
//! Users' logs hold these types, and those of `config`. Add event types and optional fields, and
//! change nothing that is there.
//!
//! To add an event:
//!
//! 1. Declare it and its payload in `event`, and name its app and node in `Event::subjects`.
//! 2. Say in `cycle` whether a command or a cycle logs it.
//! 3. Apply it in `state/apply`.
//! 4. Log it from `command` or from a step of the planner. If a cycle logs it, check it in
//!    `checker/checks`.
//! 5. Add a stored log that holds it to `tests/fixtures`, and to the test in `event`.

mod app;
mod audit_row;
mod blocked;
mod cycle;
pub mod event;
mod node;
mod preemption;
mod request;
mod words;

pub use self::app::{AppSpec, default_weight};
pub use self::audit_row::{AuditRow, BlockSpan, EndedContainer, FinishedApp, PlanSpan};
pub use self::blocked::{Advice, Blocked, ProtectedQueue};
pub use self::cycle::expiry_len;
pub use self::node::{Beat, Cordon, Labels};
pub use self::preemption::{Choice, Claimant, FloorCheck, Pass, Preemption, Reason, Step, Victim};
pub use self::request::{Level, Locality, Payload, RequestSpec};
pub use self::words::{
    DropCause, EndCause, FinishCause, KillCause, Outcome, ReasonKind, RemovalCause, ReservationEnd,
    WaitReason, WordEnum,
};

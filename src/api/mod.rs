//! The types that the REST API sends and receives, for the server and the client alike.

mod absent_resources;
mod app;
mod at;
mod caller;
mod choice_proof;
mod clock;
mod list;
mod mirror;
mod named;
mod output;
mod plan;
mod problem;
mod problem_code;
mod scope;
mod size;
mod usage;
mod verification;
mod views;

pub use self::absent_resources::{AbsentResource, absent_resources};
pub use self::app::{Explanations, PriorityChange, Submission};
pub use self::at::At;
pub use self::caller::CallerView;
pub use self::choice_proof::{ChoiceProof, ProofAnswer};
pub use self::clock::{ClockMove, ClockReading};
pub use self::list::List;
pub use self::mirror::MirrorStatus;
pub use self::named::Named;
pub use self::output::{NextRead, OutputChunk, OutputDelivery, OutputRead, OutputStream};
pub use self::plan::{PlanOrder, PlanReply};
pub use self::problem::ProblemDetails;
pub use self::problem_code::ProblemCode;
pub use self::scope::Scope;
pub use self::size::first_that_fit;
pub use self::usage::{Usage, UsageGroup, UsageGroupBy, UsageReport};
pub use self::verification::{Check, Verification};
pub use self::views::{
    AdviceView, AppState, AppView, ClaimView, ContainerState, ContainerView, CordonView, EventView,
    GangState, GangView, NodeView, NodeViews, QueueView, RequestView, ReservationView,
};

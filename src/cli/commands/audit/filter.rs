//! The flags that select preemptions. They are sent as the query of `GET /v1/preemptions`.

use serde::Serialize;
use uuid::Uuid;

use crate::cli::filters::word;
use crate::cluster::{Name, Outcome, ReasonKind, Time};
use crate::support::input::date::parse_date;

#[derive(Clone, clap::Args, Serialize)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// The victim's app
    #[arg(long)]
    app: Option<Name>,
    /// The victim's queue, or any queue above it
    #[arg(long)]
    queue: Option<Name>,
    /// The user of the victim's app
    #[arg(long)]
    user: Option<Name>,
    /// The victim itself
    #[arg(long)]
    container: Option<Name>,
    /// The node that it ran on
    #[arg(long)]
    node: Option<Name>,
    /// The app that the room was taken for
    #[arg(long, value_name = "APP")]
    claimant_app: Option<Name>,
    /// That app's queue, or any queue above it
    #[arg(long, value_name = "QUEUE")]
    claimant_queue: Option<Name>,
    /// The claim that it was taken for
    #[arg(long, value_name = "ID")]
    claim: Option<Uuid>,
    /// The guarantee that the claimant was denied, or its priority
    #[arg(long, value_parser = word::<ReasonKind>())]
    kind: Option<ReasonKind>,
    /// Where the preemption stands
    #[arg(long, value_parser = word::<Outcome>())]
    pub outcome: Option<Outcome>,
    /// Decided at this date or time, or later. UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = parse_date)]
    pub from: Option<Time>,
    /// Decided before this date or time
    #[arg(long, value_name = "TIME", value_parser = parse_date)]
    to: Option<Time>,
}

impl Filter {
    pub fn with_outcome(&self, outcome: Option<Outcome>) -> Self {
        Self { outcome, ..self.clone() }
    }
}

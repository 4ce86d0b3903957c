//! Calls that run a cycle or a dry run, or move the manual clock.

use serde::Deserialize;
use uuid::Uuid;

use crate::api::{At, ClockMove, ClockReading, PlanOrder, PlanReply};
use crate::client::error::Result;
use crate::client::transport::Client;
use crate::cluster::{Blocked, Config, Name, ProtectedQueue, Span, Time};

/// What a dry run supposes.
#[derive(Default)]
pub struct WhatIf<'a> {
    pub config: Option<&'a Config>,
    pub at: Option<At>,
    pub before: Option<Uuid>,
    pub advance: Option<Span>,
}

/// The parts of a plan that the demo acts on. The rest of the reply is not parsed.
#[derive(Deserialize)]
pub struct PlanSummary {
    pub placements: Vec<OnNode>,
    pub claims: Vec<OnNode>,
    pub preemptions: Vec<OnNode>,
    pub blocked: Vec<Blocked>,
    pub protected: Vec<ProtectedQueue>,
}

#[derive(Deserialize)]
pub struct OnNode {
    pub node: Name,
}

impl Client {
    pub async fn plan(&self, dry_run: bool) -> Result<PlanSummary> {
        self.post(&["plans"], &PlanOrder { dry_run, ..PlanOrder::default() }).await
    }

    pub async fn dry_run(&self, supposed: &WhatIf<'_>) -> Result<PlanReply> {
        let &WhatIf { config, at, before, advance } = supposed;
        let options = PlanOrder {
            dry_run: true,
            at,
            before,
            config: config.cloned(),
            requests: Vec::new(),
            advance,
        };
        self.post(&["plans"], &options).await
    }

    /// Moves the manual clock, and returns the new time.
    pub async fn advance(&self, by: Span) -> Result<Time> {
        Ok(self.post::<ClockReading>(&["clock"], &ClockMove { advance: by }).await?.now)
    }
}

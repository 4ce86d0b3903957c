//! The audit record of a preemption: the victim, the claimant, and the numbers that justified it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::omitted::is_default;
use super::request::Level;
use super::words::{DropCause, Outcome, ReasonKind};
use crate::cluster::types::{Name, Portion, Resources, Seq, Span, Time, Totals};

/// One victim of one claim, with the numbers that justified taking it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Preemption {
    pub id: Uuid,
    pub plan: Uuid,
    pub claim: Uuid,
    /// The event that decided it.
    #[schema(value_type = u64)]
    pub seq: Seq,
    /// The version of the configuration then in force.
    #[schema(value_type = u64)]
    pub config: Seq,
    pub decided_at: Time,
    /// When the grace ends.
    pub kill_at: Time,
    /// When the grace was to end, if it was extended because the node could not be told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_kill_at: Option<Time>,
    /// The victim's node.
    pub node: Name,
    pub outcome: Outcome,
    /// Why it was spared, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<DropCause>,
    pub victim: Victim,
    pub claimant: Claimant,
    pub reason: Reason,
    /// The victim's app, then each queue above it up to the one it shares with the claimant.
    pub floors: Vec<FloorCheck>,
    pub choice: Choice,
    pub history: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Victim {
    pub container: Name,
    pub app: Name,
    pub queue: Name,
    pub user: Option<Name>,
    pub resources: Resources,
    pub master: bool,
    pub started_at: Time,
    /// When it last saved its work, if its node had said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpointed_at: Option<Time>,
    /// What was at stake when its unit was last preempted, if that counted towards its cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_before: Option<Span>,
    /// Its app's priority.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// Whether it is a member of a gang, all of which the claim takes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gang: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Claimant {
    pub app: Name,
    pub queue: Name,
    pub user: Option<Name>,
    pub request: Name,
    /// The ask, or for a gang the sum of its members' asks.
    pub resources: Resources,
    /// Its app's priority.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// How many members it has, if it is a gang.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub members: Option<u32>,
    /// Where a single unit is to run, if that is not the victim's node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Name>,
    /// When the claim became a container.
    pub granted_at: Option<Time>,
    /// That container, or the last of a gang's.
    pub container: Option<Name>,
}

/// The starved queue or app on whose behalf the victim was taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reason {
    pub kind: ReasonKind,
    pub queue: Name,
    /// Present when the starved entity is an app.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<Name>,
    /// When its clock started, or for `priority` when the request was made.
    pub since: Time,
    /// What it was running, in the resources of the target.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub usage: Totals,
    /// Its usage, less what was leaving it, plus the room held for it by earlier claims.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub settled: Totals,
    /// Its fair share or its min target, in the resources that count for it.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub target: Portion,
    /// The whole decision in words.
    // Rendered for each reader and never stored.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schema(required = true)]
    pub text: String,
}

/// What one entity on the victim's side kept, in the resources that count for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FloorCheck {
    pub queue: Name,
    /// Present when the entity is the victim's app.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<Name>,
    #[schema(value_type = BTreeMap<String, f64>)]
    pub share: Portion,
    /// Its min target, if it has one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, f64>)]
    pub min: Portion,
    /// What it had before this claim, with earlier claims counted.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub before: Totals,
    /// What it has with all of this claim's victims gone.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub after: Totals,
    /// Whether it ends under a floor, as its `floor` setting allowed.
    pub crossed: bool,
    /// Whether it did so with no floor at all: an app under `auto` for a claim from outside, or
    /// any app for a higher priority.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waived: bool,
}

/// The cost of the victims of one claim, which no other legal set undercuts if `optimal`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Choice {
    /// The level at which the victims were found.
    pub locality: Level,
    /// The pass of the search that found the victims: 1 keeps every floor of `auto`, 2 waives
    /// those of apps, and 3 also lets queues cross. Absent with no victims, and in old records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u8>, minimum = 1, maximum = 3)]
    pub pass: Option<Pass>,
    /// False if the search stopped at its budget. The set is legal either way.
    pub optimal: bool,
    pub victims: u32,
    pub masters: u32,
    /// The sum, over the victims, of how many lower priorities have a container in its leaf.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outranking: u32,
    /// The work at stake: the sum of each victim's seconds at stake times its largest fraction of
    /// any cluster resource.
    pub lost_work: f64,
    /// The live nodes at that level.
    pub nodes_considered: u32,
}

/// How far the floors of `auto` give way in one round of the search for victims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub enum Pass {
    KeepFloors = 1,
    WaiveApps = 2,
    CrossQueues = 3,
}

impl Pass {
    pub const ALL: [Self; 3] = [Self::KeepFloors, Self::WaiveApps, Self::CrossQueues];
}

impl From<Pass> for u8 {
    fn from(pass: Pass) -> Self {
        pass as Self
    }
}

impl TryFrom<u8> for Pass {
    type Error = String;

    fn try_from(number: u8) -> Result<Self, String> {
        let pass = Self::ALL.into_iter().find(|&pass| pass as u8 == number);
        pass.ok_or_else(|| format!("there is no pass {number}"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Step {
    #[schema(value_type = u64)]
    pub seq: Seq,
    pub at: Time,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<DropCause>,
}

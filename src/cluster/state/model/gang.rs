//! An app's gang: the units that start together and stop together.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdSet;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::keys::{AppKey, RequestKey};
use crate::cluster::log::event::GangStarted;
use crate::cluster::log::{Locality, RequestSpec};
use crate::cluster::types::{Name, Resources, Totals};

/// The first `min_count` units of each of its requests are its *members*. The rest are *elastic*.
#[derive(Clone, Debug, Default)]
pub struct Gang {
    pub phase: GangPhase,
    /// The requests that have a `min_count`, in the order of their ranks: masters, then the oldest.
    pub requests: SmallVec<[RequestKey; 2]>,
    /// How this attempt started. A gang that was adopted has none.
    pub started: Option<Arc<GangStarted>>,
    /// How many members have a container.
    pub members: u32,
    /// How many containers it has, with the elastic ones.
    pub containers: u32,
    /// Whether it was adopted, and some of its members have not turned up.
    pub is_incomplete: bool,
    /// What it waits for, while it is pending.
    pub demand: Option<GangDemand>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GangPhase {
    /// It has no container.
    #[default]
    Pending,
    Running,
    /// It has lost a member, or is about to. Its other containers must stop.
    Stopping(Fate),
    /// It will not run again.
    Ended,
}

/// What becomes of a gang once it has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It was told to stop. It is requeued if any member has not finished its work by then.
    Undecided,
    Requeued,
    Failed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GangDemand {
    /// The request that stands for the gang in line, in claims and in reservations.
    pub lead: RequestKey,
    pub shape: Arc<GangShape>,
    /// Whether the live nodes could hold it when empty.
    pub could_fit: bool,
}

/// All that decides whether nodes could hold a gang.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GangShape {
    /// The sum of the members' asks.
    pub total: Resources,
    pub members: u32,
    /// The rack or the label that its nodes must share.
    pub same: Option<Name>,
    parts: Vec<(Resources, u32, Locality)>,
}

impl GangShape {
    pub fn of<'a>(specs: impl IntoIterator<Item = &'a RequestSpec>) -> Self {
        let part = |it: &RequestSpec| (it.resources.clone(), it.min_count, it.locality.clone());
        let parts: Vec<_> = specs.into_iter().map(part).collect();
        let mut total = Totals::new();
        for (ask, members, _) in &parts {
            for (name, amount) in ask.iter() {
                let sum = total.entry(name.clone()).or_default();
                *sum = sum.saturating_add(amount * u64::from(*members));
            }
        }
        Self {
            total: total.into_iter().collect(),
            members: parts.iter().fold(0, |sum, (_, members, _)| sum.saturating_add(*members)),
            same: parts.iter().find_map(|(.., locality)| locality.same.clone()),
            parts,
        }
    }

    /// The labels that matter to it in a node, and `rack` if that does. There are none if it names
    /// nodes, since no two are alike to it then.
    pub(in crate::cluster) fn traits_of_nodes(&self) -> Option<BTreeSet<Name>> {
        let mut traits = BTreeSet::from_iter(self.same.clone());
        for (.., locality) in &self.parts {
            if !locality.nodes.is_empty() || !locality.avoid.is_empty() {
                return None;
            }
            traits.extend(locality.labels.keys().cloned());
            traits.extend((!locality.racks.is_empty()).then(|| Name::known(Locality::RACK)));
        }
        Some(traits)
    }

    /// Whether it may run in racks only for as long as the nodes that it names are in them.
    pub(in crate::cluster) fn follows_nodes(&self) -> bool {
        self.parts.iter().any(|(.., locality)| !locality.nodes.is_empty())
    }
}

/// The pending gangs of one shape, which share the answer to whether they could fit.
#[derive(Clone, Debug, PartialEq)]
pub struct AlikeGangs {
    pub apps: OrdSet<AppKey>,
    pub could_fit: bool,
}

/// How a request takes its turn, given the gang of its app.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// Its units are served one at a time.
    #[default]
    Single,
    /// It stands for the whole of a pending gang.
    Lead,
    /// It is served nothing by itself until the gang runs.
    Follower,
}

impl Gang {
    pub fn lead(&self) -> Option<RequestKey> {
        self.demand.as_ref().map(|demand| demand.lead)
    }

    pub fn fate(&self) -> Option<Fate> {
        if let GangPhase::Stopping(fate) = self.phase { Some(fate) } else { None }
    }

    pub(in crate::cluster) fn role_of(&self, request: RequestKey) -> Role {
        match self.lead() {
            Some(lead) if lead == request => Role::Lead,
            None if self.fate().is_none() && !self.is_incomplete => Role::Single,
            _ => Role::Follower,
        }
    }
}

//! Finding out how each preemption ended for both sides, which its record alone does not say.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::pager::PreemptionPager;
use crate::cluster::{EndCause, EndedContainer, Event, Name, Outcome, Preemption, Span};
use crate::store::{Store, StoreError};

/// A preemption, with what it cost the victim and what it gained the claimant.
pub struct ResolvedPreemption {
    /// The record is redacted for its reader.
    pub record: Preemption,
    /// How long the victim had run since its start or checkpoint, if that work was lost.
    pub lost: Option<Span>,
    /// It is `None` unless the victim was killed.
    pub claim_outcome: Option<ClaimOutcome>,
}

/// What became of the claim that a container was killed for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = Fate)]
pub enum ClaimOutcome {
    Started,
    ClaimStanding,
    ClaimDropped,
    GrantedNotStarted,
}

impl ClaimOutcome {
    pub fn never_started(self) -> bool {
        matches!(self, Self::ClaimDropped | Self::GrantedNotStarted)
    }
}

/// The containers that have ended under each id, oldest first.
type EndedById = BTreeMap<Name, Vec<EndedContainer>>;

pub async fn resolve(
    pager: &PreemptionPager,
    records: Vec<Preemption>,
) -> Result<Vec<ResolvedPreemption>, StoreError> {
    let gone = records.iter().filter(|record| has_left(record));
    let ids = gone.flat_map(|it| it.claimant.container.iter().chain([&it.victim.container]));
    let mut ends = EndedById::new();
    for ended in pager.store.ended_among(ids.collect()).await? {
        ends.entry(ended.id.clone()).or_default().push(ended);
    }

    let mut resolved = Vec::new();
    let mut claim_outcomes = BTreeMap::<Uuid, ClaimOutcome>::new();
    for record in records {
        let claim_outcome = match (record.outcome, claim_outcomes.get(&record.claim)) {
            (Outcome::Killed, Some(claim_outcome)) => Some(*claim_outcome),
            (Outcome::Killed, None) => {
                Some(find_claim_outcome(&pager.store, &record, &ends).await?)
            }
            _ => None,
        };
        claim_outcomes.extend(claim_outcome.map(|claim_outcome| (record.claim, claim_outcome)));
        let lost = lost(&record, &ends);
        resolved.extend(pager.scope.view(record).map(|record| ResolvedPreemption {
            record,
            lost,
            claim_outcome,
        }));
    }
    Ok(resolved)
}

fn has_left(record: &Preemption) -> bool {
    !record.outcome.is_open() && record.outcome != Outcome::Spared
}

/// How much work the victim lost, if it has ended. One that its app has released may still be
/// running.
fn lost(record: &Preemption, ends: &EndedById) -> Option<Span> {
    let victim = &record.victim;
    let ends = ends.get(&victim.container).filter(|_| has_left(record))?;
    // A node may use an id again.
    let ended = ends.iter().rfind(|ended| ended.seq < record.seq)?;
    let is_victim = ended.started_at == victim.started_at && ended.ended_at >= record.decided_at;
    ended.lost().filter(|_| is_victim)
}

async fn find_claim_outcome(
    store: &Store,
    record: &Preemption,
    ends: &EndedById,
) -> Result<ClaimOutcome, StoreError> {
    let granted = record.claimant.container.as_ref();
    let ended = granted.and_then(|container| ends.get(container)?.first());
    // This is the common case, and needs no search of the log.
    if ended.is_some_and(|ended| ended.cause == EndCause::Exited) {
        return Ok(ClaimOutcome::Started);
    }
    Ok(match store.claim_outcome(record).await? {
        Some(Event::ContainerStarted(_)) => ClaimOutcome::Started,
        Some(Event::ClaimDropped(_)) => ClaimOutcome::ClaimDropped,
        _ if granted.is_some() => ClaimOutcome::GrantedNotStarted,
        _ => ClaimOutcome::ClaimStanding,
    })
}

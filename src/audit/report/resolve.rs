//! Finding out how each preemption ended for both sides, which its record alone does not say.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{GroupBy, Report, Summary, Trail};
use crate::cluster::{EndCause, EndedContainer, Event, Name, Outcome, Preemption, Refusal, Span};
use crate::store::{Store, StoreError};

pub struct Case {
    /// As the reader may see it.
    pub record: Preemption,
    /// How long the victim had run since its start or checkpoint, if that work was lost.
    pub lost: Option<Span>,
    /// Present if the victim was killed.
    pub fate: Option<Fate>,
}

/// What became of the claim that a container was killed for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Started,
    ClaimStanding,
    ClaimDropped,
    GrantedNotStarted,
}

impl Fate {
    pub fn is_in_vain(self) -> bool {
        matches!(self, Self::ClaimDropped | Self::GrantedNotStarted)
    }
}

/// The containers that have ended under each id, oldest first.
type Ends = BTreeMap<Name, Vec<EndedContainer>>;

/// Reads the whole trail, a page at a time.
pub async fn summarize(
    mut trail: Trail,
    group_by: GroupBy,
) -> Result<Result<Report, Refusal>, StoreError> {
    let mut summary = Summary::new(group_by);
    while let Some(records) = trail.next_page().await? {
        for case in cases(&trail, records).await? {
            if let Err(refusal) = summary.add(&case) {
                return Ok(Err(refusal));
            }
        }
    }
    Ok(Ok(summary.report()))
}

async fn cases(trail: &Trail, records: Vec<Preemption>) -> Result<Vec<Case>, StoreError> {
    let gone = records.iter().filter(|record| has_left(record));
    let ids = gone.flat_map(|it| it.claimant.container.iter().chain([&it.victim.container]));
    let mut ends = Ends::new();
    for ended in trail.store.ended_among(ids.collect()).await? {
        ends.entry(ended.id.clone()).or_default().push(ended);
    }

    let (mut cases, mut fates) = (Vec::new(), BTreeMap::<Uuid, Fate>::new());
    for record in records {
        let fate = match (record.outcome, fates.get(&record.claim)) {
            (Outcome::Killed, Some(fate)) => Some(*fate),
            (Outcome::Killed, None) => Some(fate(&trail.store, &record, &ends).await?),
            _ => None,
        };
        fates.extend(fate.map(|fate| (record.claim, fate)));
        let lost = lost(&record, &ends);
        cases.extend(trail.scope.view(record).map(|record| Case { record, lost, fate }));
    }
    Ok(cases)
}

fn has_left(record: &Preemption) -> bool {
    !record.outcome.is_open() && record.outcome != Outcome::Spared
}

/// A victim that its app has released may still be running.
fn lost(record: &Preemption, ends: &Ends) -> Option<Span> {
    let victim = &record.victim;
    let ends = ends.get(&victim.container).filter(|_| has_left(record))?;
    // A node may use an id again.
    let ended = ends.iter().rfind(|ended| ended.seq < record.seq)?;
    let is_victim = ended.started_at == victim.started_at && ended.ended_at >= record.decided_at;
    ended.lost().filter(|_| is_victim)
}

async fn fate(store: &Store, record: &Preemption, ends: &Ends) -> Result<Fate, StoreError> {
    let granted = record.claimant.container.as_ref();
    let ended = granted.and_then(|container| ends.get(container)?.first());
    // The common case, which needs no search of the log.
    if ended.is_some_and(|ended| ended.cause == EndCause::Exited) {
        return Ok(Fate::Started);
    }
    Ok(match store.claim_outcome(record).await? {
        Some(Event::ContainerStarted(_)) => Fate::Started,
        Some(Event::ClaimDropped(_)) => Fate::ClaimDropped,
        _ if granted.is_some() => Fate::GrantedNotStarted,
        _ => Fate::ClaimStanding,
    })
}

//! Finding out how each preemption ended for both sides, which its record alone does not say.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::pager::PreemptionPager;
use crate::cluster::{EndCause, EndedContainer, Event, Name, Outcome, Preemption, Seq, Span, Time};
use crate::store::{EventFilter, Store, StoreError, Window};

const EVENTS_AT_A_TIME: usize = 200;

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

/// The victims of one claim may fill many pages, so `latest` keeps its outcome from one to the next.
pub async fn resolve(
    pager: &PreemptionPager,
    records: Vec<Preemption>,
    latest: &mut Option<(Uuid, ClaimOutcome)>,
) -> Result<Vec<ResolvedPreemption>, StoreError> {
    let gone = records.iter().filter(|record| has_left(record));
    let ids = gone.flat_map(|it| it.claimant.container.iter().chain([&it.victim.container]));
    let mut ends = EndedById::new();
    for ended in pager.store.ended_among(ids.collect()).await? {
        ends.entry(ended.id.clone()).or_default().push(ended);
    }

    let mut resolved = Vec::new();
    for record in records {
        let claim_outcome = match (record.outcome, latest.filter(|it| it.0 == record.claim)) {
            (Outcome::Killed, Some((_, claim_outcome))) => Some(claim_outcome),
            (Outcome::Killed, None) => {
                Some(find_claim_outcome(&pager.store, &record, &ends).await?)
            }
            _ => None,
        };
        *latest = claim_outcome.map(|claim_outcome| (record.claim, claim_outcome)).or(*latest);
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
    if let Some((members, at)) = record.claimant.members.zip(record.claimant.granted_at) {
        return find_gang_outcome(store, record, members, at).await;
    }
    let granted = record.claimant.container.as_ref();
    let ended = granted.and_then(|container| ends.get(container)?.first());
    // This is the common case, and needs no search of the log.
    if ended.is_some_and(|ended| ended.cause == EndCause::Exited) {
        return Ok(ClaimOutcome::Started);
    }
    Ok(match store.claim_outcome(record).await?.map(|entry| entry.event()).transpose()? {
        Some(Event::ContainerStarted(_)) => ClaimOutcome::Started,
        Some(Event::ClaimDropped(_)) => ClaimOutcome::ClaimDropped,
        _ if granted.is_some() => ClaimOutcome::GrantedNotStarted,
        _ => ClaimOutcome::ClaimStanding,
    })
}

/// A gang has started only once every member has. Its app's events are read from the grant on.
async fn find_gang_outcome(
    store: &Store,
    record: &Preemption,
    mut unstarted: u32,
    granted_at: Time,
) -> Result<ClaimOutcome, StoreError> {
    let (app, after) = (Some(record.claimant.app.clone()), Some(record.seq));
    let filter = EventFilter { app, after, from: Some(granted_at), ..EventFilter::default() };
    let mut window = Window::first(EVENTS_AT_A_TIME);
    let mut placed = BTreeSet::new();
    loop {
        let page = store.events(&filter, Seq::MAX, window).await?;
        for entry in &page.items {
            match entry.event()? {
                Event::ContainerPlaced(it) if it.claim == Some(record.claim) => {
                    placed.insert(it.container);
                }
                Event::ContainerStarted(it) if placed.remove(&it.container) => unstarted -= 1,
                Event::ContainerEnded(it) if placed.remove(&it.container) => match it.cause {
                    EndCause::Exited => unstarted -= 1,
                    _ => return Ok(ClaimOutcome::GrantedNotStarted),
                },
                _ => {}
            }
            if unstarted == 0 {
                return Ok(ClaimOutcome::Started);
            }
        }
        if page.next.is_none() {
            return Ok(ClaimOutcome::GrantedNotStarted);
        }
        window.cursor = page.next;
    }
}

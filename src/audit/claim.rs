//! One claim as a whole: the nodes on which it held room, and the victims that it took there.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::report::PreemptionPager;
use crate::api::Scope;
use crate::cluster::event::ClaimMade;
use crate::cluster::{Event, Name, Outcome, Preemption, Resources, Victim};
use crate::explain::sentence::claim::Ending;
use crate::store::{PreemptionFilter, Store, StoreError};

/// A claim with victims, redacted for its reader.
pub struct WholeClaim {
    /// The first record for each reason, of those to which the reader is a party. There is one.
    pub reasons: Vec<Preemption>,
    pub nodes: BTreeMap<Name, ClaimedNode>,
    pub ending: Ending,
}

#[derive(Default)]
pub struct ClaimedNode {
    /// For how many of the claimant's units room was held there.
    pub units: u32,
    pub victims: Vec<Taken>,
}

pub struct Taken {
    pub size: Resources,
    /// A reader who is no party to the record learns only the size.
    pub record: Option<Known>,
}

pub struct Known {
    pub id: Uuid,
    pub outcome: Outcome,
    pub victim: Victim,
}

impl WholeClaim {
    /// There is none unless the reader is its claimant or one of its victims.
    pub async fn read(store: Store, id: Uuid, scope: Scope) -> Result<Option<Self>, StoreError> {
        let filter = PreemptionFilter { claim: Some(id), ..PreemptionFilter::default() };
        let mut pager = PreemptionPager::new(store.clone(), Scope::Everything, filter, false);
        let mut claim =
            Self { reasons: Vec::new(), nodes: BTreeMap::new(), ending: Ending::Standing };
        let mut first = None;
        while let Some(records) = pager.next_page().await? {
            first = first.or_else(|| records.first().cloned());
            records.into_iter().for_each(|record| claim.add(record, &scope));
        }
        let Some(first) = first.filter(|_| !claim.reasons.is_empty()) else { return Ok(None) };

        let made = claim_made(&store, &first).await?;
        for node in made.members.iter().skip(1).map(|member| &member.node).chain([&made.node]) {
            claim.nodes.entry(node.clone()).or_default().units += 1;
        }
        claim.ending = ending(&store, &first).await?;
        Ok(Some(claim))
    }

    fn add(&mut self, record: Preemption, scope: &Scope) {
        let (node, size) = (record.node.clone(), record.victim.resources.clone());
        let record = scope.view(record).map(|record| {
            let cause =
                |it: &Preemption| (it.reason.kind, it.reason.queue.clone(), it.reason.app.clone());
            if self.reasons.iter().all(|known| cause(known) != cause(&record)) {
                self.reasons.push(record.clone());
            }
            Known { id: record.id, outcome: record.outcome, victim: record.victim }
        });
        self.nodes.entry(node).or_default().victims.push(Taken { size, record });
    }
}

async fn claim_made(store: &Store, first: &Preemption) -> Result<ClaimMade, StoreError> {
    let seq = first.seq - 1;
    match store.range(seq, seq).await?.pop().map(|entry| entry.event()).transpose()? {
        Some(Event::ClaimMade(made)) if made.claim == first.claim => Ok(*made),
        _ => Err(StoreError::damaged(seq, "it is not the claim of the victims that follow it")),
    }
}

async fn ending(store: &Store, record: &Preemption) -> Result<Ending, StoreError> {
    if let Some(at) = record.claimant.granted_at {
        return Ok(Ending::Granted(at));
    }
    let Some(entry) = store.claim_outcome(record).await? else { return Ok(Ending::Standing) };
    match entry.event()? {
        Event::ClaimDropped(dropped) => Ok(Ending::Dropped(entry.at(), dropped.cause)),
        _ => Err(StoreError::damaged(entry.seq, "it is filed as the drop of a claim")),
    }
}

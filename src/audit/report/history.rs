//! The history of one app: its own events, the classes that its requests were blocked in, and the
//! preemptions that were made for it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::api::Scope;
use crate::cluster::event::Member;
use crate::cluster::{Event, Name, Preemption, Seq, Time};
use crate::explain::sentence::story;
use crate::store::{
    AppSpan, EventFilter, LogEntry, Page, PreemptionFilter, Store, StoreError, Window,
};

/// One step in the life of an app.
#[derive(Serialize, ToSchema)]
#[schema(as = Episode)]
pub struct HistoryItem {
    /// The event in the log.
    #[schema(value_type = u64)]
    seq: Seq,
    at: Time,
    /// The type of that event. Later releases may add types.
    r#type: String,
    #[serde(flatten)]
    ids: RelatedIds,
    text: String,
}

/// The ids that a step concerns. An event's data spells them the same way.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Concerned)]
struct RelatedIds {
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    container: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    claim: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preemption: Option<Uuid>,
    /// Who preempted this app.
    #[serde(skip_serializing_if = "Option::is_none")]
    claimant_app: Option<Name>,
    /// Whom this app preempted.
    #[serde(skip_serializing_if = "Option::is_none")]
    victim_app: Option<Name>,
}

impl HistoryItem {
    /// `record` is the preemption that the event is a step of, as the reader may see it.
    pub fn of_event(entry: &LogEntry, record: Option<&Preemption>) -> Result<Self, StoreError> {
        Self::of_step(entry, record, &[])
    }

    /// `members` are those of the gang's claim or reservation that the event is a later step of.
    fn of_step(
        entry: &LogEntry,
        record: Option<&Preemption>,
        members: &[Member],
    ) -> Result<Self, StoreError> {
        let mut ids = related_ids(entry)?;
        if let Some(record) = record {
            (ids.claim, ids.preemption) = (Some(record.claim), Some(record.id));
            ids.claimant_app = Some(record.claimant.app.clone());
        }
        let text = story::event(&entry.event()?, record, members)
            .ok_or_else(|| StoreError::damaged(entry.seq, "it is filed under an app"))?;
        Ok(Self { seq: entry.seq, at: entry.at(), r#type: entry.kind.clone(), ids, text })
    }

    /// `own` are the app's requests in the class, if those are known.
    fn of_class(entry: &LogEntry, own: &[Name]) -> Result<Self, StoreError> {
        let Event::BlockingChanged(changed) = entry.event()? else {
            return Err(StoreError::damaged(entry.seq, "it is filed as a class"));
        };
        let request = own.first().filter(|_| own.len() == 1).cloned();
        let ids = RelatedIds { request, ..RelatedIds::default() };
        let text = story::class(&changed, own);
        Ok(Self { seq: entry.seq, at: entry.at(), r#type: entry.kind.clone(), ids, text })
    }

    /// The warning of a victim, as an item in the history of its claimant.
    pub fn of_caused_preemption(record: Preemption) -> Self {
        let text = story::taken(&record);
        let ids = RelatedIds {
            request: Some(record.claimant.request),
            container: Some(record.victim.container),
            node: Some(record.node),
            claim: Some(record.claim),
            preemption: Some(record.id),
            claimant_app: None,
            victim_app: Some(record.victim.app),
        };
        Self { seq: record.seq, at: record.decided_at, r#type: "victim_warned".into(), ids, text }
    }
}

fn related_ids(entry: &LogEntry) -> Result<RelatedIds, StoreError> {
    serde_json::from_str(&entry.data).map_err(|why| StoreError::damaged(entry.seq, why))
}

/// A page of the history of an app that is in `scope`. It ends at the event `until`, so that its
/// several queries agree while the log grows.
pub async fn history(
    store: &Store,
    scope: &Scope,
    span: &AppSpan,
    until: Seq,
    window: Window,
) -> Result<Page<HistoryItem>, StoreError> {
    let app = &span.id;
    // One extra item is read from each source, to tell whether there is a next page.
    let mut each = Window { limit: window.limit + 1, ..window };
    if window.descending {
        each.cursor = Some(window.cursor.unwrap_or(Seq::MAX).min(until + 1));
    }
    let own = EventFilter { app: Some(app.clone()), ..EventFilter::default() };
    let Page { items: entries, next: last_read } = store.events(&own, until, each).await?;
    let mut items = own_items(store, scope, app, &entries).await?;

    // A small class within the app is among its own events too, and its rows name the requests.
    let classes = store.classes_of(span, each).await?;
    items.retain(|item| classes.iter().all(|(entry, _)| entry.seq != item.seq));
    for (entry, own) in classes.iter().filter(|(entry, _)| entry.seq <= until) {
        items.push(HistoryItem::of_class(entry, own)?);
    }

    let claimed = PreemptionFilter { claimant_app: Some(app.clone()), ..Default::default() };
    let taken = store.preemptions(&claimed, each).await?.items.into_iter();
    let taken = taken.filter(|record| record.seq <= until).filter_map(|record| scope.view(record));
    items.extend(taken.map(HistoryItem::of_caused_preemption));

    items.sort_by_key(|item| item.seq);
    if window.descending {
        items.reverse();
    }
    // A page of large events ends early, and the history must not run ahead of it.
    if let Some(last) = last_read {
        items.retain(|item| if window.descending { item.seq >= last } else { item.seq <= last });
    }
    let page = window.page(items.into_iter().map(|item| (item.seq, item)));
    Ok(Page { next: page.next.or(last_read), ..page })
}

async fn own_items(
    store: &Store,
    scope: &Scope,
    app: &Name,
    entries: &[LogEntry],
) -> Result<Vec<HistoryItem>, StoreError> {
    let ids: Vec<_> = entries.iter().map(related_ids).collect::<Result<_, _>>()?;
    let containers = ids.iter().filter_map(|ids| ids.container.as_ref()).collect();
    let records = store.preemptions_among(app, containers).await?;
    let records: Vec<_> = records.into_iter().filter_map(|record| scope.view(record)).collect();
    let steps = records.iter().flat_map(|it| it.history.iter().map(move |step| (step.seq, it)));
    let steps: BTreeMap<Seq, &Preemption> = steps.collect();
    let mut oldest_first: Vec<_> = entries.iter().collect();
    oldest_first.sort_by_key(|entry| entry.seq);
    let mut openings = Openings { store, app, latest: BTreeMap::new() };
    let mut items = Vec::new();
    for entry in oldest_first {
        let members = openings.members_for(entry).await?;
        items.push(HistoryItem::of_step(entry, steps.get(&entry.seq).copied(), &members)?);
    }
    Ok(items)
}

/// The latest claim and reservation of an app. Only the events that make them name a gang's nodes.
struct Openings<'a> {
    store: &'a Store,
    app: &'a Name,
    latest: BTreeMap<&'static str, Option<Event>>,
}

impl Openings<'_> {
    /// The entries must come in the order of the log, with none of the app's left out.
    async fn members_for(&mut self, entry: &LogEntry) -> Result<Vec<Member>, StoreError> {
        let (kind, claim) = match entry.event()? {
            opening @ (Event::ClaimMade(_) | Event::ReservationMade(_)) => {
                self.latest.insert(opening.kind(), Some(opening));
                return Ok(Vec::new());
            }
            Event::ClaimDue(due) => ("claim_made", Some(due.claim)),
            Event::ClaimDropped(dropped) => ("claim_made", Some(dropped.claim)),
            Event::ReservationEnded(_) => ("reservation_made", None),
            _ => return Ok(Vec::new()),
        };
        if !self.latest.contains_key(kind) {
            let (app, window) = (self.app.clone(), Window { descending: true, ..Window::first(1) });
            let filter =
                EventFilter { app: Some(app), kind: Some(kind.into()), ..Default::default() };
            let found = self.store.events(&filter, entry.seq, window).await?.items.pop();
            self.latest.insert(kind, found.map(|entry| entry.event()).transpose()?);
        }
        Ok(match &self.latest[kind] {
            Some(Event::ClaimMade(made)) if claim == Some(made.claim) => made.members.clone(),
            Some(Event::ReservationMade(made)) => made.members.clone(),
            _ => Vec::new(),
        })
    }
}

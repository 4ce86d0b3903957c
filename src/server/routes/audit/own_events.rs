//! The part of the log that a caller may read: all of it, or for a client its own apps' events.

use std::collections::BTreeMap;

use serde_json::value::to_raw_value;

use crate::api::EventView;
use crate::cluster::event::VictimWarned;
use crate::cluster::{Event, Name, Seq};
use crate::explain::sentence::WITHHELD;
use crate::server::auth::{Caller, Role};
use crate::service::{SCHEDULER, Service, ServiceError};
use crate::store::{EventFilter, LogEntry, Page, Window};

/// No index has an event's queue, so a client's page is sifted from at most this many whole ones.
const SIFTED_PAGES: usize = 10;
const SIFTED_PAGE: usize = 1_000;

/// Reads the events that match, up to and including `until`.
pub async fn page(
    service: &Service,
    caller: &Caller,
    filter: &EventFilter,
    until: Seq,
    window: Window,
) -> Result<Page<EventView>, ServiceError> {
    if caller.role != Role::Client {
        return Ok(service.store.events(filter, until, window).await?.map(EventView::from));
    }
    // An event that the state has yet to see could be of an app that it does not know.
    let until = until.min(service.cluster()?.seq);
    let mut sieve = Sieve { service, caller, registered: BTreeMap::new() };
    let mut whole = Window { limit: SIFTED_PAGE, ..window };
    let mut own = Vec::new();
    for _ in 0..SIFTED_PAGES {
        let Page { items, next } = service.store.events(filter, until, whole).await?;
        for entry in items {
            if sieve.is_own(&entry).await? {
                own.push((entry.seq, entry));
            }
        }
        whole.cursor = next;
        if next.is_none() || own.len() >= window.limit {
            break;
        }
    }
    let Page { items, next } = window.page_by_size(own, |entry| entry.data.len());
    let items = items.into_iter().map(|entry| redacted(caller, entry)).collect::<Result<_, _>>()?;
    Ok(Page { items, next: next.or(whole.cursor) })
}

struct Sieve<'a> {
    service: &'a Service,
    caller: &'a Caller,
    /// For each app that has been looked up, the event that registered it if it is the caller's.
    registered: BTreeMap<String, Option<Seq>>,
}

impl Sieve<'_> {
    /// Containers may have been reported under an id before the caller registered it.
    async fn is_own(&mut self, entry: &LogEntry) -> Result<bool, ServiceError> {
        let Some(app) = entry.app.as_deref() else { return Ok(false) };
        if !self.registered.contains_key(app) {
            let registered = self.look_up(&Name::known(app)).await?;
            self.registered.insert(app.into(), registered);
        }
        Ok(self.registered[app].is_some_and(|seq| seq <= entry.seq))
    }

    async fn look_up(&self, id: &Name) -> Result<Option<Seq>, ServiceError> {
        let found = self.service.registration(id).await?;
        let Caller { scope, .. } = self.caller;
        let own = found
            .filter(|(_, it)| scope.covers(&it.queue) && self.caller.acts_for(it.user.as_ref()));
        Ok(own.map(|(seq, _)| seq))
    }
}

/// Withholds the names of other tenants, and the hashes, against which a guess could be tried.
fn redacted(caller: &Caller, entry: LogEntry) -> Result<EventView, ServiceError> {
    let event = entry.event()?;
    let mut view = EventView { hash: String::new(), prev_hash: String::new(), ..entry.into() };
    // Another tenant's call can let an app in, or end one of its reservations.
    let is_known = [&*caller.actor, SCHEDULER].contains(&&*view.actor);
    if !is_known && !matches!(event, Event::AppFinished(_)) {
        view.actor = WITHHELD.into();
    }
    let data = match event {
        Event::VictimWarned(warned) => {
            let reason = caller.scope.view_reason(warned.reason.clone());
            to_raw_value(&VictimWarned { reason, ..*warned })
        }
        Event::PreemptionAdvised(advice) => to_raw_value(&caller.scope.view_advice(*advice)),
        _ => return Ok(view),
    };
    Ok(EventView { data: data.map_err(|_| ServiceError::Fault)?, ..view })
}

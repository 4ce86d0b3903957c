//! Reading, counting and listing the preemptions that a reader may see, as they stood at a moment.

use std::collections::BTreeMap;

use indicatif::HumanCount;
use maud::{Markup, html};

use crate::api::{At, Scope};
use crate::cluster::{Cluster, Outcome, Preemption};
use crate::server::console::{links, parts};
use crate::server::http::error::Reply;
use crate::server::routes::audit::preemptions::visible_preemptions;
use crate::service::{Moment, Service};
use crate::store::{Page, PreemptionFilter, Window};
use crate::support::quantity;

/// A count stops here, so that it costs no more in a long log.
const COUNTED: usize = 10_000;

/// The latest items that had been logged when the state was this one.
pub fn latest_by(cluster: &Cluster, limit: usize) -> Window {
    Window { cursor: Some(cluster.seq + 1), ..Window::last(limit) }
}

/// The latest preemptions that had been decided by `moment`.
pub async fn latest(
    service: &Service,
    scope: &Scope,
    moment: &Moment,
    filter: &PreemptionFilter,
    limit: usize,
) -> Reply<Page<Preemption>> {
    visible_preemptions(service, scope, filter, latest_by(&moment.cluster, limit)).await
}

/// How the preemptions that had been decided by a moment have turned out.
pub struct Counts {
    outcomes: BTreeMap<Outcome, u64>,
    has_more: bool,
    is_past: bool,
}

impl Counts {
    pub async fn read(
        service: &Service,
        scope: &Scope,
        moment: &Moment,
        filter: &PreemptionFilter,
    ) -> Reply<Self> {
        let found = service
            .store
            .outcomes(scope.queues(), filter, latest_by(&moment.cluster, COUNTED))
            .await?;
        let mut outcomes = BTreeMap::new();
        for outcome in found.items {
            *outcomes.entry(outcome).or_default() += 1;
        }
        Ok(Self { outcomes, has_more: found.next.is_some(), is_past: moment.is_past })
    }

    /// A spared victim lost nothing, and so is counted apart.
    pub fn figure(&self) -> Markup {
        let spared = self.outcomes.get(&Outcome::Spared).copied().unwrap_or_default();
        html! {
            b { (HumanCount(self.total() - spared)) @if self.has_more { "+" } } " in the period"
            @if spared > 0 { small { "and " (HumanCount(spared)) " spared" @if self.is_past { ", then or later" } } }
        }
    }

    pub fn sentence(&self) -> String {
        let each = self.outcomes.iter().map(|(outcome, count)| {
            format!("{} {}", HumanCount(*count), parts::outcome_in_words(*outcome))
        });
        let (total, each) = (HumanCount(self.total()), quantity::list(each));
        match total.0 {
            _ if self.has_more => {
                format!("Over {total} preemptions match. The latest {total}: {each}.")
            }
            1 => format!("1 preemption matches: {each}."),
            _ => format!("{total} preemptions match: {each}."),
        }
    }

    fn total(&self) -> u64 {
        self.outcomes.values().sum()
    }
}

/// Tells a client that what it is shown about `queue` is not all there is.
pub fn scope_note(scope: &Scope, queue: &str) -> Markup {
    html! {
        @if !scope.covers(queue) {
            p.note { "Only the preemptions that involve your queues are counted and listed." }
        }
    }
}

pub fn table(records: &[Preemption], moment: &Moment, at: Option<At>, if_none: &str) -> Markup {
    if records.is_empty() {
        return parts::empty(if_none);
    }
    let gang = |claim| html! { a.badge.plain href=(links::claim(claim)) title="The whole claim" { "gang" } };
    let columns = ["Decided", "Outcome", "Victim", "User", "Size", "Claimant", "Owed", "Node"];
    let rows = html! {
        @for record in records {
            @let Preemption { id, claim, decided_at, victim, claimant, reason, node, .. } = record;
            tr {
                td { a href=(links::preemption(*id)) { (parts::time(*decided_at)) } }
                td { (outcome_at(record, moment)) }
                td { (parts::app(&victim.app, at)) @if victim.gang { (gang(*claim)) } small { bdi { (victim.queue) } } }
                td { (parts::optional(victim.user.as_ref())) }
                td { (quantity::resources(&victim.resources)) }
                td { (parts::app(&claimant.app, at)) @if claimant.members.is_some() { (gang(*claim)) } small { bdi { (claimant.queue) } } }
                td { (parts::words(reason.kind)) }
                td { (parts::node(node, at)) }
            }
        }
    };
    parts::table("Preemptions", &columns, rows)
}

fn outcome_at(record: &Preemption, moment: &Moment) -> Markup {
    let then = record.history.iter().rfind(|step| step.seq <= moment.cluster.seq);
    let then = then.filter(|_| moment.is_past).map_or(record.outcome, |step| step.outcome);
    html! {
        (parts::outcome(then))
        @if then != record.outcome { small { "later " (parts::outcome_in_words(record.outcome)) } }
    }
}

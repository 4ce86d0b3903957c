//! The audit trail: the preemptions that match a form, newest first.

use axum::response::Response;
use maud::{Markup, html};

use super::downloads;
use crate::cluster::config::ROOT;
use crate::cluster::{Name, Outcome, ReasonKind, WordEnum};
use crate::server::auth::Caller;
use crate::server::console::known::{self, Kind};
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::pager::NewestFirst;
use crate::server::console::parts::preemptions::{self, Counts};
use crate::server::console::parts::{self, form};
use crate::server::http::error::Reply;
use crate::server::http::extract::Query;
use crate::server::http::reads::Reads;
use crate::server::routes::audit::preemptions::visible_preemptions;
use crate::store::PreemptionFilter;

pub async fn page(
    reads: Reads,
    Caller { scope, .. }: Caller,
    pager: NewestFirst,
    Query(filter): Query<PreemptionFilter>,
) -> Reply<Response> {
    let page = reads.console(None, async move |service, moment| {
        let found = visible_preemptions(&service, &scope, &filter, pager.window).await?;
        let (records, pages) = pager.arrange(found, |record| record.seq);
        let summary = if records.is_empty() {
            known::why_none(&service, &scope, "No preemption matches.", &names(&filter)).await?
        } else {
            Counts::read(&service, &scope, &moment, &filter).await?.sentence()
        };
        let main = html! {
            .title { h1 { "Preemptions" } }
            (filters(&filter))
            @if !records.is_empty() { p.count role="status" { (summary) } }
            (preemptions::table(&records, &moment, None, &summary))
            (preemptions::scope_note(&scope, ROOT))
            (pages)
        };
        Ok(HtmlPage { title: "Preemptions".into(), section: Section::Preemptions, main })
    });
    page.await
}

fn names(filter: &PreemptionFilter) -> [(Kind, &Option<Name>); 7] {
    [
        (Kind::Queue, &filter.queue),
        (Kind::Queue, &filter.claimant_queue),
        (Kind::App, &filter.app),
        (Kind::App, &filter.claimant_app),
        (Kind::User, &filter.user),
        (Kind::Container, &filter.container),
        (Kind::Node, &filter.node),
    ]
}

fn filters(filter: &PreemptionFilter) -> Markup {
    let fields = html! {
        (form::text("Victim app", "app", filter.app.as_deref()))
        (form::text("Victim queue", "queue", filter.queue.as_deref()))
        (form::text("Victim user", "user", filter.user.as_deref()))
        (form::text("Container", "container", filter.container.as_deref()))
        (form::text("Claimant app", "claimant_app", filter.claimant_app.as_deref()))
        (form::text("Claimant queue", "claimant_queue", filter.claimant_queue.as_deref()))
        (form::text("Node", "node", filter.node.as_deref()))
        (form::text("Claim", "claim", filter.claim.map(String::from).as_deref()))
        (form::choice(("Owed", "kind"), form::any_or(ReasonKind::ALL), filter.kind, parts::words))
        (form::choice(("Outcome", "outcome"), form::any_or(Outcome::ALL), filter.outcome, parts::outcome_in_words))
        (form::time("From", "from", filter.from))
        (form::time("Before", "to", filter.to))
    };
    form::filters("/preemptions", fields, Some((downloads::PREEMPTIONS, &["csv", "ndjson"])))
}

//! The audit trail: the preemptions that match a form, newest first.

use axum::response::Response;
use maud::{Markup, html};

use super::downloads;
use crate::api::Scope;
use crate::cluster::config::{ROOT, full_name};
use crate::cluster::{Outcome, ReasonKind, WordEnum};
use crate::server::auth::Caller;
use crate::server::console::known;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::pager::NewestFirst;
use crate::server::console::parts::preemptions::{self, Counts};
use crate::server::console::parts::{self, form};
use crate::server::http::error::Reply;
use crate::server::http::extract::Query;
use crate::server::http::reads::Reads;
use crate::server::routes::audit::preemptions::visible_preemptions;
use crate::service::Service;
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
            why_none(&service, &scope, &filter).await?
        } else {
            Counts::read(&service, &scope, &moment, &filter).await?.sentence()
        };
        let main = html! {
            .title { h1 { "Preemptions" } }
            (filters(&filter))
            @if !records.is_empty() { p.count role="status" { (summary) } }
            (preemptions::table(&records, &moment, &summary))
            (preemptions::scope_note(&scope, ROOT))
            (pages)
        };
        Ok(HtmlPage { title: "Preemptions".into(), section: Section::Preemptions, main })
    });
    page.await
}

/// Points out the names that are not known, since a typing mistake would read as a clean record.
async fn why_none(service: &Service, scope: &Scope, filter: &PreemptionFilter) -> Reply<String> {
    let mut text = String::from("No preemption matches.");
    let mut unknown = |kind: &str, name: &str| text += &format!(" No {kind} “{name}” is known.");
    for queue in [&filter.queue, &filter.claimant_queue].into_iter().flatten() {
        let name = full_name(queue);
        if !known::queue(service, scope, &name.parse().unwrap_or(queue.clone())).await? {
            unknown("queue", &name);
        }
    }
    for app in [&filter.app, &filter.claimant_app].into_iter().flatten() {
        if !service.registration(app).await?.is_some_and(|(_, spec)| scope.covers(&spec.queue)) {
            unknown("app", app);
        }
    }
    if let Some(node) = &filter.node
        && !known::node(service, node).await?
    {
        unknown("node", node);
    }
    Ok(text)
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

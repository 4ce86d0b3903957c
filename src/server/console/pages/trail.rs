//! The audit trail: the preemptions that match a form, newest first.

use axum::http::Uri;
use axum::response::Response;
use maud::{Markup, html};

use crate::api::Scope;
use crate::cluster::{Name, Preemption, Time, WordEnum};
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::{links, parts};
use crate::server::http::error::Reply;
use crate::server::http::extract::{PAGING, Query};
use crate::server::http::paging::Paging;
use crate::server::http::reads::Reads;
use crate::server::routes::audit::preemptions::visible_preemptions;
use crate::service::{Moment, Service};
use crate::store::{self, PreemptionFilter, Window};
use crate::support::chart::format_time;

/// The latest preemptions that had been decided by `moment`. Their outcomes are as they stand now.
pub async fn latest(
    service: &Service,
    scope: &Scope,
    moment: &Moment,
    filter: PreemptionFilter,
    limit: usize,
) -> Reply<store::Page<Preemption>> {
    let window = Window { cursor: Some(moment.cluster.seq + 1), descending: true, limit };
    visible_preemptions(service, scope, &filter, window).await
}

pub async fn page(
    reads: Reads,
    Caller { scope, .. }: Caller,
    paging: Paging,
    Query(filter): Query<PreemptionFilter>,
    uri: Uri,
) -> Reply<Response> {
    let window = Window { descending: true, ..paging.window()? };
    reads
        .console(None, async move |service, _| {
            let found = visible_preemptions(&service, &scope, &filter, window).await?;
            Ok(draw(&found, &filter, window, &uri))
        })
        .await
}

fn draw(
    found: &store::Page<Preemption>,
    filter: &PreemptionFilter,
    window: Window,
    uri: &Uri,
) -> HtmlPage {
    let filters = || links::fields(uri).filter(|(name, _)| !PAGING.contains(&&**name));
    let export = |format: &str| {
        links::with_query("/v1/preemptions", filters().chain([("format".into(), format.into())]))
    };
    let page_after = |cursor: Option<_>| {
        let others = links::fields(uri).filter(|(name, _)| name != "cursor");
        let cursor = cursor.map(|seq| ("cursor".into(), format!("{seq}")));
        links::with_query("/preemptions", others.chain(cursor))
    };
    let main = html! {
        .title {
            h1 { "Preemptions" }
            .inline {
                a.button href=(export("csv")) download="preemptions.csv" { "Export CSV" }
                a.button href=(export("ndjson")) download="preemptions.ndjson" { "Export NDJSON" }
            }
        }
        (form(filter))
        (parts::preemptions(&found.items, "No preemption matches."))
        nav.inline.pager aria-label="Pages" {
            @if window.cursor.is_some() { a.button href=(page_after(None)) { "Newest" } }
            @if found.next.is_some() { a.button rel="next" href=(page_after(found.next)) { "Older" } }
        }
    };
    HtmlPage { title: "Preemptions".into(), section: Section::Preemptions, main }
}

fn form(filter: &PreemptionFilter) -> Markup {
    let text = |label: &str, name: &str, value: &Option<Name>| {
        html! { label { (label) input name=(name) value=[value.as_deref()]; } }
    };
    let time = |label: &str, name: &str, value: Option<Time>| {
        let value = value.map(|time| format_time(time, "%Y-%m-%dT%H:%M:%S%.f"));
        html! { label { (label) input type="datetime-local" step="any" name=(name) value=[value]; } }
    };
    html! {
        form.card.filters action="/preemptions" {
            (text("Victim app", "app", &filter.app))
            (text("Victim queue", "queue", &filter.queue))
            (text("Victim user", "user", &filter.user))
            (text("Container", "container", &filter.container))
            (text("Claimant app", "claimant_app", &filter.claimant_app))
            (text("Claimant queue", "claimant_queue", &filter.claimant_queue))
            (text("Node", "node", &filter.node))
            label { "Claim" input name="claim" value=[filter.claim]; }
            (choice("Owed", "kind", filter.kind))
            (choice("Outcome", "outcome", filter.outcome))
            (time("From", "from", filter.from))
            (time("Before", "to", filter.to))
            .inline { button.primary { "Search" } a href="/preemptions" { "Clear" } }
        }
    }
}

fn choice<T: WordEnum + PartialEq + ToString>(
    label: &str,
    name: &str,
    chosen: Option<T>,
) -> Markup {
    html! {
        label {
            (label)
            select name=(name) {
                option value="" { "any" }
                @for word in T::ALL {
                    option value=(word.to_string()) selected[chosen.as_ref() == Some(word)] {
                        (parts::words(word.to_string()))
                    }
                }
            }
        }
    }
}

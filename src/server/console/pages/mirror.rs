//! What only a mirror shows: how up to date it is, and what a cycle would do.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use crate::cluster::{Blocked, Preemption};
use crate::explain::DryRunInput;
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::parts;
use crate::server::http::error::Reply;
use crate::server::http::extract::ServiceState;
use crate::server::http::guard::{AUDITORS, require};
use crate::server::http::reads::Reads;
use crate::server::routes::monitoring::mirror::status;
use crate::server::routes::scheduling::plans::with_sentences;
use crate::support::quantity;

pub const PATH: &str = "/mirror";
const ROWS: usize = 200;

/// Puts a notice at the top of each page of a mirror.
pub async fn label(State(service): ServiceState, mut response: Response) -> Response {
    if let Some(status) = service.mirror_status()
        && let Some(page) = response.extensions_mut().get_mut::<HtmlPage>()
    {
        page.main = html! {
            p.notice.bad[status.stale] role="status" {
                b { @if status.stale { "Stale mirror. " } @else { "Read-only mirror. " } }
                "This is the cluster as of " (parts::time(status.as_of)) ", "
                (quantity::duration(status.age())) " ago. Evenhand places and kills nothing here. "
                a href=(PATH) { "What it would preempt" }
            }
            (page.main)
        };
    }
    response
}

pub async fn page(reads: Reads, caller: Caller) -> Reply<HtmlPage> {
    let service = &reads.service;
    let status = status(service)?;
    require(&caller, AUDITORS, "this page")?;
    let may_preempt = service.cluster()?.config.preemption.kills();
    let dry_run =
        reads.console_history(async |service| service.dry_run(None, DryRunInput::default()).await);
    let plan = with_sentences(dry_run.await?.0);
    let title = "What Evenhand would preempt";
    let main = html! {
        .title { h1 { (title) } }
        p { "This is advice, worked out for this page. None of it has happened, and none of it is logged." }
        @if !may_preempt {
            p.notice {
                "Preemption is off in this configuration, or only observes. To try another, run "
                code { "evenhand plan --config FILE" } "."
            }
        }
        (victims(&plan.preemptions))
        p.note { (quantity::counted(plan.placements.len() as u32, "container")) " would start in free room." }
        @if !plan.blocked.is_empty() {
            h2 { "Starved, and would go on waiting" }
            (blocked(&plan.blocked, plan.blocked_count))
        }
        h2 { "The picture" }
        @if let Some(error) = &status.error { p.notice.bad { "The last poll failed: " (error) } }
        @match &status.source {
            Some(source) => p { "Read from " bdi { (source) } "." },
            None => p { "No poll has succeeded since the mirror started." },
        }
        @if !status.gaps.is_empty() { ul { @for gap in &status.gaps { li { (gap) } } } }
    };
    Ok(HtmlPage { title: title.into(), section: Section::Other, main })
}

fn victims(advised: &[Preemption]) -> Markup {
    if advised.is_empty() {
        return parts::empty("No container would be preempted now.");
    }
    let rows = html! {
        @for Preemption { victim, claimant, reason, .. } in advised.iter().take(ROWS) {
            tr {
                td { bdi { (victim.container) } br; (quantity::resources(&victim.resources)) }
                td { (parts::app(&victim.app, None)) br; bdi.quiet { (victim.queue) } }
                td { (parts::app(&claimant.app, None)) br; bdi.quiet { (claimant.queue) } }
                td.prose { (reason.text) }
            }
        }
    };
    html! {
        (parts::table("Would be preempted", &["Would stop", "Of", "For", "Because"], rows))
        (parts::shortened(ROWS, advised.len()))
    }
}

fn blocked(requests: &[Blocked], count: usize) -> Markup {
    let rows = html! {
        @for Blocked { app, request, reason } in requests.iter().take(ROWS) {
            tr { td { (parts::app(app, None)) } td { bdi { (request) } } td { (parts::words(reason)) } }
        }
    };
    html! {
        (parts::table("Would go on waiting", &["App", "Request", "Reason"], rows))
        (parts::shortened(ROWS, count))
    }
}

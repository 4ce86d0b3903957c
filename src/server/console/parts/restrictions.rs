//! What the front page says while preemption is rate-limited or only observes.

use maud::{Markup, html};

use crate::api::{AdviceView, At, Scope};
use crate::audit::report;
use crate::cluster::Cluster;
use crate::cluster::config::ROOT;
use crate::server::console::parts;
use crate::server::http::error::Reply;
use crate::service::Service;
use crate::store::EventFilter;
use crate::support::quantity;

const LATEST: usize = 5;
/// So many of the apps that one piece of advice would have stopped are named.
const NAMED: usize = 10;
/// The advice that a client may see is looked for among this many of the latest.
const SEARCHED: usize = 200;

pub fn notice(cluster: &Cluster) -> Markup {
    let preemption = &cluster.config.preemption;
    html! {
        @if preemption.enabled && preemption.observe_only {
            p.notice { b { "Preemption only observes." } " What it would stop is recorded, and keeps running." }
        }
        @if let Some(limit) = preemption.max_victims_per_minute.filter(|_| preemption.enabled) {
            p.notice { b { "Preemption is limited" } " to " (quantity::counted(limit, "victim")) " a minute." }
        }
    }
}

/// The latest advice that the reader may see. It is empty unless preemption only observes.
pub async fn latest_advice(
    service: &Service,
    scope: &Scope,
    cluster: &Cluster,
    at: Option<At>,
) -> Reply<Markup> {
    if !cluster.config.preemption.observe_only {
        return Ok(Markup::default());
    }
    let window = parts::preemptions::latest_by(cluster, SEARCHED);
    let found = report::advice(&service.store, EventFilter::default(), window).await?.items;
    let visible = |it: AdviceView| Some(AdviceView { advice: scope.view_advice(it.advice)?, ..it });
    let latest: Vec<_> = found.into_iter().filter_map(visible).take(LATEST).collect();
    let if_none = if scope.covers(ROOT) {
        "Nothing would have been preempted."
    } else {
        "There is none to show."
    };
    Ok(html! {
        h2 { "What would have been preempted" }
        @for advice in &latest { (card(advice, at)) }
        @if latest.is_empty() { (parts::empty(if_none)) }
        (parts::preemptions::scope_note(scope, ROOT))
    })
}

fn card(AdviceView { at: given_at, advice, .. }: &AdviceView, at: Option<At>) -> Markup {
    let mut victims: Vec<_> = advice.victims.iter().map(|it| (&it.queue, &it.app)).collect();
    victims.sort();
    victims.dedup();
    html! {
        .card.wait {
            p.inline {
                span.quiet { (parts::time(*given_at)) " · would have stopped work of" }
                @for (queue, app) in victims.iter().take(NAMED) {
                    span { (parts::app(app, at)) " " bdi.quiet { (queue) } }
                }
                @if victims.len() > NAMED { span.quiet { "and " (victims.len() - NAMED) " more" } }
            }
            p.sentence { (advice.reason.text) }
        }
    }
}

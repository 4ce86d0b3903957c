//! The badges that say how an app, a queue or a node stands.

use maud::{Markup, html};

use crate::api::{CordonView, QueueView};
use crate::cluster::{App, AppResult, Cluster, Node};

pub fn app(app: &App) -> Markup {
    if let Some(ended) = app.result() {
        return result(ended);
    }
    let (runs, waits) = (!app.containers.is_empty(), !app.pending.is_empty());
    html! {
        @if runs { span.badge.good { "running" } }
        @if app.held { span.badge.warn { "held" } }
        @else if waits { span.badge.warn { "waiting" } }
        @else if !runs { span.badge.plain { "idle" } }
    }
}

pub fn result(result: AppResult) -> Markup {
    let tone = match result {
        AppResult::Succeeded => "good",
        AppResult::Failed => "bad",
        AppResult::Cancelled | AppResult::Unrecognized(_) => "plain",
    };
    html! { span.badge.(tone) { (result) } }
}

pub fn queue(queue: &QueueView) -> Markup {
    let is_short = queue.clocks.fair_share.or(queue.clocks.min_share).is_some();
    html! {
        @if queue.starved { span.badge.bad { "starved" } }
        @else if is_short { span.badge.warn { "short" } }
        @if !queue.settings.preemptable { span.badge.plain { "protected" } }
    }
}

pub fn cordon(cordon: &CordonView) -> Markup {
    html! {
        @if !cordon.drain { span.badge.plain { "cordoned" } }
        @else if cordon.containers > 0 { span.badge.warn { "draining" } }
        @else { span.badge.plain { "drained" } }
    }
}

pub fn node(cluster: &Cluster, node: &Node) -> Markup {
    html! {
        @if node.unresponsive { span.badge.warn { "unresponsive" } }
        @if let Some(view) = CordonView::of(cluster, &node.id) { (cordon(&view)) }
        @if node.reserved_for.is_some() { span.badge.good { "reserved" } }
    }
}

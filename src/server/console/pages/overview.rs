//! The front page: the queue tree, the unschedulable nodes, and the latest preemptions.

use std::collections::{BTreeMap, BTreeSet};

use axum::response::Response;
use maud::{Markup, html};

use crate::api::{At, QueueView, Scope};
use crate::audit::gang_counts::GangCounts;
use crate::cluster::config::{ROOT, lineage};
use crate::cluster::{Cluster, Name};
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::links;
use crate::server::console::parts::bars::{self, Bar};
use crate::server::console::parts::queues::{apps_waiting, usage_notes};
use crate::server::console::parts::{
    self, nodes, preemptions, restrictions, status, unschedulable,
};
use crate::server::http::error::Reply;
use crate::server::http::extract::{Query, Rewind};
use crate::server::http::reads::Reads;
use crate::service::{Moment, Service};
use crate::support::chart::{format_time, resource_title};
use crate::support::quantity;

const LATEST: usize = 8;
/// A tree with more queues than this starts folded, and so do the siblings past this many.
const UNFOLDED: usize = 40;
/// An active queue with no more children than this is unfolded even so.
const FEW: usize = 5;

pub async fn page(
    reads: Reads,
    Caller { scope, .. }: Caller,
    Query(Rewind { at }): Query<Rewind>,
) -> Reply<Response> {
    reads.console(at, async move |service, moment| draw(&service, &scope, moment, at).await).await
}

async fn draw(service: &Service, scope: &Scope, moment: Moment, at: Option<At>) -> Reply<HtmlPage> {
    let latest =
        preemptions::latest(service, scope, &moment, &Default::default(), LATEST).await?.items;
    let advice = restrictions::latest_advice(service, scope, &moment.cluster, at).await?;
    let keys = moment.cluster.index.queues.values().copied();
    let queues = QueueView::list(&moment.cluster, keys, moment.now);
    let tree = Tree::new(&queues, &moment.cluster, scope, at);
    let if_none =
        if scope.covers(ROOT) { "Nothing has been preempted." } else { "There is none to show." };
    let main = html! {
        (parts::rewound(&moment, "/"))
        (restrictions::notice(&moment.cluster))
        .title {
            h1 { "Queues" }
            form.inline action="/" {
                input name="at" required aria-label="A time in UTC, or an event's number"
                    placeholder=(format_time(moment.now, "%Y-%m-%d %H:%M"));
                button { "Rewind" }
            }
        }
        (tree.summary())
        (tree.draw())
        (unschedulable::nodes(&moment.cluster, moment.now, scope, at))
        (advice)
        .title { h2 { "Latest preemptions" } a href="/preemptions" { "The whole audit trail" } }
        (preemptions::table(&latest, &moment, at, if_none))
        (preemptions::scope_note(scope, ROOT))
    };
    Ok(HtmlPage { title: "Queues".into(), section: Section::Queues, main })
}

fn usage_bar(queue: &QueueView, resource: &Name) -> Bar {
    let used = queue.usage[resource] as f64;
    let share = queue.fair_share[resource];
    let marks = [
        ("share", Some(share).filter(|share| *share > 0.0)),
        ("min", queue.min_share.get(resource).copied()),
        ("max", queue.max_share.get(resource).copied()),
    ];
    Bar {
        segments: vec![("used", used.min(share)), ("over", (used - share).max(0.0))],
        marks: marks.into_iter().filter_map(|(class, at)| Some((class, at?))).collect(),
    }
}

fn is_idle(queue: &QueueView) -> bool {
    queue.active_apps == 0 && queue.pending.values().all(|amount| *amount == 0)
}

struct Tree<'a> {
    cluster: &'a Cluster,
    /// The queues are sorted by name, so `root` is first.
    queues: &'a [QueueView],
    /// The children of each queue: starved ones first, and idle ones last.
    children: BTreeMap<&'a str, Vec<&'a QueueView>>,
    /// The starved queues, and all that are above one.
    to_starved: BTreeSet<&'a str>,
    /// The queues that are left out, as their names are withheld.
    hidden: Vec<&'a QueueView>,
    capacity: Vec<(Name, u64)>,
    at: Option<At>,
}

impl<'a> Tree<'a> {
    fn new(queues: &'a [QueueView], cluster: &'a Cluster, scope: &Scope, at: Option<At>) -> Self {
        let mut children = BTreeMap::<_, Vec<_>>::new();
        let (hidden, shown): (Vec<_>, Vec<_>) =
            queues.iter().partition(|it| scope.hides_queue(&it.name));
        for queue in shown {
            children.entry(queue.parent.as_deref().unwrap_or_default()).or_default().push(queue);
        }
        for siblings in children.values_mut() {
            siblings.sort_by_key(|queue| (!queue.starved, is_idle(queue)));
        }
        let starved = queues.iter().filter(|it| it.starved);
        let to_starved = starved.flat_map(|it| lineage(&it.name)).collect();
        let capacity = parts::capacity(cluster, &queues[0].pending);
        Self { cluster, queues, children, to_starved, hidden, capacity, at }
    }

    fn summary(&self) -> Markup {
        let root = &self.queues[0];
        let starved = self.queues.iter().filter(|it| it.starved).count();
        let gangs = GangCounts::of(self.cluster);
        html! {
            dl.card.figures {
                (nodes::in_use(self.cluster, &self.capacity))
                (parts::figure("Nodes", html! { a href=(links::nodes(None, self.at)) { (parts::count(self.cluster.nodes.len())) } }))
                (parts::figure("Active apps", parts::count(root.active_apps as usize)))
                (apps_waiting(self.cluster, ROOT))
                @if gangs != GangCounts::default() {
                    (parts::figure("Gangs", html! {
                        b { (gangs.running + gangs.stopping) } " running, " (gangs.pending) " pending"
                    }))
                }
                (parts::figure("Starved queues", parts::count(starved)))
            }
        }
    }

    fn draw(&self) -> Markup {
        html! {
            .card.tree {
                .row.head {
                    span { "Queues under " (parts::queue(ROOT, self.at)) }
                    .cells {
                        @for (resource, _) in &self.capacity {
                            span { (resource_title(resource)) ": usage / fair share" }
                        }
                        @if self.capacity.is_empty() { span { "No node is live." } }
                    }
                }
                (self.branch(ROOT))
            }
            (bars::legend(
                &[("used", "Within its share"), ("over", "Above its share")],
                &[("share", "Fair share"), ("min", "Min"), ("max", "Max")],
            ))
            @if !self.hidden.is_empty() {
                @let starved = self.hidden.iter().filter(|it| it.starved).count();
                p.note {
                    "Not shown: " (quantity::counted(self.hidden.len() as u32, "queue")) " of other tenants"
                    @if starved > 0 { " (" (starved) " starved)" } "."
                }
            }
        }
    }

    /// Draws a queue's children on one scale. It ends at the cluster's capacity, and a bound beyond
    /// that is not drawn.
    fn branch(&self, parent: &str) -> Markup {
        let siblings = self.children.get(parent).map_or(&[][..], Vec::as_slice);
        let scale = |(resource, total): &(Name, u64)| {
            let extents = siblings.iter().map(|queue| usage_bar(queue, resource).extent());
            extents.fold(0.0, f64::max).min(*total as f64)
        };
        let scales: Vec<_> = self.capacity.iter().map(scale).collect();
        let (first, rest) = siblings.split_at(siblings.len().min(UNFOLDED));
        html! {
            @for queue in first { (self.subtree(queue, &scales)) }
            @if !rest.is_empty() {
                details.more {
                    summary { (quantity::counted(rest.len() as u32, "more queue")) }
                    @for queue in rest { (self.subtree(queue, &scales)) }
                }
            }
        }
    }

    fn subtree(&self, queue: &QueueView, scales: &[f64]) -> Markup {
        let Some(children) = self.children.get(&*queue.name) else {
            return html! { .row { (self.row(queue, scales)) } };
        };
        let is_open = self.queues.len() <= UNFOLDED
            || (queue.active_apps > 0 && children.len() <= FEW)
            || self.to_starved.contains(&*queue.name);
        html! {
            details.branch open[is_open] {
                summary.row { (self.row(queue, scales)) }
                (self.branch(&queue.name))
            }
        }
    }

    fn row(&self, queue: &QueueView, scales: &[f64]) -> Markup {
        html! {
            span.name {
                a href=(links::queue(&queue.name, self.at)) { bdi { (queue.name.rsplit('.').next().unwrap_or_default()) } }
                (status::queue(queue))
                small {
                    @if is_idle(queue) { "idle" }
                    @else if queue.active_apps == 0 { "waiting" }
                    @else { (quantity::counted(queue.active_apps, "app")) }
                    " · weight " (queue.settings.weight)
                }
            }
            span.cells {
                @for ((resource, _), scale) in self.capacity.iter().zip(scales) {
                    span.cell {
                        (usage_bar(queue, resource).draw(*scale))
                        small {
                            span { (parts::against(resource, queue.usage[resource] as f64, queue.fair_share[resource])) }
                            span { (usage_notes(queue, resource)) }
                        }
                    }
                }
            }
        }
    }
}

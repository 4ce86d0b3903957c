//! The search box: whatever has the text in its id, among what the reader may see.

use axum::response::{IntoResponse, Redirect, Response};
use indicatif::HumanCount;
use maud::{Markup, html};
use serde::Deserialize;
use uuid::Uuid;

use super::jobs::{self, Job};
use crate::api::{ContainerView, Scope};
use crate::cluster::{Cluster, EndedContainer, Name, Preemption};
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::parts::{self, containers, status};
use crate::server::console::{known, links};
use crate::server::http::error::Reply;
use crate::server::http::extract::Query;
use crate::server::http::reads::Reads;
use crate::server::routes::audit::preemptions::visible_preemptions;
use crate::server::routes::workload::containers::visible_container;
use crate::service::Service;
use crate::store::{PreemptionFilter, ROWS_SEARCHED, Window};
use crate::support::quantity::counted;

/// So many of each kind are shown.
const SHOWN: usize = 20;
/// One more is read, to tell whether there are others.
const READ: Window = Window::last(SHOWN + 1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Text {
    q: Option<Name>,
}

struct Hit {
    id: Name,
    link: String,
    about: Markup,
}

/// A search that finds one thing leads straight to it.
pub async fn page(
    reads: Reads,
    Caller { scope, .. }: Caller,
    Query(Text { q }): Query<Text>,
) -> Reply<Response> {
    let page = reads.console(None, async move |service, moment| {
        let found = match &q {
            Some(text) => {
                Search { service: &service, cluster: &moment.cluster, scope: &scope, text }
                    .run()
                    .await?
            }
            None => Vec::new(),
        };
        if let [(_, hits)] = &found[..]
            && let [only] = &hits[..]
        {
            return Ok(Redirect::to(&only.link).into_response());
        }
        let main = draw(q.as_deref(), &found);
        Ok(HtmlPage { title: "Search".into(), section: Section::Other, main }.into_response())
    });
    page.await
}

fn draw(text: Option<&str>, found: &[(&str, Vec<Hit>)]) -> Markup {
    html! {
        .title { h1 { "Search" @if let Some(text) = text { " for “" bdi { (text) } "”" } } }
        @for (kind, hits) in found {
            h2 { (kind) }
            (parts::table(kind, &["Id", "About"], html! {
                @for Hit { id, link, about } in hits.iter().take(SHOWN) {
                    tr { td.id { a href=(link) { bdi { (id) } } } td { (about) } }
                }
            }))
            @if hits.len() > SHOWN { p.note { "There are more than these " (SHOWN) ". Give more of the id." } }
        }
        @if found.is_empty() {
            (parts::empty(text.map_or("Give an id, or a part of one.", |_| "Nothing that you may see has this in its id.")))
        }
        p.note {
            "Case matters. Of the ended containers and the preemptions, a part of an id finds only the latest "
            (HumanCount(ROWS_SEARCHED)) "."
        }
    }
}

struct Search<'a> {
    service: &'a Service,
    cluster: &'a Cluster,
    scope: &'a Scope,
    text: &'a Name,
}

impl Search<'_> {
    /// The kinds that have hits. In each, a whole id comes first.
    async fn run(&self) -> Reply<Vec<(&'static str, Vec<Hit>)>> {
        let records = self.records().await?;
        let mut found = vec![
            ("Apps", self.apps().await?),
            ("Queues", self.queues()),
            ("Nodes", self.nodes().await?),
            ("Containers", self.containers().await?),
            ("Preemptions", self.by_id(&records, |it| it.id, |it| links::preemption(it.id))),
            ("Claims", self.by_id(&records, |it| it.claim, |it| links::claim(it.claim))),
            ("Plans", self.by_id(&records, |it| it.plan, |it| links::claim(it.claim))),
        ];
        for (_, hits) in &mut found {
            hits.sort_by_key(|hit| hit.id != *self.text);
            hits.dedup_by(|one, other| (&one.id, &one.link) == (&other.id, &other.link));
        }
        found.retain(|(_, hits)| !hits.is_empty());
        Ok(found)
    }

    fn is_in(&self, id: &str) -> bool {
        id.contains(&**self.text)
    }

    async fn apps(&self) -> Reply<Vec<Hit>> {
        let Self { service, cluster, scope, text } = *self;
        let whole = match cluster.app_key(text) {
            Some(key) => Some(Job::live(cluster, &cluster.apps[key])),
            None => service.store.past_app(text, cluster.seq).await?.map(Job::from),
        };
        let filter = jobs::Filter::id_contains(text.clone());
        let others = filter.read(&service.store, cluster, scope, READ).await?.items;
        let hit = |Job { id, spec, status, .. }| Hit {
            link: links::app(&id, None),
            about: html! { (status) " in " bdi { (spec.queue) } },
            id,
        };
        let whole = whole.filter(|job| scope.covers(&job.spec.queue));
        Ok(whole.into_iter().chain(others).map(hit).collect())
    }

    fn queues(&self) -> Vec<Hit> {
        let Self { cluster, scope, .. } = *self;
        let all = cluster.index.queues.iter();
        let found = all.filter(|(name, _)| self.is_in(name) && !scope.hides_queue(name));
        let hit = |(name, &key): (&Name, _)| Hit {
            id: name.clone(),
            link: links::queue(name, None),
            about: html! { (counted(cluster.queues[key].active_below, "active app")) },
        };
        found.take(READ.limit).map(hit).collect()
    }

    async fn nodes(&self) -> Reply<Vec<Hit>> {
        let Self { service, cluster, text, .. } = *self;
        let whole = known::node(service, text).await?.then_some(text);
        let live = cluster.index.nodes.values().map(|&key| &cluster.nodes[key].id);
        let hit = |id: &Name| Hit {
            id: id.clone(),
            link: links::node(id, None),
            about: html! {
                @match cluster.node_key(id) {
                    Some(key) => { "live " (status::node(cluster, &cluster.nodes[key])) },
                    None => "not live",
                }
            },
        };
        let found = whole.into_iter().chain(live.filter(|id| self.is_in(id)).take(READ.limit));
        Ok(found.map(hit).collect())
    }

    async fn containers(&self) -> Reply<Vec<Hit>> {
        let Self { service, cluster, scope, text } = *self;
        let whole = visible_container(service, scope, text).await?;
        let live = cluster.nodes.iter().flat_map(|(key, node)| {
            let found = node.containers.iter().filter(|it| self.is_in(&it.id));
            let found = found.filter(|it| scope.covers_live(cluster, it));
            found.map(move |it| ContainerView::live(cluster, key, it))
        });
        let hit = |it: ContainerView| Hit {
            link: match it.app.as_ref().filter(|_| it.queue.is_some()) {
                Some(app) => links::app(app, None),
                None => links::node(&it.node, None),
            },
            about: html! {
                (containers::state(&it)) ", on " (parts::node(&it.node, None))
                @if let Some(app) = &it.app { ", of " bdi { (app) } }
            },
            id: it.id,
        };
        let mut found: Vec<_> = live.take(READ.limit).collect();
        if found.len() < READ.limit {
            let read = async |window| {
                service.store.ended_containers_with(scope.queues(), text, window).await
            };
            let keep =
                |it: &EndedContainer| scope.covers_container(it.queue.as_deref()).then_some(it.seq);
            found.extend(
                READ.page_of_kept(read, keep).await?.items.into_iter().map(ContainerView::from),
            );
        }
        Ok(whole.into_iter().chain(found).map(hit).collect())
    }

    /// The records that the text may name, or whose claim or plan it may.
    async fn records(&self) -> Reply<Vec<Preemption>> {
        let Self { service, scope, text, .. } = *self;
        if !text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit()) {
            return Ok(Vec::new());
        }
        let read =
            async |window| service.store.preemptions_with(scope.queues(), text, window).await;
        let keep = |it: &Preemption| scope.is_party(it).then_some(it.seq);
        let mut records = READ.page_of_kept(read, keep).await?.items;
        if records.is_empty()
            && let Ok(id) = text.parse()
        {
            records.extend(service.store.preemption(id).await?);
            let of_claim = PreemptionFilter { claim: Some(id), ..Default::default() };
            records.extend(
                visible_preemptions(service, scope, &of_claim, Window::first(1)).await?.items,
            );
        }
        Ok(records.into_iter().filter_map(|record| scope.view(record)).collect())
    }

    fn by_id(
        &self,
        records: &[Preemption],
        id: fn(&Preemption) -> Uuid,
        link: fn(&Preemption) -> String,
    ) -> Vec<Hit> {
        let hit = |record| Hit {
            id: id(record).into(),
            link: link(record),
            about: html! {
                (parts::time(record.decided_at)) ", for " (parts::app(&record.claimant.app, None))
            },
        };
        records.iter().map(hit).filter(|hit| self.is_in(&hit.id)).collect()
    }
}

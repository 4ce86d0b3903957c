//! One claim as one story: why it was made, each of its nodes and victims, and how it ended.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;

use maud::{Markup, html};
use serde::Deserialize;

use crate::api::At;
use crate::audit::claim::{ClaimedNode, Known, Taken, WholeClaim};
use crate::cluster::{Name, Outcome, Preemption, Refusal, Totals};
use crate::explain::sentence::claim::Ending;
use crate::explain::sentence::{self, WITHHELD};
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::{links, parts};
use crate::server::http::error::Reply;
use crate::server::http::extract::{Id, Query};
use crate::server::http::reads::Reads;
use crate::support::quantity::{self, counted};

/// A page has a row for each victim, and for each node that has none.
const ROWS: usize = 1_000;
const APPS: usize = 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    page: Option<NonZeroUsize>,
}

pub async fn page(
    reads: Reads,
    Caller { scope, .. }: Caller,
    Id(id): Id,
    Query(Part { page }): Query<Part>,
) -> Reply<HtmlPage> {
    let unknown = || Refusal::unknown("claim with victims", &id);
    let claim = id.parse().map_err(|_| unknown())?;
    let drawn = reads.console_history(async move |service| {
        let claim = WholeClaim::read(service.store.clone(), claim, scope).await?;
        Ok(claim.map(|claim| draw(&claim, page.map_or(1, usize::from))))
    });
    Ok(drawn.await?.ok_or_else(unknown)??)
}

fn draw(claim: &WholeClaim, page: usize) -> Result<HtmlPage, Refusal> {
    let record = &claim.reasons[0];
    let main = html! {
        (heading(claim, record))
        (figures(claim, record))
        h2 { "Who gives way" }
        (owners(claim))
        .title {
            h2 { "Every node and victim" }
            a href=(links::trail("claim", &record.claim.to_string())) { "In the audit trail" }
        }
        (nodes(claim, record, page)?)
        h2 { "The claim" }
        (facts(record))
    };
    let title = format!("Claim of {}", record.claimant.app);
    Ok(HtmlPage { title, section: Section::Preemptions, main })
}

fn victims(claim: &WholeClaim) -> impl Iterator<Item = (&Name, &Taken)> {
    claim.nodes.iter().flat_map(|(id, node)| node.victims.iter().map(move |taken| (id, taken)))
}

fn heading(claim: &WholeClaim, record: &Preemption) -> Markup {
    let claimant = &record.claimant;
    let count = |test: fn(&ClaimedNode) -> bool| claim.nodes.values().filter(|it| test(it)).count();
    let (emptied, held) = (count(|node| !node.victims.is_empty()), count(|node| node.units > 0));
    let (tone, state) = match claim.ending {
        Ending::Standing => ("warn", "standing"),
        Ending::Granted(_) => ("good", "granted"),
        Ending::Dropped(..) => ("plain", "dropped"),
    };
    html! {
        p.eyebrow { a href="/preemptions" { "Preemptions" } " / Claim / " (parts::time(record.decided_at)) }
        h1 {
            bdi { (sentence::party(&claimant.app, &claimant.queue)) } " claimed "
            (quantity::resources(&claimant.resources))
            @if let Some(members) = claimant.members { " for a gang of " (members) }
        }
        p.sentence {
            @for record in &claim.reasons { (sentence::owed(record)) " " }
            (sentence::claim::gain(record, emptied, held))
        }
        p.inline.ending {
            span.badge.(tone) { (state) }
            span.quiet { (sentence::claim::ending(claim.ending, record)) }
        }
    }
}

fn figures(claim: &WholeClaim, record: &Preemption) -> Markup {
    let mut outcomes = BTreeMap::<Outcome, usize>::new();
    for known in victims(claim).filter_map(|(_, taken)| taken.record.as_ref()) {
        *outcomes.entry(known.outcome).or_default() += 1;
    }
    let others = victims(claim).filter(|(_, taken)| taken.record.is_none()).count();
    let outcomes =
        outcomes.iter().map(|(it, count)| format!("{count} {}", parts::outcome_in_words(*it)));
    let outcomes = outcomes.chain((others > 0).then(|| format!("{others} of other tenants")));
    html! {
        dl.card.figures {
            (parts::figure("Nodes", parts::count(claim.nodes.len())))
            (parts::figure("Victims", html! {
                b { (record.choice.victims) } small { (outcomes.collect::<Vec<_>>().join(" · ")) }
            }))
            (parts::figure("Taken", html! {
                b { (quantity::totals(&sum(victims(claim).map(|(_, taken)| taken)))) }
            }))
            (parts::figure("Grace", html! {
                b { (quantity::duration(record.kill_at - record.decided_at)) }
                small { "until " (parts::time(record.kill_at)) }
            }))
        }
    }
}

fn sum<'a>(victims: impl Iterator<Item = &'a Taken>) -> Totals {
    let mut sum = Totals::new();
    for (name, amount) in victims.flat_map(|taken| taken.size.iter()) {
        *sum.entry(name.clone()).or_default() += amount;
    }
    sum
}

/// The apps whose names are withheld are summed up by queue, and those of no known queue as one.
fn owners(claim: &WholeClaim) -> Markup {
    let mut by_app = BTreeMap::<_, Vec<_>>::new();
    for entry @ (_, taken) in victims(claim) {
        let owner = taken.record.as_ref().map(|it| (&it.victim.queue, &it.victim.app));
        by_app.entry(owner).or_default().push(entry);
    }
    let mut owners: Vec<_> = by_app.into_values().collect();
    owners.sort_by_key(|victims| Reverse(victims.len()));
    let rows = html! {
        @for victims in owners.iter().take(APPS) {
            @let known = victims[0].1.record.as_ref();
            @let named = known.map(|it| &it.victim).filter(|it| &*it.app != WITHHELD);
            @let mut all = victims.iter().filter_map(|(_, taken)| taken.record.as_ref());
            tr {
                td {
                    (owner(known))
                    @if named.is_some() && all.any(|it| it.victim.gang) { span.badge.plain { "whole gang" } }
                }
                td { @if let Some(victim) = named { (victim.priority) } @else { "–" } }
                td { (victims.len()) }
                td { (victims.iter().map(|(node, _)| node).collect::<BTreeSet<_>>().len()) }
                td { (quantity::totals(&sum(victims.iter().map(|&(_, taken)| taken)))) }
            }
        }
    };
    html! {
        (parts::table("Who gives way", &["App", "Priority", "Containers", "Nodes", "Taken"], rows))
        (parts::shortened(APPS, owners.len()))
    }
}

fn owner(known: Option<&Known>) -> Markup {
    html! {
        @match known {
            Some(Known { victim, .. }) => { (parts::app(&victim.app, None)) " " bdi.quiet { (victim.queue) } },
            None => span.quiet { "other tenants" },
        }
    }
}

fn nodes(claim: &WholeClaim, record: &Preemption, page: usize) -> Result<Markup, Refusal> {
    let rows = claim.nodes.iter().flat_map(|(id, node)| {
        let victims = node.victims.iter().map(Some).chain(node.victims.is_empty().then_some(None));
        victims.map(move |taken| (id, node.units, taken))
    });
    let rows: Vec<_> = rows.collect();
    let pages = rows.len().div_ceil(ROWS);
    let Some(shown) = rows.chunks(ROWS).nth(page - 1) else {
        return Err(Refusal::invalid("page", format!("is past the last, which is {pages}")));
    };
    let unit = if record.claimant.members.is_some() { "member" } else { "unit" };
    let rows = html! {
        @for on_node in shown.chunk_by(|one, other| one.0 == other.0) {
            @for (position, &(node, units, taken)) in on_node.iter().enumerate() {
                tr.further[position > 0] {
                    @if position == 0 {
                        th scope="row" rowspan=(on_node.len()) { (parts::node(node, None)) }
                        td rowspan=(on_node.len()) {
                            @if units > 0 { span.badge.good { (counted(units, unit)) } }
                            @else { span.quiet { "nothing" } }
                        }
                    }
                    (victim(taken, record))
                }
            }
        }
    };
    let columns = ["Node", "Held for", "Victim", "App", "Size", "Had run", "Outcome"];
    let link =
        |page: usize| links::with_query(&links::claim(record.claim), [("page", page.to_string())]);
    Ok(html! {
        .claimed { (parts::table("Nodes and victims", &columns, rows)) }
        @if pages > 1 {
            nav.inline.pager aria-label="Pages" {
                span.quiet { "Page " (page) " of " (pages) }
                @if page > 1 { a.button rel="prev" href=(link(page - 1)) { "Previous" } }
                @if page < pages { a.button rel="next" href=(link(page + 1)) { "Next" } }
            }
        }
    })
}

fn victim(taken: Option<&Taken>, any: &Preemption) -> Markup {
    let Some(Taken { size, record }) = taken else {
        return html! { td.quiet colspan="5" { "Nobody was stopped here for this claim." } };
    };
    html! {
        td {
            @if let Some(Known { id, victim, .. }) = record {
                a href=(links::preemption(*id)) { code { (victim.container) } }
                @if victim.gang { span.badge.plain { "gang" } }
            } @else { "–" }
        }
        td { (owner(record.as_ref())) }
        td { (quantity::resources(size)) }
        @if let Some(Known { outcome, victim, .. }) = record {
            td { (quantity::duration(any.decided_at - victim.started_at)) }
            td { (parts::outcome(*outcome)) }
        } @else { td { "–" } td { "–" } }
    }
}

fn facts(record: &Preemption) -> Markup {
    let Preemption { claimant, choice, .. } = record;
    let before = links::overview(Some(At::Seq(record.seq - 1)));
    html! {
        dl.card.facts.wide {
            (parts::figure("Claimant", parts::party(&claimant.app, &claimant.queue, &claimant.user, claimant.priority)))
            (parts::figure("Made", html! { (parts::time(record.decided_at)) " · " a href=(before) { "the queues then" } }))
            (parts::figure("Choice", html! {
                "pass " (choice.pass.map_or(1, u8::from)) ", " (format!("{:.3}", choice.lost_work))
                " cluster-seconds at stake, " @if !choice.optimal { "not " } "proven cheapest"
            }))
            @for (label, id) in [("Claim", record.claim), ("Plan", record.plan)] {
                (parts::figure(label, html! { code { (id) } }))
            }
        }
    }
}

//! One preemption, with all that is needed to settle a dispute about it.

use maud::{Markup, html};

use crate::api::{At, Verification};
use crate::audit::evidence::Evidence;
use crate::cluster::{Choice, Name, Outcome, Preemption, Seq, Time};
use crate::explain::{Alternatives, sentence};
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::links;
use crate::server::console::parts::{self, floors, node};
use crate::server::http::error::Reply;
use crate::server::http::extract::Id;
use crate::server::http::reads::Reads;
use crate::server::routes::audit::preemptions::find_preemption;
use crate::service::{Service, ServiceError};
use crate::support::quantity;

pub async fn page(reads: Reads, Caller { scope, .. }: Caller, Id(id): Id) -> Reply<HtmlPage> {
    let whole = find_preemption(&reads.service, &scope, &id).await?;
    let record = scope.view(whole.clone()).ok_or(ServiceError::Fault)?;
    let after = if went_as_planned(&reads.service, &whole).await? { "After" } else { "Planned" };
    let evidence = reads
        .console_history(async move |service| {
            Ok(Evidence::read(service.store.clone(), whole, scope).await?)
        })
        .await;
    let from_log = |draw: &dyn Fn(&Evidence) -> Option<Markup>| {
        let drawn = evidence.as_ref().ok().and_then(draw);
        drawn.unwrap_or_else(|| parts::unavailable(evidence.as_ref().err()))
    };
    let main = html! {
        (heading(&record, evidence.as_ref().ok().map(|it| &it.verification)))
        .columns {
            div {
                .title {
                    h2 { "On " bdi { (record.node) } }
                    a href=(links::overview(Some(just_before(&record)))) { "The queues at that moment" }
                }
                (from_log(&|it| Some(node::draw(it.node.as_ref()?, after))))
                h2 { "Shares and floors, as planned" }
                (floors::draw(&record, just_before(&record)))
                h2 { "Why this container" }
                (from_log(&|it| Some(alternatives(&record, it.alternatives.as_ref()?))))
            }
            div {
                h2 { "Timeline" }
                (timeline(&record))
                h2 #verification { "Verification" }
                (from_log(&|it| Some(checks(&it.verification))))
            }
        }
        .title { h2 { "The record" } a href={ "/v1/preemptions/" (record.id) } { "As JSON" } }
        (facts(&record))
    };
    let title = format!("Preemption of {} on {}", record.victim.app, record.node);
    Ok(HtmlPage { title, section: Section::Preemptions, main })
}

/// Whether the victim left and the claimant started in its place, and not on another node.
async fn went_as_planned(service: &Service, record: &Preemption) -> Reply<bool> {
    let (Outcome::Killed | Outcome::Released, Some(granted)) =
        (record.outcome, &record.claimant.container)
    else {
        return Ok(false);
    };
    let cluster = service.cluster()?;
    Ok(match cluster.container(granted) {
        Some((node, _)) => cluster.nodes[node].id == record.node,
        None => {
            service.store.ended_container(granted).await?.is_some_and(|it| it.node == record.node)
        }
    })
}

fn just_before(record: &Preemption) -> At {
    At::Seq(record.seq - 1)
}

fn heading(record: &Preemption, verification: Option<&Verification>) -> Markup {
    let Preemption { victim, claimant, .. } = record;
    let verb = match record.outcome {
        Outcome::Warned | Outcome::Killing | Outcome::Stuck => "is to give up",
        Outcome::Spared | Outcome::Lost => "was asked to give up",
        Outcome::Killed | Outcome::Released => "gave up",
    };
    html! {
        p.eyebrow { a href="/preemptions" { "Preemptions" } " / " (parts::time(record.decided_at)) }
        h1 {
            bdi { (sentence::party(&victim.app, &victim.queue)) } " " (verb) " "
            (quantity::resources(&victim.resources)) " for "
            bdi { (sentence::party(&claimant.app, &claimant.queue)) }
        }
        p.sentence { (record.reason.text) }
        p.inline {
            (parts::outcome(record.outcome))
            @match verification.map(|it| it.verified) {
                Some(true) => a.badge.good href="#verification" { "✓ verified" },
                Some(false) => a.badge.bad href="#verification" { "✕ failed verification" },
                None => {},
            }
            span.quiet { (sentence::outcome(record)) }
        }
    }
}

fn alternatives(record: &Preemption, alternatives: &Alternatives) -> Markup {
    let Alternatives { chosen, next_best, nodes, containers, text } = alternatives;
    let cost = |label: &str, node: &Name, choice: &Choice| {
        html! {
            tr {
                th scope="row" { (label) } td { (node) } td { (choice.pass.map_or(1, u8::from)) }
                td { (choice.victims) } td { (choice.masters) }
                td { (format!("{:.3}", choice.lost_work)) } td { (parts::spelled(choice.locality)) }
            }
        }
    };
    let columns =
        ["Choice", "Node", "Pass", "Victims", "Masters", "At stake, cluster-seconds", "Locality"];
    html! {
        .card.reasons {
            p { (text) }
            (tally("Containers", &[
                (containers.eligible, "could be taken"),
                (containers.floor, "would have broken a floor"),
                (containers.protected, "protected"),
                (containers.no_cause, "owed the claimant nothing"),
                (containers.unavailable, "the claimant's own, leaving, new or of no app"),
            ]))
            (tally("Nodes", &[
                (nodes.possible, "could make the room"),
                (nodes.not_enough, "had too little to take"),
                (nodes.too_small, "too small"),
                (nodes.locality, "ruled out by locality"),
            ]))
        }
        (parts::table("Costs", &columns, html! {
            (cost("Chosen", &record.node, chosen))
            @if let Some(next) = next_best { (cost("Next best", &next.node, &next.choice)) }
        }))
        @if !chosen.optimal {
            p.note { "The search stopped at its budget, so the choice is legal but not proven cheapest." }
        }
    }
}

fn tally(title: &str, counts: &[(u32, &str)]) -> Markup {
    html! {
        div {
            h3 { (title) }
            ul.tally {
                @for (count, what) in counts.iter().filter(|(count, _)| *count > 0) {
                    li { b { (count) } " " (what) }
                }
            }
        }
    }
}

fn timeline(record: &Preemption) -> Markup {
    let Preemption { victim, claimant, reason, .. } = record;
    let grace =
        quantity::duration(record.first_kill_at.unwrap_or(record.kill_at) - record.decided_at);
    let mut steps: Vec<(Time, String, Option<Seq>)> = vec![
        (victim.started_at, "The victim started".into(), None),
        (reason.since, "The claimant's side fell short".into(), None),
    ];
    steps.extend(victim.checkpointed_at.map(|at| (at, "The victim saved its work".into(), None)));
    if record.first_kill_at.is_some() {
        let what = "The end of its grace, which was extended after an outage";
        steps.push((record.kill_at, what.into(), None));
    }
    steps.extend(record.history.iter().map(|step| {
        let what = match step.outcome {
            Outcome::Warned => &format!("Warned, with {grace} of grace"),
            Outcome::Killing => "Ordered killed",
            Outcome::Stuck => "Stuck: the node did not kill it",
            Outcome::Killed => "Killed",
            Outcome::Released => "Left during its grace",
            Outcome::Spared => "Spared",
            Outcome::Lost => "Lost with its node",
        };
        (step.at, what.into(), Some(step.seq))
    }));
    steps.extend(claimant.granted_at.map(|at| (at, "The claimant got its container".into(), None)));
    steps.sort_by_key(|(at, ..)| *at);
    html! {
        ol.card.timeline {
            @for (at, what, seq) in steps {
                li.logged[seq.is_some()] {
                    (what)
                    small {
                        (parts::time(at))
                        @if let Some(seq) = seq {
                            " · " a href=(links::overview(Some(At::Seq(seq)))) { "event " (seq) }
                        }
                    }
                }
            }
        }
    }
}

fn checks(verification: &Verification) -> Markup {
    html! {
        ul.card.checks {
            @for check in &verification.checks {
                li.failed[!check.passed] {
                    b { (check.name) @if check.passed { " passed" } @else { " failed" } }
                    small { (check.text) }
                }
            }
        }
        @if let (Some(seq), Some(hash)) = (verification.seq, &verification.hash) {
            p.note { "To check the whole log up to this plan: " code { "evenhand verify --expect " (seq) ":" (hash) } }
        }
    }
}

fn facts(record: &Preemption) -> Markup {
    let Preemption { victim, claimant, .. } = record;
    let party = |app: &Name, queue: &Name, user: &Option<Name>| {
        html! {
            (parts::app(app, None)) " in " (parts::queue(queue, None))
            @if let Some(user) = user { ", for " bdi { (user) } }
        }
    };
    html! {
        dl.card.facts.wide {
            (parts::figure("Victim", party(&victim.app, &victim.queue, &victim.user)))
            (parts::figure(if victim.master { "Container, a master" } else { "Container" }, html! { code { (victim.container) } }))
            (parts::figure("It had run for", html! { (quantity::duration(record.decided_at - victim.started_at)) }))
            @if let Some(at_stake) = sentence::at_stake(record) { (parts::figure("At stake", html! { (at_stake) })) }
            (parts::figure("Claimant", party(&claimant.app, &claimant.queue, &claimant.user)))
            (parts::figure("Request", html! { bdi { (claimant.request) } ", for " (quantity::resources(&claimant.resources)) }))
            (parts::figure("Configuration", html! { "version " (record.config) }))
            @for (label, id) in [("Preemption", record.id), ("Claim", record.claim), ("Plan", record.plan)] {
                (parts::figure(label, html! { code { (id) } }))
            }
        }
    }
}

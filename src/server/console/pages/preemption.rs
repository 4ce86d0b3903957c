//! One preemption, with all that is needed to settle a dispute about it.

use maud::{Markup, html};

use crate::api::{At, ChoiceProof, ProofAnswer, Scope, Verification};
use crate::audit::evidence::Evidence;
use crate::audit::occupancy::NodeOccupancy;
use crate::cluster::{Choice, Event, Outcome, Preemption, ReasonKind, Seq, Span, Time};
use crate::explain::{Alternatives, sentence};
use crate::server::auth::Caller;
use crate::server::console::layout::{HtmlPage, Section};
use crate::server::console::links;
use crate::server::console::parts::{self, floors, occupancy};
use crate::server::http::error::Reply;
use crate::server::http::extract::Id;
use crate::server::http::reads::Reads;
use crate::server::routes::audit::preemptions::find_preemption;
use crate::server::routes::workload::containers::visible_container;
use crate::service::{Service, ServiceError};
use crate::store::{EventFilter, Window};
use crate::support::quantity;

pub async fn page(reads: Reads, Caller { scope, .. }: Caller, Id(id): Id) -> Reply<HtmlPage> {
    let whole = find_preemption(&reads.service, &scope, &id).await?;
    let record = scope.view(whole.clone()).ok_or(ServiceError::Fault)?;
    let has_started_there = has_started_there(&reads.service, &whole).await?;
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
                    h2 { "On " (parts::node(&record.node, Some(just_before(&record)))) }
                    a href=(links::overview(Some(just_before(&record)))) { "The queues at that moment" }
                }
                (from_log(&|it| Some(on_node(&record, it.node.as_ref()?, has_started_there))))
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
        .title {
            h2 { "The record" }
            span.inline {
                a href={ (links::preemption(record.id)) "/export" } { "Download this page" }
                a href={ "/v1/preemptions/" (record.id) } { "As JSON" }
            }
        }
        (facts(&record))
    };
    let title = format!("Preemption of {} on {}", record.victim.app, record.node);
    Ok(HtmlPage { title, section: Section::Preemptions, main })
}

/// Whether the claimant was placed on the victim's node, and not only on others.
async fn has_started_there(service: &Service, record: &Preemption) -> Reply<bool> {
    let Preemption { claimant, node, .. } = record;
    let Some(granted) = &claimant.container else { return Ok(false) };
    if claimant.members.is_some() {
        let placements = EventFilter {
            app: Some(claimant.app.clone()),
            node: Some(node.clone()),
            kind: Some("container_placed".into()),
            after: Some(record.seq),
            from: claimant.granted_at,
            to: claimant.granted_at.map(|at| at + Span::from_millis(1)),
        };
        let last = service.cluster()?.seq;
        let first = service.store.events(&placements, last, Window::first(1)).await?.items.pop();
        let first = first.map(|entry| entry.event()).transpose()?;
        return Ok(
            matches!(first, Some(Event::ContainerPlaced(it)) if it.claim == Some(record.claim)),
        );
    }
    let container = visible_container(service, &Scope::Everything, granted).await?;
    Ok(container.is_some_and(|it| it.node == *node))
}

fn on_node(record: &Preemption, node: &NodeOccupancy, has_started_there: bool) -> Markup {
    let has_left = matches!(record.outcome, Outcome::Killed | Outcome::Released);
    let went_as_planned = has_left && (has_started_there || !node.has_claimant());
    html! {
        (occupancy::draw(node, if went_as_planned { "After" } else { "Planned" }))
        @if !node.has_claimant() {
            p.note { "The claim holds no room on this node. The container goes with the rest of its gang." }
        }
    }
}

fn just_before(record: &Preemption) -> At {
    At::Seq(record.seq - 1)
}

fn heading(record: &Preemption, verification: Option<&Verification>) -> Markup {
    let Preemption { victim, claimant, .. } = record;
    let verb = match record.outcome {
        Outcome::Warned | Outcome::Killing | Outcome::Stuck => "is to give up",
        Outcome::Spared | Outcome::Lost | Outcome::Unrecognized(_) => "was asked to give up",
        Outcome::Released => "had to give up",
        Outcome::Killed => "gave up",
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
            @if record.choice.victims > 1 || claimant.members.is_some() {
                a href=(links::claim(record.claim)) { "See the whole claim" }
            }
        }
    }
}

fn alternatives(record: &Preemption, alternatives: &Alternatives) -> Markup {
    let Alternatives { chosen, next_best, nodes, containers, text } = alternatives;
    let mut choices = next_best.iter().map(|next| &next.choice).chain([chosen]);
    let has_outranking = choices.any(|choice| choice.outranking > 0);
    let is_for_gang = record.claimant.members.is_some();
    let cost = |label: &str, node: &str, choice: &Choice| {
        html! {
            tr {
                th scope="row" { (label) } @if !is_for_gang { td { bdi { (node) } } } td { (choice.pass.map_or(1, u8::from)) }
                td { (choice.victims) } td { (choice.masters) }
                @if has_outranking { td { (choice.outranking) } }
                td { (format!("{:.3}", choice.lost_work)) } td { (parts::spelled(choice.locality)) }
            }
        }
    };
    let mut columns = vec!["Choice"];
    columns.extend((!is_for_gang).then_some("Node"));
    columns.extend(["Pass", "Victims", "Masters"]);
    columns.extend(has_outranking.then_some("Outranking"));
    columns.extend(["At stake, cluster-seconds", "Locality"]);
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
                (nodes.possible, if is_for_gang { "could take a member" } else { "could make the room" }),
                (nodes.not_enough, "had too little to take"),
                (nodes.too_small, "too small"),
                (nodes.unschedulable, "cordoned or unresponsive"),
                (nodes.locality, "ruled out by locality"),
            ]))
        }
        (parts::table("Costs", &columns, html! {
            (cost("Chosen", record.claimant.node.as_ref().unwrap_or(&record.node), chosen))
            @if let Some(next) = next_best { (cost("Next best", &next.node, &next.choice)) }
        }))
        @if !chosen.optimal {
            p.note {
                @if is_for_gang { "The members of a gang are served one by one" } @else { "The search stopped at its budget" }
                ", so the choice is legal but not proven cheapest."
            }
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
    let began = match reason.kind {
        ReasonKind::Priority => "The claimant asked for the room",
        ReasonKind::FairShare | ReasonKind::MinShare | ReasonKind::Unrecognized(_) => {
            "The claimant's side fell short"
        }
    };
    let granted =
        claimant.members.map_or("The claimant got its container", |_| "The gang was placed");
    let mut steps: Vec<(Time, String, Option<Seq>)> = vec![
        (victim.started_at, "The victim started".into(), None),
        (reason.since, began.into(), None),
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
            Outcome::Released => "Stopped during its grace",
            Outcome::Spared => "Spared",
            Outcome::Lost => "Lost with its node",
            Outcome::Unrecognized(word) => word.as_str(),
        };
        (step.at, what.into(), Some(step.seq))
    }));
    steps.extend(claimant.granted_at.map(|at| (at, granted.into(), None)));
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
    let is_proven = verification.choice.as_ref().is_some_and(|it| it.answer == ProofAnswer::Proven);
    html! {
        ul.card.checks {
            @for check in &verification.checks {
                @let is_open = check.passed && check.name == ChoiceProof::CHECK && !is_proven;
                li.failed[!check.passed].open[is_open] {
                    b {
                        (check.name)
                        @if is_open { " not proven" } @else if check.passed { " passed" } @else { " failed" }
                    }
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
    html! {
        dl.card.facts.wide {
            (parts::figure("Victim", parts::party(&victim.app, &victim.queue, &victim.user, victim.priority)))
            (parts::figure(if victim.master { "Container, a master" } else { "Container" }, html! { code { (victim.container) } }))
            (parts::figure("It had run for", html! { (quantity::duration(record.decided_at - victim.started_at)) }))
            @if let Some(at_stake) = sentence::at_stake(record) { (parts::figure("At stake", html! { (at_stake) })) }
            (parts::figure("Claimant", parts::party(&claimant.app, &claimant.queue, &claimant.user, claimant.priority)))
            (parts::figure("Request", html! { bdi { (claimant.request) } ", for " (sentence::ask(claimant)) }))
            (parts::figure("Configuration", html! { "version " (record.config) }))
            (parts::figure("Preemption", html! { code { (record.id) } }))
            (parts::figure("Claim", html! { a href=(links::claim(record.claim)) { code { (record.claim) } } }))
            (parts::figure("Plan", html! { code { (record.plan) } }))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_choice_that_breaks_no_rule_reads_as_passed_only_if_it_is_proven() {
        for (answer, verdict) in
            [("proven", "choice passed"), ("out_of_budget", "choice not proven")]
        {
            let verification = json!({
                "preemption": uuid::Uuid::nil(), "verified": true,
                "checks": [{"name": "choice", "passed": true, "text": ""}],
                "choice": {"answer": answer, "promise": "optimal"},
            });
            assert!(checks(&from_value(verification).unwrap()).0.contains(verdict), "{answer}");
        }
    }
}

//! One preemption, with all that is needed to settle a dispute about it.

use axum::extract::State;
use maud::{Markup, html};

use super::bars::{self, Bar};
use super::layout::{Page, Section};
use super::node::Picture;
use super::{links, parts};
use crate::access::Caller;
use crate::cluster::{
    Choice, FloorCheck, Name, Outcome, Preemption, ReasonKind, Seq, Time, Totals,
};
use crate::http::Shared;
use crate::http::extract::Id;
use crate::http::problem::Reply;
use crate::http::routes::audit::find_preemption;
use crate::planner::{Alternatives, sentence};
use crate::service::{At, Failure};
use crate::verify::Verification;

pub async fn page(State(service): Shared, Caller { scope, .. }: Caller, Id(id): Id) -> Reply<Page> {
    let whole = find_preemption(&service, &scope, &id).await?;
    let record = scope.view(whole.clone()).ok_or(Failure::Fault)?;
    // In turn, so that a page takes one place among the inquiries.
    let verification = service.verify(whole.clone()).await.map(|it| scope.view_verification(it));
    let others = service.alternatives(whole.clone()).await.map(|it| scope.view_alternatives(it));
    let picture =
        service.inquire(async move |store| Picture::read(store, whole, scope).await).await;

    let after = if record.claimant.granted_at.is_some() { "After" } else { "Planned" };
    let main = html! {
        (heading(&record, verification.as_ref().ok()))
        .columns {
            div {
                .title {
                    h2 { "On " bdi { (record.node) } }
                    a href=(links::overview(Some(just_before(&record)))) { "The queues at that moment" }
                }
                (or_unavailable(picture.map(|picture| picture.draw(after))))
                h2 { "Who was owed, and who kept what" }
                (shares(&record))
                h2 { "Why this container" }
                (or_unavailable(others.map(|others| alternatives(&record, &others))))
            }
            div {
                h2 { "Timeline" }
                (timeline(&record))
                h2 #verification { "Verification" }
                (or_unavailable(verification.map(|verification| checks(&verification))))
            }
        }
        .title { h2 { "The record" } a href={ "/v1/preemptions/" (record.id) } { "As JSON" } }
        (facts(&record))
    };
    let title = format!("Preemption of {} on {}", record.victim.app, record.node);
    Ok(Page { title, section: Section::Preemptions, main })
}

fn or_unavailable(part: Result<Markup, Failure>) -> Markup {
    part.unwrap_or_else(|failure| parts::unavailable(&failure))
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
            (sentence::resources(&victim.resources)) " for "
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

fn amount_in(totals: &Totals, resource: &Name) -> f64 {
    totals.get(resource).map_or(0.0, |amount| *amount as f64)
}

/// An entity's change in one resource, against its lines.
struct Change<'a> {
    resource: &'a Name,
    before: f64,
    after: f64,
    lines: Vec<(&'static str, f64)>,
}

impl Change<'_> {
    fn bar(&self) -> Bar {
        let moved = if self.after < self.before { "taken" } else { "gained" };
        let (kept, change) = (self.before.min(self.after), (self.after - self.before).abs());
        Bar { stretches: vec![("used", kept), (moved, change)], marks: self.lines.clone() }
    }
}

fn gains(Preemption { reason, claimant, .. }: &Preemption) -> Vec<Change<'_>> {
    let line = if reason.kind == ReasonKind::MinShare { "min" } else { "share" };
    let gain = |(resource, asked): (_, u64)| {
        let (target, before) =
            (*reason.target.get(resource)?, amount_in(&reason.settled, resource));
        Some(Change { resource, before, after: before + asked as f64, lines: vec![(line, target)] })
    };
    claimant.resources.iter().filter_map(gain).collect()
}

fn losses(floor: &FloorCheck) -> Vec<Change<'_>> {
    let loss = |(resource, share): (_, &f64)| {
        let min = floor.min.get(resource).filter(|min| **min > 0.0).map(|min| ("min", *min));
        Change {
            resource,
            before: amount_in(&floor.before, resource),
            after: amount_in(&floor.after, resource),
            lines: [("share", *share)].into_iter().chain(min).collect(),
        }
    };
    floor.share.iter().map(loss).filter(|change| change.before > 0.0).collect()
}

fn shares(record: &Preemption) -> Markup {
    let (reason, at) = (&record.reason, Some(just_before(record)));
    let starved = (&reason.queue, &reason.app, ("warn", "starved"), gains(record));
    let floors = record.floors.iter().rev().map(|floor| {
        let verdict =
            if floor.crossed { ("warn", "crossed, as allowed") } else { ("good", "floor held") };
        (&floor.queue, &floor.app, verdict, losses(floor))
    });
    let rows: Vec<_> = [starved].into_iter().chain(floors).collect();
    let scale = |resource| {
        let alike = rows.iter().flat_map(|row| &row.3).filter(|it| it.resource == resource);
        alike.map(|change| change.bar().extent()).fold(0.0, f64::max)
    };
    html! {
        .card.tree.floors {
            @for (queue, app, (tone, verdict), changes) in &rows {
                .row {
                    span.name {
                        @match app { Some(app) => (parts::app(app, at)), None => (parts::queue(queue, at)) }
                        span.badge.(tone) { (verdict) }
                        small { @if app.is_some() { "app in " (queue) } @else { "queue" } }
                    }
                    span.cells { @for change in changes { (cell(change, scale(change.resource))) } }
                }
            }
        }
        (bars::legend(
            &[("used", "Kept"), ("taken", "Taken"), ("gained", "Gained")],
            &[("share", "Fair share"), ("min", "Min")],
        ))
    }
}

fn cell(change: &Change, scale: f64) -> Markup {
    let amount = |amount| sentence::amount(change.resource, amount);
    html! {
        span.cell {
            (change.bar().draw(scale))
            small {
                span { (amount(change.before)) " → " b { (amount(change.after)) } }
                @for (line, at) in &change.lines { span { (line) " " (amount(*at)) } }
            }
        }
    }
}

fn alternatives(record: &Preemption, alternatives: &Alternatives) -> Markup {
    let Alternatives { chosen, next_best, nodes, containers, text } = alternatives;
    let cost = |label: &str, node: &Name, choice: &Choice| {
        html! {
            tr {
                th scope="row" { (label) } td { (node) } td { (choice.victims) } td { (choice.masters) }
                td { (format!("{:.3}", choice.lost_work)) } td { (parts::spelled(choice.locality)) }
            }
        }
    };
    let columns =
        ["Choice", "Node", "Victims", "Masters", "Lost work, cluster-seconds", "Locality"];
    html! {
        .card.reasons {
            p { (text) }
            (tally("Containers", &[
                (containers.eligible, "could be taken"),
                (containers.floor, "held up a floor"),
                (containers.protected, "protected"),
                (containers.no_cause, "owed the claimant nothing"),
                (containers.unavailable, "its own, leaving, new or of no app"),
            ]))
            (tally("Nodes", &[
                (nodes.possible, "could make the room"),
                (nodes.not_enough, "had too little to take"),
                (nodes.too_small, "too small"),
                (nodes.locality, "ruled out by locality"),
            ]))
        }
        (parts::table("Costs", &columns, html! {
            (cost("Taken", &record.node, chosen))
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
    let grace = sentence::duration(record.kill_at - record.decided_at);
    let mut steps: Vec<(Time, String, Option<Seq>)> = vec![
        (victim.started_at, "The victim started".into(), None),
        (reason.since, "The claimant's side fell short".into(), None),
    ];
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
            (parts::figure("It had run for", html! { (sentence::duration(record.decided_at - victim.started_at)) }))
            (parts::figure("Claimant", party(&claimant.app, &claimant.queue, &claimant.user)))
            (parts::figure("Request", html! { bdi { (claimant.request) } ", for " (sentence::resources(&claimant.resources)) }))
            (parts::figure("Configuration", html! { "version " (record.config) }))
            @for (label, id) in [("Preemption", record.id), ("Claim", record.claim), ("Plan", record.plan)] {
                (parts::figure(label, html! { code { (id) } }))
            }
        }
    }
}

//! The numbers that justified a preemption, as bars: what the claimant's side was owed, and what
//! each level of the victim's side kept.

use maud::{Markup, html};

use super::bars::{self, Bar};
use crate::api::At;
use crate::cluster::{FloorCheck, Name, Preemption, ReasonKind, Totals};
use crate::server::console::parts;
use crate::support::quantity;

fn amount_in(totals: &Totals, resource: &Name) -> f64 {
    totals.get(resource).map_or(0.0, |amount| *amount as f64)
}

/// The usage of one resource by a queue or app, before and after, with the shares that it is
/// compared to.
struct Change<'a> {
    resource: &'a Name,
    before: f64,
    after: f64,
    lines: Vec<(&'static str, f64)>,
}

impl Change<'_> {
    fn bar(&self) -> Bar {
        let moved = if self.after < self.before { "taken" } else { "gained" };
        let kept = self.before.min(self.after);
        let change = (self.after - self.before).abs();
        Bar { segments: vec![("used", kept), (moved, change)], marks: self.lines.clone() }
    }
}

fn gains(Preemption { reason, claimant, .. }: &Preemption) -> Vec<Change<'_>> {
    let line = if reason.kind == ReasonKind::MinShare { "min" } else { "share" };
    let gain = |(resource, asked): (_, u64)| {
        let target = *reason.target.get(resource)?;
        let before = amount_in(&reason.settled, resource);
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

/// Each bar has its own scale, since an app may be tiny beside its queue.
pub fn draw(record: &Preemption, at: At) -> Markup {
    let reason = &record.reason;
    let at = Some(at);
    let cause = if reason.kind == ReasonKind::Priority { "higher priority" } else { "starved" };
    let starved = (&reason.queue, &reason.app, ("warn", cause), gains(record));
    let floors = record.floors.iter().rev().map(|floor| {
        let verdict = if floor.waived {
            ("warn", "floor waived")
        } else if floor.crossed {
            ("warn", "crossed, as allowed")
        } else {
            ("good", "floor held")
        };
        (&floor.queue, &floor.app, verdict, losses(floor))
    });
    let rows: Vec<_> = [starved].into_iter().chain(floors).collect();
    html! {
        .card.tree.floors {
            @for (queue, app, (tone, verdict), changes) in &rows {
                .row {
                    span.name {
                        @match app { Some(app) => (parts::app(app, at)), None => (parts::queue(queue, at)) }
                        span.badge.(tone) { (verdict) }
                        small { @if app.is_some() { "app in " (queue) } @else { "queue" } }
                    }
                    span.cells { @for change in changes { (cell(change)) } }
                }
            }
        }
        (bars::legend(
            &[("used", "Kept"), ("taken", "Taken"), ("gained", "Gained")],
            &[("share", "Fair share"), ("min", "Min")],
        ))
        @if rows.iter().any(|(.., changes)| changes.len() > 1) {
            p.note { "A queue or app is below its share only if it is below in every resource that counts." }
        }
    }
}

fn cell(change: &Change) -> Markup {
    let bar = change.bar();
    let lines = change.lines.iter().map(|(_, at)| *at);
    let all: Vec<_> = [change.before, change.after].into_iter().chain(lines).collect();
    let amount = |amount| quantity::amount_among(change.resource, amount, &all);
    html! {
        span.cell {
            (bar.draw(bar.extent()))
            small {
                span { (amount(change.before)) " → " b { (amount(change.after)) } }
                @for (line, at) in &change.lines { span { (line) " " (amount(*at)) } }
            }
        }
    }
}

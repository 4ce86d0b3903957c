//! A table of containers, each with its state or with how it ended.

use maud::{Markup, html};

use crate::api::{At, ContainerState, ContainerView};
use crate::cluster::EndCause;
use crate::server::console::{links, parts};
use crate::support::quantity;

/// A process that a signal has ended is reported with 128 plus the signal's number.
const SIGNALLED: std::ops::RangeInclusive<i64> = 129..=192;

/// What the containers of one table differ in.
#[derive(Clone, Copy)]
pub enum Across {
    Nodes,
    Apps,
}

pub fn table(label: &str, containers: &[ContainerView], across: Across, at: Option<At>) -> Markup {
    let rows = html! {
        @for container in containers {
            tr {
                td {
                    code { (container.id) }
                    @if let Some(rank) = container.rank { " " span.badge.plain { "rank " (rank) } }
                }
                td {
                    @match container.preemption {
                        Some(id) => a href=(links::preemption(id)) { (state(container)) },
                        None => (state(container)),
                    }
                }
                td {
                    @match (across, &container.app, &container.queue) {
                        (Across::Nodes, ..) => (parts::node(&container.node, at)),
                        (Across::Apps, Some(app), Some(queue)) => { (parts::app(app, at)) " " bdi.quiet { (queue) } },
                        (Across::Apps, app, _) => { (parts::optional(app.as_ref())) " " span.quiet { "not registered" } },
                    }
                }
                td { (quantity::resources(&container.resources)) }
                td { (parts::time(container.started_at)) }
                td {
                    @if let Some(at) = container.ended_at { (parts::time(at)) }
                    @else if let Some(at) = container.kill_at { span.quiet { "grace until " (parts::time(at)) } }
                    @else if let Some(at) = container.limit_at { span.quiet { "limit at " (parts::time(at)) } }
                    @else { "–" }
                }
            }
        }
    };
    let place = match across {
        Across::Nodes => "Node",
        Across::Apps => "App",
    };
    parts::table(label, &["Container", "State", place, "Size", "Started", "Ended"], rows)
}

pub fn state(container: &ContainerView) -> String {
    match (container.state, container.cause) {
        (ContainerState::Ended, Some(cause)) => {
            let code = container.exit_code.filter(|code| *code != 0);
            let code = code.map_or(String::new(), |code| format!(" (exit code {code})"));
            format!("{}{code}", ending(container, cause))
        }
        (state, Some(EndCause::Drained)) => format!("{} (drain)", parts::spelled(state)),
        (state, Some(cause @ (EndCause::TimeLimit | EndCause::Gang | EndCause::AppFinished))) => {
            format!("{} ({})", parts::spelled(state), parts::words(cause))
        }
        (state, _) => parts::spelled(state),
    }
}

fn ending(container: &ContainerView, cause: EndCause) -> &'static str {
    match cause {
        EndCause::Exited => match container.exit_code {
            Some(0) => "succeeded",
            Some(code) if SIGNALLED.contains(&code) => "killed",
            Some(_) => "failed",
            None => "ended, with no exit code",
        },
        EndCause::Preempted => "preempted",
        EndCause::AppFinished => "stopped with its app",
        EndCause::Released => "released by its app",
        EndCause::Unknown => "killed as a stray",
        EndCause::NodeLost => "lost with its node",
        EndCause::StartTimeout => "never started",
        EndCause::Drained => "stopped by a drain",
        EndCause::TimeLimit => "stopped at its time limit",
        EndCause::Gang => "stopped with its gang",
        EndCause::Refused => "refused by its node",
        EndCause::Interrupted => "interrupted by its node",
        EndCause::MemoryLimit => "killed over its memory",
        EndCause::Unrecognized(word) => word.as_str(),
    }
}

//! Times the planner on generated clusters, and prints a line of JSON for each.
//!
//! `cargo bench --bench planner [-- SCENARIO...]`, or `-- --write SCENARIO` for the steps that
//! build its cluster. `docs/performance.md` has the figures and the method.

mod backlog;
mod commands;
mod gangs;
mod generate;
mod measure;

use std::process::{Command, Stdio};

use generate::{Layout, Recipe};
use measure::{Figures, measure};
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SCENARIOS: [(&str, Recipe); 10] = [
    ("place", Recipe { layout: Layout::Empty, nodes: 5_000, asks: (1_000, 100) }),
    ("preempt", Recipe { layout: Layout::Apart, nodes: 5_000, asks: (1_000, 1) }),
    ("blocked", Recipe { layout: Layout::Scattered, nodes: 5_000, asks: (1_000, 1) }),
    ("dense", Recipe { layout: Layout::Dense, nodes: 1_000, asks: (1_000, 1) }),
    ("equal", Recipe { layout: Layout::Equal, nodes: 1_000, asks: (10_000, 1) }),
    ("different", Recipe { layout: Layout::Different, nodes: 1_000, asks: (10_000, 1) }),
    ("apart-small", Recipe { layout: Layout::Apart, nodes: 1_000, asks: (100, 1) }),
    ("apart-large", Recipe { layout: Layout::Apart, nodes: 10_000, asks: (1_000, 1) }),
    ("mixed-small", Recipe { layout: Layout::Mixed, nodes: 1_000, asks: (100, 1) }),
    ("mixed-large", Recipe { layout: Layout::Mixed, nodes: 10_000, asks: (1_000, 1) }),
];

/// Compares the small and the large scenario of each layout.
const GROWTH: &str = "growth";

fn main() {
    // Cargo adds `--bench`.
    let arguments: Vec<_> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--write", name] => match SCENARIOS.iter().find(|(known, _)| *known == name) {
            Some((_, recipe)) => recipe.steps(|step| print(&step)),
            None => refuse(name),
        },
        [name] if name != GROWTH => run(name),
        [] => {
            run_each(&["place", "preempt", "blocked", "dense", "equal", "different", GROWTH]);
            run(gangs::SCENARIO);
            backlog::scenarios().for_each(|(name, ..)| run(name));
            commands::SCENARIOS.into_iter().for_each(run);
        }
        ref names => run_each(names),
    }
}

fn run(name: &str) {
    if let Some((_, recipe)) = SCENARIOS.iter().find(|(known, _)| *known == name) {
        print(&measure(name, &recipe.cluster()));
    } else if let Some((_, variety, scales)) = backlog::scenarios().find(|it| it.0 == name) {
        print(&backlog::compare(name, variety, scales));
    } else if commands::SCENARIOS.contains(&name) {
        print(&commands::measure(name));
    } else if name == gangs::SCENARIO {
        print(&gangs::compare());
    } else {
        refuse(name);
    }
}

fn refuse(name: &str) -> ! {
    let (cycles, backlogs) =
        (SCENARIOS.map(|it| it.0), Vec::from_iter(backlog::scenarios().map(|it| it.0)));
    let known =
        [&cycles[..], &[gangs::SCENARIO], &backlogs, &commands::SCENARIOS].concat().join(", ");
    eprintln!("there is no scenario {name:?}; choose among {known} and {GROWTH}");
    std::process::exit(2)
}

fn run_each(names: &[&str]) {
    for &name in names {
        if name == GROWTH {
            ["apart", "mixed"].into_iter().for_each(growth);
        } else if commands::SCENARIOS.contains(&name) {
            print(&commands::measure(name));
        } else if SCENARIOS.iter().any(|(known, _)| *known == name) {
            run_apart(name);
        } else {
            run(name);
        }
    }
}

fn growth(layout: &str) {
    let [small, large] = ["small", "large"].map(|scale| run_apart(&format!("{layout}-{scale}")));
    print(&json!({
        "scenario": format!("{layout}-{GROWTH}"),
        "time_ratio": large.busy_ms / small.busy_ms,
        "memory_ratio": large.peak_mib.zip(small.peak_mib).map(|(large, small)| large / small),
    }));
}

/// In a process of its own, so that the peak of memory is that of this scenario alone.
fn run_apart(name: &str) -> Figures {
    let program = std::env::current_exe().expect("the benchmark knows its own path");
    let run = Command::new(program).arg(name).stderr(Stdio::inherit()).output();
    let run = run.expect("the benchmark can run itself");
    if !run.status.success() {
        std::process::exit(run.status.code().unwrap_or(1));
    }
    let figures = serde_json::from_slice(&run.stdout).expect("a scenario prints its figures");
    print(&figures);
    figures
}

fn print(line: &impl serde::Serialize) {
    println!("{}", serde_json::to_string(line).expect("the line is plain data"));
}

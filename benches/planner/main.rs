//! Times the planner on generated clusters, and prints a line of JSON for each.
//!
//! `cargo bench --bench planner [-- SCENARIO...]`, or `-- --write SCENARIO` for the steps that
//! build its cluster. `docs/performance.md` has the figures and the method.

mod backlog;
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
        ["--write", name] => named(SCENARIOS, name).steps(|step| print(&step)),
        [name] if name.starts_with("backlog") => {
            print(&backlog::compare(name, named(backlog::VARIETIES, name)))
        }
        [name] if name != GROWTH => print(&measure(name, &named(SCENARIOS, name).cluster())),
        [] => run_each(&["place", "preempt", "blocked", "dense", "equal", "different", GROWTH]),
        ref names => run_each(names),
    }
}

fn named<T, const N: usize>(choices: [(&str, T); N], name: &str) -> T {
    let known: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    let found = choices.into_iter().find(|(known, _)| *known == name);
    found.map(|(_, choice)| choice).unwrap_or_else(|| {
        eprintln!("there is no scenario {name:?}; choose among {}", known.join(", "));
        std::process::exit(2)
    })
}

fn run_each(names: &[&str]) {
    for &name in names {
        if name == GROWTH {
            ["apart", "mixed"].into_iter().for_each(growth);
        } else {
            run_apart(name);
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

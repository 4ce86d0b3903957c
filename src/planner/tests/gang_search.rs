//! How far the greedy search for a gang's victims is from the optimum, on small clusters.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::support::generator::{Generator, for_each_seed, seeds_are_usual};
use super::support::harness::Harness;
use crate::checker::oracle;
use crate::cluster::{Event, Pass, Span};

/// What became of a gang that needs victims, and for which brute force finds some.
enum Outcome {
    /// The work at stake in the chosen set, and in the cheapest of the same pass.
    Found {
        chosen: f64,
        least: f64,
        is_in_later_pass: bool,
    },
    Missed,
}

#[test]
fn a_gang_puts_little_more_work_at_stake_than_it_must() {
    let outcomes = Mutex::new(Vec::new());
    for_each_seed(600, |mut random| {
        let outcome = claim_for_gang(&mut contended(&mut random));
        outcomes.lock().unwrap().extend(outcome);
    });
    let outcomes = outcomes.into_inner().unwrap();
    let found = outcomes.iter().filter_map(|outcome| match *outcome {
        Outcome::Found { chosen, least, is_in_later_pass } => {
            Some((chosen / least - 1.0, is_in_later_pass))
        }
        Outcome::Missed => None,
    });
    let (excess, later): (Vec<f64>, Vec<bool>) = found.unzip();
    let percent = |part: usize, all: usize| 100.0 * part as f64 / all as f64;
    let mean = 100.0 * excess.iter().sum::<f64>() / excess.len() as f64;
    let worst = 100.0 * excess.iter().copied().fold(0.0, f64::max);
    let optimal = percent(excess.iter().filter(|&&it| it < 1e-9).count(), excess.len());
    let missed = percent(outcomes.len() - excess.len(), outcomes.len());
    let later = percent(later.iter().filter(|&&it| it).count(), outcomes.len());
    println!(
        "Of {} gangs that have a legal set of victims, {missed:.1}% found none, and {later:.1}% \
         found one only in a later pass. The sets put {mean:.1}% more work at stake than the \
         cheapest on average, and {worst:.0}% more at worst; {optimal:.1}% were the cheapest.",
        outcomes.len()
    );
    if seeds_are_usual() {
        assert!(outcomes.len() >= 100, "few gangs needed victims");
        assert!(mean <= 5.0 && missed <= 5.0);
    }
}

fn claim_for_gang(harness: &mut Harness) -> Option<Outcome> {
    let least = oracle::least_work_for_gang(&harness.cluster, harness.now, "gang");
    let events = harness.cycle(&[]);
    let (&first_pass, _) = least.first_key_value().filter(|(_, work)| **work > 0.0)?;
    let choice = events.iter().find_map(|event| match event {
        Event::ClaimMade(made) => Some(made.choice),
        _ => None,
    });
    let Some(choice) = choice else { return Some(Outcome::Missed) };
    let pass = choice.pass.unwrap_or(Pass::KeepFloors);
    Some(Outcome::Found {
        chosen: choice.lost_work,
        least: least[&pass],
        is_in_later_pass: pass > first_pass,
    })
}

/// Three to five nodes of 8 GPUs, which the jobs of two queues all but fill, and a starved gang of
/// a third. No container is a master or has a priority, so only the work at stake ranks sets.
fn contended(random: &mut Generator) -> Harness {
    let mut harness = Harness::new(json!({"start_timeout": "never", "queues": {
        "root": {"fair_share_timeout": "0s", "patience": 0},
        "root.a": {}, "root.b": {}, "root.c": {"weight": random.pick(&[1, 2, 4])},
    }}));
    let mut nodes = vec![Vec::new(); random.usize(3..=5)];
    let mut free: Vec<_> = nodes.iter().map(|_| 8 - random.pick(&[0, 0, 0, 1, 2])).collect();
    for job in 0..40 {
        let (gpus, count) = (random.pick(&[1, 1, 2, 2, 3, 4, 8]), random.pick(&[1, 1, 2, 3]));
        let mut left = free.clone();
        let room = |_| {
            let node = random
                .choice((0..left.len()).filter(|&it| left[it] >= gpus).collect::<Vec<_>>())?;
            left[node] -= gpus;
            Some(node)
        };
        if let Some(chosen) = (0..count).map(room).collect::<Option<Vec<_>>>() {
            free = left;
            let containers = add_job(&mut harness, random, &format!("job{job}"), gpus, count);
            chosen.into_iter().zip(containers).for_each(|(node, it)| nodes[node].push(it));
        }
    }
    for (node, containers) in nodes.into_iter().enumerate() {
        let rack = format!("r{}", node % 2);
        let report = json!({"capacity": {"gpu": 8}, "rack": rack, "containers": containers});
        harness.heartbeat(&format!("n{node}"), report);
    }
    harness.app("gang", "root.c");
    let locality = json!({"same": random.percent(20).then_some("rack")});
    let mut parts = vec![("workers", random.pick(&[1, 2, 3, 4, 4, 6, 8]), random.u32(2..=3))];
    parts.extend(random.percent(30).then(|| ("server", random.pick(&[1, 2, 4]), 1)));
    for (id, gpus, count) in parts {
        let spec = json!({"resources": {"gpu": gpus}, "count": count, "min_count": count, "locality": locality});
        harness.request("gang", id, spec);
    }
    harness
}

/// Registers a job, which half of those with several containers run as a gang, and returns what its
/// nodes report of it.
fn add_job(
    harness: &mut Harness,
    random: &mut Generator,
    app: &str,
    gpus: u64,
    count: u32,
) -> Vec<Value> {
    harness.app(app, random.pick(&["root.a", "root.a", "root.b"]));
    let resources = json!({"gpu": gpus});
    let min_count = if count > 1 && random.bool() { count } else { 0 };
    harness.request(
        app,
        "main",
        json!({"resources": resources, "count": count, "min_count": min_count}),
    );
    // The ages run from a minute to a day, with each doubling equally likely.
    let started_at = harness.now - Span::seconds((60.0 * 1_440_f64.powf(random.f64())) as i64);
    let container = |index| {
        json!({
            "id": format!("{app}-{index}"), "app": app, "request": "main", "index": index,
            "resources": resources, "started_at": started_at,
        })
    };
    (0..count).map(container).collect()
}

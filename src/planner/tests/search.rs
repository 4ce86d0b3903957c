//! The victim search against exhaustive search, on crowded nodes.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::support::generator::{FLOORS, Generator, for_each_seed, seeds_are_usual};
use super::support::harness::Harness;
use crate::checker::{Checker, Finding, PROOF_STEPS};
use crate::cluster::{Choice, Cluster, Event, IdGenerator, Span, Transaction};
use crate::planner::{Planner, VictimStrategy};

const RESOURCES: [&str; 3] = ["memory_mb", "vcores", "gpu"];
const LEAVES: [&str; 6] = ["root.x.a", "root.x.b", "root.y.a", "root.y.b", "root.z.a", "root.z.b"];
const OWNERS: [(&str, &str); 5] =
    [("a1", "root.a"), ("a2", "root.a"), ("b", "root.p.b"), ("c", "root.p.c"), ("d", "root.q.d")];

#[test]
fn victims_are_the_cheapest_of_all_legal_sets() {
    let most_victims = AtomicUsize::new(0);
    for_each_seed(300, |mut random| {
        let mut harness = Harness::new(config(&mut random));
        let mut apps = Vec::new();
        for &(app, queue) in &OWNERS[..random.usize(1..=OWNERS.len())] {
            harness.app(app, queue);
            apps.push(app.into());
        }
        let count = random.usize(6..=14);
        fill_node(&mut harness, &mut random, "n0", &apps, count);
        harness.app("claimant", random.pick(&["root.q.e", "root.q.e", "root.p.b", "root.a"]));
        let ask = json!({
            "memory_mb": random.u64(1..=14),
            "vcores": random.u64(..=7),
            "gpu": random.pick(&[0, 0, 0, 1, 2]),
        });
        harness.request("claimant", "main", json!({"resources": ask, "count": random.u32(1..=2)}));
        for event in harness.cycle(&[]) {
            if let Event::ClaimMade(made) = event {
                assert!(made.choice.optimal, "the search gave up on a small node");
                most_victims.fetch_max(made.choice.victims as usize, Ordering::Relaxed);
            }
        }
    });
    assert!(most_victims.into_inner() >= 4 || !seeds_are_usual(), "no case was hard");
}

/// Claims of one cycle share what was learned about nodes, which must never go stale.
#[test]
fn many_claims_in_one_cycle_are_each_the_cheapest() {
    for_each_seed(150, |mut random| {
        let leaves = random.leaves();
        let mut harness = Harness::new(random.eager_config(&leaves));
        let apps: Vec<_> = (0..random.usize(4..12)).map(|app| format!("app{app}")).collect();
        for app in &apps {
            harness.app(app, &random.pick(&leaves));
        }
        let hogs = &apps[..random.usize(1..apps.len())];
        for node in 0..random.usize(6..14) {
            let count = random.usize(2..7);
            fill_node(&mut harness, &mut random, &format!("n{node}"), hogs, count);
        }
        let asks = [random.size(), random.size(), random.size()];
        for app in &apps {
            for request in &["r0", "r1"][..random.usize(..=2)] {
                let mut spec = random.request();
                spec["resources"] = random.pick(&asks);
                harness.request(app, request, spec);
            }
        }
        for _ in 0..3 {
            let before = harness.cluster.clone();
            let events = harness.cycle(&[]);
            check_alternatives(&before, &events, &harness.cluster);
            harness.check_explanations();
            harness.wait(10);
        }
    });
}

/// Large asks take their queues over their share, and later claimants of the cycle take that back.
#[test]
fn what_growth_frees_within_a_cycle_is_found() {
    let turned_tables = AtomicUsize::new(0);
    for_each_seed(100, |mut random| {
        let mut harness = Harness::new(hovering_config(&mut random));
        let apps: Vec<_> = (0..9).map(|app| format!("app{app}")).collect();
        apps.iter().zip(LEAVES.iter().cycle()).for_each(|(app, leaf)| harness.app(app, leaf));
        let owners: Vec<_> =
            apps.iter().flat_map(|app| vec![app.clone(); random.pick(&[1, 1, 2, 8])]).collect();
        for node in 0..12 {
            fill_node(&mut harness, &mut random, &format!("n{node}"), &owners, 6);
        }
        for app in &apps {
            let ask = json!({"memory_mb": random.pick(&[1, 2, 9]), "vcores": random.pick(&[1, 4])});
            harness.request(app, "main", json!({"resources": ask, "count": 4}));
        }
        let mut claimants = Vec::new();
        for event in harness.cycle(&[]) {
            match event {
                Event::ClaimMade(made) => claimants.push(made.app),
                Event::VictimWarned(victim) if claimants.contains(&victim.app) => {
                    turned_tables.fetch_add(1, Ordering::Relaxed);
                }
                _ => {}
            }
        }
    });
    assert!(turned_tables.into_inner() > 0 || !seeds_are_usual(), "no claimant became a victim");
}

/// On clusters too large for brute force, where the shortcuts do the most.
#[test]
fn the_fast_search_decides_as_a_plain_one_does() {
    let claims = AtomicUsize::new(0);
    for_each_seed(12, |mut random| {
        claims.fetch_add(compare_with_plain(&crowded(&mut random)), Ordering::Relaxed);
    });
    assert!(claims.into_inner() >= 150 || !seeds_are_usual(), "there was little to compare");
}

/// Such claims share rankings that were made for smaller asks and for any node.
#[test]
fn claims_that_all_differ_are_decided_as_by_a_plain_search() {
    let claims = AtomicUsize::new(0);
    for_each_seed(12, |mut random| {
        let mut harness = crowded(&mut random);
        for (app, request) in (0..14).flat_map(|app| ["r0", "r1", "r2"].map(|it| (app, it))) {
            let mut spec = random.request();
            spec["resources"] =
                json!({"memory_mb": random.u64(1..=18), "vcores": random.u64(..=5)});
            (spec["count"], spec["priority"]) = (json!(1), json!(1));
            harness.request(&format!("app{app}"), request, spec);
        }
        claims.fetch_add(compare_with_plain(&harness), Ordering::Relaxed);
    });
    assert!(claims.into_inner() >= 100 || !seeds_are_usual(), "there was little to compare");
}

/// Returns how many claims had victims.
fn compare_with_plain(harness: &Harness) -> usize {
    let choices = |victims| {
        let made = plan_taking(harness, victims).into_iter().filter_map(|event| match event {
            Event::ClaimMade(made) => Some((made.app, made.node, made.choice.victims, None)),
            Event::VictimWarned(it) => Some((it.app, it.node, 0, Some(it.container))),
            _ => None,
        });
        made.collect::<Vec<_>>()
    };
    let fast = choices(VictimStrategy::Cheapest);
    assert_eq!(fast, choices(VictimStrategy::CheapestByPlainSearch));
    fast.iter().filter(|made| made.2 > 0).count()
}

#[test]
fn the_youngest_victims_are_legal_and_never_cheaper() {
    let dearer = AtomicUsize::new(0);
    for_each_seed(12, |mut random| {
        let harness = crowded(&mut random);
        let first_cost = |events: Vec<Event>| {
            events.into_iter().find_map(|event| match event {
                Event::ClaimMade(it) => Some((it.app, it.choice.masters, it.choice.lost_work)),
                _ => None,
            })
        };
        let youngest = plan_taking(&harness, VictimStrategy::Youngest);
        let prove = |events: &[Event]| {
            let (before, steps) = (&harness.cluster, |_| Some(PROOF_STEPS));
            let (violations, proofs) =
                Checker::default().check_and_prove(before, harness.now, events, steps);
            assert_eq!(violations, []);
            proofs
        };
        assert!(prove(&harness.plan()).iter().all(|proof| proof.finding == Finding::Proven));
        let first_proof = prove(&youngest).into_iter().next();
        if let (Some(youngest), Some(cheapest)) = (first_cost(youngest), first_cost(harness.plan()))
            && youngest.0 == cheapest.0
        {
            assert!((cheapest.1, cheapest.2) <= (youngest.1, youngest.2 * (1.0 + 1e-9)));
            if youngest.2 > cheapest.2 * 1.01 {
                assert!(matches!(first_proof.unwrap().finding, Finding::Cheaper(_)));
                dearer.fetch_add(1, Ordering::Relaxed);
            }
        }
    });
    assert!(dearer.into_inner() > 0 || !seeds_are_usual(), "the two never differed");
}

fn plan_taking(harness: &Harness, victims: VictimStrategy) -> Vec<Event> {
    let mut after = harness.cluster.clone();
    let mut tx = Transaction::new(&mut after, harness.now);
    Planner::new(IdGenerator::from_seed(1)).with_victims(victims).cycle(&mut tx, &[]);
    tx.events
}

/// Many full nodes, parents near their share, and no two containers of one age.
fn crowded(random: &mut Generator) -> Harness {
    let mut harness = Harness::new(hovering_config(random));
    let apps: Vec<_> = (0..14).map(|app| format!("app{app}")).collect();
    apps.iter().zip(LEAVES.iter().cycle()).for_each(|(app, leaf)| harness.app(app, leaf));
    let owners: Vec<_> =
        apps.iter().flat_map(|app| vec![app.clone(); random.pick(&[0, 1, 2, 2, 6])]).collect();
    for node in 0..20 {
        let (count, age) =
            (random.usize(4..20), |random: &mut Generator| random.i64(1..1_000_000_000));
        fill_node_aged(&mut harness, random, &format!("n{node}"), (&owners, count), age);
    }
    for app in &apps {
        let ask = json!({"memory_mb": random.pick(&[1, 2, 9]), "vcores": random.pick(&[0, 1, 4])});
        harness.request(app, "main", json!({"resources": ask, "count": 8}));
    }
    harness
}

fn hovering_config(random: &mut Generator) -> Value {
    let mut queues = json!({"root": {
        "policy": random.pick(&["drf", "fair"]),
        "floor": random.pick(&FLOORS),
        "patience": 0,
        "fair_share_timeout": "0s",
        "min_share_timeout": "0s",
    }});
    for leaf in LEAVES {
        queues[leaf] = json!({"min": {random.pick(&RESOURCES): random.pick(&[0, 0, 0, 8])}});
    }
    json!({"queues": queues})
}

/// A search from scratch that spares one victim finds nothing better at the same locality.
fn check_alternatives(before: &Cluster, events: &[Event], after: &Cluster) {
    for record in after.preemptions.values().filter(|record| record.seq > before.seq).take(3) {
        let found = crate::explain::alternatives(before, events, record).unwrap();
        assert!(found.nodes.possible > 0 && found.containers.eligible >= record.choice.victims);
        let Some(next) = found.next_best else { continue };
        assert!(next.victims.iter().all(|other| other.container != record.victim.container));
        let cost = |choice: Choice| {
            (choice.masters, crate::planner::quantize(choice.lost_work), choice.victims)
        };
        assert!(
            next.choice.locality != record.choice.locality
                || next.choice.pass > record.choice.pass
                || cost(next.choice) >= cost(record.choice)
        );
    }
}

/// Adds a node that `count` containers of `apps` fill, with little or nothing to spare.
fn fill_node(
    harness: &mut Harness,
    random: &mut Generator,
    node: &str,
    apps: &[String],
    count: usize,
) {
    fill_node_aged(harness, random, node, (apps, count), |random| {
        let seconds = [0, 10, 20, 30, random.i64(1..100), random.i64(1..1_000)];
        1_000 * random.pick(&seconds)
    });
}

fn fill_node_aged(
    harness: &mut Harness,
    random: &mut Generator,
    node: &str,
    (apps, count): (&[String], usize),
    age_in_millis: impl Fn(&mut Generator) -> i64,
) {
    let mut capacity = json!({"memory_mb": random.u64(..3), "vcores": random.u64(..3), "gpu": 0});
    let mut containers = Vec::new();
    for id in 0..count {
        let size = json!({
            "memory_mb": random.pick(&[1, 1, 2, 2, 3, 4, 5]),
            "vcores": random.pick(&[0, 1, 1, 2, 3]),
            "gpu": random.pick(&[0, 0, 0, 1, 2]),
        });
        for name in RESOURCES {
            capacity[name] = json!(capacity[name].as_u64().unwrap() + size[name].as_u64().unwrap());
        }
        containers.push(json!({
            "id": format!("{node}-{id}"),
            "app": random.pick(apps),
            "resources": size,
            "master": random.percent(15),
            "started_at": harness.now - Span::from_millis(age_in_millis(random)),
            "checkpointed_at": random.percent(20).then(|| harness.now - Span::from_millis(age_in_millis(random))),
        }));
    }
    harness.heartbeat(
        node,
        json!({"rack": random.rack(), "labels": random.labels(), "capacity": capacity, "containers": containers}),
    );
}

fn config(random: &mut Generator) -> Value {
    json!({"queues": {
        "root": {
            "policy": random.pick(&["drf", "fair"]),
            "floor": random.pick(&FLOORS),
            "patience": 0,
            "fair_share_timeout": "0s",
            "min_share_timeout": "0s",
        },
        "root.a": {"min": {random.pick(&RESOURCES): random.pick(&[0, 0, 2, 6])}},
        "root.p.b": {"weight": random.weight()},
        "root.p.c": {"floor": random.pick(&FLOORS)},
        "root.q": {"weight": random.pick(&[1, 3, 8]), "max": {"memory_mb": random.pick(&["50%", "100%"])}},
        "root.q.d": {"weight": random.weight()},
        "root.q.e": {"weight": 3, "min": {random.pick(&RESOURCES): random.pick(&[0, 0, 4])}},
    }})
}

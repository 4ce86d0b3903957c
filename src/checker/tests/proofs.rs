//! Choices that are legal but not the cheapest, and choices that are hard to prove.

use serde_json::{Value, json};

use super::{claim, honest_plan, report, submit, two_queues};
use crate::checker::{Advantage, Checker, Finding, PROOF_STEPS, Promise, Proof};
use crate::cluster::{Event, Pass, Rules, Span};
use crate::planner::tests::support::harness::{Harness, Standard};

/// The proof of the first claim of a plan, which must be legal.
#[track_caller]
fn prove(harness: &Harness, events: &[Event], steps: u64) -> Proof {
    let (violations, mut proofs) =
        Checker::default().check_and_prove(&harness.cluster, harness.now, events, |_| Some(steps));
    assert_eq!(violations, []);
    proofs.remove(0)
}

#[track_caller]
fn assert_cheaper(proof: &Proof, advantage: Advantage, containers: &[&str]) {
    let Finding::Cheaper(set) = &proof.finding else { panic!("{proof:?}") };
    let mut named: Vec<_> = set.victims.iter().map(|it| &*it.container).collect();
    named.sort_unstable();
    assert_eq!((set.advantage, &named[..]), (advantage, containers));
}

/// `hog` fills a node with one container for each of `ages`, and `late` asks for whole nodes.
fn full_nodes(ages: &[i64], count: u32, spec: Value) -> Harness {
    let mut harness = Harness::new(two_queues(json!({})));
    submit(&mut harness, "hog", "root.a", (ages.len() as u32, 4), json!({}));
    for (index, &age) in (0..).zip(ages) {
        report(&mut harness, &format!("n{index}"), &[("hog", index, age)]);
    }
    submit(&mut harness, "late", "root.b", (count, 4), spec);
    harness
}

/// A state, and a plan that was the best only while `hog1` was older.
fn second_best() -> (Harness, Vec<Event>) {
    (full_nodes(&[20, 10], 1, json!({})), honest_plan(&full_nodes(&[20, 30], 1, json!({}))))
}

#[test]
fn a_second_best_choice_is_refuted_and_the_best_is_proven() {
    let (harness, planted) = second_best();
    let proof = prove(&harness, &planted, PROOF_STEPS);
    assert_cheaper(&proof, Advantage::LessWork, &["hog1"]);
    assert!(proof.is_refutation());
    assert_eq!(prove(&harness, &honest_plan(&harness), PROOF_STEPS).finding, Finding::Proven);
}

#[test]
fn a_cheaper_set_refutes_nothing_that_was_not_promised() {
    let (mut harness, mut planted) = second_best();
    claim(&mut planted).0.choice.optimal = false;
    let cut_short = prove(&harness, &planted, PROOF_STEPS);
    claim(&mut planted).0.choice.optimal = true;
    harness.cluster.rules = Rules::Second;
    let earlier = prove(&harness, &planted, PROOF_STEPS);
    for (proof, promise) in [(cut_short, Promise::CutShort), (earlier, Promise::EarlierRules)] {
        assert_cheaper(&proof, Advantage::LessWork, &["hog1"]);
        assert_eq!((proof.promise, proof.is_refutation()), (promise, false));
    }
}

#[test]
fn a_set_of_an_earlier_pass_wins_even_at_the_same_cost() {
    let mut harness = full_nodes(&[20, 30], 1, json!({}));
    harness.configure(two_queues(json!({"patience": 0})));
    let mut planted = honest_plan(&harness);
    claim(&mut planted).0.choice.pass = Some(Pass::WaiveApps);
    assert_cheaper(&prove(&harness, &planted, PROOF_STEPS), Advantage::EarlierPass, &["hog0"]);
}

#[test]
fn a_gangs_second_best_nodes_are_found() {
    let gang = |ages: &[i64]| full_nodes(ages, 2, json!({"min_count": 2}));
    let mut planted = honest_plan(&gang(&[10, 20, 30, 40]));
    claim(&mut planted).0.choice.optimal = false;
    let proof = prove(&gang(&[10, 20, 30, 15]), &planted, PROOF_STEPS);
    assert_cheaper(&proof, Advantage::LessWork, &["hog0", "hog3"]);
    assert_eq!(proof.promise, Promise::GreedyGang);
}

#[test]
fn no_budget_is_small_enough_to_prove_a_second_best_choice() {
    let (harness, planted) = second_best();
    let findings: Vec<_> = (0..60).map(|steps| prove(&harness, &planted, steps).finding).collect();
    assert!(!findings.contains(&Finding::Proven));
    assert!(matches!(findings[..], [Finding::OutOfBudget, .., Finding::Cheaper(_)]));
}

/// Nodes that are full of containers of 2 GPUs, no two of one age, and each of an app of its own.
fn many_jobs(nodes: i64, jobs_per_node: i64, request: Value) -> Harness {
    let mut harness = Harness::new(two_queues(json!({"patience": 0})));
    harness.standard = Standard::Legal;
    for node in 0..nodes {
        let container = |job| {
            let id = format!("job{node}-{job}");
            harness.app(&id, "root.a");
            let age = Span::seconds(1_000 + (node * jobs_per_node + job) * 7_919 % 1_009);
            json!({"id": id, "app": id, "resources": {"gpu": 2}, "started_at": harness.now - age})
        };
        let containers: Vec<_> = (0..jobs_per_node).map(container).collect();
        let report = json!({"capacity": {"gpu": 2 * jobs_per_node}, "containers": containers});
        harness.heartbeat(&format!("n{node}"), report);
    }
    harness.app("late", "root.b");
    harness.request("late", "main", request);
    harness
}

#[test]
fn choices_among_far_too_many_sets_for_brute_force_are_proven_in_few_steps() {
    let unit = many_jobs(4, 64, json!({"resources": {"gpu": 63}, "count": 1}));
    let gang = many_jobs(60, 4, json!({"resources": {"gpu": 8}, "count": 16, "min_count": 16}));
    for (harness, victims) in [(unit, 32), (gang, 64)] {
        let proof = prove(&harness, &harness.plan(), PROOF_STEPS / 100);
        assert_eq!((proof.victims, proof.finding), (victims, Finding::Proven));
    }
}

#[test]
fn a_claim_too_deep_for_the_stack_is_out_of_budget() {
    let ages = vec![10; 1_200];
    let harness = full_nodes(&ages, 600, json!({"min_count": 600}));
    assert_eq!(prove(&harness, &harness.plan(), u64::MAX / 2).finding, Finding::OutOfBudget);
}

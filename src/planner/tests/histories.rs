//! Seeded random histories, with the checker's oracle after every cycle.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::json;

use super::support::generator::{FLOORS, Generator, for_each_seed, seeds_are_usual};
use super::support::history::{History, Mix};
use super::support::promises;
use crate::cluster::Event;

const ROUNDS: usize = 40;
const ROUNDS_PER_SNAPSHOT: usize = 4;

#[test]
fn random_histories_follow_the_rules() {
    let seen = Mutex::new(BTreeMap::<_, usize>::new());
    let run = |random, is_a_lab| {
        let mut history = History::new(random);
        for round in 1..=ROUNDS {
            if is_a_lab {
                history.a_lab_acts();
            }
            history.round();
            if round % ROUNDS_PER_SNAPSHOT == 0 {
                history.harness.restart_from_snapshot();
            }
        }
        history.run_until_stable();
        history.harness.restart();
        history.harness.check_histories();
        promises::check(&history.harness.log);
        for (_, event) in &history.harness.log {
            *seen.lock().unwrap().entry(category_of(event)).or_default() += 1;
        }
    };
    for_each_seed(40, |random| run(random, false));
    for_each_seed(15, |random| run(random, true));
    let seen = seen.into_inner().unwrap();
    println!("{seen:#?}");
    if seeds_are_usual() {
        let rare = ["request_blocked patience", "claim_made in pass 3"];
        for kind in Event::KINDS.iter().chain(&rare) {
            assert!(
                seen.keys().any(|category| category.starts_with(kind)),
                "no history has {kind}"
            );
        }
    }
}

#[test]
fn gangs_and_backfill_keep_their_promises() {
    let reached = Mutex::new(BTreeMap::<_, usize>::new());
    let run = |random| {
        let history = crowded_with_gangs(random);
        for case in promises::check(&history.harness.log).reached {
            *reached.lock().unwrap().entry(case).or_default() += 1;
        }
    };
    for_each_seed(30, run);
    // Here a claim can be backfilled on a reserved node that its own victims are on.
    run(Generator::new(111));
    let reached = reached.into_inner().unwrap();
    println!("{reached:?}");
    for case in promises::Case::USUAL {
        assert!(reached.contains_key(case) || !seeds_are_usual(), "no history reaches {case:?}");
    }
}

fn crowded_with_gangs(random: Generator) -> History {
    let mut history = History::new(random);
    let (time_limits, priorities) =
        (history.random.pick(&[0, 60, 100]), history.random.pick(&[0, 40]));
    history.mix = Mix { gangs: 60, time_limits, priorities };
    let mut config = history.random.eager_config(&history.leaves);
    config["reserve_after"] = json!("0s");
    config["preemption"] = json!({});
    history.harness.configure(config);
    for _ in 0..4 {
        history.wave();
        (0..4).for_each(|_| history.round());
        history.harness.restart_from_snapshot();
    }
    history.run_until_stable();
    history.harness.verify();
    history
}

#[test]
fn a_rewind_to_any_event_can_be_explained() {
    for_each_seed(6, |random| {
        let mut history = History::new(random);
        let mut config = history.random.config(&history.leaves);
        config["queues"]["root"]["max_running_apps"] = json!(3);
        history.harness.configure(config);
        (0..ROUNDS).for_each(|_| history.round());
        history.harness.ask_at_every_event();
    });
}

/// Every app wants more than it can have, starves at once, and asks again for what it loses.
#[test]
fn no_container_is_taken_back_and_forth() {
    for_each_seed(15, |random| {
        let mut history = History::new(random);
        let mut config = history.random.eager_config(&history.leaves);
        config["preemption"] = json!({});
        config["queues"]["root"]["floor"] = json!(history.random.pick(&FLOORS));
        for (_, queue) in config["queues"].as_object_mut().unwrap().iter_mut().skip(1) {
            let kept = ["weight", "min", "max", "policy"];
            queue.as_object_mut().unwrap().retain(|name, _| kept.contains(&name.as_str()));
        }
        history.harness.configure(config);
        for app in 0..history.random.usize(2..7) {
            let app = format!("app{app}");
            history.harness.app(&app, &history.random.pick(&history.leaves));
            for request in &["r0", "r1", "r2"][..history.random.usize(1..=3)] {
                let size = history.random.size();
                let count = history.random.pick(&[1, 1, 2, 3, 10]);
                let spec = json!({"resources": size, "count": count, "requeue": true});
                history.harness.request(&app, request, spec);
            }
            history.run_until_stable();
        }
    });
}

/// Classifies an event for the tally of what the histories reach, which `--nocapture` shows.
fn category_of(event: &Event) -> String {
    let detail = match event {
        Event::ClaimMade(made) => {
            let pass = made.choice.pass.map_or(0, u8::from);
            format!("in pass {pass} with {} victims", made.choice.victims.min(4))
        }
        Event::VictimWarned(warned) => format!("for {}", warned.reason.kind),
        Event::ClaimDropped(dropped) => dropped.cause.to_string(),
        Event::VictimSpared(spared) => spared.cause.to_string(),
        Event::ReservationEnded(ended) => ended.cause.to_string(),
        Event::RequestBlocked(blocked) => blocked.reason.to_string(),
        _ => return event.kind().into(),
    };
    format!("{} {detail}", event.kind())
}

//! A container has ended only when every process that it started has.

use std::fs::File;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{HOG, contested, preempt};
use crate::harness::assert_has;
use crate::workshop::{Agent, Workshop};

/// Each leaves the job's process group in its own way, and all of them share the lock on `alive`.
const ESCAPES: &str = "[ -e alive ] && exit; exec 9> alive; flock 9
    setsid sh deaf session &
    timeout 600 sh deaf group &
    (setsid sh deaf daemon &)
    env -i PATH=\"$PATH\" setsid sh deaf bare &
    for escape in session group daemon bare; do hold $escape; done";

/// Each generation starts the next in a new session, and exits.
const HOPPER: &str = "trap '' TERM; echo; setsid sh hopper &";

struct Scene {
    agent: Agent,
    shop: Workshop,
    app: String,
}

impl Scene {
    fn new(more: &str) -> Self {
        let shop = contested("1s");
        let agent = shop.agent("n1");
        shop.script("deaf", "trap '' TERM; echo > $1; hold end");
        shop.script("hopper", HOPPER);
        let app = shop.submit(HOG, &format!("{ESCAPES}\n{more}\necho $PPID > up; hold go"));
        shop.await_line("up");
        let scene = Self { agent, shop, app };
        assert!(!scene.is_empty());
        scene
    }

    fn with_hopper() -> Self {
        Self::new("sh hopper > hops; until [ $(wc -l < hops) -gt 3 ]; do sleep 0.05; done")
    }

    fn is_empty(&self) -> bool {
        File::open(self.shop.path("alive")).unwrap().try_lock().is_ok()
    }

    #[track_caller]
    fn assert_ends(&self, expected: Value) {
        assert_has(&self.shop.ended(&self.app, 1)[0], expected);
        assert!(self.is_empty(), "a process has outlived its container");
    }
}

#[test]
fn none_outlives_a_first_process_that_exits() {
    let scene = Scene::with_hopper();
    scene.shop.touch("go");
    scene.assert_ends(json!({"cause": "exited", "exit_code": 0}));
}

#[test]
fn none_outlives_a_cancel_through_a_restarted_agent() {
    let mut scene = Scene::with_hopper();
    scene.agent.0.kill();
    scene.agent = scene.shop.agent("n1");
    scene.shop.run(scene.shop.command("cancel").arg(&scene.app));
    scene.assert_ends(json!({"cause": "app_finished", "exit_code": 137}));
}

#[test]
fn none_outlives_a_preemption() {
    let scene = Scene::with_hopper();
    preempt(&scene.shop);
    scene.assert_ends(json!({"cause": "preempted", "requeued": true}));
}

#[test]
fn none_outlives_a_drain() {
    let scene = Scene::new("");
    scene.shop.run(&mut scene.shop.command("drain n1"));
    scene.assert_ends(json!({"cause": "drained", "requeued": true}));
}

#[test]
fn none_outlives_the_agents_stop() {
    let mut scene = Scene::new("");
    scene.agent.0.terminate();
    scene.assert_ends(json!({"cause": "interrupted", "requeued": true}));
}

#[test]
fn none_outlives_a_supervisor_that_is_killed() {
    let scene = Scene::new("hold n1/live/$EVENHAND_CONTAINER/leader.json");
    let supervisor = scene.shop.await_line("up").parse().unwrap();
    kill_process(Pid::from_raw(supervisor).unwrap(), Signal::KILL).unwrap();
    scene.assert_ends(json!({"cause": "interrupted", "requeued": true}));
}

#[test]
fn none_outlives_a_cancel_in_a_work_directory_of_version_0_1() {
    let mut scene = Scene::new(
        "folder=n1/live/$EVENHAND_CONTAINER; hold $folder/leader.json
        sed -i 's/,\"supervisor\":{[^}]*}//' $folder/leader.json
        sed -i 's/,\"killed\":false//' $folder/record.json",
    );
    scene.agent.0.kill();
    scene.agent = scene.shop.agent("n1");
    scene.shop.run(scene.shop.command("cancel").arg(&scene.app));
    scene.assert_ends(json!({"cause": "app_finished", "exit_code": 137}));
}

//! A container has ended only when every process that it started has.

use std::fs::File;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::fixtures::agents::{Agent, AgentFixture, HOG, contested, preempt};

/// Each leaves the job's process group in its own way, and all of them share the lock on `alive`.
const ESCAPES: &str = "[ -e alive ] && exit; exec 9> alive; flock 9
    setsid sh deaf session &
    timeout 600 sh deaf group &
    (setsid sh deaf daemon &)
    env -i PATH=\"$PATH\" setsid sh deaf bare &
    for escape in session group daemon bare; do hold $escape; done";

/// Each generation starts the next in a new session, and exits.
const HOPPER: &str = "trap '' TERM; echo; setsid sh hopper &";

struct EscapingJob {
    agent: Agent,
    fixture: AgentFixture,
    app: String,
}

impl EscapingJob {
    fn new(more: &str) -> Self {
        let fixture = contested("1s");
        let agent = fixture.agent("n1");
        fixture.script("deaf", "trap '' TERM; echo > $1; hold end");
        fixture.script("hopper", HOPPER);
        let app = fixture.submit(HOG, &format!("{ESCAPES}\n{more}\necho $PPID > up; hold go"));
        fixture.await_line("up");
        let job = Self { agent, fixture, app };
        assert!(!job.is_empty());
        job
    }

    fn with_hopper() -> Self {
        Self::new("sh hopper > hops; until [ $(wc -l < hops) -gt 3 ]; do sleep 0.05; done")
    }

    fn is_empty(&self) -> bool {
        File::open(self.fixture.path("alive")).unwrap().try_lock().is_ok()
    }

    #[track_caller]
    fn assert_ends(&self, expected: Value) {
        assert_has(&self.fixture.ended(&self.app, 1)[0], expected);
        assert!(self.is_empty(), "a process has outlived its container");
    }
}

#[test]
fn none_outlives_a_first_process_that_exits() {
    let job = EscapingJob::with_hopper();
    job.fixture.touch("go");
    job.assert_ends(json!({"cause": "exited", "exit_code": 0}));
}

#[test]
fn none_outlives_a_cancel_through_a_restarted_agent() {
    let mut job = EscapingJob::with_hopper();
    job.agent.0.kill();
    job.agent = job.fixture.agent("n1");
    job.fixture.run(job.fixture.command("cancel --now").arg(&job.app));
    job.assert_ends(json!({"cause": "app_finished", "exit_code": 137}));
}

#[test]
fn none_outlives_a_preemption() {
    let job = EscapingJob::with_hopper();
    preempt(&job.fixture);
    job.assert_ends(json!({"cause": "preempted", "requeued": true}));
}

#[test]
fn none_outlives_a_drain() {
    let job = EscapingJob::new("");
    job.fixture.run(&mut job.fixture.command("drain n1"));
    job.assert_ends(json!({"cause": "drained", "requeued": true}));
}

#[test]
fn none_outlives_the_agents_stop() {
    let mut job = EscapingJob::new("");
    job.agent.0.terminate();
    job.assert_ends(json!({"cause": "interrupted", "requeued": true}));
}

#[test]
fn none_outlives_a_supervisor_that_is_killed() {
    let job = EscapingJob::new("hold n1/live/$EVENHAND_CONTAINER/leader.json");
    let supervisor = job.fixture.await_line("up").parse().unwrap();
    kill_process(Pid::from_raw(supervisor).unwrap(), Signal::KILL).unwrap();
    job.assert_ends(json!({"cause": "interrupted", "requeued": true}));
}

#[test]
fn none_outlives_a_cancel_in_a_work_directory_of_version_0_1() {
    let mut job = EscapingJob::new(
        "folder=n1/live/$EVENHAND_CONTAINER; hold $folder/leader.json
        sed -i 's/,\"supervisor\":{[^}]*}//' $folder/leader.json
        sed -i 's/,\"killed\":false//' $folder/record.json",
    );
    job.agent.0.kill();
    job.agent = job.fixture.agent("n1");
    job.fixture.run(job.fixture.command("cancel --now").arg(&job.app));
    job.assert_ends(json!({"cause": "app_finished", "exit_code": 137}));
}

#[test]
fn a_job_that_joins_the_group_of_its_supervisor_does_not_take_it_along() {
    let fixture = contested("1s");
    let _agent = fixture.agent("n1");
    let join = r#"setpgrp(0, getppid()); $SIG{TERM} = "IGNORE"; system "echo > up"; sleep 600"#;
    let app = fixture.submit(HOG, &format!("[ -e up ] || exec perl -e '{join}'"));
    fixture.await_line("up");
    preempt(&fixture);
    assert_has(&fixture.ended(&app, 1)[0], json!({"cause": "preempted", "exit_code": 137}));
}

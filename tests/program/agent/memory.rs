//! Measuring the memory of jobs, and holding them to what they asked for.

use serde_json::{Value, json};

use crate::support::fixtures::agents::{Agent, AgentFixture};
use crate::support::{assert_has, assert_says};

/// A process that holds this many MiB for as long as the test lasts, since nobody reads its block.
fn holder(mebibytes: u32) -> String {
    format!("dd if=/dev/zero bs={mebibytes}M count=1 2> /dev/null | hold end")
}

fn enforcing_agent(fixture: &AgentFixture) -> Agent {
    fixture.start("n1", fixture.agent_command("n1").arg("--enforce-memory"))
}

fn peak(ended: &Value) -> u64 {
    ended["peak_memory_mb"].as_u64().unwrap()
}

#[test]
fn a_brief_peak_is_recorded_and_shown_against_the_ask_which_is_not_enforced() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let app =
        fixture.submit("--resources memory=16MiB", "dd if=/dev/zero of=/dev/null bs=200M count=1");
    let ended = &fixture.ended(&app, 1)[0];
    assert_has(ended, json!({"cause": "exited", "exit_code": 0}));
    assert!((190..210).contains(&peak(ended)), "{ended}");
    assert_eq!(fixture.service.logged("container_ended")[0]["peak_memory_mb"], peak(ended));
    let shown = format!("peak memory {} MiB, of 16 MiB asked for", peak(ended));
    assert_says(&fixture.run(fixture.command("why").arg(ended["id"].as_str().unwrap())), &[&shown]);
    fixture.service.assert_verifies();
}

#[test]
fn what_it_takes_to_start_a_job_is_not_counted_as_its_own() {
    let fixture = AgentFixture::new();
    let _agent = enforcing_agent(&fixture);
    let ended = &fixture.ended(&fixture.submit("--resources memory=4MiB", "true"), 1)[0];
    assert!(ended["exit_code"] == 0 && peak(ended) <= 4, "{ended}");
}

#[test]
fn a_job_whose_processes_together_pass_its_ask_is_killed_and_not_requeued() {
    let fixture = AgentFixture::new();
    let _agent = enforcing_agent(&fixture);
    let script = format!("{} & {}", holder(40), holder(40));
    let flags = "--wait --id job --resources memory=64MiB";
    assert_eq!(
        fixture.spawn("job", &mut fixture.submission(flags, &script)).exit().code(),
        Some(137)
    );

    let ended = &fixture.ended("job", 1)[0];
    assert_has(ended, json!({"cause": "memory_limit", "exit_code": 137, "requeued": false}));
    assert!(peak(ended) > 64, "{ended}");
    assert!(fixture.read(&fixture.output(ended, "stderr")).contains("having asked for 64 MiB"));
    assert_says(&fixture.read("job.err"), &["killed for using more memory than it asked for"]);
    fixture.service.assert_verifies();
}

#[test]
fn forked_workers_do_not_count_their_parents_memory_again() {
    let fixture = AgentFixture::new();
    let _agent = enforcing_agent(&fixture);
    let workers = r"data=$(head -c 20000000 /dev/zero | tr '\0' x)
        for worker in $(seq 40); do (sleep 600; true) & done";
    // The last process passes the ask, so the job ends at a sample that has all the workers in it.
    let app = fixture.submit("--resources memory=256MiB", &format!("{workers}; {}", holder(256)));
    let ended = &fixture.ended(&app, 1)[0];
    assert_eq!(ended["cause"], "memory_limit");
    assert!(peak(ended) < 400, "{ended}");
}

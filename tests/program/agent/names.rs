//! Two agents that want one name.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::fixtures::agents::{Agent, AgentFixture, ONE_GPU, is_running};
use crate::support::{assert_has, eventually, failure};

const IN_USE: &str = "another agent is running as node n1; give this one a name of its own";

/// An agent on `n1` with one job, and that job's app and process id.
fn busy(fixture: &AgentFixture) -> (Agent, String, String) {
    let agent = fixture.agent("n1");
    let app = fixture.submit(ONE_GPU, "[ -e pid ] && exit; echo $$ > pid; hold go");
    let pid = fixture.await_line("pid");
    let is_start = |event: &Value| event["type"] == "container_started";
    eventually("the start's report", || fixture.service.events().into_iter().find(is_start));
    (agent, app, pid)
}

fn rival(fixture: &AgentFixture) -> Command {
    fixture.command("agent --node n1 --work-dir rival --capacity gpu=2")
}

#[test]
fn a_second_agent_is_refused_and_the_first_restarts_unnoticed() {
    let fixture = AgentFixture::new();
    let (mut first, app, _) = busy(&fixture);
    fixture.service.unlogged(|| {
        let said = failure(&mut rival(&fixture));
        assert!(said.contains(IN_USE) && !said.contains("waiting"), "{said}");
        first.0.kill();
        first = fixture.agent("n1");
    });
    fixture.touch("go");
    assert_has(&fixture.ended(&app, 1)[0], json!({"cause": "exited", "exit_code": 0}));
}

#[test]
fn an_agent_on_a_copy_of_the_work_directory_is_another_and_its_stop_harms_nothing() {
    let fixture = AgentFixture::new();
    let (_first, _, pid) = busy(&fixture);
    let record = |it: std::fs::DirEntry| it.path().join("leader.json").exists().then_some(());
    eventually("its record", || {
        fixture.path("n1/live").read_dir().ok()?.flatten().find_map(record)
    });
    fixture.run(Command::new("cp").args(["-a", "n1", "rival"]).current_dir(fixture.path("")));
    fixture.service.unlogged(|| {
        let mut second = fixture.spawn("rival", &mut rival(&fixture));
        fixture.await_text("rival.err", "another agent has this name");
        second.terminate();
    });
    assert!(is_running(&pid));
    assert!(!fixture.read("rival.err").contains("409"), "it has tried to give the node up");
}

#[test]
fn an_agent_that_has_served_before_outwaits_a_dead_holder_of_its_name() {
    let fixture = AgentFixture::new();
    fixture.start("rival", &mut rival(&fixture)).0.terminate();
    let mut holder = fixture.agent("n1");
    let _second = Agent(fixture.spawn("rival", &mut rival(&fixture)));
    fixture.await_text("rival.err", "another agent has this name");
    holder.0.kill();
    fixture.await_text("rival.err", "the service has answered");
}

#[test]
fn an_agent_whose_name_was_taken_while_it_was_away_kills_its_jobs_and_stops() {
    let fixture = AgentFixture::new();
    let (mut first, app, pid) = busy(&fixture);
    first.0.signal(Signal::STOP);
    let is_silence = |event: &Value| event["type"] == "node_unresponsive";
    eventually("its silence", || fixture.service.events().into_iter().find(is_silence));
    let _second = fixture.start("rival", &mut rival(&fixture));
    first.0.signal(Signal::CONT);
    let lost = json!({"cause": "node_lost", "requeued": true});
    assert_has(&json!(fixture.ended(&app, 2)), json!([lost, {"exit_code": 0}]));

    assert_eq!(first.0.exit().code(), Some(1));
    assert!(fixture.read("n1.err").contains(IN_USE) && !is_running(&pid));
    assert_eq!(fixture.service.items("/v1/nodes").len(), 1);
}

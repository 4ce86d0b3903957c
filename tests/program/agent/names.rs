//! Two agents that want one name.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::ONE_GPU;
use crate::harness::{assert_has, eventually, failure};
use crate::workshop::{Agent, Workshop, is_running};

const IN_USE: &str = "another agent is running as node n1; give this one a name of its own";

/// An agent on `n1` with one job, and that job's app and process id.
fn busy(shop: &Workshop) -> (Agent, String, String) {
    let agent = shop.agent("n1");
    let app = shop.submit(ONE_GPU, "[ -e pid ] && exit; echo $$ > pid; hold go");
    let pid = shop.await_line("pid");
    let is_start = |event: &Value| event["type"] == "container_started";
    eventually("the start's report", || shop.service.events().into_iter().find(is_start));
    (agent, app, pid)
}

fn rival(shop: &Workshop) -> Command {
    shop.command("agent --node n1 --work-dir rival --capacity gpu=2")
}

#[test]
fn a_second_agent_is_refused_and_the_first_restarts_unnoticed() {
    let shop = Workshop::new();
    let (mut first, app, _) = busy(&shop);
    shop.service.unlogged(|| {
        let said = failure(&mut rival(&shop));
        assert!(said.contains(IN_USE) && !said.contains("waiting"), "{said}");
        first.0.kill();
        first = shop.agent("n1");
    });
    shop.touch("go");
    assert_has(&shop.ended(&app, 1)[0], json!({"cause": "exited", "exit_code": 0}));
}

#[test]
fn an_agent_on_a_copy_of_the_work_directory_is_another_and_its_stop_harms_nothing() {
    let shop = Workshop::new();
    let (_first, _, pid) = busy(&shop);
    let record = |it: std::fs::DirEntry| it.path().join("leader.json").exists().then_some(());
    eventually("its record", || shop.path("n1/live").read_dir().ok()?.flatten().find_map(record));
    shop.run(Command::new("cp").args(["-a", "n1", "rival"]).current_dir(shop.path("")));
    shop.service.unlogged(|| {
        let mut second = shop.spawn("rival", &mut rival(&shop));
        shop.await_text("rival.err", "another agent has this name");
        second.terminate();
    });
    assert!(is_running(&pid));
    assert!(!shop.read("rival.err").contains("409"), "it has tried to give the node up");
}

#[test]
fn an_agent_that_has_served_before_outwaits_a_dead_holder_of_its_name() {
    let shop = Workshop::new();
    shop.start("rival", &mut rival(&shop)).0.terminate();
    let mut holder = shop.agent("n1");
    let _second = Agent(shop.spawn("rival", &mut rival(&shop)));
    shop.await_text("rival.err", "another agent has this name");
    holder.0.kill();
    shop.await_text("rival.err", "the service has answered");
}

#[test]
fn an_agent_whose_name_was_taken_while_it_was_away_kills_its_jobs_and_stops() {
    let shop = Workshop::new();
    let (mut first, app, pid) = busy(&shop);
    first.0.signal(Signal::STOP);
    let is_silence = |event: &Value| event["type"] == "node_unresponsive";
    eventually("its silence", || shop.service.events().into_iter().find(is_silence));
    let _second = shop.start("rival", &mut rival(&shop));
    first.0.signal(Signal::CONT);
    let lost = json!({"cause": "node_lost", "requeued": true});
    assert_has(&json!(shop.ended(&app, 2)), json!([lost, {"exit_code": 0}]));

    assert_eq!(first.0.exit().code(), Some(1));
    assert!(shop.read("n1.err").contains(IN_USE) && !is_running(&pid));
    assert_eq!(shop.service.items("/v1/nodes").len(), 1);
}

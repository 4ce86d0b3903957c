//! Gangs and time limits, on real agents.

use rustix::process::Signal;
use serde_json::json;

use crate::support::fixtures::agents::{Agent, AgentFixture, HOG, contested, preempt};
use crate::support::{assert_has, assert_says, eventually, failure, pluck, text};

/// Each unit writes what it was told to the file `APP.RANK`.
const TELL: &str = r#"
    echo "$WORLD_SIZE $MASTER_ADDR $EVENHAND_PEERS" $(cat "$EVENHAND_PEERS_FILE") "$MASTER_PORT" \
        > "$EVENHAND_APP.$RANK"
    hold end"#;

/// `n1` is at 127.0.0.1, and `n2` at 127.0.0.2.
fn two_agents(fixture: &AgentFixture) -> [Agent; 2] {
    [("n1", "127.0.0.1"), ("n2", "127.0.0.2")].map(|(node, address)| {
        fixture.start(node, fixture.agent_command(node).args(["--address", address]))
    })
}

#[test]
fn a_gang_waits_for_all_of_its_nodes_and_each_member_is_told_of_the_others() {
    let fixture = AgentFixture::new();
    let _first = fixture.start("n1", fixture.agent_command("n1").args(["--address", "127.0.0.1"]));
    let flags = "--wait --id job --gang --count 2 --resources gpu=2 --env RANK=9";
    let mut waiter = fixture.spawn("job", &mut fixture.submission(flags, TELL));
    fixture.await_text("job.err", "waiting (no_node)");
    assert_says(&fixture.run(&mut fixture.command("apps")), &["waiting 0 2", "2 pending"]);

    let _second = fixture.start("n2", fixture.agent_command("n2").args(["--address", "127.0.0.2"]));
    let told = ["job.0", "job.1"].map(|file| fixture.await_line(file));
    let port = &fixture.service.get("/v1/apps/job")["gang"]["master_port"];
    let expected = format!("2 127.0.0.1 127.0.0.1,127.0.0.2 127.0.0.1 127.0.0.2 {port}");
    assert_eq!(told, [expected.clone(), expected]);
    assert_says(&fixture.run(&mut fixture.command("nodes")), &["127.0.0.1", "127.0.0.2"]);
    fixture.touch("end");
    assert_eq!(waiter.exit().code(), Some(0));
    assert_eq!(pluck(&fixture.ended("job", 2), "/node"), json!(["n1", "n2"]));
}

#[test]
fn two_gangs_on_one_node_get_different_ports_and_the_host_name() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let [one, other] = ["one", "other"].map(|id| {
        fixture.submit(&format!("--id {id} --gang --resources gpu=1"), TELL);
        fixture.await_line(&format!("{id}.0"))
    });
    let [one, other] = [&one, &other].map(|told| told.rsplit_once(' ').unwrap());
    let host = whoami::hostname().unwrap();
    assert_eq!([one.0, other.0], [&format!("1 {host} {host} {host}"); 2]);
    assert_ne!(one.1, other.1);
}

#[test]
fn wait_gives_the_status_of_the_member_that_failed() {
    let fixture = AgentFixture::new();
    let _agents = two_agents(&fixture);
    let script = r#"[ "$RANK" = 1 ] && hold up && exit 7; echo > up; hold end"#;
    let flags = "--wait --id job --gang --count 2 --resources gpu=2";
    let mut waiter = fixture.spawn("job", &mut fixture.submission(flags, script));
    assert_eq!(waiter.exit().code(), Some(7));
    let stopped = json!({"cause": "gang", "exit_code": 143, "requeued": false});
    assert_has(&json!(fixture.ended("job", 2)), json!([stopped, {"cause": "exited"}]));
    fixture.await_text("job.err", "job failed");
}

#[test]
fn wait_outlasts_the_preemption_of_a_whole_gang() {
    let fixture = contested("1m");
    let _agents = two_agents(&fixture);
    let script = r#"[ -e "up.$RANK" ] && exit; echo > "up.$RANK"; hold end"#;
    let flags = format!("--wait --id job --gang --count 2 {HOG}");
    let mut waiter = fixture.spawn("job", &mut fixture.submission(&flags, script));
    fixture.await_line("up.0");
    fixture.await_line("up.1");
    preempt(&fixture);
    assert_eq!(waiter.exit().code(), Some(0), "{}", fixture.read("job.err"));
    assert_eq!(pluck(&fixture.ended("job", 4), "/requeued"), json!([true, true, false, false]));
}

#[test]
fn a_victim_that_is_spared_and_then_stopped_with_its_gang_is_signalled_once() {
    let fixture = contested("1m");
    let _agents = two_agents(&fixture);
    let script = r#"
        trap 'echo TERM >> "signals.$RANK"' TERM
        echo > "up.$RANK"; hold "leave.$RANK"; exit 1"#;
    fixture.submit(&format!("--id job --gang --count 2 {HOG}"), script);
    fixture.await_line("up.0");
    fixture.await_line("up.1");
    let claimant = preempt(&fixture);
    fixture.await_line("signals.0");
    fixture.await_line("signals.1");
    fixture.touch("leave.0");
    fixture.ended("job", 1);
    fixture.service.delete(&format!("/v1/apps/{claimant}"));
    fixture.await_text("n2.err", "cause=gang");
    fixture.touch("leave.1");
    assert_eq!(pluck(&fixture.ended("job", 2)[..2], "/requeued"), json!([true, true]));
    assert_eq!(fixture.read("signals.1"), "TERM\n");
}

#[test]
fn a_gang_that_fails_as_an_agent_stops_is_requeued() {
    let fixture = AgentFixture::new();
    let _first = fixture.agent("n1");
    let mut second = fixture.start("n2", fixture.agent_command("n2").args(["--stop-grace", "1m"]));
    let script = r#"trap 'echo > down' TERM; echo > "up.$RANK"
        [ "$RANK" = 0 ] && hold down || hold leave; exit 1"#;
    fixture.submit("--id job --gang --count 2 --resources gpu=2", script);
    fixture.await_line("up.1");
    second.0.signal(Signal::TERM);
    let is_warned = || fixture.service.logged("stop_warned") != json!([]);
    eventually("the gang to stop", || is_warned().then_some(()));
    fixture.touch("leave");
    second.0.exit();
    let ended = json!([{"cause": "exited"}, {"cause": "interrupted", "requeued": true}]);
    assert_has(&json!(fixture.ended("job", 2)), ended);
    assert_eq!(fixture.service.get("/v1/apps/job")["gang"]["state"], "pending");
}

#[test]
fn an_elastic_gang_succeeds_without_the_units_that_never_had_room() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let flags = "--wait --id job --min-count 2 --count 5 --resources gpu=1";
    let script = r#"echo > "up.$RANK"; hold up.0; hold up.1; [ "$RANK" -lt 2 ] || hold end"#;
    let mut waiter = fixture.spawn("job", &mut fixture.submission(flags, script));
    // An elastic unit may take the room of the first member to exit.
    fixture.ended("job", 2);
    fixture.touch("end");
    assert_eq!(waiter.exit().code(), Some(0), "{}", fixture.read("job.err"));
    assert!(fixture.ended("job", 2).len() < 5);
}

#[test]
fn a_job_is_warned_at_its_time_limit_and_is_not_run_again() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let flags = "--wait --id job --time 00:00:02 --resources gpu=1";
    let mut waiter = fixture.spawn("job", &mut fixture.submission(flags, "hold end"));
    assert_eq!(waiter.exit().code(), Some(124));
    assert_says(&fixture.read("job.err"), &["job reached its time limit"]);
    let ended = fixture.ended("job", 1);
    assert_has(&json!(ended), json!([{"cause": "time_limit", "requeued": false}]));
    assert_eq!(text(&fixture.service.get("/v1/apps/job")["state"]), "finished");
}

#[test]
fn an_agent_with_a_bad_address_does_not_start() {
    let fixture = AgentFixture::new();
    let said = fixture
        .service
        .unlogged(|| failure(fixture.agent_command("n1").args(["--address", "gpu-1:22"])));
    assert_says(&said, &["--address", "no port"]);
}

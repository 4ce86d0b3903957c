//! Jobs that say when they have saved their work.

use serde_json::json;

use crate::support::fixtures::agents::{AgentFixture, ONE_GPU};
use crate::support::{assert_has, eventually, list, pluck};

#[test]
fn touches_within_a_minute_wait_even_across_a_restart_but_the_last_comes_with_the_exit() {
    let fixture = AgentFixture::new();
    let mut agent = fixture.agent("n1");
    let script = r#"
        [ -e "$EVENHAND_CHECKPOINT" ] && exit 9
        touch -d @1 "$EVENHAND_CHECKPOINT"; hold second
        touch -d @2 "$EVENHAND_CHECKPOINT"; echo > touched; hold third
        touch -d @3 "$EVENHAND_CHECKPOINT"; exit 1"#;
    let app = fixture.submit(ONE_GPU, script);
    let reported = || {
        let events = fixture.service.logged("container_checkpointed");
        pluck(list(&events), "/checkpointed_at")
    };
    eventually("a checkpoint", || (reported() != json!([])).then_some(()));
    fixture.touch("second");
    fixture.await_line("touched");
    agent.0.kill();

    let _agent = fixture.agent("n1");
    fixture.touch("third");
    assert_has(&fixture.ended(&app, 1)[0], json!({"exit_code": 1}));
    assert_eq!(reported(), json!(["1970-01-01T00:00:01.000Z", "1970-01-01T00:00:03.000Z"]));
}

#[test]
fn a_checkpoint_made_while_the_agent_was_down_is_reported() {
    let fixture = AgentFixture::new();
    let mut agent = fixture.agent("n1");
    let script = r#"echo > up; hold go; touch "$EVENHAND_CHECKPOINT"; echo > touched; hold end"#;
    let app = fixture.submit(ONE_GPU, script);
    fixture.await_line("up");
    agent.0.kill();
    fixture.touch("go");
    fixture.await_line("touched");

    let _agent = fixture.agent("n1");
    let container = &fixture.service.get(&format!("/v1/apps/{app}"))["containers"][0];
    assert!(container["checkpointed_at"].is_string(), "{container}");
}

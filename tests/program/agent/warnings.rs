//! Who hears a warning, and how often.

use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::fixtures::agents::{
    AgentFixture, HOG, ONE_GPU, contested, is_running, preempt,
};
use crate::support::{assert_has, eventually, mock_server};

/// It takes a while to save, and notes whether its launcher had passed the signal on by then.
const WORKER: &str = r#"
    trap '[ -e forwarded ] && echo forwarded >> heard || echo direct >> heard' TERM USR1
    echo > up; hold heard; sleep 0.5; touch saved; exit 1"#;

/// Preempts a job that runs `WORKER`, which must get to save. Returns what the worker heard.
#[track_caller]
fn heard_under(launcher: &str, flags: &str) -> String {
    let fixture = contested("10m");
    let _agent = fixture.agent("n1");
    fixture.script("worker", WORKER);
    let app = fixture.submit(&format!("{HOG}{flags}"), &format!("[ -e up ] && exit; {launcher}"));
    fixture.await_line("up");
    preempt(&fixture);
    assert_has(&fixture.ended(&app, 1)[0], json!({"cause": "preempted", "requeued": true}));
    assert!(fixture.path("saved").exists(), "{launcher}");
    fixture.read("heard")
}

#[test]
fn a_job_with_no_warning_signal_hears_nothing_and_is_killed_with_its_group() {
    let fixture = contested("2s");
    let _agent = fixture.agent("n1");
    let script = "trap 'touch warned' TERM; [ -e child ] && exit; hold end & echo $! > child; wait";
    let app = fixture.submit(&format!("{HOG} --warn-signal none"), script);
    let child = fixture.await_line("child");
    preempt(&fixture);
    let killed = json!({"cause": "preempted", "exit_code": 137, "requeued": true});
    assert_has(&fixture.ended(&app, 1)[0], killed);
    assert!(!is_running(&child) && !fixture.path("warned").exists());
}

#[test]
fn each_warning_is_one_signal_and_a_job_that_leaves_on_a_lifted_one_is_requeued() {
    let fixture = contested("1m");
    let mut agent = fixture.agent("n1");
    let script = "[ -e go ] && exit; trap 'echo usr1 >> signals' USR1; echo > up; hold go; exit 1";
    let app = fixture.submit(&format!("{HOG} --warn-signal usr1"), script);
    fixture.await_line("up");
    for heard in ["usr1\n", "usr1\nusr1\n"] {
        let claimant = preempt(&fixture);
        fixture.await_text("signals", heard);
        // The new agent is given the same warning again.
        agent.0.kill();
        agent = fixture.agent("n1");
        fixture.run(fixture.command("cancel").arg(claimant));
        fixture.await_text("n1.err", "its warning was lifted");
    }
    fixture.touch("go");
    let first = json!({"cause": "interrupted", "exit_code": 1, "requeued": true});
    assert_has(&json!(fixture.ended(&app, 2)), json!([first, {"exit_code": 0}]));
    assert_eq!(fixture.read("signals"), "usr1\nusr1\n");
}

#[test]
fn a_program_under_a_wrapper_that_dies_of_the_warning_still_gets_to_save() {
    let fixture = contested("1m");
    let _agent = fixture.agent("n1");
    let program = "trap 'sleep 0.3; touch saved; exit 1' TERM; echo > up; hold end";
    let app = fixture.submit(HOG, &format!("[ -e saved ] && exit; ({program}); echo never"));
    fixture.await_line("up");
    preempt(&fixture);
    assert_has(&fixture.ended(&app, 1)[0], json!({"exit_code": 143, "requeued": true}));
    assert!(fixture.path("saved").exists());
}

#[test]
fn a_launcher_like_torchrun_is_left_to_warn_its_workers_unless_the_signal_kills_it() {
    let launcher = "trap 'sleep 0.3; touch forwarded; kill -TERM -$!' TERM
        setsid sh worker & wait; wait; exit 1";
    assert_eq!(heard_under(launcher, ""), "forwarded\n");
    assert_eq!(heard_under(launcher, " --warn-signal USR1"), "direct\n");
}

#[test]
fn a_program_under_timeout_is_warned_and_timeout_is_not() {
    // A signal to `timeout` would have the worker killed before it has saved.
    let command = "timeout --kill-after 0.1 600 sh worker";
    assert_eq!(heard_under(&format!("exec {command}"), ""), "direct\n");
    assert_eq!(heard_under(&format!("trap : TERM; {command}; exit 1"), ""), "direct\n");
}

#[test]
fn a_daemon_is_warned_and_so_is_a_worker_whose_launcher_leaves_without_a_word() {
    assert_eq!(heard_under("(setsid sh worker &); hold end", ""), "direct\n");
    assert_eq!(heard_under("trap 'exit 1' TERM; setsid sh worker & wait", ""), "direct\n");
}

#[test]
fn what_outlives_the_first_process_is_killed_when_a_lifted_warning_runs_out() {
    let fixture = contested("8s");
    let _agent = fixture.agent("n1");
    let script = "[ -e deaf ] && exit; trap 'echo > heard; exit 1' TERM
        (trap '' TERM; sh -c 'echo $PPID' > deaf; hold end) & wait";
    let app = fixture.submit(HOG, script);
    let deaf = fixture.await_line("deaf");
    let claimant = preempt(&fixture);
    fixture.await_line("heard");
    fixture.run(fixture.command("cancel").arg(claimant));
    assert!(is_running(&deaf));
    assert_has(&fixture.ended(&app, 1)[0], json!({"cause": "interrupted", "requeued": true}));
    assert!(!is_running(&deaf));
}

#[test]
fn a_job_inherits_no_ignored_or_blocked_signal() {
    let fixture = AgentFixture::new();
    let (plain, mut agent) = (fixture.agent_command("n1"), Command::new("env"));
    agent.args(["--ignore-signal=HUP,INT,QUIT,PIPE,USR1,TSTP,RTMAX", "--block-signal=USR2,ALRM"]);
    agent.arg(plain.get_program()).args(plain.get_args()).current_dir(fixture.path(""));
    agent.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let _agent = fixture.start("n1", &mut agent);

    let submit = format!("submit {ONE_GPU} -- grep -E ^Sig(Blk|Ign) /proc/self/status");
    let app = fixture.run(&mut fixture.command(&submit));
    let said = fixture.read(&fixture.output(&fixture.ended(&app, 1)[0], "stdout"));
    // The C library keeps signals 32 and 33 for itself.
    let mask = |line: &str| u64::from_str_radix(&line[8..], 16).unwrap() & !(0b11 << 31);
    assert_eq!(said.lines().map(mask).collect::<Vec<_>>(), [0, 0], "{said}");
}

#[test]
fn a_warning_whose_kill_is_put_off_is_not_sent_again_and_excuses_until_the_new_time() {
    let (fixture, runtime) = (AgentFixture::new(), Runtime::new().unwrap());
    let (orders, reports) = (Arc::new(Mutex::new(Value::Null)), Arc::new(Mutex::new(Vec::new())));
    let answer = {
        let (orders, reports) = (orders.clone(), reports.clone());
        async move |Json(report): Json<Value>| {
            reports.lock().unwrap().push(report);
            Json(orders.lock().unwrap().clone())
        }
    };
    let order = |start, warn| {
        *orders.lock().unwrap() = json!({"start": start, "warn": warn, "kill": []});
    };
    let await_heartbeats = |count| {
        let wanted = reports.lock().unwrap().len() + count;
        eventually("heartbeats", || (reports.lock().unwrap().len() >= wanted).then_some(()));
    };
    fixture.script("job", "trap 'echo term >> heard' TERM; echo > up; hold go; exit 1");
    let payload = json!({"command": ["sh", "job"], "cwd": fixture.path("")});
    let start = json!({"id": "c", "app": "a", "request": "r", "index": 0, "resources": {"gpu": 1}, "payload": payload});
    order(json!([start]), json!([]));
    let url = mock_server(&runtime, Router::new().fallback(answer)).to_string();
    let _agent = fixture.start("n1", fixture.agent_command("n1").args(["--url", &url]));
    fixture.await_line("up");

    for kill_at in ["2000-01-01T00:00:00Z", "3000-01-01T00:00:00Z"] {
        order(json!([]), json!([{"id": "c", "kill_at": kill_at, "preemption": null}]));
        await_heartbeats(2);
    }
    // Any lifted warning excuses a job for 5 s.
    order(json!([]), json!([]));
    await_heartbeats(8);
    fixture.touch("go");
    let exit = || reports.lock().unwrap().iter().find_map(|it| it["exited"].get(0).cloned());
    assert_has(&eventually("its end", exit), json!({"exit_code": 1, "interrupted": true}));
    assert_eq!(fixture.read("heard"), "term\n");
}

//! Starting, running and stopping an agent and its jobs.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::{StatusCode, Uri};
use axum::response::Redirect;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::fixtures::agents::{
    AgentFixture, HOG, ONE_GPU, contested, is_running, preempt,
};
use crate::support::fixtures::clusters;
use crate::support::tokens::{TokenFile, get};
use crate::support::{Service, assert_has, eventually, failure, mock_server, pluck, text};

const CHECKPOINT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/checkpoint.sh");

#[test]
fn a_command_gets_its_arguments_its_variables_and_files_for_its_output() {
    let fixture = AgentFixture::new();
    let mut agent = fixture.agent_command("n1");
    let _agent = fixture.start("n1", agent.env("EVENHAND_TOKEN", "secret"));
    let script = r#"
        echo "$EVENHAND_CONTAINER $EVENHAND_APP $EVENHAND_REQUEST $EVENHAND_INDEX"
        echo "[${CUDA_VISIBLE_DEVICES-unset}] ${EVENHAND_TOKEN-unset} $GREETING $0"
        [ "$(cut -d' ' -f5 /proc/$$/stat)" = $$ ] && echo leads >&2
        sleep 100 & echo $! > straggler
        exit 3"#;
    let mut submit = fixture.submission("--resources vcores=1 --env GREETING=a=b", script);
    let app = fixture.run(submit.arg("$HOME; *"));

    let ended = &fixture.ended(&app, 1)[0];
    assert_has(ended, json!({"cause": "exited", "exit_code": 3, "requeued": false}));
    let expected = format!("{} {app} main 0\n[] unset a=b $HOME; *\n", text(&ended["id"]));
    assert_eq!(fixture.read(&fixture.output(ended, "stdout")), expected);
    assert_eq!(fixture.read(&fixture.output(ended, "stderr")), "leads\n");
    assert!(!is_running(&fixture.await_line("straggler")));
}

#[test]
fn what_cannot_be_run_ends_with_the_cause_in_its_stderr() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let cases = [
        (json!({"command": ["no-such-program"]}), 127, "cannot run \"no-such-program\""),
        (json!({"command": ["/"]}), 126, "cannot run \"/\""),
        (json!({"command": "echo hello"}), 126, "command: invalid type: string"),
        (json!({"command": []}), 126, "command is empty"),
        (json!({"command": ["true"], "cwd": "nowhere"}), 126, "no directory \"nowhere\""),
        (json!({"command": ["true"], "cwd": "nowhere", "cwd_optional": true}), 0, "running in"),
        (json!({"command": ["true"], "env": {"A=B": ""}}), 126, "cannot name a variable"),
        (json!({"command": ["true"], "warn_signal": "KILL"}), 126, "unknown variant `KILL`"),
        (Value::Null, 126, "must look like"),
        (json!(["sh", "-c", "echo bare >&2; kill -USR1 $$"]), 138, "bare"),
    ];
    for (number, (payload, code, cause)) in cases.into_iter().enumerate() {
        let app = format!("case-{number}");
        let request = json!({"resources": {"gpu": 1}, "count": 1, "payload": payload});
        let submission =
            json!({"id": app, "app": {"queue": "default"}, "requests": {"r": request}});
        fixture.service.post("/v1/apps", submission);
        let ended = &fixture.ended(&app, 1)[0];
        let said = fixture.read(&fixture.output(ended, "stderr"));
        assert!(ended["exit_code"] == code && said.contains(cause), "{payload}: {ended} {said}");
    }
}

#[test]
fn a_preempted_job_saves_exits_and_resumes() {
    let fixture = contested("1m");
    let _agent = fixture.agent("n1");
    let app =
        fixture.run(fixture.command(&format!("submit {HOG} --")).args([CHECKPOINT, "40", "0.1"]));
    let containers =
        || fixture.service.get(&format!("/v1/apps/{app}"))["containers"].get(0).cloned();
    fixture.await_text(&fixture.output(&eventually("a start", containers), "stdout"), "step 1\n");
    assert_eq!(fixture.ended(&preempt(&fixture), 1)[0]["exit_code"], 0);

    let attempts = fixture.ended(&app, 2);
    let first = json!({"cause": "preempted", "exit_code": 1, "requeued": true});
    assert_has(&json!(attempts), json!([first, {"cause": "exited", "exit_code": 0, "index": 0}]));
    let said: String =
        attempts.iter().map(|it| fixture.read(&fixture.output(it, "stdout"))).collect();
    let steps: Vec<_> = said.lines().filter_map(|line| line.strip_prefix("step ")).collect();
    assert_eq!(steps, (1..=40).map(|step| step.to_string()).collect::<Vec<_>>(), "{said}");
}

#[test]
fn after_a_crash_jobs_are_found_again_with_their_gpus_and_exit_codes() {
    let fixture = AgentFixture::new();
    let start =
        || fixture.start("n1", fixture.agent_command("n1").env("CUDA_VISIBLE_DEVICES", "5,7,9"));
    let submit = |id: &str, code: u8| {
        let script = format!("echo $CUDA_VISIBLE_DEVICES >> {id}; hold {id}.go; exit {code}");
        fixture.submit(&format!("{ONE_GPU} --id {id}"), &format!("echo $$ > {id}.pid; {script}"));
        fixture.await_line(id)
    };
    let mut agent = start();
    assert_eq!([submit("long", 4), submit("short", 5)], ["5", "7"]);
    agent.0.kill();
    fixture.touch("short.go");
    eventually("an exit", || (!is_running(&fixture.await_line("short.pid"))).then_some(()));

    let _agent = start();
    assert_has(&fixture.ended("short", 1)[0], json!({"cause": "exited", "exit_code": 5}));
    assert_eq!(submit("next", 0), "7");
    fixture.run(&mut fixture.command("cancel --now long"));
    assert_has(&fixture.ended("long", 1)[0], json!({"cause": "app_finished", "exit_code": 137}));
    assert_eq!([fixture.read("long"), fixture.read("short")], ["5\n", "7\n"]);
}

#[test]
fn sigterm_stops_the_jobs_and_their_work_goes_to_another_node() {
    let fixture = AgentFixture::new();
    let mut agent = fixture.agent("n1");
    let script = "[ -e go ] && exit; [ $EVENHAND_INDEX = 1 ] && trap '' TERM
        echo $$ > pid$EVENHAND_INDEX; hold end";
    let app = fixture.submit(&format!("{ONE_GPU} --count 2"), script);
    let pids = [fixture.await_line("pid0"), fixture.await_line("pid1")];
    assert_eq!(agent.0.terminate().code(), Some(0));
    assert!(!pids.iter().any(|pid| is_running(pid)));
    assert_eq!(fixture.service.items("/v1/nodes"), [] as [Value; 0]);
    assert_eq!(pluck(&fixture.ended(&app, 2), "/exit_code"), json!([143, 137]));

    fixture.touch("go");
    let _agent = fixture.agent("n2");
    assert_eq!(pluck(&fixture.ended(&app, 4)[2..], "/exit_code"), json!([0, 0]));
}

#[test]
fn it_finds_the_leader_past_an_instance_that_is_down_and_one_that_redirects() {
    let file = TokenFile::new();
    let (token, admin) = (file.run("--name n1 --role node"), file.run("--name ops --role admin"));
    let fixture =
        AgentFixture::with_service(Service::with(&["--tokens", file.path().to_str().unwrap()]));
    let (runtime, is_elected) = (Runtime::new().unwrap(), Arc::new(AtomicBool::new(false)));
    let instance = |leader: Option<String>| {
        let is_elected = is_elected.clone();
        let answer = async move |uri: Uri| match leader {
            Some(leader) if is_elected.load(Ordering::Relaxed) => {
                Ok(Redirect::temporary(&format!("{leader}{uri}")))
            }
            _ => Err(StatusCode::SERVICE_UNAVAILABLE),
        };
        mock_server(&runtime, Router::new().fallback(answer))
    };
    let urls = format!("{},{}", instance(None), instance(Some(fixture.service.url.clone())));
    let mut command = fixture.agent_command("n1");
    let mut agent = fixture.spawn("n1", command.args(["--url", &urls, "--token", &token]));
    fixture.await_text("n1.err", "503");
    is_elected.store(true, Ordering::Relaxed);
    fixture.await_text("n1.err", "the service has answered");

    let nodes = || get(&fixture.service, &admin, "/v1/nodes").ok()["items"].clone();
    assert_has(&nodes(), json!([{"id": "n1"}]));
    agent.terminate();
    assert_eq!(nodes(), json!([]));
    assert!(failure(&mut fixture.agent_command("n1")).contains("401"));
}

#[test]
fn with_no_flags_it_offers_this_machine_under_its_host_name() {
    let fixture = AgentFixture::new();
    let _agents = [
        fixture.start("plain", &mut fixture.command("agent")),
        fixture
            .start("n2", &mut fixture.command("agent --node n2 --rack r1 --capacity cpu=0,mem=1G")),
    ];
    let nodes = fixture.service.items("/v1/nodes");
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_has(&nodes[0], json!({"id": host.trim(), "capacity": {"vcores": cores}}));
    assert!(nodes[0]["capacity"]["memory_mb"].as_u64() > Some(0));
    assert_has(&nodes[1], json!({"rack": "r1", "capacity": {"vcores": null, "memory_mb": 1024}}));
}

#[test]
fn a_mistake_in_its_flags_is_refused_before_it_joins() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    // This is the test's own service, by an address that is not loopback.
    let elsewhere = format!("--url {}", fixture.service.url.replace("127.0.0.1", "0.0.0.0"));
    for (flags, cause) in [
        ("--work-dir n1", "another agent is using"),
        (&elsewhere, "is not on loopback, and there is no token"),
        ("--capacity gpu=2", "CUDA_VISIBLE_DEVICES is \"3,3\""),
        ("--capacity memory=4", "needs a unit"),
        ("--label a100", "write a label as in"),
        ("--label a=b --label a=c", "given twice"),
    ] {
        let mut command = fixture.command(&format!("agent --node n2 {flags}"));
        let said = failure(command.env("CUDA_VISIBLE_DEVICES", "3,3"));
        assert!(said.contains(cause), "{flags}: {said}");
    }
    assert_eq!(fixture.service.items("/v1/nodes").len(), 1);
}

#[test]
fn a_last_heartbeat_keeps_what_finished_and_can_be_repeated() {
    let service = clusters::idle();
    let request = json!({"resources": {"gpu": 1}, "count": 2, "requeue": true});
    service.put("/v1/apps/etl/requests/main", request);
    let exit = |(id, code)| json!({"id": id, "exit_code": code, "interrupted": true});
    let mut last = clusters::report(&[]);
    last["exited"] = service.place().into_iter().zip([0, 1]).map(exit).collect();
    last["leaving"] = json!(true);
    service.post("/v1/nodes/n1/heartbeat", last.clone());
    service.unlogged(|| service.post("/v1/nodes/n1/heartbeat", last));

    let ended = service.items("/v1/apps/etl/ended-containers");
    assert_eq!(pluck(&ended, "/cause"), json!(["exited", "interrupted"]));
    assert_eq!(pluck(&ended, "/requeued"), json!([false, true]));
}

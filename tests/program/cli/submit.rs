//! `submit`, `apps`, `nodes` and `cancel`.

use serde_json::{Value, json};

use crate::harness::{assert_has, failure, pluck};
use crate::workshop::Workshop;

#[test]
fn submit_prints_an_id_that_apps_lists_and_cancel_takes() {
    let shop = Workshop::new();
    let flags = "--resources memory=4GiB,cpu=2 --count 3 --user ada --priority -1 --cwd data \
                 --label model=a100,h100 --avoid n8,n9";
    let id = shop.run(&mut shop.command(&format!("submit {flags} -- ./train --epochs 2")));
    assert!(id.starts_with("train-") && !id.contains('\n'), "{id}");

    let apps: Value = serde_json::from_str(&shop.run(&mut shop.command("apps --json"))).unwrap();
    let request = json!({
        "resources": {"memory_mb": 4096, "vcores": 2}, "count": 3, "priority": -1, "requeue": true,
        "locality": {"labels": {"model": ["a100", "h100"]}, "avoid": ["n8", "n9"]},
        "payload": {"command": ["./train", "--epochs", "2"], "cwd": shop.path("data")},
    });
    let app = json!({"id": id, "queue": "root.default", "user": "ada", "requests": [request]});
    assert_has(&apps, json!([app]));

    let said = failure(&mut shop.command(&format!("cancel {id} typo")));
    assert!(said.contains("there is no app \"typo\""), "{said}");
    assert!(shop.run(&mut shop.command("apps")).contains("ada   waiting"));
    assert_eq!(shop.run(shop.command("cancel").arg(&id)), format!("{id} is cancelled"));
    assert!(!shop.run(&mut shop.command("apps")).contains(&id));
    assert!(shop.run(&mut shop.command("apps --all")).contains("ada   finished"));
}

#[test]
fn wait_says_why_it_waits_and_where_the_output_is_and_gives_the_first_failure() {
    let shop = Workshop::new();
    let _other = shop.agent("n0");
    let flags = "--wait --id job --resources gpu=1 --count 3 --label model=h100";
    let script = "echo hello; exit $((EVENHAND_INDEX * 7))";
    let mut waiter = shop.spawn("job", &mut shop.submission(flags, script));
    shop.await_text("job.err", "waiting (no_node)");

    let agent = "agent --node n1 --capacity gpu=2 --label model=h100";
    let _agent = shop.start("n1", &mut shop.command(agent));
    assert_eq!(waiter.exit().code(), Some(7));
    assert_eq!(shop.read("job.out"), "job\n");
    assert_eq!(pluck(&shop.ended("job", 3), "/node"), json!(["n1", "n1", "n1"]));
    let said = shop.read("job.err");
    assert_eq!(said.matches("no_node").count(), 1, "{said}");
    let output = said.lines().find_map(|line| line.split_once("stderr in ")).unwrap().1;
    assert_eq!(shop.read(&format!("{output}/stdout")), "hello\n", "{said}");

    let nodes = shop.run(&mut shop.command("nodes"));
    assert!(nodes.contains("0 of 2") && nodes.contains("model=h100  ready"), "{nodes}");
}

#[test]
fn a_drain_moves_a_job_and_nodes_shows_it_after_a_restart_of_the_agent() {
    let shop = Workshop::new();
    let agent = shop.agent("n1");
    let app = shop.submit("--resources gpu=1", "[ -e up ] && exit; echo > up; hold end");
    shop.await_line("up");
    let _other = shop.agent("n2");
    shop.run(&mut shop.command("drain n1 --reason fan"));
    let first = json!({"cause": "drained", "exit_code": 143, "requeued": true});
    assert_has(&json!(shop.ended(&app, 2)), json!([first, {"node": "n2", "exit_code": 0}]));

    drop(agent);
    let _agent = shop.agent("n1");
    assert!(shop.run(&mut shop.command("nodes")).ends_with("draining (fan)"));
}

#[test]
fn wait_outlasts_a_restart_of_the_service_and_an_attempt_that_was_cut_short() {
    let mut shop = Workshop::new();
    let mut agent = shop.agent("n1");
    let script = "echo run >> runs; hold go";
    let mut waiter = shop.spawn("job", &mut shop.submission("--wait --resources gpu=1", script));
    shop.await_text("runs", "run\n");
    agent.0.terminate();
    let _agent = shop.agent("n1");
    shop.await_text("runs", "run\nrun\n");

    shop.service.process.kill();
    shop.await_text("job.err", "waiting for it");
    shop.touch("go");
    shop.await_text("n1.err", "exit_code=0");
    shop.service.restart_in_place();
    assert_eq!(waiter.exit().code(), Some(0), "{}", shop.read("job.err"));
    assert_eq!(shop.read("runs"), "run\nrun\n");
}

#[test]
fn wait_fails_if_the_job_is_cancelled_whether_or_not_it_had_started() {
    let shop = Workshop::new();
    let _agent = shop.agent("n1");
    for (id, gpus, news) in [("started", 1, "placed on n1"), ("waiting", 9, "no_node")] {
        let flags = format!("--wait --id {id} --resources gpu={gpus}");
        let mut waiter = shop.spawn(id, &mut shop.submission(&flags, "hold end"));
        shop.await_text(&format!("{id}.err"), news);
        shop.run(shop.command("cancel").arg(id));
        assert_eq!(waiter.exit().code(), Some(137));
        assert!(shop.read(&format!("{id}.err")).contains("was cancelled"));
    }
}

#[test]
fn with_an_id_a_second_submit_runs_nothing_more() {
    let shop = Workshop::new();
    let (flags, script) = ("--id ../../once --resources gpu=1", "echo run >> runs; exit 9");
    assert_eq!([shop.submit(flags, script), shop.submit(flags, script)], ["../../once"; 2]);
    assert!(failure(&mut shop.submission(flags, "true")).contains("payload: differs"));

    let _agent = shop.agent("n1");
    for _ in 0..2 {
        let waited = shop.submission(&format!("{flags} --wait"), script).output().unwrap();
        assert_eq!(waited.status.code(), Some(9), "{waited:?}");
    }
    assert_eq!(shop.read("runs"), "run\n");
    assert!(!shop.path("once").exists());
}

#[test]
fn a_bad_submission_names_the_cause_and_changes_nothing() {
    let shop = Workshop::new();
    for (args, cause) in [
        ("--resources gpu=1", "<COMMAND>"),
        ("--resources gpu=0 -- true", "every amount is zero"),
        ("--resources gpu=1 --count 0 -- true", "--count"),
        ("--resources gpu=1 --queue typo -- true", "there is no queue \"root.typo\""),
        ("--resources gpu=1 --env UNSET -- true", "not found"),
        ("--resources gpu=1 --label model=a, -- true", "each value must not be empty"),
        ("--resources gpu=1 --warn-signal KILL -- true", "USR1"),
    ] {
        let said = shop.service.unlogged(|| failure(&mut shop.command(&format!("submit {args}"))));
        assert!(said.contains(cause), "{args}: {said}");
    }
}

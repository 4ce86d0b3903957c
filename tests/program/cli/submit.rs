//! `submit`, `apps`, `nodes` and `cancel`.

use serde_json::{Value, json};

use crate::support::fixtures::agents::AgentFixture;
use crate::support::{assert_has, assert_says, eventually, failure, pluck};

#[test]
fn submit_prints_an_id_that_apps_lists_and_cancel_takes() {
    let fixture = AgentFixture::new();
    let flags = "--resources memory=4GiB,cpu=2 --count 3 --user ada --priority -1 --cwd data \
                 --label model=a100,h100 --avoid n8,n9 --min-count 2 --same rack --time 1-02:00:00";
    let id = fixture.run(&mut fixture.command(&format!("submit {flags} -- ./train --epochs 2")));
    assert!(id.starts_with("train-") && !id.contains('\n'), "{id}");

    let apps: Value =
        serde_json::from_str(&fixture.run(&mut fixture.command("apps --json"))).unwrap();
    let request = json!({
        "resources": {"memory_mb": 4096, "vcores": 2}, "count": 3, "priority": 0, "requeue": true,
        "min_count": 2, "time_limit": "26h",
        "locality": {"labels": {"model": ["a100", "h100"]}, "avoid": ["n8", "n9"], "same": "rack"},
        "payload": {"command": ["./train", "--epochs", "2"], "cwd": fixture.path("data")},
    });
    let app = json!({"id": id, "queue": "root.default", "user": "ada", "priority": -1, "requests": [request]});
    assert_has(&apps, json!([app]));

    let said = failure(&mut fixture.command(&format!("cancel {id} typo")));
    assert!(said.contains("there is no app \"typo\""), "{said}");
    assert!(fixture.run(&mut fixture.command("apps")).contains("ada   waiting"));
    assert_eq!(fixture.run(fixture.command("cancel").arg(&id)), format!("{id} is cancelled"));
    assert!(!fixture.run(&mut fixture.command("apps")).contains(&id));
    assert!(fixture.run(&mut fixture.command("apps --all")).contains("ada   cancelled"));
}

#[test]
fn wait_says_why_it_waits_and_where_it_runs_and_gives_the_first_failure() {
    let fixture = AgentFixture::new();
    let _other = fixture.agent("n0");
    let flags = "--wait --id job --resources gpu=1 --count 3 --label model=h100";
    let script = "echo hello; exit $((EVENHAND_INDEX * 7))";
    let mut waiter = fixture.spawn("job", &mut fixture.submission(flags, script));
    fixture.await_text("job.err", "waiting (no_node)");

    let agent = "agent --node n1 --capacity gpu=2 --label model=h100";
    let _agent = fixture.start("n1", &mut fixture.command(agent));
    assert_eq!(waiter.exit().code(), Some(7));
    assert_eq!(fixture.read("job.out"), "job\n");
    assert_eq!(pluck(&fixture.ended("job", 3), "/node"), json!(["n1", "n1", "n1"]));
    let said = fixture.read("job.err");
    assert_eq!(said.matches("no_node").count(), 1, "{said}");
    assert!(said.contains("placed on n1"), "{said}");

    let nodes = fixture.run(&mut fixture.command("nodes"));
    assert!(nodes.contains("0 of 2") && nodes.contains("model=h100  ready"), "{nodes}");
}

#[test]
fn wait_tells_of_a_large_array_only_its_failures_and_its_sum() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let flags = "--wait --id sweep --resources gpu=1 --count 9";
    let waited = fixture.submission(flags, "exit $((EVENHAND_INDEX / 7 * 3))").output().unwrap();
    let said = String::from_utf8(waited.stderr).unwrap();
    assert_eq!((waited.status.code(), said.matches("unit ").count()), (Some(3), 2), "{said}");
    assert!(
        said.ends_with("sweep failed (9 units: 2 failed, 7 succeeded); failed: 7-8\n"),
        "{said}"
    );
}

#[test]
fn a_drain_moves_a_job_and_nodes_shows_it_after_a_restart_of_the_agent() {
    let fixture = AgentFixture::new();
    let agent = fixture.agent("n1");
    let app = fixture.submit("--resources gpu=1", "[ -e up ] && exit; echo > up; hold end");
    fixture.await_line("up");
    let _other = fixture.agent("n2");
    fixture.run(&mut fixture.command("drain n1 --reason fan"));
    let first = json!({"cause": "drained", "exit_code": 143, "requeued": true});
    assert_has(&json!(fixture.ended(&app, 2)), json!([first, {"node": "n2", "exit_code": 0}]));

    drop(agent);
    let _agent = fixture.agent("n1");
    assert!(fixture.run(&mut fixture.command("nodes")).ends_with("draining (fan)"));
}

#[test]
fn wait_outlasts_a_restart_of_the_service_and_an_attempt_that_was_cut_short() {
    let mut fixture = AgentFixture::new();
    let mut agent = fixture.agent("n1");
    let script = "echo run >> runs; hold go";
    let mut waiter =
        fixture.spawn("job", &mut fixture.submission("--wait --resources gpu=1", script));
    fixture.await_text("runs", "run\n");
    agent.0.terminate();
    let _agent = fixture.agent("n1");
    fixture.await_text("runs", "run\nrun\n");

    fixture.service.process.kill();
    fixture.await_text("job.err", "waiting for it");
    fixture.touch("go");
    fixture.await_text("n1.err", "exit_code=0");
    fixture.service.restart_in_place();
    assert_eq!(waiter.exit().code(), Some(0), "{}", fixture.read("job.err"));
    assert_eq!(fixture.read("runs"), "run\nrun\n");
}

#[test]
fn wait_fails_if_the_job_is_cancelled_whether_or_not_it_had_started() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    for (id, gpus, news) in [("started", 1, "placed on n1"), ("waiting", 9, "no_node")] {
        let flags = format!("--wait --id {id} --resources gpu={gpus}");
        let mut waiter = fixture.spawn(id, &mut fixture.submission(&flags, "hold end"));
        fixture.await_text(&format!("{id}.err"), news);
        fixture.run(fixture.command("cancel").arg(id));
        assert_eq!(waiter.exit().code(), Some(137));
        assert!(fixture.read(&format!("{id}.err")).contains("was cancelled"));
    }
}

#[test]
fn with_an_id_a_second_submit_runs_nothing_more() {
    let fixture = AgentFixture::new();
    let (flags, script) = ("--id ../../once --resources gpu=1", "echo run >> runs; exit 9");
    assert_eq!([fixture.submit(flags, script), fixture.submit(flags, script)], ["../../once"; 2]);
    assert!(failure(&mut fixture.submission(flags, "true")).contains("payload: differs"));

    let _agent = fixture.agent("n1");
    for _ in 0..2 {
        let waited = fixture.submission(&format!("{flags} --wait"), script).output().unwrap();
        assert_eq!(waited.status.code(), Some(9), "{waited:?}");
    }
    assert_eq!(fixture.read("runs"), "run\n");
    assert!(!fixture.path("once").exists());
}

#[test]
fn a_bad_submission_names_the_cause_and_changes_nothing() {
    let fixture = AgentFixture::new();
    for (args, cause) in [
        ("--resources gpu=1", "<COMMAND>"),
        ("--resources gpu=0 -- true", "every amount is zero"),
        ("--resources gpu=1 --count 0 -- true", "--count"),
        (
            "--resources gpu=1 --count 2 --min-count 3 -- true",
            "min_count: 3 is more than its count",
        ),
        ("--resources gpu=1 --min-count 0 -- true", "--min-count"),
        ("--resources gpu=1 --gang --count 4097 -- true", "4097 members; the limit is 4096"),
        ("--resources gpu=1 --same rack -- true", "--gang"),
        ("--resources gpu=1 --gang --same zone=a -- true", "only the label's key"),
        ("--resources gpu=1 --time 2:30 -- true", "write 2h30m or 2m30s"),
        ("--resources gpu=1 --queue typo -- true", "there is no queue \"root.typo\""),
        ("--resources gpu=1 --env UNSET -- true", "not found"),
        ("--resources gpu=1 --label model=a, -- true", "each value must not be empty"),
        ("--resources gpu=1 --warn-signal KILL -- true", "USR1"),
    ] {
        let said =
            fixture.service.unlogged(|| failure(&mut fixture.command(&format!("submit {args}"))));
        assert!(said.contains(cause), "{args}: {said}");
    }
}

#[test]
fn a_pipeline_runs_in_order_and_wait_leads_with_what_went_wrong() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let submit =
        |flags: &str, script| fixture.submit(&format!("--resources vcores=1 {flags}"), script);
    submit("--id prepare", "hold go; echo data > input");
    submit(
        "--id sweep --count 10 --after prepare",
        "cat input && [ $EVENHAND_INDEX != 4 ] || exit 5",
    );
    submit("--id report --after sweep", "touch reported");
    submit("--id tidy --after-any sweep,report", "rm input");
    let mut waiter = fixture.spawn("wait", &mut fixture.command("wait prepare sweep report tidy"));
    assert_says(&failure(&mut fixture.command("wait prepare typo")), &["there is no app \"typo\""]);
    fixture.touch("go");
    assert_eq!(waiter.exit().code(), Some(5));
    let lines = [
        "sweep failed (10 units: 1 failed, 9 succeeded); failed: 4",
        "report was cancelled by scheduler, as sweep did not succeed",
        "prepare succeeded",
        "tidy succeeded",
    ];
    assert_eq!(fixture.read("wait.out").lines().collect::<Vec<_>>(), lines);
    assert!(!fixture.path("input").exists() && !fixture.path("reported").exists());
}

#[test]
fn cancel_lets_a_job_clean_up_unless_it_is_for_now() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let script =
        r#"trap 'touch "$EVENHAND_APP.clean"; exit 1' TERM; echo > "$EVENHAND_APP.up"; hold never"#;
    for (id, cancel, is_clean) in [("gently", "cancel", true), ("abruptly", "cancel --now", false)]
    {
        fixture.submit(&format!("--resources gpu=1 --id {id}"), script);
        fixture.await_line(&format!("{id}.up"));
        let path = format!("/v1/apps/{id}");
        eventually("its report", || {
            (fixture.service.get(&path)["containers"][0]["state"] == "running").then_some(())
        });
        fixture.run(&mut fixture.command(&format!("{cancel} {id}")));
        assert_eq!(
            fixture.command(&format!("wait {id}")).output().unwrap().status.code(),
            Some(137)
        );
        assert_eq!(fixture.path(&format!("{id}.clean")).exists(), is_clean);
    }
}

#[test]
fn submit_warns_of_a_job_that_no_node_could_hold_even_if_it_is_held() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let warning = |flags| {
        let output = fixture.submission(flags, "hold never").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(warning("--id first --resources gpu=2"), "");
    assert_eq!(warning("--resources gpu=2 --after first"), "");
    for (flags, cause) in [
        ("--resources gpu=3", "the most that any has of each is 2 GPUs"),
        ("--resources tpu=1 --after first", "no node has the resource tpu"),
        ("--resources gpu=2 --gang --count 2 --after first", "gang"),
    ] {
        assert_says(&warning(flags), &["cannot start on the nodes as they are", cause]);
    }
}

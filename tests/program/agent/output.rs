//! Reading what jobs write: `logs`, `submit --wait` and `submit --output`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::failure;
use crate::support::fixtures::agents::{AgentFixture, ONE_GPU};

/// The exit code, standard output and standard error of `evenhand logs`.
fn logs(fixture: &AgentFixture, args: &str) -> (i32, String, String) {
    let output = fixture.command(&format!("logs {args}")).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn logs_gives_each_stream_byte_for_byte_and_none_of_it_is_logged_or_open_to_others() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let script = "head -c 1300000 /dev/urandom | tee copy; echo oo''ps >&2";
    fixture.submit(&format!("{ONE_GPU} --id ../a/b"), script);
    fixture.ended("..%2Fa%2Fb", 1);

    let output = fixture.service.unlogged(|| fixture.command("logs ../a/b").output().unwrap());
    assert!(output.stdout == fs::read(fixture.path("copy")).unwrap());
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b"oops\n"[..]));
    for folder in ["n1/output", "n1/apps", "n1/live", "n1/lock"] {
        assert_eq!(fs::metadata(fixture.path(folder)).unwrap().permissions().mode() & 0o77, 0);
    }
}

#[test]
fn logs_shows_every_copy_and_attempt_or_those_that_are_chosen() {
    let fixture = AgentFixture::new();
    let agent = fixture.agent("n1");
    let script = "[ -e go ] && echo again $EVENHAND_INDEX && exit
        echo first $EVENHAND_INDEX; echo > up$EVENHAND_INDEX; hold end";
    fixture.submit(&format!("{ONE_GPU} --id job --count 2"), script);
    _ = ["up0", "up1"].map(|file| fixture.await_line(file));
    assert_eq!(logs(&fixture, "job --index 1"), (0, "first 1\n".into(), "".into()));

    drop(agent);
    let (code, _, said) = logs(&fixture, "job");
    assert!(code == 1 && said.contains("kept by n1, which has left the cluster"), "{said}");
    fixture.touch("go");
    let _agent = fixture.agent("n1");
    fixture.ended("job", 4);
    let (_, all, headings) = logs(&fixture, "job");
    assert_eq!(all, "first 0\nagain 0\nfirst 1\nagain 1\n");
    assert_eq!(headings.lines().nth(2), Some("==> copy 1, attempt 1, on n1 <=="));
    assert_eq!(logs(&fixture, "job --index 0 --attempt 2").1, "again 0\n");

    for (args, cause) in [("job --index 2", "copy 2 of job has not started"), ("typo", "no app")] {
        let said = failure(&mut fixture.command(&format!("logs {args}")));
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn follow_and_wait_show_output_as_it_comes_and_once_across_a_restart_of_the_service() {
    let mut fixture = AgentFixture::new();
    let script = "echo one; hold go; echo two; echo bye >&2; exit 3";
    let flags = format!("{ONE_GPU} --id job --wait");
    let mut waiter = fixture.spawn("wait", &mut fixture.submission(&flags, script));
    fixture.await_line("wait.out");
    let mut follower = fixture.spawn("follow", &mut fixture.command("logs job --follow"));
    let _agent = fixture.agent("n1");
    _ = ["wait.out", "follow.out"].map(|file| fixture.await_text(file, "one\n"));

    fixture.service.restart_in_place();
    fixture.touch("go");
    assert_eq!([waiter.exit().code(), follower.exit().code()], [Some(3), Some(0)]);
    assert_eq!(fixture.read("wait.out"), "job\none\ntwo\n");
    assert_eq!(fixture.read("follow.out"), "one\ntwo\n");
    assert!(
        fixture.read("wait.err").contains("bye\n") && fixture.read("follow.err").ends_with("bye\n")
    );
}

#[test]
fn follow_starts_over_when_a_job_empties_its_stream() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    let app = fixture.submit(ONE_GPU, "echo a long line; hold go; echo short > /dev/stdout");
    let mut follower = fixture.spawn("follow", fixture.command("logs --follow").arg(app));
    fixture.await_line("follow.out");
    fixture.touch("go");
    follower.exit();
    assert_eq!(fixture.read("follow.out"), "a long line\nshort\n");
}

#[test]
fn wait_says_once_why_a_program_could_not_be_started() {
    let fixture = AgentFixture::new();
    let _agent = fixture.agent("n1");
    for (flags, code, cause) in [
        ("--count 1", 127, "cannot run \"typo\""),
        ("--count 3", 127, "cannot run \"typo\""),
        ("--output file", 127, "cannot run \"typo\""),
        ("--output /dev/null/file", 126, "cannot write output to /dev/null/file"),
    ] {
        let mut submit = fixture.command(&format!("submit --wait {ONE_GPU} {flags} -- typo"));
        let output = submit.output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), said.matches(cause).count()), (Some(code), 1), "{said}");
    }
}

#[test]
fn an_output_file_takes_both_streams_of_every_attempt() {
    let fixture = AgentFixture::new();
    let agent = fixture.agent("n1");
    let script = "echo out; echo err >&2; [ -e go ] || hold end";
    fixture.submit(&format!("{ONE_GPU} --id job --count 2 --output new/%x-%j-%2a.%N"), script);
    let files = ["new/sh-job_0-00.n1", "new/sh-job_1-01.n1"];
    _ = files.map(|file| fixture.await_text(file, "out\nerr\n"));
    drop(agent);
    fixture.touch("go");
    let _agent = fixture.agent("n1");
    fixture.ended("job", 4);
    assert_eq!(files.map(|file| fixture.read(file)), ["out\nerr\nout\nerr\n"; 2]);
    assert!(logs(&fixture, "job --index 0").2.contains(files[0]));

    let mut typo = fixture.submission(&format!("{ONE_GPU} --output %q"), "true");
    assert!(fixture.service.unlogged(|| failure(&mut typo)).contains("%q stands for nothing"));
}

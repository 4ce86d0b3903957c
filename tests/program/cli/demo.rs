//! `evenhand demo`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{
    Api, Process, Service, database, evenhand, eventually, failure, pluck, text, time,
};

/// On two nodes, `big` fills the cluster until `small` takes half of it for five minutes.
const TRACE: &str = "timestamp,duration,num_gpus,gpu_time,cluster
2020-03-01 00:05:00,300.0,8,2400.0,small
2020-03-01 00:00:00,3600.0,8,28800.0,big
2020-03-01 00:00:00,3600.0,8,28800.0,big
2020-02-29 23:59:59,60.0,1,60.0,early
2020-03-20 00:00:00,60.0,12,720.0,small
2020-04-01 00:00:00,60.0,1,60.0,late
";

fn demo() -> Command {
    let mut command = evenhand();
    command.args(["demo", "--listen", "127.0.0.1:0"]);
    command
}

fn trace(folder: &Path, csv: &str) -> Command {
    fs::write(folder.join("trace.csv"), csv).unwrap();
    let mut command = demo();
    command.args(["--exit", "--nodes", "2", "--trace"]).arg(folder.join("trace.csv"));
    command
}

/// Undoes the wrapping and alignment of text.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_story_tells_what_happened_stays_up_and_leaves_nothing_behind() {
    let scratch = tempfile::tempdir().unwrap();
    let child = demo().env("TMPDIR", scratch.path()).stdout(Stdio::piped()).spawn();
    let mut process = Process(child.unwrap());
    let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut told = String::new();
    while !told.ends_with("/docs") {
        told = one_line(&format!("{told} {}", lines.next().expect(&told)));
    }
    let api = Api::at(told.rsplit(' ').next().unwrap().trim_end_matches("/docs"));

    let records = api.items("/v1/preemptions");
    assert_eq!(pluck(&records, "/outcome"), json!(["killed", "killed", "spared", "spared"]));
    for record in &records {
        assert!(told.contains(text(&record["reason"]["text"])), "{told}");
    }
    let link = format!("/preemptions/{}", text(&records[1]["id"]));
    assert!(told.contains(&format!("console {0}/ preemption {0}{link}", api.url)), "{told}");
    assert!(told.contains("passed over root.serving, 4 GPUs above its fair share"), "{told}");
    api.page("/").says(&["Starved queues 1", "product starved"]);

    api.delete("/v1/apps/sweep");
    eventually("the nodes to obey", || (api.usage("root.research") == 0).then_some(()));
    assert_eq!(process.terminate().code(), Some(0));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn a_trace_is_played_to_its_end_and_checked() {
    let folder = tempfile::tempdir().unwrap();
    let database = database(folder.path());
    let mut command = trace(folder.path(), TRACE);
    command.args(["--from", "2020-03-01", "--to", "2020-04-01", "--database", &database]);
    let output = command.output().unwrap();
    let told = one_line(&String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success(), "{told} {}", String::from_utf8_lossy(&output.stderr));
    for said in ["4 jobs of 2 tenants", "jobs 4 ran", "preemptions 1: 1 killed", "0 violations"] {
        assert!(told.contains(said), "{told}");
    }
    assert!(failure(&mut command).contains("already holds a log"));

    let service = Service::on(folder, database, &["--manual"]);
    let events = service.events();
    let finished = events.iter().filter(|event| event["type"] == "app_finished");
    let since_start = |at| time(at).duration_since(time(&events[0]["at"]));
    let seconds: Vec<_> = finished.map(|event| since_start(&event["at"]).as_secs()).collect();
    // `small` waits out the timeout and one step of grace, and then its victim starts again from zero.
    let small = 300 + 60 + 30 + 300;
    assert_eq!(seconds, [small, 3600, small + 3600, 19 * 86_400 + 60]);
}

#[test]
fn a_trace_is_not_skipped_past_the_end_of_patience() {
    let csv = "timestamp,duration,num_gpus,cluster
2020-03-01 00:00:00,36000,8,big
2020-03-01 00:00:00,36000,8,big
2020-03-01 02:30:00,60,8,small
";
    let output = trace(tempfile::tempdir().unwrap().path(), csv).output().unwrap();
    let told = one_line(&String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success() && told.contains("preemptions 1: 1 killed"), "{told}");
}

#[test]
fn a_trace_that_cannot_be_played_says_why() {
    let folder = tempfile::tempdir().unwrap();
    for (csv, flags, why) in [
        (&*TRACE.replace("3600.0", "long"), &[][..], "line 3, column duration: \"long\""),
        (TRACE.lines().next().unwrap(), &[], "there are no jobs"),
        (TRACE, &["--from", "2021-01-01"], "the trace runs from 2020-02-29"),
        (TRACE, &["--to", "01/03/2020"], "2020-03-01 or 2020-01-03"),
    ] {
        let error = failure(trace(folder.path(), csv).args(flags));
        assert!(error.contains(why), "{error}");
    }
}

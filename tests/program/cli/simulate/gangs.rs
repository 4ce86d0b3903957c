//! Gangs, priorities, time limits and backfill in the simulator.

use serde_json::{Value, json};

use super::{Folder, TWO_NODES};
use crate::support::{Service, assert_has, failure, list};

fn with_rows(more_columns: &str, rows: &[&str]) -> Folder {
    let header = format!("job,submit,duration,queue,count,gpu,min_count{more_columns}");
    Folder::with(&format!("{header}\n{}\n", rows.join("\n")))
}

/// `b` may take so many GPUs from `a` at once.
fn guaranteed(gpus: u32) -> String {
    format!(
        "[queues]\n'root.a' = {{}}\n'root.b' = {{ min.gpu = {gpus}, min_share_timeout = '0s' }}"
    )
}

#[test]
fn a_gang_waits_for_all_of_its_room_and_one_that_cannot_fit_is_named() {
    let folder = with_rows("", &["x,0,100,a,1,8,", "g,10,50,a,2,8,2", "huge,10,50,a,3,8,3"]);
    let arguments = format!("trace {TWO_NODES}");
    let wanted = json!({
        "gangs": 2, "gangs_never_started": 1, "unfinished": 1, "seconds": 150,
        "gang_wait_seconds": {"median": 90, "longest": 90},
    });
    assert_has(&folder.figures(&arguments), wanted);
    let output = folder.command(&arguments).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("Longest wait of a gang"));
    let note = String::from_utf8_lossy(&output.stderr);
    assert!(note.contains("could never hold together: 1; the first is huge"), "{note}");
}

#[test]
fn a_gang_within_its_share_starts_while_both_queues_always_have_small_jobs_waiting() {
    let small = |job: u32| {
        let (queue, duration) = (["a", "b"][job as usize % 2], 1 + job * 7_919 % 14_400);
        format!("s{job},{},{duration},{queue},1,1,", job * 150)
    };
    let rows: Vec<_> = (0..500).map(small).chain(["g,10000,3600,a,2,8,2".into()]).collect();
    let folder = with_rows("", &Vec::from_iter(rows.iter().map(String::as_str)));
    for limits in ["", " --time-limit-factor 2"] {
        let figures =
            folder.figures(&format!("trace --nodes 4 --node-size gpu=8 --step 30s{limits}"));
        let waited = figures["gang_wait_seconds"]["longest"].as_f64().unwrap();
        assert!(waited < 50_000.0, "it waited {waited} s, and jobs come until 75,000");
    }
}

#[test]
fn a_victim_gang_loses_the_work_of_every_member_since_its_checkpoint() {
    let folder = with_rows(",checkpoint_every", &["g,0,2h,a,2,8,2,1h", "x,4000,100,b,1,8,,"]);
    let folder = folder.and("c", guaranteed(8));
    let arguments = format!("trace {TWO_NODES} --config c --checkpoint-every 1m");
    let wanted = json!({
        "units": 3, "preemptions": 2, "kills_for_nothing": 0, "work_lost": {"gpu": 16 * 415},
        "gang_wait_seconds": {"longest": 100}, "seconds": 4_115 + 3_600,
    });
    assert_has(&folder.figures(&arguments), wanted);
}

#[test]
fn every_kill_for_a_gang_has_gained_on_whichever_node() {
    let folder = with_rows("", &["x,0,1h,a,16,1,", "g,100,60,b,2,8,2"]).and("c", guaranteed(16));
    let arguments = format!("trace {TWO_NODES} --config c");
    let wanted = json!({
        "preemptions": 16, "kills_for_nothing": 0, "work_lost": {"gpu": 16 * 115},
        "queues": {"root.b": {"gangs": 1, "gang_wait_seconds": {"longest": 15}}},
    });
    assert_has(&folder.figures(&arguments), wanted);
    let timeline = folder.written(&arguments, "--timeline");
    assert_eq!(timeline.iter().filter(|row| row.ends_with(",preempted,g,115")).count(), 16);
}

#[test]
fn a_drained_member_takes_all_back_to_the_checkpoint_even_one_that_had_finished() {
    let folder = with_rows("", &["g,0,1000,a,2,8,2", "g,0,100,a,1,8,1"]);
    let arguments = "trace --nodes 3 --node-size gpu=8 --drain 1@200..300";
    let timeline = [
        "g,root.a,0,8,0,0,215,node-1,drained,,",
        "g,root.a,0,8,215,300,1300,node-1,finished,,",
        "g,root.a,1,8,0,0,215,node-2,gang,,",
        "g,root.a,1,8,215,300,1300,node-2,finished,,",
        "g,root.a,2,8,0,0,100,node-3,gang,,",
        "g,root.a,2,8,215,300,400,node-3,finished,,",
    ];
    assert_eq!(folder.written(arguments, "--timeline")[1..], timeline);
    for (flag, stopped, lost, seconds) in
        [("", 2, 2 * 215 + 100, 1_300), (" --checkpoint-every 150s", 1, 2 * 65, 1_150)]
    {
        let wanted = json!({
            "units": 3, "unfinished": 0, "drained": 1, "preemptions": 0, "seconds": seconds,
            "stopped_with_gang": stopped, "work_lost": {"gpu": 8 * lost},
            "utilization": {"gpu": f64::from(2_100 + lost) / f64::from(3 * seconds)},
        });
        assert_has(&folder.figures(&format!("{arguments}{flag}")), wanted);
    }
}

#[test]
fn a_time_limit_ends_a_gang_for_good_with_its_elastic_units() {
    let folder = with_rows(",time_limit", &["g,0,1h,a,1,8,1,60", "g,0,1h,a,2,8,1,"]);
    let timeline = [
        "g,root.a,0,8,0,0,75,node-1,time_limit,,",
        "g,root.a,1,8,0,0,75,node-2,gang,,",
        "g,root.a,2,8,0,,75,,unneeded,,",
    ];
    let arguments = format!("trace {TWO_NODES}");
    assert_eq!(folder.written(&arguments, "--timeline")[1..], timeline);
    let wanted = json!({"timed_out": 1, "unfinished": 0, "work_lost": {"gpu": 16 * 75}});
    assert_has(&folder.figures(&arguments), wanted);
}

#[test]
fn an_assumed_limit_is_a_multiple_of_the_duration_and_within_the_maximum() {
    let folder =
        with_rows(",time_limit", &["x,0,100,a,1,1,,", "y,0,0,a,1,1,,", "z,0,1h,a,1,1,,2h"]);
    let folder = folder.and("c", "[queues.'root.a']\nmax_time_limit = '10m'");
    let arguments = format!("trace {TWO_NODES} --config c --time-limit-factor 1.5");
    let jobs = ["x,0,100,root.a,,1,1,150", "y,0,0,root.a,,1,1,0.001", "z,0,3600,root.a,,1,1,7200"];
    assert_eq!(folder.written(&arguments, "--save-jobs")[1..], jobs);
    assert_has(&folder.figures(&arguments), json!({"timed_out": 1, "seconds": 615}));
}

#[test]
fn limits_let_a_short_job_use_the_nodes_that_a_gang_has_reserved() {
    let rows = ["long,0,1h,a,1,4,", "g,10,60,b,2,8,2", "short,600,100,a,1,4,"];
    // With no share, `a` has no cause to which the reservation would yield.
    let config = "reservation_timeout = 'never'
[queues]
'root.a' = { weight = 0, preemptable = false }
'root.b' = {}";
    let folder = with_rows("", &rows).and("c", config);
    // The gang starves at 70 s and reserves both nodes at 370 s.
    let idle = 12 * (3_600 - 370);
    for (flag, backfilled, idle, wait) in
        [("", 0, idle, 3_060), (" --time-limit-factor 2", 1, idle - 4 * 100, 0)]
    {
        let queues = json!({
            "root.a": {"backfilled": backfilled, "wait_seconds": {"longest": wait}},
            "root.b": {"idle_reserved": {"gpu": idle}, "gang_wait_seconds": {"longest": 3_590}},
        });
        let figures = folder.figures(&format!("trace {TWO_NODES} --config c{flag}"));
        assert_has(&figures, json!({"idle_reserved": {"gpu": idle}, "queues": queues}));
    }
    let limited = folder.figures(&format!("trace {TWO_NODES} --config c --time-limit-factor 2"));
    assert_has(&limited, json!({"reservations": 1}));
}

#[test]
fn a_higher_priority_takes_the_room_of_a_lower_and_all_columns_are_saved() {
    let rows = ["low,0,1h,a,2,8,,-1,,,", "high,10,100,a,2,8,2,5,rack,1-01:00:00,30s"];
    let folder = with_rows(",Priority,Same,Time Limit,checkpoint-every", &rows);
    let nodes = format!("{TWO_NODES} --node-label rack=r1");
    let figures = folder.figures(&format!("trace {nodes}"));
    assert_has(&figures, json!({"preemptions": 2, "gang_wait_seconds": {"longest": 75}}));
    let jobs = [
        "job,submit,duration,queue,user,count,gpu,min_count,same,priority,time_limit,checkpoint_every",
        "low,0,3600,root.a,,2,8,,,'-1,,",
        "high,10,100,root.a,,2,8,2,rack,5,90000,30",
    ];
    assert_eq!(folder.written(&format!("trace {nodes}"), "--save-jobs"), jobs);
    assert_eq!(folder.figures(&format!("out {nodes}")), figures);
}

#[test]
fn a_gang_stays_within_one_rack() {
    let folder = with_rows(",same", &["g,0,60,a,2,8,2,rack"]);
    let nodes = "trace --nodes 3 --node-size gpu=8";
    let racks = format!("{nodes} --node-label rack=r1:1 --node-label rack=r2");
    let timeline =
        ["g,root.a,0,8,0,0,60,node-2,finished,,", "g,root.a,1,8,0,0,60,node-3,finished,,"];
    assert_eq!(folder.written(&racks, "--timeline")[1..], timeline);
    let refused = failure(&mut folder.command(nodes));
    assert!(refused.contains("could never hold together: 1"), "{refused}");
}

#[test]
fn a_philly_job_is_a_gang_if_it_needs_several_nodes() {
    let rows = [4, 8, 12].map(|gpus| format!("2020-03-01 00:00:00,60,{gpus},a\n"));
    let folder = Folder::with(&format!("timestamp,duration,num_gpus,cluster\n{}", rows.concat()));
    for (gpus, gangs) in [(4, 2), (8, 1), (16, 0)] {
        let figures = folder.figures(&format!("trace --nodes 4 --node-size gpu={gpus}"));
        assert_has(&figures, json!({"gangs": gangs, "unfinished": 0}));
    }
}

#[test]
fn a_log_brings_its_gang_limit_checkpoints_and_changes_of_priority() {
    let service = Service::manual();
    service.put("/v1/config", json!({"node_timeout": "never", "queues": {"root.default": {}}}));
    let report = |node: &str, containers: Value, exited: Value| {
        let report = json!({"capacity": {"gpu": 8}, "rack": "r1", "containers": containers, "exited": exited});
        service.post(&format!("/v1/nodes/{node}/heartbeat"), report);
    };
    ["n1", "n2"].into_iter().for_each(|node| report(node, json!([]), json!([])));
    let prioritize = |app: &str, priority: i32| {
        service
            .put(&format!("/v1/apps/{app}"), json!({"queue": "root.default", "priority": priority}))
    };
    let gang = json!({
        "resources": {"gpu": 8}, "count": 2, "min_count": 2, "time_limit": "2h",
        "locality": {"same": "rack"},
    });
    prioritize("train", 3);
    service.put("/v1/apps/train/requests/main", gang);
    let plan = service.plan();
    let members = list(&plan["placements"]);
    let node = |member: &Value| member["node"].as_str().unwrap().to_owned();
    for member in members {
        report(&node(member), json!([{"id": member["container"]}]), json!([]));
    }
    prioritize("urgent", 0);
    service.ask("urgent", 1, 8);
    service.advance("600s");
    let now = service.plan()["at"].clone();
    let saved = json!([{"id": members[0]["container"], "checkpointed_at": now}]);
    report(&node(&members[0]), saved, json!([]));
    service.advance("100s");
    prioritize("urgent", 9);
    for member in members {
        service.advance("50s");
        report(&node(member), json!([]), json!([{"id": member["container"], "exit_code": 0}]));
    }
    let urgent = service.plan()["placements"][0].clone();
    service.advance("10s");
    report(&node(&urgent), json!([]), json!([{"id": urgent["container"], "exit_code": 0}]));

    let folder = Folder::with("");
    let jobs =
        ["train,0,800,root.default,,2,8,2,rack,3,7200,600", "urgent,0,10,root.default,,1,8,,,,,"];
    assert_eq!(folder.written(&service.database, "--save-jobs")[1..], jobs);
    // The service ran no cycle when the priority rose, at 700 s. The simulator does.
    let wanted = json!({"gangs": 1, "preemptions": 2, "work_lost": {"gpu": 16 * 115}});
    assert_has(&folder.figures(&service.database), wanted);
}

#[test]
fn a_gang_or_a_limit_that_makes_no_sense_is_refused() {
    for (rows, why) in [
        (&["g,0,1,a,2,8,3"][..], "line 2, column min_count: \"3\" is more than the count of 2"),
        (
            &["g,0,1,a,5000,8,5000"],
            "column min_count: \"5000\" is not a whole number from 0 to 4096",
        ),
        (&["g,0,1,a,2,8,,rack"], "column same: \"rack\" is for a gang"),
        (&["g,0,1,a,2,8,,,high"], "column priority: \"high\" is not a whole number"),
        (&["g,0,1,a,2,8,,,,0"], "column time_limit: \"0\" is no time at all"),
        (&["g,0,1,a,2,8,,,,,0s"], "column checkpoint_every: \"0s\" is no time at all"),
        (&["g,0,1,a,1,8,1", "g,5,1,a,1,8,1"], "line 3: g has another submit for its gang above"),
        (&["g,0,1,a,1,8,,,1", "g,5,1,a,1,8"], "line 3: g has another priority above"),
        (&["g,0,1,a,1,8,,,,,1h", "g,5,1,a,1,8"], "line 3: g has another checkpoint_every above"),
        (&["g,0,1,a,1,8,1,rack", "g,0,1,a,1,8,1,zone"], "another request of the gang has rack"),
        (&["g,0,1,a,4000,8,4000"; 2], "makes a gang of 8000 members"),
    ] {
        let folder = with_rows(",same,priority,time_limit,checkpoint_every", rows);
        let error = failure(&mut folder.command(&format!("trace {TWO_NODES}")));
        assert!(error.contains(why), "{error}");
    }
    for factor in ["0", "NaN", "inf"] {
        let arguments = format!("trace {TWO_NODES} --time-limit-factor {factor}");
        let error = failure(&mut with_rows("", &["x,0,1,a,1,8,"]).command(&arguments));
        assert!(error.contains("must be a number above 0"), "{error}");
    }
}

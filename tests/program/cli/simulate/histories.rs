//! The files that other schedulers, published traces and spreadsheets give.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;

use super::Folder;
use crate::support::{assert_has, assert_says, failure};

const THREE_NODES: &str = "trace --nodes 3 --node-size cpu=32,memory=256GiB,gpu=8";

fn small(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/small");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap()
}

/// Each row has job, submit, duration, queue, user, count, gpu, memory_mb and vcores, and then
/// min_count and time_limit if any job has them.
#[track_caller]
fn jobs(trace: &str) -> Vec<String> {
    Folder::with(trace).written(THREE_NODES, "--save-jobs").split_off(1)
}

fn notes(trace: &str) -> String {
    String::from_utf8(Folder::with(trace).command(THREE_NODES).output().unwrap().stderr).unwrap()
}

#[test]
fn each_small_file_gives_its_jobs() {
    for (file, wanted) in [
        (
            "sacct-native.psv",
            &[
                "101,0,93600,root.vision,u1,2,8,102400,16,2",
                "102,1800,1800,root.speech,u2,1,1,16384,4,",
            ][..],
        ),
        ("sacct-steps.psv", &["7,0,3600,root.lab,,1,0,0,8"]),
        ("sacct-tres.psv", &["job-1,0,3600,root.lab,,1,1,16384,4"]),
        ("days-in-duration.csv", &["job-1,0,93600,root.vision,,1,1,0,0"]),
        (
            "two-jobs.swf",
            &[
                "job-1,0,600,root.group-1,user-1,1,0,0,8,900",
                "job-2,60,300,root.group-2,user-2,1,0,0,4,600",
            ],
        ),
        ("pod-list.csv", &["p-a,0,600,root.LS,,1,1,8192,4", "p-b,50,300,root.BE,,1,1,4096,3"]),
        (
            "queue-is-a-wait.csv",
            &[
                "1,0,3600,root.vcA,ua,1,8,0,0",
                "2,300,600,root.vcB,ub,1,8,0,0",
                "3,600,600,root.vcA,ua,1,8,0,0",
            ],
        ),
    ] {
        assert_eq!(jobs(&small(file)), wanted, "{file}");
    }
    assert_says(&notes(&small("sacct-native.psv")), &["never started: 1", "steps of a job: 1"]);
}

#[test]
fn sacct_gives_the_same_jobs_in_each_of_its_forms() {
    let tres = "AllocTRES|Timelimit|State|Start|Elapsed|Submit|Account|JobID|
cpu=5,gres/gpu:a100=2,gres/gpu:v100=1,mem=33800M,node=2|1-00:00:00|CANCELLED by 7|2026-03-02T09:10:00|10:00|2026-03-02T09:00:00|a.b|1|
|UNLIMITED|CANCELLED by 7|None|00:00:00|2026-03-02T09:00:00|a.b|2|
cpu=1,node=1|UNLIMITED|CANCELLED by 7|2026-03-02T09:05:00|00:00:00|2026-03-02T09:00:00|a.b|3|
";
    let older = "JobIDRaw|Partition|Submit|Start|End|NCPUS|NNodes|ReqMem|AllocGRES|TimelimitRaw
1|a.b|1772442000|1772442600|1772443200|5|2|6760Mc|gpu:v100:3|1440
2|a.b|1772442000|Unknown|Unknown|1|2-4|1Gn||Partition_Limit
3|a.b|1772442000|1772442300|1772442300|1|1|1Gn||Partition_Limit
4|a.b|1772442000|1772442300|Unknown|1|1|1Gn||UNLIMITED
";
    let job = |id, state, start: u32, limit| {
        let allocated = json!([
            {"type": "cpu", "name": null, "count": 5}, {"type": "mem", "name": "", "count": 33800},
            {"type": "node", "count": 2}, {"type": "gres", "name": "gpu", "count": 3},
            {"type": "gres", "name": "gpu:a100", "count": 3}, {"type": "energy", "count": -2},
            {"type": "fs", "name": "disk", "count": null},
        ]);
        let time =
            json!({"submission": 1772442000, "start": start, "elapsed": 600, "limit": limit});
        json!({"job_id": id, "account": "a.b", "state": {"current": state}, "time": time, "tres": {"allocated": allocated}})
    };
    let flagged = json!({"set": true, "infinite": false, "number": 1440});
    let [old_json, new_json] =
        [(json!("FAILED"), json!(1440)), (json!(["FAILED"]), flagged)].map(|(state, limit)| {
            let jobs = [job(1, state, 1772442600, limit), job(2, json!("PENDING"), 0, json!(null))];
            json!({"meta": {}, "jobs": jobs}).to_string()
        });
    let gang =
        ["1,0,600,root.a_dot_b,,1,2,16900,3,1,86400", "1,0,600,root.a_dot_b,,1,1,16900,2,1,86400"];
    for trace in [tres, older, &old_json, &new_json] {
        assert_eq!(jobs(trace), gang, "{trace}");
        let waits =
            json!({"wait_seconds": {"median": 0}, "recorded": {"wait_seconds": {"median": 600}}});
        assert_has(&Folder::with(trace).figures(THREE_NODES), waits);
    }
    assert_says(&Folder::with(tres).printed(THREE_NODES), &["as recorded", "10 min"]);
}

/// Slurm 22.05 wrote the file, for the command in the manual.
#[test]
fn a_real_history_has_its_arrays_and_requeues_and_no_job_that_never_ran() {
    let wanted = [
        "1,0,4,root.root,root,1,2,1536,4,93600",
        "2,0,2,root.root,root,1,1,13520,2,",
        "7,0,8,root.root,root,1,0,100,1,",
        "8,0,2,root.root,root,1,0,100,1,",
        "9,0,2,root.root,root,1,0,100,1,",
        "4_1,0,1,root.root,root,1,0,100,1,300",
        "4_2,0,1,root.root,root,1,0,100,1,300",
        "5,5,1,root.root,root,1,0,100,1,",
    ];
    assert_eq!(jobs(include_str!("../../../fixtures/sacct-22.05.psv")), wanted);
}

#[test]
fn an_exclusive_job_has_the_cores_that_it_held_and_an_invalid_time_gives_way() {
    let trace = "JobID|Submit|Start|End|Elapsed|User|AllocCPUS|ReqTRES
1|2026-01-05T09:00:00|2026-01-05T09:00:00|2026-01-05T09:01:00|INVALID|u|32|cpu=1,mem=1G,node=1
";
    assert_eq!(jobs(trace), ["1,0,60,root.u,u,1,0,1024,32"]);
}

#[test]
fn a_requeued_job_counts_once_for_each_run_and_waits_from_when_it_was_eligible() {
    let trace = "JobID|Submit|Eligible|Start|Elapsed|User|NCPUS
9|1772442100|1772442400|1772442500|01:00|u|1
9|1772442100|1772442900|1772442900|02:00|u|1
";
    assert_eq!(jobs(trace), ["9,0,60,root.u,u,1,0,0,1", "9~2,500,120,root.u,u,1,0,0,1"]);
}

#[test]
fn a_gzipped_swf_job_that_is_wider_than_a_node_is_a_gang() {
    let trace = "; Version: 2.2
1 0 5 60 64 -1 -1 64 -1 1024 1 3 -1 -1 -1 -1 -1 -1
1 0 5 20 64 -1 -1 64 -1 1024 2 3 -1 -1 -1 -1 -1 -1
2 9 -1 -1 -1 -1 -1 4 -1 -1 5 3 -1 -1 -1 -1 -1 -1
3 9 0 60 200000 -1 -1 -1 -1 -1 1 3 -1 -1 -1 -1 -1 -1
";
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(trace.as_bytes()).unwrap();
    let saved =
        Folder::with("").and("trace", gzip.finish().unwrap()).written(THREE_NODES, "--save-jobs");
    assert_eq!(saved[1..], ["job-1,0,60,root.user-3,user-3,2,0,32,32,2"]);
}

#[test]
fn published_traces_are_read_as_their_authors_describe_them() {
    let acme = "job_id,user,node_num,gpu_num,cpu_num,type,state,submit_time,start_time,end_time,duration,queue
j,u,2,16,8,Pretrain,FAILED,2023-03-01 00:00:00+08:00,2023-03-01 00:01:00+08:00,2023-03-01 00:03:00+08:00,180,60
k,u,1,8,4,Eval,CANCELLED,2023-03-01 00:00:00+08:00,,,0,
l,u,1,8,4,Eval,RUNNING,2023-03-01 00:00:00+08:00,2023-03-01 00:00:00+08:00,,,0
";
    let attempt = |start: &str, end: &str| json!({"start_time": start, "end_time": end, "detail": [{"ip": "m1", "gpus": ["gpu0", "gpu1"]}]});
    let attempts = [
        attempt("2017-10-07 01:12:00", "2017-10-07 01:13:00"),
        attempt("2017-10-07 01:14:00", "2017-10-07 01:16:00"),
        attempt("2017-10-07 01:17:00", "None"),
    ];
    let philly = json!([{"jobid": "j", "vc": "ee9e8c", "user": "u", "submitted_time": "2017-10-07 01:11:00", "attempts": attempts}]);
    let dlrm = "instance_sn,app_name,cpu_request,gpu_request,memory_request,creation_time,\
                scheduled_time,deletion_time\ni0,a,2,1,1,NaN,NaN,NaN\ni1,b,4,0,2,10,30,90\n";
    let task = json!([{"attempts": [{"startTime": 0, "finishTime": 1000}]}]);
    let rumen = json!({
        "jobID": "j", "submitTime": 0, "jobMapMB": -1, "mapTasks": task, "reduceTasks": task,
        "jobProperties": {"mapreduce.map.memory.mb": "-1", "mapreduce.reduce.memory.mb": -1,
                          "mapreduce.reduce.java.opts": "-Xmx1g -Xmx4096m"},
    });
    for (trace, wanted) in [
        (acme, &["j,0,120,root.Pretrain,u,2,8,0,4,2"][..]),
        (&philly.to_string(), &["j,0,180,root.ee9e8c,u,1,2,0,0"]),
        (dlrm, &["i0,0,90,root.a,,1,1,1024,2", "i1,10,60,root.b,,1,0,2048,4"]),
        (&rumen.to_string(), &["j,0,1,root.default,,1,0,1024,1", "j,0,1,root.default,,1,0,5120,1"]),
    ] {
        assert_eq!(jobs(trace), wanted);
    }
}

#[test]
fn pods_run_on_the_listed_nodes_that_have_their_model() {
    let nodes =
        "sn,cpu_milli,memory_mib,gpu,model\na,96000,9000,0,\nb,4000,9000,1,T4\nc,4000,9000,2,G2\n";
    let pods = small("pod-list.csv").replace("1000,,LS", "1000,G2|G3,LS");
    let timeline =
        Folder::with(&pods).and("nodes", nodes).written("trace --node-list nodes", "--timeline");
    assert!(
        timeline[1].contains("node-3,finished") && timeline[2].contains("node-2,finished"),
        "{timeline:?}"
    );
    let summed = Folder::with(&pods).and("nodes", format!("{nodes}Total,104000,27000,3,\n"));
    assert_says(&failure(&mut summed.command("trace --node-list nodes")), &["line 5: a total"]);
}

#[test]
fn no_file_is_taken_for_another_format_and_a_run_of_misfits_fails() {
    for (trace, why) in [
        ("name,creation_time\nx,1\n", "no known format"),
        ("JobID  Submit  Elapsed\n------ ------ ------\n", "--parsable2"),
        (r#"{"items": []}"#, "it is JSON, but not"),
        (
            &small("pod-list.csv").replace("qos", "class"),
            "no column qos, which the nearest format, pods,",
        ),
        (&small("pod-list.csv").replace("4000", "4.000"), "nothing between its thousands"),
        (&small("queue-is-a-wait.csv").replace("2026-03-02 09:00:00", "46083.375"), "not a date"),
        (&small("sacct-native.psv").replace("2026-03-02T09:00:00", "46083"), "not a date"),
        ("1 0 0 600 8\n", "line 1: there are 5 fields"),
        (
            "JobID|Submit|Elapsed|User|NCPUS|JobName\n1|2026-01-05|1:00|u|1|\"a\n2|2026-01-05|1:00|u|1|b\n",
            "a quote",
        ),
        ("submit,duration,queue,gpu\n0,1,a,9\n0,1,a,9\n0,1,a,1\n", "fit on no node: 2"),
    ] {
        assert_says(&failure(&mut Folder::with(trace).command(THREE_NODES)), &[why]);
    }
    let named = small("queue-is-a-wait.csv").replace(",0\n", ",lab\n");
    assert!(jobs(&named)[0].contains("root.lab"));
}

#[test]
fn a_column_of_dates_is_read_if_it_can_mean_only_one_thing() {
    let trace =
        |first, second| format!("submit,duration,queue,gpu\n{first},1,a,1\n{second},1,a,1\n");
    for (first, second, flag) in [
        ("5 Jan 2026", "13-Jan-2026 6:00", ""),
        ("05/01/2026", "13/01/2026 06:00", ""),
        ("1/5/2026", "1/13/2026 6:00 AM", ""),
        ("46027", "46035.25", " --submit-unit days"),
    ] {
        let arguments = format!("{THREE_NODES} --from 2026-01-05 --to 2026-01-14{flag}");
        let saved = Folder::with(&trace(first, second)).written(&arguments, "--save-jobs");
        assert_eq!(saved[2], "job-2,712800,1,root.a,,1,1,0,0", "{first}");
    }
    for (first, second, why) in [
        ("05/01/2026", "06/01/2026", "2026-01-05 or 2026-05-01"),
        ("13/01/2026", "01/14/2026", "line 3, column submit"),
        ("46027", "46035.25", "--submit-unit"),
    ] {
        assert_says(
            &failure(&mut Folder::with(&trace(first, second)).command(THREE_NODES)),
            &[why],
        );
    }
    assert!(jobs(&trace("20260105", "20260106"))[1].starts_with("job-2,86400,"));
    let seconds = Folder::with(&trace("46027", "46035.25"));
    let saved = seconds.written(&format!("{THREE_NODES} --submit-unit seconds"), "--save-jobs");
    assert!(saved[2].starts_with("job-2,8.25,"));
}

#[test]
fn tenants_that_look_alike_are_pointed_out() {
    let said = notes(
        "submit,duration,queue,gpu\n0,1,Lab,1\n0,1,lab,1\n0,1,\u{e9},1\n0,1,e\u{301},1\n0,1,e,1\n",
    );
    assert_says(&said, &[r#""root.Lab" and "root.lab""#, r#""root.e\u{301}" and "root.\u{e9}""#]);
    assert_eq!(said.lines().count(), 2);
}

#[test]
fn a_capacity_file_places_and_packs_jobs_as_yarn_does() {
    for (config, trace, queue) in [
        ("memory-only", "memory-only", "root.default"),
        ("short-name", "short-name", "root.teams.web"),
        ("mappings", "mapping", "root.robots.etl"),
    ] {
        let folder = Folder::with(&small(&format!("{trace}-jobs.csv")));
        let folder = folder.and("c.xml", small(&format!("capacity-{config}.xml")));
        let figures =
            folder.figures("trace --nodes 1 --node-size cpu=8,memory=64GiB --config c.xml");
        assert_has(
            &figures,
            json!({"seconds": 3600, "queues": {queue: {"jobs": 1, "unfinished": 0}}}),
        );
    }
}

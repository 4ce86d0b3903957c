//! `evenhand simulate`, on traces small enough to work out by hand.

mod gangs;
mod histories;
mod replay;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::fixtures::clusters::{config, greedy};
use crate::support::{Service, assert_has, database, evenhand, failure, text};

/// `big` fills both nodes. `small` starves at 660 s and has a node once the grace is over, at 675 s.
const TRACE: &str = "job,submit,duration,queue,count,resources
=late,2020-03-01 00:10:00,5m,small,1,gpu=8
first,2020-03-01 00:00:00,3600,big,2,gpu=8
";
const TWO_NODES: &str = "--nodes 2 --node-size gpu=8";

struct Folder(TempDir);

impl Folder {
    fn with(trace: &str) -> Self {
        Self(tempfile::tempdir().unwrap()).and("trace", trace)
    }

    fn and(self, name: &str, text: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = evenhand();
        command.current_dir(&self.0).arg("simulate").args(arguments.split(' '));
        command
    }

    #[track_caller]
    fn printed(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn figures(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.printed(&format!("{arguments} --json"))).unwrap()
    }

    /// The lines of the file that `flag` writes.
    #[track_caller]
    fn written(&self, arguments: &str, flag: &str) -> Vec<String> {
        self.printed(&format!("{arguments} {flag} out"));
        fs::read_to_string(self.0.path().join("out")).unwrap().lines().map(String::from).collect()
    }
}

#[test]
fn one_preemption_is_accounted_for() {
    let (folder, arguments) = (Folder::with(TRACE), format!("trace {TWO_NODES}"));
    let figures = folder.figures(&arguments);
    let wanted = json!({
        "jobs": 2, "units": 3, "unfinished": 0, "preemptions": 1, "violations": 0, "seconds": 4575,
        "cycles_checked": 5, "kills_for_nothing": 0, "kills_withdrawn": 0,
        "wait_seconds": {"median": 75, "p95": 300, "longest": 300},
        "utilization": {"gpu": f64::from(2 * 3600 + 675 + 300) / f64::from(2 * 4575)},
        "queues": {
            "root.big": {"preemptions": 1, "work_lost": {"gpu": 8 * 675}, "starved_seconds": 0},
            "root.small": {"preemptions": 0, "starved_seconds": 15, "below_share_seconds": 75},
        },
    });
    assert_has(&figures, wanted);
    let timeline = [
        "job,queue,index,gpu,ready,start,end,node,outcome,claimant,claimant_start",
        "first,root.big,0,8,0,0,675,node-1,preempted,'=late,675",
        "first,root.big,0,8,675,975,4575,node-1,finished,,",
        "first,root.big,1,8,0,0,3600,node-2,finished,,",
        "'=late,root.small,0,8,600,675,975,node-1,finished,,",
    ];
    assert_eq!(folder.written(&arguments, "--timeline"), timeline);
    let jobs = [
        "job,submit,duration,queue,user,count,gpu",
        "first,0,3600,root.big,,2,8",
        "'=late,600,300,root.small,,1,8",
    ];
    assert_eq!(folder.written(&arguments, "--save-jobs"), jobs);
    assert_eq!(folder.figures(&format!("out {TWO_NODES}")), figures);
    assert!(folder.printed(&arguments).contains("1.5 GPU-h"));
}

/// `a` holds both GPUs with a job on each, so only the second pass finds a victim for `b`.
const TWO_JOBS: &str = "submit,duration,queue,gpu\n0,10h,a,1\n0,10h,a,1\n9000,60,b,1\n";
const TWO_GPUS: &str = "trace --nodes 1 --node-size gpu=2";

#[test]
fn a_claim_is_made_when_patience_runs_out() {
    // At 10,000 s it has waited a tenth of what its victim has run. The grace follows.
    let wanted = json!({
        "preemptions_by_pass": [0, 1, 0], "work_lost": {"gpu": 10_015}, "violations": 0,
        "queues": {"root.b": {"wait_seconds": {"longest": 1_015}}},
    });
    let folder = Folder::with(TWO_JOBS);
    assert_has(&folder.figures(TWO_GPUS), wanted);
    let printed = folder.printed(TWO_GPUS);
    assert!(printed.contains("Victims of pass 2") && !printed.contains("pass 3"), "{printed}");
}

#[test]
fn a_job_loses_only_what_it_has_not_saved_and_resumes_from_there() {
    let folder = Folder::with(&format!("{TWO_JOBS}12000,60,b,1\n"));
    // Patience runs out at 9,200 s and at 12,134 s, each time for a job that has a checkpoint.
    let figures = folder.figures(&format!("{TWO_GPUS} --checkpoint-every 1h"));
    let lost = (9_215 - 7_200) + (12_149 - 10_800);
    let seconds = 36_000 + (9_215 - 7_200) + 60;
    let wanted = json!({
        "preemptions": 2, "work_lost": {"gpu": lost}, "seconds": seconds, "violations": 0,
        "utilization": {"gpu": f64::from(2 * (36_000 + 60) + lost) / f64::from(2 * seconds)},
    });
    assert_has(&figures, wanted);
    let never = failure(&mut folder.command(&format!("{TWO_GPUS} --checkpoint-every 0s")));
    assert!(never.contains("longer than 0s"), "{never}");
}

#[test]
fn a_claim_is_made_when_a_back_off_runs_out() {
    // `a` wins the first node at 10 s, loses it at 100 s, and may claim the second a minute later.
    let trace = "submit,duration,queue,count,gpu,labels
0,1h,spare,2,4,
10,1h,a,1,4,
100,1h,b,1,4,first=yes
";
    let config = "[queues]
root = { fair_share_timeout = '0s', min_share_timeout = '0s', grace = '0s' }
'root.spare'.weight = 0
'root.a' = {}
'root.b' = { weight = 3, min.gpu = 4 }";
    let arguments = "trace --nodes 2 --node-size gpu=4 --node-label first=yes:1 --config c";
    let a = json!({"preemptions": 1, "wait_seconds": {"longest": 60}});
    let figures = Folder::with(trace).and("c", config).figures(arguments);
    assert_has(&figures, json!({"queues": {"root.a": a}, "violations": 0}));
}

#[test]
fn a_step_puts_off_arrivals_and_exits_and_a_window_leaves_jobs_out() {
    let folder = Folder::with("submit,duration,queue,gpu\n0,1,a,1\n5,70,a,1\n15,5,a,1\n99,1,a,1\n");
    let arguments = "trace --nodes 1 --node-size gpu=1 --step 1m --from 5 --to 99s";
    let timeline = [
        "job-2,root.a,0,1,0,0,120,node-1,finished,,",
        "job-3,root.a,0,1,10,120,180,node-1,finished,,",
    ];
    assert_eq!(folder.written(arguments, "--timeline")[1..], timeline);
    assert_has(&folder.figures(arguments), json!({"utilization": {"gpu": 75.0 / 180.0}}));
}

#[test]
fn the_baseline_takes_the_youngest_though_it_loses_more() {
    let folder =
        Folder::with("submit,duration,queue,gpu\n0,1h,a,2\n0,1h,a,2\n100,1h,a,4\n200,1,b,1\n");
    let folder = folder.and("c", "[queues]\nroot.patience = 0\n'root.a' = {}\n'root.b' = {}");
    for (victims, lost) in [("cheapest", 2 * 275), ("youngest", 4 * 175)] {
        let figures = folder
            .figures(&format!("trace --nodes 1 --node-size gpu=8 --config c --victims {victims}"));
        assert_has(&figures, json!({"work_lost": {"gpu": lost}}));
    }
}

#[test]
fn a_run_ends_although_jobs_cannot_start() {
    let trace = "submit,duration,queue,gpu\n0,9,a,9\n0,9,held,1\n0,9,capped,1\n0,0,a,1\n3,9,a,1\n";
    let config =
        "[queues]\n'root.a' = {}\n'root.held'.max_running_apps = 0\n'root.capped'.max.gpu = 0";
    let (folder, arguments) =
        (Folder::with(trace).and("c", config), format!("trace {TWO_NODES} --config c"));
    assert_has(&folder.figures(&arguments), json!({"jobs": 5, "unfinished": 3, "seconds": 12}));
    assert_eq!(folder.written(&arguments, "--timeline")[1], "job-1,root.a,0,9,0,,,,waiting,,");
}

#[test]
fn a_long_queue_is_checked_under_each_policy() {
    let rows = (0..120).map(|n| {
        format!("{},{},{},{}\n", n * 3, 100 + n * 37 % 400, ["a", "b"][n / 70], 1 + n % 3)
    });
    let folder = Folder::with(&format!("submit,duration,queue,gpu\n{}", rows.collect::<String>()));
    let config =
        "[queues]\nroot.floor = 'queue'\n'root.a'.policy = 'fifo'\n'root.b'.max_running_apps = 20";
    let folder = folder.and("c", config);
    for (flags, resorted_to) in [("", "reservations"), (" --config c", "preemptions")] {
        let figures = folder.figures(&format!("trace {TWO_NODES}{flags}"));
        assert_has(&figures, json!({"jobs": 120, "unfinished": 0, "violations": 0}));
        assert!(figures[resorted_to].as_u64() > Some(0));
    }
}

#[test]
fn configurations_are_compared_and_place_tenants_by_their_rules() {
    let folder = Folder::with(&TRACE.replace("small", "<script>"))
        .and("off", "preemption.enabled = false\nplacement = [{rule = 'user', create = true}]")
        .and(
            "<b>",
            "placement = [{rule = 'default'}]\n[queues.'root.big']\n[queues.'root.default']",
        );
    let arguments = format!("trace {TWO_NODES} --config off --config <b>");
    let runs = json!([
        {"config": "off", "queues": {"root.<script>": {"starved_seconds": 3600 - 660}}},
        {"config": "<b>", "queues": {"root.default": {"starved_seconds": 15}}, "preemptions": 1},
    ]);
    assert_has(&folder.figures(&arguments), json!({"preemptions": 0, "runs": runs}));
    let page = folder.written(&arguments, "--report").concat();
    assert!(page.contains("root.&lt;script&gt;") && page.contains("<bdi>&lt;b&gt;</bdi>"));
    assert!(page.contains("<svg") && !page.contains("<script") && !page.contains("href"));
}

#[test]
fn published_formats_are_told_apart_and_read() {
    let philly = "timestamp,duration,num_gpus,cluster\n2020-03-01 00:00:00,66.0,10,1e5\n";
    let dlrm = "instance_sn,app_name,cpu_request,gpu_request,memory_request,creation_time,\
                scheduled_time,deletion_time\ni0,a,2,1,1.5,,,\ni1,b,4,0,2.0,10.0,30.0,90.0\n";
    let attempt = |start: u32, end: u32, result| json!({"startTime": start, "finishTime": end, "result": result});
    let job = |id, submit: u32| {
        json!({
            "jobID": id, "user": "u", "queue": "q", "submitTime": submit,
            "jobProperties": {"mapreduce.map.memory.mb": "512"},
            "mapTasks": [{"attempts": [attempt(2000, 7000, "KILLED"), attempt(2000, 4500, "SUCCESS")]}],
            "reduceTasks": [{"attempts": [attempt(8000, 9000, "SUCCESS")]}],
        })
    };
    let rumen = format!("{}\n{}", job("j1", 1000), job("j2", 1500));
    let tasks = [
        "j1,0,2.5,root.q,u,1,512",
        "j2,0.5,2.5,root.q,u,1,512",
        "j1,7,1,root.q,u,1,1024",
        "j2,7,1,root.q,u,1,1024",
    ];
    for (trace, size, jobs) in [
        (philly, "gpu=4", &["job-1,0,66,root.1e5,,2,4,2", "job-1,0,66,root.1e5,,1,2,1"][..]),
        (
            dlrm,
            "cpu=8,memory=8G,gpu=1",
            &["i0,0,90,root.a,,1,1,1536,2", "i1,10,60,root.b,,1,0,2048,4"],
        ),
        (&rumen, "memory=1GiB", &tasks),
    ] {
        let (folder, arguments) =
            (Folder::with(trace), format!("trace --nodes 3 --node-size {size}"));
        assert_eq!(folder.written(&arguments, "--save-jobs")[1..], *jobs);
        assert_has(&folder.figures(&arguments), json!({"unfinished": 0}));
    }
}

#[test]
fn a_live_log_is_replayed_without_its_preempted_attempts() {
    let scratch = tempfile::tempdir().unwrap();
    let database = database(scratch.path());
    let service = Service::on(scratch, database.clone(), &["--manual"]);
    service.contend(config());
    let victim = service.plan()["preemptions"][0]["victim"]["container"].clone();
    let survivor = greedy().into_iter().find(|it| it["id"] != victim).unwrap();
    service.advance("15s");
    service.plan();
    service.heartbeat("n1", &[survivor]);
    let claimant = service.plan()["placements"][0]["container"].clone();
    service.advance("100s");
    service.exited("n1", text(&claimant), 0);
    // The victim's work, asked for again.
    service.ask("greedy", 1, 2);
    service.place();
    service.advance("200s");

    let folder = Folder::with("");
    let mut jobs = service.unlogged(|| folder.written(&database, "--save-jobs")).split_off(1);
    jobs.sort();
    let wanted =
        ["greedy,0,115,root.a,,1,2", "greedy,0,200,root.a,,1,2", "starving,0,100,root.b,,1,2"];
    assert_eq!(jobs, wanted);
    let work = f64::from(2 * (115 + 200 + 100));
    let roomy =
        json!({"jobs": 2, "seconds": 200, "utilization": {"gpu": work / (2.0 * 4.0 * 200.0)}});
    let path = database.trim_start_matches("sqlite://");
    assert_has(&folder.figures(&format!("{path} --nodes 2")), roomy);
}

#[test]
fn what_cannot_be_simulated_says_why() {
    for (good, bad, flags, why) in [
        ("5m", "soon", "", "line 2, column duration: \"soon\" is not"),
        ("2020-03-01 00:00:00", "0", "", "line 3, column submit: dates and seconds are mixed"),
        ("1,gpu=8", "1,memory=8", "", "line 2, column resources: \"memory=8\" is no size"),
        ("=late", "first", "", "line 3: first has another queue or user"),
        ("queue", "team", "", "there is no column queue"),
        ("count", "gpu", "", "a column resources and one for gpu"),
        ("small", "big.x", "", "refuses the tenant root.big"),
        ("", "", " --config c", "c refuses the tenant root.small"),
        ("", "", " --from 1d", "the trace runs from 2020-03-01"),
        ("", "", " --format philly", "there is no column timestamp"),
        ("", "", " --timeline trace", "cannot write trace: the command names it twice"),
        ("", "", " --report no/page", "cannot write no/page: no such folder"),
    ] {
        let folder = Folder::with(&TRACE.replace(good, bad)).and("c", "[queues.'root.big']");
        let error = failure(&mut folder.command(&format!("trace {TWO_NODES}{flags}")));
        assert!(error.contains(why), "{error}");
    }
    assert!(failure(&mut Folder::with(TRACE).command("trace")).contains("--nodes 60"));
}

#[test]
fn a_drained_unit_runs_again_when_the_window_is_over() {
    let folder = Folder::with("job,submit,duration,queue,gpu\nj,100,1h,a,8\n");
    let arguments = "trace --nodes 1 --node-size gpu=8 --drain node-1@700..3d --drain 1@800..900";
    let timeline = [
        "j,root.a,0,8,0,0,615,node-1,drained,,",
        "j,root.a,0,8,615,259100,262700,node-1,finished,,",
    ];
    assert_eq!(folder.written(arguments, "--timeline")[1..], timeline);
    let wanted = json!({
        "units": 1, "unfinished": 0, "drained": 1, "preemptions": 0, "work_lost": {"gpu": 8 * 615},
    });
    assert_has(&folder.figures(arguments), wanted);
    for (drain, cause) in
        [("3@0", "cannot drain node-3"), ("1@9..5", "must end after"), ("1", "look like")]
    {
        let message = failure(&mut folder.command(&format!("trace {TWO_NODES} --drain {drain}")));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn jobs_run_on_the_nodes_that_have_their_labels() {
    let trace =
        "job,submit,duration,queue,gpu,labels\nj,0,60,a,8,model=h100|b200\nk,0,60,a,8,model=h100\n";
    let folder = Folder::with(trace).and("bad", trace.replace("=h100|", "|"));
    let nodes = format!("{TWO_NODES} --node-label model=a100:1 --node-label model=h100");
    let timeline =
        ["j,root.a,0,8,0,0,60,node-2,finished,,", "k,root.a,0,8,0,60,120,node-2,finished,,"];
    assert_eq!(folder.written(&format!("trace {nodes}"), "--timeline")[1..], timeline);
    let saved = folder.written(&format!("trace {nodes}"), "--save-jobs");
    assert_eq!(saved[1], "j,0,60,root.a,,1,8,model=b200|h100");
    for (arguments, cause) in [
        (format!("trace {TWO_NODES}"), "most jobs could never start"),
        (format!("bad {nodes}"), "line 2, column labels"),
        (format!("trace {nodes} --node-label model=t4"), "too few nodes are left for model=t4"),
    ] {
        let message = failure(&mut folder.command(&arguments));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn reservations_and_advice_are_counted() {
    let queues = "[queues.'root.big']\n[queues.'root.small']\n";
    let folder = Folder::with("submit,duration,queue,count,gpu\n0,1h,small,16,1\n60,60,big,1,8\n")
        .and("observe", format!("preemption.observe_only = true\n{queues}"))
        .and("protect", format!("{queues}preemptable = false\n"));
    let arguments = format!("trace {TWO_NODES} --config observe --config protect");
    let wanted = json!([
        {"advised": 1, "reservations": 2, "preemptions": 0},
        {"advised": 0, "preemptions": 0, "queues": {"root.big": {"reservations": 2}}},
    ]);
    assert_has(&folder.figures(&arguments)["runs"], wanted);
    assert!(folder.printed(&arguments).contains("Claims only advised"));
}

#[test]
fn a_log_brings_its_labels_and_a_drained_attempt_is_no_extra_work() {
    let service = Service::manual();
    service.register("etl", "root.default");
    service.heartbeat("n1", &[]);
    let report = |exited: Value| {
        let labels = json!({"model": "h100"});
        let report =
            json!({"capacity": {"gpu": 4}, "labels": labels, "containers": [], "exited": exited});
        service.post("/v1/nodes/n2/heartbeat", report);
    };
    let start = |count: u32| {
        let locality = json!({"labels": {"model": ["h100"]}});
        let request = json!({"resources": {"gpu": 4}, "count": count, "requeue": false, "locality": locality});
        service.put("/v1/apps/etl/requests/main", request);
        let id = service.place().remove(0);
        let running = json!({"capacity": {"gpu": 4}, "labels": {"model": "h100"}, "containers": [{"id": id}]});
        service.post("/v1/nodes/n2/heartbeat", running);
        id
    };
    report(json!([]));
    let first = start(1);
    service.put("/v1/nodes/n2/cordon", json!({"drain": true}));
    service.plan();
    service.advance("10s");
    report(json!([{"id": first, "exit_code": 143}]));
    service.delete("/v1/nodes/n2/cordon");
    let second = start(2);
    service.advance("60s");
    report(json!([{"id": second, "exit_code": 0}]));
    let timeline = Folder::with("").written(&service.database, "--timeline");
    assert_eq!(timeline[1..], ["etl,root.default,0,4,0,0,60,node-2,finished,,"]);
}

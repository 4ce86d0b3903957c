//! Days of short jobs, and the queries that search them and sum them up.

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::service::Service;

pub const TEAMS: u64 = 10;
const USERS: u64 = 100;
/// Each wave of jobs runs for six minutes.
const WAVES_PER_DAY: u64 = 240;
const ONE_FAILS_IN: usize = 50;

/// Moves the clock on by a day, in which each of `count` jobs is submitted, runs and exits.
pub async fn run_for_a_day(service: &Service, day: u64, count: u64) -> Result<()> {
    if count == 0 {
        return service.call("POST", "clock", json!({"advance": "1d"})).await.map(drop);
    }
    report(service, Vec::new()).await?;
    for wave in 0..WAVES_PER_DAY {
        let [first, end] = [wave, wave + 1].map(|it| day * count + it * count / WAVES_PER_DAY);
        try_join_all((first..end).map(|job| submit(service, job))).await?;
        let plan = service.call("POST", "plans", json!({"dry_run": false})).await?;
        let plan: Value = serde_json::from_slice(&plan)?;
        let placed = plan["placements"].as_array().context("no placements")?;
        ensure!(placed.len() as u64 == end - first, "a wave of jobs does not fit");
        service.call("POST", "clock", json!({"advance": "6m"})).await?;
        let exit = |(n, placed): (usize, &Value)| json!({"id": placed["container"], "exit_code": u8::from(n % ONE_FAILS_IN == 0)});
        report(service, placed.iter().enumerate().map(exit).collect()).await?;
    }
    service.call("DELETE", "nodes/jobs", "").await.map(drop)
}

async fn submit(service: &Service, job: u64) -> Result<()> {
    let user = job % USERS;
    let queue = format!("root.team{}.batch", user % TEAMS);
    let submission = json!({
        "id": format!("job-{job}"),
        "app": {"queue": queue, "user": format!("user{user}"), "finish_when_done": true},
        "requests": {"main": {"resources": {"memory_mb": 4096, "vcores": 2, "gpu": 1}, "count": 1}},
    });
    service.call("POST", "apps", submission).await.map(drop)
}

async fn report(service: &Service, exited: Vec<Value>) -> Result<()> {
    let capacity = json!({"memory_mb": 40_960_000, "vcores": 20_000, "gpu": 10_000});
    let report = json!({"capacity": capacity, "containers": [], "exited": exited});
    service.call("POST", "nodes/jobs/heartbeat", report).await.map(drop)
}

/// The reports are on the 30 days before `now`, so they begin and end within a day.
pub fn queries(now: Timestamp) -> Vec<String> {
    let month = format!("from={}&to={now}", now - SignedDuration::from_hours(30 * 24));
    let reports = ["user", "queue", "day"].map(|by| format!("reports/usage?{month}&group_by={by}"));
    let searches = ["user=user7", "queue=root.team3", "result=failed", "id_contains=absent"];
    let searches = searches.map(|filter| format!("apps?finished=true&order=desc&{filter}"));
    [&reports[..], &searches].concat()
}

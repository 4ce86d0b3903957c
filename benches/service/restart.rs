//! Measures the time from starting the process until it is ready, against only parsing the
//! snapshot.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sqlx::SqlitePool;

use crate::median;
use crate::process::Process;
use evenhand::internals::Piece;

const ROUNDS: usize = 5;
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn measure(program: &Path, database: &str) -> Result<()> {
    // No cycle runs, so that every start finds the same log.
    let start = || Process::service(program, database, &["--manual"]);
    let log = SqlitePool::connect(database).await?;
    compare("Restart after a kill", start, &log).await?;

    let service = Process::service(program, database, &["--manual", "--snapshot-every", "1"])?;
    let began = Instant::now();
    while latest_snapshot(&log).await?.1 > 0 {
        ensure!(began.elapsed() < SNAPSHOT_TIMEOUT, "no snapshot was taken");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    drop(service);
    compare("Restart from a snapshot", start, &log).await
}

/// Returns the latest snapshot's `seq`, and how many events follow it.
async fn latest_snapshot(log: &SqlitePool) -> Result<(i64, i64)> {
    let sql =
        "SELECT max(seq), (SELECT max(seq) FROM events) - max(seq) FROM snapshots WHERE part = 0";
    Ok(sqlx::query_as(sql).fetch_one(log).await?)
}

async fn compare(work: &str, start: impl Fn() -> Result<Process>, log: &SqlitePool) -> Result<()> {
    let (seq, replayed) = latest_snapshot(log).await?;
    let sql = "SELECT data FROM snapshots WHERE seq = ? AND part > 0 ORDER BY part";
    let parts: Vec<String> = sqlx::query_scalar(sql).bind(seq).fetch_all(log).await?;
    let decode = || {
        let lines = parts.iter().flat_map(|part| part.lines());
        Ok(lines.map(serde_json::from_str).collect::<Result<Vec<Piece>, _>>()?)
    };

    let (mut starts, mut cpu_times, mut decodings) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        cpu_times.push(timed(&mut starts, &start)?.cpu_time()?);
        black_box(timed(&mut decodings, decode)?);
    }
    let (start, decoding) = (median(starts), median(decodings));
    println!(
        "| {work}, with {replayed} events to replay | {start:.2?}, {:.2?} of CPU \
         | {decoding:.2?} to decode {} MB | {:.1} times |",
        median(cpu_times),
        parts.iter().map(String::len).sum::<usize>() / 1_000_000,
        start.div_duration_f64(decoding),
    );
    Ok(())
}

fn timed<T>(times: &mut Vec<Duration>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    let outcome = work()?;
    times.push(began.elapsed());
    Ok(outcome)
}

//! Reports on random periods, each of which must be what the ledger gives.

use serde_json::json;

use super::ledger::Ledger;
use crate::api::{Scope, UsageGroupBy};
use crate::audit::report;
use crate::audit::verify::{Depth, verify_log};
use crate::cluster::{Event, Seq, Span, Time};
use crate::planner::tests::support::generator::{Generator, for_each_seed};
use crate::planner::tests::support::harness::Standard;
use crate::planner::tests::support::history::History;
use crate::store::{Acquisition, AppFilter, Replay, Store, UsageFilter, Window};

const HOUR: i64 = 3_600;

#[test]
fn usage_is_the_sum_over_the_events_of_random_histories() {
    for_each_seed(12, |random| {
        let mut history = History::new(random);
        history.harness.standard = Standard::Legal;
        for _ in 0..8 {
            history.wave();
            history.a_lab_acts();
            (0..4).for_each(|_| history.round());
            let pause = history.random.pick(&[0, HOUR, 14 * HOUR, 24 * HOUR, 75 * HOUR]);
            history.harness.wait(pause);
        }
        let History { harness, mut random, .. } = history;
        on_a_database("", async |store| {
            append_in_batches(store, &harness.log, &mut random).await;
            check_reports(store, &mut random).await;
        });
    });
}

#[test]
fn usage_is_the_sum_over_the_events_of_logs_that_are_older_than_it() {
    for log in [
        include_str!("../../../tests/fixtures/log-1.sql"),
        include_str!("../../../tests/fixtures/log-2.sql"),
        include_str!("../../../tests/fixtures/log-3.sql"),
        include_str!("../../../tests/fixtures/log-4.sql"),
        include_str!("../../../tests/fixtures/log-5.sql"),
    ] {
        on_a_database(log, async |store| {
            let unfilled = verify_log(store, &[], Depth::Legal, drop).await.unwrap().audit_rows;
            store.backfill().await.unwrap();
            assert!(
                verify_log(store, &[], Depth::Legal, drop).await.unwrap().audit_rows > unfilled
            );
            check_reports(store, &mut Generator::new(0)).await;
        });
    }
}

/// Runs `test` on a new database that `dump` has been loaded into.
fn on_a_database(dump: &'static str, test: impl AsyncFnOnce(&Store)) {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}?mode=rwc", folder.path().join("log.db").display());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let pool = sqlx::SqlitePool::connect_lazy(&url).unwrap();
        sqlx::raw_sql(dump).execute(&pool).await.unwrap();
        pool.close().await;
        test(&Store::open(&url).await.unwrap()).await;
    });
}

async fn append_in_batches(store: &Store, log: &[(Time, Event)], random: &mut Generator) {
    let Acquisition::Won(mut lease) = store.try_acquire_lease(None).await.unwrap() else {
        panic!("a new database has no leader")
    };
    let Replay { mut cluster, mut head } = Replay::default();
    for batch in log.chunks(random.usize(20..200)) {
        let (mut entries, mut rows) = (Vec::new(), Vec::new());
        for (at, event) in batch {
            cluster.apply(*at, event, &mut rows).unwrap();
            entries.push(head.extend(*at, "test", event));
        }
        lease.append(entries, &rows).await.unwrap();
    }
}

async fn check_reports(store: &Store, random: &mut Generator) {
    let entries = store.range(1, Seq::MAX).await.unwrap();
    let log: Vec<_> = entries.iter().map(|it| (it.at(), it.event().unwrap())).collect();
    let all = Window::first(10_000);
    let finished = store.past_apps(None, &AppFilter::default(), all).await.unwrap().items;
    let results = finished.iter().map(|it| (it.app.seq, it.ending.result)).collect();
    let now = log[log.len() - 1].0 + Span::seconds(random.pick(&[0, HOUR, 50 * HOUR]));
    let ledger = Ledger::of(&log, &results, now);
    assert_ne!(ledger.groups(&UsageFilter::default(), UsageGroupBy::User), json!([]));

    let apps = log.iter().filter_map(|(_, event)| match event {
        Event::AppRegistered(registered) => Some(&registered.spec),
        _ => None,
    });
    let apps: Vec<_> = apps.collect();
    for _ in 0..60 {
        let mut edges = [some_edge(&log, random), some_edge(&log, random)];
        edges.sort();
        let [from, to] = edges.map(|edge| random.percent(80).then_some(edge));
        let app = random.pick(&apps);
        let user = app.user.clone().filter(|_| random.percent(20));
        let filter =
            UsageFilter { from, to, user, queue: random.percent(20).then(|| app.queue.clone()) };
        let group_by = random.pick(&[UsageGroupBy::User, UsageGroupBy::Queue, UsageGroupBy::Day]);
        let found = report::usage(store, &Scope::Everything, &filter, group_by, now).await;
        let groups = json!(found.unwrap().unwrap().groups);
        assert_eq!(groups, ledger.groups(&filter, group_by), "{filter:?} by {group_by} at {now}");
    }
}

/// A time at an event, just beside one, at a midnight, or between events.
fn some_edge(log: &[(Time, Event)], random: &mut Generator) -> Time {
    let at = log[random.usize(..log.len())].0;
    let later = Span::seconds(random.i64(0..100 * HOUR));
    random.pick(&[
        at,
        at + Span::from_millis(1),
        at.midnight(),
        at + later,
        (at + later).midnight(),
    ])
}

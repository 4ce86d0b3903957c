//! A batch must answer and log just what its writes would have, one at a time.

use fastrand::Rng;
use serde_json::json;

use super::harness::{Harness, ask, configure, heartbeat, read, register};
use crate::audit::verify::{Depth, verify_log};
use crate::cluster::command::Command;
use crate::cluster::{Cluster, Name, Span};
use crate::service::write::WriteOp;
use crate::service::{Mode, Procedure};

const SEEDS: u64 = 4;
const BATCHES: u64 = 25;
/// The database refuses every event of this app.
const REFUSED: &str = "refused";

/// Few ids are in use at a time, so that the writes of a batch conflict.
fn random_write(rng: &mut Rng, cluster: &Cluster, round: u64) -> WriteOp {
    let app = Name::known(&format!("app{}", round / 3 + rng.u64(..2)));
    let node = Name::known(&format!("n{}", rng.u8(..2)));
    let container = format!("c{}", rng.u8(..4));
    let queue = ["root.a", "root.b"][rng.usize(..2)];
    WriteOp::Command(match rng.u8(..20) {
        0..3 => return register(&app, queue),
        3 => return ask(&app, rng.u32(..3), 2),
        4..10 => {
            let known = cluster.node_key(&node).into_iter();
            let known = known.flat_map(|node| &cluster.nodes[node].containers);
            let mut listed: Vec<_> =
                known.filter(|_| rng.bool()).map(|it| json!({"id": it.id})).collect();
            if rng.bool() {
                listed.push(json!({"id": container, "app": app, "resources": {"gpu": 2}}));
            }
            return heartbeat(&node, listed);
        }
        10..13 => Command::FinishApp { app },
        13 => {
            let spec = read(json!({"queue": queue, "finish_when_done": true}));
            let requests = read(json!({"main": {"resources": {"gpu": 2}, "count": 1}}));
            Command::Submit { app, spec, requests }
        }
        14 => {
            return WriteOp::Procedure(Procedure::new(vec![app.clone()], move |it, finished| {
                let spec = read(json!({"queue": queue}));
                it.execute(Command::PutApp { app: app.clone(), spec }, finished)
            }));
        }
        15 => Command::WithdrawRequest { app, request: Name::known("main") },
        16 => Command::ReleaseContainer { container: Name::known(&container), of: None },
        17 => Command::RemoveNode { node },
        _ => Command::AdvanceClock { by: Span::seconds(rng.i64(0..40)) },
    })
}

/// A refusal makes the writer draw new ids, so a batch has refused writes or a cycle, and not both.
fn random_batch(seed: u64, cluster: &Cluster, round: u64) -> Vec<WriteOp> {
    let mut rng = Rng::with_seed(seed);
    let mut writes: Vec<_> =
        (0..rng.usize(1..16)).map(|_| random_write(&mut rng, cluster, round)).collect();
    let extras = match rng.u8(..4) {
        0 => (0..rng.u8(1..3)).map(|_| register(REFUSED, "root.a")).collect(),
        _ => vec![WriteOp::Cycle],
    };
    for extra in extras {
        writes.insert(rng.usize(..=writes.len()), extra);
    }
    writes
}

async fn harness() -> Harness {
    let mut harness = Harness::new(Mode::Manual).await;
    harness
        .sql(&format!(
            "CREATE TRIGGER refuse BEFORE INSERT ON events WHEN NEW.app = '{REFUSED}'
         BEGIN SELECT RAISE(ABORT, 'refused'); END"
        ))
        .await;
    harness.run(configure()).await.unwrap();
    harness
}

#[tokio::test]
async fn a_batch_equals_its_writes_one_at_a_time() {
    for history in 0..SEEDS {
        let mut batched = harness().await;
        let mut single = harness().await;
        for round in 0..BATCHES {
            let seed = history * BATCHES + round;
            let before = single.cluster().clone();
            let together = batched.batch(random_batch(seed, &before, round), seed).await;
            let mut apart = Vec::new();
            for write in random_batch(seed, &before, round) {
                apart.extend(single.batch(vec![write], seed).await);
            }
            assert_eq!(format!("{together:?}"), format!("{apart:?}"), "seed {seed}");
            assert_eq!(batched.log(before.seq).await, single.log(before.seq).await, "seed {seed}");
        }
        verify_log(&batched.service.store, &[], Depth::Cheapest, |_| {}).await.unwrap();
    }
}

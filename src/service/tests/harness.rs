//! A writer that takes a turn only when it is told to.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
use tempfile::TempDir;

use crate::cluster::command::Command;
use crate::cluster::{AppSpec, Cluster, IdGenerator, Name, Seq, Time};
use crate::planner::Planner;
use crate::service::clock::Reading;
use crate::service::published::Leadership;
use crate::service::write::WriteOp;
use crate::service::writer::own_write;
use crate::service::{Mode, Service, ServiceError, Writer};
use crate::store::{Acquisition, Lease, LogEntry, Store};

struct Machine {
    reading: Reading,
    /// The time that passes, once, just after the next reading.
    delay: Duration,
}

impl Machine {
    fn pass(&mut self, time: Duration) {
        self.reading.system += time;
        self.reading.monotonic += time;
    }

    fn read(&mut self) -> Reading {
        let reading = self.reading;
        let delay = std::mem::take(&mut self.delay);
        self.pass(delay);
        reading
    }
}

pub struct Harness {
    pub service: Arc<Service>,
    pub writer: Writer,
    machine: Arc<Mutex<Machine>>,
    lease: Lease,
    url: String,
    _folder: TempDir,
}

impl Harness {
    pub async fn new(mode: Mode) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}", folder.path().join("log.db").display());
        let store = Store::open(&url).await.unwrap();
        let Acquisition::Won(lease) = store.try_acquire_lease(None).await.unwrap() else {
            panic!("the lease is taken")
        };
        let start = Reading { system: Duration::from_hours(500_000), monotonic: Duration::ZERO };
        let machine = Arc::new(Mutex::new(Machine { reading: start, delay: Duration::ZERO }));
        let shared = machine.clone();
        let readings = Box::new(move || shared.lock().unwrap().read());
        let writer = Writer::with_readings(store, mode, readings);
        let service = writer.service();
        writer.publish(Leadership::Leader(lease.handle()));
        Self { service, writer, machine, lease, url, _folder: folder }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.writer.committed.cluster
    }

    pub fn now(&self) -> Time {
        self.service.now(self.cluster())
    }

    pub fn pass(&self, time: Duration) {
        self.machine.lock().unwrap().pass(time);
    }

    /// Makes the next turn take this long.
    pub fn delay(&self, time: Duration) {
        self.machine.lock().unwrap().delay = time;
    }

    pub fn step_system_clock(&self, step: impl FnOnce(Duration) -> Duration) {
        let reading = &mut self.machine.lock().unwrap().reading;
        reading.system = step(reading.system);
    }

    /// Commits one batch, with ids that follow from `seed`, and returns how each write ended.
    pub async fn batch(&mut self, ops: Vec<WriteOp>, seed: u64) -> Vec<Result<(), ServiceError>> {
        let (writes, answers): (Vec<_>, Vec<_>) = ops.into_iter().map(own_write).unzip();
        *self.writer.planner.lock().await = Planner::new(IdGenerator::from_seed(seed));
        self.writer.turn(&mut self.lease, writes).await.expect("the writer goes on");
        answers.into_iter().map(|mut answer| answer.try_recv().unwrap().map(drop)).collect()
    }

    pub async fn run(&mut self, op: WriteOp) -> Result<(), ServiceError> {
        self.batch(vec![op], self.cluster().seq).await.remove(0)
    }

    pub async fn log(&self, after: Seq) -> Vec<LogEntry> {
        self.service.store.range(after + 1, Seq::MAX).await.unwrap()
    }

    /// Runs statements behind the writer's back.
    pub async fn sql(&self, statements: &str) {
        let mut connection = SqliteConnection::connect(&self.url).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await.unwrap();
    }
}

pub fn read<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

/// The leaves `root.a` and `root.b`, which preempt at once with 15 s of grace.
pub fn configure() -> WriteOp {
    let root = json!({"fair_share_threshold": 1, "fair_share_timeout": "0s", "grace": "15s"});
    let config = read(json!({"queues": {"root": root, "root.a": {}, "root.b": {}}}));
    WriteOp::Command(Command::Configure { config, if_version: None })
}

pub fn register(app: &str, queue: &str) -> WriteOp {
    let spec = AppSpec::in_queue(Name::known(queue));
    WriteOp::Command(Command::PutApp { app: Name::known(app), spec })
}

pub fn ask(app: &str, count: u32, gpus: u32) -> WriteOp {
    let spec = read(json!({"resources": {"gpu": gpus}, "count": count}));
    WriteOp::Command(Command::PutRequest {
        app: Name::known(app),
        request: Name::known("main"),
        spec,
    })
}

pub fn heartbeat(node: &str, containers: Vec<Value>) -> WriteOp {
    let report = read(json!({"capacity": {"gpu": 4}, "containers": containers}));
    WriteOp::Command(Command::Heartbeat { node: Name::known(node), report })
}

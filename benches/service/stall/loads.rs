//! The loads that must not hold up a small write.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::{Map, Value, json};
use tokio::time::sleep;

use super::cluster::{Cluster, Occupants, heartbeat, node, zone};
use crate::http::{Connection, request};

const SECOND: Duration = Duration::from_secs(1);
const UNREAD_EACH_SECOND: usize = 29;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Load {
    DifferentAsks,
    Labels,
    Pinned,
    ManyHosts,
    Victims,
    Joining,
    Explain,
    MasterSwitch,
    Held,
    Leaves,
    Unread,
}

impl Load {
    pub fn occupants(self) -> Occupants {
        match self {
            Self::Victims => Occupants::Hog(50),
            Self::Unread => Occupants::Hog(300),
            _ => Occupants::SmallApps,
        }
    }

    /// Sets the load up, and returns the part that is to be measured. One that repeats a call goes
    /// on for `length`.
    pub async fn prepare(
        self,
        cluster: &Cluster,
        length: Duration,
    ) -> Result<LocalBoxFuture<'_, Result<()>>> {
        let submit = async |count, ask: &dyn Fn(usize) -> Value| {
            cluster.call_each(cluster.scaled(count), |it| job(it, "root.main", ask(it))).await
        };
        let starve = cluster.starve_soon().boxed_local();
        Ok(match self {
            Self::DifferentAsks => {
                submit(96_000, &ask).await?;
                starve
            }
            Self::Labels => {
                submit(70_000, &|it| confined(json!({"labels": {"zone": [zone(it)]}}))).await?;
                starve
            }
            Self::Pinned => {
                submit(70_000, &|it| pinned([it % cluster.nodes])).await?;
                starve
            }
            Self::ManyHosts => {
                starve.await?;
                let requests = (0..cluster.scaled(500)).map(|_| pinned(0..cluster.nodes));
                let body = wide_app(requests).to_string();
                async { cluster.service.call("POST /v1/apps", body).await.map(drop) }.boxed_local()
            }
            Self::Victims => {
                submit(10_000, &|it| ask(150_000 + it)).await?;
                starve
            }
            Self::Joining => {
                submit(1_000, &|_| nowhere()).await?;
                let join = |it| heartbeat(cluster.nodes + it, 4, json!([]));
                cluster.call_each(cluster.nodes, join).boxed_local()
            }
            Self::Explain => {
                wait_behind_a_master(cluster).await?;
                let explain = |_| request("GET /v1/apps/wide/explain", "");
                let caller = move || repeat(cluster, length, Duration::ZERO, explain);
                async move { tokio::try_join!(caller(), caller()).map(drop) }.boxed_local()
            }
            Self::MasterSwitch => {
                wait_behind_a_master(cluster).await?;
                let switch = |turn| request(PUT_MASTER, &master(turn % 2).to_string());
                repeat(cluster, length, SECOND, switch).boxed_local()
            }
            Self::Held => {
                // Ten are let in beside the apps that fill the nodes.
                let limited =
                    ("root.main".into(), json!({"max_running_apps": 4 * cluster.nodes + 10}));
                cluster.configure(Map::from_iter([limited])).await?;
                submit(100_000, &|_| ask(0)).await?;
                let finish = |it| request(&format!("DELETE /v1/apps/job-{it}"), "");
                repeat(cluster, length, SECOND / 100, finish).boxed_local()
            }
            Self::Leaves => {
                // The cluster's own queues count against the limit of 10,000.
                let leaves = cluster.scaled(9_990);
                let leaf = |it| format!("root.many.q{it}");
                cluster.configure((0..leaves).map(|it| (leaf(it), json!({}))).collect()).await?;
                cluster.call_each(leaves, move |it| job(it, &leaf(it), ask(0))).boxed_local()
            }
            Self::Unread => leave_replies_unread(cluster, length).boxed_local(),
        })
    }
}

/// A request for one container. Each `variant` has another size.
fn ask(variant: usize) -> Value {
    json!({"resources": {"memory_mb": 1_024 + variant, "vcores": 1}, "count": 1})
}

fn confined(locality: Value) -> Value {
    let mut request = ask(0);
    request["locality"] = locality;
    request
}

fn pinned(nodes: impl IntoIterator<Item = usize>) -> Value {
    confined(json!({"nodes": Value::from_iter(nodes.into_iter().map(node)), "relax_to": "node"}))
}

fn nowhere() -> Value {
    confined(json!({"labels": {"zone": ["none"]}}))
}

fn job(number: usize, queue: &str, request: Value) -> (String, Value) {
    let id = format!("job-{number}");
    let body = json!({"id": id, "app": {"queue": queue}, "requests": {"main": request}});
    ("POST /v1/apps".into(), body)
}

fn wide_app(requests: impl Iterator<Item = Value>) -> Value {
    let requests: Map<_, _> = requests.zip(0..).map(|(it, id)| (format!("r{id}"), it)).collect();
    json!({"id": "wide", "app": {"queue": "root.main"}, "requests": requests})
}

const PUT_MASTER: &str = "PUT /v1/apps/wide/requests/master";

/// No node can hold this master, so it stays pending.
fn master(count: usize) -> Value {
    let mut request = nowhere();
    (request["master"], request["count"]) = (json!(true), json!(count));
    request
}

async fn wait_behind_a_master(cluster: &Cluster) -> Result<()> {
    let requests = (0..cluster.scaled(50_000)).map(|_| ask(0));
    cluster.service.call("POST /v1/apps", wide_app(requests)).await?;
    cluster.service.call(PUT_MASTER, master(1)).await?;
    cluster.starve_soon().await?;
    sleep(2 * SECOND).await;
    Ok(())
}

/// Makes one numbered call after another for `length`, with a `pause` after each.
async fn repeat(
    cluster: &Cluster,
    length: Duration,
    pause: Duration,
    call: impl Fn(usize) -> Vec<u8>,
) -> Result<()> {
    let mut connection = Connection::open(cluster.service.address).await?;
    let began = Instant::now();
    for number in (0..).take_while(|_| began.elapsed() < length) {
        connection.call(&call(number)).await?;
        sleep(pause).await;
    }
    Ok(())
}

async fn leave_replies_unread(cluster: &Cluster, length: Duration) -> Result<()> {
    let calls = ["GET /v1/apps/hog", "GET /v1/apps?limit=1"].map(|call| request(call, ""));
    let mut open = Vec::new();
    for _ in 0..length.as_secs() {
        for call in calls.iter().cycle().take(UNREAD_EACH_SECOND) {
            let mut connection = Connection::open(cluster.service.address).await?;
            connection.send(call).await?;
            open.push(connection);
        }
        sleep(SECOND).await;
    }
    Ok(())
}

//! The full cluster that each load starts from.

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::http::{Connection, in_parallel, request};
use crate::process::Process;

const NODES: usize = 1_000;
const ZONES: usize = 10;
const MEGABYTES_PER_CONTAINER: usize = 200_000;

/// What runs on the nodes. Each container has one vcore.
#[derive(Clone, Copy)]
pub enum Occupants {
    /// Each node has four apps of `root.main` with one container each. Their floors protect them, so
    /// a starved job of that leaf is blocked.
    SmallApps,
    /// The app `hog` in `root.hog` has this many containers on each node.
    Hog(usize),
}

pub struct Cluster {
    pub service: Process,
    pub nodes: usize,
    shrink: usize,
}

pub fn node(number: usize) -> String {
    format!("n{number}")
}

pub fn zone(number: usize) -> String {
    format!("z{}", number % ZONES)
}

impl Cluster {
    pub async fn fill(service: Process, occupants: Occupants, shrink: usize) -> Result<Self> {
        let cluster = Self { service, nodes: NODES / shrink, shrink };
        cluster.configure(Map::new()).await?;
        let (per_node, owner): (_, fn(usize) -> String) = match occupants {
            Occupants::SmallApps => (4, |container| format!("old-{container}")),
            Occupants::Hog(per_node) => (per_node, |_| "hog".into()),
        };
        let (apps, queue) = match occupants {
            Occupants::SmallApps => (cluster.nodes * per_node, "root.main"),
            Occupants::Hog(_) => (1, "root.hog"),
        };
        let register = |app| (format!("PUT /v1/apps/{}", owner(app)), json!({"queue": queue}));
        cluster.call_each(apps, register).await?;

        let container = |number| json!({"id": format!("c{number}"), "app": owner(number), "resources": room_for(1)});
        let join = |number| {
            let containers = (number * per_node..(number + 1) * per_node).map(container);
            heartbeat(number, per_node, containers.collect())
        };
        cluster.call_each(cluster.nodes, join).await?;
        Ok(cluster)
    }

    pub fn scaled(&self, count: usize) -> usize {
        count / self.shrink
    }

    /// Declares `queues` beside the leaves that every load has.
    pub async fn configure(&self, mut queues: Map<String, Value>) -> Result<()> {
        for leaf in ["root.main", "root.hog", "root.small"] {
            queues.entry(leaf).or_insert(json!({}));
        }
        self.service.call("PUT /v1/config", json!({"queues": queues})).await.map(drop)
    }

    /// Makes those who wait starve after a second, and not after the default minute.
    pub async fn starve_soon(&self) -> Result<()> {
        self.configure(Map::from_iter([("root".into(), json!({"fair_share_timeout": "1s"}))])).await
    }

    /// Makes `count` calls on several connections. `call` gives the method and path, and the body.
    pub async fn call_each(
        &self,
        count: usize,
        call: impl Fn(usize) -> (String, Value),
    ) -> Result<()> {
        let send = async |connection: &mut Connection, number| {
            let (call, body) = call(number);
            connection.call(&request(&call, &body.to_string())).await.map(drop)
        };
        in_parallel(self.service.address, count, send).await.map(drop)
    }
}

/// The first heartbeat of a node that has room for `slots` containers.
pub fn heartbeat(number: usize, slots: usize, containers: Value) -> (String, Value) {
    let labels = json!({"zone": zone(number)});
    let report = json!({"capacity": room_for(slots), "labels": labels, "containers": containers});
    (format!("POST /v1/nodes/{}/heartbeat", node(number)), report)
}

fn room_for(containers: usize) -> Value {
    json!({"memory_mb": containers * MEGABYTES_PER_CONTAINER, "vcores": containers})
}

//! A simulated node, which is full when it joins.

use std::net::SocketAddr;

use anyhow::Result;
use serde_json::{Value, json};

use crate::http::{Connection, in_parallel, request};
use evenhand::internals::Orders;
use evenhand::internals::{Span, Time};

pub const CONTAINERS_PER_NODE: usize = 50;
pub const NO_ORDERS: &[u8] = br#"{"start":[],"warn":[],"kill":[]}"#;
const MEGABYTES_PER_VCORE: usize = 2_048;

pub fn size(vcores: usize) -> Value {
    json!({"memory_mb": MEGABYTES_PER_VCORE * vcores, "vcores": vcores})
}

pub fn app(number: usize) -> String {
    format!("application_1767225600_{number:05}")
}

/// An app's containers are all of one size.
pub fn vcores_of(app: usize) -> usize {
    1 + app % 3
}

pub struct Node {
    call: String,
    /// The fields of a heartbeat that never change.
    description: String,
    seq: u64,
    /// Each container's JSON, as a heartbeat lists it.
    containers: Vec<String>,
    /// `containers` joined by commas. Most heartbeats change nothing, and then cost only a copy.
    listing: String,
    pub random: fastrand::Rng,
}

fn listed(id: impl std::fmt::Display) -> String {
    format!(r#"{{"id":"{id}"}}"#)
}

impl Node {
    /// Registers nodes whose containers belong to any of the first `apps`.
    pub async fn join_all(service: SocketAddr, nodes: usize, apps: usize) -> Result<Vec<Self>> {
        in_parallel(service, nodes, async |connection, number| {
            Self::join(connection, number, apps).await
        })
        .await
    }

    async fn join(connection: &mut Connection, number: usize, apps: usize) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(number as u64);
        let now = Time::from_millis(jiff::Timestamp::now().as_millisecond());
        let mut containers = Vec::new();
        let mut adopted = Vec::new();
        let mut vcores = 0;
        for _ in 0..CONTAINERS_PER_NODE {
            let id = uuid::Uuid::from_u128(random.u128(..));
            let owner = random.usize(..apps);
            vcores += vcores_of(owner);
            containers.push(listed(id));
            adopted.push(json!({
                "id": id,
                "app": app(owner),
                "resources": size(vcores_of(owner)),
                "started_at": now + Span::seconds(-random.i64(1..86_400)),
            }));
        }
        let rack = number / 40;
        let capacity = size(vcores);
        let mut node = Self {
            call: format!("POST /v1/nodes/host-{number}:8041/heartbeat"),
            description: format!(r#""rack":"rack-{rack}","capacity":{capacity},"boot":"first""#),
            seq: 0,
            containers,
            listing: adopted.iter().map(Value::to_string).collect::<Vec<_>>().join(","),
            random,
        };
        connection.call(&node.heartbeat()).await?;
        node.relist();
        Ok(node)
    }

    pub fn heartbeat(&mut self) -> Vec<u8> {
        self.seq += 1;
        let Self { call, description, seq, listing, .. } = self;
        request(call, &format!(r#"{{{description},"seq":{seq},"containers":[{listing}]}}"#))
    }

    /// A warned container holds on until it is killed.
    pub fn follow_orders(&mut self, reply: &[u8]) -> Result<()> {
        if reply != NO_ORDERS {
            let Orders { start, kill, .. } = serde_json::from_slice(reply)?;
            for killed in kill.iter().map(|order| listed(&order.id)) {
                self.containers.retain(|container| *container != killed);
            }
            self.containers.extend(start.iter().map(|order| listed(&order.id)));
            self.relist();
        }
        Ok(())
    }

    pub fn end_a_container(&mut self) {
        if let Some(position) = self.random.choice(0..self.containers.len()) {
            self.containers.remove(position);
            self.relist();
        }
    }

    pub fn running(&self) -> usize {
        self.containers.len()
    }

    fn relist(&mut self) {
        self.listing = self.containers.join(",");
    }
}

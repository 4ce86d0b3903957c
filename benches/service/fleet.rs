//! A large, full cluster in which containers come and go, and urgent work preempts.
//!
//! The load is open: each heartbeat is due at a time fixed beforehand, and its delay counts from
//! then, even if the node was still waiting for the answer to the one before.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::{Map, json};
use tokio::time::{Instant, sleep_until};

use crate::http::{Connection, in_parallel, request};
use crate::node::{CONTAINERS_PER_NODE, Node, app, size, vcores_of};
use crate::process::Process;
use crate::quantile;

const NODES: usize = 10_000;
const APPS: usize = 5_000;
const LEAVES: usize = 100;
/// How many apps have more to run, and take whatever room comes free.
const WAITING_APPS: usize = 500;
const EXITS_PER_SECOND: usize = 500;
/// Each second a new app asks for this many containers, too large for the room that an exit leaves.
const URGENT_UNITS: usize = 10;
const URGENT_VCORES: usize = 8;

const SECOND: Duration = Duration::from_secs(1);
/// Seconds in which the nodes connect and the first victims' grace runs out. They are not measured.
const WARM_UP: u32 = 5;

pub struct Fleet(Vec<Node>);

fn leaf(app: usize) -> String {
    format!("root.org{}.team{}", app % LEAVES / 10, app % 10)
}

impl Fleet {
    pub async fn join(service: &Process) -> Result<Self> {
        let mut queues: Map<_, _> = (0..LEAVES).map(|app| (leaf(app), json!({}))).collect();
        queues.insert("root".into(), json!({"fair_share_timeout": "never", "grace": "2s"}));
        queues.insert("root.urgent".into(), json!({"fair_share_timeout": "0s"}));
        service.call("PUT /v1/config", json!({"queues": queues})).await?;

        let register = async |connection: &mut Connection, number| {
            let spec = json!({"queue": leaf(number)}).to_string();
            connection
                .call(&request(&format!("PUT /v1/apps/{}", app(number)), &spec))
                .await
                .map(drop)
        };
        let ask_for_more = async |connection: &mut Connection, number| {
            let call = format!("PUT /v1/apps/{}/requests/more", app(number));
            let ask = json!({"resources": size(vcores_of(number)), "count": 10_000});
            connection.call(&request(&call, &ask.to_string())).await.map(drop)
        };
        in_parallel(service.address, APPS, register).await?;
        let agents = Node::join_all(service.address, NODES, APPS).await?;
        in_parallel(service.address, WAITING_APPS, ask_for_more).await?;
        Ok(Self(agents))
    }

    pub async fn run(self, service: &Process, seconds: u32) -> Result<()> {
        let start = Instant::now() + SECOND / 10;
        let nodes = self.0.into_iter().zip(0..).map(|(agent, number)| {
            let first = start + SECOND * number / NODES as u32;
            let node = tokio::spawn(send_heartbeats(agent, service.address, first, seconds));
            async { node.await? }
        });
        let measuring = async {
            sleep_until(start + SECOND * WARM_UP).await;
            let before = Counts::of(service).await?;
            sleep_until(start + SECOND * (WARM_UP + seconds)).await;
            anyhow::Ok((before, Counts::of(service).await?))
        };
        let (nodes, (), (before, after)) = tokio::try_join!(
            try_join_all(nodes),
            submit_urgent_apps(service, start, seconds),
            measuring
        )?;

        let running: usize = nodes.iter().map(|(agent, _)| agent.running()).sum();
        let delays = || nodes.iter().flat_map(|(_, delays)| delays).copied();
        let [p50, p99, longest] = [0.5, 0.99, 1.0].map(|fraction| quantile(delays(), fraction));
        let last = nodes.iter().filter_map(|(_, delays)| delays.last().copied());
        let elapsed = (after.at - before.at).as_secs_f64();
        println!(
            "| {NODES} nodes for {seconds} s, from {} to {running} containers, with {:.0} events \
             and {:.0} kills a second | median {p50:.1?}, p99 {p99:.0?}, longest {longest:.0?}, \
             median in the last second {:.1?}; {:.2} cores; {:.0} ms a cycle; peak {} MB | | |",
            NODES * CONTAINERS_PER_NODE,
            (after.events - before.events) as f64 / elapsed,
            (after.killed - before.killed) / elapsed,
            quantile(last, 0.5),
            (after.cpu_time - before.cpu_time).as_secs_f64() / elapsed,
            1e3 * (after.cycle_seconds - before.cycle_seconds) / (after.cycles - before.cycles),
            service.peak_megabytes()?,
        );
        ensure!(after.killed > before.killed, "nothing was preempted");
        Ok(())
    }
}

/// Sends one node's heartbeats on a connection of its own. Returns the delay of each measured one.
async fn send_heartbeats(
    mut agent: Node,
    service: SocketAddr,
    first: Instant,
    seconds: u32,
) -> Result<(Node, Vec<Duration>)> {
    sleep_until(first).await;
    let mut connection = Connection::open(service).await?;
    let mut delays = Vec::new();
    for second in 0..WARM_UP + seconds {
        let due = first + SECOND * second;
        sleep_until(due).await;
        if agent.random.usize(..NODES) < EXITS_PER_SECOND {
            agent.end_a_container();
        }
        let reply = connection.call(&agent.heartbeat()).await?;
        delays.extend((second >= WARM_UP).then(|| due.elapsed()));
        agent.follow_orders(reply)?;
    }
    // Hanging up would give the service work to do while other nodes are still measured.
    sleep_until(first + SECOND * (WARM_UP + seconds)).await;
    Ok((agent, delays))
}

async fn submit_urgent_apps(service: &Process, start: Instant, seconds: u32) -> Result<()> {
    let ask = json!({"resources": size(URGENT_VCORES), "count": URGENT_UNITS});
    let submission = json!({"app": {"queue": "root.urgent"}, "requests": {"main": ask}});
    for second in 0..WARM_UP + seconds {
        sleep_until(start + SECOND * second).await;
        service.call("POST /v1/apps", &submission).await?;
    }
    Ok(())
}

/// What the service has done since its start.
struct Counts {
    at: Instant,
    cpu_time: Duration,
    events: u64,
    killed: f64,
    cycles: f64,
    cycle_seconds: f64,
}

impl Counts {
    async fn of(service: &Process) -> Result<Self> {
        Ok(Self {
            at: Instant::now(),
            cpu_time: service.cpu_time()?,
            events: service.logged().await?,
            killed: service.metric(|name| name.contains(r#"outcome="killed""#)).await?,
            cycles: service.metric(|name| name == "evenhand_cycle_seconds_count").await?,
            cycle_seconds: service.metric(|name| name == "evenhand_cycle_seconds_sum").await?,
        })
    }
}

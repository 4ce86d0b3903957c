//! The Prometheus endpoint: the writer's counters, and gauges that are read from the state.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::http::header;
use axum::response::Response;
use prometheus_client::encoding::text;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::api::{MirrorStatus, QueueView};
use crate::audit::gang_counts::GangCounts;
use crate::cluster::{Cluster, Portion, Seq, Time, Totals};
use crate::server::http::error::Reply;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::{InstanceRole, Service};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// A scrape matters most when the database hangs, so it does not wait long for it.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(2);

/// Scrape the metrics
///
/// For Prometheus. The gauges are read from the state as it is now.
#[utoipa::path(get, path = "/metrics", tag = tag::OPERATE, responses(
    (status = 200, description = "The metrics.", body = String, content_type = "application/openmetrics-text"),
))]
pub async fn metrics(reads: Reads) -> Reply<Response> {
    // The log is read before the state, so that a commit in between does not look like lag.
    let last_seq = last_seq(&reads.service).await;
    let place = reads.service.lanes.metrics.admit(&reads.reader)?;
    reads
        .answer(place, async move |service| {
            let cluster = service.cluster()?;
            let mut scrape = Scrape::default();
            service.metrics.register(&mut scrape.0);
            scrape.instance(service.role(), last_seq, &cluster);
            scrape.gangs(&cluster);
            service.mirror_status().iter().for_each(|status| scrape.mirror(status));
            let body = scrape.queues(&cluster, service.now(&cluster)).encode();
            Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], body))
        })
        .await
}

/// The `seq` of the log's last event, or `None` if the database does not answer.
async fn last_seq(service: &Service) -> Option<Seq> {
    let head = tokio::time::timeout(DATABASE_TIMEOUT, service.store.head()).await;
    Some(head.ok()?.ok()?.seq)
}

type Gauges<const LABELS: usize> = Family<[(&'static str, String); LABELS], Gauge<f64, AtomicU64>>;

/// The registry is made anew for each scrape, so that a removed queue leaves no series behind.
pub struct Scrape(Registry);

impl Default for Scrape {
    fn default() -> Self {
        Self(Registry::with_prefix("evenhand"))
    }
}

impl Scrape {
    fn gauge(&mut self, name: &str, about: &str, value: u64) {
        self.0.register(name, about, ConstGauge::new(value as i64));
    }

    fn gauges<const LABELS: usize>(&mut self, name: &str, about: &str) -> Gauges<LABELS> {
        let gauges = Gauges::default();
        self.0.register(name, about, gauges.clone());
        gauges
    }

    pub fn instance(&mut self, role: InstanceRole, last_seq: Option<Seq>, cluster: &Cluster) {
        self.gauge(
            "leader",
            "1 on the leader, 0 on a standby",
            (role == InstanceRole::Leader).into(),
        );
        self.gauge("database_up", "Whether the log could be read", last_seq.is_some().into());
        self.gauge("seq", "The last event that this instance has applied", cluster.seq);
        if let Some(last) = last_seq {
            let about = "Events in the log that this instance has yet to apply";
            self.gauge("follower_lag_events", about, last.saturating_sub(cluster.seq));
        }
        self.gauge("nodes", "Live nodes", cluster.nodes.len() as u64);
        let unresponsive = cluster.nodes.iter().filter(|(_, node)| node.unresponsive).count();
        self.gauge(
            "nodes_unresponsive",
            "Live nodes that miss their heartbeats",
            unresponsive as u64,
        );
        let draining = cluster.cordons.values().filter(|it| it.cordon.drain).count();
        self.gauge("nodes_cordoned", "Nodes out of use, live or not", cluster.cordons.len() as u64);
        self.gauge("nodes_draining", "Cordoned nodes that are drained too", draining as u64);
        let reserved = cluster.nodes.iter().filter(|(_, node)| node.reserved_for.is_some()).count();
        self.gauge("nodes_reserved", "Nodes kept for a request or a gang", reserved as u64);
        let reservations = cluster.reservations.len() as u64;
        self.gauge("reservations", "Requests and gangs that nodes are kept for", reservations);
    }

    fn gangs(&mut self, cluster: &Cluster) {
        let gangs = self.gauges("gangs", "The gangs of unfinished apps, by their state");
        let GangCounts { pending, running, stopping } = GangCounts::of(cluster);
        for (state, count) in [("pending", pending), ("running", running), ("stopping", stopping)] {
            gangs.get_or_create(&[("state", state.into())]).set(count.into());
        }
    }

    fn mirror(&mut self, status: &MirrorStatus) {
        self.gauge("mirror_up", "Whether the last poll succeeded", (!status.stale).into());
        self.gauge("mirror_age_seconds", "How old the picture is", status.age_seconds as u64);
        self.gauge(
            "mirror_gaps",
            "Kinds of thing that the picture lacks",
            status.gaps.len() as u64,
        );
    }

    fn queues(mut self, cluster: &Cluster, now: Time) -> Self {
        let usage = self.gauges("queue_usage", "What the containers below a queue hold");
        let pending = self.gauges("queue_pending", "What the pending units below a queue ask for");
        let fair = self.gauges("queue_fair_share", "The share that decisions use");
        let min = self.gauges("queue_min_share", "What a queue is guaranteed while active");
        let starved = self.gauges("queue_starved", "Whether a clock has reached its timeout");
        let clock = self.gauges("queue_starvation_seconds", "How long its oldest clock has run");

        for queue in QueueView::list(cluster, cluster.index.queues.values().copied(), now) {
            let name = || ("queue", queue.name.to_string());
            let by_resource = |gauges: &Gauges<2>, amounts: &Portion| {
                for (resource, amount) in amounts {
                    gauges
                        .get_or_create(&[name(), ("resource", resource.to_string())])
                        .set(*amount);
                }
            };
            by_resource(&usage, &fractional(&queue.usage));
            by_resource(&pending, &fractional(&queue.pending));
            by_resource(&fair, &queue.fair_share);
            by_resource(&min, &queue.min_share);
            let since = queue.clocks.fair_share.into_iter().chain(queue.clocks.min_share).min();
            clock.get_or_create(&[name()]).set(since.map_or(0.0, |it| (now - it).as_seconds()));
            starved.get_or_create(&[name()]).set(f64::from(queue.starved));
        }
        self
    }

    pub fn encode(self) -> String {
        let mut body = String::new();
        text::encode(&mut body, &self.0).expect("writing to a string does not fail");
        body
    }
}

fn fractional(totals: &Totals) -> Portion {
    totals.iter().map(|(name, amount)| (name.clone(), *amount as f64)).collect()
}

//! What the writer counts and times. Only what this instance has committed is counted, so a
//! replay counts nothing twice.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::cluster::{
    Cluster, EndCause, EndedContainer, Fact, Outcome, Preemption, ReasonKind, Words,
};

type Labels = [(&'static str, String); 2];

pub struct Metrics {
    preemptions: Family<Labels, Counter>,
    lost_work: Family<Labels, Counter<f64, AtomicU64>>,
    claim_to_grant: Histogram,
    cycle: Histogram,
    commit: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let metrics = Self {
            preemptions: Family::default(),
            lost_work: Family::default(),
            claim_to_grant: Histogram::new(exponential_buckets(0.5, 2.0, 14)),
            cycle: Histogram::new(exponential_buckets(0.0005, 2.0, 15)),
            commit: Histogram::new(exponential_buckets(0.0005, 2.0, 15)),
        };
        // `increase` misses the first step of a series that did not start at zero.
        for &kind in ReasonKind::ALL {
            Outcome::ALL.iter().for_each(|&outcome| _ = metrics.preemptions(kind, outcome));
        }
        metrics
    }
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        let about = "Preemptions that reached each outcome";
        registry.register("preemptions", about, self.preemptions.clone());
        let about = "What preempted containers held, times the seconds that they had run";
        registry.register("lost_resource_seconds", about, self.lost_work.clone());
        for (name, about, histogram) in [
            ("claim_to_grant_seconds", "From a preemption to its grant", &self.claim_to_grant),
            ("cycle_seconds", "Deciding one cycle", &self.cycle),
            ("commit_seconds", "Making one batch of events durable", &self.commit),
        ] {
            registry.register(name, about, histogram.clone());
        }
    }

    pub(super) fn cycled(&self, took: Duration) {
        self.cycle.observe(took.as_secs_f64());
    }

    /// Counts what a batch did to the state `before` it.
    pub(super) fn committed(&self, before: &Cluster, facts: &[Fact], took: Duration) {
        self.commit.observe(took.as_secs_f64());
        let mut latest = BTreeMap::new();
        for fact in facts {
            match fact {
                Fact::Preemption(record) => _ = latest.insert(record.id, record),
                Fact::Container(ended) => self.count_lost_work(ended),
                _ => {}
            }
        }
        let mut granted_claims = BTreeSet::new();
        for record in latest.into_values() {
            for step in record.history.iter().filter(|step| step.seq > before.seq) {
                self.preemptions(record.reason.kind, step.outcome).inc();
            }
            if let Some(wait) = newly_granted_after(before, record)
                && granted_claims.insert(record.claim)
            {
                self.claim_to_grant.observe(wait);
            }
        }
    }

    fn preemptions(&self, kind: ReasonKind, outcome: Outcome) -> Counter {
        let labels = [("reason", kind.to_string()), ("outcome", outcome.to_string())];
        self.preemptions.get_or_create_owned(&labels)
    }

    fn count_lost_work(&self, ended: &EndedContainer) {
        // One that exits with 0 has done its work, whatever it had been told.
        let was_cut_short = ended.cause == EndCause::Preempted && ended.exit_code != Some(0);
        let Some(queue) = ended.queue.as_ref().filter(|_| was_cut_short) else { return };
        let seconds = (ended.ended_at - ended.started_at).as_seconds();
        for (resource, amount) in ended.resources.iter() {
            let labels = [("queue", queue.to_string()), ("resource", resource.to_string())];
            self.lost_work.get_or_create(&labels).inc_by(amount as f64 * seconds);
        }
    }
}

/// The seconds from the claim to its grant, unless it has none or had it already.
fn newly_granted_after(before: &Cluster, record: &Preemption) -> Option<f64> {
    let earlier = before.preemptions.get(&record.id).and_then(|it| it.claimant.granted_at);
    let granted_at = record.claimant.granted_at.filter(|_| earlier.is_none())?;
    Some((granted_at - record.decided_at).as_seconds())
}

//! What the writer counts and times. Only what this instance has committed is counted, so a
//! replay counts nothing twice.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::write::WriteOp;
use crate::cluster::{
    AuditRow, Cluster, EndCause, EndedContainer, Outcome, Preemption, ReasonKind, WordEnum,
};

type Labels = [(&'static str, String); 2];
type LostWork = Family<Vec<(&'static str, String)>, Counter<f64, AtomicU64>>;

/// The causes that stop a container without a preemption or a drain.
const STOPS: [EndCause; 2] = [EndCause::TimeLimit, EndCause::Gang];

pub struct Metrics {
    preemptions: Family<Labels, Counter>,
    advice: Counter,
    drained: Counter,
    lost_work: LostWork,
    drained_work: LostWork,
    stopped: Family<[(&'static str, String); 1], Counter>,
    stopped_work: LostWork,
    claim_to_grant: Histogram,
    gang_claim_to_grant: Histogram,
    cycle: Histogram,
    commit: Histogram,
    failed_cycles: Counter,
    last_cycle_failed: Gauge,
    failed_writes: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let metrics = Self {
            preemptions: Family::default(),
            advice: Counter::default(),
            drained: Counter::default(),
            lost_work: Family::default(),
            drained_work: Family::default(),
            claim_to_grant: Histogram::new(exponential_buckets(0.5, 2.0, 14)),
            gang_claim_to_grant: Histogram::new(exponential_buckets(0.5, 2.0, 14)),
            stopped: Family::default(),
            stopped_work: Family::default(),
            cycle: Histogram::new(exponential_buckets(0.0005, 2.0, 15)),
            commit: Histogram::new(exponential_buckets(0.0005, 2.0, 15)),
            failed_cycles: Counter::default(),
            last_cycle_failed: Gauge::default(),
            failed_writes: Counter::default(),
        };
        // `increase` misses the first step of a series that did not start at zero.
        for &kind in ReasonKind::ALL {
            Outcome::ALL.iter().for_each(|&outcome| _ = metrics.preemptions(kind, outcome));
        }
        STOPS.iter().for_each(|&cause| _ = metrics.stopped(cause));
        metrics
    }
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        let about = "Preemptions that reached each outcome";
        registry.register("preemptions", about, self.preemptions.clone());
        let about = "What preempted containers held, times the seconds of their unsaved work";
        registry.register("lost_resource_seconds", about, self.lost_work.clone());
        let about = "Claims that were only recorded, under observe_only";
        registry.register("advice", about, self.advice.clone());
        registry.register("drained_containers", "Those that a drain ended", self.drained.clone());
        let about = "What drained containers held, times the seconds of their unsaved work";
        registry.register("drained_resource_seconds", about, self.drained_work.clone());
        let about = "Those that ended at their time limit, or with their gang";
        registry.register("stopped_containers", about, self.stopped.clone());
        let about = "What those containers held, times the seconds of their unsaved work";
        registry.register("stopped_resource_seconds", about, self.stopped_work.clone());
        let about = "Cycles that panicked, or whose rows the database refused";
        registry.register("failed_cycles", about, self.failed_cycles.clone());
        let about = "Whether the last cycle was one of those";
        registry.register("last_cycle_failed", about, self.last_cycle_failed.clone());
        let about = "Writes that panicked, or whose rows the database refused";
        registry.register("failed_writes", about, self.failed_writes.clone());
        for (name, about, histogram) in [
            ("claim_to_grant_seconds", "From a preemption to its grant", &self.claim_to_grant),
            ("gang_claim_to_grant_seconds", "The same, for gangs", &self.gang_claim_to_grant),
            ("cycle_seconds", "Deciding one cycle", &self.cycle),
            ("commit_seconds", "Making one batch of events durable", &self.commit),
        ] {
            registry.register(name, about, histogram.clone());
        }
    }

    pub(super) fn cycled(&self, took: Duration) {
        self.cycle.observe(took.as_secs_f64());
    }

    pub(super) fn answered(&self, op: &WriteOp, is_fault: bool) {
        if let WriteOp::Cycle = op {
            self.failed_cycles.inc_by(is_fault.into());
            self.last_cycle_failed.set(is_fault.into());
        } else if is_fault {
            self.failed_writes.inc();
        }
    }

    /// Clears the failure of the last cycle, since a standby runs no cycle that could.
    pub(super) fn became_standby(&self) {
        self.last_cycle_failed.set(0);
    }

    pub fn last_cycle_failed(&self) -> bool {
        self.last_cycle_failed.get() != 0
    }

    /// Counts what a batch did to the state `before` it.
    pub(super) fn committed(
        &self,
        before: &Cluster,
        audit_rows: &[AuditRow],
        advised: u64,
        took: Duration,
    ) {
        self.commit.observe(took.as_secs_f64());
        self.advice.inc_by(advised);
        let mut latest = BTreeMap::new();
        for audit_row in audit_rows {
            match audit_row {
                AuditRow::Preemption(record) => _ = latest.insert(record.id, record),
                AuditRow::Container(ended) => self.count_end(ended),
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
                if record.claimant.members.is_some() {
                    self.gang_claim_to_grant.observe(wait);
                }
            }
        }
    }

    fn preemptions(&self, kind: ReasonKind, outcome: Outcome) -> Counter {
        let labels = [("reason", kind.to_string()), ("outcome", outcome.to_string())];
        self.preemptions.get_or_create_owned(&labels)
    }

    fn stopped(&self, cause: EndCause) -> Counter {
        self.stopped.get_or_create_owned(&[("cause", cause.to_string())])
    }

    fn count_end(&self, ended: &EndedContainer) {
        let (lost, cause) = match ended.cause {
            EndCause::Preempted => (&self.lost_work, None),
            EndCause::Drained => {
                self.drained.inc();
                (&self.drained_work, None)
            }
            cause if STOPS.contains(&cause) => {
                self.stopped(cause).inc();
                (&self.stopped_work, Some(("cause", cause.to_string())))
            }
            _ => return,
        };
        let (Some(queue), Some(time)) = (&ended.queue, ended.lost()) else { return };
        for (resource, amount) in ended.resources.iter() {
            let labels = [("queue", queue.to_string()), ("resource", resource.to_string())];
            let labels = cause.clone().into_iter().chain(labels).collect();
            lost.get_or_create(&labels).inc_by(amount as f64 * time.as_seconds());
        }
    }
}

/// The seconds from the claim to its grant, if it was granted after the state `before`.
fn newly_granted_after(before: &Cluster, record: &Preemption) -> Option<f64> {
    let earlier = before.preemptions.get(&record.id).and_then(|it| it.claimant.granted_at);
    let granted_at = record.claimant.granted_at.filter(|_| earlier.is_none())?;
    Some((granted_at - record.decided_at).as_seconds())
}

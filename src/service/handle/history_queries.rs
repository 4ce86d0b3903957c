//! History queries: reads of a past state, and dry runs.
//!
//! Each may rebuild a whole state, so it is called in its reader's turn in a history lane. The writer
//! shares nothing with them.

use std::sync::Arc;

use uuid::Uuid;

use super::Service;
use crate::api::At;
use crate::cluster::{Cluster, ConflictKind, Event, Plan, Refusal, Time, Transaction};
use crate::explain::{DryRunInput, QueueChange};
use crate::service::ids::random_ids;
use crate::service::{InstanceRole, ServiceError};

/// A state, and the time at which it is looked at.
#[derive(Clone)]
pub struct Moment {
    pub cluster: Arc<Cluster>,
    pub now: Time,
    pub is_past: bool,
}

impl Service {
    /// The state at a moment of the log, or now.
    pub async fn moment(&self, at: Option<At>) -> Result<Moment, ServiceError> {
        let latest = self.cluster()?;
        let now = self.now(&latest);
        let ahead = |why: String| Err(Refusal::invalid("at", why).into());
        let (seq, time) = match at {
            None => return Ok(Moment { cluster: latest, now, is_past: false }),
            Some(At::Seq(seq)) if seq > latest.seq => {
                return ahead(format!("the log ends at event {}", latest.seq));
            }
            Some(At::Time(time)) if time > now => {
                return ahead(format!("{time} has not come yet; it is {now}"));
            }
            Some(At::Seq(seq)) => (seq, None),
            Some(At::Time(time)) => (self.store.seq_at(time).await?, Some(time)),
        };
        // The pages of one list, and the calls of one investigation, ask for the same state in a
        // row.
        let known = [Some(latest), self.last_rewound.borrow().clone()]
            .into_iter()
            .flatten()
            .find(|it| it.seq == seq);
        let cluster = match known {
            Some(cluster) => cluster,
            None => {
                // The cached state is dropped first, so that there are not two past states at once.
                self.last_rewound.send_replace(None);
                let cluster = Arc::new(self.store.state_at(seq).await?.cluster);
                self.last_rewound.send_replace(Some(cluster.clone()));
                cluster
            }
        };
        Ok(Moment { now: time.unwrap_or(cluster.now), cluster, is_past: true })
    }

    /// The plan that a cycle would make, and what it would do to each queue. Nothing is changed.
    pub async fn dry_run(
        &self,
        at: Option<At>,
        mut supposed: DryRunInput,
    ) -> Result<(Plan, Vec<QueueChange>), ServiceError> {
        let Moment { mut cluster, now, is_past } = self.moment(at).await?;
        self.check_not_finished(&cluster, &supposed).await?;
        if !is_past && self.role() == InstanceRole::Leader && !self.is_mirror() {
            self.prepare_cycle(&mut Transaction::new(Arc::make_mut(&mut cluster), now));
            supposed.silent = self.liveness.silent(&cluster, now);
        }
        Ok(crate::explain::what_if(&cluster, now, supposed, &mut random_ids())?)
    }

    /// A dry run in place of the cycle that decided a preemption. No `at` names that moment: the
    /// cycle's time includes its events, and the event before it has an earlier time.
    pub async fn dry_run_before(
        &self,
        preemption: Uuid,
        mut supposed: DryRunInput,
    ) -> Result<(Plan, Vec<QueueChange>), ServiceError> {
        let unknown = || Refusal::unknown("preemption", preemption.to_string());
        let record = self.store.preemption(preemption).await?.ok_or_else(unknown)?;
        let cycle = self.store.cycle_around(record.seq).await?;
        let cluster = &cycle.before.cluster;
        self.check_not_finished(cluster, &supposed).await?;
        for entry in &cycle.entries {
            if let Event::NodeRemoved(removed) = entry.event()? {
                supposed.silent.push(removed.node);
            }
        }
        Ok(crate::explain::what_if(cluster, record.decided_at, supposed, &mut random_ids())?)
    }

    /// Refuses the id of a finished app. That app has left the state, so the dry run would take its
    /// id for a new one.
    async fn check_not_finished(
        &self,
        cluster: &Cluster,
        supposed: &DryRunInput,
    ) -> Result<(), ServiceError> {
        for (index, request) in supposed.requests.iter().enumerate() {
            if let Some(app) = request.app.as_ref().filter(|app| cluster.app_key(app).is_none())
                && self.store.past_app(app, cluster.seq).await?.is_some()
            {
                let why = format!("{app} has finished, and its id cannot be used again");
                return Err(Refusal::conflict(
                    ConflictKind::AppFinished,
                    format!("requests[{index}].app"),
                    why,
                )
                .into());
            }
        }
        Ok(())
    }
}

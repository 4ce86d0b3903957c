//! A read-only mirror of a cluster that another scheduler runs. Each round looks at the cluster, and
//! reconciles our state with what it saw.

mod reconcile;
mod warnings;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use tokio::sync::watch;

pub use self::reconcile::{AppIds, MAX_SPENT_REQUESTS, Picture};
pub use self::warnings::Warnings;
use crate::cluster::Config;
use crate::planner;
use crate::service::{InstanceRole, Procedure, Service};

/// Starvation clocks keep running if a poll succeeds within this many periods of the last one, plus
/// a second for jitter.
const MAX_MISSED_PERIODS: u32 = 3;

/// The cluster that is mirrored.
pub trait Source {
    /// Returns the address that answered, and what it said.
    async fn look(&mut self, warnings: &mut Warnings)
    -> anyhow::Result<(String, Arc<dyn Picture>)>;
}

pub struct Mirror<S> {
    service: Arc<Service>,
    source: S,
    config: Arc<Config>,
    /// The pause between polls.
    period: Duration,
    /// When the last picture was logged, by a clock that also runs while the machine sleeps.
    seen_at: Option<SystemTime>,
}

impl<S: Source> Mirror<S> {
    /// Applies the configuration, so that the queues show even if the cluster cannot be reached.
    pub async fn new(
        service: Arc<Service>,
        source: S,
        config: Config,
        period: Duration,
    ) -> anyhow::Result<Self> {
        let config = Arc::new(config);
        if service.role() == InstanceRole::Leader {
            let config = config.clone();
            let change = Procedure::new(Vec::new(), move |tx, _| {
                reconcile::configure(tx, &config).map(drop)
            });
            service.adjust_mirror(change).await.context("--config cannot be applied")?;
        }
        Ok(Self { service, source, config, period, seen_at: None })
    }

    /// Polls for ever, and tells the operator when an outage begins, changes or ends.
    pub async fn run(mut self) {
        let mut outage = None;
        loop {
            match self.poll_once().await.map_err(|error| format!("{error:#}")) {
                Ok(()) if outage.take().is_some() => tracing::info!("the picture is fresh again"),
                Err(why) if outage.as_ref() != Some(&why) => {
                    tracing::warn!("the last picture stays: {why}");
                    self.service.note_outage(why.clone());
                    outage = Some(why);
                }
                _ => {}
            }
            tokio::time::sleep(self.period).await;
        }
    }

    async fn poll_once(&mut self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.service.role() == InstanceRole::Leader,
            "this instance does not poll, as it cannot write to its database now"
        );
        let since_last = self.seen_at.map(|at| at.elapsed().unwrap_or_default());
        let missed_too_much = since_last
            .is_none_or(|it| it > self.period * MAX_MISSED_PERIODS + Duration::from_secs(1));
        let mut warnings = Warnings::default();
        let (source, seen) = self.source.look(&mut warnings).await?;

        let config = self.config.clone();
        // The writer may run the procedure again, and only the warnings of its last run count.
        let (sender, last_run) = watch::channel(Warnings::default());
        let observation = Procedure::new(seen.apps(), move |tx, finished| {
            if missed_too_much {
                planner::stop_clocks(tx);
            }
            // An instance that has taken over may have another file than the one before it.
            let mut finished = finished.clone();
            finished.extend(reconcile::configure(tx, &config)?);
            let mut warnings = Warnings::default();
            reconcile::reconcile(tx, &*seen, &finished, &mut warnings)?;
            planner::keep_clocks(tx);
            sender.send_replace(warnings);
            Ok(())
        });
        self.service.observe(source, observation).await?;
        warnings.merge(&last_run.borrow());
        self.service.set_warnings(warnings.sentences());
        self.seen_at = Some(SystemTime::now());
        Ok(())
    }
}

//! Leader election: follow the log, win the lease, lead, and after any failure follow again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use tokio_util::sync::CancellationToken;

use super::Writer;
use crate::cluster::command::Command;
use crate::cluster::{Config, Seq};
use crate::service::InstanceRole;
use crate::store::{Acquisition, Lease, StoreError};

/// How often a standby reads new events and tries to acquire the lease.
const POLL: Duration = Duration::from_millis(200);

/// The settings that take effect when an instance becomes the leader.
pub struct LeaderOptions {
    advertise: Option<String>,
    /// The `--config` file, until the first time that this instance leads.
    file: Option<Config>,
    /// The file that had last been applied when this instance started.
    file_at_start: Option<Arc<Config>>,
}

impl LeaderOptions {
    pub fn new(advertise: Option<String>, file: Option<Config>) -> Self {
        Self { advertise, file, file_at_start: None }
    }
}

impl Writer {
    /// Rebuilds the state, and then leads or follows until `stop`. An error at the start ends it.
    /// Later ones are ridden out, unless the log itself is at fault.
    pub async fn run(
        mut self,
        mut options: LeaderOptions,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let mut in_outage = false;
        while !stop.is_cancelled() {
            match self.poll_or_lead(&mut options, &stop).await {
                Ok(()) => in_outage = false,
                Err(error) if self.is_starting() || !is_transient(&error) => return Err(error),
                Err(error) => {
                    let was_leading = self.service.lease_status().is_ok();
                    if was_leading || !in_outage {
                        tracing::error!("writes are refused until this is over: {error}");
                    }
                    in_outage = true;
                    self.stand_by(None);
                }
            }
            stop.run_until_cancelled(tokio::time::sleep(POLL)).await;
        }
        Ok(())
    }

    /// Runs one poll as a standby, or a whole term as the leader.
    async fn poll_or_lead(
        &mut self,
        options: &mut LeaderOptions,
        stop: &CancellationToken,
    ) -> anyhow::Result<()> {
        let won = stop.run_until_cancelled(self.try_to_lead(options)).await.transpose()?;
        let Some(mut lease) = won.flatten() else { return Ok(()) };
        self.service.grace.resume(self.committed.cluster.now);
        let before = &self.committed.cluster;
        let is_upgrade = before.seq > 0 && before.has_outdated_defaults();
        self.apply_config_file(&mut lease, options).await?;
        self.commit_own(&mut lease, Command::AdoptDefaults).await??;
        if is_upgrade {
            tracing::warn!(
                "this log was written under an earlier release's defaults. From event {} on it has \
                 this release's; CHANGELOG.md says what they are, and how to keep the old ones",
                self.committed.cluster.config_version,
            );
        }
        if !self.is_starting() {
            tracing::info!("leading from event {}", self.committed.head.seq);
        }
        Ok(self.lead(lease, stop).await?)
    }

    /// Returns the lease if it was free, with the state at the very end of the log.
    async fn try_to_lead(
        &mut self,
        options: &mut LeaderOptions,
    ) -> Result<Option<Lease>, StoreError> {
        if self.is_starting() {
            self.service.check_log_is_own().await?;
            self.committed = self.service.store.backfill().await?;
            options.file_at_start.clone_from(&self.committed.cluster.config_file);
        } else {
            self.catch_up().await?;
        }
        match self.service.store.try_acquire_lease(options.advertise.as_deref()).await? {
            Acquisition::Won(mut lease) => {
                // The log may have been empty at the start.
                lease.keep_during(self.service.check_log_is_own()).await??;
                lease.keep_during(self.catch_up()).await??;
                if lease.head().await? != self.committed.head {
                    return Err(rewound(self.committed.head.seq));
                }
                Ok(Some(lease))
            }
            Acquisition::Lost(leader) => {
                if self.is_starting() {
                    tracing::info!("standing by: another instance leads");
                }
                // The holder may be a session of this very instance that has yet to lapse.
                let leader = leader.filter(|url| Some(url) != options.advertise.as_ref());
                self.stand_by(leader.map(Arc::from));
                Ok(None)
            }
        }
    }

    async fn catch_up(&mut self) -> Result<(), StoreError> {
        let mut replay = self.committed.clone();
        self.service.store.catch_up(&mut replay).await?;
        self.committed = replay;
        Ok(())
    }

    /// Applies `--config`, unless an instance that started later has applied its own. A file that
    /// is refused stops a start, but not a takeover.
    async fn apply_config_file(
        &mut self,
        lease: &mut Lease,
        options: &mut LeaderOptions,
    ) -> anyhow::Result<()> {
        if let Some(config) = options.file.clone()
            && options.file_at_start == self.committed.cluster.config_file
        {
            match self.commit_own(lease, Command::ConfigureFromFile { config }).await? {
                Ok(()) => {}
                Err(why) if self.is_starting() => bail!("--config cannot be applied: {why}"),
                Err(why) => tracing::error!("--config cannot be applied: {why}"),
            }
        }
        options.file = None;
        Ok(())
    }

    fn is_starting(&self) -> bool {
        self.service.role() == InstanceRole::Starting
    }
}

fn is_transient(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(StoreError::Database(_)))
}

fn rewound(seq: Seq) -> StoreError {
    let why = "the database no longer holds it, as after a restore; start again to go on from what it holds";
    StoreError::Damaged { seq, why: why.into() }
}

//! The agent: a node that runs each container as a process.
//!
//! Each container has a supervisor, a process of its own that outlives the agent. All that the two
//! know is in the work directory, so that a new agent carries on where a crashed one stopped.

mod job;
mod launch;
pub mod machine;
mod processes;
mod supervisor;
mod tree;
mod warning;
pub mod work_dir;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use reqwest::StatusCode;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};
use uuid::Uuid;

use self::job::Job;
pub use self::launch::{Launch, WarnSignal};
use self::machine::Gpus;
use self::processes::Processes;
pub use self::supervisor::supervise;
use self::work_dir::WorkDir;
use crate::client::{self, Client};
use crate::cluster::command::{Heartbeat, Orders, StartOrder};
use crate::cluster::{Name, Span};
use crate::support::input::amounts::GPU;

const INTERVAL: Span = Span::seconds(1);
/// The service frees a name after ten missed heartbeats, so one that is held for longer is in use.
const NAME_TIMEOUT: Duration = Duration::from_secs(15);
/// Longer than it takes to give up connecting, which has the better message.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a stop waits for the killed to die, and then for the service to hear of it.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
const STOP_POLL: Duration = Duration::from_millis(20);

pub struct Agent {
    client: Client,
    node: Name,
    /// What every heartbeat says of the node, and the number of the last.
    description: Heartbeat,
    gpus: Gpus,
    work_dir: WorkDir,
    /// Each stays until the service has heard of its end.
    jobs: BTreeMap<Name, Job>,
    /// Rung when a supervisor has gone.
    bell: Arc<Notify>,
    /// The starts that failed last time, so that each is logged once.
    deferred: BTreeSet<Name>,
    standing: Standing,
}

/// What the service last said of this agent's right to the node's name.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Unheard,
    Accepted,
    Refused,
}

impl Agent {
    /// Takes over whatever an earlier agent left in `work_dir`.
    pub fn new(
        client: Client,
        node: Name,
        description: Heartbeat,
        gpus: Gpus,
        work_dir: WorkDir,
    ) -> anyhow::Result<Self> {
        let (bell, mut jobs) = (Arc::default(), BTreeMap::new());
        for folder in work_dir.folders()? {
            let job = Job::recover(folder, &bell)?;
            jobs.extend(job.map(|job| (job.id().clone(), job)));
        }
        let description = Heartbeat {
            interval: Some(INTERVAL),
            instance: Some(work_dir.instance()?),
            boot: Some(Uuid::new_v4().into()),
            ..description
        };
        let (deferred, standing) = (BTreeSet::new(), Standing::Unheard);
        Ok(Self { client, node, description, gpus, work_dir, jobs, bell, deferred, standing })
    }

    /// Fails if another agent has its name, or if the service turns it away at the start, which is a
    /// mistake in the flags. Later there may be work at stake, so it keeps trying.
    pub async fn serve(&mut self) -> anyhow::Result<()> {
        let (mut trouble, mut refused_since) = (None, None);
        loop {
            let answer = self.exchange(false, ANSWER_TIMEOUT).await;
            let is_refused = answer.as_ref().is_err_and(is_name_in_use);
            refused_since = is_refused.then(|| refused_since.unwrap_or_else(Instant::now));
            match (answer, refused_since) {
                (Ok(orders), _) => {
                    if trouble.take().is_some() || self.standing != Standing::Accepted {
                        self.work_dir.note_joined();
                        info!(node = %self.node, "the service has answered");
                    }
                    self.standing = Standing::Accepted;
                    if self.obey(orders) {
                        continue;
                    }
                }
                (Err(_), Some(since)) => self.contest_name(since).await?,
                (Err(error), None) if self.standing == Standing::Unheard && is_lasting(&error) => {
                    return Err(error);
                }
                (Err(error), None) => {
                    let text = error.to_string();
                    if trouble.as_ref() != Some(&text) {
                        warn!("{text}; trying again each second");
                    }
                    trouble = Some(text);
                }
            }
            _ = timeout(INTERVAL.into(), self.bell.notified()).await;
        }
    }

    /// An agent that has served before waits for its name, since the holder may be its own self from
    /// before a reboot, or a dead agent in a restored log. Once it gives up, its jobs are copies of
    /// requeued work, and get no warning that would have them overwrite a newer checkpoint.
    async fn contest_name(&mut self, refused_since: Instant) -> anyhow::Result<()> {
        let is_news = std::mem::replace(&mut self.standing, Standing::Refused) != Standing::Refused;
        if self.work_dir.has_joined() && refused_since.elapsed() < NAME_TIMEOUT {
            if is_news {
                let seconds = NAME_TIMEOUT.as_secs();
                warn!(node = %self.node, "another agent has this name; waiting {seconds} s for it");
            }
            return Ok(());
        }
        self.jobs.values_mut().for_each(Job::excuse);
        _ = timeout(STOP_TIMEOUT, self.until_idle(Job::kill)).await;
        bail!(
            "another agent is running as node {}; give this one a name of its own with --node, or \
             stop the other first (if it has just died, its name is free after 10 s)",
            self.node
        )
    }

    /// Warns every container, kills those that `grace` does not see out, and gives the node up.
    pub async fn stop(mut self, grace: impl Future<Output = ()>) {
        info!("stopping");
        tokio::select! {
            () = self.until_idle(Job::warn_of_stop) => {}
            () = grace => {}
        }
        _ = timeout(STOP_TIMEOUT, self.until_idle(Job::kill)).await;
        // A node that may be another agent's is not this one's to give up.
        let is_own = match self.standing {
            Standing::Accepted => true,
            Standing::Unheard => !self.jobs.is_empty(),
            Standing::Refused => false,
        };
        if is_own && let Err(error) = self.exchange(true, STOP_TIMEOUT).await {
            warn!("{error}; this node's work is requeued at its next start, or after node_timeout");
        }
    }

    async fn until_idle(&mut self, urge: impl Fn(&mut Job, &Processes)) {
        loop {
            self.jobs.values_mut().for_each(Job::poll);
            if self.running().next().is_none() {
                return;
            }
            let all = Processes::default();
            self.jobs.values_mut().for_each(|job| urge(job, &all));
            sleep(STOP_POLL).await;
        }
    }

    /// One heartbeat. The containers whose end it tells are forgotten once it is answered.
    async fn exchange(&mut self, leaving: bool, patience: Duration) -> anyhow::Result<Orders> {
        self.jobs.values_mut().for_each(Job::poll);
        *self.description.seq.get_or_insert(0) += 1;
        let report = Heartbeat {
            containers: self.running().map(Job::report).collect(),
            exited: self.jobs.values().filter_map(|job| job.exit().cloned()).collect(),
            leaving,
            ..self.description.clone()
        };
        let answer = timeout(patience, self.client.heartbeat(&self.node, &report));
        let orders = answer.await.map_err(|_| anyhow!("the service does not answer"))??;
        let ended = report.exited.iter().filter_map(|exit| self.jobs.remove(&exit.id));
        ended.for_each(Job::forget);
        Ok(orders)
    }

    /// Returns whether anything was started.
    fn obey(&mut self, Orders { start, warn: warnings, kill }: Orders) -> bool {
        let mut warnings: BTreeMap<_, _> =
            warnings.into_iter().map(|order| (order.id.clone(), order)).collect();
        let doomed: BTreeSet<_> = kill.into_iter().map(|order| order.id).collect();
        let all = Processes::default();
        for (id, job) in &mut self.jobs {
            match warnings.remove(id) {
                Some(warning) => job.warn(warning, &all),
                None if doomed.contains(id) => job.kill(&all),
                None => job.lift_warning(),
            }
        }

        let (before, deferred) = (self.jobs.len(), std::mem::take(&mut self.deferred));
        for order in start {
            let id = order.id.clone();
            // The fault is this node's and not the job's. The order comes again until it times out.
            if let Err(error) = self.start(order) {
                if !deferred.contains(&id) {
                    warn!(container = %id, "cannot start it yet: {error:#}");
                }
                self.deferred.insert(id);
            }
        }
        self.jobs.len() > before
    }

    fn start(&mut self, order: StartOrder) -> anyhow::Result<()> {
        if !self.jobs.contains_key(&order.id) {
            let taken = self.running().flat_map(Job::gpus).collect();
            let gpus = self.gpus.pick(order.resources.get(GPU), &taken);
            let gpus = gpus.context("too few GPUs are free")?;
            let job = Job::start(order, gpus, &self.work_dir, &self.bell)?;
            self.jobs.insert(job.id().clone(), job);
        }
        Ok(())
    }

    fn running(&self) -> impl Iterator<Item = &Job> {
        self.jobs.values().filter(|job| job.exit().is_none())
    }
}

fn is_name_in_use(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(client::Error::Refused { status, detail, .. })
        if *status == StatusCode::CONFLICT && detail.starts_with("instance:"))
}

fn is_lasting(error: &anyhow::Error) -> bool {
    error.downcast_ref::<client::Error>().is_some_and(|error| !error.is_transient())
}

//! The agent: a node that runs each container as a process.
//!
//! Each container has a supervisor, a process of its own that outlives the agent. All that the two
//! know is in the work directory, so that a new agent carries on where a crashed one stopped.

mod account;
mod checkpoint;
mod container;
mod container_dir;
mod environment;
mod exec;
mod gpus;
mod launch;
mod layout;
pub mod machine;
mod memory;
pub mod output;
mod permissions;
mod policy;
mod processes;
mod supervisor;
mod tree;
mod warning;
pub mod work_dir;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};
use uuid::Uuid;

use self::container::Container;
use self::container_dir::ContainerRecord;
pub use self::exec::{CANNOT_RUN, NOT_FOUND, REMARK, exec};
pub use self::gpus::Gpus;
pub use self::launch::{Launch, WarnSignal};
use self::output::Retention;
pub use self::policy::Policy;
use self::processes::Processes;
pub use self::supervisor::supervise;
use self::work_dir::WorkDir;
use crate::api::ProblemCode;
use crate::client::{self, Client};
use crate::cluster::command::{Heartbeat, Orders, StartOrder};
use crate::cluster::{Name, Span};
use crate::support::input::amounts::GPU;

const HEARTBEAT_INTERVAL: Span = Span::seconds(1);
/// The service frees a name after ten missed heartbeats, so one that is held for longer is in use.
const NAME_TIMEOUT: Duration = Duration::from_secs(15);
/// This is longer than the client's connect timeout, whose error has the better message.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a stop waits for killed containers to exit, and then for the service's answer.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
const STOP_POLL: Duration = Duration::from_millis(20);

pub struct Agent {
    client: Client,
    node: Name,
    /// The fields that every heartbeat repeats, and the `seq` of the last one.
    description: Heartbeat,
    gpus: Gpus,
    policy: Policy,
    work_dir: WorkDir,
    /// A container stays here until the service has heard of its end.
    containers: BTreeMap<Name, Container>,
    /// Wakes the heartbeat loop when a supervisor exits.
    exit_notifier: Arc<Notify>,
    /// The starts that failed after the last heartbeat, so that each failure is logged once.
    failed_starts: BTreeSet<Name>,
    name_status: NameStatus,
    /// The task that last delivered output. One runs at a time.
    delivery: Option<JoinHandle<()>>,
}

/// What the service last said of this agent's right to the node's name.
#[derive(Clone, Copy, PartialEq)]
enum NameStatus {
    Unknown,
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
        policy: Policy,
        work_dir: WorkDir,
    ) -> anyhow::Result<Self> {
        let exit_notifier = Arc::default();
        let mut containers = BTreeMap::new();
        for dir in work_dir.container_dirs()? {
            let container = Container::recover(dir, &exit_notifier)?;
            containers.extend(container.map(|container| (container.id().clone(), container)));
        }
        let description = Heartbeat {
            interval: Some(HEARTBEAT_INTERVAL),
            instance: Some(work_dir.instance()?),
            boot: Some(Uuid::new_v4().into()),
            ..description
        };
        Ok(Self {
            client,
            node,
            description,
            gpus,
            policy,
            work_dir,
            containers,
            exit_notifier,
            failed_starts: BTreeSet::new(),
            name_status: NameStatus::Unknown,
            delivery: None,
        })
    }

    /// Removes old output from now on, on a thread of its own.
    pub fn keep_output(&self, retention: Retention) -> std::io::Result<()> {
        let layout = self.work_dir.layout.clone();
        std::thread::Builder::new().spawn(move || retention.enforce(&layout)).map(drop)
    }

    /// Sends heartbeats and follows their orders. It fails if another agent has its name, or if the
    /// service refuses it at the start, which means a mistake in the flags. After that there may be
    /// work at stake, so it keeps trying.
    pub async fn run(&mut self) -> anyhow::Result<()> {
        let mut last_error = None;
        let mut refused_since = None;
        loop {
            let answer = self.heartbeat(false, ANSWER_TIMEOUT).await;
            let is_refused = answer.as_ref().is_err_and(is_name_in_use);
            refused_since = is_refused.then(|| refused_since.unwrap_or_else(Instant::now));
            match (answer, refused_since) {
                (Ok(orders), _) => {
                    if last_error.take().is_some() || self.name_status != NameStatus::Accepted {
                        self.work_dir.mark_joined();
                        info!(node = %self.node, "the service has answered");
                    }
                    self.name_status = NameStatus::Accepted;
                    if self.follow_orders(orders) {
                        continue;
                    }
                }
                (Err(_), Some(since)) => self.wait_for_name(since).await?,
                (Err(error), None)
                    if self.name_status == NameStatus::Unknown && is_permanent(&error) =>
                {
                    return Err(error);
                }
                (Err(error), None) => {
                    let text = error.to_string();
                    if last_error.as_ref() != Some(&text) {
                        warn!("{text}; trying again each second");
                    }
                    last_error = Some(text);
                }
            }
            _ = timeout(HEARTBEAT_INTERVAL.into(), self.exit_notifier.notified()).await;
        }
    }

    /// Handles a refusal of the node's name. An agent that has joined before waits, since the
    /// holder may be itself from before a reboot, or a dead agent in a restored log. If it gives
    /// up, its containers duplicate requeued work, so they are killed without a warning, which
    /// could make them overwrite a newer checkpoint.
    async fn wait_for_name(&mut self, refused_since: Instant) -> anyhow::Result<()> {
        let is_first_refusal =
            std::mem::replace(&mut self.name_status, NameStatus::Refused) != NameStatus::Refused;
        if self.work_dir.has_joined() && refused_since.elapsed() < NAME_TIMEOUT {
            if is_first_refusal {
                let seconds = NAME_TIMEOUT.as_secs();
                warn!(node = %self.node, "another agent has this name; waiting {seconds} s for it");
            }
            return Ok(());
        }
        self.containers.values_mut().for_each(Container::expect_interruption);
        _ = timeout(STOP_TIMEOUT, self.until_all_exited(Container::kill)).await;
        bail!(
            "another agent is running as node {}; give this one a name of its own with --node, or \
             stop the other first (if it has just died, its name is free after 10 s)",
            self.node
        )
    }

    /// Warns every container, kills those that still run when `grace` ends, and leaves the cluster.
    pub async fn stop(mut self, grace: impl Future<Output = ()>) {
        info!("stopping");
        tokio::select! {
            () = self.until_all_exited(Container::warn_of_stop) => {}
            () = grace => {}
        }
        _ = timeout(STOP_TIMEOUT, self.until_all_exited(Container::kill)).await;
        // The agent must not remove a node that may be another agent's.
        let is_own = match self.name_status {
            NameStatus::Accepted => true,
            NameStatus::Unknown => !self.containers.is_empty(),
            NameStatus::Refused => false,
        };
        if is_own && let Err(error) = self.heartbeat(true, STOP_TIMEOUT).await {
            warn!("{error}; this node's work is requeued at its next start, or after node_timeout");
        }
    }

    /// Repeats `action` on every container until none is running.
    async fn until_all_exited(&mut self, action: impl Fn(&mut Container, &Processes)) {
        loop {
            self.containers.values_mut().for_each(Container::poll);
            if self.running().next().is_none() {
                return;
            }
            let all = Processes::default();
            self.containers.values_mut().for_each(|container| action(container, &all));
            sleep(STOP_POLL).await;
        }
    }

    /// Sends one heartbeat. The exits that it reports are forgotten once it is answered.
    async fn heartbeat(&mut self, leaving: bool, time_limit: Duration) -> anyhow::Result<Orders> {
        self.containers.values_mut().for_each(Container::poll);
        *self.description.seq.get_or_insert(0) += 1;
        let report = Heartbeat {
            containers: self.running().map(Container::report).collect(),
            exited: self.containers.values().filter_map(Container::exit).cloned().collect(),
            leaving,
            ..self.description.clone()
        };
        let answer = timeout(time_limit, self.client.heartbeat(&self.node, &report));
        let orders = answer.await.map_err(|_| anyhow!("the service does not answer"))??;
        let ended = report.exited.iter().filter_map(|exit| self.containers.remove(&exit.id));
        ended.for_each(Container::forget);
        Ok(orders)
    }

    /// Returns whether anything was started.
    fn follow_orders(&mut self, orders: Orders) -> bool {
        let Orders { start, warn: warnings, kill, output_wanted } = orders;
        if output_wanted {
            self.deliver_output();
        }
        let mut warnings: BTreeMap<_, _> =
            warnings.into_iter().map(|order| (order.id.clone(), order)).collect();
        let to_kill: BTreeSet<_> = kill.into_iter().map(|order| order.id).collect();
        let all = Processes::default();
        for (id, container) in &mut self.containers {
            match warnings.remove(id) {
                Some(warning) => container.warn(warning, &all),
                None if to_kill.contains(id) => container.kill(&all),
                None => container.lift_warning(),
            }
        }

        let before = self.containers.len();
        let failed_starts = std::mem::take(&mut self.failed_starts);
        for order in start {
            let id = order.id.clone();
            // The fault is this node's and not the job's. The order comes again until it times out.
            if let Err(error) = self.start(order) {
                if !failed_starts.contains(&id) {
                    warn!(container = %id, "cannot start it yet: {error:#}");
                }
                self.failed_starts.insert(id);
            }
        }
        self.containers.len() > before
    }

    fn deliver_output(&mut self) {
        if self.delivery.as_ref().is_none_or(JoinHandle::is_finished) {
            let (client, layout) = (self.client.clone(), self.work_dir.layout.clone());
            self.delivery = Some(tokio::spawn(output::deliver(client, self.node.clone(), layout)));
        }
    }

    fn start(&mut self, order: StartOrder) -> anyhow::Result<()> {
        if !self.containers.contains_key(&order.id) {
            let taken = self.running().flat_map(Container::gpus).collect();
            let gpus = self.gpus.pick(order.resources.get(GPU), &taken);
            let gpus = gpus.context("too few GPUs are free")?;
            let layout = &self.work_dir.layout;
            let record = ContainerRecord::new(order, &self.node, gpus, self.policy, layout);
            let container = Container::start(record, &self.work_dir, &self.exit_notifier)?;
            self.containers.insert(container.id().clone(), container);
        }
        Ok(())
    }

    fn running(&self) -> impl Iterator<Item = &Container> {
        self.containers.values().filter(|container| container.exit().is_none())
    }
}

fn is_name_in_use(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(client::Error::code) == Some(ProblemCode::NodeNameInUse)
}

fn is_permanent(error: &anyhow::Error) -> bool {
    error.downcast_ref::<client::Error>().is_some_and(|error| !error.is_transient())
}

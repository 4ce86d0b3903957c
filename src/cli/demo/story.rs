//! A story in five scenes, on the real clock. The script makes the calls; every outcome, figure
//! and reason that is shown comes back from the service.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use super::nodes::{exchange_heartbeats, node};
use crate::client::Client;
use crate::cluster::config::ROOT;
use crate::cluster::{AppSpec, Config, Name, Outcome, Preemption, WaitReason};
use crate::sim::{self, GPU, Node};
use crate::support::clock::system_time;
use crate::support::terminal;

const HEARTBEAT: Duration = Duration::from_millis(100);
/// The pause between scenes gives the user time to read.
const PAUSE: Duration = Duration::from_millis(900);
/// How long to wait for something that should take a second.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const BAR_WIDTH: usize = 12;

/// An app, and the GPUs in each of its containers.
struct Tenant {
    app: &'static str,
    queue: &'static str,
    user: &'static str,
    gpus: u64,
}

const CHATBOT: Tenant = Tenant { app: "chatbot", queue: "root.serving", user: "sam", gpus: 2 };
const SWEEP: Tenant = Tenant { app: "sweep", queue: "root.research", user: "rita", gpus: 2 };
const FINETUNE: Tenant = Tenant { app: "finetune", queue: "root.product", user: "priya", gpus: 4 };

pub struct Story {
    client: Client,
    config: Config,
    nodes: Vec<Node>,
}

impl Story {
    pub fn new(client: Client) -> Self {
        let config = toml::from_str(include_str!("story.toml")).expect("story.toml is valid");
        Self { client, config, nodes: Vec::new() }
    }

    pub async fn tell(&mut self) -> anyhow::Result<()> {
        self.a_hog().await?;
        tokio::time::sleep(PAUSE).await;
        self.a_starved_newcomer().await?;
        tokio::time::sleep(PAUSE).await;
        self.a_protected_queue().await?;
        tokio::time::sleep(PAUSE).await;
        self.a_spared_victim().await?;
        tokio::time::sleep(PAUSE).await;
        self.a_lasting_shortage().await
    }

    /// Keeps the nodes reporting and obeying, for whoever tries the API next.
    pub async fn keep_nodes_alive(&mut self) -> anyhow::Result<()> {
        loop {
            self.tick().await?;
        }
    }

    async fn a_hog(&mut self) -> anyhow::Result<()> {
        terminal::heading("1. A hog")?;
        terminal::paragraph(
            "Three teams have equal rights to three nodes of 8 GPUs. Serving starts a chatbot on \
             12 of them. Research asks for all 24 for a sweep, and gets the rest: idle GPUs are \
             there to be used.",
        )?;
        self.client.configure(&self.config).await?;
        self.nodes.extend((1..=3).map(node));
        self.tick().await?;
        self.ask(&CHATBOT, 6).await?;
        self.ask(&SWEEP, 12).await?;
        self.show_shares().await
    }

    async fn a_starved_newcomer(&mut self) -> anyhow::Result<()> {
        terminal::heading("2. A starved newcomer")?;
        terminal::paragraph(
            "Product turns up with a job, finetune, that needs 4 GPUs on one node.",
        )?;
        self.ask(&FINETUNE, 1).await?;
        self.show_why_it_waits(&FINETUNE).await?;

        let victims = self.victims(&SWEEP, "a victim", |_| true).await?;
        show_warning(&victims)?;
        let granted = |record: &Preemption| record.claimant.granted_at.is_some();
        show_outcome(&self.victims(&SWEEP, "the grant", granted).await?)?;
        terminal::blank_line()?;
        self.show_shares().await
    }

    async fn a_protected_queue(&mut self) -> anyhow::Result<()> {
        terminal::heading("3. A protected queue")?;
        terminal::paragraph(
            "finetune asks for 4 more. Research has nothing left to give, and serving has \
             preemptable = false. Nothing is killed, and that has a reason too.",
        )?;
        self.ask(&FINETUNE, 2).await?;
        self.until("finetune to be blocked", async |client| {
            let (waits, _) = client.explain(FINETUNE.app, usize::MAX).await?;
            Ok(waits.iter().any(|wait| wait.reason == WaitReason::Protected).then_some(()))
        })
        .await?;
        self.show_why_it_waits(&FINETUNE).await?;
        for listed in self.client.plan(true).await?.protected {
            let queue = listed.queue;
            let excess = listed.excess.get(GPU).unwrap_or(&0.0);
            terminal::entry(
                "passed over",
                &format!("{queue}, {excess} GPUs above its fair share"),
            )?;
        }
        Ok(())
    }

    async fn a_spared_victim(&mut self) -> anyhow::Result<()> {
        terminal::heading("4. A spared victim")?;
        terminal::paragraph("An operator lifts serving's protection.")?;
        self.set_preemptable(&[CHATBOT], true).await?;
        show_warning(&self.victims(&CHATBOT, "a victim", |_| true).await?)?;

        tokio::time::sleep(PAUSE).await;
        terminal::blank_line()?;
        terminal::paragraph("Before the grace is over, a fourth node joins.")?;
        self.nodes.push(node(4));
        let settled = |record: &Preemption| record.outcome != Outcome::Warned;
        show_outcome(&self.victims(&CHATBOT, "the warning to be lifted", settled).await?)?;
        terminal::blank_line()?;
        self.show_shares().await
    }

    /// Leaves a starved queue for the console to show.
    async fn a_lasting_shortage(&mut self) -> anyhow::Result<()> {
        terminal::heading("5. A lasting shortage")?;
        terminal::paragraph(
            "The operator protects both serving and research, and finetune asks for 4 more. \
             Product stays starved, as the console shows.",
        )?;
        self.set_preemptable(&[CHATBOT, SWEEP], false).await?;
        self.ask(&FINETUNE, 3).await?;
        self.until("product to be starved", async |client| {
            let queues = client.queues(None).await?;
            Ok(queues.iter().any(|it| it.starved && &*it.name == FINETUNE.queue).then_some(()))
        })
        .await?;
        self.show_why_it_waits(&FINETUNE).await
    }

    async fn set_preemptable(&mut self, tenants: &[Tenant], value: bool) -> anyhow::Result<()> {
        for Tenant { queue, .. } in tenants {
            let settings = self.config.queues.get_mut(*queue).context("a tenant has no queue")?;
            settings.preemptable = Some(value);
        }
        self.client.configure(&self.config).await?;
        Ok(())
    }

    /// Raises the tenant's request to `count` containers, and runs a cycle.
    async fn ask(&self, tenant: &Tenant, count: u32) -> anyhow::Result<()> {
        let queue = Name::known(tenant.queue);
        let app = AppSpec { user: Some(Name::known(tenant.user)), ..AppSpec::in_queue(queue) };
        let request = sim::request(count, sim::gpus(tenant.gpus));
        self.client.put_app(tenant.app, &app).await?;
        self.client.put_request(tenant.app, "workers", &request).await?;
        self.client.plan(false).await?;
        Ok(())
    }

    /// Waits until the tenant has victims, and all of them are `ready`.
    async fn victims(
        &mut self,
        of: &Tenant,
        what: &str,
        ready: impl Fn(&Preemption) -> bool,
    ) -> anyhow::Result<Vec<Preemption>> {
        self.until(what, async |client| {
            let records = client.preemptions(&[("app", of.app)]).await?;
            Ok((!records.is_empty() && records.iter().all(&ready)).then_some(records))
        })
        .await
    }

    async fn until<T>(
        &mut self,
        what: &str,
        probe: impl AsyncFn(&Client) -> anyhow::Result<Option<T>>,
    ) -> anyhow::Result<T> {
        let began = Instant::now();
        loop {
            self.tick().await?;
            if let Some(found) = probe(&self.client).await? {
                return Ok(found);
            }
            ensure!(began.elapsed() < LONGEST_WAIT, "gave up waiting for {what}");
        }
    }

    async fn tick(&mut self) -> anyhow::Result<()> {
        let now = system_time();
        for node in &mut self.nodes {
            exchange_heartbeats(&self.client, node, now).await?;
        }
        tokio::time::sleep(HEARTBEAT).await;
        Ok(())
    }

    async fn show_shares(&self) -> anyhow::Result<()> {
        for queue in self.client.queues(None).await?.iter().filter(|queue| &*queue.name != ROOT) {
            let used = queue.usage.get(GPU).copied().unwrap_or_default();
            let share = queue.fair_share.get(GPU).copied().unwrap_or_default();
            let note = match (share * 10.0).round() / 10.0 {
                0.0 if used == 0 => "   idle".into(),
                share => format!("{used:2} GPUs, fair share {share}"),
            };
            let bar = terminal::bar(used as usize, share.round() as usize, BAR_WIDTH);
            terminal::line(&format!("  {:13}  {bar}  {note}", queue.name))?;
        }
        Ok(())
    }

    async fn show_why_it_waits(&self, tenant: &Tenant) -> anyhow::Result<()> {
        let (waits, _) = self.client.explain(tenant.app, usize::MAX).await?;
        waits.iter().try_for_each(|wait| terminal::entry("waiting", &wait.text))
    }
}

/// Calls `show` for each claim, with a description of its victims and the first of their records.
fn for_each_claim(
    records: &[Preemption],
    show: impl Fn(String, &Preemption) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    records.chunk_by(|one, other| one.claim == other.claim).try_for_each(|claim| {
        let count = claim.len();
        let first = &claim[0];
        let noun = if count == 1 { "container" } else { "containers" };
        show(format!("{count} {noun} of {} on {}", first.victim.app, first.node), first)
    })
}

fn show_warning(records: &[Preemption]) -> anyhow::Result<()> {
    for_each_claim(records, |victims, record| {
        let grace = record.kill_at - record.decided_at;
        terminal::entry("warned", &format!("{victims}, with {grace} of grace"))?;
        terminal::entry("because", &record.reason.text)
    })
}

fn show_outcome(records: &[Preemption]) -> anyhow::Result<()> {
    for_each_claim(records, |victims, record| {
        let cause = record.cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
        terminal::entry(&record.outcome.to_string(), &format!("{victims}{cause}"))?;
        let Some(granted_at) = record.claimant.granted_at else { return Ok(()) };
        let app = &record.claimant.app;
        let waited = (granted_at - record.reason.since).as_seconds();
        terminal::entry("granted", &format!("{app} has its container, after {waited:.1} s"))
    })
}

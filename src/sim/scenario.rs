//! One configuration to simulate, with every job mapped to one of its queues.

use std::collections::BTreeSet;

use anyhow::Context;

use super::{START, Setup, TraceJob};
use crate::cluster::command::{Command, Finished};
use crate::cluster::config::full_name;
use crate::cluster::config::queue_mapping::{PlacedBy, RuleKind};
use crate::cluster::{AppForm, AppSpec, Cluster, Config, Name, Refusal, RequestSpec, Transaction};

/// What becomes of a job whose queue the configuration does not declare.
#[derive(Clone, Copy, PartialEq)]
pub enum QueueMapping {
    ByRules,
    /// The queue is made on demand, as it was when the job really ran.
    AsRecorded,
}

/// A configuration, with a leaf in it for every job.
pub struct Scenario<'a> {
    pub setup: &'a Setup,
    pub name: String,
    /// The starting state, which has the configuration and nothing else.
    pub(super) cluster: Cluster,
    /// The app that each job becomes.
    pub(super) apps: Vec<AppSpec>,
}

impl<'a> Scenario<'a> {
    pub fn new(
        setup: &'a Setup,
        name: String,
        mut config: Config,
        mapping: QueueMapping,
    ) -> anyhow::Result<Self> {
        if mapping == QueueMapping::AsRecorded {
            // A queue took the apps that the log has in it, though it may have been stopped since.
            config.queues.values_mut().for_each(|queue| queue.stopped = None);
        }
        let mut cluster = Cluster::new();
        let configure = Command::Configure { config, if_version: None };
        Transaction::new(&mut cluster, START).execute(configure, &Finished::new())?;
        let mut tried = BTreeSet::new();
        let apps = setup.jobs.iter().map(|job| {
            let placed = app_for(&cluster, job, mapping).and_then(|spec| {
                if tried.insert(spec.queue.clone()) {
                    let put = Command::PutApp { app: job.id.clone(), spec: spec.clone() };
                    Transaction::new(&mut cluster.clone(), START).execute(put, &Finished::new())?;
                }
                Ok(spec)
            });
            placed.with_context(|| format!("{name} refuses the tenant {}", job.queue))
        });
        let apps: Vec<_> = apps.collect::<anyhow::Result<_>>()?;
        for (job, spec) in setup.jobs.iter().zip(&apps) {
            check_gang(&cluster, job, spec)
                .with_context(|| format!("the job {} was refused", job.id))?;
        }
        Ok(Self { setup, name, cluster, apps })
    }
}

/// A gang that would be refused must not end a long run halfway.
fn check_gang(cluster: &Cluster, job: &TraceJob, spec: &AppSpec) -> Result<(), Refusal> {
    if job.gang().next().is_none() {
        return Ok(());
    }
    let parts = job.requests().into_iter().filter(|(_, request)| request.min_count > 0);
    let requests = parts.map(|(id, request)| (id, RequestSpec { time_limit: None, ..request }));
    let submit =
        Command::Submit { app: job.id.clone(), spec: spec.clone(), requests: requests.collect() };
    Transaction::new(&mut cluster.clone(), START).execute(submit, &Finished::new()).map(drop)
}

fn app_for(cluster: &Cluster, job: &TraceJob, mapping: QueueMapping) -> Result<AppSpec, Refusal> {
    // More groups of the job may arrive after all its units so far have finished.
    let spec = AppSpec { finish_when_done: false, ..job.app() };
    let is_leaf = cluster.leaf_key(&job.queue).is_some();
    if mapping == QueueMapping::AsRecorded {
        let placed_by = (!is_leaf).then_some(PlacedBy { rule: RuleKind::Specified, asked: None });
        return Ok(AppSpec { placed_by, ..spec });
    }
    // Rules that never look at what an app asks for would put a whole trace in its users' queues.
    let heeds_tenant = cluster.config.placement.iter().any(|it| it.rule == RuleKind::Specified);
    if is_leaf && !heeds_tenant {
        return Ok(spec);
    }
    let tenant = job.queue.rsplit('.').next().map(Name::known);
    let short = job.queue.strip_prefix("root.").filter(|short| full_name(short) == *job.queue);
    let form = AppForm {
        queue: Some(short.map_or(job.queue.clone(), Name::known)),
        user: job.user.clone().or(tenant.clone()),
        groups: Vec::from_iter(tenant),
        weight: job.weight,
        priority: job.priority,
        ..AppForm::default()
    };
    match cluster.map_to_queue(form, None) {
        Err(_) if is_leaf => Ok(spec),
        placed => Ok(AppSpec { user: spec.user, ..placed? }),
    }
}

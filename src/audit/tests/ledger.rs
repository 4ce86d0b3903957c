//! Usage as the events alone tell it, container by container. It shares nothing with the meters.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::api::UsageGroupBy;
use crate::cluster::config::is_within;
use crate::cluster::{AppResult, AppSpec, EndCause, Event, Name, Resources, Seq, Time};
use crate::store::UsageFilter;

const DAY: i64 = 86_400_000;

enum Fact {
    Held { size: Resources, until: i64 },
    Lost { size: Resources, millis: i64 },
    Started { waited: i64 },
    Finished(AppResult),
}

struct Job {
    seq: Seq,
    spec: AppSpec,
    ready_at: i64,
    has_started: bool,
    has_finished: bool,
    asks: BTreeMap<Name, Resources>,
}

struct Run {
    app: Option<Name>,
    size: Resources,
    started_at: i64,
    saved_at: i64,
    /// It has none while its app is not registered.
    billed_from: Option<i64>,
}

#[derive(Default)]
pub struct Ledger {
    jobs: BTreeMap<Name, Job>,
    /// The key is the node and the container.
    runs: BTreeMap<(Name, Name), Run>,
    facts: Vec<(i64, AppSpec, Fact)>,
}

impl Ledger {
    /// `results` has the result of each finished app, by the event that registered it.
    pub fn of(log: &[(Time, Event)], results: &BTreeMap<Seq, AppResult>, now: Time) -> Self {
        let mut ledger = Self::default();
        for (seq, (at, event)) in (1..).zip(log) {
            ledger.read(seq, at.millis(), event, results);
        }
        for run in std::mem::take(&mut ledger.runs).into_values() {
            ledger.bill(&run, now.millis());
        }
        ledger
    }

    fn read(&mut self, seq: Seq, at: i64, event: &Event, results: &BTreeMap<Seq, AppResult>) {
        let key = |node: &Name, container: &Name| (node.clone(), container.clone());
        let run = |app: Option<&Name>, size: &Resources, started_at| Run {
            app: app.cloned(),
            size: size.clone(),
            started_at,
            saved_at: started_at,
            billed_from: None,
        };
        match event {
            Event::AppRegistered(it) => {
                let job = Job {
                    seq,
                    spec: it.spec.clone(),
                    ready_at: at,
                    has_started: false,
                    has_finished: false,
                    asks: BTreeMap::new(),
                };
                self.jobs.insert(it.app.clone(), job);
            }
            Event::Configured(it) => {
                for (app, leaf) in &it.moved {
                    self.move_app(app, leaf, at);
                }
            }
            Event::DependencyMet(it) => self.jobs.get_mut(&it.app).unwrap().ready_at = at,
            Event::RequestMade(it) => {
                let asks = &mut self.jobs.get_mut(&it.app).unwrap().asks;
                asks.insert(it.request.clone(), it.spec.resources.clone());
            }
            Event::AppFinished(it) => {
                let job = self.jobs.get_mut(&it.app).unwrap();
                job.has_finished = true;
                self.facts.push((at, job.spec.clone(), Fact::Finished(results[&job.seq])));
            }
            Event::ContainerPlaced(it) => {
                let placed = run(Some(&it.app), &self.jobs[&it.app].asks[&it.request], at);
                self.runs.insert(key(&it.node, &it.container), placed);
            }
            Event::ContainerAdopted(it) => {
                let adopted = run(it.app.as_ref(), &it.resources, it.started_at.millis());
                self.runs.insert(key(&it.node, &it.container), adopted);
            }
            Event::ContainerCheckpointed(it) => {
                if let Some(run) = self.runs.get_mut(&key(&it.node, &it.container)) {
                    run.saved_at = run.saved_at.max(it.checkpointed_at.millis().min(at));
                }
            }
            Event::ContainerEnded(it) => {
                let Some(run) = self.runs.remove(&key(&it.node, &it.container)) else { return };
                let Some(spec) = self.bill(&run, at) else { return };
                use EndCause::{
                    Drained, Gang, Interrupted, MemoryLimit, NodeLost, Preempted, TimeLimit,
                };
                let losses =
                    [Preempted, Drained, TimeLimit, MemoryLimit, Gang, NodeLost, Interrupted];
                if losses.contains(&it.cause) && it.exit_code != Some(0) {
                    self.facts.push((
                        at,
                        spec,
                        Fact::Lost { size: run.size, millis: at - run.saved_at },
                    ));
                }
            }
            _ => return,
        }
        self.begin_billing(at);
    }

    /// What the app has used so far stays with its old queue.
    fn move_app(&mut self, app: &Name, leaf: &Name, at: i64) {
        let mut runs = std::mem::take(&mut self.runs);
        for run in runs.values_mut().filter(|run| run.app.as_ref() == Some(app)) {
            self.bill(run, at);
            run.billed_from = None;
        }
        self.runs = runs;
        self.jobs.get_mut(app).unwrap().spec.queue = leaf.clone();
    }

    /// A container is billed from the first moment at which both it and its app are known.
    fn begin_billing(&mut self, at: i64) {
        let mut unbilled: Vec<_> =
            self.runs.values_mut().filter(|it| it.billed_from.is_none()).collect();
        unbilled.sort_by_key(|run| run.started_at);
        for run in unbilled {
            let job = run.app.as_ref().and_then(|app| self.jobs.get_mut(app));
            let Some(job) = job.filter(|job| !job.has_finished) else { continue };
            run.billed_from = Some(at);
            if !std::mem::replace(&mut job.has_started, true) {
                let waited = (run.started_at - job.ready_at).max(0);
                self.facts.push((at, job.spec.clone(), Fact::Started { waited }));
            }
        }
    }

    /// Returns the app that was billed.
    fn bill(&mut self, run: &Run, until: i64) -> Option<AppSpec> {
        let (from, spec) = (run.billed_from?, &self.jobs[run.app.as_ref()?].spec);
        self.facts.push((from, spec.clone(), Fact::Held { size: run.size.clone(), until }));
        Some(spec.clone())
    }

    /// The `groups` that the report should have.
    pub fn groups(&self, filter: &UsageFilter, group_by: UsageGroupBy) -> Value {
        let from = filter.from.map_or(0, Time::millis);
        let to = filter.to.map_or(i64::MAX, Time::millis);
        let mut groups = BTreeMap::<Option<String>, Group>::new();
        for (at, spec, fact) in &self.facts {
            if filter.user.as_ref().is_some_and(|user| spec.user.as_ref() != Some(user))
                || filter.queue.as_ref().is_some_and(|top| !is_within(&spec.queue, top))
            {
                continue;
            }
            let key = |at: i64| match group_by {
                UsageGroupBy::User => spec.user.as_ref().map(Name::to_string),
                UsageGroupBy::Queue => Some(spec.queue.to_string()),
                UsageGroupBy::Day => Some(Time::from_millis(at).to_string()[..10].into()),
            };
            match fact {
                Fact::Held { size, until } => {
                    for day in at / DAY..=until / DAY {
                        let start = from.max(*at).max(day * DAY);
                        let millis = to.min(*until).min((day + 1) * DAY) - start;
                        if millis > 0 {
                            add(&mut groups.entry(key(start)).or_default().used, size, millis);
                        }
                    }
                }
                _ if !(from..to).contains(at) => {}
                Fact::Lost { millis: 0, .. } => {}
                Fact::Lost { size, millis } => {
                    add(&mut groups.entry(key(*at)).or_default().lost, size, *millis)
                }
                Fact::Started { waited } => groups.entry(key(*at)).or_default().waits.push(*waited),
                Fact::Finished(it) => groups.entry(key(*at)).or_default().results.push(*it),
            }
        }
        groups.into_iter().map(|(key, group)| group.to_json(key)).collect()
    }
}

#[derive(Default)]
struct Group {
    used: BTreeMap<Name, i128>,
    lost: BTreeMap<Name, i128>,
    waits: Vec<i64>,
    results: Vec<AppResult>,
}

fn add(sums: &mut BTreeMap<Name, i128>, size: &Resources, millis: i64) {
    for (name, amount) in size.iter() {
        *sums.entry(name.clone()).or_default() += i128::from(amount) * i128::from(millis);
    }
}

impl Group {
    fn to_json(&self, key: Option<String>) -> Value {
        let hours = |sums: &BTreeMap<Name, i128>| -> Value {
            sums.iter().map(|(name, &sum)| (name.to_string(), sum as f64 / 3.6e6)).collect()
        };
        let jobs = |result| self.results.iter().filter(|&&it| it == result).count();
        let (waited, started) = (self.waits.iter().sum::<i64>(), self.waits.len());
        json!({
            "key": key,
            "used_resource_hours": hours(&self.used),
            "lost_resource_hours": hours(&self.lost),
            "jobs_started": started,
            "jobs_succeeded": jobs(AppResult::Succeeded),
            "jobs_failed": jobs(AppResult::Failed),
            "jobs_cancelled": jobs(AppResult::Cancelled),
            "mean_wait_seconds": (started > 0).then(|| waited as f64 / started as f64 / 1e3),
        })
    }
}

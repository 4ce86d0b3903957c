//! Dry runs: a cycle on a modified copy of the state, and what it would do to each queue.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::command::{Command, Finished};
use crate::cluster::{
    AppForm, AppSpec, Cluster, Config, IdGenerator, Locality, Name, Plan, Portion, Refusal,
    RequestSpec, Resources, Span, Time, Totals, Transaction,
};
use crate::planner::{cycle, keep_clocks};

/// The changes that a dry run makes to its copy of the state.
#[derive(Default)]
pub struct DryRunInput {
    pub config: Option<Config>,
    pub requests: Vec<SupposedRequest>,
    pub advance: Option<Span>,
    /// The nodes whose `node_timeout` has run out already.
    pub silent: Vec<Name>,
}

/// A request that is not really made.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SupposedRequest {
    /// An app that exists, or with `queue` a new one. Left out, a new one is named.
    pub app: Option<Name>,
    /// The leaf of a new app.
    queue: Option<Name>,
    /// The app's priority. Left out, a new app has 0 and another keeps its own.
    app_priority: Option<i32>,
    /// The id of a request to change. Left out, a new one is named.
    #[serde(alias = "id")]
    request: Option<Name>,
    resources: Resources,
    count: u32,
    /// How many of its units are members of the app's gang. Left out, a request keeps its own.
    min_count: Option<u32>,
    /// Left out, a request keeps its own.
    time_limit: Option<Span>,
    #[serde(default)]
    priority: i32,
    #[serde(default)]
    master: bool,
    #[serde(default)]
    locality: Locality,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct QueueChange {
    pub queue: Name,
    /// Null if the queue is new.
    pub before: Option<Allotment>,
    /// With the changes made and the plan carried out. Null if the queue is gone.
    pub after: Option<Allotment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Allotment {
    #[schema(value_type = BTreeMap<String, f64>)]
    pub fair_share: Portion,
    #[schema(value_type = BTreeMap<String, f64>)]
    pub steady_share: Portion,
    /// Its usage once all that is leaving has left and all claims are granted.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub settled: Totals,
}

/// With an empty input, this is the plan that a cycle would make now.
pub fn what_if(
    before: &Cluster,
    now: Time,
    input: DryRunInput,
    ids: &mut IdGenerator,
) -> Result<(Plan, Vec<QueueChange>), Refusal> {
    let mut after = before.clone();
    let mut tx = Transaction::new(&mut after, now);
    if let Some(config) = input.config {
        let command = Command::Configure { config, if_version: None };
        tx.execute(command, &Finished::new()).map_err(|refusal| refusal.within("config"))?;
    }
    for (index, request) in input.requests.into_iter().enumerate() {
        let added = request.add(&mut tx, index);
        added.map_err(|refusal| refusal.within(&format!("requests[{index}]")))?;
    }
    if let Some(by) = input.advance.filter(|&by| by > Span::ZERO) {
        obey_orders(&mut tx);
        keep_clocks(&mut tx);
        tx.execute(Command::AdvanceClock { by }, &Finished::new())?;
    }
    let mut plan = cycle(&mut tx, &input.silent, ids);
    plan.list_blocked(&after);

    let mut old = allotments(before);
    let mut new = allotments(&after);
    let queues = before.index.queues.clone().union(after.index.queues.clone());
    let change = |queue: &Name| QueueChange {
        queue: queue.clone(),
        before: old.remove(queue),
        after: new.remove(queue),
    };
    Ok((plan, queues.keys().map(change).collect()))
}

impl SupposedRequest {
    fn add(self, tx: &mut Transaction, index: usize) -> Result<(), Refusal> {
        let made_up = || Name::known(&format!("what-if-{}", index + 1));
        let (app, request) =
            (self.app.unwrap_or_else(made_up), self.request.unwrap_or_else(made_up));
        let earlier = tx.request_key(&app, &request).map(|key| &tx.requests[key].sent);
        let spec = RequestSpec {
            resources: self.resources,
            count: self.count,
            min_count: self.min_count.or(earlier.map(|it| it.min_count)).unwrap_or(0),
            time_limit: self.time_limit.or(earlier.and_then(|it| it.time_limit)),
            priority: self.priority,
            master: self.master,
            requeue: earlier.is_some_and(|it| it.requeue),
            never_preempts: earlier.is_some_and(|it| it.never_preempts),
            container_ids: earlier.map(|it| it.container_ids.clone()).unwrap_or_default(),
            locality: self.locality,
            payload: earlier.and_then(|it| it.payload.clone()),
        };
        let known = tx.app_key(&app).map(|key| &tx.apps[key].spec);
        let owner = match (known, self.queue) {
            (Some(known), None) => known.clone(),
            (Some(known), queue @ Some(_)) => {
                tx.map_to_queue(AppForm { queue, ..known.clone().into() }, Some(known))?
            }
            (None, queue @ Some(_)) => {
                tx.map_to_queue(AppForm { queue, ..AppForm::default() }, None)?
            }
            (None, None) => {
                let why = format!("is needed, as there is no app {app:?}");
                return Err(Refusal::invalid("queue", why));
            }
        };
        let owner = AppSpec { priority: self.app_priority.unwrap_or(owner.priority), ..owner };
        tx.execute(Command::PutApp { app: app.clone(), spec: owner }, &Finished::new())?;
        tx.execute(Command::PutRequest { app, request, spec }, &Finished::new())
    }
}

/// Acts as if every node had obeyed its orders. A dry run gets no heartbeats, so moving its clock
/// would otherwise make every order overdue.
fn obey_orders(tx: &mut Transaction) {
    while let Some(&((_, container), node)) = tx.index.dying.get_min() {
        tx.container_left(node, container, None);
    }
    while let Some(&((_, container), node)) = tx.index.unreported.get_min() {
        tx.container_started(node, container);
    }
}

fn allotments(cluster: &Cluster) -> BTreeMap<Name, Allotment> {
    let (names, kinds) = (&cluster.dimensions, cluster.dimensions.all());
    let allotment = |(key, queue): (_, &crate::cluster::Queue)| {
        let allotment = Allotment {
            fair_share: names.portion(&cluster.shares()[key].fair.share, kinds),
            steady_share: names.portion(&cluster.shares()[key].steady, kinds),
            settled: names.totals(&queue.load.settled, kinds),
        };
        (queue.name.clone(), allotment)
    };
    cluster.queues.iter().map(allotment).collect()
}

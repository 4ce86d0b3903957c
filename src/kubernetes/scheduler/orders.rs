//! Carries out a node's orders: a start is a binding, a warning an annotation, and a kill a deletion.

use foldhash::HashSet;
use uuid::Uuid;

use super::errands::Done;
use super::pod_api::{Failure, PodApi, PodRef};
use super::state::Scheduler;
use crate::api::Scope;
use crate::client::Client;
use crate::cluster::command::{Orders, StartOrder, WarnOrder};
use crate::cluster::{KillCause, Name};
use crate::explain::sentence::WITHHELD;
use crate::kubernetes::mapping::{self, Leaving};
use crate::kubernetes::objects::{Pod, namespace_of};

impl Scheduler {
    pub(super) fn obey(&mut self, node: &Name, orders: Orders) {
        let ordered: HashSet<_> = orders
            .warn
            .iter()
            .map(|it| &it.id)
            .chain(orders.kill.iter().map(|it| &it.id))
            .collect();
        let is_lifted = |pod: &&Pod| {
            let was_warned = pod.warned_until.is_some() || self.leaving.contains_key(&pod.id);
            pod.is_ours && was_warned && !ordered.contains(&pod.id)
        };
        for pod in
            self.view.pods.on(node).filter(is_lifted).map(|pod| pod.id.clone()).collect::<Vec<_>>()
        {
            self.set_leaving(&pod, None);
            self.pass_on_warning(&pod, None);
        }
        for warning in orders.warn {
            self.set_leaving(&warning.id, Some(Leaving::Warned));
            self.pass_on_warning(&warning.id.clone(), Some(warning));
        }
        for kill in orders.kill {
            if self.set_leaving(&kill.id, Some(Leaving::Killed)) {
                self.stop(node, &kill.id, kill.cause, kill.preemption);
            }
        }
        orders.start.into_iter().for_each(|start| self.start(node, start));
    }

    /// Returns whether that is news.
    fn set_leaving(&mut self, pod: &Name, leaving: Option<Leaving>) -> bool {
        let before = match leaving {
            Some(leaving) => self.leaving.insert(pod.clone(), leaving),
            None => self.leaving.remove(pod),
        };
        self.disturbed.extend((before != leaving).then(|| namespace_of(pod).into()));
        before != leaving
    }

    /// A start that is not carried out is reported as refused by the next heartbeat.
    fn start(&mut self, node: &Name, StartOrder { id, app, request, resources, .. }: StartOrder) {
        if self.books.nodes.entry(node.clone()).or_default().insert(id.clone(), resources).is_some()
        {
            return;
        }
        let is_asked = self.books.entry(&id).is_some_and(|it| it.app == app)
            && self.books.unit(&id).is_some_and(|unit| unit.request == request);
        let pod = self.view.pods.get(&id).filter(|_| is_asked);
        let Some(pod) = pod else {
            // Its id may be a UUID, given while an earlier start still had the pod's.
            let askers = self.books.app(&app).into_iter().flat_map(|app| &app.pods);
            let askers =
                askers.filter(|pod| self.books.unit(pod).is_some_and(|it| it.request == request));
            askers.cloned().collect::<Vec<_>>().iter().for_each(|pod| self.forget(pod));
            self.unwanted.insert((app, request));
            return;
        };
        if pod.node.is_none() && !self.binding.contains_key(&id) && self.may_bind(pod, node) {
            let (api, pod, target) = (self.api.clone(), PodRef::from(pod), node.clone());
            self.errands
                .obey(async move { Done::Bind(pod.id.clone(), api.bind(pod, target).await) });
            self.binding.insert(id, node.clone());
        }
    }

    /// The service decided on what it was told a moment ago, and another scheduler may have been quicker.
    fn may_bind(&self, pod: &Pod, node: &Name) -> bool {
        let coming = self.books.nodes[node].keys().filter(|id| self.binding.get(*id) == Some(node));
        let coming = coming.filter_map(|id| self.view.pods.get(id)).filter(|it| it.node.is_none());
        self.demand.admits(&pod.id, node, &self.view)
            && self
                .view
                .node(node)
                .is_some_and(|it| mapping::has_room(it, pod, self.view.pods.on(node).chain(coming)))
    }

    /// Without an order, this lifts the warning.
    fn pass_on_warning(&mut self, id: &Name, order: Option<WarnOrder>) {
        let until = order.as_ref().map(|it| it.kill_at);
        let is_news = |pod: &&Pod| {
            pod.warned_until != until.map(|it| it.to_string()) && !pod.is_terminating()
        };
        let Some(pod) = self.view.pods.get(id).filter(is_news) else { return };
        if !self.warning.insert(id.clone()) {
            return;
        }
        let (api, service) = (self.api.clone(), self.service.clone());
        let (earlier, pod) = (pod.warned_until.clone().unwrap_or_default(), PodRef::from(pod));
        self.errands.obey(async move {
            match (api.set_warned(&pod, until).await, order) {
                (Err(failure), _) => tracing::warn!(pod = %pod.id, "cannot annotate it: {failure}"),
                (Ok(()), None) => {
                    api.record(&pod, "WarningLifted", &earlier, "It may go on running.").await
                }
                (Ok(()), Some(WarnOrder { kill_at, cause, preemption, .. })) => {
                    let why = why_stopped(&service, &api, &pod.id, cause, preemption).await;
                    let message = format!(
                        "It will be deleted at {kill_at}, unless this warning is lifted. {why}"
                    );
                    api.record(&pod, "Warned", &kill_at.to_string(), &message).await;
                }
            }
            Done::Warn(pod.id)
        });
    }

    fn stop(&mut self, node: &Name, id: &Name, cause: KillCause, preemption: Option<Uuid>) {
        let Some(pod) =
            self.view.pods.get(id).filter(|it| it.occupies() == Some(node) && !it.is_terminating())
        else {
            self.leaving.remove(id);
            return;
        };
        let (api, service, pod) = (self.api.clone(), self.service.clone(), PodRef::from(pod));
        self.errands.obey(async move {
            let why = why_stopped(&service, &api, &pod.id, cause, preemption).await;
            match delete(&api, &pod, cause, &why).await {
                Ok(()) | Err(Failure::Outdated(_)) => Done::Stop,
                Err(failure) => {
                    tracing::warn!(pod = %pod.id, "cannot delete it: {failure}");
                    Done::NotStopped(pod.id)
                }
            }
        });
    }
}

/// A pod that has used up its time, or was cancelled, is not disrupted. Its Job would run it for ever.
async fn delete(api: &PodApi, pod: &PodRef, cause: KillCause, why: &str) -> Result<(), Failure> {
    let (event, disruption) = match cause {
        KillCause::Preempted => ("Preempted", Some("PreemptionByScheduler")),
        KillCause::Drained | KillCause::Gang => ("Stopped", Some("DeletionByEvenhand")),
        _ => ("Stopped", None),
    };
    if let Some(reason) = disruption {
        api.set_disrupted(pod, reason, why).await?;
    }
    api.delete(pod).await?;
    api.record(pod, event, "", why).await;
    Ok(())
}

async fn why_stopped(
    service: &Client,
    api: &PodApi,
    pod: &str,
    cause: KillCause,
    preemption: Option<Uuid>,
) -> String {
    let Some(preemption) = preemption.map(|id| id.to_string()) else {
        let why = match cause {
            KillCause::Drained => "Its node is being drained.",
            KillCause::TimeLimit => "It has reached its time limit.",
            KillCause::Gang => "Its gang has lost a member, and stops as a whole.",
            KillCause::AppFinished | KillCause::Released => "It was cancelled in Evenhand.",
            _ => "Evenhand has ordered it stopped.",
        };
        return format!("{why} See: evenhand why {pod}");
    };
    let record = service.preemption(&preemption).await.ok().flatten();
    let shown = record.and_then(|mut record| {
        // Two namespaces are two tenants, even if they share a queue.
        if namespace_of(&record.claimant.app) != namespace_of(pod) {
            record.claimant.app = Name::known(WITHHELD);
            record.reason.app = record.reason.app.map(|_| Name::known(WITHHELD));
        }
        Scope::under(std::slice::from_ref(&record.victim.queue)).view(record)
    });
    let why = shown.map_or("It is preempted.".into(), |record| record.reason.text);
    format!("{why} The record: {}", api.link("preemptions", &preemption))
}

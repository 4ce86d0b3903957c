//! Tells each waiting pod why it waits, in its condition `PodScheduled` and in an Event.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::errands::Done;
use super::pod_api::{PodApi, PodRef};
use super::state::{Scheduler, Told};
use crate::client::{Client, Error};
use crate::cluster::config::{ROOT, is_within};
use crate::cluster::{Name, WaitReason};
use crate::explain::shown_part;
use crate::kubernetes::objects::Pod;
use crate::support::clock::system_time;

const PERIOD: Duration = Duration::from_secs(1);
/// Most pods are bound sooner, and so cost no call.
const FIRST_AFTER: Duration = Duration::from_secs(3);
/// The API server drops an Event after an hour, so one that still holds is written again.
const EVENT_MILLIS: i64 = 30 * 60 * 1_000;
/// So many pods are being told at most, so that what they are told is fresh.
const PODS_AT_ONCE: usize = 200;
const REQUESTS_EXPLAINED: usize = 1_000;

/// A pod, and what it was last told.
struct Listener {
    pod: PodRef,
    condition: Option<String>,
    event: Option<String>,
}

impl Listener {
    /// The numbers in a message keep changing, so only a new `kind` of reason makes a new Event.
    async fn tell(self, api: &PodApi, kind: &str, message: &str) -> (Name, Option<String>) {
        let Self { pod, condition, event: last } = self;
        if condition.as_deref() != Some(message) && api.set_waiting(&pod, message).await.is_err() {
            return (pod.id, last);
        }
        let occasion = format!("{kind} {}", system_time().millis() / EVENT_MILLIS);
        let event = Some(PodApi::event_name(&pod, "FailedScheduling", &occasion));
        if event != last {
            api.record(&pod, "FailedScheduling", &occasion, message).await;
        }
        (pod.id, event)
    }
}

impl Scheduler {
    pub fn tell_reasons(&mut self) {
        if self.last_reasons.is_some_and(|at| at.elapsed() < PERIOD) {
            return;
        }
        let now = Instant::now();
        self.last_reasons = Some(now);
        self.told.retain(|pod, _| self.demand.want(pod).is_some());
        let mut room =
            PODS_AT_ONCE.saturating_sub(self.told.values().filter(|it| it.next.is_none()).count());
        let mut by_app = BTreeMap::<_, Vec<_>>::new();
        for pod in self.view.pods.waiting() {
            let told = self.told.entry(pod.id.clone());
            let told =
                told.or_insert(Told { since: now, next: Some(now + FIRST_AFTER), event: None });
            if room == 0
                || self.binding.contains_key(&pod.id)
                || told.next.take_if(|next| *next <= now).is_none()
            {
                continue;
            }
            room -= 1;
            let listener = Listener {
                pod: pod.into(),
                condition: pod.waits_because.clone(),
                event: told.event.clone(),
            };
            match (self.own_reason(pod), self.books.entry(&pod.id).zip(self.books.unit(&pod.id))) {
                (None, Some((entry, unit))) => {
                    by_app.entry(&entry.app).or_default().push((unit.request.clone(), listener))
                }
                (why, _) => {
                    let (api, why) =
                        (self.api.clone(), why.unwrap_or("It waits for Evenhand.".into()));
                    self.errands.tell(async move {
                        Done::Tell(vec![listener.tell(&api, &why, &why).await])
                    });
                }
            }
        }
        for (app, listeners) in by_app {
            self.errands.tell(tell_app(
                self.service.clone(),
                self.api.clone(),
                app.clone(),
                listeners,
            ));
        }
    }

    /// A reason that the service does not know, or would give only as a label.
    fn own_reason(&self, pod: &Pod) -> Option<String> {
        let want = match self.demand.want(&pod.id)? {
            Ok(want) => want,
            Err(why) => return Some(why.clone()),
        };
        let setback = self.setbacks.get(&pod.id).map(|it| &it.why);
        let unasked = setback
            .or(self.gang_waits.get(&pod.id))
            .filter(|_| self.books.entry(&pod.id).is_none());
        unasked.cloned().or_else(|| self.demand.why_no_node(want, &self.view))
    }
}

/// Each listener comes with the id of its request.
async fn tell_app(
    service: Client,
    api: PodApi,
    app: Name,
    listeners: Vec<(Name, Listener)>,
) -> Done {
    let explained = async {
        Ok::<_, Error>((service.app(&app).await?, service.explain(&app, REQUESTS_EXPLAINED).await?))
    };
    let (queue, (waits, all)) = match explained.await {
        Ok((Some(view), waits)) if view.finished_at.is_none() => (view.queue, waits),
        Err(error) if !error.is_unknown_id() => {
            return Done::Tell(
                listeners.into_iter().map(|(_, it)| (it.pod.id, it.event)).collect(),
            );
        }
        _ => return Done::AppGone(app, listeners.into_iter().map(|(_, it)| it.pod.id).collect()),
    };
    let link = api.link("apps", &app);
    let mut told = Vec::new();
    for (request, listener) in listeners {
        let (kind, why) = match waits.iter().find(|it| it.request == request) {
            Some(wait) if wait.reason != WaitReason::NextCycle => {
                (wait.reason.as_str(), without_other_queues(&wait.text, &queue))
            }
            None if all > waits.len() => {
                ("in_line", format!("It is behind {} other pods of its app.", waits.len()))
            }
            _ => {
                told.push((listener.pod.id, listener.event));
                continue;
            }
        };
        told.push(listener.tell(&api, kind, &format!("{why} More: {link}")).await);
    }
    Done::Tell(told)
}

/// The service names every declared queue to anyone. Here a queue is a namespace, and so a tenant's name.
fn without_other_queues(text: &str, own: &str) -> String {
    let words = text.split(' ').map(|word| {
        let name = word.trim_end_matches(['.', ',', ';', ':', ')']).trim_end_matches("'s");
        let start = name.find(&format!("{ROOT}.")).unwrap_or(name.len());
        match name[start..].parse::<Name>() {
            Ok(queue) if !queue.contains('(') => {
                word.replace(&*queue, &shown_part(&queue, |it| is_within(own, it)))
            }
            _ => word.into(),
        }
    });
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_queues_above_its_own_are_named() {
        let text =
            "root.a.x waits for root.b, root.a.y's max (root.c) and root.a. See root.(withheld).";
        assert_eq!(
            super::without_other_queues(text, "root.a.x"),
            "root.a.x waits for root.(withheld), root.a.(withheld)'s max (root.(withheld)) and root.a. See root.(withheld)."
        );
    }
}

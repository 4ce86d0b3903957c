//! Every write to a pod. Each names the pod's uid, so that none reaches a later pod of the same name.

use std::time::Duration;

use k8s_openapi::api::core::v1 as api;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use url::Url;

use crate::cluster::{Name, Time};
use crate::kubernetes::objects::{Pod, WARNED_UNTIL, digest};
use crate::kubernetes::view::Connection;
use crate::support::clock::system_time;

const TIMEOUT: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);
/// A binding is tried again so many times, if the pod has changed under it.
const BIND_ATTEMPTS: usize = 3;

#[derive(Clone)]
pub struct PodApi {
    client: kube::Client,
    console: Url,
}

/// One version of one pod.
#[derive(Clone)]
pub struct PodRef {
    pub id: Name,
    namespace: String,
    name: String,
    uid: String,
    version: String,
}

impl From<&Pod> for PodRef {
    fn from(Pod { id, namespace, name, uid, version, .. }: &Pod) -> Self {
        let [namespace, name, uid, version] = [namespace, name, uid, version].map(String::clone);
        Self { id: id.clone(), namespace, name, uid, version }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The pod has changed, or is gone.
    #[error("{0}")]
    Outdated(String),
    #[error("{0}")]
    Refused(String),
    /// The call may still have its effect.
    #[error("{0}")]
    Unknown(String),
}

/// What a pod has become since the version that we named.
enum Now {
    Bound(Name),
    Unbound(String),
    Gone,
}

async fn call<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    let answer = tokio::time::timeout(TIMEOUT, call).await;
    answer.map_err(|_| Failure::Unknown("the API server did not answer".into()))?.map_err(|error| {
        match error {
            kube::Error::Api(status) if matches!(status.code, 404 | 409) => {
                Failure::Outdated(status.message)
            }
            kube::Error::Api(status) if status.code < 500 => Failure::Refused(status.message),
            kube::Error::Api(status) => Failure::Unknown(status.message),
            other => Failure::Unknown(other.to_string()),
        }
    })
}

impl PodApi {
    pub fn new(connection: &Connection, console: Url) -> Self {
        Self { client: connection.client.clone(), console }
    }

    /// The address of a page of the console.
    pub fn link(&self, kind: &str, id: &str) -> Url {
        let mut link = self.console.clone();
        link.path_segments_mut().expect("HTTP URLs have paths").pop_if_empty().extend([kind, id]);
        link
    }

    /// Returns the pod's node, which need not be this one. After an error the pod is certainly unbound,
    /// so its room can be given back.
    pub async fn bind(&self, mut pod: PodRef, node: Name) -> Result<Name, String> {
        let mut why = String::new();
        for _ in 0..BIND_ATTEMPTS {
            let metadata =
                json!({"name": pod.name, "uid": pod.uid, "resourceVersion": pod.version});
            let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"kind": "Node", "name": node}});
            let (pods, plain) = (self.pods(&pod), PostParams::default());
            let bound = call(
                pods.create_subresource::<_, IgnoredAny>("binding", &pod.name, &plain, &binding),
            );
            let Err(failure) = bound.await else { return Ok(node) };
            why = format!("Its binding to {node} failed: {failure}");
            match failure {
                Failure::Refused(_) => break,
                Failure::Unknown(_) => return self.fence(&pod, &why).await.ok_or(why),
                Failure::Outdated(_) => match self.read(&pod).await {
                    Now::Bound(node) => return Ok(node),
                    Now::Unbound(version) if version != pod.version => pod.version = version,
                    Now::Unbound(_) | Now::Gone => break,
                },
            }
        }
        Err(why)
    }

    /// Changes the pod, so that no binding that was sent for this version or an earlier one can still
    /// succeed. Returns its node, if one has.
    pub async fn fence(&self, pod: &PodRef, why: &str) -> Option<Name> {
        loop {
            match self.set_waiting(pod, why).await {
                Ok(version) if version != pod.version => return None,
                Ok(_) => {}
                Err(Failure::Outdated(_)) => {
                    let Now::Bound(node) = self.read(pod).await else { return None };
                    return Some(node);
                }
                Err(failure) => tracing::warn!(pod = %pod.id, "cannot write its status: {failure}"),
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn read(&self, pod: &PodRef) -> Now {
        loop {
            match call(self.pods(pod).get_opt(&pod.name)).await {
                Ok(Some(now)) if now.metadata.uid.as_ref() == Some(&pod.uid) => {
                    let node = now.spec.and_then(|it| it.node_name?.parse().ok());
                    return node.map_or(
                        Now::Unbound(now.metadata.resource_version.unwrap_or_default()),
                        Now::Bound,
                    );
                }
                Ok(_) => return Now::Gone,
                Err(failure) => tracing::warn!(pod = %pod.id, "cannot read it: {failure}"),
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Returns the pod's new version. The old one is named, lest this mark a pod that is bound by now.
    pub async fn set_waiting(&self, pod: &PodRef, why: &str) -> Result<String, Failure> {
        let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": why, "lastProbeTime": system_time()});
        self.set_condition(pod, json!({"resourceVersion": pod.version}), condition).await
    }

    /// A Job's `podFailurePolicy` tells a preemption from a failure by this.
    pub async fn set_disrupted(
        &self,
        pod: &PodRef,
        reason: &str,
        why: &str,
    ) -> Result<(), Failure> {
        let condition = json!({"type": "DisruptionTarget", "status": "True", "reason": reason, "message": why, "lastTransitionTime": system_time()});
        self.set_condition(pod, json!({"uid": pod.uid}), condition).await.map(drop)
    }

    async fn set_condition(
        &self,
        pod: &PodRef,
        metadata: Value,
        condition: Value,
    ) -> Result<String, Failure> {
        let patch =
            Patch::Strategic(json!({"metadata": metadata, "status": {"conditions": [condition]}}));
        let patched =
            call(self.pods(pod).patch_status(&pod.name, &PatchParams::default(), &patch)).await?;
        Ok(patched.metadata.resource_version.unwrap_or_default())
    }

    pub async fn set_warned(&self, pod: &PodRef, until: Option<Time>) -> Result<(), Failure> {
        let patch = Patch::Merge(
            json!({"metadata": {"uid": pod.uid, "annotations": {WARNED_UNTIL: until}}}),
        );
        call(self.pods(pod).patch_metadata(&pod.name, &PatchParams::default(), &patch))
            .await
            .map(drop)
    }

    /// The pod gets its own `terminationGracePeriodSeconds`.
    pub async fn delete(&self, pod: &PodRef) -> Result<(), Failure> {
        let preconditions =
            Some(Preconditions { uid: Some(pod.uid.clone()), resource_version: None });
        let only_this = DeleteParams { preconditions, ..DeleteParams::default() };
        call(self.pods(pod).delete(&pod.name, &only_this)).await.map(drop)
    }

    /// Equal occasions give one name, so an Event that is written twice shows once.
    pub fn event_name(pod: &PodRef, reason: &str, occasion: &str) -> String {
        format!("evenhand.{}.{}", pod.uid, digest(&(reason, occasion)))
    }

    /// An Event is only a note, so a failure to write it stops nothing.
    pub async fn record(&self, pod: &PodRef, reason: &str, occasion: &str, message: &str) {
        let now = system_time();
        let event = json!({
            "metadata": {"name": Self::event_name(pod, reason, occasion)},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid},
            "type": if reason == "WarningLifted" { "Normal" } else { "Warning" },
            "reason": reason,
            "message": message,
            "source": {"component": "evenhand"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let event: api::Event = serde_json::from_value(event).expect("it is an Event");
        let events = Api::namespaced(self.client.clone(), &pod.namespace);
        if let Err(failure @ (Failure::Refused(_) | Failure::Unknown(_))) =
            call(events.create(&PostParams::default(), &event)).await
        {
            tracing::warn!(pod = %pod.id, "cannot write an Event: {failure}");
        }
    }

    fn pods(&self, pod: &PodRef) -> Api<api::Pod> {
        Api::namespaced(self.client.clone(), &pod.namespace)
    }
}

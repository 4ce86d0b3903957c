//! Which app a pod belongs to, and which queue that asks for.

use crate::cluster::config::ROOT;
use crate::cluster::{AppForm, Config, Name};
use crate::kubernetes::objects::{Pod, digest, id};

const QUEUE_LABEL: &str = "evenhand/queue";
/// Where a namespace's queue has children, this one takes the pods that have no label.
const DEFAULT_CHILD: &str = "default";

/// The pods of one owner that agree in queue and priority, which an app has only one of.
#[derive(Clone, PartialEq)]
pub struct Workload {
    pub id: Name,
    pub job_uid: Option<String>,
    namespace: Name,
    child_queue: Option<String>,
    priority: i32,
}

impl Workload {
    pub fn of(pod: &Pod) -> Self {
        let (name, uid) =
            pod.owner.as_ref().map_or((&pod.name, &pod.uid), |it| (&it.name, &it.uid));
        let child_queue = pod.labels.get(QUEUE_LABEL).filter(|it| !it.is_empty()).cloned();
        Self {
            id: id(&pod.namespace, name, &digest(&(uid, &child_queue, pod.priority))),
            job_uid: pod.job_uid().cloned(),
            namespace: Name::known(&pod.namespace),
            child_queue,
            priority: pod.priority,
        }
    }

    /// The ways to register it, to be tried in turn. Each names a queue at or below its namespace's,
    /// and has the namespace as its user and its group, for the placement rules.
    pub fn forms(&self) -> impl Iterator<Item = AppForm> {
        let own = format!("{ROOT}.{}", self.namespace);
        let child = format!("{own}.{}", self.child_queue.as_deref().unwrap_or(DEFAULT_CHILD));
        let queues = self.child_queue.is_none().then_some(own).into_iter().chain([child]);
        queues.map(|queue| AppForm {
            queue: Some(Name::known(&queue)),
            user: Some(self.namespace.clone()),
            groups: vec![self.namespace.clone()],
            priority: self.priority,
            ..AppForm::default()
        })
    }
}

/// Gives each namespace a queue of its own.
pub fn default_config() -> Config {
    let config = serde_json::json!({"placement": [{"rule": "specified", "create": true}]});
    serde_json::from_value(config).expect("it is a configuration")
}

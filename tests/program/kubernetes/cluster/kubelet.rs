//! A stand-in for every node's kubelet. It sees each state of each pod in order, and so also notes
//! what must never happen.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::api::ApiServer;

#[derive(Default)]
pub struct Seen {
    /// Pods are kept by `NAMESPACE/NAME`.
    pub pods: BTreeMap<String, Value>,
    /// Each pod that was deleted while it ran, as it was when its grace began.
    pub stopped: BTreeMap<String, Value>,
    gpus: BTreeMap<String, i64>,
    /// The most GPUs that the pods of one node have ever held.
    pub most_gpus: i64,
}

pub async fn run(api: ApiServer, seen: Arc<Mutex<Seen>>) {
    let kubelet = Kubelet { api, seen, calls: Arc::new(Semaphore::new(16)) };
    loop {
        kubelet.follow().await;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

struct Kubelet {
    api: ApiServer,
    seen: Arc<Mutex<Seen>>,
    calls: Arc<Semaphore>,
}

impl Kubelet {
    async fn follow(&self) -> Option<()> {
        let mut list = self.api.call(Method::GET, "/api/v1/pods", &Value::Null).await.ok()?;
        {
            let mut seen = self.seen.lock().unwrap();
            (seen.pods, seen.gpus) = Default::default();
        }
        list["items"].as_array_mut()?.drain(..).for_each(|pod| self.note(pod, false));
        let path = format!(
            "/api/v1/pods?watch=true&resourceVersion={}",
            list["metadata"]["resourceVersion"].as_str()?
        );
        let mut events = self.api.send(Method::GET, &path, &Value::Null).await.ok()?;
        let mut buffer = Vec::new();
        loop {
            buffer.extend(events.chunk().await.ok()??);
            let whole = buffer.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            for event in serde_json::Deserializer::from_slice(&buffer[..whole]).into_iter::<Value>()
            {
                let mut event = event.ok().filter(|it| it["object"]["kind"] == "Pod")?;
                self.note(event["object"].take(), event["type"] == "DELETED");
            }
            buffer.drain(..whole);
        }
    }

    fn note(&self, mut pod: Value, is_gone: bool) {
        pod["metadata"]["managedFields"].take();
        let [namespace, name] =
            ["namespace", "name"].map(|it| pod["metadata"][it].as_str().unwrap());
        let (key, path) =
            (format!("{namespace}/{name}"), format!("/api/v1/namespaces/{namespace}/pods/{name}"));
        let mut seen = self.seen.lock().unwrap();
        let before = seen.pods.remove(&key);
        before.iter().for_each(|before| seen.count(before, -1));
        if is_gone {
            return;
        }
        seen.count(&pod, 1);
        let (uid, phase) = (&pod["metadata"]["uid"], &pod["status"]["phase"]);
        if pod["metadata"]["deletionTimestamp"].is_string() && pod["spec"]["nodeName"].is_string() {
            if phase == "Running" || phase == "Pending" {
                seen.stopped.entry(key.clone()).or_insert_with(|| pod.clone());
                let status = json!({"metadata": {"uid": uid}, "status": {"phase": "Failed"}});
                self.write(Method::PATCH, format!("{path}/status"), status);
            } else if pod["metadata"]["deletionGracePeriodSeconds"] != 0 {
                self.write(
                    Method::DELETE,
                    path,
                    json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}),
                );
            }
        } else if pod["spec"]["nodeName"].is_string() && phase == "Pending" {
            let running =
                json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
            let version = &pod["metadata"]["resourceVersion"];
            self.write(
                Method::PATCH,
                format!("{path}/status"),
                json!({"metadata": {"resourceVersion": version}, "status": running}),
            );
        }
        seen.pods.insert(key, pod);
    }

    /// A write that fails is made again when the pod is next seen.
    fn write(&self, method: Method, path: String, body: Value) {
        let (api, calls) = (self.api.clone(), self.calls.clone());
        tokio::spawn(async move {
            let _turn = calls.acquire().await;
            _ = api.call(method, &path, &body).await;
        });
    }
}

impl Seen {
    fn count(&mut self, pod: &Value, sign: i64) {
        let is_alive = ["Pending", "Running"].iter().any(|phase| pod["status"]["phase"] == *phase);
        let gpus = pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"].as_str();
        if let Some((node, gpus)) = pod["spec"]["nodeName"].as_str().zip(gpus).filter(|_| is_alive)
        {
            let held = self.gpus.entry(node.into()).or_default();
            *held += sign * gpus.parse::<i64>().unwrap();
            self.most_gpus = self.most_gpus.max(*held);
        }
    }

    pub fn running(&self, prefix: &str) -> Vec<String> {
        let pods =
            self.pods.range(prefix.to_string()..).take_while(|(name, _)| name.starts_with(prefix));
        let runs = |pod: &Value| {
            pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
        };
        pods.filter(|(_, pod)| runs(pod)).map(|(name, _)| name.clone()).collect()
    }
}

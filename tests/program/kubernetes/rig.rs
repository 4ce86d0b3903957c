//! A control plane, a service and an adapter together.

use std::fs::{self, File};
use std::ops::Deref;

use reqwest::Method;
use serde_json::{Value, json};

use super::cluster::objects::{namespace, node, pod, with};
use super::cluster::{ControlPlane, Server};
use crate::support::{Process, Service, client_command, eventually, output, text};

pub struct Rig {
    pub adapter: Option<Process>,
    pub service: Service,
    pub cluster: ControlPlane,
}

impl Deref for Rig {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.cluster
    }
}

impl Rig {
    /// It has the namespaces `vision` and `speech`, and so many nodes of 4 GPUs. Nobody waits to preempt.
    pub fn new(nodes: usize, config: Value) -> Self {
        let mut rig = Self::without_adapter(nodes, config);
        rig.adapter = Some(rig.start_adapter(&[]));
        rig
    }

    pub fn without_adapter(nodes: usize, config: Value) -> Self {
        let (cluster, service) = (ControlPlane::start(), Service::with(&[]));
        let root = json!({"fair_share_timeout": "0s", "grace": "2s", "patience": 0});
        let quick =
            json!({"queues": {"root": root}, "placement": [{"rule": "specified", "create": true}]});
        service.put("/v1/config", with(quick, config));
        cluster.create(["vision", "speech"].map(namespace));
        cluster.create((0..nodes).map(|number| node(&format!("n{number}"), 4)));
        Self { adapter: None, service, cluster }
    }

    pub fn start_adapter(&self, flags: &[&str]) -> Process {
        let log =
            File::options().create(true).append(true).open(self.folder.path().join("adapter.log"));
        let mut command = client_command(&self.service.url, "kube --kubeconfig");
        Process(
            command
                .arg(self.kubeconfig_of("evenhand"))
                .args(flags)
                .stderr(log.unwrap())
                .spawn()
                .unwrap(),
        )
    }

    /// kube-scheduler, without the limit on its calls that would slow a test down.
    pub fn start_judge(&self) -> Server {
        self.kube_scheduler(Some(1_000))
    }

    pub fn pod(&self, name: &str) -> Value {
        self.seen().pods.get(name).cloned().unwrap_or_default()
    }

    /// Waits until just so many pods run whose `NAMESPACE/NAME` begins so.
    #[track_caller]
    pub fn await_running(&self, prefix: &str, count: usize) -> Vec<String> {
        eventually(&format!("{count} of {prefix} to run"), || {
            Some(self.seen().running(prefix)).filter(|it| it.len() == count)
        })
    }

    #[track_caller]
    pub fn await_reason(&self, name: &str, phrase: &str) {
        eventually(&format!("{name} to wait with {phrase:?}"), || {
            reason(&self.pod(name)).contains(phrase).then_some(())
        });
    }

    #[track_caller]
    pub fn await_description(&self, name: &str, phrase: &str) -> String {
        let (namespace, name) = name.split_once('/').unwrap();
        let describe = || self.kubectl(&["describe", "pod", "-n", namespace, name]);
        eventually(&format!("{name} to show {phrase:?}"), || {
            Some(describe()).filter(|it| it.contains(phrase))
        })
    }

    #[track_caller]
    pub fn patch(&self, name: &str, part: &str, change: Value) {
        self.call(Method::PATCH, &format!("{}{part}", path(name)), &change).unwrap();
    }

    pub fn finish(&self, name: &str, phase: &str) {
        self.patch(name, "/status", json!({"status": {"phase": phase}}));
    }

    pub fn delete(&self, name: &str) {
        self.call(Method::DELETE, &path(name), &Value::Null).unwrap();
    }

    pub fn why(&self, name: &str) -> String {
        output(&mut client_command(&self.service.url, &format!("why {name}")))
    }

    /// Checks what must hold at the end of any case. The case itself has `deleted` these pods.
    #[track_caller]
    pub fn assert_sound(&self, deleted: &[&str]) {
        let kills = self.service.logged("kill_ordered").to_string();
        let seen = self.seen();
        for name in seen.stopped.keys().filter(|name| !deleted.contains(&name.as_str())) {
            assert!(kills.contains(&format!("{name}@")), "{name} was deleted with no order");
        }
        assert!(seen.most_gpus <= 4, "a node held {} GPUs", seen.most_gpus);
        self.service.assert_verifies();
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let pods =
                self.call(Method::GET, "/api/v1/pods?limit=30", &Value::Null).unwrap_or_default();
            for pod in pods["items"].as_array().into_iter().flatten() {
                let (name, node) = (text(&pod["metadata"]["name"]), &pod["spec"]["nodeName"]);
                eprintln!("{name} {} {node} {}", pod["status"]["phase"], reason(pod));
            }
            eprintln!(
                "{}",
                fs::read_to_string(self.folder.path().join("adapter.log")).unwrap_or_default()
            );
        }
    }
}

fn path(name: &str) -> String {
    format!("/api/v1/namespaces/{}", name.replace('/', "/pods/"))
}

pub fn condition<'a>(pod: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

pub fn reason(pod: &Value) -> &str {
    condition(pod, "PodScheduled")["message"].as_str().unwrap_or_default()
}

/// A Job that runs all of its pods at once, and for which a preemption is no failure.
pub fn job(name: &str, pods: usize, gpus: usize) -> Value {
    let pod = pod(name, gpus);
    let rule = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]});
    json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": pod["metadata"],
        "spec": {
            "parallelism": pods, "completions": pods, "backoffLimit": 0,
            "podFailurePolicy": {"rules": [rule]}, "template": {"spec": pod["spec"]},
        },
    })
}

//! The objects that most cases need.

use serde_json::{Value, json};

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn priority_class(name: &str, value: i32) -> Value {
    json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value})
}

pub fn node(name: &str, gpus: usize) -> Value {
    let room =
        json!({"cpu": "16", "memory": "64Gi", "pods": "110", "nvidia.com/gpu": gpus.to_string()});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// A pod for Evenhand, named as `NAMESPACE/NAME`.
pub fn pod(name: &str, gpus: usize) -> Value {
    let (namespace, name) = name.split_once('/').unwrap();
    let resources = json!({"requests": {"cpu": "250m", "memory": "1Gi"}, "limits": {"nvidia.com/gpu": gpus.to_string()}});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "schedulerName": "evenhand", "restartPolicy": "Never",
            "containers": [{"name": "main", "image": "job", "resources": resources}],
        },
    })
}

/// Merges the fields of objects, and replaces anything else.
pub fn with(mut object: Value, change: Value) -> Value {
    let Value::Object(fields) = change else { return change };
    for (name, value) in fields {
        object[&name] = with(object[&name].take(), value);
    }
    object
}

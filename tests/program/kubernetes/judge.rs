//! kube-scheduler as the judge of where a pod may run.
//!
//! Each case is one pod and one node, made twice: once for each scheduler.

use fastrand::Rng;
use serde_json::{Value, json};

use super::cluster::objects::{node, pod, with};
use super::rig::{Rig, reason};
use crate::support::eventually;

const CASES: u64 = 500;
const SIDES: [&str; 2] = ["default-scheduler", "evenhand"];
/// With these words we refuse by name a pod that kube-scheduler might place.
const REFUSALS: [&str; 2] = ["Evenhand cannot honour spec.", "1 by the node's spec.unschedulable"];

struct Case {
    random: Rng,
    /// The name of the node, and of everything else of the case.
    name: String,
}

impl Case {
    fn pick<const N: usize>(&mut self, choices: [Value; N]) -> Value {
        self.random.choice(choices).unwrap()
    }

    fn word(&mut self, words: &[&str]) -> Value {
        json!(self.random.choice(words))
    }

    fn some(&mut self, most: usize, make: fn(&mut Self) -> Value) -> Value {
        (0..self.random.usize(..=most)).map(|_| make(self)).collect()
    }

    fn maybe(&mut self, percent: u8, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.random.u8(..100) < percent { make(self) } else { Value::Null }
    }

    fn node(&mut self, side: &str) -> Value {
        let labels = json!({"case": self.name, "side": side, "model": self.word(&["a", "a", "b", ""]), "size": self.word(&["4", "16", "x"])});
        let taints = self.maybe(35, |it| {
            json!([{"key": it.word(&["pool", "spot"]), "value": it.word(&["a", ""]), "effect": it.word(&["NoSchedule", "NoExecute", "PreferNoSchedule"])}])
        });
        let room = json!({"cpu": self.word(&["1", "1500m", "4", "4"]), "memory": "2Gi", "pods": self.word(&["1", "9", "9"]), "example.com/fpga": self.word(&["0", "1"])});
        let spec = json!({"taints": taints, "unschedulable": self.random.u8(..25) == 0});
        with(
            node(&self.name, 1),
            json!({"metadata": {"labels": labels}, "spec": spec, "status": {"allocatable": room, "capacity": room}}),
        )
    }

    fn requirement(&mut self) -> Value {
        let operator = self.word(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
        match operator.as_str().unwrap() {
            "In" | "NotIn" => {
                json!({"key": self.word(&["model", "model", "absent"]), "operator": operator, "values": [self.word(&["a", "b", ""]), "c"]})
            }
            "Gt" | "Lt" => {
                json!({"key": "size", "operator": operator, "values": [self.word(&["4", "8"])]})
            }
            _ => json!({"key": self.word(&["model", "absent"]), "operator": operator}),
        }
    }

    fn term(&mut self) -> Value {
        let fields = self.maybe(20, |it| {
            let value = it.pick([json!(it.name), json!("other")]);
            json!([{"key": "metadata.name", "operator": it.word(&["In", "NotIn"]), "values": [value]}])
        });
        json!({"matchExpressions": self.some(2, Self::requirement), "matchFields": fields})
    }

    fn toleration(&mut self) -> Value {
        let (key, effect) =
            (self.word(&["pool", "spot"]), self.word(&["", "NoSchedule", "NoExecute"]));
        let value = self.word(&["a", ""]);
        self.pick([
            json!({"operator": "Exists", "effect": effect}),
            json!({"key": key, "operator": "Exists", "effect": effect}),
            json!({"key": key, "value": value, "effect": effect}),
        ])
    }

    fn container(&mut self) -> Value {
        let requests = json!({"cpu": self.word(&["1m", "250m", "500m", "1"]), "memory": self.word(&["100M", "256Mi", "256Mi", "1Gi"])});
        let limits = self.maybe(12, |it| {
            it.pick([json!({"nvidia.com/gpu": "1"}), json!({"example.com/fpga": "1"})])
        });
        json!({"name": format!("c{}", self.random.u32(..)), "image": "job", "resources": {"requests": requests, "limits": limits}})
    }

    fn init_container(&mut self) -> Value {
        with(self.container(), json!({"restartPolicy": self.maybe(50, |_| json!("Always"))}))
    }

    fn anti_affinity(&mut self) -> Value {
        let namespaces = self.pick([json!({}), json!({"namespaces": ["vision"]}), json!({"namespaceSelector": {}}), json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "speech"}}})]);
        let term = json!({"labelSelector": {"matchLabels": {"role": self.word(&["db", "db", "web"])}}, "topologyKey": self.word(&["case", "case", "absent"])});
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [with(term, namespaces)]}})
    }

    fn neighbour(&mut self) -> Value {
        let name =
            format!("{}/by-{}", self.random.choice(["vision", "speech"]).unwrap(), self.name);
        let spec = json!({"schedulerName": "other", "nodeName": self.name, "containers": [self.container()], "affinity": self.maybe(60, Self::anti_affinity)});
        with(pod(&name, 0), json!({"spec": spec}))
    }

    fn volume(&mut self) -> [Value; 2] {
        let name = self.name.clone();
        let reach = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [self.requirement()]}]}});
        [
            json!({
                "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
                "spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "local": {"path": "/data"}, "nodeAffinity": reach},
            }),
            json!({
                "apiVersion": "v1", "kind": "PersistentVolumeClaim",
                "metadata": {"namespace": "vision", "name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
                "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": name},
                "status": {"phase": "Bound"},
            }),
        ]
    }

    /// Returns what must be there first, and the pod.
    fn objects(mut self, side: &str) -> (Vec<Value>, Value) {
        let mut setting = vec![self.node(side)];
        let mut spec = json!({
            "schedulerName": side,
            "nodeSelector": {"case": self.name},
            "tolerations": self.some(2, Self::toleration),
            "containers": [self.container()],
            "initContainers": self.some(2, Self::init_container),
            "affinity": self.maybe(40, |it| json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [it.term(), it.term()]}}})),
        });
        match self.random.u8(..20) {
            0..=1 => spec["nodeSelector"]["model"] = self.word(&["a", ""]),
            2..=3 => {
                spec["resources"] = json!({"requests": {"cpu": self.word(&["3", "4", "4001m"])}})
            }
            4..=5 => {
                setting.extend(self.volume());
                spec["volumes"] =
                    json!([{"name": "data", "persistentVolumeClaim": {"claimName": self.name}}]);
            }
            6 => spec["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]),
            7 => {
                spec["topologySpreadConstraints"] = json!([{"maxSkew": 1, "topologyKey": "case", "whenUnsatisfiable": self.word(&["DoNotSchedule", "ScheduleAnyway"])}])
            }
            8..=14 => setting.push(self.neighbour()),
            _ => {}
        }
        (
            setting,
            with(
                pod(&format!("vision/{}", self.name), 0),
                json!({"metadata": {"labels": {"role": "db"}}, "spec": spec}),
            ),
        )
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn we_place_a_pod_where_kube_scheduler_would_or_refuse_it_by_name() {
    let mut rig = Rig::without_adapter(0, json!({}));
    let cases = (0..CASES).flat_map(|seed| {
        SIDES.map(|side| {
            Case { random: Rng::with_seed(seed), name: format!("{side}-{seed}") }.objects(side)
        })
    });
    let (settings, pods): (Vec<_>, Vec<_>) = cases.unzip();
    rig.create(settings.into_iter().flatten());
    rig.create(pods);

    // Returns, for each case, whether its pod is bound or else why not.
    let verdicts = |rig: &Rig, side: &str| {
        let verdict = |seed| {
            let pod = rig.pod(&format!("vision/{side}-{seed}"));
            let is_bound = pod["spec"]["nodeName"].is_string();
            (is_bound || !reason(&pod).is_empty()).then(|| (is_bound, reason(&pod).to_string()))
        };
        eventually("a verdict on every pod", || (0..CASES).map(verdict).collect::<Option<Vec<_>>>())
    };
    let judge = rig.start_judge();
    let theirs = verdicts(&rig, SIDES[0]);
    drop(judge);
    rig.adapter = Some(rig.start_adapter(&["--node-selector", "side in (evenhand)"]));
    // A pod is told that it waits if that takes a few seconds, so a verdict may still turn.
    let is_settled = |(ours, theirs): (&(bool, String), &(bool, String))| {
        ours.0 || !theirs.0 || REFUSALS.iter().any(|it| ours.1.contains(it))
    };
    let ours = eventually("every pod that may run to be bound", || {
        Some(verdicts(&rig, SIDES[1])).filter(|ours| ours.iter().zip(&theirs).all(is_settled))
    });
    for (seed, (ours, theirs)) in ours.iter().zip(&theirs).enumerate() {
        assert!(
            theirs.0 || !ours.0,
            "case {seed} is bound, where kube-scheduler says: {}",
            theirs.1
        );
    }
    let bound = |verdicts: &[(bool, String)]| verdicts.iter().filter(|it| it.0).count();
    println!("kube-scheduler bound {} of {CASES}, and Evenhand {}", bound(&theirs), bound(&ours));
    assert!(
        (100..400).contains(&bound(&ours)),
        "the cases are one-sided: {} are bound",
        bound(&ours)
    );
}

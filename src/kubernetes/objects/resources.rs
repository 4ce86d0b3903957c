//! Kubernetes' quantities as our whole amounts, and what a pod takes of a node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, Pod, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::cluster::{MEMORY, Name, Totals};
use crate::support::input::amounts::GPU;

/// Cores are counted in thousandths, under a name of their own that cannot be taken for `vcores`.
pub const MILLICORES: &str = "millicores";
pub const PODS: &str = "pods";

const MIB: u128 = 1 << 20;

/// Amounts in thousandths, by Kubernetes' names. They are summed before they are rounded.
#[derive(Clone, Default)]
struct Thousandths(BTreeMap<String, u128>);

impl Thousandths {
    fn of(amounts: Option<&BTreeMap<String, Quantity>>) -> Self {
        let amounts = amounts.into_iter().flatten();
        Self(amounts.map(|(name, it)| (name.clone(), thousandths(&it.0).unwrap_or(0))).collect())
    }

    fn requested(resources: Option<&ResourceRequirements>) -> Self {
        Self::of(resources.and_then(|it| it.requests.as_ref()))
    }

    fn merge(&mut self, other: &Self, combine: fn(u128, u128) -> u128) {
        for (name, &amount) in &other.0 {
            let own = self.0.entry(name.clone()).or_default();
            *own = combine(*own, amount);
        }
    }

    fn into_totals(self, divide: fn(u128, u128) -> u128) -> Totals {
        let amounts = self.0.into_iter().filter_map(|(name, amount)| {
            let (name, unit) = match name.as_str() {
                "cpu" => (MILLICORES.into(), 1),
                "memory" => (MEMORY.into(), 1_000 * MIB),
                "nvidia.com/gpu" => (GPU.into(), 1_000),
                "ephemeral-storage" => ("ephemeral_storage_mb".into(), 1_000 * MIB),
                pages if pages.starts_with("hugepages-") => (format!("{pages}_mb"), 1_000 * MIB),
                _ => (name, 1_000),
            };
            Some((name.parse().ok()?, u64::try_from(divide(amount, unit)).unwrap_or(u64::MAX)))
        });
        amounts.filter(|(_, amount)| *amount > 0).collect()
    }
}

/// What a node offers is rounded down, and what a pod asks for up, so that no node is overfilled.
pub fn allocatable(amounts: Option<&BTreeMap<String, Quantity>>) -> Totals {
    Thousandths::of(amounts).into_totals(|amount, unit| amount / unit)
}

pub fn of_pod(pod: &Pod) -> Totals {
    let Some(spec) = &pod.spec else { return Totals::new() };
    let statuses = pod.status.iter();
    let statuses = statuses.flat_map(|it| [&it.container_statuses, &it.init_container_statuses]);
    // A container that is being resized holds the larger of its two sizes.
    let size = |container: &Container| {
        let mut size = Thousandths::requested(container.resources.as_ref());
        for status in statuses.clone().flatten().flatten().filter(|it| it.name == container.name) {
            size.merge(&Thousandths::of(status.allocated_resources.as_ref()), u128::max);
            size.merge(&Thousandths::requested(status.resources.as_ref()), u128::max);
        }
        size
    };

    let (mut sum, mut at_start) = (Thousandths::default(), Thousandths::default());
    for container in spec.init_containers.iter().flatten() {
        let mut with_sidecars = size(container);
        with_sidecars.merge(&sum, u128::saturating_add);
        at_start.merge(&with_sidecars, u128::max);
        if container.restart_policy.as_deref() == Some("Always") {
            sum = with_sidecars;
        }
    }
    spec.containers.iter().for_each(|it| sum.merge(&size(it), u128::saturating_add));
    sum.merge(&at_start, u128::max);
    sum.0.extend(Thousandths::requested(spec.resources.as_ref()).0);
    sum.merge(&Thousandths::of(spec.overhead.as_ref()), u128::saturating_add);

    let mut totals = sum.into_totals(u128::div_ceil);
    totals.insert(Name::known(PODS), 1);
    totals
}

/// Reads `250m`, `1.5Gi` or `12e3`, rounded up.
fn thousandths(text: &str) -> Option<u128> {
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at(digits);
    let decimals = number.split_once('.').map_or(0, |(_, fraction)| fraction.len()) as i32;
    let step = |letter: &str, letters: &str| Some(letters.find(letter)? as i32);
    let (twos, tens) = match suffix.strip_suffix('i') {
        Some(letter) => (10 * step(letter, " KMGTPE")?, 0),
        None if suffix.is_empty() => (0, 0),
        None if suffix.len() == 1 => (0, 3 * (step(suffix, "num kMGTPE")? - 3)),
        None => (0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    let amount = number.replace('.', "").parse::<u128>().ok()?.saturating_mul(1 << twos);
    let tens = tens.saturating_add(3 - decimals);
    let scale = 10_u128.saturating_pow(tens.unsigned_abs());
    Some(if tens < 0 { amount.div_ceil(scale) } else { amount.saturating_mul(scale) })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn every_form_of_quantity_is_read() {
        for (text, amount) in [
            ("250m", 250),
            ("0.1", 100),
            ("2", 2_000),
            ("1500u", 2),
            ("1.5Ki", 1_536_000),
            ("3k", 3_000_000),
            ("12e3", 12_000_000),
            ("1E", 10_u128.pow(21)),
            ("1e99", u128::MAX),
        ] {
            assert_eq!(thousandths(text), Some(amount), "{text}");
        }
    }

    fn size(spec: Value) -> Value {
        json!(of_pod(&serde_json::from_value(json!({"spec": spec})).unwrap()))
    }

    #[test]
    fn an_init_container_runs_beside_the_sidecars_before_it() {
        let cpu = |cpu, policy: Option<&str>| json!({"name": cpu, "restartPolicy": policy, "resources": {"requests": {"cpu": cpu}}});
        let always = Some("Always");
        let init = [cpu("100m", always), cpu("2", None), cpu("300m", always)];
        let mut spec = json!({"initContainers": init, "containers": [cpu("1", None)]});
        assert_eq!(size(spec.clone()), json!({"millicores": 2_100, "pods": 1}));
        spec["containers"] = json!([cpu("1", None), cpu("900m", None)]);
        assert_eq!(size(spec.clone()), json!({"millicores": 2_300, "pods": 1}));
        spec["resources"] = json!({"requests": {"cpu": "3"}});
        spec["overhead"] = json!({"cpu": "50m", "memory": "100M"});
        assert_eq!(size(spec), json!({"millicores": 3_050, "memory_mb": 96, "pods": 1}));
    }
}

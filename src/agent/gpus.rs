//! Finding this machine's NVIDIA GPUs, and assigning them to containers. No device is ever opened.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, ensure};

pub const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

/// The GPUs to hand out, as CUDA names them.
pub struct Gpus {
    count: u64,
    /// The agent's own `CUDA_VISIBLE_DEVICES`, if that is set.
    visible: Option<Vec<String>>,
}

impl Gpus {
    pub fn new(count: u64) -> anyhow::Result<Self> {
        let Ok(list) = std::env::var(VISIBLE_DEVICES) else {
            return Ok(Self { count, visible: None });
        };
        let visible = names_in(&list);
        ensure!(
            visible.len() as u64 >= count,
            "--capacity has gpu={count}, but {VISIBLE_DEVICES} is {list:?}, which names fewer"
        );
        Ok(Self { count, visible: Some(visible) })
    }

    /// All that `nvidia-smi` lists, or those of them that the agent's own variable names.
    pub fn find() -> anyhow::Result<Self> {
        let uuids = installed().context("cannot find the GPUs; give their number in --capacity")?;
        let Ok(list) = std::env::var(VISIBLE_DEVICES) else {
            return Ok(Self { count: uuids.len() as u64, visible: None });
        };
        let visible = names_in(&list);
        for name in &visible {
            let exists = match name.parse::<usize>() {
                Ok(index) => index < uuids.len(),
                Err(_) => uuids.iter().any(|uuid| uuid.starts_with(name)),
            };
            ensure!(exists, "{VISIBLE_DEVICES} has {name:?}, which nvidia-smi does not list");
        }
        Ok(Self { count: visible.len() as u64, visible: Some(visible) })
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Picks the first free GPUs. Returns `None` if there are too few.
    pub(super) fn pick(&self, wanted: u64, taken: &BTreeSet<&String>) -> Option<Vec<String>> {
        let name = |index: u64| match &self.visible {
            Some(visible) => visible[index as usize].clone(),
            None => index.to_string(),
        };
        let free = (0..self.count).map(name).filter(|name| !taken.contains(name));
        Some(free.take(wanted as usize).collect::<Vec<_>>()).filter(|it| it.len() as u64 == wanted)
    }
}

/// CUDA reads no further than a negative number, so `-1` names no GPU.
fn names_in(list: &str) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let names = list.split(',').map(str::trim).take_while(|name| !name.starts_with('-'));
    names.filter(|name| !name.is_empty() && seen.insert(*name)).map(String::from).collect()
}

/// The UUID of each GPU, in the order of the PCI bus.
fn installed() -> anyhow::Result<Vec<String>> {
    let query = ["--query-gpu=uuid", "--format=csv,noheader"];
    let output = Command::new("nvidia-smi").args(query).output();
    let output = output.context("cannot run nvidia-smi")?;
    let [listed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let uuids: Vec<_> = listed.lines().map(|line| line.trim().to_string()).collect();
    ensure!(
        output.status.success() && uuids.iter().all(|uuid| uuid.starts_with("GPU-")),
        "nvidia-smi says {:?} ({})",
        format!("{listed}{errors}").trim(),
        output.status
    );
    Ok(uuids)
}

//! Reads a list of unequal nodes, as Alibaba's 2023 trace has one.

use std::path::Path;

use anyhow::ensure;

use super::csv_file::{ColumnNames, CsvFile};
use super::{GPU_MODEL, read_file, values};
use crate::cluster::{MEMORY, Name, VCORES, limits};
use crate::sim::GPU;
use crate::sim::fleet::NodeSpec;

const COLUMNS: [ColumnNames; 3] = [&["cpu_milli"], &["memory_mib"], &["gpu"]];

pub fn from_file(path: &Path) -> anyhow::Result<Vec<NodeSpec>> {
    read_file(path, read)
}

fn read(text: &str) -> anyhow::Result<Vec<NodeSpec>> {
    let csv_file = CsvFile::find(text, &COLUMNS);
    let [cpu, memory, gpus] = csv_file.required(COLUMNS)?;
    let model = csv_file.optional(&["model"])?;
    let nodes = csv_file.rows().take(limits::NODES + 1).map(|row| {
        let row = row?;
        let is_total = row.text(Some(0)).to_lowercase().starts_with("total");
        ensure!(!is_total, "line {}: a total is no node; delete that row", row.line());
        let count = |column| row.read(column, values::amount);
        let size = [(VCORES, count(cpu)? / 1_000), (MEMORY, count(memory)?), (GPU, count(gpus)?)];
        let size = size.into_iter().map(|(name, amount)| (Name::known(name), amount)).collect();
        let model = row.optional(model, values::name)?.map(|it| (Name::known(GPU_MODEL), it));
        Ok(NodeSpec { size, labels: model.into_iter().collect(), rack: None })
    });
    let nodes: Vec<_> = nodes.collect::<anyhow::Result<_>>()?;
    ensure!(
        (1..=limits::NODES).contains(&nodes.len()),
        "it must list 1 to {} nodes",
        limits::NODES
    );
    Ok(nodes)
}

//! `evenhand nodes` lists the nodes, with their usage, free room and labels.

use std::collections::BTreeSet;

use crate::api::{NodeView, ReservationView};
use crate::cli::remote::Remote;
use crate::cluster::{MEMORY, Name, Span};
use crate::support::quantity::{amount, counted, duration, totals};
use crate::support::terminal;

/// An agent reports each second, so this much silence is worth a remark.
const SILENCE: Span = Span::seconds(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { remote }: Args) -> anyhow::Result<()> {
    let nodes = remote.client()?.nodes().await?;
    if remote.json {
        return terminal::json(&nodes);
    }
    if nodes.is_empty() {
        return terminal::title("No node has joined. `evenhand agent` makes one of this machine");
    }
    let resources: BTreeSet<_> = nodes.iter().flat_map(|node| node.capacity.names()).collect();
    let mut header = vec!["NODE".to_string(), "CONTAINERS".into()];
    header.extend(resources.iter().map(|name| name.replace(MEMORY, "memory").to_uppercase()));
    header.extend(["FREE".into(), "ADDRESS".into(), "LABELS".into(), "STATE".into()]);
    let row = |node: &NodeView| {
        let containers = node.containers.len() + node.other_containers;
        let mut row = vec![node.id.to_string(), containers.to_string()];
        row.extend(resources.iter().map(|resource| usage(node, resource)));
        row.push(totals(&node.free));
        row.extend([node.address.as_deref().unwrap_or("-").into(), labels(node), state(node)]);
        row
    };
    terminal::columns(header, nodes.iter().map(row))
}

fn usage(node: &NodeView, resource: &Name) -> String {
    let text = |value: u64| match &**resource {
        MEMORY if value > 0 => amount(MEMORY, value as f64),
        _ => value.to_string(),
    };
    match (node.usage.get(resource).copied().unwrap_or_default(), node.capacity.get(resource)) {
        (0, 0) => "-".into(),
        (used, capacity) => format!("{} of {}", text(used), text(capacity)),
    }
}

fn labels(node: &NodeView) -> String {
    let labels: Vec<_> = node.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    if labels.is_empty() { "-".into() } else { labels.join(" ") }
}

fn state(node: &NodeView) -> String {
    let silent = node.silent_for.filter(|silence| *silence >= SILENCE);
    let cordon = node.cordon.as_ref().map(|cordon| {
        let reason = cordon.reason.as_ref().map(|reason| format!(" ({reason})"));
        let state = if cordon.drain { "draining" } else { "cordoned" };
        format!("{state}{}", reason.unwrap_or_default())
    });
    let remarks = [
        node.unresponsive.then(|| "unresponsive".into()),
        silent.map(|silence| format!("silent for {}", duration(silence))),
        cordon,
        node.reserved_for.as_ref().map(reservation),
        (node.claimed > 0).then(|| format!("claimed for {}", counted(node.claimed, "unit"))),
    ];
    let remarks: Vec<_> = remarks.into_iter().flatten().collect();
    if remarks.is_empty() { "ready".into() } else { remarks.join(", ") }
}

fn reservation(ReservationView { app, members, starts_at, .. }: &ReservationView) -> String {
    let gang = members.map(|members| format!(" (a gang of {members})")).unwrap_or_default();
    let start = starts_at.map(|at| format!(" to start by {at}")).unwrap_or_default();
    format!("reserved for {app}{gang}{start}")
}

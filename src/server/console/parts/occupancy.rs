//! A diagram of the node of a preemption, as the planner found it and as the claim leaves it.

use maud::{Markup, html};

use crate::audit::occupancy::{NodeOccupancy, Occupant, OccupantKind};
use crate::cluster::{Name, Totals};
use crate::support::chart::{percent, resource_title};
use crate::support::quantity;

/// Up to this many occupants of one kind get a block each.
const MAX_UNMERGED: usize = 3;
/// Beyond that, up to this many apps get a block each.
const MAX_APPS_APART: usize = 8;
/// The smallest fraction of a strip that has room for a label.
const MIN_LABELLED_WIDTH: f64 = 0.1;

fn class_and_caption(kind: OccupantKind) -> (&'static str, &'static str) {
    match kind {
        OccupantKind::Stays | OccupantKind::Foreign => ("stays", "stays"),
        OccupantKind::Leaving => ("passing", "leaving"),
        OccupantKind::Held => ("passing", "held earlier"),
        OccupantKind::OtherVictim => ("victim", "also taken"),
        OccupantKind::Victim => ("victim this", "this victim"),
        OccupantKind::Claimant => ("claimant", "claimant"),
    }
}

/// One rectangle of the diagram, which stands for one occupant or for several alike.
#[derive(Clone)]
struct Block {
    kind: OccupantKind,
    label: String,
    size: Totals,
}

impl Block {
    fn new(Occupant { kind, label, size }: &Occupant) -> Self {
        let size = size.iter().map(|(name, amount)| (name.clone(), amount)).collect();
        Self { kind: *kind, label: label.clone(), size }
    }

    fn sum(alike: &[Self], label: String) -> Self {
        let mut size = Totals::new();
        for (name, amount) in alike.iter().flat_map(|block| &block.size) {
            *size.entry(name.clone()).or_default() += amount;
        }
        Self { kind: alike[0].kind, label, size }
    }

    fn amount(&self, resource: &str) -> f64 {
        self.size.get(resource).map_or(0.0, |amount| *amount as f64)
    }
}

/// `after` is the label of the second strip of each pair.
pub fn draw(node: &NodeOccupancy, after: &str) -> Markup {
    Diagram { node, blocks: merged(node.occupants.iter().map(Block::new).collect()) }.draw(after)
}

struct Diagram<'a> {
    node: &'a NodeOccupancy,
    blocks: Vec<Block>,
}

impl Diagram<'_> {
    /// Draws each resource that the claimant asked for. Only the one that fills the node most
    /// starts unfolded.
    fn draw(&self, after: &str) -> Markup {
        let asked = |(name, _): &(&Name, u64)| self.node.ask.names().any(|asked| asked == *name);
        let fullness = |&(name, capacity): &(&Name, u64)| {
            self.blocks.iter().map(|block| block.amount(name)).sum::<f64>() / capacity as f64
        };
        let mut resources: Vec<_> = self.node.capacity.iter().filter(asked).collect();
        resources.sort_by(|one, other| fullness(other).total_cmp(&fullness(one)));
        let mut pairs = resources.iter().map(|&(name, all)| self.pair(name, all as f64, after));
        html! {
            .card {
                (pairs.next().unwrap_or_default())
                @if pairs.len() > 0 {
                    details.more { summary { "Other resources" } @for pair in pairs { (pair) } }
                }
            }
        }
    }

    fn pair(&self, resource: &str, capacity: f64, after: &str) -> Markup {
        html! {
            .node {
                p.caption { (quantity::amount(resource, capacity)) " in all" }
                span { "Before" }
                (self.strip(resource, capacity, &[OccupantKind::Held, OccupantKind::Claimant]))
                span { (after) }
                (self.strip(resource, capacity, &[OccupantKind::Leaving, OccupantKind::OtherVictim, OccupantKind::Victim]))
            }
        }
    }

    fn strip(&self, resource: &str, capacity: f64, without: &[OccupantKind]) -> Markup {
        let shown = self.blocks.iter().filter(|block| !without.contains(&block.kind));
        let mut cells: Vec<_> = shown
            .map(|block| (class_and_caption(block.kind), &*block.label, block.amount(resource)))
            .collect();
        let used: f64 = cells.iter().map(|(.., amount)| amount).sum();
        cells.push((("free", "unused"), "free", capacity - used));
        cells.retain(|(.., amount)| *amount > 0.0);
        let scale = capacity.max(used);
        let starts =
            cells.iter().scan(0.0, |end, cell| Some(std::mem::replace(end, *end + cell.2)));
        html! {
            svg.strip role="list" aria-label=(resource_title(resource)) {
                @for (((class, caption), label, amount), start) in cells.iter().zip(starts) {
                    @let size = quantity::amount(resource, *amount);
                    svg class=(class) role="listitem" x=(percent(start, scale)) width=(percent(*amount, scale)) {
                        title { (label) ", " (size) ", " (caption) }
                        rect width="100%" height="100%" {}
                        @if amount / scale >= MIN_LABELLED_WIDTH {
                            text.label x="11" y="23" { (label) }
                            text x="11" y="39" { (size) }
                            text x="11" y="54" { (caption) }
                        }
                        rect.gap width="100%" height="100%" {}
                    }
                }
            }
        }
    }
}

/// Merges the blocks of a kind that has many: into one for each app or, if the apps are many too,
/// into one.
fn merged(mut blocks: Vec<Block>) -> Vec<Block> {
    blocks.sort_by(|one, other| (one.kind, &one.label).cmp(&(other.kind, &other.label)));
    let merge = |alike: &[Block]| {
        let apps: Vec<_> = alike.chunk_by(|one, other| one.label == other.label).collect();
        let of_app = |blocks: &[Block]| match blocks.len() {
            1 => blocks[0].clone(),
            count => Block::sum(blocks, format!("{} ×{count}", blocks[0].label)),
        };
        match alike.len() {
            _ if alike[0].kind == OccupantKind::Foreign => {
                vec![Block::sum(alike, "other tenants".into())]
            }
            ..=MAX_UNMERGED => alike.to_vec(),
            _ if apps.len() <= MAX_APPS_APART => apps.into_iter().map(of_app).collect(),
            count => vec![Block::sum(alike, format!("{count} containers"))],
        }
    };
    blocks.chunk_by(|one, other| one.kind == other.kind).flat_map(merge).collect()
}

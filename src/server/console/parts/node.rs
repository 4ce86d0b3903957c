//! The node of a preemption, as the planner found it and as the claim leaves it.

use maud::{Markup, html};

use crate::api::Scope;
use crate::cluster::{Cluster, Container, Name, Preemption, Resources, Totals};
use crate::explain::sentence::WITHHELD;
use crate::store::LoggedCycle;
use crate::support::chart::percent;
use crate::support::chart::resource_title;
use crate::support::quantity;

const FEW: usize = 3;
const APPS_APART: usize = 8;
/// The least part of a strip that has room for words.
const LEGIBLE: f64 = 0.1;

/// In the order in which they are drawn, so that the claimant lands where its victims were.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Part {
    Stays,
    /// What stays and is not the reader's.
    Foreign,
    Leaving,
    Held,
    OtherVictim,
    Victim,
    Claimant,
}

impl Part {
    fn class_and_caption(self) -> (&'static str, &'static str) {
        match self {
            Self::Stays | Self::Foreign => ("stays", "stays"),
            Self::Leaving => ("passing", "leaving"),
            Self::Held => ("passing", "held earlier"),
            Self::OtherVictim => ("victim", "also taken"),
            Self::Victim => ("victim this", "this victim"),
            Self::Claimant => ("claimant", "claimant"),
        }
    }
}

#[derive(Clone)]
struct Block {
    part: Part,
    label: String,
    size: Totals,
}

impl Block {
    fn new(part: Part, label: &str, size: &Resources) -> Self {
        let size = size.iter().map(|(name, amount)| (name.clone(), amount)).collect();
        Self { part, label: label.into(), size }
    }

    fn sum(alike: &[Self], label: String) -> Self {
        let mut size = Totals::new();
        for (name, amount) in alike.iter().flat_map(|block| &block.size) {
            *size.entry(name.clone()).or_default() += amount;
        }
        Self { part: alike[0].part, label, size }
    }

    fn amount(&self, resource: &str) -> f64 {
        self.size.get(resource).map_or(0.0, |amount| *amount as f64)
    }
}

/// It holds only what its reader may see.
pub struct Picture {
    capacity: Resources,
    ask: Resources,
    blocks: Vec<Block>,
}

impl Picture {
    /// Replays the cycle until every victim of the record's claim is warned.
    pub fn within(cycle: LoggedCycle, record: &Preemption, scope: &Scope) -> Option<Self> {
        let LoggedCycle { before: mut replay, entries } = cycle;
        for entry in &entries {
            replay.step(entry, &mut Vec::new()).ok()?;
            let claim = replay.cluster.claim(record.claim);
            if claim.is_some_and(|claim| claim.preemptions.len() == claim.choice.victims as usize) {
                return Self::of(&replay.cluster, record, scope);
            }
        }
        None
    }

    fn of(cluster: &Cluster, record: &Preemption, scope: &Scope) -> Option<Self> {
        let claim = cluster.claim(record.claim)?;
        let node = &cluster.nodes[claim.node];
        let running = node.containers.iter().map(|container: &Container| {
            let queue = container.app().map(|app| &*cluster.apps[app].spec.queue);
            let is_visible = scope.covers_container(queue);
            let part = match container.preemption() {
                Some(id) if id == record.id => Part::Victim,
                Some(id) if claim.preemptions.contains(&id) => Part::OtherVictim,
                _ if container.is_leaving() => Part::Leaving,
                _ if is_visible => Part::Stays,
                _ => Part::Foreign,
            };
            let name = cluster.app_id(container).unwrap_or(&container.id);
            Block::new(part, if is_visible { name } else { WITHHELD }, &container.size.named)
        });
        let held = cluster.claims.values().filter(|held| held.node == claim.node).map(|held| {
            let (app, is_this) = (&cluster.apps[held.app], held.id == claim.id);
            let label = if scope.covers(&app.spec.queue) { &app.id } else { WITHHELD };
            Block::new(if is_this { Part::Claimant } else { Part::Held }, label, &held.ask.named)
        });
        let blocks = merged(running.chain(held).collect());
        Some(Self { capacity: node.capacity.named.clone(), ask: claim.ask.named.clone(), blocks })
    }

    /// Of the resources that the claimant asked for, the one that fills the node most is unfolded.
    pub fn draw(&self, after: &str) -> Markup {
        let asked = |(name, _): &(&Name, u64)| self.ask.names().any(|asked| asked == *name);
        let fullness = |&(name, capacity): &(&Name, u64)| {
            self.blocks.iter().map(|block| block.amount(name)).sum::<f64>() / capacity as f64
        };
        let mut resources: Vec<_> = self.capacity.iter().filter(asked).collect();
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
                (self.strip(resource, capacity, &[Part::Held, Part::Claimant]))
                span { (after) }
                (self.strip(resource, capacity, &[Part::Leaving, Part::OtherVictim, Part::Victim]))
            }
        }
    }

    fn strip(&self, resource: &str, capacity: f64, without: &[Part]) -> Markup {
        let shown = self.blocks.iter().filter(|block| !without.contains(&block.part));
        let mut cells: Vec<_> = shown
            .map(|block| (block.part.class_and_caption(), &*block.label, block.amount(resource)))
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
                        @if amount / scale >= LEGIBLE {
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

/// Where a part has many blocks, there is one for each app or, if those are many too, one in all.
fn merged(mut blocks: Vec<Block>) -> Vec<Block> {
    blocks.sort_by(|one, other| (one.part, &one.label).cmp(&(other.part, &other.label)));
    let merge = |alike: &[Block]| {
        let apps: Vec<_> = alike.chunk_by(|one, other| one.label == other.label).collect();
        let of_app = |blocks: &[Block]| match blocks.len() {
            1 => blocks[0].clone(),
            count => Block::sum(blocks, format!("{} ×{count}", blocks[0].label)),
        };
        match alike.len() {
            _ if alike[0].part == Part::Foreign => vec![Block::sum(alike, "other tenants".into())],
            ..=FEW => alike.to_vec(),
            _ if apps.len() <= APPS_APART => apps.into_iter().map(of_app).collect(),
            count => vec![Block::sum(alike, format!("{count} containers"))],
        }
    };
    blocks.chunk_by(|one, other| one.part == other.part).flat_map(merge).collect()
}

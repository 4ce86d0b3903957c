//! The node of a preemption, as the planner found it and as the claim leaves it.

use maud::{Markup, html};

use super::bars::percent;
use super::parts;
use crate::access::Scope;
use crate::cluster::{Cluster, Container, Name, Preemption, Resources, Seq, Totals};
use crate::planner::sentence::{self, WITHHELD};
use crate::store::{Store, StoreError};

/// More blocks of one kind than this are drawn as one.
const APART: usize = 12;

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
            Self::Leaving => ("passing", "already leaving"),
            Self::Held => ("passing", "held earlier"),
            Self::OtherVictim => ("victim", "also taken"),
            Self::Victim => ("victim this", "this victim"),
            Self::Claimant => ("claimant", "claimant"),
        }
    }
}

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
    pub async fn read(store: Store, record: Preemption, scope: Scope) -> Result<Self, StoreError> {
        let missing = || StoreError::damaged(record.seq, "its claim is not in the state after it");
        let mut replay = store.state_at(record.seq).await?;
        let made = replay.cluster.claim(record.claim).ok_or_else(missing)?.seq;
        // The other victims of the claim are warned in the events that follow it.
        for entry in store.stretch(record.seq + 1, made + Seq::from(record.choice.victims)).await? {
            replay.step(&entry, &mut Vec::new())?;
        }
        Self::of(&replay.cluster, &record, &scope).ok_or_else(missing)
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

    /// One pair of strips for each resource that the claimant asked for.
    pub fn draw(&self, after: &str) -> Markup {
        let asked = |(name, _): &(&Name, u64)| self.ask.names().any(|asked| asked == *name);
        let gone = [Part::Leaving, Part::OtherVictim, Part::Victim];
        html! {
            .card.node {
                @for (resource, capacity) in self.capacity.iter().filter(asked) {
                    p.caption { (sentence::amount(resource, capacity as f64)) " in all" }
                    span { "Before" }
                    (self.strip(resource, capacity as f64, &[Part::Held, Part::Claimant]))
                    span { (after) }
                    (self.strip(resource, capacity as f64, &gone))
                }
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
            svg.strip role="list" aria-label=(parts::resource_title(resource)) {
                @for (((class, caption), label, amount), start) in cells.iter().zip(starts) {
                    @let size = sentence::amount(resource, *amount);
                    svg class=(class) role="listitem" x=(percent(start, scale)) width=(percent(*amount, scale)) {
                        title { (label) ", " (size) ", " (caption) }
                        rect width="100%" height="100%" {}
                        @if amount / scale > 0.06 {
                            text.label x="12" y="25" { (label) }
                            text x="12" y="43" { (size) " · " (caption) }
                        }
                        rect.gap width="100%" height="100%" {}
                    }
                }
            }
        }
    }
}

fn merged(mut blocks: Vec<Block>) -> Vec<Block> {
    blocks.sort_by_key(|block| block.part);
    let mut merged = Vec::new();
    while let Some(&Block { part, .. }) = blocks.first() {
        let count = blocks.partition_point(|block| block.part == part);
        let alike = blocks.drain(..count);
        let label = match part {
            Part::Foreign => "other tenants".into(),
            _ if count > APART => sentence::counted(count as u32, "container"),
            _ => {
                merged.extend(alike);
                continue;
            }
        };
        let mut size = Totals::new();
        for (name, amount) in alike.flat_map(|block| block.size) {
            *size.entry(name).or_default() += amount;
        }
        merged.push(Block { part, label, size });
    }
    merged
}
